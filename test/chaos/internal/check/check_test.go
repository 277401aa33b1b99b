package check

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const (
	keeps, breaks = false, true

	retain         = v1alpha1.DeletionPolicyRetain
	deleteContents = v1alpha1.DeletionPolicyDeleteContents
	deleteAll      = v1alpha1.DeletionPolicyDelete
)

type ruleCases map[string]struct {
	broken bool
	build  func(*recordBuilder)
}

func (all ruleCases) run(t *testing.T, rule Rule) {
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			s := newRecordBuilder()
			c.build(s)
			violations := All(s.Record).Violations
			if broken := slices.ContainsFunc(violations, func(v Violation) bool { return v.Rule == rule }); broken != c.broken {
				t.Errorf("%q is broken: %t, want %t. The violations are %q", rule, broken, c.broken, violations)
			}
		})
	}
}

func spoil(o *corev1.ConfigMap)   { o.Data["value"] = "drifted" }
func unlabel(o *corev1.ConfigMap) { o.Labels = nil }

func TestQuietRunPassesAndIsCounted(t *testing.T) {
	if r := All(newRecordBuilder().Record); len(r.Violations) > 0 || r.Settled != 4 || r.SyncedReports != 1 ||
		r.ReportedObjects != 4 {
		t.Errorf("got %+v, want no violation, and one Synced report for the 4 objects", r)
	}
}

func TestConvergence(t *testing.T) {
	ruleCases{
		"an edit is delivered": {keeps, func(s *recordBuilder) {
			s.editDesired()
			s.apply("eu", "2")
			s.reportSynced()
		}},
		"an edit misses a member": {breaks, func(s *recordBuilder) {
			s.editDesired()
			s.reportSynced()
		}},
		"the status is behind": {breaks, func(s *recordBuilder) {
			s.editDesired()
			s.apply("eu", "2")
		}},
		"drift stays": {breaks, func(s *recordBuilder) { s.drift(spoil) }},
		"a dropped object stays": {breaks, func(s *recordBuilder) {
			s.drop()
			s.reportSynced()
		}},
		"a member stays down": {breaks, func(s *recordBuilder) { s.report("eu", s.store, metav1.ConditionFalse) }},
		"a rebuilt member is empty": {breaks, func(s *recordBuilder) {
			s.rebuild()
			s.report("eu", s.store, metav1.ConditionTrue)
		}},
		"a conflict is not reported": {breaks, func(s *recordBuilder) { s.bystander("one") }},
		"a conflict is reported": {keeps, func(s *recordBuilder) {
			s.bystander("one")
			s.status(1, v1alpha1.ReasonConflict)
		}},
		"a deleted source stays": {breaks, func(s *recordBuilder) { s.deleteSource() }},
		"Retain leaves all": {keeps, func(s *recordBuilder) {
			s.deselect(retain)
			s.reportSynced()
		}},
		"a removal is forgotten after a conflict": {breaks, func(s *recordBuilder) {
			s.edit(func(spec *spec) { spec.DeselectPolicy = deleteContents })
			s.status(s.source.Generation, v1alpha1.ReasonConflict)
			s.deselect(deleteContents)
			s.reportSynced()
		}},
		"a removal is forgotten": {breaks, func(s *recordBuilder) {
			s.edit(func(spec *spec) { spec.DeselectPolicy = deleteContents })
			s.reportSynced()
			s.deselect(deleteContents)
			s.reportSynced()
		}},
	}.run(t, Converges)
}

func TestCausesOfDeletes(t *testing.T) {
	restore := func(spec *spec) { spec.Manifests = manifests("1") }
	// loseRecord restores the host to a time before the source listed "one".
	loseRecord := func(s *recordBuilder) {
		s.edit(func(spec *spec) { spec.Manifests = nil })
		s.restoreAfter(func() { s.edit(restore) })
	}
	ruleCases{
		"dropped by an invalid spec": {breaks, func(s *recordBuilder) {
			s.edit(func(spec *spec) {
				spec.Manifests = []runtime.RawExtension{{Raw: []byte(`{"apiVersion":"v1","kind":"Pod"}`)}}
			})
			s.remove()
		}},
		"newer than a restored host": {breaks, func(s *recordBuilder) {
			loseRecord(s)
			s.remove()
		}},
		"in a restored inventory": {keeps, func(s *recordBuilder) {
			s.source.Status.Inventory.Objects = []string{"ConfigMap/one"}
			loseRecord(s)
			s.remove()
		}},
		"unexplained and approved": {keeps, func(s *recordBuilder) {
			loseRecord(s)
			s.holdUnexplained("first")
			s.approve("first")
			s.remove()
		}},
		"unexplained, with another approval": {breaks, func(s *recordBuilder) {
			loseRecord(s)
			s.holdUnexplained("first")
			s.approve("second")
			s.remove()
		}},
		"unexplained again, after an approval": {breaks, func(s *recordBuilder) {
			loseRecord(s)
			s.holdUnexplained("first")
			s.approve("first")
			s.reportSynced()
			s.holdUnexplained("second")
			s.wait(time.Hour)
			s.remove()
		}},
		"desired":              {breaks, func(s *recordBuilder) { s.remove() }},
		"asked for, in vain":   {breaks, func(s *recordBuilder) { s.Writes = append(s.Writes, s.request("delete", "one")) }},
		"not in the audit log": {breaks, func(s *recordBuilder) { s.vanish("one") }},
		"by the run itself": {keeps, func(s *recordBuilder) {
			s.DeletedByRun.Insert(s.objects["one"].UID)
			s.vanish("one")
		}},
		"dropped": {keeps, func(s *recordBuilder) {
			s.drop()
			s.remove()
		}},
		"dropped only later": {breaks, func(s *recordBuilder) {
			s.remove()
			s.drop()
		}},
		"dropped, unlabelled": {breaks, func(s *recordBuilder) {
			s.drift(unlabel)
			s.drop()
			s.remove()
		}},
		"just put back": {keeps, func(s *recordBuilder) {
			s.drop()
			s.edit(restore)
			s.remove()
		}},
		"put back long ago": {breaks, func(s *recordBuilder) {
			s.drop()
			s.edit(restore)
			s.wait(2 * slack)
			s.remove()
		}},
		"put back while the member hung": {keeps, func(s *recordBuilder) {
			s.drop()
			s.fault("eu", 2*slack)
			s.edit(restore)
			s.wait(2 * slack)
			s.remove()
		}},
		"put back behind a cut watch, and not read": {breaks, func(s *recordBuilder) {
			s.fault(Host, time.Hour)
			s.edit(func(spec *spec) { spec.Manifests = nil })
			s.edit(restore)
			s.removeUnread()
		}},
		"a profile is missing": {breaks, func(s *recordBuilder) {
			s.change(Host, &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: "base"}}, true)
			s.drop()
			s.remove()
		}},
		"an earlier source's": {breaks, func(s *recordBuilder) {
			s.change(Host, &s.source, true)
			s.source.UID = "second"
			s.drop()
			s.remove()
		}},
		"deselected": {keeps, func(s *recordBuilder) {
			s.deselect(deleteContents)
			s.wait(s.DeletionDelay)
			s.remove()
		}},
		"deselected, before the delay": {breaks, func(s *recordBuilder) {
			s.deselect(deleteContents)
			s.remove()
		}},
		"deselected under Retain": {breaks, func(s *recordBuilder) {
			s.deselect(retain)
			s.wait(time.Hour)
			s.remove()
		}},
		"deselected again, before the delay": {breaks, func(s *recordBuilder) {
			s.deselect(deleteContents)
			s.edit(func(spec *spec) { spec.Placement = nil })
			s.reportSynced()
			s.wait(time.Hour)
			s.deselect(deleteContents)
			s.remove()
		}},
		"left behind, and then a new policy": {breaks, func(s *recordBuilder) {
			s.deselect(retain)
			s.reportSynced()
			s.deselect(deleteAll)
			s.wait(time.Hour)
			s.remove()
		}},
		"placed nowhere": {breaks, func(s *recordBuilder) {
			s.edit(func(spec *spec) {
				spec.DeselectPolicy, spec.Placement = deleteAll, &v1alpha1.Placement{ClusterNames: []string{"nowhere"}}
			})
			s.wait(time.Hour)
			s.remove()
		}},
		"the namespace under DeleteContents": {breaks, func(s *recordBuilder) {
			s.deselect(deleteContents)
			s.wait(time.Hour)
			s.removeNamespace()
		}},
		"the namespace under Delete": {keeps, func(s *recordBuilder) {
			s.bystander("other")
			s.deselect(deleteAll)
			s.wait(time.Hour)
			s.removeNamespace()
		}},
		"source deleted under Retain": {breaks, func(s *recordBuilder) {
			s.deleteSource()
			s.wait(time.Hour)
			s.remove()
		}},
		"source deleted": {keeps, func(s *recordBuilder) {
			s.source.Spec.DeletionPolicy = deleteContents
			s.deleteSource()
			s.wait(time.Hour)
			s.remove()
		}},
		"evicted": {keeps, func(s *recordBuilder) {
			s.report("eu", s.store, metav1.ConditionFalse)
			s.failOver(true)
		}},
		"evicted with no replacement": {breaks, func(s *recordBuilder) {
			s.report("eu", s.store, metav1.ConditionFalse)
			s.failOver(false)
		}},
		"evicted though never down": {breaks, func(s *recordBuilder) { s.failOver(true) }},
		"evicted for an outage before it was scheduled": {breaks, func(s *recordBuilder) {
			s.report("eu", s.store, metav1.ConditionFalse)
			s.report("eu", s.store, metav1.ConditionTrue)
			s.failOver(true)
		}},
	}.run(t, DeletesForCause)
}

func TestBystanders(t *testing.T) {
	ruleCases{
		"left alone": {keeps, func(s *recordBuilder) { s.bystander("other") }},
		"written, to no effect": {breaks, func(s *recordBuilder) {
			s.bystander("other")
			s.Writes = append(s.Writes, s.request("patch", "other"))
		}},
		"a namesake is found": {keeps, func(s *recordBuilder) {
			s.bystander("one")
			s.Writes = append(s.Writes, s.request("patch", "one"))
		}},
		"a namesake is taken": {breaks, func(s *recordBuilder) {
			s.bystander("one")
			s.apply("eu", "1")
		}},
		"a namesake is touched": {breaks, func(s *recordBuilder) {
			s.bystander("one")
			s.change("eu", s.objects["one"], false)
		}},
		"a namesake is deleted": {breaks, func(s *recordBuilder) {
			s.bystander("one")
			s.drop()
			s.remove()
		}},
		"gone with its namespace": {keeps, func(s *recordBuilder) {
			s.bystander("other")
			s.removeNamespace()
		}},
		"its namespace is filled": {breaks, func(s *recordBuilder) {
			s.rebuild()
			s.change("eu", &corev1.Namespace{
				ObjectMeta: metav1.ObjectMeta{
					Name: "team", UID: "theirs", Annotations: map[string]string{BystanderAnnotation: "true"},
				},
			}, false)
			s.apply("eu", "1")
		}},
	}.run(t, SparesOthers)
}

func TestSyncedReports(t *testing.T) {
	labelProfile := func(s *recordBuilder) {
		s.change(Host, &v1alpha1.NamespaceProfile{
			ObjectMeta: metav1.ObjectMeta{Name: "base"},
			Spec:       v1alpha1.NamespaceProfileSpec{Labels: map[string]string{"new": "label"}},
		}, false)
	}
	ruleCases{
		"after the write": {keeps, func(s *recordBuilder) {
			s.editDesired()
			s.apply("eu", "2")
			s.reportSynced()
		}},
		"one step before the write": {breaks, func(s *recordBuilder) {
			s.editDesired()
			s.reportSynced()
			s.apply("eu", "2")
		}},
		"before the pruning": {breaks, func(s *recordBuilder) {
			s.drop()
			s.reportSynced()
			s.remove()
		}},
		"a member that is down": {keeps, func(s *recordBuilder) {
			s.fault("eu", time.Hour)
			s.wait(time.Minute)
			s.reportSynced()
		}},
		"and has missed an edit": {breaks, func(s *recordBuilder) {
			s.fault("eu", time.Hour)
			s.editDesired()
			s.reportSynced()
		}},
		"an old write came last": {breaks, func(s *recordBuilder) {
			s.editDesired()
			s.apply("eu", "2")
			s.apply("eu", "1")
			s.reportSynced()
		}},
		"the next edit is under way": {keeps, func(s *recordBuilder) {
			s.editDesired()
			s.status(1, v1alpha1.ReasonSynced)
		}},
		"drift of a moment ago": {keeps, func(s *recordBuilder) {
			s.drift(spoil)
			s.reportSynced()
		}},
		"drift of long ago": {breaks, func(s *recordBuilder) {
			s.drift(spoil)
			s.wait(2 * slack)
			s.reportSynced()
		}},
		"drift behind a fault": {keeps, func(s *recordBuilder) {
			s.fault("eu", time.Hour)
			s.drift(spoil)
			s.wait(time.Hour)
			s.reportSynced()
		}},
		"drift, and another's fault": {breaks, func(s *recordBuilder) {
			s.fault("us", time.Hour)
			s.drift(spoil)
			s.wait(time.Hour)
			s.reportSynced()
		}},
		"drift of an old version": {breaks, func(s *recordBuilder) {
			s.editDesired()
			s.drift(spoil)
			s.reportSynced()
		}},
		"a conflict that was known": {breaks, func(s *recordBuilder) {
			s.bystander("one")
			s.status(1, v1alpha1.ReasonConflict,
				v1alpha1.Problem{Cluster: "eu", Object: "ConfigMap/one", Reason: v1alpha1.ReasonConflict})
			s.reportSynced()
		}},
		"a rebuild that is unseen": {keeps, func(s *recordBuilder) {
			s.rebuild()
			s.wait(time.Hour)
			s.reportSynced()
		}},
		"a rebuild that is reported": {breaks, func(s *recordBuilder) {
			s.rebuild()
			s.report("eu", s.store, metav1.ConditionTrue)
			s.wait(2 * slack)
			s.reportSynced()
		}},
		"a profile of a moment ago": {keeps, func(s *recordBuilder) {
			labelProfile(s)
			s.reportSynced()
		}},
		"a profile that is long stale": {breaks, func(s *recordBuilder) {
			labelProfile(s)
			s.wait(2 * slack)
			s.reportSynced()
		}},
	}.run(t, StatusIsTrue)
}

func TestUnsentWrites(t *testing.T) {
	lose := func(s *recordBuilder) {
		s.editDesired()
		s.Unsent = append(s.Unsent, s.request("patch", "one"))
	}
	ruleCases{
		"retried": {keeps, func(s *recordBuilder) {
			lose(s)
			s.apply("eu", "2")
			s.reportSynced()
		}},
		"forgotten": {breaks, lose},
		"counted, and then resent": {breaks, func(s *recordBuilder) {
			lose(s)
			s.reportSynced()
			s.apply("eu", "2")
		}},
		"no longer needed": {keeps, func(s *recordBuilder) {
			lose(s)
			s.deselect(retain)
			s.reportSynced()
		}},
	}.run(t, RetriesWrites)
}
