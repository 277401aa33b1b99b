package harness

import (
	"context"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

// Scenario is a set of figures that are measured together.
type Scenario struct {
	Name string
	// Simulated says that the members are not real API servers.
	Simulated bool
	// Run makes all of o.Runs runs and records them in result. It fails if the fleet doesn't converge, but not
	// for a missed target. It leaves nothing running.
	Run func(ctx context.Context, o Options, result *report.Result) error
}

// Options is what the command line asks of a scenario.
type Options struct {
	// Scenario is the scenario's name. Its progress lines and the names of its profiles start with it.
	Scenario string
	Runs     int
	// Scale is the share of the full sizes to use: see Size.
	Scale float64
	// Profiles is the directory for profiles. If it is empty, none are taken.
	Profiles string
	// Binary is the path of the built controller-manager.
	Binary string
}

// Size returns full at the scale that was asked for, and at least 1.
func (o Options) Size(full int) int {
	return max(1, int(math.Round(float64(full)*o.Scale)))
}

// Logf reports progress on standard error.
func (o Options) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s %s: %s\n", time.Now().Format(time.TimeOnly), o.Scenario, fmt.Sprintf(format, args...))
}
