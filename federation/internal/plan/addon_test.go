package plan

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

const priorityClass = "PriorityClass.scheduling.k8s.io/high"

func TestBindingMovesBetweenAddonsWithoutADelete(t *testing.T) {
	const binding = "ClusterRoleBinding.rbac.authorization.k8s.io/controller"
	f := newPruningFleet()
	f.create(addonOne, priorityClass, binding)
	f.create(addonTwo, binding)
	f.mustSettle(t)
	check(t, "the first owner", addonOne, f.lanes[0].owners[binding])
	f.onDelete = func(_ *pruningMember, b *bundle.Bundle, id string) { t.Errorf("%s deletes %s", b.Source, id) }

	f.list(addonOne, priorityClass)
	f.settleWith(func(model.SourceRef) { f.sync(addonOne, true) })
	f.mustSettle(t)
	check(t, "the next owner", addonTwo, f.lanes[0].owners[binding])
}

func TestAddonKeepsANamespaceThatTheHostNeeds(t *testing.T) {
	const namespace = "Namespace/platform"
	for name, giveUp := range map[string]func(*testing.T, *pruningFleet){
		"a prune": func(t *testing.T, f *pruningFleet) {
			f.list(addonOne, priorityClass)
			f.mustSettle(t)
			f.approve(addonOne, f.onlyPrune(t, addonOne).Hold)
		},
		"a removal": func(t *testing.T, f *pruningFleet) {
			f.delete(addonOne)
			f.mustSettle(t)
			f.passDeletionDelay()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newPruningFleet()
			f.hostID = f.members[0].ClusterID
			f.namespaceInUse = true
			f.create(addonOne, priorityClass, namespace)
			f.sources[addonOne].(*v1alpha1.FederatedAddon).Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete
			f.mustSettle(t)

			giveUp(t, f)
			f.mustSettle(t)
			check(t, "the owner in the host", addonOne, f.lanes[0].owners[namespace])
			check(t, "the owner in the other member", "", f.lanes[1].owners[namespace])
		})
	}
}

// Nothing tells one change of a label from the next, so such a preapproval would cover a later mistake too.
func TestNoPreapprovalCoversANamespaceInSomeMembers(t *testing.T) {
	const namespace = "Namespace/platform"
	f := newPruningFleet()
	f.create(addonOne, priorityClass, namespace)
	mergeYAML("overrides: [{omit: true, target: {kind: Namespace, name: platform}, placement: {clusterSelector: {matchLabels: {small: 'true'}}}}]",
		&f.sources[addonOne].(*v1alpha1.FederatedAddon).Spec)
	f.mustSettle(t)
	f.label(0, "small", true)
	f.mustSettle(t)

	p := f.sync(addonOne, true)
	check(t, "the preapprovals", nil, p.preapprovals())
	_, f.members[0].Preapprovals = p.labelsPreapproval("a", f.onlyPrune(t, addonOne))
	f.mustSettle(t)
	check(t, "the owner", addonOne, f.lanes[0].owners[namespace])
}
