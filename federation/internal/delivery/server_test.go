package delivery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/internal/cluster"
	"github.com/atoll-federation/atoll/internal/localfleet"
)

// server is the real API server that plays the member.
var server *localfleet.Cluster

func TestMain(m *testing.M) {
	fleet, err := localfleet.Start(context.Background(), localfleet.Options{Progress: os.Stderr})
	if err == nil {
		server = fleet.Host
		m.Run()
		err = fleet.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// directAPI is a memberAPI with no cluster controller behind it.
type directAPI struct{ client metadata.Interface }

func (a directAPI) Client() metadata.Interface  { return a.client }
func (directAPI) Confirm(context.Context) error { return nil }
func (directAPI) Describe(err error) string     { return err.Error() }

type deafListener struct{}

func (deafListener) TargetsChanged()                {}
func (deafListener) ResultChanged(Source)           {}
func (deafListener) Adopted(Source, string, string) {}

func newDirectAPI(t *testing.T) directAPI {
	t.Helper()
	config := rest.CopyConfig(server.Config)
	config.BearerToken = server.Token(localfleet.AtollUser)
	client, err := metadata.NewForConfig(config)
	check(t, err)
	return directAPI{client}
}

// startLane returns a lane to the server that knows nothing, as after a restart.
func startLane(t *testing.T) (lane *Lane, stop func()) {
	t.Helper()
	d := NewDispatcher(Options{Federation: testOwner.Federation, Workers: 2, Patience: time.Minute}, clock.RealClock{}, prometheus.NewRegistry())
	d.Listen("FederatedNamespace", deafListener{})
	d.MemberChanged(cluster.Member{Name: "eu"})
	lane = d.Targets()[0].Lane
	lane.connect(newDirectAPI(t))

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		d.Run(ctx)
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return lane, stop
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = condition()
		return last == nil, nil
	})
	check(t, errors.Join(err, last))
}

// deliver waits for the bundle to settle, and returns its problems as "Kind/name Reason".
func deliver(t *testing.T, lane *Lane, b *Bundle) (problems []string) {
	t.Helper()
	var result Result
	eventually(t, func() error {
		if result = lane.Put(Order{Bundle: b}); !result.Settled {
			return fmt.Errorf("the bundle is pending: %v", result.Problems)
		}
		return nil
	})
	for _, p := range result.Problems {
		problems = append(problems, p.Object+" "+p.Reason)
	}
	return problems
}

// countWrites returns a function that gives the resources written since its last call.
func countWrites(t *testing.T) func() []string {
	seen := 0
	writes := func() (resources []string) {
		requests, err := server.Requests()
		check(t, err)
		for _, r := range requests[seen:] {
			if r.IsWrite() {
				resources = append(resources, r.Resource)
			}
		}
		seen = len(requests)
		return resources
	}
	writes()
	return writes
}

func wantStrings(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func newName() string {
	return "team-" + rand.String(5)
}
