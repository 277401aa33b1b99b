package e2e

import (
	"path"
	"strings"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/localfleet"
)

func testQuietWhenConverged(e *framework.Env) {
	e.AddNode(eu, stringMap{"topology.kubernetes.io/zone": "west-a", "topology.kubernetes.io/region": "west"})
	m := e.StartManager()
	e.Join(eu, us, ap)
	e.Settle(eu)

	const count = 50
	a := e.StartAudit()
	for range count {
		e.FederateAndWait(spec{Labels: stringMap{"team": "a"}, Annotations: stringMap{"owner": "a"}}, 3)
	}
	for _, c := range fleet.Members {
		e.WantEqual("writes to "+c.Name, count, len(a.Writes(c)))
	}
	// Each namespace costs one status write, and one more if a member took over 2 s to respond. A Pull member adds a
	// Work for each namespace, and its status.
	works := 0
	if e.IsPull() {
		works = count * len(fleet.Members)
	}
	written := map[string]int{}
	for _, r := range a.Requests(host, func(r localfleet.Request) bool { return r.IsWrite() && r.Resource != "leases" }) {
		if r.Resource == "works" {
			written[path.Join(r.Resource, r.Subresource)]++
		} else {
			written["others"]++
		}
	}
	e.WantEqual("writes of Works", works, written["works"])
	for what, least := range map[string]int{"others": count, "works/status": works} {
		if written[what] < least || written[what] > least*6/5 {
			e.Errorf("%d namespaces cost the host these writes: %v", count, written)
		}
	}

	quiet := func(name string, act func(*framework.Env)) {
		e.Run(name, func(e *framework.Env) {
			a := e.StartAudit()
			act(e)
			e.Settle(eu)
			a.WantNoWrites()
			for _, c := range fleet.Members {
				e.WantEqual("reads of single namespaces in "+c.Name, 0, len(a.Requests(c, func(r localfleet.Request) bool {
					return r.Verb == "get" && r.Resource == "namespaces" && r.Name != "kube-system"
				})))
			}
		})
	}
	quiet("in steady state", func(*framework.Env) {})
	quiet("after a clean restart", func(*framework.Env) {
		m.Stop()
		m = e.StartManager()
	})
	if e.IsPull() {
		quiet("after a restart that the agents sit out", func(*framework.Env) {
			m.StopKeepingAgents()
			m = e.StartManager()
		})
	}
	quiet("after a crash", func(*framework.Env) {
		m.Kill()
		m = e.StartManager("--leader-elect=false", "--cluster-failure-threshold=100000")
	})
	quiet("when a member restarts", func(e *framework.Env) {
		a := e.StartAudit()
		e.Restart(us)
		e.Eventually("a new watch", func() error {
			return framework.ErrorUnless(a.Count(us, "watch", "namespaces") > 0, "there is none")
		})
	})
}

func testUnrelatedObjectsCostNoMemory(e *framework.Env) {
	spare := e.SpareCluster()
	heap := func(m *framework.Process) float64 {
		e.FederateAndWait(spec{Manifests: e.Manifests(framework.SettingsConfigMap)}, 1)
		m = e.Applier(m, spare.Name)
		// The second garbage collection empties the sync.Pools.
		e.Succeeds(m.Get("/debug/pprof/heap?gc=1"))
		e.Succeeds(m.Get("/debug/pprof/heap?gc=1"))
		return m.MustMetric("go_memstats_heap_alloc_bytes")
	}
	flags := []string{"--profiling", "--cluster-monitor-period=5s", "--cluster-health-timeout=1m"}
	m := e.StartManager(flags...)
	e.Join(spare)
	before, a := heap(m), e.StartAudit(spare)

	// They are of a kind that is watched. Keeping as little as 100 bytes of each would show.
	const count, allowance = 50_000, 100
	e.NoError(spare.AddConfigMaps(e.Ctx, count))

	watching := heap(m)
	m.Stop()
	restarted := heap(e.StartManager(flags...))
	e.Logf("Heap in bytes: %.0f before, %.0f after, %.0f after a restart", before, watching, restarted)
	if grown := max(watching, restarted) - before; grown > count*allowance {
		e.Errorf("the heap grew by %.0f bytes", grown)
	}
	e.WantEqual("lists and watches that let in objects of others", []localfleet.Request{},
		a.Requests(spare, func(r localfleet.Request) bool {
			return (r.Verb == "list" || r.Verb == "watch") && r.Resource != "nodes" && !strings.Contains(r.URI, "labelSelector=")
		}))
}
