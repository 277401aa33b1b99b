// Command member-agent runs in a Pull member, and applies the desired state that it fetches from the host.
package main

import (
	"os"

	"github.com/atoll-federation/atoll/federation/agent"
)

func main() {
	os.Exit(agent.Main(os.Args[1:]))
}
