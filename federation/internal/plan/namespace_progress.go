package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

// This file finds out whether the change of one rollout is applied in a member. A namespace can be in several at once, and
// none of them must fail for what another has changed.

func (n *namespacePlanner) rolloutMember(index int) rollout.Member {
	planned := n.members[index]
	m := rollout.Member{Member: n.in.Members[index], Placed: planned.isPlaced, Health: v1alpha1.HealthUnknown}
	problem := n.checkNewCopies(n.staged, index)
	if planned.bundle == nil {
		problem = planned.problem
	}
	if problem != nil {
		m.Health = v1alpha1.HealthUnhealthy
		m.Message = problem.Message
		return m
	}
	current, result := n.in.Lane(index).Get(n.source.Ref)
	if planned.bundle == nil || current == nil || !current.HasSameObjects(planned.bundle) {
		result = model.Result{}
	}
	result = n.resultOfChange(n.staged, index, result)
	m.Message = describeResult(result)
	if !result.Settled {
		return m
	}
	m.Health = v1alpha1.HealthHealthy
	if waitsForStep(result) {
		m.Health = v1alpha1.HealthUnhealthy
	}
	objects := sets.New[string]()
	for _, problem := range result.Problems {
		objects.Insert(problem.Object)
	}
	m.OutOfSync = sets.List(objects)
	return m
}

// describeResult says why a baseline is not in sync in a member.
func describeResult(result model.Result) string {
	if len(result.Problems) == 0 {
		return "the member has not responded yet"
	}
	return describeProblem(result.Problems[0])
}

// hasChange reports whether a member gets the latest revision of a rollout, and that is not the stable one yet.
func (n *namespacePlanner) hasChange(s *stagedRevisions, index int) bool {
	return s.stored.StableRevision != s.latest.Name && n.members[index].bundle != nil &&
		s.assignmentOf(n.in.Members[index]).Revision == s.latest.Name
}

// change renders the namespace with the stable revisions of all rollouts, and again with the latest revision of one. If that
// fails, it returns nil for both.
func (n *namespacePlanner) change(changing *stagedRevisions) (before, after *render.Namespace) {
	before, beforeErr := n.combine(func(s *stagedRevisions) string { return s.stored.StableRevision })
	after, afterErr := n.combine(func(s *stagedRevisions) string {
		if s == changing {
			return s.latest.Name
		}
		return s.stored.StableRevision
	})
	if beforeErr != nil || afterErr != nil {
		return nil, nil
	}
	return before, after
}

// resultOfChange returns a member's result without the problems of the objects that a rollout leaves as they are.
func (n *namespacePlanner) resultOfChange(s *stagedRevisions, index int, result model.Result) model.Result {
	if len(result.Problems) == 0 || !n.hasChange(s, index) {
		return result
	}
	before, after := n.change(s)
	if before == nil {
		return result
	}
	member := n.in.Members[index]
	old, oldErr := before.Bundle(member, n.in.isHost(member))
	changed, changedErr := after.Bundle(member, n.in.isHost(member))
	if oldErr != nil || changedErr != nil {
		return result
	}
	result.Problems = slices.DeleteFunc(slices.Clone(result.Problems), func(p model.Problem) bool {
		if p.Blocking || n.members[index].bundle.FindByName(p.Object) == nil {
			return false
		}
		x, y := old.FindByName(p.Object), changed.FindByName(p.Object)
		return x == nil && y == nil || x != nil && y != nil && x.MetadataDigest == y.MetadataDigest
	})
	return result
}

// checkNewCopies returns a problem if a copy that a rollout adds can't be made. The member's own result doesn't show that.
func (n *namespacePlanner) checkNewCopies(s *stagedRevisions, index int) *model.Problem {
	if !n.hasChange(s, index) || render.CheckCopies(n.members[index].revision.Contents.Copies(), n.in.Origin) == nil {
		return nil
	}
	before, after := n.change(s)
	if before == nil {
		return nil
	}
	added := after.Contents.Copies()
	for _, old := range before.Contents.Copies() {
		added = slices.DeleteFunc(added, func(c render.Copy) bool { return c.Ref == old.Ref && c.OriginNamespace == old.OriginNamespace })
	}
	if err := render.CheckCopies(added, n.in.Origin); err != nil {
		return &model.Problem{Reason: err.Reason, Message: err.Message}
	}
	return nil
}
