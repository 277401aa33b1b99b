// Package removal decides when something may be removed from a member that a source has left. It is pure,
// and imports no client.
//
// It guarantees that:
//   - a removal has one of two causes: a member that the source was seen to serve left its placement, or
//     the source was deleted;
//   - a deletion exceeds deselectPolicy only in a member that has been placed ever since it was seen;
//   - a removal belongs to one Cluster object and one cluster ID, and ends with either;
//   - a removal is released only after an unbroken delay with few others waiting, or by an approval of that
//     very hold;
//   - what was left under Retain is forgotten, so that no later policy reaches it.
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

// maxEntries is the limit of a ledger in the schema. Members past it are retained.
const maxEntries = 2000

// LaneState is what a member's lane holds for the source.
type LaneState int

const (
	// Nothing is also a removal that has not ended.
	Nothing LaneState = iota
	// Serving is a bundle of wished objects.
	Serving
	// Removed is a removal that is complete.
	Removed
	// FoundPVCs is a removal that stopped at a PersistentVolumeClaim.
	FoundPVCs
)

// Source is what matters of a source of either kind.
type Source struct {
	*metav1.ObjectMeta
	DeletionPolicy, DeselectPolicy v1alpha1.DeletionPolicy
	Paused                         bool
	// CascadeDeleted is true if the source would be deleted, or is being deleted, along with something else: its CRD, or
	// its Namespace on the host. Such a deletion removes nothing from the members.
	CascadeDeleted bool
	// Ledger is the one in its status.
	Ledger v1alpha1.Ledger
}

// Inputs is all that a decision rests on, beside the last ledger.
type Inputs struct {
	Source  Source
	Members []model.Member
	// Lanes[i] is the state of the lane of Members[i]. If it is nil, every lane holds Nothing.
	Lanes []LaneState
	// Rule is the source's placement, or nil if that is invalid.
	Rule *placement.Rule
	// Scheduled takes the place of Rule for a workload. It holds the members that keep the source.
	Scheduled sets.Set[string]
	// SpecInvalid is set while the source is invalid or lacks a profile. Its deletion needs only the Rule.
	SpecInvalid bool
}

// Brake is what stands between a cause and its removal.
type Brake struct {
	Delay time.Duration
	// BudgetExceeded reports whether too many sources wait, this one included. It is asked only if this one does.
	BudgetExceeded func() bool
}

// Decision is how a source's removals stand.
type Decision struct {
	Ledger v1alpha1.Ledger
	// Finalizer is whether the source must not go yet.
	Finalizer bool
	// RequeueAt is when a delay ends, or zero.
	RequeueAt time.Time
}

// Decide returns what follows from the last ledger. It changes none of its arguments.
func Decide(last v1alpha1.Ledger, s Inputs, brake Brake, now time.Time) Decision {
	d := brake.advance(s.enter(last), last.Hold, s.Source, now)
	d.Ledger.Sealed = s.phase(last) != open
	d.Finalizer = s.deletionPolicy() != v1alpha1.DeletionPolicyRetain && (!d.Ledger.Sealed || len(d.Ledger.Members) > 0)
	return d
}

// IsPending reports whether a source counts towards a crowd: whether it has a removal that is neither released
// nor approved, or will have one when it is next decided on.
func IsPending(s Inputs) bool {
	last := s.Source.Ledger
	return slices.ContainsFunc(s.enter(last), func(e entry) bool {
		if e.Removal == nil || e.isComplete() {
			return false
		}
		// In a crowd no delay ends, so the time doesn't matter.
		next := Brake{}.next(e, e.isApproved(last.Hold, s.Source), func() bool { return true }, time.Time{})
		return !isReleased(&next)
	})
}

// Lists reports whether the ledger has a member.
func (d Decision) Lists(member string) bool {
	return find(d.Ledger, member) != nil
}

// Of returns a member's removal, or nil.
func (d Decision) Of(member string) *v1alpha1.Removal {
	if e := find(d.Ledger, member); e != nil {
		return e.Removal
	}
	return nil
}

// IsDue reports whether a member's removal may be carried out now. It must be released in the stored
// ledger too: what has not been shown, and would not survive a restart, is not acted on.
func (d Decision) IsDue(member string, stored v1alpha1.Ledger) bool {
	r := d.Of(member)
	return r != nil && isReleased(r) && equality.Semantic.DeepEqual(find(d.Ledger, member), find(stored, member))
}

// find relies on the order of names in which a ledger is written.
func find(ledger v1alpha1.Ledger, member string) *v1alpha1.LedgerEntry {
	if i, found := slices.BinarySearchFunc(ledger.Members, member, byName); found {
		return &ledger.Members[i]
	}
	return nil
}

func byName(e v1alpha1.LedgerEntry, name string) int {
	return strings.Compare(e.Name, name)
}

func isReleased(r *v1alpha1.Removal) bool {
	return r.State == v1alpha1.RemovalReleased || r.State == v1alpha1.RemovalReleasedWithClaims
}

// IsHeld reports whether a removal waits for approval.
func IsHeld(r *v1alpha1.Removal) bool {
	return r.State == v1alpha1.RemovalHeld || r.State == v1alpha1.RemovalHeldForClaims
}
