// Command controller-manager is Atoll's control plane.
package main

import (
	"os"

	"github.com/atoll-federation/atoll/federation/manager"
)

func main() {
	os.Exit(manager.Main(os.Args[1:]))
}
