// Command member-agent runs in a Pull member, and fetches from its hosts what they wish there.
package main

import (
	"os"

	"github.com/atoll-federation/atoll/federation/agent"
)

func main() {
	os.Exit(agent.Main(os.Args[1:]))
}
