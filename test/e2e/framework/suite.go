// Package framework runs Atoll's binaries on real API servers for the end-to-end tests, with no more permissions than
// the chart and `atollctl join` grant.
//
// A test calls NewEnv, starts a controller-manager, joins members, creates sources, and waits for the results:
//
//	e := framework.NewEnv(t)
//	e.StartManager()
//	e.Join(eu, us)
//	name := e.FederateAndWait(v1alpha1.FederatedNamespaceSpec{}, 2)
//	e.AwaitLabels(eu, name, nil)
//
// The tests of one process share a fleet, which is a host and the members eu, us and ap. They run one at a time, in any
// order. Each test starts its own processes and leaves the host empty, but what it delivered stays in the members.
//
// Methods named Await poll until a condition is true, and end the test after Timeout. Methods named Want check once.
// Nothing sleeps: to show that nothing happens, a test counts probes (AwaitProbes, Settle) and reads the API servers'
// audit logs (StartAudit).
package framework

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/atoll-federation/atoll/test/internal/shards"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// binariesVariable passes the directory of the built binaries to the shards.
const binariesVariable = "ATOLL_E2E_BINARIES"

var (
	shardCount = flag.Int("shards", 1, "Run the tests in this many processes, each with a local fleet of its own.")
	quick      = flag.Bool("quick", false, "Leave out the costliest tests, and build the binaries without the race detector.")
)

// These are set before the first test runs.
var (
	repoRoot string
	fleet    *testbed.Fleet
)

// Suite is what Main needs to know about a package of tests.
type Suite struct {
	// Plan returns how the tests are distributed among shards, and which of them a quick run leaves out.
	Plan func(quick bool) shards.Plan
	// OnFleetReady is called once in each process that runs tests, before the first test.
	OnFleetReady func(*testbed.Fleet)
}

// Main is the body of TestMain. It builds the binaries, and runs the tests on a fleet in this process or in shards.
func Main(m *testing.M, suite Suite) {
	flag.Parse()
	if flag.Lookup("test.list").Value.String() != "" {
		m.Run()
		return
	}
	if err := suite.run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// RepoRoot returns the root of the checkout.
func RepoRoot() string {
	return repoRoot
}

func (s Suite) run(m *testing.M) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	repoRoot, err = localfleet.RepoRoot()
	if err != nil {
		return err
	}
	if shards.IsShard() {
		return s.runOnFleet(ctx, func() error { return shards.Serve(m) })
	}
	if *shardCount > 1 && os.Getenv(testbed.KubeconfigVariable) != "" {
		return fmt.Errorf("shards can't share the clusters of %s: leave out -shards", testbed.KubeconfigVariable)
	}

	dir, err := os.MkdirTemp("", "atoll-binaries-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := build(ctx, dir); err != nil {
		return err
	}
	if *shardCount > 1 || *quick {
		return shards.Run(ctx, *shardCount, s.Plan(*quick))
	}
	return s.runOnFleet(ctx, func() error {
		m.Run() // sets the exit status
		return nil
	})
}

// build builds the binaries into dir. Except in a quick run, the controller-manager and the agent get the race detector,
// because no other test runs all their controllers together.
func build(ctx context.Context, dir string) error {
	builds := [][]string{
		{fmt.Sprint("-race=", !*quick), "./cmd/controller-manager", "./cmd/member-agent"},
		{"./cmd/atollctl"},
	}
	for _, args := range builds {
		cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-ldflags=-w", "-o", dir}, args...)...)
		cmd.Dir = repoRoot
		if _, err := testbed.Output(cmd); err != nil {
			return err
		}
	}
	// The race detector would sleep for a second at each exit.
	return errors.Join(os.Setenv(binariesVariable, dir), os.Setenv("GORACE", "atexit_sleep_ms=0"))
}

func (s Suite) runOnFleet(ctx context.Context, runTests func() error) (err error) {
	fleet, err = testbed.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Close()) }()
	s.OnFleetReady(fleet)

	done := make(chan error, 1)
	go func() { done <- runTests() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errors.New("interrupted")
	}
}
