//go:build unix

package hostfile

import (
	"io/fs"
	"os"
	"syscall"
)

// keepUser lets an agent that runs as another user go on reading a file that root replaces.
func keepUser(draft *os.File, old fs.FileInfo) error {
	if old == nil {
		return nil
	}
	if stat, known := old.Sys().(*syscall.Stat_t); known && int(stat.Uid) != os.Geteuid() {
		return draft.Chown(int(stat.Uid), int(stat.Gid))
	}
	return nil
}
