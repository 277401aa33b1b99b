// Package e2e drives the built programs on real API servers, as an operator would, and with no more rights
// than the chart and `atollctl join` give.
//
// The tests of a process share one fleet and run one after another, in any order. Each starts its own
// controller-manager and leaves the host empty. They wait for conditions; where one must show that nothing
// happens, it counts probes.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/client/clientset"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/shards"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

const (
	systemNamespace = "atoll-system"
	// binariesVariable tells shards where the programs have been built.
	binariesVariable = "ATOLL_E2E_BINARIES"
	// placeholderImage is one that no cluster has, so no pod competes with the processes that a test starts. A
	// kubelet that tries to pull it asks only its own node.
	placeholderImage = "localhost/atoll:e2e"
)

var (
	shardCount = flag.Int("shards", 1, "Run the tests in this many processes, each with a local fleet of its own.")
	quick      = flag.Bool("quick", false, "Leave out the costliest tests, and build the programs without the race detector.")
)

var (
	fleet            *testbed.Fleet
	host, eu, us, ap *testbed.Cluster
	clusters         typed.ClusterInterface
	sources          typed.FederatedNamespaceInterface
	profiles         typed.NamespaceProfileInterface
	workloads        func(namespace string) typed.FederatedWorkloadInterface
	repoRoot, binary string
	agentBinary      string
	atollctlBinary   string
	// federation is the default name of the host's federation.
	federation string
)

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.list").Value.String() != "" {
		m.Run()
		return
	}
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if repoRoot, err = localfleet.RepoRoot(); err != nil {
		return err
	}
	if shards.IsShard() {
		return runOnFleet(ctx, func() error { return shards.Serve(m) })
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
		return shards.Run(ctx, *shardCount, plan(*quick))
	}
	return runOnFleet(ctx, func() error {
		m.Run() // sets the exit status
		return nil
	})
}

// build turns the race detector on unless the run is to be quick, since only here do all the controllers run together.
func build(ctx context.Context, dir string) error {
	for _, args := range [][]string{{fmt.Sprint("-race=", !*quick), "./cmd/controller-manager", "./cmd/member-agent"}, {"./cmd/atollctl"}} {
		cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-ldflags=-w", "-o", dir}, args...)...)
		cmd.Dir = repoRoot
		if _, err := testbed.Output(cmd); err != nil {
			return err
		}
	}
	// The race detector would sleep for a second at each exit.
	return errors.Join(os.Setenv(binariesVariable, dir), os.Setenv("GORACE", "atexit_sleep_ms=0"))
}

func runOnFleet(ctx context.Context, runTests func() error) (err error) {
	dir := os.Getenv(binariesVariable)
	binary, agentBinary, atollctlBinary = filepath.Join(dir, "controller-manager"), filepath.Join(dir, "member-agent"), filepath.Join(dir, "atollctl")
	if fleet, err = testbed.Open(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Close()) }()
	host, eu, us, ap = fleet.Host, fleet.Members[0], fleet.Members[1], fleet.Members[2]

	client, err := clientset.NewForConfig(host.Config)
	if err != nil {
		return err
	}
	api := client.FederationV1alpha1()
	clusters, sources, profiles, workloads = api.Clusters(), api.FederatedNamespaces(), api.NamespaceProfiles(), api.FederatedWorkloads
	system, err := host.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return err
	}
	federation = string(system.UID)

	done := make(chan error, 1)
	go func() { done <- runTests() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errors.New("interrupted")
	}
}
