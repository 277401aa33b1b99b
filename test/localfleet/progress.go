package localfleet

import (
	"fmt"
	"io"
	"time"
)

// report writes one line to progress, which may be nil.
func report(progress io.Writer, format string, args ...any) {
	if progress != nil {
		_, _ = fmt.Fprintf(progress, format+"\n", args...) // no work depends on it
	}
}

func since(t time.Time) time.Duration {
	return time.Since(t).Round(time.Second)
}
