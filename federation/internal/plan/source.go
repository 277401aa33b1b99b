package plan

import (
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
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
	// remembersLedger is true if the next plan continues from the ledger in memory, and not from the stored one.
	remembersLedger bool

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
