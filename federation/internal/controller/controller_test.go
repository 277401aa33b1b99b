package controller

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"
)

func TestOnChange(t *testing.T) {
	type (
		handler = cache.TypedResourceEventHandler[*corev1.Secret]
		deleted = cache.DeletedObject[*corev1.Secret]
	)
	namespaced := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}}
	clusterScoped := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	for name, test := range map[string]struct {
		event func(handler)
		want  string
	}{
		"added":                  {func(h handler) { h.OnAdd(namespaced, false) }, "ns/a"},
		"listed, cluster-scoped": {func(h handler) { h.OnAdd(clusterScoped, true) }, "a"},
		"changed":                {func(h handler) { h.OnUpdate(namespaced, namespaced) }, "ns/a"},
		"deleted":                {func(h handler) { h.OnDelete(deleted{OptionalObj: namespaced}) }, "ns/a"},
		"a tombstone": {func(h handler) {
			h.OnDelete(deleted{OptionalObj: clusterScoped, FinalStateUnknown: &cache.DeletedFinalStateUnknown{Key: "a", Obj: clusterScoped}})
		}, "a"},
		"a tombstone with no object": {func(h handler) {
			h.OnDelete(deleted{FinalStateUnknown: &cache.DeletedFinalStateUnknown{Key: "ns/a"}})
		}, "ns/a"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			test.event(OnChange[*corev1.Secret](func(key string) { got = append(got, key) }))
			if diff := cmp.Diff([]string{test.want}, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestQueueRetriesASyncThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := clocktesting.NewFakeClock(time.Now())
		q := NewQueue(Host{Clock: clock, Metrics: prometheus.NewRegistry()}, "Cluster")
		ended := make(chan time.Duration, 1)
		go q.Run(t.Context(), func(ctx context.Context, _ string) error {
			start := time.Now() // context deadlines use synctest's time, not the fake clock
			<-ctx.Done()
			ended <- time.Since(start)
			return ctx.Err()
		})
		q.Deliver("a")
		first := <-ended
		synctest.Wait()
		clock.Step(time.Second)
		if diff := cmp.Diff([]time.Duration{30 * time.Second, 30 * time.Second}, []time.Duration{first, <-ended}); diff != "" {
			t.Errorf("lengths of the syncs (-want +got):\n%s", diff)
		}
	})
}

func TestQueuesPublishTheirDepthByKind(t *testing.T) {
	registry := prometheus.NewRegistry()
	host := Host{Clock: clocktesting.NewFakeClock(time.Time{}), Metrics: registry}
	NewQueue(host, "FederatedNamespace")
	q := NewQueue(host, "Cluster")
	q.Deliver("a")
	q.Backfill("b")

	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			got[family.GetName()+" "+metric.GetLabel()[0].GetValue()] = metric.GetGauge().GetValue()
		}
	}
	if diff := cmp.Diff(map[string]float64{"atoll_queue_depth Cluster": 2, "atoll_queue_depth FederatedNamespace": 0}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
