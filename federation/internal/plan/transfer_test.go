package plan

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

func (f *pruningFleet) delete(ref model.SourceRef) {
	object := f.update(ref)
	object.SetDeletionTimestamp(&metav1.Time{Time: f.now})
	object.SetFinalizers([]string{v1alpha1.FinalizerCleanup})
}

// In each case a source has a and b. Then another lists a, and the first gives it up.
func TestTransfers(t *testing.T) {
	drop := func(f *pruningFleet, from model.SourceRef) { f.list(from, configMapB) }
	for name, test := range map[string]struct {
		from, to, want model.SourceRef
		adopt          bool
		giveUp         func(f *pruningFleet, from model.SourceRef)
	}{
		"both list it":                     {workloadOne, workloadTwo, workloadOne, true, func(*pruningFleet, model.SourceRef) {}},
		"a split":                          {workloadOne, workloadTwo, workloadTwo, false, drop},
		"a rename":                         {workloadOne, workloadTwo, workloadTwo, false, (*pruningFleet).delete},
		"to the baseline":                  {workloadOne, baseline, baseline, false, drop},
		"from the baseline, with Adopt":    {baseline, workloadTwo, workloadTwo, true, drop},
		"from the baseline, without Adopt": {baseline, workloadTwo, baseline, false, drop},
	} {
		t.Run(name, func(t *testing.T) {
			f := newPruningFleet()
			if test.adopt {
				f.allowAdoption()
			}
			f.create(workloadOne, "ServiceAccount/one")
			f.create(workloadTwo, "ServiceAccount/two")
			f.sources[workloadOne].(*v1alpha1.FederatedWorkload).Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete
			f.list(test.from, configMapA, configMapB)
			f.mustSettle(t)
			f.onDelete = func(_ *pruningMember, b *bundle.Bundle, id string) {
				if id == configMapA {
					t.Errorf("%s deletes %s", b.Source, id)
				}
			}

			// The one that gives it up goes first, and as far as it can.
			f.list(test.to, configMapA)
			test.giveUp(f, test.from)
			for range 2 {
				f.settleWith(func(model.SourceRef) { f.sync(test.from, true) })
				f.passDeletionDelay()
			}
			f.mustSettle(t)
			for _, lane := range f.lanes {
				check(t, "owner", test.want, lane.owners[configMapA])
			}
		})
	}
}

func TestAWorkloadKeepsNoRevokedRoleBinding(t *testing.T) {
	const binding = roleBinding + "/editors"
	f := settledFleet(t, configMapA, binding)
	f.create(workloadOne, binding)
	f.list(baseline, configMapA)
	f.settleWith(func(model.SourceRef) { f.sync(baseline, true) })
	check(t, "objects", []string{configMapA}, f.lanes[0].objectsOf(baseline))
}

// The member that is down keeps both prunes from completing.
func TestSourcesThatSwapObjectsBecomeQuiet(t *testing.T) {
	f := newPruningFleet()
	f.create(workloadOne, configMapA)
	f.create(workloadTwo, configMapB)
	f.mustSettle(t)
	f.lanes[1].down = true
	f.onDelete = func(_ *pruningMember, b *bundle.Bundle, id string) { t.Errorf("%s deletes %s", b.Source, id) }
	f.list(workloadOne, configMapB)
	f.list(workloadTwo, configMapA)
	f.mustSettle(t)
	check(t, "the first workload", []string{configMapB}, f.lanes[0].objectsOf(workloadOne))
	check(t, "the second workload", []string{configMapA}, f.lanes[0].objectsOf(workloadTwo))
}

func TestDeletingASourceKeepsWhatItHadDroppedForAnother(t *testing.T) {
	f := newPruningFleet()
	f.create(workloadOne, configMapA, configMapB)
	f.sources[workloadOne].(*v1alpha1.FederatedWorkload).Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete
	f.mustSettle(t)
	f.list(workloadOne, configMapB)
	f.mustSettle(t)
	f.delete(workloadOne)
	f.mustSettle(t)

	f.create(workloadTwo, configMapA)
	f.passDeletionDelay()
	f.settleWith(func(model.SourceRef) { f.sync(workloadOne, true) })
	check(t, "before the other is planned", []string{configMapA, configMapB}, f.lanes[0].objectsOf(workloadOne))
	f.mustSettle(t)
	check(t, "what is left", nil, f.lanes[0].objectsOf(workloadOne))
}

// A copy is shared and never changes owner, so its prune goes ahead once the other source has it too.
func TestPruneOfACopyThatAnotherSourceLists(t *testing.T) {
	const secret = "Secret/regcred"
	ref := manifest.ParseID(secret)
	refused := model.Result{Settled: true, Problems: []model.Problem{{Object: secret, Reason: v1alpha1.ReasonApplyFailed}}}
	for name, test := range map[string]struct {
		theirs                    model.Result
		ordered, confirming, kept bool
	}{
		"the other has it":                {theirs: inSync},
		"the other can't apply it":        {theirs: refused, ordered: true, kept: true},
		"the other has yet to respond":    {theirs: pending, kept: true},
		"an order is not taken back":      {theirs: pending, ordered: true},
		"but its delete is not confirmed": {theirs: pending, ordered: true, confirming: true, kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newPruningFleet()
			f.create(workloadOne)
			f.create(workloadTwo)
			own := &bundle.Bundle{}
			own.Prunes = []v1alpha1.WorkPrune{{Objects: []string{secret}, Released: test.ordered}}
			theirs := &bundle.Bundle{Objects: make([]bundle.Object, 1)}
			theirs.Objects[0].Ref = ref
			theirs.Objects[0].Origin = "team-a/regcred"
			f.lanes[0].orders[workloadOne] = bundle.Order{Bundle: own}
			f.lanes[0].orders[workloadTwo] = bundle.Order{Bundle: theirs}
			f.lanes[0].results[workloadTwo] = test.theirs

			p := &Plan{source: f.source(workloadOne), in: f.inputsFor(workloadOne)}
			p.in.confirming = test.confirming
			check(t, "kept", test.kept, p.awaitedTransferOfStale(0, secret, false) != "")
		})
	}
}

func TestInvalidWorkloadKeepsWhatItIsToTakeOver(t *testing.T) {
	f := newPruningFleet()
	f.create(workloadOne, configMapA, configMapB)
	f.mustSettle(t)
	f.create(workloadTwo, configMapA, "NotAnAllowedKind/typo")
	f.list(workloadOne, configMapB)
	for range 2 {
		f.mustSettle(t)
		f.passDeletionDelay()
	}
	check(t, "the owner while it is invalid", workloadOne, f.lanes[0].owners[configMapA])
	f.list(workloadTwo, configMapA)
	f.mustSettle(t)
	check(t, "the owner afterwards", workloadTwo, f.lanes[0].owners[configMapA])
}

func TestConfigMapOutlastsTheRolloutOfATransferredDeployment(t *testing.T) {
	const deployment = "Deployment.apps/web"
	for name, giveUp := range map[string]func(*pruningFleet){
		"a rename": func(f *pruningFleet) { f.delete(workloadOne) },
		"a split":  func(f *pruningFleet) { f.list(workloadOne, "ServiceAccount/one") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newPruningFleet()
			f.create(workloadOne, "ServiceAccount/one", deployment, configMapA)
			f.sources[workloadOne].(*v1alpha1.FederatedWorkload).Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete
			f.mustSettle(t)
			f.create(workloadTwo, deployment, configMapB)
			giveUp(f)
			for range 2 {
				f.mustSettle(t)
				f.passDeletionDelay()
			}
			lane := f.lanes[0]
			check(t, "the Deployment's owner", workloadTwo, lane.owners[deployment])
			check(t, "the ConfigMap's owner", workloadOne, lane.owners[configMapA])

			lane.health = &v1alpha1.WorkHealth{RolledOut: true, ReadyPercent: 100}
			f.mustSettle(t)
			check(t, "the ConfigMap's owner after the rollout", model.SourceRef(""), lane.owners[configMapA])
		})
	}
}
