package plan

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

// Object is the API object of a source.
type Object interface {
	metav1.Object
	runtime.Object
}

// Source is a source of any kind, with the fields that all kinds have. NamespaceSource, WorkloadSource and
// AddonSource make one.
type Source struct {
	removal.Source
	Ref    model.SourceRef
	Object Object
	// Strategy is spec.rolloutStrategy.
	Strategy string
	// These are the fields of the spec with the same names.
	Placement *v1alpha1.Placement
	Manifests []runtime.RawExtension
	Overrides []v1alpha1.Override
	// These are the fields of the stored status. ObservedGeneration is 0 if there is none.
	ObservedGeneration int64
	Conditions         []metav1.Condition
	Revision           v1alpha1.Revision
	Inventory          v1alpha1.Inventory
	Rollout            *v1alpha1.RolloutStatus

	kind *kind
}

// kind describes one kind of source.
type kind struct {
	newPlanner func(*Plan) planner
	// expectedRemovals returns the inputs that the source's next plan is expected to pass to package removal. It must be
	// cheap, since the deletion budget calls it for many sources.
	expectedRemovals func(Source, []model.Member) removal.Inputs
	// isPlacedIn reports, without a plan, whether a source that is not being deleted delivers to a member.
	isPlacedIn func(Source, model.Member) bool
	// remembersLedger is true if the next plan continues from the ledger in memory, and not from the stored one.
	remembersLedger bool

	// noun names a source of the kind in messages.
	noun string
	// removes says in messages what each policy deletes.
	removes map[v1alpha1.DeletionPolicy]string
	// deselectField is the field whose policy applies to a member that leaves the placement.
	deselectField string
	// commandNames returns how the source is named on the command lines of kubectl and atollctl.
	commandNames func(Source) (kubectl, atollctl string)
}

func (s Source) isPlacedIn(member model.Member) bool {
	return s.DeletionTimestamp == nil && s.kind.isPlacedIn(s, member)
}

// Namespaces returns the sorted namespaces in which the source has or wants objects. Every add-on also has the empty one. Only
// sources that share a namespace can list the same object.
func (s Source) Namespaces() []string {
	if !s.Ref.IsAddon() {
		return []string{s.Ref.Namespace()}
	}
	ids := listedAndPruned(s.Inventory)
	if s.MayUseEarlierRevision() || s.ObservedGeneration == 0 || rollout.HasFailed(s.Rollout) {
		ids = append(ids, render.ListedObjects(s.Ref, s.Manifests)...)
	}
	namespaces := sets.New("")
	for _, id := range ids {
		namespaces.Insert(namespaceOf(manifest.ParseID(id)))
	}
	return sets.List(namespaces)
}

// Siblings returns the value for Inputs.Siblings, given the sources that have a namespace among their Namespaces.
func (s Source) Siblings(sourcesIn func(namespace string) []Source) (siblings []Source) {
	for _, namespace := range s.Namespaces() {
		siblings = append(siblings, sourcesIn(namespace)...)
	}
	slices.SortFunc(siblings, func(a, b Source) int { return cmp.Compare(a.Ref, b.Ref) })
	siblings = slices.CompactFunc(siblings, func(a, b Source) bool { return a.Ref == b.Ref })
	return slices.DeleteFunc(siblings, func(other Source) bool { return other.Ref == s.Ref })
}

// namespaceOf returns the namespace of an add-on's object, or its name if it is a Namespace.
func namespaceOf(ref manifest.Ref) string {
	if ref.GroupKind == manifest.Namespace {
		return ref.Name
	}
	return ref.Namespace
}

// HowToApprove returns the commands that approve one of the source's holds.
func (s Source) HowToApprove(hold string) string {
	kubectl, atollctl := s.kind.commandNames(s)
	return fmt.Sprintf("run kubectl annotate --overwrite %s %s=%s; atollctl approve %s does the same",
		kubectl, v1alpha1.AnnotationApproveDeletion, hold, atollctl)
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

// PruneBudgetExceeded reports whether more than limit objects wait to be pruned, given how many of one source's do. All
// baselines and add-ons share one budget, and the workloads of each namespace another, so that one team holds no other.
func PruneBudgetExceeded(limit int, self Source, waiting int, sources iter.Seq[Source]) bool {
	for other := range sources {
		if waiting > limit {
			break
		}
		if other.Ref != self.Ref && other.Namespace == self.Namespace {
			waiting += removal.WaitingObjects(other.Inventory, other.Source)
		}
	}
	return waiting > limit
}

// HasNewRevocation reports whether the status has stored a revocation of access since an earlier version of the source.
// The members get the order only after that.
func (s Source) HasNewRevocation(earlier Source) bool {
	return slices.ContainsFunc(s.Inventory.Prunes, func(prune v1alpha1.Prune) bool {
		return prune.Cause == v1alpha1.PruneCauseRevoked && hasID(earlier.Inventory.Objects, prune.Objects[0])
	})
}
