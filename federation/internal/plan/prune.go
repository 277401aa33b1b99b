package plan

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/util/text"
)

// decidePrunes updates the plan's inventory from the objects that the members get.
func (p *Plan) decidePrunes() {
	// The inventory in memory may know of changes that a delayed status lacks. It is void once the stored one has changed,
	// since that may be a restore of the host.
	last := p.source.Inventory
	if equality.Semantic.DeepEqual(last, p.State.storedInventory) && p.previousGeneration != 0 {
		last = p.State.inventory
	}
	in := removal.PruneInputs{
		Source:         p.source.Source,
		Objects:        last.Objects,
		SpecInvalid:    p.specErr != nil,
		Paused:         p.isPaused(),
		Delay:          p.in.Config.DeletionDelay.Duration,
		BudgetExceeded: p.in.PruneBudgetExceeded,
		IsPreapproved:  p.isPrunePreapproved,
	}
	if len(p.revisions) > 0 {
		in.Objects = p.planner.objects()
		in.ChangedProfiles = p.changedProfiles()
	}
	if p.isDeleting() {
		last.Prunes = nil // the deletion policy covers stale objects too
	}
	var requeueAt time.Time
	p.inventory, requeueAt = removal.DecidePrunes(last, in, p.in.Now)
	p.requeueAt(requeueAt)
	p.State.inventory = p.inventory
	p.State.storedInventory = p.source.Inventory
}

// changedProfiles returns the profiles whose revisions the stored status doesn't name. The plan must have revisions.
func (p *Plan) changedProfiles() (names []string) {
	for _, profile := range p.revisions[1:] {
		if !slices.Contains(p.source.Revision.Profiles, profile.Name) {
			names = append(names, model.SourceRef(profile.Owner).Key())
		}
	}
	return names
}

// addPrunesAndTransfers completes the members' orders. Members whose bundles are alike go on sharing one.
func (p *Plan) addPrunesAndTransfers() {
	var prunes []v1alpha1.WorkPrune
	for _, prune := range p.inventory.Prunes {
		if order, needed := removal.PruneOrder(prune, p.source.Inventory, p.specErr != nil); needed {
			prunes = append(prunes, order)
		}
	}
	shared := map[*bundle.Bundle]*bundle.Bundle{}
	for index := range p.Members {
		m := &p.Members[index]
		b := m.Order.Bundle
		if b == nil || m.Action == Drop {
			continue
		}
		if b.IsRemoval() {
			p.awaitTransfersBeforeRemoval(index)
			continue
		}
		ownPrunes := p.awaitTransfersBeforePrunes(index, prunes)
		transfers := p.transfers(index, b)
		if m.awaitedTransfer != "" || len(transfers) > 0 {
			m.Order.Bundle = b.WithChanges(ownPrunes, transfers)
		} else if len(prunes) > 0 {
			if shared[b] == nil {
				shared[b] = b.WithChanges(prunes, nil)
			}
			m.Order.Bundle = shared[b]
		}
	}
}

// recordStale updates the plan's inventory from the stale objects in the members' results.
func (p *Plan) recordStale() {
	if p.isDeleting() {
		return
	}
	stale := removal.StaleObjects{IDs: sets.New[string](), OwningClaims: sets.New[string](), Complete: true}
	for index, m := range p.Members {
		election := p.in.Members[index].Election
		// What is stale in a Standby member is for the host that it prefers to decide.
		if election == model.Standby || m.Action == Drop && m.Removal == nil {
			continue
		}
		if !m.delivers() || election.FollowsOtherHost() {
			stale.Complete = false
			continue
		}
		stale.Complete = stale.Complete && m.listsAllStale()
		for _, object := range m.Result.Stale {
			stale.IDs.Insert(object.Object)
			if object.OwnsClaims {
				stale.OwningClaims.Insert(object.Object)
			}
		}
	}
	p.inventory = removal.RecordStale(p.inventory, stale, p.source.Source, p.in.Now)
}

// delivers reports whether the member gets the source's objects.
func (m MemberPlan) delivers() bool {
	return m.Action != Drop && m.Order.Bundle != nil && !m.Order.Bundle.IsRemoval()
}

// listsAllStale reports whether the member's result shows that it has no further stale objects.
func (m MemberPlan) listsAllStale() bool {
	hidesStale := func(problem model.Problem) bool {
		desired := m.Order.Bundle.FindByName(problem.Object)
		return desired == nil || desired.GroupKind == manifest.Namespace && problem.Blocking
	}
	return m.Result.Settled && len(m.Result.Stale) < bundle.MaxStale && !slices.ContainsFunc(m.Result.Problems, hidesStale)
}

// hasNewPrunes reports whether the plan has a prune that the stored status lacks. Storing that must not be delayed.
func (p *Plan) hasNewPrunes() bool {
	return slices.ContainsFunc(p.inventory.Prunes, func(prune v1alpha1.Prune) bool {
		return !slices.ContainsFunc(p.source.Inventory.Prunes, func(stored v1alpha1.Prune) bool {
			return equality.Semantic.DeepEqual(prune, stored)
		})
	})
}

// pruneProblems returns, by member, a problem for each prune that waits there.
func (p *Plan) pruneProblems() map[string][]model.Problem {
	problems := map[string][]model.Problem{}
	for _, prune := range p.inventory.Prunes {
		objects := sets.New(prune.Objects...)
		for index, m := range p.Members {
			member := p.in.Members[index]
			if !m.delivers() || member.Election.FollowsOtherHost() {
				continue
			}
			stale := slices.DeleteFunc(slices.Clone(m.Result.Stale), func(s v1alpha1.StaleObject) bool {
				return !objects.Has(s.Object)
			})
			if reason, message := p.describePrune(prune, m, stale); reason != "" {
				problem := model.Problem{Cluster: member.Name, Reason: reason, Message: text.Message(message)}
				problems[member.Name] = append(problems[member.Name], problem)
			}
		}
	}
	return problems
}

// describePrune says what a prune waits for in one member, which has reported the given objects of it. The reason is empty
// if it waits for nothing there.
func (p *Plan) describePrune(prune v1alpha1.Prune, m MemberPlan, stale []v1alpha1.StaleObject) (reason, message string) {
	var objects []string
	for _, s := range stale {
		objects = append(objects, s.Object)
	}
	if len(objects) == 0 && !m.listsAllStale() && !removal.HasPassedBrake(prune) {
		objects = prune.Objects // the member may have them
	}
	if len(objects) == 0 {
		return "", ""
	}
	what := text.List(manifest.ShortNames(objects))
	dropped := "no longer listed, and to be pruned"
	const cancel = "to cancel, list what was dropped again"
	approve := p.source.howToApprove(prune.Hold)
	waiting := slices.IndexFunc(stale, func(s v1alpha1.StaleObject) bool { return s.WaitsFor != "" })
	owner := slices.IndexFunc(stale, func(s v1alpha1.StaleObject) bool { return s.OwnsClaims })

	switch {
	case prune.State == v1alpha1.RemovalHeld && prune.Cause == v1alpha1.PruneCauseUnexplained:
		return v1alpha1.ReasonDeletionHeld, fmt.Sprintf("%s: not listed, and no recorded change explains why (%d in all "+
			"members), as after a restore of the host; to keep them, list them; to delete them, %s",
			what, len(prune.Objects), approve)
	case prune.State == v1alpha1.RemovalHeld:
		return v1alpha1.ReasonDeletionHeld, fmt.Sprintf("%s: %s, but the source was emptied or more than "+
			"--max-pending-deletions objects waited at once; %s; to approve, %s", what, dropped, cancel, approve)
	case prune.Since != nil:
		due := prune.Since.Add(p.in.Config.DeletionDelay.Duration).UTC().Format(time.RFC3339)
		return v1alpha1.ReasonDeletionPending, fmt.Sprintf("%s: %s at %s; %s", what, dropped, due, cancel)
	case prune.State == v1alpha1.RemovalPending, p.specErr != nil && prune.Cause != v1alpha1.PruneCauseRevoked:
		return v1alpha1.ReasonDeletionPending, fmt.Sprintf(
			"%s: %s once the spec is valid and not paused, and any delay has passed again; %s", what, dropped, cancel)
	case prune.State == v1alpha1.RemovalHeldForClaims && owner >= 0:
		return v1alpha1.ReasonDeletionHeld, fmt.Sprintf("%s: %s, but it owns a PersistentVolumeClaim, which would be "+
			"deleted too; %s; to approve, %s", manifest.ParseID(stale[owner].Object), dropped, cancel, approve)
	case prune.Forced:
		return "", ""
	case m.awaitedTransfer != "":
		return v1alpha1.ReasonDeletionPending, fmt.Sprintf("%s: no longer listed, and kept until %s; to delete now, %s",
			what, m.awaitedTransfer, approve)
	case waiting >= 0:
		return v1alpha1.ReasonDeletionPending, fmt.Sprintf("%s: no longer listed, and kept until %s; to delete now, %s",
			what, stale[waiting].WaitsFor, approve)
	}
	return "", ""
}
