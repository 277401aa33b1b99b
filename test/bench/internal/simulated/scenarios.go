// Package simulated has the scenarios that need more members than one machine has room for real API servers. The
// host is real, and the controller-manager has its default flags.
//
// The scenarios that take minutes run once, however many runs were asked for.
package simulated

import (
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/rig"
)

// Scenarios returns them in the order in which they are to run.
func Scenarios() []rig.Scenario {
	g := &growth{}
	return []rig.Scenario{
		{Name: "simulated-100", Simulated: true, Run: g.runSmall},
		{Name: "simulated-1000", Simulated: true, Run: g.runLarge},
		{Name: "simulated-latency", Simulated: true, Run: runLatency},
		{Name: "simulated-heartbeats", Simulated: true, Run: runHeartbeats},
		{Name: "simulated-failover", Simulated: true, Run: runFailover},
	}
}

// span returns a time of observation at the scale that was asked for, but no shorter than makes sense.
func span(o rig.Options, full, least time.Duration) time.Duration {
	return max(least, time.Duration(o.Size(int(full.Seconds())))*time.Second)
}
