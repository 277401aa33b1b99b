package plan

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

const configMap = "manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}]"

func TestNamespaceKeepsItsLastValidRevision(t *testing.T) {
	f := newFixture(up("a", inSync))
	valid := f.plan().Members[0]
	check(t, "the first revision", render.NamespaceRevisionName(f.namespace, nil), valid.Revision)

	f.edit(invalidLabel)
	invalid := f.plan().Members[0]
	check(t, "the same bundle", true, invalid.Order.Bundle.Equal(valid.Order.Bundle))
	check(t, "rendered only once", true, invalid.Order.Bundle == f.plan().Members[0].Order.Bundle)

	// No status has stored the revision.
	f.state = State{}
	restarted := f.plan().Members[0]
	check(t, "the revision after a restart", "", restarted.Revision)
	check(t, "the action after a restart", Freeze, restarted.Action)

	f.edit("labels: null")
	check(t, "the revision once the spec is fixed", render.NamespaceRevisionName(f.namespace, nil), f.plan().Members[0].Revision)
}

func TestWorkloadKeepsItsLastValidRevision(t *testing.T) {
	f := newFixture(up("a", inSync), up("b", inSync))
	f.plan()
	workload := &v1alpha1.FederatedWorkload{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team-a", Name: "web", UID: "web-1", Generation: 1},
	}
	mergeYAML(configMap+", placement: {clusterNames: [a]}", &workload.Spec)
	state := f.planWorkload(workload).State
	revisionsAfter := func(edit string) []string {
		workload = workload.DeepCopy()
		workload.Generation++
		mergeYAML(edit, &workload.Spec)
		p := Make(WorkloadSource(workload), state, f.inputs())
		return []string{p.Members[0].Revision, p.Members[1].Revision}
	}
	check(t, "while the spec is invalid", []string{"last valid before web-1/2", ""}, revisionsAfter("overrides: [{"+addLabel+"}]"))
	check(t, "once it is fixed", []string{"web-1/3", ""}, revisionsAfter("overrides: null"))
}

func TestRemovalHasNoRevision(t *testing.T) {
	m := newRemovalFixture(v1alpha1.RemovalReleased, nil, up("b", pending)).plan().Members[1]
	check(t, "a removal", true, m.Order.Bundle.IsRemoval())
	check(t, "revision", "", m.Revision)
}

// In each case the lane has a bundle, and then something changes on the host that no plan has seen yet.
func TestConfirmDeleteOfARemoval(t *testing.T) {
	for name, test := range map[string]struct {
		state  v1alpha1.RemovalState
		change func(*fixture)
		want   bool
	}{
		"the removal that is released": {"Released", func(*fixture) {}, true},
		"one that includes PVCs":       {"ReleasedWithClaims", func(*fixture) {}, true},
		// The ledger changes without a new generation, so the spec alone doesn't show that a bundle deletes too much.
		"one that would delete PVCs too": {
			"ReleasedWithClaims", func(f *fixture) { f.namespace.Status.Ledger.Members[1].Removal.State = "Released" }, false,
		},
		"a release that is only in memory": {"Released", func(f *fixture) { f.namespace.Status.Ledger = v1alpha1.Ledger{} }, false},
		"the member is selected again":     {"Released", func(f *fixture) { f.members[1].Region = "eu" }, false},
		"the placement selects no member":  {"Released", func(f *fixture) { f.members[0].Region = "us" }, false},
		"the policy is Retain":             {"Released", func(f *fixture) { f.edit("deselectPolicy: Retain") }, false},
		"the source is paused":             {"Released", func(f *fixture) { f.edit("paused: true") }, false},
		"the spec is invalid":              {"Released", func(f *fixture) { f.edit(invalidLabel) }, false},
		"the source was recreated":         {"Released", func(f *fixture) { f.namespace.UID = "uid-2" }, false},
		"the host's namespace is unused":   {"Released", func(f *fixture) { f.hostID = "id-b" }, true},
		"the host's namespace is in use": {"Released", func(f *fixture) {
			f.hostID = "id-b"
			f.namespaceInUse = true
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newRemovalFixture(test.state, nil, up("b", pending))
			b := f.plan().Members[1].Order.Bundle
			test.change(f)
			check(t, "confirmed", test.want, ConfirmDelete(NamespaceSource(f.namespace), f.state, f.inputs(), 1, b))
		})
	}
}

func TestConfirmDeleteOfAPrune(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*fixture)
		want   bool
	}{
		"nothing has changed": {func(*fixture) {}, true},
		// The edit could be invalid for another member, which only the next sync finds out.
		"an edit that is not planned yet": {func(f *fixture) { f.edit("placement: {clusterNames: [b]}") }, false},
		"an edit with no effect here":     {func(f *fixture) { f.edit("placement: {clusterNames: [b]}"); f.plan() }, true},
		"the source adds an object":       {func(f *fixture) { f.edit(configMap) }, false},
		"the profile adds an object":      {func(f *fixture) { f.withProfile(2, configMap) }, false},
		"the profile is gone":             {func(f *fixture) { clear(f.profiles) }, false},
		"the spec is invalid":             {func(f *fixture) { f.edit(invalidLabel) }, false},
		"the source is paused":            {func(f *fixture) { f.edit("paused: true") }, false},
		"the member is deselected":        {func(f *fixture) { f.edit("placement: {clusterNames: [a]}") }, false},
		"the source is being deleted":     {func(f *fixture) { f.namespace.DeletionTimestamp = &metav1.Time{Time: epoch} }, false},
		"an override selects the member":  {func(f *fixture) { f.members[1].Region = "eu" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(up("a", inSync), up("b", inSync))
			f.withProfile(1, "overrides: [{placement: {regions: [eu]}, "+addLabel+"}]")
			b := f.plan().Members[1].Order.Bundle
			test.change(f)
			check(t, "confirmed", test.want, ConfirmDelete(NamespaceSource(f.namespace), f.state, f.inputs(), 1, b))
		})
	}
}
