package e2e

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/internal/localfleet"
)

func TestQuietWhenConverged(t *testing.T) {
	e := newEnv(t)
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
	// One each, and one more for a namespace that a member took over 2 s to answer for.
	if got := len(a.writes(host)); got < count || got > count*6/5 {
		t.Errorf("%d namespaces cost the host %d writes", count, got)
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

func TestUnrelatedObjectsCostNoMemory(t *testing.T) {
	e := newEnv(t)
	spare := e.spareMember()
	heap := func(m *manager) float64 {
		e.federated(spec{Manifests: e.manifests(settings)}, 1)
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
	var group errgroup.Group
	group.SetLimit(32)
	for i := range count {
		group.Go(func() error {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("unrelated-", i)}}
			_, err := spare.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(e.ctx, object, metav1.CreateOptions{})
			return err
		})
	}
	e.check(group.Wait())

	watching := heap(m)
	m.stop()
	restarted := heap(e.start(flags...))
	t.Logf("Heap in bytes: %.0f before, %.0f after, %.0f after a restart", before, watching, restarted)
	if grown := max(watching, restarted) - before; grown > count*allowance {
		t.Errorf("the heap grew by %.0f bytes", grown)
	}
	e.wantEqual("lists and watches that let in objects of others", []localfleet.Request{}, a.requests(spare, func(r localfleet.Request) bool {
		return (r.Verb == "list" || r.Verb == "watch") && r.Resource != "nodes" && !strings.Contains(r.URI, "labelSelector=")
	}))
}
