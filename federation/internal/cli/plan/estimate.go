package plan

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// This file works out a task's changes from the host alone, for a member that can't be asked. It assumes that the
// member has exactly its current bundle, except where a Pull member's agent has reported otherwise.

// agentProblems returns the problems that a Pull member's agent has reported, by the UID of the source. It ignores a
// status that is about an older generation of its Work, or about another cluster.
func agentProblems(
	ctx context.Context, host *cli.Host, cluster *v1alpha1.Cluster,
) (map[types.UID][]v1alpha1.WorkProblem, error) {
	// An agent that follows another host reports nothing to this one.
	if cluster.Spec.Mode != v1alpha1.ClusterModePull || followsOtherHost(cluster) {
		return nil, nil
	}
	works, err := host.Atoll.Works(v1alpha1.MemberNamespace(cluster.Name)).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	problems := map[types.UID][]v1alpha1.WorkProblem{}
	for _, work := range works.Items {
		if work.Status.ObservedGeneration == work.Generation && work.Status.ClusterID == cluster.Status.ClusterID {
			problems[work.Spec.SourceUID] = work.Status.Problems
		}
	}
	return problems, nil
}

// addEstimate adds the estimated changes for a task.
func (cs *changeSet) addEstimate(t task, cluster *v1alpha1.Cluster, reported []v1alpha1.WorkProblem, withDiffs bool) {
	steps := t.estimateSteps()
	if cluster.Status.Standby {
		// All objects there were applied for the other host's source, and only that source may delete them.
		steps = slices.DeleteFunc(steps, isPrune)
	}
	changes := t.changesFor(steps, withDiffs)
	if len(steps) == 0 && t.after.IsRemoval() && (t.before == nil || t.before.IsRemoval()) {
		changes = append(changes, t.newChange(actionDelete, "")) // only the member knows which objects those are
	}
	if len(reported) > 0 {
		changes = cs.correctEstimate(t, changes, reported, withDiffs)
	}
	cs.addConflicts(t, changes)
	for _, c := range changes {
		c.Estimated = true
		if t.wasKept && c.Action == actionCreate {
			c.Note = joinNotes(c.Note, "unless the member has it from an earlier revision")
		}
		cs.Changes = append(cs.Changes, c)
	}
}

// estimateSteps assumes that the member still has the objects of the earlier prunes.
func (t task) estimateSteps() []apply.Step {
	steps := slices.DeleteFunc(apply.Estimate(t.before, t.after), func(s apply.Step) bool {
		isRestored := s.Action == actionCreate && t.before != nil && t.before.PruneOf(s.Object) != nil
		// Unlike a dry run, an estimate doesn't know that other sources hold a copy.
		isSharedCopy := s.Action == actionDelete && s.Object.GroupKind != manifest.Namespace &&
			t.before.Find(s.Object).Origin != "" && t.isListedByNeighbor(s.Object)
		return isRestored || isSharedCopy || t.previousOwner(s.Object) != ""
	})
	for _, transfer := range t.transfers {
		steps = append(steps, apply.Step{Object: manifest.ParseID(transfer.Object), Action: actionAdopt})
	}
	for _, object := range t.changedPrunes {
		steps = append(steps, apply.Step{Object: object, Action: actionDelete})
	}
	return steps
}

func isPrune(s apply.Step) bool {
	return s.Action == actionDelete || s.Action == actionRelease
}

// estimatePrunes returns only the estimated steps that delete or release an object.
func estimatePrunes(before, after *bundle.Bundle) []apply.Step {
	return slices.DeleteFunc(apply.Estimate(before, after), func(s apply.Step) bool { return !isPrune(s) })
}

// correctEstimate returns the changes, corrected for the objects that the agent has reported as not in sync: those that
// belong to someone else, and those whose change a pause is holding back. It adds the refusals that remain to cs.
func (cs *changeSet) correctEstimate(
	t task, changes []change, reported []v1alpha1.WorkProblem, withDiffs bool,
) []change {
	// creations has a change for every desired object.
	var creations []change
	if !t.after.IsRemoval() {
		creations = t.changesFor(apply.Estimate(nil, t.after), withDiffs)
	}

	for _, p := range reported {
		problem := model.Problem{Cluster: t.member, Object: p.Object, Reason: p.Reason, Message: p.Message}
		isObject := func(c change) bool { return c.Object == p.Object }
		isDesired := slices.ContainsFunc(creations, isObject)
		isNamespace := p.Object == "Namespace/"+t.after.Namespace
		object := t.after.FindByName(p.Object)
		if object != nil && t.previousOwner(object.Ref) != "" {
			continue
		}
		// Only a change of the object can make the member accept it.
		if p.Reason == v1alpha1.ReasonApplyFailed && object != nil && !slices.ContainsFunc(changes, isObject) {
			cs.addProblem(t.after.Source, problem)
		}
		action := correctedAction(p, isDesired, t.after.Adopt)
		if action == "" || action == actionDelete && (isNamespace || slices.ContainsFunc(changes, isObject)) {
			continue
		}
		if action == actionNone && isDesired && p.Reason == v1alpha1.ReasonConflict {
			cs.addProblem(t.after.Source, problem)
		}

		if isNamespace {
			switch {
			case action == actionNone && isDesired && p.Reason == v1alpha1.ReasonPaused:
				continue // its deletion waited, and is cancelled
			case action == actionNone:
				return nil // Atoll writes nothing in a namespace that it doesn't manage
			case action != actionUpdate:
				changes = slices.Clone(creations) // Atoll didn't manage the namespace yet, so it has put nothing in it
			}
		}

		corrected := t.newChange(action, p.Object)
		if action == actionCreate {
			corrected = creations[slices.IndexFunc(creations, isObject)]
		}
		switch i := slices.IndexFunc(changes, isObject); {
		case action == actionNone:
			changes = slices.DeleteFunc(changes, isObject)
		case i < 0:
			changes = append(changes, corrected)
		case changes[i].Action != action:
			changes[i] = corrected
		}
	}
	return changes
}

// correctedAction returns what would happen to an object that has a reported problem. It returns "" if the problem says
// nothing about that.
func correctedAction(p v1alpha1.WorkProblem, isDesired, adopt bool) string {
	switch {
	case isDesired && adopt && p.Adoptable:
		return actionAdopt
	case p.Reason == v1alpha1.ReasonConflict:
		return actionNone
	case p.Reason != v1alpha1.ReasonPaused:
		return ""
	case isDesired:
		// Without a pending action it was a deletion that waited, and the object is desired again.
		return cmp.Or(p.PendingAction, actionNone)
	case p.PendingAction == actionCreate, p.PendingAction == actionAdopt:
		return actionNone // it never became Atoll's
	}
	return actionDelete
}
