package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// This file estimates how an edit changes a workload's objects in a member, of which a team knows only the name.

// addChanges adds the changes in one member. The member is empty for a workload that is not scheduled yet.
//
// An override may select by labels or by region. So the changes are worked out without such overrides, and once more
// for each of their placements. What differs then is added with a note. The same goes for the defaults of variables.
func (c *teamComparison) addChanges(before, after *v1alpha1.FederatedWorkload, member string) {
	changes := c.estimate(before, after, member, assumption{})
	common := len(changes)
	for _, p := range undecidedPlacements(before, after) {
		isKnown := func(ch change) bool {
			return slices.ContainsFunc(changes[:common], func(other change) bool {
				return other.Object == ch.Object && other.Action == ch.Action && other.Diff == ch.Diff
			})
		}
		variant := c.estimate(before, after, member, assumption{placement: p})
		for i, ch := range changes[:common] {
			isAlike := func(other change) bool { return other.Object == ch.Object && other.Diff == ch.Diff }
			if !slices.ContainsFunc(variant, isAlike) {
				changes[i].Note = joinNotes(changes[i].Note, "unless the member has "+describeSelection(p))
			}
		}
		for _, ch := range slices.DeleteFunc(variant, isKnown) {
			ch.Note = joinNotes(ch.Note, "only if the member has "+describeSelection(p))
			changes = append(changes, ch)
		}
	}
	if unset := defaultedVariables(before, after); unset.Len() > 0 {
		for _, ch := range c.estimate(before, after, member, assumption{unset: unset}) {
			if !slices.ContainsFunc(changes[:common], func(other change) bool { return other.Object == ch.Object }) {
				ch.Note = joinNotes(ch.Note, "only if the member gets the default of a variable")
				changes = append(changes, ch)
			}
		}
	}
	c.addLastingProblems(before, after, member, changes)
	names := standInsToNames(before, after)
	for _, ch := range changes {
		ch.Estimated = true
		ch.Object = names.Replace(ch.Object)
		ch.Diff = names.Replace(ch.Diff)
		if !c.withDiffs {
			ch.Diff = ""
		}
		c.cs.Changes = append(c.cs.Changes, ch)
	}
}

// assumption is what an estimate takes for granted about a member.
type assumption struct {
	// placement is the only undecided placement of overrides that selects the member. It may be nil.
	placement *v1alpha1.Placement
	// unset holds the variables that have no value there.
	unset sets.Set[string]
}

func (c *teamComparison) estimate(
	before, after *v1alpha1.FederatedWorkload, member string, assumed assumption,
) []change {
	t := task{member: member, after: bundleAlone(after, member, assumed), waitsFor: pauseWaits(after)}
	if t.after == nil {
		c.cs.warn("%s: the changes in %s are left out, since they depend on its labels or its region", sourceOf(after), member)
		return nil
	}
	if reportedSpecError(before) == nil {
		t.before = bundleAlone(before, member, assumed)
	}
	last := before.Status.Inventory
	if t.before != nil { // the inventory also has the copies that only other members need
		last.Objects = slices.DeleteFunc(slices.Clone(last.Objects), func(id string) bool {
			return !t.before.Includes(manifest.ParseID(id))
		})
		last.Objects = sets.List(sets.New(last.Objects...).Insert(copiesNamedByVariables(before, t.before)...))
	}
	t.outcome = plan.Outcome{Inventory: nextInventory(last, after, t.after)}
	for _, sibling := range siblingsIn(c.proposed, after, member) {
		neighbor := bundleAlone(sibling, member, assumption{placement: assumed.placement})
		if neighbor != nil && sibling.DeletionTimestamp == nil {
			t.neighbors = append(t.neighbors, neighbor)
		}
	}

	changes := t.changesFrom(last)
	for i := range changes {
		c.correctOwner(&changes[i], after, t)
		isDivided := after.Spec.Scheduling.ReplicaMode == v1alpha1.ReplicaModeDivided
		if isDivided && strings.Contains(changes[i].Diff, " replicas: ") {
			changes[i].Note = joinNotes(changes[i].Note, "replicas is the total, of which the member gets a share")
		}
	}
	return changes
}

// changesFrom returns a task's changes, given the inventory in its workload's status.
func (t task) changesFrom(last v1alpha1.Inventory) []change {
	listed := last.Objects
	isPruned := func(object manifest.Ref) bool { return plan.Outcome{Inventory: last}.PruneOf(t.member, object) != nil }
	// The status knows better than the current spec what the member has, because that spec may be invalid.
	steps := slices.DeleteFunc(apply.Estimate(t.before, t.after), func(s apply.Step) bool {
		isThere := slices.Contains(listed, s.Object.ID()) || isPruned(s.Object)
		isCreatedAgain := t.before != nil && t.isHook(s.Object)
		return isPrune(s) && t.outcome.PruneOf(t.member, s.Object) == nil || s.Action == actionCreate && isThere && !isCreatedAgain
	})
	var changes []change
	for _, id := range sets.List(sets.New(listed...).Insert(t.outcome.Inventory.Objects...)) {
		object := manifest.ParseID(id)
		wasListed := slices.Contains(listed, id)
		switch {
		case slices.ContainsFunc(steps, func(s apply.Step) bool { return s.Object == object }):
			continue
		case !t.after.Includes(object) && object.GroupKind != manifest.PersistentVolumeClaim:
			steps = append(steps, apply.Step{Object: object, Action: actionDelete})
		case !wasListed && isPruned(object):
			changes = append(changes, newChange(actionCancel, t.member, t.after.Source, object.String()))
		case !wasListed && t.after.Find(object) == nil:
			ch := t.newChange(actionCreate, object.String())
			ch.Note = "a copy, if the host has its origin"
			changes = append(changes, ch)
		case t.before == nil && t.after.Find(object) != nil:
			ch := t.newChange(actionUpdate, object.String())
			ch.Note = "if it differs from the last valid revision"
			changes = append(changes, ch)
		}
	}
	for _, ch := range t.changesFor(steps, true) {
		isCopy := func(object manifest.Ref) bool { return object.String() == ch.Object }
		if ch.Action == actionDelete && t.before != nil && slices.ContainsFunc(t.before.Unresolved, isCopy) {
			ch.Note = "a copy, which stays if the namespace has it too"
		}
		changes = append(changes, ch)
	}
	return changes
}

// correctOwner corrects the creation of an object that another of the namespace's workloads has now.
func (c *teamComparison) correctOwner(ch *change, w *v1alpha1.FederatedWorkload, t task) {
	object := t.after.FindByName(ch.Object)
	if ch.Action != actionCreate || object == nil {
		return
	}
	for _, sibling := range siblingsIn(c.current, w, t.member) {
		if !slices.Contains(sibling.Status.Inventory.Objects, object.ID()) {
			continue
		}
		owner := sourceOf(sibling)
		staysListed := slices.ContainsFunc(t.neighbors, func(b *bundle.Bundle) bool {
			return b.Source == owner && b.Includes(object.Ref)
		})
		if staysListed {
			ch.Note = fmt.Sprintf("a conflict wherever %s runs too, which lists it", owner)
		} else {
			ch.Action = actionTransfer
			ch.From = owner
			ch.Hook = false
			ch.Diff = ""
		}
	}
}

// addLastingProblems adds the refusals in a workload's status whose objects the edit leaves as they are.
func (c *teamComparison) addLastingProblems(before, after *v1alpha1.FederatedWorkload, member string, changes []change) {
	if before.Spec.ConflictPolicy != after.Spec.ConflictPolicy {
		return
	}
	desired := bundleAlone(after, member, assumption{})
	for _, p := range reportedRefusals(c.current, c.proposed, sourceOf(after)) {
		isChanged := slices.ContainsFunc(changes, func(ch change) bool { return ch.Object == p.Object })
		isDesired := desired != nil && desired.FindByName(p.Object) != nil
		if p.Cluster == member && isDesired && !isChanged {
			c.cs.addProblem(sourceOf(after), p)
		}
	}
}

// nextInventory returns the inventory that an edit leads to, unless the fleet's deletion budget holds a prune.
func nextInventory(last v1alpha1.Inventory, after *v1alpha1.FederatedWorkload, desired *bundle.Bundle) v1alpha1.Inventory {
	objects := sets.New[string]()
	for object := range desired.All() {
		objects.Insert(object.ID())
	}
	for _, copied := range slices.Concat(desired.Unresolved, desired.Protected) {
		if copied.GroupKind != manifest.Namespace {
			objects.Insert(copied.ID())
		}
	}
	inventory, _ := removal.DecidePrunes(last, removal.PruneInputs{
		Source:         plan.WorkloadSource(after).Source,
		Objects:        sets.List(objects),
		Paused:         true, // so that no delay starts or ends
		BudgetExceeded: func([]v1alpha1.Prune) bool { return false },
		IsPreapproved:  func(v1alpha1.Prune) bool { return false },
	}, time.Time{})
	return inventory
}

// bundleAlone returns a workload's bundle with unresolved copies and undivided replicas, or nil if it is invalid. Of the
// overrides with undecided placements, only those that have the assumed one apply.
func bundleAlone(w *v1alpha1.FederatedWorkload, member string, assumed assumption) *bundle.Bundle {
	decided := *w
	decided.Spec.Overrides = nil
	for _, o := range w.Spec.Overrides {
		p := undecidedPart(o.Placement)
		if namesAllow(o.Placement, member) && (p == nil || equality.Semantic.DeepEqual(p, assumed.placement)) {
			o.Placement = nil
			decided.Spec.Overrides = append(decided.Spec.Overrides, o)
		}
	}
	revision, specErr := renderAlone(&decided)
	if specErr != nil || w.Name == "" {
		return nil
	}
	manifests := revision.ManifestsFor(withStandIns(w, member, assumed.unset))
	noOrigins := func(string, manifest.Ref) *render.Origin { return nil }
	instance, _ := revision.Instance(render.InstanceOptions{ // an error leaves the bundle nil
		Owner:     bundle.Owner{Federation: "unknown", Source: sourceOf(w), SourceUID: w.UID, Namespace: w.Namespace},
		Manifests: manifests,
		Copies:    revision.ResolveCopies(manifests, noOrigins, nil),

		CompletedReleases: w.Status.CompletedReleases,
	})
	return instance.Bundle
}

// undecidedPart returns the part of a placement that a member's name doesn't decide, or nil.
func undecidedPart(p *v1alpha1.Placement) *v1alpha1.Placement {
	if p == nil {
		return nil
	}
	part := &v1alpha1.Placement{Regions: p.Regions}
	if p.ClusterSelector.Size() > 0 {
		part.ClusterSelector = p.ClusterSelector
	}
	if part.Regions == nil && part.ClusterSelector == nil {
		return nil
	}
	return part
}

// undecidedPlacements returns the distinct undecided parts of the placements of the workloads' overrides.
func undecidedPlacements(workloads ...*v1alpha1.FederatedWorkload) (placements []*v1alpha1.Placement) {
	for _, w := range workloads {
		for _, o := range w.Spec.Overrides {
			p := undecidedPart(o.Placement)
			isSame := func(other *v1alpha1.Placement) bool { return equality.Semantic.DeepEqual(p, other) }
			if p != nil && !slices.ContainsFunc(placements, isSame) {
				placements = append(placements, p)
			}
		}
	}
	return placements
}

func describeSelection(p *v1alpha1.Placement) string {
	var parts []string
	if p.ClusterSelector != nil {
		parts = append(parts, "labels that match "+metav1.FormatLabelSelector(p.ClusterSelector))
	}
	if p.Regions != nil {
		parts = append(parts, "the region "+strings.Join(p.Regions, " or "))
	}
	return strings.Join(parts, " and ")
}

func joinNotes(note, more string) string {
	return strings.TrimPrefix(note+"; "+more, "; ")
}
