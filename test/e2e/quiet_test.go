package e2e

import (
	"path"
	"strings"

	"github.com/atoll-federation/atoll/test/localfleet"
)

func testQuietWhenConverged(e *env) {
	e.addNode(eu, stringMap{"topology.kubernetes.io/zone": "west-a", "topology.kubernetes.io/region": "west"})
	m := e.start()
	e.join(eu, us, ap)
	e.settle(eu)

	const count = 50
	a := e.audit()
	for range count {
		e.federated(spec{Labels: stringMap{"team": "a"}, Annotations: stringMap{"owner": "a"}}, 3)
	}
	for _, c := range fleet.Members {
		e.wantEqual("writes to "+c.Name, count, len(a.writes(c)))
	}
	// A status each, and one more for a namespace that a member took over 2 s to answer for. A Pull member adds a Work
	// each, and its status.
	works := 0
	if e.pull != nil {
		works = count * len(fleet.Members)
	}
	written := map[string]int{}
	for _, r := range a.requests(host, func(r localfleet.Request) bool { return r.IsWrite() && r.Resource != "leases" }) {
		if r.Resource == "works" {
			written[path.Join(r.Resource, r.Subresource)]++
		} else {
			written["others"]++
		}
	}
	e.wantEqual("writes of Works", works, written["works"])
	for what, least := range map[string]int{"others": count, "works/status": works} {
		if written[what] < least || written[what] > least*6/5 {
			e.Errorf("%d namespaces cost the host these writes: %v", count, written)
		}
	}

	quiet := func(name string, act func(*env)) {
		e.run(name, func(e *env) {
			a := e.audit()
			act(e)
			e.settle(eu)
			a.wantNoWrites()
			for _, c := range fleet.Members {
				e.wantEqual("reads of single namespaces in "+c.Name, 0, len(a.requests(c, func(r localfleet.Request) bool {
					return r.Verb == "get" && r.Resource == "namespaces" && r.Name != "kube-system"
				})))
			}
		})
	}
	quiet("in steady state", func(*env) {})
	quiet("after a clean restart", func(*env) {
		m.stop()
		m = e.start()
	})
	if e.pull != nil {
		quiet("after a restart that the agents sit out", func(*env) {
			m.stopAlone()
			m = e.start()
		})
	}
	quiet("after a crash", func(*env) {
		m.Kill()
		m = e.start("--leader-elect=false", "--cluster-failure-threshold=100000")
	})
	quiet("when a member blinks", func(e *env) {
		a := e.audit()
		e.restart(us)
		e.eventually("a new watch", func() error { return unless(a.count(us, "watch", "namespaces") > 0, "there is none") })
	})
}

func testUnrelatedObjectsCostNoMemory(e *env) {
	spare := e.spareMember()
	heap := func(m *manager) float64 {
		e.federated(spec{Manifests: e.manifests(settings)}, 1)
		m = e.applier(m, spare.Name)
		// The second collection empties the pools.
		e.succeeds(m.get("/debug/pprof/heap?gc=1"))
		e.succeeds(m.get("/debug/pprof/heap?gc=1"))
		return m.mustMetric("go_memstats_heap_alloc_bytes")
	}
	flags := []string{"--profiling", "--cluster-monitor-period=5s", "--cluster-health-timeout=1m"}
	m := e.start(flags...)
	e.join(spare)
	before, a := heap(m), e.audit(spare)

	// They are of a kind that is watched. Keeping as little as 100 bytes of each would show.
	const count, allowance = 50_000, 100
	e.check(spare.AddConfigMaps(e.ctx, count))

	watching := heap(m)
	m.stop()
	restarted := heap(e.start(flags...))
	e.Logf("Heap in bytes: %.0f before, %.0f after, %.0f after a restart", before, watching, restarted)
	if grown := max(watching, restarted) - before; grown > count*allowance {
		e.Errorf("the heap grew by %.0f bytes", grown)
	}
	e.wantEqual("lists and watches that let in objects of others", []localfleet.Request{}, a.requests(spare, func(r localfleet.Request) bool {
		return (r.Verb == "list" || r.Verb == "watch") && r.Resource != "nodes" && !strings.Contains(r.URI, "labelSelector=")
	}))
}
