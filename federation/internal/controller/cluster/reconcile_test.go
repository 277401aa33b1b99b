package cluster

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/member"
)

// fleet runs a Controller's reconcile and monitors on a fake clock, against stubs.
type fleet struct {
	t     *testing.T
	clock *clocktesting.FakeClock
	c     *Controller
	stop  func()

	mu       sync.Mutex
	clusters map[string]*registration
	writes   []string
}

type registration struct {
	v1alpha1.Cluster
	member   *stub
	noSecret bool
	// sessions counts those that the member was given.
	sessions int
	session  *Session
}

func withFleet(t *testing.T, test func(*fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, clock: clocktesting.NewFakeClock(epoch), stop: func() {}, clusters: map[string]*registration{}}
		f.restart()
		defer func() { f.stop() }()
		test(f)
	})
}

func (f *fleet) restart() {
	f.stop()
	host := controller.Host{Clock: f.clock, Metrics: prometheus.NewRegistry()}
	c := &Controller{
		host: host, options: testOptions, observer: f, records: map[string]*record{},
		queue: controller.NewQueue(host, "Cluster"), metrics: newMetrics(host.Metrics),
	}
	for name, cluster := range f.clusters {
		c.publish(c.recordFor(&cluster.Cluster), &cluster.Cluster)
		c.queue.Deliver(name)
	}
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	f.c, f.stop = c, func() {
		cancel()
		running.Wait()
		for _, r := range c.records {
			r.disconnect()
		}
		c.monitors.Wait()
	}
	running.Go(func() { c.queue.Run(ctx, f.sync) })
	synctest.Wait()
}

func (f *fleet) sync(_ context.Context, name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	cluster := f.clusters[name]
	f.c.mu.Lock()
	if cluster == nil {
		defer f.c.mu.Unlock()
		f.c.forget(name)
		return nil
	}
	// The controller keeps a connection that has the right credentials, so it dials nothing.
	r := f.c.recordFor(&cluster.Cluster)
	if r.conn == nil {
		r.conn = cluster.member.inMemory(f.t)
	}
	a := access{credentials: r.conn.credentials}
	f.c.mu.Unlock()
	if cluster.noSecret {
		a = access{unusable: verdict{"False", "InvalidCredentials", "the Secret is missing"}}
	}
	if _, status := f.c.reconcile(&cluster.Cluster, a); !equality.Semantic.DeepEqual(status, cluster.Status) {
		cluster.Status = status
		f.writes = append(f.writes, fmt.Sprint(f.clock.Since(epoch), " ", name, " ", status.Conditions[0].Reason))
		f.c.queue.Deliver(name)
	}
	return nil
}

func (f *fleet) MemberChanged(m member.Handle) {
	cluster := f.clusters[m.Name]
	if m.Session != nil && m.Session != cluster.session {
		cluster.sessions++
	}
	cluster.session = m.Session
}

func (*fleet) MemberRemoved(string) {}

// change runs edit, and then what follows from it for the named Cluster.
func (f *fleet) change(name string, edit func(*registration)) {
	f.mu.Lock()
	edit(f.clusters[name])
	f.mu.Unlock()
	f.c.queue.Deliver(name)
	synctest.Wait()
}

func (f *fleet) join(name string, member *stub) {
	f.change(name, func(*registration) {
		f.clusters[name] = &registration{member: member}
		f.clusters[name].ObjectMeta = metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(f.clock.Now().Truncate(time.Second))}
	})
}

func (f *fleet) unjoin(name string) {
	f.change(name, func(*registration) { delete(f.clusters, name) })
}

func (f *fleet) accept(name string, accepted bool) {
	f.change(name, func(r *registration) { r.Spec.Accepted = &accepted })
}

// expect lets span pass, and checks the status writes since the last check.
func (f *fleet) expect(span time.Duration, writes ...string) {
	f.t.Helper()
	advance(f.clock, span)
	f.mu.Lock()
	defer f.mu.Unlock()
	check(f.t, "status writes", writes, f.writes)
	f.writes = nil
}

// expectSessions checks how many sessions the Cluster has had, and whether it has one now.
func (f *fleet) expectSessions(name string, count int, now bool) {
	f.t.Helper()
	check(f.t, "sessions of "+name, []any{count, now}, []any{f.clusters[name].sessions, f.clusters[name].session != nil})
}

func TestReconcile(t *testing.T) {
	// Each case begins at 0s, when member has just joined as "m".
	for name, test := range map[string]func(f *fleet, member *stub){
		"a steady member costs no more writes, across a restart too": func(f *fleet, _ *stub) {
			f.expect(2 * time.Minute)
			f.expectSessions("m", 1, true)
			f.restart()
			f.expect(2 * time.Minute)
			f.expectSessions("m", 2, true)
		},
		"the third failed probe ends the session, and a pass starts another": func(f *fleet, member *stub) {
			member.route("/healthz", answer(500, ""))
			f.expect(14 * time.Second)
			f.expectSessions("m", 1, true)
			f.expect(6*time.Second, "15s m Unhealthy")
			f.expectSessions("m", 1, false)
			f.restart()
			f.expect(10 * time.Second)
			member.route("/healthz", answer(200, "ok"))
			f.expect(5*time.Second, "35s m Healthy")
			f.expectSessions("m", 2, true)
		},
		"only a probe that passes is heard": func(f *fleet, member *stub) {
			f.expect(7 * time.Second)
			member.route("/healthz", answer(500, ""))
			f.expect(10 * time.Second)
			check(f.t, "heard, while still Ready", epoch.Add(5*time.Second), f.c.Heard("m"))
			f.restart()
			check(f.t, "heard after a restart", time.Time{}, f.c.Heard("m"))
			member.route("/healthz", answer(200, "ok"))
			f.expect(6 * time.Second)
			check(f.t, "heard again", epoch.Add(22*time.Second), f.c.Heard("m"))
			f.unjoin("m")
			check(f.t, "heard after unjoin", time.Time{}, f.c.Heard("m"))
		},
		"a Secret that is back within the threshold disturbs nothing": func(f *fleet, _ *stub) {
			f.change("m", func(r *registration) { r.noSecret = true })
			f.expect(9 * time.Second)
			f.change("m", func(r *registration) { r.noSecret = false })
			f.expect(time.Minute)
			f.expectSessions("m", 1, true)
		},
		"a Secret that stays away ends the session": func(f *fleet, _ *stub) {
			f.change("m", func(r *registration) { r.noSecret = true })
			f.expect(time.Minute, "10s m InvalidCredentials")
			f.expectSessions("m", 1, false)
			f.change("m", func(r *registration) { r.noSecret = false })
			f.expect(0, "1m0s m Healthy")
		},
		"a suspension acts at once, and ends the probes": func(f *fleet, member *stub) {
			member.take()
			f.accept("m", false)
			f.expect(time.Minute, "0s m NotAccepted")
			f.expectSessions("m", 1, false)
			check(f.t, "requests", nil, member.take())
			f.accept("m", true)
			f.expect(0, "1m0s m Healthy")
		},
		"a wrong pin acts at once": func(f *fleet, _ *stub) {
			f.change("m", func(r *registration) { r.Spec.ClusterID = "b" })
			f.expect(time.Minute, "0s m IdentityMismatch")
			f.expectSessions("m", 1, false)
		},
		"a second name gets nothing, and deleting it changes nothing": func(f *fleet, member *stub) {
			f.expect(time.Second)
			f.join("again", member)
			f.expect(time.Minute, "1s again DuplicateCluster")
			f.expectSessions("again", 0, false)
			f.unjoin("again")
			f.expect(time.Minute)
			f.expectSessions("m", 1, true)
		},
		"a second name of the same second stays second, until the first is deleted": func(f *fleet, member *stub) {
			f.join("again", member)
			f.restart()
			f.expect(time.Minute, "0s again DuplicateCluster")
			f.expectSessions("again", 0, false)
			f.unjoin("m")
			f.expect(0, "1m0s again Healthy")
		},
		"a hung member delays no other, and can be deleted during its probe": func(f *fleet, _ *stub) {
			hung := newStub("b").route("/healthz", hang)
			f.join("hung", hung)
			f.join("n", newStub("c"))
			f.expect(2*time.Second, "0s n Healthy", "1s hung NeverConnected")
			f.unjoin("hung")
			f.expect(time.Minute)
			check(f.t, "requests", []string{"/healthz"}, hung.take())
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(f *fleet) {
				member := newStub("a")
				f.join("m", member)
				f.expect(0, "0s m Healthy")
				test(f, member)
			})
		})
	}
}
