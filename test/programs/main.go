// Command programs installs the binaries of etcd and Kubernetes for the local fleet. Tests would install them too, but
// go test hides the progress, and a first build can outlast its timeout.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/atoll-federation/atoll/test/localfleet"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	_, err := localfleet.GetBinaries(ctx, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
