package plan

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// decidePrunes updates the plan's inventory from the objects that the members get.
func (p *Plan) decidePrunes() {
	last := p.lastInventory()
	if p.isDeleting() {
		// The deletion policy covers the stale objects too.
		objects := objectsInMembers(last)
		last = v1alpha1.Inventory{Objects: objects[:min(len(objects), removal.MaxObjects)]}
	}
	in := removal.PruneInputs{
		Source:         p.source.Source,
		Objects:        last.Objects,
		SpecInvalid:    p.specErr != nil,
		Paused:         p.isPaused(),
		Delay:          p.in.deletionDelay(),
		BudgetExceeded: p.isPruneBudgetExceeded,
		IsPreapproved:  p.isPrunePreapproved,
		ShrinksMember:  p.shrinksMember,
	}
	// If a member has changed too, that may be why it loses an object.
	members := hashMembers(p.in.Members)
	hasSameMembers := members == p.State.members
	p.State.members = members
	if len(p.revisions) > 0 {
		in.Objects = p.planner.objects()
		in.ChangedProfiles = p.changedProfiles()
		p.isEdit = hasSameMembers && !reflect.DeepEqual(p.revisions.Status(), p.source.Revision)
	}
	in.IsEdit = p.isEdit
	in.Members = p.memberObjects(in.Objects, last)
	var requeueAt time.Time
	p.inventory, requeueAt = removal.DecidePrunes(last, in, p.in.Now)
	p.requeueAt(requeueAt)
}

// lastInventory prefers the inventory in memory, which may know of changes that a delayed status lacks. That is void if
// someone else has changed the status or the source has become older, as in a restore of the host.
func (p *Plan) lastInventory() v1alpha1.Inventory {
	stored := p.source.Inventory
	isKnown := equality.Semantic.DeepEqual(stored, p.State.storedInventory) ||
		len(stored.Objects)+len(stored.Prunes) > 0 && equality.Semantic.DeepEqual(stored, p.State.writtenInventory)
	if isKnown && p.previousGeneration != 0 && p.previousGeneration <= p.source.Generation {
		return p.State.inventory
	}
	return stored
}

// listedAndPruned returns the sorted IDs of an inventory's objects, and of those of all its prunes.
func listedAndPruned(inventory v1alpha1.Inventory) []string {
	ids := sets.New(inventory.Objects...)
	for _, prune := range inventory.Prunes {
		ids.Insert(prune.Objects...)
	}
	return sets.List(ids)
}

// heldPodOwners names the objects that may run pods, and whose prune has not passed the deletion brake.
func heldPodOwners(inventory v1alpha1.Inventory) []string {
	var ids []string
	for _, prune := range inventory.Prunes {
		if !removal.HasPassedBrake(prune) {
			ids = append(ids, prune.Objects...)
		}
	}
	return manifest.ShortNames(slices.DeleteFunc(ids, func(id string) bool { return !mayRunPods(id) }))
}

func mayRunPods(id string) bool {
	return health.MayRunPods(manifest.ParseID(id).GroupKind)
}

// objectsInMembers returns the sorted IDs of an inventory's objects, and of those that changes have dropped from it.
func objectsInMembers(inventory v1alpha1.Inventory) []string {
	objects := sets.New(inventory.Objects...)
	for _, prune := range inventory.Prunes {
		if prune.Cause != v1alpha1.PruneCauseUnexplained {
			objects.Insert(prune.Objects...)
		}
	}
	return sets.List(objects)
}

// isPruneBudgetExceeded also counts the objects that other namespaces will drop in their next plan. So when a change of a
// profile reaches too many namespaces, the first of them to be planned is already held, however short the delay is.
func (p *Plan) isPruneBudgetExceeded(waiting []v1alpha1.Prune) bool {
	count := 0
	for _, prune := range waiting {
		count += len(prune.Objects) + p.expectedElsewhere(prune)
	}
	return p.in.PruneBudgetExceeded(count)
}

// expectedElsewhere counts a prune's objects in the namespaces whose statuses lack the change of a profile that caused it.
// It stops counting once the budget is exceeded.
func (p *Plan) expectedElsewhere(prune v1alpha1.Prune) int {
	count := 0
	counted := sets.New(p.source.Ref)
	for _, revision := range p.revisions[min(1, len(p.revisions)):] {
		profile := model.SourceRef(revision.Owner).Key()
		if !slices.Contains(prune.Profiles, profile) {
			continue
		}
		for other := range p.in.ProfileUsers(profile) {
			if counted.Has(other.Ref) || other.DeletionTimestamp != nil || slices.Contains(other.Revision.Profiles, revision.Name) {
				continue
			}
			counted.Insert(other.Ref)
			for _, id := range prune.Objects {
				if hasID(other.Inventory.Objects, id) {
					count++
				}
			}
			if count > p.in.Config.MaxPendingDeletions {
				return count
			}
		}
	}
	return count
}

func hasID(sorted []string, id string) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// changedProfiles returns the profiles whose revisions the stored status doesn't name, or that are in a rollout, which may
// have been rolled back. The plan must have revisions.
func (p *Plan) changedProfiles() (names []string) {
	for _, profile := range p.revisions[1:] {
		name := model.SourceRef(profile.Owner).Key()
		if !slices.Contains(p.source.Revision.Profiles, profile.Name) || slices.Contains(p.stagedProfiles, name) {
			names = append(names, name)
		}
	}
	return names
}

// pruneOrder is what members may do for one prune.
type pruneOrder struct {
	v1alpha1.WorkPrune
	prune v1alpha1.Prune
}

// addPrunesAndTransfers completes the members' orders. Members whose bundles are alike go on sharing one.
func (p *Plan) addPrunesAndTransfers() {
	var orders []pruneOrder
	var common []v1alpha1.WorkPrune
	for _, prune := range p.inventory.Prunes {
		order, needed := removal.PruneOrder(prune, p.source.Inventory, p.specErr != nil)
		if needed {
			orders = append(orders, pruneOrder{WorkPrune: order, prune: prune})
			common = append(common, order)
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
		prunes := p.prunesFor(index, orders)
		transfers := p.transfers(index, b)
		if len(transfers) == 0 && len(prunes) == 0 {
			continue
		}
		if len(transfers) > 0 || !reflect.DeepEqual(prunes, common) {
			m.Order.Bundle = b.WithChanges(prunes, transfers)
			continue
		}
		if shared[b] == nil {
			shared[b] = b.WithChanges(common, nil)
		}
		m.Order.Bundle = shared[b]
	}
}

// prunesFor returns the prunes for one member. They lack the objects that another source is to take over there. What one
// member has reported reaches no member that hasn't reported it too.
func (p *Plan) prunesFor(index int, orders []pruneOrder) (prunes []v1alpha1.WorkPrune) {
	if len(orders) == 0 {
		return nil
	}
	current, result := p.in.Lane(index).Get(p.source.Ref)
	for _, order := range orders {
		if !removal.AppliesTo(order.prune, p.in.Members[index].Name) {
			continue
		}
		isLeftOut := func(id string) bool {
			isOrdered := current != nil && current.PruneOf(manifest.ParseID(id)) != nil
			mayBeDesired := p.Members[index].isBehind || len(order.prune.Clusters) > 0
			if mayBeDesired && p.Members[index].Order.Bundle.Includes(manifest.ParseID(id)) {
				return true
			}
			if order.prune.Cause == v1alpha1.PruneCauseUnexplained && !isOrdered && !isReported(result.Stale, id) {
				return true
			}
			if order.Released && p.in.isNeededNamespace(p.in.Members[index], id) {
				return true
			}
			awaitsRollout := order.Released && !order.Forced && p.awaitedRollout(index, id) != ""
			return awaitsRollout || order.Released && p.awaitedTransferOfStale(index, id, order.Forced) != ""
		}
		prune := order.WorkPrune
		if slices.ContainsFunc(prune.Objects, isLeftOut) {
			prune.Objects = slices.DeleteFunc(slices.Clone(prune.Objects), isLeftOut)
		}
		if len(prune.Objects) > 0 {
			prunes = append(prunes, prune)
		}
	}
	return prunes
}

func isReported(stale []v1alpha1.StaleObject, id string) bool {
	return slices.ContainsFunc(stale, func(s v1alpha1.StaleObject) bool { return s.Object == id })
}

// recordStale updates the plan's inventory from the stale objects in the members' results.
func (p *Plan) recordStale() {
	if !p.isDeleting() && !p.in.confirming {
		p.inventory = removal.RecordStale(p.inventory, p.staleObjects(), p.source.Source, p.in.Now)
	}
	p.State.inventory = p.inventory
	p.State.storedInventory = p.source.Inventory
}

// staleObjects gathers the members' reports. Only a result for the objects that the plan orders counts.
func (p *Plan) staleObjects() removal.StaleObjects {
	stale := removal.StaleObjects{Complete: true}
	for index := range p.Members {
		m := &p.Members[index]
		election := p.in.Members[index].Election
		// What is stale in a Standby member is for the host that it prefers to decide.
		if election == model.Standby || m.Action == Drop && m.Removal == nil {
			continue
		}
		current, result := p.in.Lane(index).Get(p.source.Ref)
		// A member with a removal may have a bundle that only suspends its CronJobs.
		isPlaced := m.delivers() && m.Removal == nil
		if !isPlaced || election.FollowsOtherHost() || current == nil || !current.HasSameObjects(m.Order.Bundle) {
			stale.Complete = false
			continue
		}
		// A member that is behind has yet to drop what the latest revision drops, and to get what that lists again.
		stale.Complete = stale.Complete && !m.isBehind && listsAllStale(current, result)
		if len(result.Stale) > 0 {
			isDesired := func(s v1alpha1.StaleObject) bool {
				return current.Includes(manifest.ParseID(s.Object)) || m.isBehind && hasID(p.inventory.Objects, s.Object)
			}
			stale.ByMember = append(stale.ByMember, slices.DeleteFunc(slices.Clone(result.Stale), isDesired))
		}
	}
	return stale
}

// delivers reports whether the member gets the source's objects.
func (m MemberPlan) delivers() bool {
	return m.Action != Drop && m.Order.Bundle != nil && !m.Order.Bundle.IsRemoval()
}

// listsAllStale reports whether a member's result for a bundle shows that it has no further stale objects.
func listsAllStale(b *bundle.Bundle, result model.Result) bool {
	hidesStale := func(problem model.Problem) bool {
		desired := b.FindByName(problem.Object)
		return desired == nil || desired.GroupKind == manifest.Namespace && problem.Blocking
	}
	return result.Settled && len(result.Stale) < bundle.MaxStale && !slices.ContainsFunc(result.Problems, hidesStale)
}

// hasNewPrunes reports whether the plan has a prune that the stored status lacks. Storing that must not be delayed.
func (p *Plan) hasNewPrunes() bool {
	return slices.ContainsFunc(p.inventory.Prunes, func(prune v1alpha1.Prune) bool {
		return !slices.ContainsFunc(p.source.Inventory.Prunes, func(stored v1alpha1.Prune) bool {
			return equality.Semantic.DeepEqual(prune, stored)
		})
	})
}
