package plan

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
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

func TestNoPreapprovalCoversANamespace(t *testing.T) {
	const namespace = "Namespace/platform"
	f := newPruningFleet()
	f.create(addonOne, priorityClass, namespace)
	f.mustSettle(t)
	f.list(addonOne, priorityClass)
	p := f.sync(addonOne, true)
	check(t, "the preapprovals", nil, p.preapprovals())

	value := p.prunePreapproval(0, f.onlyPrune(t, addonOne))
	f.update(addonOne).SetAnnotations(map[string]string{v1alpha1.AnnotationPreapproveDeletion: value})
	f.mustSettle(t)
	check(t, "the owner", addonOne, f.lanes[0].owners[namespace])
}

func TestAddonAdoptsWhatAnotherHasLeftInAMember(t *testing.T) {
	f := newPruningFleet()
	place := func(ref model.SourceRef, fields string) {
		addon := f.update(ref).(*v1alpha1.FederatedAddon)
		mergeYAML(fields, &addon.Spec)
		addon.Generation++
	}
	f.create(addonOne, priorityClass)
	f.create(addonTwo, priorityClass)
	place(addonOne, "placement: {clusterSelector: {matchExpressions: [{key: prod, operator: DoesNotExist}]}}")
	place(addonTwo, "placement: {clusterSelector: {matchLabels: {prod: 'true'}}}")
	f.mustSettle(t)
	f.label(0, "prod", true)
	f.mustSettle(t)
	check(t, "the owner without Adopt", addonOne, f.lanes[0].owners[priorityClass])

	place(addonTwo, "conflictPolicy: Adopt")
	f.mustSettle(t)
	check(t, "the owners", []model.SourceRef{addonTwo, addonOne},
		[]model.SourceRef{f.lanes[0].owners[priorityClass], f.lanes[1].owners[priorityClass]})
}

func TestContains(t *testing.T) {
	const definition = "CustomResourceDefinition.apiextensions.k8s.io/policies.example.com"
	for _, tt := range []struct {
		container, object string
		want              bool
	}{
		{"Namespace/a", "ConfigMap/a/settings", true},
		{"Namespace/a", "ConfigMap/b/a", false},
		{"Namespace/a", "Namespace/a", false},
		{definition, "Policy.example.com/a/first", true},
		{definition, "Policy.example.org/first", false},
		{definition, "Widget.example.com/first", false},
		{"PersistentVolume/a", "ConfigMap/a/settings", false},
	} {
		check(t, tt.container+" contains "+tt.object, tt.want, contains(manifest.ParseID(tt.container), manifest.ParseID(tt.object)))
	}
}
