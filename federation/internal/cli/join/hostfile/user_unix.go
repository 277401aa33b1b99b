//go:build unix

package hostfile

import (
	"io/fs"
	"os"
	"syscall"
)

// keepUser gives the new file the user and group of the old one. An agent that runs as that user can then still read a
// file that root has replaced.
func keepUser(temp *os.File, old fs.FileInfo) error {
	if old == nil {
		return nil
	}
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return temp.Chown(int(stat.Uid), int(stat.Gid))
	}
	return nil
}
