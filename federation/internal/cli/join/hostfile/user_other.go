//go:build !unix

package hostfile

import (
	"io/fs"
	"os"
)

func keepUser(*os.File, fs.FileInfo) error { return nil }
