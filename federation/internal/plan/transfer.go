package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// An object moves between two sources of a namespace without being deleted. The source that gives it up deletes nothing
// while the other lists it, and the other takes it over once it has been given up.

// transfers returns the desired objects that the source may take over in a member. It learns of them from the member's
// conflicts, and keeps each in the bundle until the member has responded.
func (p *Plan) transfers(index int, desired *bundle.Bundle) []v1alpha1.WorkTransfer {
	current, result := p.in.Lane(index).Get(p.source.Ref)
	if current == nil {
		return nil
	}
	var transfers []v1alpha1.WorkTransfer
	for _, t := range current.Transfers {
		ref := manifest.ParseID(t.Object)
		hasProblem := slices.ContainsFunc(result.Problems, func(p model.Problem) bool { return p.Object == ref.String() })
		if desired.Find(ref) != nil && (!result.Settled || hasProblem) {
			transfers = append(transfers, t)
		}
	}
	for _, problem := range result.Problems {
		if object := desired.FindByName(problem.Object); object != nil && problem.Owner != "" {
			transfers = append(transfers, v1alpha1.WorkTransfer{Object: object.ID(), From: problem.Owner})
		}
	}
	slices.SortFunc(transfers, func(a, b v1alpha1.WorkTransfer) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.From, b.From))
	})
	return slices.DeleteFunc(slices.Compact(transfers), func(t v1alpha1.WorkTransfer) bool { return !p.mayTakeOver(index, t) })
}

// mayTakeOver reports whether an object's owner has given it up in a member, and this source may have it.
func (p *Plan) mayTakeOver(index int, t v1alpha1.WorkTransfer) bool {
	from := model.SourceRef(t.From)
	if from.Namespace() != p.source.Ref.Namespace() {
		return false
	}
	siblings := p.siblingSources()
	i := slices.IndexFunc(siblings, func(s Source) bool { return s.Ref == from })
	if i < 0 {
		return p.owner.Adopt
	}
	owner := siblings[i]
	// A team may take what the administrators have put into its namespace only if they allow adoption.
	if namespace, ok := owner.Object.(*v1alpha1.FederatedNamespace); ok &&
		namespace.Spec.ConflictPolicy != v1alpha1.ConflictPolicyAdopt {
		return false
	}
	theirs, _ := p.in.Lane(index).Get(from)
	dropped := theirs != nil && !theirs.Includes(manifest.ParseID(t.Object))
	return !owner.Paused && (dropped || owner.DeletionTimestamp != nil)
}

// awaitTransfersBeforeRemoval pauses a workload's removal while it would delete what another source is to take over. The
// removal of a namespace doesn't wait, or a workload could keep its namespace's RoleBindings from being deleted.
func (p *Plan) awaitTransfersBeforeRemoval(index int) {
	m := &p.Members[index]
	if m.Order.Bundle.Removal == bundle.ScopeWorkload {
		m.awaitedTransfer = p.awaitedTransfer(index, p.inventory.Objects)
		m.Order.Paused = m.Order.Paused || m.awaitedTransfer != ""
	}
}

// awaitTransfersBeforePrunes returns the prunes for one member. Those that would delete what another source is to take
// over are not released there, unless they are forced.
func (p *Plan) awaitTransfersBeforePrunes(index int, prunes []v1alpha1.WorkPrune) []v1alpha1.WorkPrune {
	prunes = slices.Clone(prunes)
	for i, prune := range prunes {
		if !prune.Released || prune.Forced {
			continue
		}
		if awaited := p.awaitedTransfer(index, prune.Objects); awaited != "" {
			prunes[i].Released = false
			p.Members[index].awaitedTransfer = awaited
		}
	}
	return prunes
}

// awaitedTransfer returns "" unless another source lists one of the objects for a member, and is not known to have it
// there. Otherwise it completes the sentence "it is kept until ...".
func (p *Plan) awaitedTransfer(index int, objects []string) string {
	for _, sibling := range p.siblingSources() {
		theirs, result := p.in.Lane(index).Get(sibling.Ref)
		for _, id := range objects {
			ref := manifest.ParseID(id)
			var awaited bool
			if theirs != nil {
				awaited = theirs.Find(ref) != nil && p.mayLack(result, ref)
			} else {
				// After a restart, the sibling may not have been planned yet.
				awaited = slices.Contains(sibling.Inventory.Objects, id) && sibling.isPlacedIn(p.in.Members[index])
			}
			if awaited {
				return fmt.Sprintf("%s, which lists %s, has taken it over (see its status)", sibling.Ref, ref)
			}
		}
	}
	return ""
}

// mayLack reports whether, going by a sibling's result, this source may still own an object that the sibling lists.
func (p *Plan) mayLack(result model.Result, ref manifest.Ref) bool {
	truncated := len(result.Problems) >= model.MaxProblems
	return !result.Settled || truncated || slices.ContainsFunc(result.Problems, func(problem model.Problem) bool {
		ownedByOther := problem.Reason == v1alpha1.ReasonConflict && problem.Owner != string(p.source.Ref)
		return problem.Object == ref.String() && !ownedByOther
	})
}

// siblingSources returns Inputs.Siblings, which most plans never need.
func (p *Plan) siblingSources() []Source {
	if p.siblings == nil {
		p.siblings = append([]Source{}, p.in.Siblings()...)
	}
	return p.siblings
}
