package check

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// recordBuilder builds a Record for a test. It starts with fedns/team in sync in the members eu and us, with the
// ConfigMap "one" at "1" and the empty profile "base". Its methods act on eu.
type recordBuilder struct {
	Record
	now      time.Time
	source   v1alpha1.FederatedNamespace
	store    string
	objects  map[string]*corev1.ConfigMap
	revision int64
}

func newRecordBuilder() *recordBuilder {
	s := &recordBuilder{
		Record: Record{DeletionDelay: 10 * time.Second, DeletedByRun: sets.New[types.UID]()},
		now:    time.Unix(1e9, 0), source: v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: "team", UID: "first"}},
	}
	s.change(Host, &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: "base"}}, false)
	s.rebuild()
	s.change("us", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: "us"}}, false)
	s.report("eu", s.store, metav1.ConditionTrue)
	s.report("us", "us", metav1.ConditionTrue)
	s.edit(func(spec *spec) { spec.Profiles, spec.Manifests = []string{"base"}, manifests("1") })
	s.fill("eu")
	s.fill("us")
	s.reportSynced()
	s.wait(time.Hour)
	return s
}

type spec = v1alpha1.FederatedNamespaceSpec

func manifests(value string) []runtime.RawExtension {
	return []runtime.RawExtension{
		{Raw: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"one"},"data":{"value":%q}}`, value)},
	}
}

func (s *recordBuilder) wait(d time.Duration) { s.now = s.now.Add(d) }

func (s *recordBuilder) change(cluster string, o runtime.Object, gone bool) {
	s.revision++
	s.wait(time.Millisecond)
	store := map[string]string{"eu": s.store}[cluster]
	s.Changes = append(s.Changes, Change{Moment{s.revision, s.now}, cluster, store, o.DeepCopyObject(), gone})
}

func (s *recordBuilder) rebuild() {
	s.store = fmt.Sprint("store-", s.revision)
	s.objects = map[string]*corev1.ConfigMap{}
	s.change("eu", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: types.UID(s.store)}}, false)
}

func (s *recordBuilder) report(member, id string, ready metav1.ConditionStatus) {
	status := v1alpha1.ClusterStatus{
		ClusterID: id, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: ready}},
	}
	s.change(Host, &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: member}, Status: status}, false)
}

// fault adds a fault of a cluster that starts now.
func (s *recordBuilder) fault(cluster string, d time.Duration) {
	s.Faults = append(s.Faults, Fault{cluster, s.now, s.now.Add(d)})
}

func (s *recordBuilder) edit(edit func(*spec)) {
	edit(&s.source.Spec)
	s.source.Generation++
	s.change(Host, &s.source, false)
}

func (s *recordBuilder) deleteSource() {
	s.source.DeletionTimestamp = &metav1.Time{Time: s.now}
	s.edit(func(*spec) {})
}

// status writes a status for a generation. Each status differs from the last.
func (s *recordBuilder) status(generation int64, reason string, problems ...v1alpha1.Problem) {
	synced := metav1.Condition{
		Type: v1alpha1.ConditionSynced, Status: metav1.ConditionFalse, Reason: reason, ObservedGeneration: generation,
	}
	if reason == v1alpha1.ReasonSynced {
		synced.Status = metav1.ConditionTrue
	}
	s.source.Status = v1alpha1.FederatedNamespaceStatus{
		PlacementDigest: fmt.Sprint(s.revision), Conditions: []metav1.Condition{synced}, Problems: problems,
	}
	s.change(Host, &s.source, false)
}

func (s *recordBuilder) reportSynced() { s.status(s.source.Generation, v1alpha1.ReasonSynced) }

func (s *recordBuilder) managedMeta(name string, owner types.UID) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: "team", UID: types.UID(fmt.Sprint(name, s.revision)),
		Labels: map[string]string{v1alpha1.LabelFederation: "test"},
		Annotations: map[string]string{
			v1alpha1.AnnotationSource: "any", v1alpha1.AnnotationSourceUID: string(owner), v1alpha1.AnnotationCreated: "true",
		},
	}
}

func (s *recordBuilder) fill(member string) {
	s.change(member, &corev1.Namespace{ObjectMeta: s.managedMeta("team", s.source.UID)}, false)
	s.apply(member, "1")
}

func (s *recordBuilder) request(verb, name string) Write {
	s.wait(time.Millisecond)
	return Write{s.now, "eu", verb, "configmaps", "team", name}
}

// apply is Atoll's write of "one".
func (s *recordBuilder) apply(member, value string) {
	o := &corev1.ConfigMap{ObjectMeta: s.managedMeta("one", s.source.UID), Data: map[string]string{"value": value}}
	if member == "eu" {
		if old := s.objects["one"]; old != nil {
			o.UID, o.Annotations[DriftAnnotation] = old.UID, old.Annotations[DriftAnnotation]
		}
		s.objects["one"], s.Writes = o, append(s.Writes, s.request("patch", "one"))
	}
	s.change(member, o, false)
}

// editDesired changes "one" to "2" on the host, and delivers that only to us.
func (s *recordBuilder) editDesired() {
	s.edit(func(spec *spec) { spec.Manifests = manifests("2") })
	s.apply("us", "2")
}

// drop removes "one" from the source, and prunes it only in us.
func (s *recordBuilder) drop() {
	s.edit(func(spec *spec) { spec.Manifests = nil })
	s.confirm()
	s.change("us", &corev1.ConfigMap{ObjectMeta: s.managedMeta("one", s.source.UID)}, true)
}

func (s *recordBuilder) deselect(policy v1alpha1.DeletionPolicy) {
	s.edit(func(spec *spec) {
		spec.DeselectPolicy, spec.Placement = policy, &v1alpha1.Placement{ClusterNames: []string{"us"}}
	})
}

// confirm is Atoll's live read of the source.
func (s *recordBuilder) confirm() {
	s.Reads = append(s.Reads, Read{s.now, "federatednamespaces", "", "team"})
}

// remove is Atoll's delete of "one", right after a live read.
func (s *recordBuilder) remove() {
	s.confirm()
	s.removeUnread()
}

func (s *recordBuilder) removeUnread() {
	s.Writes = append(s.Writes, s.request("delete", "one"))
	s.vanish("one")
}

func (s *recordBuilder) vanish(name string) {
	s.change("eu", s.objects[name], true)
	delete(s.objects, name)
}

func (s *recordBuilder) removeNamespace() {
	s.confirm()
	namespace := &corev1.Namespace{ObjectMeta: s.managedMeta("team", s.source.UID)}
	namespace.DeletionTimestamp = &metav1.Time{Time: s.now}
	s.change("eu", namespace, false)
	for name := range s.objects {
		s.vanish(name)
	}
	s.change("eu", namespace, true)
}

func (s *recordBuilder) drift(change func(*corev1.ConfigMap)) {
	o := s.objects["one"]
	change(o)
	o.Annotations[DriftAnnotation] = fmt.Sprint(s.revision)
	s.change("eu", o, false)
}

func (s *recordBuilder) bystander(name string) {
	if old := s.objects[name]; old != nil {
		s.DeletedByRun.Insert(old.UID)
		s.vanish(name)
	}
	s.objects[name] = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: name, Namespace: "team", UID: "bystander", Annotations: map[string]string{BystanderAnnotation: "true"},
	}}
	s.change("eu", s.objects[name], false)
}

// restoreAfter runs some steps, and then takes the source back to what it was before them.
func (s *recordBuilder) restoreAfter(steps func()) {
	backup, revision := s.source.DeepCopy(), s.revision
	steps()
	s.wait(time.Hour)
	s.source = *backup
	s.change(Host, &s.source, false)
	s.Restores = append(s.Restores, Restore{Revision: s.revision, Backup: revision})
	s.wait(time.Hour)
}

// holdUnexplained writes a status with a held prune of "one".
func (s *recordBuilder) holdUnexplained(name string) {
	s.source.Status.Inventory.Prunes = []v1alpha1.Prune{
		{Cause: v1alpha1.PruneCauseUnexplained, State: v1alpha1.RemovalHeld, Objects: []string{"ConfigMap/one"}, Hold: name},
	}
	s.change(Host, &s.source, false)
}

func (s *recordBuilder) approve(hold string) {
	s.source.Annotations = map[string]string{v1alpha1.AnnotationApproveDeletion: hold}
	s.change(Host, &s.source, false)
}

// failOver has a workload move from eu to us, and purges it in eu.
func (s *recordBuilder) failOver(replaced bool) {
	deployment := &appsv1.Deployment{ObjectMeta: s.managedMeta("web", "workload")}
	deployment.Spec.Replicas = new(int32(1))
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Image: "web"}}
	workload := &v1alpha1.FederatedWorkload{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "team", UID: "workload", Generation: 1},
	}
	workload.Spec.Scheduling.ClusterCount = new(int32(1))
	workload.Spec.Manifests = []runtime.RawExtension{{Raw: []byte(
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{"replicas":1,"template":{"spec":{"containers":[{"image":"web"}]}}}}`)}}
	workload.Status.Clusters = []v1alpha1.WorkloadCluster{{Name: "eu"}}
	s.change(Host, workload, false)
	s.change("eu", deployment, false)
	workload.Status.Clusters = []v1alpha1.WorkloadCluster{{Name: "us"}}
	workload.Status.Evictions = []v1alpha1.Eviction{{Cluster: "eu", State: v1alpha1.EvictionPurging}}
	if replaced {
		s.change("us", deployment, false)
	}
	s.change(Host, workload, false)
	s.Reads = append(s.Reads, Read{s.now, "federatedworkloads", "team", "web"})
	s.change("eu", deployment, true)
}
