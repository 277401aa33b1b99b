package plan

import (
	"testing"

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
