// Command atollctl installs, inspects and manages an Atoll federation.
package main

import (
	"os"

	"github.com/atoll-federation/atoll/federation/ctl"
)

func main() {
	os.Exit(ctl.Main(os.Args[0], os.Args[1:]))
}
