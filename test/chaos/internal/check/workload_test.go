package check

import (
	"encoding/json"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// workloadBuilder adds a workload to a record. It starts in eu, where its StatefulSet "old" has 2 ready replicas.
type workloadBuilder struct {
	*recordBuilder
	workload v1alpha1.FederatedWorkload
}

func withWorkload(mode v1alpha1.ReplicaMode, build func(*workloadBuilder)) func(*recordBuilder) {
	return func(s *recordBuilder) {
		w := &workloadBuilder{recordBuilder: s}
		w.workload.ObjectMeta = metav1.ObjectMeta{Name: "shop", Namespace: "team", UID: "workload"}
		w.workload.Spec.Scheduling.ReplicaMode = mode
		w.put("old", "eu")
		w.run("eu", "old", 2, 2)
		w.wait(time.Hour)
		build(w)
	}
}

func (w *workloadBuilder) statefulSet(name string, replicas int32) *appsv1.StatefulSet {
	o := &appsv1.StatefulSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: statefulSetKind}, ObjectMeta: w.managedMeta(name, w.workload.UID),
	}
	o.UID = types.UID(name)
	o.Spec.Replicas, o.Spec.Template.Spec.Containers = &replicas, []corev1.Container{{Image: name}}
	return o
}

// put makes the workload list one StatefulSet for some members.
func (w *workloadBuilder) put(name string, members ...string) {
	manifest, _ := json.Marshal(w.statefulSet(name, 2))
	w.workload.Spec.Manifests = []runtime.RawExtension{{Raw: manifest}}
	w.workload.Spec.Placement = &v1alpha1.Placement{ClusterNames: members}
	w.workload.Generation++
	w.change(Host, &w.workload, false)
}

func (w *workloadBuilder) run(member, name string, replicas, ready int32) {
	o := w.statefulSet(name, replicas)
	o.Status = appsv1.StatefulSetStatus{Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: ready}
	w.change(member, o, false)
}

func (w *workloadBuilder) deleteOld() {
	w.change("eu", w.statefulSet("old", 2), true)
}

// approveMove approves a wait of the move out of a member.
func (w *workloadBuilder) approveMove(member string, wait v1alpha1.MoveWait) {
	w.workload.Status.PendingMoves = []v1alpha1.PendingMove{{Cluster: member, Move: v1alpha1.Move{Hold: "hold", WaitsFor: wait}}}
	w.change(Host, &w.workload, false)
	w.workload.Annotations = map[string]string{v1alpha1.AnnotationApproveDeletion: "hold"}
	w.change(Host, &w.workload, false)
}

// claim creates a claim in eu, and returns a function that deletes it.
func (s *recordBuilder) claim(owners ...metav1.OwnerReference) (remove func()) {
	o := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data-old-1", Namespace: "team", UID: "claim", OwnerReferences: owners},
	}
	s.change("eu", o, false)
	return func() { s.change("eu", o, true) }
}

func TestServingInstances(t *testing.T) {
	duplicated := func(build func(*workloadBuilder)) func(*recordBuilder) {
		return withWorkload(v1alpha1.ReplicaModeDuplicated, build)
	}
	moveTo := func(ready int32, then ...func(*workloadBuilder)) func(*recordBuilder) {
		return duplicated(func(w *workloadBuilder) {
			w.put("old", "us")
			w.run("us", "old", 2, ready)
			for _, step := range then {
				step(w)
			}
			w.deleteOld()
		})
	}
	approve := func(member string, wait v1alpha1.MoveWait) func(*workloadBuilder) {
		return func(w *workloadBuilder) { w.approveMove(member, wait) }
	}
	renameTo := func(ready int32) func(*recordBuilder) {
		return duplicated(func(w *workloadBuilder) {
			w.put("new", "eu")
			w.run("eu", "new", 2, ready)
			w.deleteOld()
		})
	}
	shareWith := func(ready, kept int32) func(*recordBuilder) {
		return withWorkload(v1alpha1.ReplicaModeDivided, func(w *workloadBuilder) {
			w.put("old", "eu", "us")
			w.run("us", "old", 1, ready)
			w.run("eu", "old", kept, kept)
		})
	}
	ruleCases{
		"moved":                     {keeps, moveTo(2)},
		"moved to half of its pods": {breaks, moveTo(1)},
		"moved to no object": {breaks, duplicated(func(w *workloadBuilder) {
			w.put("old", "us")
			w.deleteOld()
		})},
		"moved one step too early": {breaks, duplicated(func(w *workloadBuilder) {
			w.put("old", "us")
			w.deleteOld()
			w.run("us", "old", 2, 2)
		})},
		"moved to pods that failed long ago": {breaks, moveTo(2, func(w *workloadBuilder) {
			w.run("us", "old", 2, 0)
			w.wait(time.Hour)
		})},
		"moved while it served nothing":     {keeps, moveTo(0, func(w *workloadBuilder) { w.run("eu", "old", 2, 0) })},
		"moved with approval":               {keeps, moveTo(0, approve("eu", v1alpha1.WaitReplacement))},
		"with another member's approval":    {breaks, moveTo(0, approve("us", v1alpha1.WaitReplacement))},
		"with the approval of another wait": {breaks, moveTo(0, approve("eu", v1alpha1.WaitClaims))},
		"moved in two edits": {breaks, duplicated(func(w *workloadBuilder) {
			w.put("old", "eu", "us")
			w.run("us", "old", 2, 0)
			w.put("old", "us")
			w.deleteOld()
		})},
		"deleted": {keeps, duplicated(func(w *workloadBuilder) {
			w.workload.DeletionTimestamp = &metav1.Time{Time: w.now}
			w.put("old", "eu")
			w.deleteOld()
		})},
		"renamed":                     {keeps, renameTo(2)},
		"renamed to half of its pods": {breaks, renameTo(1)},
		"rebalanced":                  {keeps, shareWith(1, 1)},
		"rebalanced to no pod":        {breaks, shareWith(0, 1)},
		"rebalanced below its share":  {breaks, shareWith(1, 0)},
		"waiting to be rebalanced":    {keeps, shareWith(0, 2)},
	}.run(t, MakesBeforeBreak)
}

func TestClaims(t *testing.T) {
	old := metav1.OwnerReference{Kind: statefulSetKind, Name: "old", UID: "old"}
	withOwner := func(before func(*workloadBuilder)) func(*recordBuilder) {
		return withWorkload(v1alpha1.ReplicaModeDuplicated, func(w *workloadBuilder) {
			remove := w.claim(old)
			before(w)
			w.deleteOld()
			remove()
		})
	}
	withNamespace := func(age time.Duration, state v1alpha1.RemovalState) func(*recordBuilder) {
		return func(s *recordBuilder) {
			remove := s.claim()
			s.wait(age)
			s.source.Status.Ledger = v1alpha1.Ledger{
				Hold: "hold", Members: []v1alpha1.LedgerEntry{{Name: "eu", Removal: &v1alpha1.Removal{State: state}}},
			}
			s.approve("hold")
			s.removeNamespace()
			remove()
		}
	}
	ruleCases{
		"by itself":                    {breaks, func(s *recordBuilder) { s.claim()() }},
		"with its owner":               {breaks, withOwner(func(*workloadBuilder) {})},
		"with its owner, and approval": {keeps, withOwner(func(w *workloadBuilder) { w.approveMove("eu", v1alpha1.WaitClaims) })},
		"with the approval of another wait": {breaks, withOwner(func(w *workloadBuilder) {
			w.approveMove("eu", v1alpha1.WaitReplacement)
		})},
		"with an owner that the run deleted": {keeps, withOwner(func(w *workloadBuilder) { w.DeletedByRun.Insert(old.UID) })},
		"with a pod that was scaled down": {breaks, withWorkload(v1alpha1.ReplicaModeDivided, func(w *workloadBuilder) {
			remove := w.claim(metav1.OwnerReference{Kind: "Pod", Name: "old-1", UID: "pod"})
			w.run("eu", "old", 1, 1)
			remove()
		})},
		"with its namespace, and approval":       {keeps, withNamespace(time.Hour, v1alpha1.RemovalHeldForClaims)},
		"with the approval of a bulk deletion":   {breaks, withNamespace(time.Hour, v1alpha1.RemovalHeld)},
		"created just before its namespace went": {keeps, withNamespace(0, v1alpha1.RemovalHeld)},
	}.run(t, KeepsClaims)
}

func TestWaitAndKeptClaimAreCounted(t *testing.T) {
	s := newRecordBuilder()
	withWorkload(v1alpha1.ReplicaModeDuplicated, func(w *workloadBuilder) {
		w.claim()
		w.put("old", "us")
		w.wait(2 * w.DeletionDelay)
		w.run("us", "old", 2, 2)
		w.deleteOld()
	})(s)
	if r := All(s.Record); r.Replaced[deselected] != 1 || r.LateReplacements != 1 || r.Claims[keptOnDelete] != 1 {
		t.Errorf("got %+v, want one late replacement of a deselected instance, and one kept claim", r)
	}
}
