// Package simulated has the scenarios that need more members than one machine can run as real API servers. The host is
// real, and the controller-manager has its default flags.
//
// The scenarios that take minutes run once, however many runs were requested.
package simulated

import (
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
)

// Scenarios returns the scenarios in the order in which they must run.
func Scenarios() []harness.Scenario {
	g := &growth{}
	return []harness.Scenario{
		{Name: "simulated-100", Simulated: true, Run: g.runSmall},
		{Name: "simulated-1000", Simulated: true, Run: g.runLarge},
		{Name: "simulated-latency", Simulated: true, Run: runLatency},
		{Name: "simulated-heartbeats", Simulated: true, Run: runHeartbeats},
		{Name: "simulated-failover", Simulated: true, Run: runFailover},
		{Name: "simulated-ui", Simulated: true, Run: runUI},
	}
}

// span returns full at the requested scale, but no less than least.
func span(o harness.Options, full, least time.Duration) time.Duration {
	return max(least, time.Duration(o.Size(int(full.Seconds())))*time.Second)
}
