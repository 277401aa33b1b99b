package cluster

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/process"
	"github.com/atoll-federation/atoll/test/fakemember"
)

// TestMain keeps glog from leaving files behind.
func TestMain(m *testing.M) {
	if err := process.SetupLogging(0); err != nil {
		panic(err)
	}
	m.Run()
}

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

	up      = member.Healthy
	down    = member.FalseCondition("Unreachable", "connection refused")
	unknown = member.NeverConnected
)

func check[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	poll := func(context.Context) (bool, error) { return condition(), nil }
	if err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, poll); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

// pushFixture runs a Controller's queue and monitors on a fake clock, against fake members. It acts as the host.
type pushFixture struct {
	t          *testing.T
	clock      *clocktesting.FakeClock
	controller *Controller
	stop       func()

	mu       sync.Mutex
	clusters map[string]*fakeCluster
	writes   []string
}

// fakeCluster is a Cluster object, together with its member and what was published for it.
type fakeCluster struct {
	v1alpha1.Cluster
	server    *fakemember.Server
	address   string
	noSecret  bool
	published member.Handle
	// sessions counts the sessions that were published, and session is the current one.
	sessions int
	session  member.Session
}

func withPushFixture(t *testing.T, test func(*pushFixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &pushFixture{
			t:        t,
			clock:    clocktesting.NewFakeClock(epoch),
			stop:     func() {},
			clusters: map[string]*fakeCluster{},
		}
		f.restart()
		defer func() { f.stop() }()
		test(f)
	})
}

func (f *pushFixture) restart() {
	f.stop()
	c := newController(controller.Host{Clock: f.clock, Metrics: prometheus.NewRegistry()}, config.Default(), f)
	for name, cluster := range f.clusters {
		c.restore(&cluster.Cluster)
		c.queue.Deliver(name)
	}
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	f.controller = c
	f.stop = func() {
		cancel()
		running.Wait()
		c.shutDown()
	}
	running.Go(func() { c.queue.Run(ctx, f.sync) })
	synctest.Wait()
}

func (f *pushFixture) sync(_ context.Context, name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	c, cluster := f.controller, f.clusters[name]
	if cluster == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.forget(name)
		return nil
	}

	current := access{credentials: f.connectInMemory(cluster)}
	if cluster.noSecret {
		current = access{problem: member.FalseCondition("InvalidCredentials", "the Secret is missing")}
	}
	if _, status := c.reconcilePush(&cluster.Cluster, current); !equality.Semantic.DeepEqual(status, cluster.Status) {
		cluster.Status = status
		f.writes = append(f.writes, fmt.Sprint(f.clock.Since(epoch), " ", name, " ", status.Conditions[0].Reason))
		c.queue.Deliver(name)
	}
	return nil
}

// connectInMemory gives a member a connection to its fake server, and returns the connection's credentials. The
// controller reuses a connection whose credentials match, so it opens no socket.
func (f *pushFixture) connectInMemory(cluster *fakeCluster) *credentials.Credentials {
	f.controller.mu.Lock()
	defer f.controller.mu.Unlock()
	p := f.controller.recordFor(&cluster.Cluster).mode.(*pushMember)
	if p.conn == nil || p.connCredentials.Address() != cluster.address {
		p.resetConnection()
		var err error
		p.connCredentials = credentialsFor(f.t, cluster.address)
		p.conn, err = member.NewConnection(cluster.server.InMemoryConfig(), p.connCredentials, f.controller.config)
		check(f.t, "connecting", nil, err)
	}
	return p.connCredentials
}

func credentialsFor(t *testing.T, address string) *credentials.Credentials {
	creds, err := credentials.Parse(map[string][]byte{"token": []byte("token")}, address, credentials.Policy{})
	check(t, "parsing credentials", nil, err)
	return creds
}

func (f *pushFixture) MemberChanged(handle member.Handle) {
	cluster := f.clusters[handle.Name]
	cluster.published = handle
	if handle.Session != nil && handle.Session != cluster.session {
		cluster.sessions++
	}
	cluster.session = handle.Session
}

func (*pushFixture) MemberRemoved(string) {}

// change edits a Cluster, and waits until the controller has reacted.
func (f *pushFixture) change(name string, edit func(*fakeCluster)) {
	f.mu.Lock()
	edit(f.clusters[name])
	f.mu.Unlock()
	f.controller.queue.Deliver(name)
	synctest.Wait()
}

func (f *pushFixture) join(name string, server *fakemember.Server) {
	created := metav1.NewTime(f.clock.Now().Truncate(time.Second))
	f.change(name, func(*fakeCluster) {
		f.clusters[name] = &fakeCluster{server: server, address: "https://" + name + ".invalid"}
		f.clusters[name].ObjectMeta = metav1.ObjectMeta{Name: name, CreationTimestamp: created}
	})
}

// repoint gives a Cluster the kubeconfig of a server at a new address.
func (f *pushFixture) repoint(name string, server *fakemember.Server) {
	f.change(name, func(cluster *fakeCluster) {
		cluster.server = server
		cluster.address += "/elsewhere"
	})
}

func (f *pushFixture) pin(name, id string) {
	f.change(name, func(cluster *fakeCluster) { cluster.Spec.ClusterID = id })
}

func (f *pushFixture) unjoin(name string) {
	f.change(name, func(*fakeCluster) { delete(f.clusters, name) })
}

func (f *pushFixture) accept(name string, accepted bool) {
	f.change(name, func(cluster *fakeCluster) { cluster.Spec.Accepted = &accepted })
}

// advance steps the clock a little at a time, and waits after each step until all goroutines are blocked.
func (f *pushFixture) advance(span time.Duration) {
	const step = 500 * time.Millisecond
	synctest.Wait()
	for range span / step {
		f.clock.Step(step)
		synctest.Wait()
	}
}

// expect advances the clock, and checks the status writes since the last check.
func (f *pushFixture) expect(span time.Duration, writes ...string) {
	f.t.Helper()
	f.advance(span)
	f.mu.Lock()
	defer f.mu.Unlock()
	check(f.t, "status writes", writes, f.writes)
	f.writes = nil
}

// expectSessions checks how many sessions a Cluster has had, and whether it has one now.
func (f *pushFixture) expectSessions(name string, count int, hasOne bool) {
	f.t.Helper()
	check(f.t, "sessions of "+name, count, f.clusters[name].sessions)
	check(f.t, name+" has a session", hasOne, f.clusters[name].session != nil)
}
