// Command simulator serves the simulated members of the benchmark, which starts it and steers it.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/atoll-federation/atoll/test/bench/internal/simulator"
)

func main() {
	port := flag.Int("port", 0, "The port of 127.0.0.1 on which the benchmark steers the members.")
	flag.Parse()
	if *port <= 0 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "simulator: give it -port and nothing else, or let make bench start it")
		os.Exit(2)
	}
	// It shares its cores with the program that is measured, so it spends memory to save them.
	debug.SetGCPercent(400)
	if err := simulator.Serve(*port); err != nil {
		fmt.Fprintln(os.Stderr, "simulator:", err)
		os.Exit(1)
	}
}
