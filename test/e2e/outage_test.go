package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

func testHungMember(e *env) {
	e.outlastOutage(func() { e.hang(us) }, func() { e.check(us.Resume()) })
}

func testDeadMember(e *env) {
	e.outlastOutage(func() { e.check(us.Kill()) }, func() { e.restart(us) })
}

// outlastOutage takes the beginning and the end of an outage of us.
func (e *env) outlastOutage(begin, end func()) {
	m := e.start()
	e.join(eu, us, ap)
	idle, edited, added := e.federated(spec{}, 3), e.federated(spec{}, 3), unique("added")

	a := e.audit()
	begin()
	e.patchSource(edited, `{"spec":{"labels":{"team":"a"}}}`)
	e.federate(added, spec{})
	for _, c := range []*testbed.Cluster{eu, ap} {
		e.awaitLabels(c, edited, stringMap{"team": "a"})
		e.awaitLabels(c, added, nil)
	}
	e.awaitMember("us", "Unreachable")
	e.awaitSource(edited, "ClusterNotReady", 2, 3, "us", "Unreachable")
	e.awaitSource(added, "ClusterNotReady", 2, 3, "us", "Unreachable")

	// A restart in the middle of it changes nothing, and shutting down doesn't wait for the member.
	e.settle(eu)
	m.stopAlone()
	restarted := e.audit()
	e.start()
	e.settle(eu)
	restarted.wantNoWrites(host, eu, ap)

	end()
	e.awaitLabels(us, edited, stringMap{"team": "a"})
	e.awaitSource(edited, "Synced", 3, 3)
	e.awaitSource(added, "Synced", 3, 3)
	for _, c := range []*testbed.Cluster{host, us} {
		e.wantEqual("writes for the source that was in sync", 0, len(a.requests(c, func(r localfleet.Request) bool { return r.IsWrite() && strings.HasSuffix(r.Name, idle) })))
	}
}

func testWatchFailsWhileProbesPass(e *env) {
	g := e.gateway(eu)
	// The threshold shortens the patience of the watch and of the lane, which the test outwaits in turn.
	e.start("--cluster-failure-threshold=1", "--cluster-health-timeout=1s")
	e.joinThrough(g)
	lost, drifted := e.federated(spec{}, 1), e.federated(spec{Labels: stringMap{"team": "a"}}, 1)
	g.intercept(failing(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/namespaces") }))
	g.CloseClientConnections()

	// What the watch last saw is no licence to take back a namespace that has changed hands.
	e.patchNamespace(eu, lost, `{"metadata":{"labels":{"atoll.dev/federation":"theirs"}}}`)
	theirs := e.namespace(eu, lost)
	e.patchSource(lost, `{"spec":{"labels":{"team":"a"}}}`)

	e.patchNamespace(eu, drifted, `{"metadata":{"labels":{"team":"b"}}}`)
	e.awaitSource(drifted, "ApplyFailed", 0, 1, "can't watch namespaces")
	g.intercept(nil)
	e.awaitLabels(eu, drifted, stringMap{"team": "a"})
	e.awaitSource(lost, "Conflict", 0, 1, "theirs")
	e.wantUntouched(eu, theirs)
}

func testHostListsFailOrHang(e *env) {
	m := e.start()
	e.join(eu)
	name := e.federated(spec{}, 1)
	e.settle(eu)
	m.stop()
	g := e.gateway(host)
	kubeconfig := e.writeFile("kubeconfig", e.kubeconfigThrough(g), 0o600)

	for _, resource := range []string{"clusters", "federatednamespaces", "secrets"} {
		for _, fault := range []string{"fail", "hang"} {
			e.run(resource+" "+fault, func(e *env) {
				var tries atomic.Int32
				mended := make(chan struct{})
				g.intercept(func(w http.ResponseWriter, r *http.Request) bool {
					if !strings.HasSuffix(r.URL.Path, "/"+resource) {
						return false
					}
					tries.Add(1)
					if fault == "fail" {
						http.Error(w, "etcd is away", http.StatusInternalServerError)
						return true
					}
					select {
					case <-mended:
					case <-r.Context().Done():
					}
					return false
				})
				a := e.audit()
				m := e.launch("--kubeconfig", kubeconfig, "--leader-elect-retry-period=100ms")
				// No member is probed yet, so the Lease's renewals are the clock.
				e.eventually("the other lists, and time to act on them", func() error {
					watches := a.requests(host, func(r localfleet.Request) bool { return r.Verb == "watch" && strings.HasSuffix(r.User, controllerName) })
					renewals := a.count(host, "update", "leases")
					return unless(tries.Load() > 0 && len(watches) >= 2 && renewals >= 8, "%d watches and %d renewals", len(watches), renewals)
				})
				if _, err := m.get("/readyz"); err == nil {
					e.Error("/readyz passes before the caches are filled")
				}
				e.succeeds(m.get("/healthz"))

				g.intercept(nil)
				close(mended)
				e.eventually("/readyz", func() error { _, err := m.get("/readyz"); return err })
				e.awaitProbes(eu, 5)
				m.stop()
				a.wantNoWrites()
				e.awaitSource(name, "Synced", 1, 1)
			})
		}
	}
}
