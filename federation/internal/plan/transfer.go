package plan

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

// An object moves between two sources without being deleted. The source that gives it up deletes nothing
// while the other lists it, and the other takes it over once it has been given up.

// transfers returns the desired objects that the source may take over in a member. It learns of them from the member's
// conflicts, and keeps each in the bundle until the member has responded.
func (p *Plan) transfers(index int, desired *bundle.Bundle) []v1alpha1.WorkTransfer {
	current, result := p.in.Lane(index).Get(p.source.Ref)
	if current == nil || len(current.Transfers)+len(result.Problems) == 0 {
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
		object := desired.FindByName(problem.Object)
		if object != nil && problem.Owner != "" {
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
	ref := manifest.ParseID(t.Object)
	if !from.IsAddon() && from.Namespace() != cmp.Or(p.source.Ref.Namespace(), namespaceOf(ref)) {
		return false
	}
	siblings := p.readSiblings()
	i := slices.IndexFunc(siblings, func(s sibling) bool { return s.Ref == from })
	if i < 0 {
		return p.owner.Adopt
	}
	owner := siblings[i]
	// A team may take what the administrators have put into its namespace only if they allow adoption.
	if p.source.Ref.IsWorkload() && !from.IsWorkload() && !p.allowsAdoptionIn(p.source.Namespace) {
		return false
	}
	ref = p.refIn(owner, ref)
	theirs, _ := p.in.Lane(index).Get(from)
	dropped := theirs != nil && !theirs.Includes(ref)
	if theirs == nil && !owner.isEdited() && !owner.isPlacedIn(p.in.Members[index]) {
		// It left the object behind when it left the member. Between add-ons, that is like an object whose owner is gone.
		dropped = !hasID(owner.Inventory.Objects, ref.ID()) || from.IsAddon() && p.source.Ref.IsAddon() && p.owner.Adopt
	}
	return !owner.Paused && (dropped || owner.DeletionTimestamp != nil)
}

func (p *Plan) allowsAdoptionIn(namespace string) bool {
	object := p.in.Namespace(namespace)
	return object != nil && object.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt
}

// refIn returns the Ref under which a sibling knows one of this source's objects.
func (p *Plan) refIn(other sibling, ref manifest.Ref) manifest.Ref {
	return ref.Translate(p.source.Ref.Namespace(), other.Ref.Namespace())
}

// awaitTransfersBeforeRemoval pauses a workload's removal while it would delete what another source is to take over. The
// removal of a namespace doesn't wait, or a workload could keep its namespace's RoleBindings from being deleted.
func (p *Plan) awaitTransfersBeforeRemoval(index int) {
	m := &p.Members[index]
	if m.Order.Bundle.Removal != bundle.ScopeWorkload {
		return
	}
	ownManifests := newSibling(p.source).manifests
	mayLack := func(other sibling, theirs *bundle.Object, result model.Result) bool {
		// The inventory also has the dependencies that the baseline provides. A problem with one must not block a move.
		isDependency := p.source.Ref.IsWorkload() && other.Ref.IsNamespace() && !slices.Contains(ownManifests(), theirs.ID())
		return !result.Settled || !isDependency && p.hasProblemWith(result, theirs.Ref)
	}
	for _, id := range objectsInMembers(p.inventory) {
		if m.Order.Bundle.Includes(manifest.ParseID(id)) {
			continue // the removal protects it
		}
		m.awaitedTransfer = cmp.Or(m.awaitedTransfer, p.awaitedTransfer(index, id, false, mayLack), p.awaitedRollout(index, id))
		if m.Order.Bundle.RemovesClaims {
			m.awaitedTransfer = cmp.Or(m.awaitedTransfer, p.awaitedContents(index, id))
		}
	}
	m.Order.Paused = m.Order.Paused || m.awaitedTransfer != ""
}

// awaitedRollout is awaitedTransfer for a ConfigMap or a Secret that the old pods of a transferred object may still use.
func (p *Plan) awaitedRollout(index int, id string) string {
	ref := manifest.ParseID(id)
	if p.source.Ref.IsNamespace() || ref.GroupKind != manifest.ConfigMap && ref.GroupKind != manifest.Secret {
		return ""
	}
	for _, other := range p.readSiblings() {
		theirs, result := p.in.Lane(index).Get(other.Ref)
		if theirs == nil || theirs.Includes(p.refIn(other, ref)) || result.Health != nil && result.Health.RolledOut {
			continue
		}
		isTransferred := func(id string) bool {
			object := manifest.ParseID(id)
			isStillOurs := !p.isDeleting() && hasID(p.inventory.Objects, id)
			return mayRunPods(id) && theirs.Find(p.refIn(other, object)) != nil && !isStillOurs
		}
		if slices.ContainsFunc(objectsInMembers(p.inventory), isTransferred) {
			return fmt.Sprintf("%s has rolled out, since its old pods may use %s", other.Ref, ref)
		}
	}
	return ""
}

// awaitedContents is awaitedTransfer for an add-on's Namespace or CustomResourceDefinition, whose deletion would take the objects of
// another source with it. No approval ends this wait, since it says nothing of that source.
func (p *Plan) awaitedContents(index int, id string) string {
	ref := manifest.ParseID(id)
	if !p.source.Ref.IsAddon() || !manifest.NeedsApproval(ref.GroupKind) {
		return ""
	}
	for _, other := range p.readSiblings() {
		theirs, _ := p.in.Lane(index).Get(other.Ref)
		for _, theirID := range other.Inventory.Objects {
			object := manifest.ParseID(theirID)
			isDelivered := theirs != nil && theirs.Includes(object) || theirs == nil && other.isPlacedIn(p.in.Members[index])
			if isDelivered && contains(ref, object.Translate(other.Ref.Namespace(), "")) {
				return fmt.Sprintf("%s, whose %s would be deleted with %s, lists that too or no longer needs it", other.Ref, object, ref)
			}
		}
	}
	return ""
}

// contains reports whether deleting a Namespace or a CustomResourceDefinition deletes an object. The definition is no longer in the
// spec, so its kind is told from its name.
func contains(container, object manifest.Ref) bool {
	if container.GroupKind == manifest.Namespace {
		return object.Namespace == container.Name
	}
	plural, _ := meta.UnsafeGuessKindToResource(object.WithVersion(""))
	return container.GroupKind == manifest.CRD && container.Name == plural.GroupResource().String()
}

// outranks reports whether a forced prune deletes what another source lists. The administrators' sources outrank workloads, or a
// team could keep a RoleBinding that they have revoked.
func (p *Plan) outranks(other sibling) bool {
	return !p.source.Ref.IsWorkload() && other.Ref.IsWorkload()
}

// awaitedTransferOfStale is awaitedTransfer for an object of a released prune.
func (p *Plan) awaitedTransferOfStale(index int, id string, forced bool) string {
	mayLack := func(_ sibling, theirs *bundle.Object, result model.Result) bool {
		// An object stops being stale when it changes owner. A copy is shared instead, and must then be given up.
		if theirs.Origin == "" || p.hasProblemWith(result, theirs.Ref) {
			return true
		}
		// A change of a bundle makes its result pending. If that took back an order, two sources that swap copies would
		// change each other's bundles without end. The delete is still not confirmed meanwhile.
		return !result.Settled && (p.in.confirming || !p.hasOrderedPrune(index, manifest.ParseID(id)))
	}
	return cmp.Or(p.awaitedTransfer(index, id, forced, mayLack), p.awaitedContents(index, id))
}

// hasOrderedPrune reports whether a member's lane has a released prune for an object.
func (p *Plan) hasOrderedPrune(index int, ref manifest.Ref) bool {
	current, _ := p.in.Lane(index).Get(p.source.Ref)
	return current != nil && ptr.Deref(current.PruneOf(ref), v1alpha1.WorkPrune{}).Released
}

// awaitedTransfer returns "" unless another source lists an object for a member, and is not known to have it there.
// Otherwise it completes the sentence "it is kept until ...". mayLack decides for an object that is in the other's bundle.
func (p *Plan) awaitedTransfer(index int, id string, forced bool, mayLack func(sibling, *bundle.Object, model.Result) bool) string {
	ref := manifest.ParseID(id)
	for _, other := range p.readSiblings() {
		if forced && p.outranks(other) {
			continue
		}
		var awaited bool
		theirs, result := p.in.Lane(index).Get(other.Ref)
		theirRef := p.refIn(other, ref)
		if theirs != nil && theirs.Find(theirRef) != nil {
			awaited = mayLack(other, theirs.Find(theirRef), result)
		} else if !render.IsOmitted(other.Overrides, theirRef, p.in.Members[index]) {
			awaited = other.mayBeAboutToGet(theirRef.ID(), p.in.Members[index], theirs)
		}
		if !awaited {
			continue
		}
		if p.source.Ref.IsWorkload() || !other.Ref.IsWorkload() || p.allowsAdoptionIn(other.Namespace) {
			return fmt.Sprintf("%s, which lists %s, has taken it over (see its status)", other.Ref, ref)
		}
		return fmt.Sprintf("%s no longer lists it, or conflictPolicy: Adopt on fedns %s lets that workload take it over",
			other.Ref, other.Namespace)
	}
	return ""
}

// hasProblemWith reports whether a sibling's result may have a problem with an object that this source still owns. After a
// blocking problem, the object may not have been attempted.
func (p *Plan) hasProblemWith(result model.Result, ref manifest.Ref) bool {
	truncated := len(result.Problems) >= model.MaxProblems
	return truncated || slices.ContainsFunc(result.Problems, func(problem model.Problem) bool {
		ownedByOther := problem.Reason == v1alpha1.ReasonConflict && problem.Owner != string(p.source.Ref)
		return problem.Object == ref.String() && !ownedByOther || problem.Blocking
	})
}

// sibling is another source that delivers to one of the same namespaces.
type sibling struct {
	Source
	// manifests returns the IDs of the spec's own manifests.
	manifests func() []string
	// undecided is the placement of a workload whose members have yet to be chosen, or nil.
	undecided *placement.Rule
}

func newSibling(source Source) sibling {
	s := sibling{Source: source}
	if workload, ok := source.Object.(*v1alpha1.FederatedWorkload); ok && (s.isEdited() || len(workload.Status.Clusters) == 0) {
		s.undecided, _ = render.CompilePlacement(source.Placement) // nil if it is invalid
	}
	s.manifests = sync.OnceValue(func() []string { return render.ListedObjects(source.Ref, source.Manifests) })
	return s
}

// isEdited reports whether the sibling's status has yet to describe its spec.
func (s sibling) isEdited() bool {
	return s.ObservedGeneration != s.Generation
}

// mayBeAboutToGet reports whether the sibling lists an object for a member although its bundle there, which may be nil,
// lacks it. That happens after an edit or a restart, and while the sibling waits for its namespace or to be scheduled.
func (s sibling) mayBeAboutToGet(id string, member model.Member, current *bundle.Bundle) bool {
	inInventory := hasID(s.Inventory.Objects, id)
	if !inInventory && (s.MayUseLastValid() || rollout.HasFailed(s.Rollout)) && slices.Contains(s.manifests(), id) {
		return s.DeletionTimestamp == nil // once its spec is corrected, it may get the object in any member
	}
	// An inventory also has the dependencies that only other members get, so a bundle overrules it for those.
	listed := inInventory && current == nil || (inInventory || s.isEdited()) && slices.Contains(s.manifests(), id)
	mayBePlaced := s.DeletionTimestamp == nil && s.undecided != nil && s.undecided.Matches(member)
	return listed && (mayBePlaced || s.isPlacedIn(member))
}

// readSiblings reads Inputs.Siblings, which most plans never need.
func (p *Plan) readSiblings() []sibling {
	if p.siblings == nil {
		p.siblings = []sibling{}
		for _, source := range p.in.Siblings() {
			p.siblings = append(p.siblings, newSibling(source))
		}
	}
	return p.siblings
}
