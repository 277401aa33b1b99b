// Package removal decides when a source's objects may be deleted: all of them from a member that the source has left (a
// removal), or those that a change has dropped (a prune). It implements the ledger, the inventory and the deletion brake,
// which is the deletion delay plus the deletion budget. Its functions are pure.
//
// It guarantees that:
//   - a removal has one of two causes: a member that the source was seen to be placed in has left its placement, or the
//     source was deleted;
//   - deleting a source removes more than deselectPolicy allows only from members that have been selected ever since
//     the deletion was first seen;
//   - a removal belongs to one Cluster object and one cluster ID, and ends when either changes;
//   - a removal is released only after an uninterrupted delay within the deletion budget, or by an approval that names
//     its current hold or the change that caused it;
//   - a prune is released in the same way if its change shrinks the source, and only by an approval if no recorded
//     change explains it, or it has a CustomResourceDefinition, a Namespace or a PersistentVolume;
//   - what a member loses without an edit of the source or its profiles always goes through the brake;
//   - a member that was left under Retain is forgotten, so that no later policy can delete anything from it.
package removal

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// maxEntries is the schema's limit on the members in a ledger. Nothing is removed from the members that don't fit.
const maxEntries = 2000

// LaneState is what a member's lane holds for the source.
type LaneState int

const (
	// Nothing means that the lane has no bundle for the source, or has a removal that is still in progress.
	Nothing LaneState = iota
	// Serving means that the lane delivers the source's objects.
	Serving
	// Removed means that the lane has completed a removal.
	Removed
	// FoundPVCs means that the lane has stopped a removal, because the namespace contains a PersistentVolumeClaim.
	FoundPVCs
)

// Source holds the fields of a source that its removals depend on.
type Source struct {
	*metav1.ObjectMeta
	DeletionPolicy, DeselectPolicy v1alpha1.DeletionPolicy
	Paused                         bool
	// CascadeDeleted is true if the source would be deleted, or is being deleted, along with something else: its CRD, or
	// its Namespace on the host. Such a deletion removes nothing from the members.
	CascadeDeleted bool
	// Ledger is the ledger in the stored status.
	Ledger v1alpha1.Ledger
}

// Inputs is everything that a decision depends on, apart from the last ledger.
type Inputs struct {
	Source  Source
	Members []model.Member
	// Lanes[i] is the state of the lane of Members[i]. If it is nil, every lane holds Nothing.
	Lanes []LaneState
	// Rule is the source's placement, or nil if that is invalid.
	Rule *placement.Rule
	// Scheduled takes the place of Rule for a workload. It holds the members that keep the source.
	Scheduled sets.Set[string]
	// SpecInvalid is true while the source is invalid or lacks a profile. That doesn't stop its deletion, which needs
	// only a valid Rule.
	SpecInvalid bool
	// IsPreapproved reports whether the removal from a deselected member was approved in advance. It may be nil.
	IsPreapproved func(member model.Member, policy v1alpha1.DeletionPolicy) bool
}

// Decision holds the next state of a source's removals.
type Decision struct {
	Ledger v1alpha1.Ledger
	// Finalizer is true if the source needs a finalizer, because deleting it has removals to wait for.
	Finalizer bool
	// RequeueAt is when the next deletion delay ends, or zero.
	RequeueAt time.Time
}

// Decide returns the decision that follows from the last ledger. It doesn't modify its arguments.
func Decide(last v1alpha1.Ledger, in Inputs, brake Brake, now time.Time) Decision {
	d := brake.advance(in.entries(last), last.Hold, in.Source, now)
	d.Ledger.Sealed = in.phase(last) != unsealed
	finished := d.Ledger.Sealed && len(d.Ledger.Members) == 0
	d.Finalizer = in.deletionPolicy() != v1alpha1.DeletionPolicyRetain && !finished
	return d
}

// IsPending reports whether a source counts against the deletion budget: whether it has a removal that is neither
// released nor approved, or will get one in its next decision.
func IsPending(in Inputs) bool {
	last := in.Source.Ledger
	// With the budget exceeded, no delay can end, so the result doesn't depend on the time.
	exceeded := Brake{BudgetExceeded: func() bool { return true }}
	return slices.ContainsFunc(in.entries(last), func(e entry) bool {
		if e.Removal == nil || e.isComplete() {
			return false
		}
		next := exceeded.next(e, e.isApproved(last.Hold, in.Source), time.Time{})
		return !isReleased(&next)
	})
}

// Lists reports whether the ledger has an entry for a member.
func (d Decision) Lists(member string) bool {
	return FindEntry(d.Ledger, member) != nil
}

// Of returns a member's removal, or nil.
func (d Decision) Of(member string) *v1alpha1.Removal {
	e := FindEntry(d.Ledger, member)
	if e != nil {
		return e.Removal
	}
	return nil
}

// IsDue reports whether a member's removal may be carried out now. The stored ledger must show the same release, so that
// nothing is deleted for a decision that users can't see and that a restart would lose.
func (d Decision) IsDue(member string, stored v1alpha1.Ledger) bool {
	r := d.Of(member)
	return r != nil && isReleased(r) && equality.Semantic.DeepEqual(FindEntry(d.Ledger, member), FindEntry(stored, member))
}

// FindEntry returns a member's entry, or nil. It relies on the ledger being sorted by member, as Decide writes it.
func FindEntry(ledger v1alpha1.Ledger, member string) *v1alpha1.LedgerEntry {
	i, found := slices.BinarySearchFunc(ledger.Members, member, func(e v1alpha1.LedgerEntry, name string) int {
		return strings.Compare(e.Name, name)
	})
	if !found {
		return nil
	}
	return &ledger.Members[i]
}

func isReleased(r *v1alpha1.Removal) bool {
	return r.State == v1alpha1.RemovalReleased || r.State == v1alpha1.RemovalReleasedWithClaims
}

// IsHeld reports whether a removal waits for approval.
func IsHeld(r *v1alpha1.Removal) bool {
	return r.State == v1alpha1.RemovalHeld || r.State == v1alpha1.RemovalHeldForClaims
}
