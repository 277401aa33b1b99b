// Command simulator serves the simulated members of the benchmark, which starts and controls it.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/atoll-federation/atoll/test/bench/internal/simulator"
)

func main() {
	port := flag.Int("port", 0, "The port of 127.0.0.1 on which the benchmark controls the members.")
	flag.Parse()
	if *port <= 0 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "simulator: give it -port and nothing else, or let make bench start it")
		os.Exit(2)
	}
	// The simulator shares its cores with the binary that is measured, so it trades memory for CPU time.
	debug.SetGCPercent(400)
	if err := simulator.Serve(*port); err != nil {
		fmt.Fprintln(os.Stderr, "simulator:", err)
		os.Exit(1)
	}
}
