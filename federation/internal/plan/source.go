package plan

import (
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// Object is the API object of a source.
type Object interface {
	metav1.Object
	runtime.Object
}

// Source is a source of any kind, with the fields that all kinds have. NamespaceSource and WorkloadSource make one.
type Source struct {
	removal.Source
	Ref    model.SourceRef
	Object Object
	// ObservedGeneration and Conditions are those of the stored status.
	ObservedGeneration int64
	Conditions         []metav1.Condition

	kind *kind
}

// kind describes one kind of source.
type kind struct {
	newPlanner func(*Plan) planner
	// expectedRemovals returns the inputs that the source's next plan is expected to pass to package removal. It must be
	// cheap, since the deletion budget calls it for many sources.
	expectedRemovals func(Source, []model.Member) removal.Inputs
	// membersAreIndependent is true if a member's bundle doesn't depend on any other member.
	membersAreIndependent bool

	// removes says in messages what each policy deletes.
	removes map[v1alpha1.DeletionPolicy]string
	// deselectField is the field whose policy applies to a member that leaves the placement.
	deselectField string
	// commandNames returns how the source is named on the command lines of kubectl and atollctl.
	commandNames func(Source) (kubectl, atollctl string)
}

// MayHaveRemovals reports whether the source has a removal, or could get one without an edit of its own.
func (s Source) MayHaveRemovals() bool {
	return s.DeletionTimestamp != nil || len(s.Ledger.Members) > 0
}

// BudgetExceeded reports whether more than limit sources have a pending removal, given that the source self has one.
// Sources of every kind share the one budget.
//
// It also counts the removals that the other sources will get in their next plan. So when one mistake reaches many
// sources, the first of them to be planned is already held.
func BudgetExceeded(limit int, self model.SourceRef, sources iter.Seq[Source], members []model.Member) bool {
	pending := 1
	for other := range sources {
		if pending > limit {
			break
		}
		if other.Ref != self && other.MayHaveRemovals() && removal.IsPending(other.kind.expectedRemovals(other, members)) {
			pending++
		}
	}
	return pending > limit
}

// ConfirmDelete reports whether a lane may delete objects for a bundle in Inputs.Members[index]. It plans the source
// again, and that plan must order this very bundle. The caller passes a source and inputs that it has just read from
// the host, and the source's State only to save rendering.
func ConfirmDelete(source Source, state State, in Inputs, index int, b *bundle.Bundle) bool {
	// Nothing that lives only in memory may justify a delete: neither a revision that the spec has since replaced, nor
	// a ledger that is not stored.
	state.namespace.current = nil
	state.workload.revisions.current = nil
	state.ledger = nil
	// A delete that is already released needs neither the budget nor a turn to evict, and this plan must not start one.
	in.BudgetExceeded = func() bool { return true }
	in.AdmitEviction = func() time.Time { return in.Now.Add(time.Second) }
	// If the workload is about to be scheduled for the first time, that decision must be stored before any delete.
	in.neverWait = true

	// An object that is dropped from a profile makes every member confirm every namespace, so each confirmation must not
	// walk all members.
	if source.kind.membersAreIndependent && !b.IsRemoval() {
		lane := in.Lane(index)
		in.Members = in.Members[index : index+1]
		in.Lane = func(int) Lane { return lane }
		index = 0
	}
	m := Make(source, state, in).Members[index]
	return m.Action == Put && !m.Order.Paused && m.Order.Bundle.Equal(b)
}
