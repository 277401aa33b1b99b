package plan

import (
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// parentNamespace is the FederatedNamespace that a workload is in. It limits where the workload may run.
type parentNamespace struct {
	name string
	// missing is set if the FederatedNamespace doesn't exist or is being deleted. Then object and rule are nil.
	missing *render.SpecError
	object  *v1alpha1.FederatedNamespace
	// rule is the namespace's placement, or nil if that is invalid.
	rule *placement.Rule
}

func newParentNamespace(name string, object *v1alpha1.FederatedNamespace) parentNamespace {
	if object == nil || object.DeletionTimestamp != nil {
		return parentNamespace{name: name, missing: render.MissingReference(
			"there is no fedns %s; until the fleet's administrators create it, nothing changes in the members", name)}
	}
	rule, _ := render.CompilePlacement(object.Spec.Placement) // the namespace's own status reports the error
	return parentNamespace{name: name, object: object, rule: rule}
}

func (n parentNamespace) allowsAdoption() bool {
	return n.object != nil && n.object.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt
}

// retains reports whether the namespace leaves everything in place in a member that it no longer selects.
func (n parentNamespace) retains() bool {
	return n.object == nil || !removal.DeletesMore(n.object.Spec.DeselectPolicy, v1alpha1.DeletionPolicyRetain)
}

// mayBeRemovedFrom reports whether the namespace's ledger allows a removal from a member.
func (n parentNamespace) mayBeRemovedFrom(member string) bool {
	return !n.retains() && removal.Decision{Ledger: n.object.Status.Ledger}.Lists(member)
}

// namespaceInMember is the state of a workload's namespace in one member.
type namespaceInMember struct {
	// notPlaced is true if the namespace is not placed in the member.
	notPlaced bool
	// uncertain is true if notPlaced may be due to a mistake or to missing information.
	uncertain bool
	// blockedBy says why the workload may not be written in the member, if there is such a reason.
	blockedBy string
	// pending is true while the member has yet to report on the namespace.
	pending bool
	// labels are those of the namespace that variables may read.
	labels map[string]string
}

// isSynced reports whether the namespace is ready for workloads in the member.
func (s namespaceInMember) isSynced() bool {
	return s.blockedBy == "" && !s.pending
}

// inMember returns the namespace's state in a member, given the bundle and the result in that member's lane.
func (n parentNamespace) inMember(member model.Member, b *bundle.Bundle, result model.Result) namespaceInMember {
	if n.missing != nil {
		return namespaceInMember{notPlaced: true, uncertain: true, blockedBy: n.missing.Message}
	}
	delivered := b != nil && !b.IsRemoval() && b.SourceUID == n.object.UID
	reason := placement.NotNamed
	if n.rule != nil {
		reason = n.rule.Evaluate(member)
	}
	statusIsCurrent := n.object.Status.ObservedGeneration == n.object.Generation
	placedNowhere := statusIsCurrent && n.object.Status.Placed == 0

	switch {
	case !delivered && reason != placement.Placed:
		return namespaceInMember{
			notPlaced: true,
			uncertain: !statusIsCurrent || placedNowhere || n.rule == nil || n.object.Spec.Paused || reason.IsUncertain(member),
			blockedBy: fmt.Sprintf("the member is not in the placement of fedns %s, so the instance there is frozen; "+
				"evict it, or leave the member out of this placement", n.name),
		}
	case delivered && result.Settled && !slices.ContainsFunc(result.Problems, n.blocksWorkloads):
		return namespaceInMember{}
	case delivered && result.Settled, !delivered && (placedNowhere || n.lacksRevision()), member.Election.FollowsOtherHost():
		return namespaceInMember{blockedBy: n.describeBlock(result.Problems)}
	}
	return namespaceInMember{pending: true}
}

// lacksRevision reports whether a rollout leaves the namespace without a usable revision in some member. The status may be too
// short to name them all.
func (n parentNamespace) lacksRevision() bool {
	return slices.ContainsFunc(n.object.Status.Problems, func(p model.Problem) bool {
		return p.Object == "" && p.Reason == v1alpha1.ReasonApplyFailed
	})
}

// describeBlock says why nothing is written in a member. It names the object and the reason of the first problem that
// blocks. It leaves out the message, which can quote what the workload's team may not read.
func (n parentNamespace) describeBlock(problems []model.Problem) string {
	var cause string
	i := slices.IndexFunc(problems, n.blocksWorkloads)
	if i >= 0 {
		cause = fmt.Sprintf(" (%s: %s)", problems[i].Object, problems[i].Reason)
	}
	return fmt.Sprintf("the namespace or its guardrails are not in place in the member%s, so nothing is written there; "+
		"ask the fleet's administrators to check fedns %s", cause, n.name)
}

// blocksWorkloads reports whether one of the namespace's problems keeps its workloads from being written. A Namespace that
// belongs to someone else does, whatever an agent or a stored status says.
func (n parentNamespace) blocksWorkloads(p model.Problem) bool {
	return p.Blocking || p.Object == "Namespace/"+n.name && p.Reason == v1alpha1.ReasonConflict
}
