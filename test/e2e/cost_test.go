package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/localfleet"
)

func testProfileEditCostsOneWriteANamespace(e *env) {
	count := 200
	if e.pull != nil {
		count = 50 // each namespace costs the host a Work and its status too
	}
	g := e.gateway(ap)
	// With one worker, the audit log has the queue's order. The name keeps later tests from watching all this.
	name := unique("cost")
	m := e.start("--member-workers=1", "--federation-name", name, "--cluster-health-timeout=1m")
	e.joinThrough(g)
	s := spec{Profiles: []string{e.newProfile(profileSpec{Manifests: e.manifests(quota, denyAll)})}}
	want := map[string]int{}
	for i := range count {
		namespace := fmt.Sprint(name, "-", i)
		e.federate(namespace, s)
		want["patch resourcequotas "+namespace] = 1
	}
	for i := range count {
		e.awaitSource(fmt.Sprint(name, "-", i), "Synced", 1, 1)
	}
	applier := e.applier(m, "ap")
	const waiting = `atoll_lane_queue_depth{member="ap"}`
	applier.awaitMetric(waiting, 0, 0)

	// The first write is held until the others and then the new namespace are in the queue.
	var held atomic.Bool
	open := make(chan struct{})
	g.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch {
			held.Store(true)
			select {
			case <-open:
			case <-r.Context().Done():
			}
		}
		return false
	})
	a, newcomer := e.audit(), unique("team")
	e.setProfile(s.Profiles[0], profileSpec{Manifests: e.manifests(quotaOfPods(20), denyAll)})
	e.eventually("the first write", func() error { return unless(held.Load(), "there is none") })
	applier.awaitMetric(waiting, float64(count-1), float64(count-1))
	e.federate(newcomer, s)
	applier.awaitMetric(waiting, float64(count), float64(count))
	close(open)

	applier.awaitMetric(waiting, 0, 0)
	e.eventually("every quota", func() error {
		quotas, err := ap.Client.CoreV1().ResourceQuotas("").List(e.ctx, metav1.ListOptions{LabelSelector: "atoll.dev/federation=" + name})
		if err != nil {
			return err
		}
		edited := 0
		for _, q := range quotas.Items {
			if q.Spec.Hard.Pods().Value() == 20 {
				edited++
			}
		}
		return unless(edited == count+1, "%d have the new value", edited)
	})
	e.awaitProbes(ap, 3)

	writes, got := a.requests(ap, localfleet.Request.IsWrite), map[string]int{}
	for _, r := range writes {
		if r.Namespace != newcomer {
			got[fmt.Sprint(r.Verb, " ", r.Resource, " ", r.Namespace)]++
		}
	}
	e.wantEqual("writes", want, got)
	e.wantEqual("writes ahead of the new namespace", 1, slices.IndexFunc(writes, func(r localfleet.Request) bool { return r.Namespace == newcomer }))
}
