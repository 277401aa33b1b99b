package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

func testHungMember(e *framework.Env) {
	testMemberOutage(e, func() { e.Hang(us) }, func() { e.NoError(us.Resume()) })
}

func testDeadMember(e *framework.Env) {
	testMemberOutage(e, func() { e.NoError(us.Kill()) }, func() { e.Restart(us) })
}

// testMemberOutage checks an outage of the member us, which begin starts and end ends.
func testMemberOutage(e *framework.Env, begin, end func()) {
	m := e.StartManager()
	e.Join(eu, us, ap)
	idle := e.FederateAndWait(spec{}, 3)
	edited := e.FederateAndWait(spec{}, 3)
	added := framework.UniqueName("added")

	a := e.StartAudit()
	begin()
	e.PatchSource(edited, `{"spec":{"labels":{"team":"a"}}}`)
	e.Federate(added, spec{})
	for _, c := range []*testbed.Cluster{eu, ap} {
		e.AwaitLabels(c, edited, stringMap{"team": "a"})
		e.AwaitLabels(c, added, nil)
	}
	e.AwaitMember("us", "Unreachable")
	e.AwaitSource(edited, "ClusterNotReady", 2, 3, "us", "Unreachable")
	e.AwaitSource(added, "ClusterNotReady", 2, 3, "us", "Unreachable")

	// A restart during the outage changes nothing, and the shutdown doesn't wait for the member.
	e.Settle(eu)
	m.StopKeepingAgents()
	restarted := e.StartAudit()
	e.StartManager()
	e.Settle(eu)
	restarted.WantNoWrites(host, eu, ap)

	end()
	e.AwaitLabels(us, edited, stringMap{"team": "a"})
	e.AwaitSource(edited, "Synced", 3, 3)
	e.AwaitSource(added, "Synced", 3, 3)
	for _, c := range []*testbed.Cluster{host, us} {
		e.WantEqual("writes for the source that was in sync", 0, len(a.Requests(c, func(r localfleet.Request) bool {
			return r.IsWrite() && strings.HasSuffix(r.Name, idle)
		})))
	}
}

func testWatchFailsWhileProbesPass(e *framework.Env) {
	g := e.NewGateway(eu)
	// The threshold shortens the error grace periods of the watch and of the lane. The test waits for both in turn.
	e.StartManager("--cluster-failure-threshold=1", "--cluster-health-timeout=1s")
	e.JoinThrough(g)
	lost := e.FederateAndWait(spec{}, 1)
	drifted := e.FederateAndWait(spec{Labels: stringMap{"team": "a"}}, 1)
	g.Intercept(framework.FailRequests(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/namespaces") }))
	g.CloseClientConnections()

	// A stale cache must not make Atoll overwrite a namespace that has a new owner.
	e.PatchNamespace(eu, lost, `{"metadata":{"labels":{"atoll.dev/federation":"theirs"}}}`)
	theirs := e.GetNamespace(eu, lost)
	e.PatchSource(lost, `{"spec":{"labels":{"team":"a"}}}`)

	e.PatchNamespace(eu, drifted, `{"metadata":{"labels":{"team":"b"}}}`)
	e.AwaitSource(drifted, "ApplyFailed", 0, 1, "can't watch namespaces")
	g.Intercept(nil)
	e.AwaitLabels(eu, drifted, stringMap{"team": "a"})
	e.AwaitSource(lost, "Conflict", 0, 1, "theirs")
	e.WantNamespaceUnchanged(eu, theirs)
}

func testHostListsFailOrHang(e *framework.Env) {
	m := e.StartManager()
	e.Join(eu)
	name := e.FederateAndWait(spec{}, 1)
	e.Settle(eu)
	m.Stop()
	g := e.NewGateway(host)
	kubeconfig := e.WriteFile("kubeconfig", e.KubeconfigThrough(g), 0o600)

	for _, resource := range []string{"clusters", "federatednamespaces", "secrets"} {
		for _, fault := range []string{"fail", "hang"} {
			e.Run(resource+" "+fault, func(e *framework.Env) {
				var tries atomic.Int32
				fixed := make(chan struct{})
				g.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
					if !strings.HasSuffix(r.URL.Path, "/"+resource) {
						return false
					}
					tries.Add(1)
					if fault == "fail" {
						http.Error(w, "etcd is away", http.StatusInternalServerError)
						return true
					}
					select {
					case <-fixed:
					case <-r.Context().Done():
					}
					return false
				})
				a := e.StartAudit()
				m := e.LaunchManager("--kubeconfig", kubeconfig, "--leader-elect-retry-period=100ms")
				// No member is probed yet, so the Lease's renewals are the clock.
				e.Eventually("the other lists, and time to act on them", func() error {
					watches := a.Requests(host, func(r localfleet.Request) bool {
						return r.Verb == "watch" && strings.HasSuffix(r.User, framework.ControllerName)
					})
					renewals := a.Count(host, "update", "leases")
					return framework.ErrorUnless(tries.Load() > 0 && len(watches) >= 2 && renewals >= 8,
						"%d watches and %d renewals", len(watches), renewals)
				})
				if _, err := m.Get("/readyz"); err == nil {
					e.Error("/readyz passes before the caches are filled")
				}
				e.Succeeds(m.Get("/healthz"))

				g.Intercept(nil)
				close(fixed)
				e.Eventually("/readyz", func() error {
					_, err := m.Get("/readyz")
					return err
				})
				e.AwaitProbes(eu, 5)
				m.Stop()
				a.WantNoWrites()
				e.AwaitSource(name, "Synced", 1, 1)
			})
		}
	}
}
