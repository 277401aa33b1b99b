package removal

import (
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// These limits keep a status and a Work within their schemas, and small enough to be stored. The oldest prunes make room
// for a new one. Their objects stay, and are reported as unexplained later.
const (
	maxPrunes     = 50
	maxPruneBytes = 256 << 10
)

// MaxObjects is how many objects an inventory or a prune can list.
const MaxObjects = 5000

// PruneInputs is everything that a source's next inventory depends on, apart from the last one.
type PruneInputs struct {
	Source Source
	// Objects holds the sorted IDs of the objects that the source delivers now.
	Objects []string
	// ChangedProfiles names the profiles that have changed since the last inventory.
	ChangedProfiles []string
	// Members says which of the Objects each member no longer gets. It has the members that may have any, sorted by name.
	Members []MemberObjects
	// IsEdit is true if the source or one of its profiles has changed since the last inventory, and no member has.
	IsEdit bool
	// SpecInvalid is true while the members keep the last valid revision.
	SpecInvalid bool
	// Paused is true if the source or the fleet is.
	Paused bool

	Delay Delay
	// BudgetExceeded reports whether too many objects wait to be pruned, given this source's prunes that wait.
	BudgetExceeded func(waiting []v1alpha1.Prune) bool
	// IsPreapproved reports whether the change that caused a prune came with an approval of exactly its objects.
	IsPreapproved func(v1alpha1.Prune) bool
	// ShrinksMember reports whether a change Shrinks what some member gets. It may be nil if all members get the same.
	ShrinksMember func(dropped, added []string) bool
}

// DecidePrunes records the objects that the source has dropped since the last inventory, and advances each prune by at
// most one state. It also returns when the next deletion delay ends, or zero. It doesn't modify its arguments.
func DecidePrunes(last v1alpha1.Inventory, in PruneInputs, now time.Time) (next v1alpha1.Inventory, requeueAt time.Time) {
	next = in.recordChange(last)
	next.Prunes = in.recordMembers(next.Prunes)
	budgetExceeded := sync.OnceValue(func() bool { return in.BudgetExceeded(waitingPrunes(next, in.Source)) })
	for i, prune := range next.Prunes {
		advanced := in.advance(prune, budgetExceeded, now)
		requeueAt = in.Delay.earliestEnd(requeueAt, advanced.Since)
		next.Prunes[i] = withHold(advanced, prune, in.Source, now)
	}
	return next, requeueAt
}

// recordChange returns the inventory for new objects. Objects that are listed again leave their prunes.
func (in PruneInputs) recordChange(last v1alpha1.Inventory) v1alpha1.Inventory {
	objects := in.Objects
	if slices.Equal(last.Objects, objects) {
		return v1alpha1.Inventory{Objects: objects, Prunes: slices.Clone(last.Prunes)}
	}
	dropped, added := without(last.Objects, objects), without(objects, last.Objects)
	next := v1alpha1.Inventory{Objects: objects}
	for _, prune := range last.Prunes {
		prune.Objects = without(prune.Objects, slices.Concat(added, dropped))
		// What a later change adds may take the place of what this one added.
		prune.Added = without(sets.List(sets.New(prune.Added...).Insert(added...)), dropped)
		if len(prune.Objects) > 0 {
			next.Prunes = append(next.Prunes, prune)
		}
	}
	if len(dropped) == 0 {
		return next
	}
	prune := newPrune(dropped, added, in.ChangedProfiles)
	if HasPassedBrake(prune) && !prune.Forced && in.ShrinksMember != nil && in.ShrinksMember(dropped, added) {
		prune.State = v1alpha1.RemovalPending
	}
	if len(objects) == 0 && len(dropped) > 1 && prune.Cause != v1alpha1.PruneCauseRevoked {
		prune.State = v1alpha1.RemovalHeld
	}
	if isBraked(prune) {
		next.Prunes, prune = joinReplaced(next.Prunes, last.Prunes, prune)
	}
	next.Prunes = append(next.Prunes, prune)
	for len(next.Prunes) > 1 && !fitInStatus(next.Prunes) {
		next.Prunes = next.Prunes[1:]
	}
	return next
}

// newPrune returns the prune for an edit, in the state in which it starts.
func newPrune(dropped, added, changedProfiles []string) v1alpha1.Prune {
	prune := v1alpha1.Prune{Cause: v1alpha1.PruneCauseDropped, Objects: dropped, Added: added, Profiles: changedProfiles}
	switch {
	case NeedsApproval(dropped):
		prune.State = v1alpha1.RemovalHeld
	case len(added) == 0 && onlyGrantAccess(dropped):
		prune.Cause = v1alpha1.PruneCauseRevoked
		prune.State = v1alpha1.RemovalReleased
		prune.Forced = true
	case Shrinks(dropped, added):
		prune.State = v1alpha1.RemovalPending
	default:
		prune.State = v1alpha1.RemovalReleased
	}
	return prune
}

// NeedsApproval reports whether one of some objects is of a kind that is deleted only on approval.
func NeedsApproval(objects []string) bool {
	return slices.ContainsFunc(manifest.KindsOf(objects), manifest.NeedsApproval)
}

// joinReplaced moves into a braked prune the objects that were being replaced by those that it drops. They have lost their
// replacement, and would otherwise be deleted at once. It returns the other prunes, and the braked one.
func joinReplaced(prunes, before []v1alpha1.Prune, braked v1alpha1.Prune) ([]v1alpha1.Prune, v1alpha1.Prune) {
	dropped := sets.New(braked.Objects...)
	replaced := sets.New[string]()
	for _, prune := range before {
		replacing := prune.Cause == v1alpha1.PruneCauseDropped && HasPassedBrake(prune) && !prune.Forced && prune.Clusters == nil
		isDroppedReplacement := func(id string) bool { return dropped.Has(id) && hasKindOf(prune.Objects, id) }
		if replacing && slices.ContainsFunc(prune.Added, isDroppedReplacement) {
			replaced.Insert(prune.Objects...)
		}
	}
	var others []v1alpha1.Prune
	for _, prune := range prunes {
		if prune.Clusters == nil && replaced.HasAny(prune.Objects...) && dropped.Len()+len(prune.Objects) <= MaxObjects {
			dropped.Insert(prune.Objects...)
			braked.Added = sets.List(sets.New(braked.Added...).Insert(prune.Added...))
		} else {
			others = append(others, prune)
		}
	}
	braked.Objects = sets.List(dropped)
	return others, braked
}

func hasKindOf(ids []string, id string) bool {
	kind := manifest.ParseID(id).GroupKind
	return slices.ContainsFunc(ids, func(other string) bool { return manifest.ParseID(other).GroupKind == kind })
}

func onlyGrantAccess(objects []string) bool {
	return !slices.ContainsFunc(objects, func(id string) bool { return !manifest.GrantsAccess(manifest.ParseID(id).GroupKind) })
}

// Shrinks reports whether a change drops more objects of some kind than it adds.
func Shrinks(dropped, added []string) bool {
	balance := map[schema.GroupKind]int{}
	for _, id := range added {
		balance[manifest.ParseID(id).GroupKind]++
	}
	for _, id := range dropped {
		kind := manifest.ParseID(id).GroupKind
		balance[kind]--
		if balance[kind] < 0 {
			return true
		}
	}
	return false
}

// advance returns a prune after one step. The first rule that applies wins.
func (in PruneInputs) advance(p v1alpha1.Prune, budgetExceeded func() bool, now time.Time) v1alpha1.Prune {
	since := p.Since
	p.Since = nil
	stopped := in.Paused || in.SpecInvalid
	approved := !stopped && in.Source.Approves(p.Hold)
	switch {
	case approved && p.State == v1alpha1.RemovalHeld:
		p.State = v1alpha1.RemovalReleased
	case approved && p.State == v1alpha1.RemovalHeldForClaims:
		p.State = v1alpha1.RemovalReleasedWithClaims
	case approved:
		p.Forced = true
	case !isBraked(p), stopped:
		return p // resuming restarts the deletion delay
	case in.IsPreapproved(p):
		p.State = v1alpha1.RemovalReleased
	case p.State == v1alpha1.RemovalHeld, budgetExceeded():
		p.State = v1alpha1.RemovalHeld
	default:
		p.Since = in.Delay.advance(since, now)
		if p.Since == nil {
			p.State = v1alpha1.RemovalReleased
		}
	}
	return p
}

// isBraked reports whether a recorded change's prune has yet to pass the deletion brake.
func isBraked(p v1alpha1.Prune) bool {
	return p.Cause == v1alpha1.PruneCauseDropped && (p.State == v1alpha1.RemovalPending || p.State == v1alpha1.RemovalHeld)
}

// IsPruneHeld reports whether a prune waits for approval, and for nothing else.
func IsPruneHeld(p v1alpha1.Prune) bool {
	return p.State == v1alpha1.RemovalHeld || p.State == v1alpha1.RemovalHeldForClaims
}

// withHold names what an approval of a prune would do. Each state gets a new name, so an approval does only one thing.
func withHold(p, before v1alpha1.Prune, source Source, now time.Time) v1alpha1.Prune {
	switch {
	case p.State == v1alpha1.RemovalPending, p.Forced && !IsPruneHeld(p):
		p.Hold = ""
	case p.Hold == "", p.State != before.State:
		p.Hold = NewHold(before.Hold+p.Objects[0]+strings.Join(p.Clusters, ","), source, now)
	}
	return p
}

// WaitingObjects returns how many of a source's objects count against the deletion budget.
func WaitingObjects(inventory v1alpha1.Inventory, source Source) int {
	waiting := 0
	for _, prune := range waitingPrunes(inventory, source) {
		waiting += len(prune.Objects)
	}
	return waiting
}

func waitingPrunes(inventory v1alpha1.Inventory, source Source) (waiting []v1alpha1.Prune) {
	for _, prune := range inventory.Prunes {
		if isBraked(prune) && !source.Approves(prune.Hold) {
			waiting = append(waiting, prune)
		}
	}
	return waiting
}

// PruneOrder returns what members may do for a prune. That is no more than the stored inventory shows, so that nothing is
// deleted for a decision that users can't see and that a restart would lose. It returns false if they need not know of it.
func PruneOrder(p v1alpha1.Prune, stored v1alpha1.Inventory, specInvalid bool) (v1alpha1.WorkPrune, bool) {
	order := v1alpha1.WorkPrune{Objects: p.Objects, Added: p.Added}
	if isUnexplainedAndHeld(p) {
		return order, false
	}
	i := slices.IndexFunc(stored.Prunes, func(s v1alpha1.Prune) bool {
		return len(without(p.Objects, s.Objects))+len(without(p.Clusters, s.Clusters)) == 0
	})
	// An invalid spec may be a failed attempt to restore the objects.
	if i < 0 || specInvalid && p.Cause != v1alpha1.PruneCauseRevoked {
		return order, true
	}
	s := stored.Prunes[i]
	order.Released = HasPassedBrake(p) && HasPassedBrake(s)
	order.Forced = order.Released && p.Forced && s.Forced
	order.Claims = p.State == v1alpha1.RemovalReleasedWithClaims && s.State == p.State
	return order, true
}

// HasPassedBrake reports whether a prune's objects may be deleted, apart from those that own PersistentVolumeClaims.
func HasPassedBrake(p v1alpha1.Prune) bool {
	return p.State != v1alpha1.RemovalPending && p.State != v1alpha1.RemovalHeld
}

func isUnexplainedAndHeld(p v1alpha1.Prune) bool {
	return p.Cause == v1alpha1.PruneCauseUnexplained && p.State == v1alpha1.RemovalHeld
}

func fitInStatus(prunes []v1alpha1.Prune) bool {
	size := 0
	for _, prune := range prunes {
		for _, id := range slices.Concat(prune.Objects, prune.Added, prune.Clusters) {
			size += len(id)
		}
	}
	return len(prunes) <= maxPrunes && size <= maxPruneBytes
}

// without returns the IDs that are not among others, in their order. It returns nil if there are none.
func without(ids, others []string) (rest []string) {
	excluded := sets.New(others...)
	for _, id := range ids {
		if !excluded.Has(id) {
			rest = append(rest, id)
		}
	}
	return rest
}
