package workload

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/origins"
)

const (
	// A pod takes startup to be ready and shutdown to go, and a dead member takes noticing to show as down.
	startup, shutdown, noticing = 3 * time.Second, 2 * time.Second, 15 * time.Second
	settling, deletionDelay     = 20 * time.Second, time.Minute
)

var (
	epoch     = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	testKinds = must(manifest.ParseKinds(manifest.DefaultWorkloadKinds))
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is one workload, a controller's assessments of it, and simulated members, on a fake clock. As in the real
// controller, nothing is assessed unless something has changed or a time that was asked for has come.
type world struct {
	t     *testing.T
	clock *testingclock.FakeClock

	source  *v1alpha1.FederatedWorkload
	fedns   *v1alpha1.FederatedNamespace
	origins origins.Set
	sites   []*site

	// These are lost in a restart.
	rendering rendering
	fleet     failover.Fleet
	pacer     *failover.Pacer
	wake      time.Time
	dirty     bool

	// crashes is asked after each write of the status, and restarts the controller.
	crashes func() bool
	// purging is told just before a member deletes its copy.
	purging func(*site)
	writes  int
	begun   []v1alpha1.Eviction
}

func deployment(replicas int, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, template: {spec: {%s}}}}`, replicas, podSpec)
}

// newWorld has the members a, b, c and so on, preferred in that order. The spec is the inside of a YAML mapping.
func newWorld(t *testing.T, members int, spec string) *world {
	w := &world{t: t, clock: testingclock.NewFakeClock(epoch), crashes: func() bool { return false }, purging: func(*site) {}}
	w.fedns = &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: "team", UID: "team-1", Generation: 1}}
	w.fedns.Status = v1alpha1.FederatedNamespaceStatus{ObservedGeneration: 1, Placed: int32(members)}
	w.source = &v1alpha1.FederatedWorkload{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: "web", UID: "web-1", Finalizers: []string{v1alpha1.FinalizerCleanup}, Annotations: map[string]string{},
	}}
	var names []string
	for i := range members {
		name := string(rune('a' + i))
		m := cluster.Member{Name: name, UID: types.UID(name), ID: "id-" + name, Reason: v1alpha1.ReasonHealthy, Labels: map[string]string{"env": "prod"}}
		w.sites, names = append(w.sites, &site{w: w, Member: m, namespace: delivery.Result{Settled: true}}), append(names, name)
	}
	w.edit(fmt.Sprintf("deletionPolicy: Delete, placement: {clusterNames: [%s]}, manifests: [%s]", strings.Join(names, ", "), deployment(6, "")))
	w.edit(spec)
	w.restart()
	return w
}

// edit merges fields into the spec.
func (w *world) edit(fields string) {
	w.t.Helper()
	w.source = w.source.DeepCopy()
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &w.source.Spec); err != nil {
		w.t.Fatal(err)
	}
	w.source.Generation++
	w.dirty = true
}

func (w *world) in(name string) *site {
	w.dirty = true // the caller is about to change it
	return w.sites[slices.IndexFunc(w.sites, func(s *site) bool { return s.Name == name })]
}

func (w *world) request(member, value string) {
	w.source.Annotations[v1alpha1.AnnotationEvictPrefix+member], w.dirty = value, true
}

func (w *world) restart() {
	w.rendering, w.fleet, w.pacer, w.dirty = rendering{}, failover.Fleet{}, &failover.Pacer{Rate: 5, Threshold: 0.55}, true
	for _, s := range w.sites {
		s.order, s.result, s.heard = delivery.Order{}, delivery.Result{}, time.Time{}
	}
}

func (w *world) surroundings() surroundings {
	s := surroundings{
		Options: Options{Kinds: testKinds, DeletionDelay: deletionDelay}, federation: "fed", hostID: "host", now: w.clock.Now(),
		grant: grantOf("team", w.fedns), origins: w.origins, patient: true, crowded: func() bool { return false },
		lanes: realLanes{timeToNotice: noticing, heardOf: func(name string) time.Time {
			return w.sites[slices.IndexFunc(w.sites, func(s *site) bool { return s.Name == name })].heard
		}},
	}
	for _, site := range w.sites {
		s.targets = append(s.targets, delivery.Target{Member: site.Member, Lane: site})
	}
	w.fleet = w.fleet.Next(readyReasons(s.targets), settling, s.now)
	s.fleet, s.admit = w.fleet, func() time.Time { return w.pacer.Admit("web", w.fleet, s.now) }
	return s
}

// sync is Controller.sync, until the status stands still.
func (w *world) sync() {
	w.t.Helper()
	for rounds := 0; w.dirty; rounds++ {
		if rounds > 30 {
			w.t.Fatalf("the status never stands still: %s", w)
		}
		w.dirty = false
		before := w.source.DeepCopy()
		a := assess(&w.rendering, w.source, w.surroundings())
		for i, m := range a.members {
			w.sites[i].offered = m.shares["Deployment/web"]
			if m.shares == nil && a.wish != nil {
				w.sites[i].offered = must(replicasOf(a.wish.variant("").objects))["Deployment/web"]
			}
		}
		a.deliver()
		status := a.status(a.overview())
		if !reflect.DeepEqual(before, w.source) {
			w.t.Fatal("the cached workload was changed")
		}
		w.wake = time.Time{}
		for _, at := range []time.Time{a.decision.Wake, a.removals.Wake} {
			if !at.IsZero() && (w.wake.IsZero() || at.Before(w.wake)) {
				w.wake = at
			}
		}
		for _, key := range a.answeredRequests() {
			delete(w.source.Annotations, key)
		}
		if !equality.Semantic.DeepEqual(status, w.source.Status) {
			w.store(status, a.decision.Begun)
		}
	}
}

func (w *world) store(status v1alpha1.FederatedWorkloadStatus, begun []v1alpha1.Eviction) {
	w.source, w.dirty, w.writes, w.begun = w.source.DeepCopy(), true, w.writes+1, append(w.begun, begun...)
	w.source.Status = v1alpha1.FederatedWorkloadStatus{}
	if err := json.Unmarshal(must(json.Marshal(status)), &w.source.Status); err != nil {
		w.t.Fatal(err)
	}
	if w.crashes() {
		w.restart()
	}
}

// run lets time pass, a second at a time.
func (w *world) run(d time.Duration) *world {
	w.t.Helper()
	for range d / time.Second {
		w.sync()
		w.clock.Step(time.Second)
		for _, s := range w.sites {
			s.step()
		}
		w.dirty = w.dirty || !w.wake.IsZero() && !w.clock.Now().Before(w.wake)
		w.sync()
	}
	return w
}

// String gives the status, and after a bar where pods are: "b=Healthy a:Purging | a b".
func (w *world) String() string {
	var words []string
	for _, c := range w.source.Status.Clusters {
		words = append(words, c.Name+"="+string(c.Health))
	}
	for _, e := range w.source.Status.Evictions {
		words = append(words, e.Cluster+":"+string(e.State))
	}
	words = append(words, "|")
	for _, s := range w.sites {
		if s.copy != nil {
			words = append(words, s.Name)
		}
	}
	return strings.Join(words, " ")
}

func (w *world) expect(want string) *world {
	w.t.Helper()
	if got := w.String(); got != want {
		w.t.Fatalf("after %s: got %q, want %q\n%s", w.clock.Since(epoch), got, want, must(json.Marshal(w.source.Status)))
	}
	return w
}

func (w *world) expectCondition(conditionType, reason, mentions string) *world {
	w.t.Helper()
	if c := meta.FindStatusCondition(w.source.Status.Conditions, conditionType); c.Reason != reason || !strings.Contains(c.Message, mentions) {
		w.t.Fatalf("after %s: %s is %s: %s; want %s with %q", w.clock.Since(epoch), conditionType, c.Reason, c.Message, reason, mentions)
	}
	return w
}

func (w *world) expectMoves(want int) {
	w.t.Helper()
	if len(w.begun) != want {
		w.t.Fatalf("%d evictions began, want %d: %+v", len(w.begun), want, w.begun)
	}
}
