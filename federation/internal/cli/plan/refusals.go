package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

// This file finds the refusals that no dry run shows, because the members report them already. So a plan that is
// repeated after a refused apply fails again.

// reportedRefusals returns the refusals in a source's status, if that is about its current spec. It leaves out a conflict
// with another source that the proposed host may end.
func reportedRefusals(current, proposed *snapshot.Snapshot, source model.SourceRef) []model.Problem {
	stored := findSource(current, source)
	if stored == nil || stored.ObservedGeneration != stored.Generation {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(stored.problems), func(p model.Problem) bool {
		return !isRefusal(p.Reason) || p.Owner != "" && isEdited(current, proposed, model.SourceRef(p.Owner))
	})
}

// isEdited reports whether a source would be deleted, or would get another spec.
func isEdited(current, proposed *snapshot.Snapshot, source model.SourceRef) bool {
	before, after := findSource(current, source), findSource(proposed, source)
	return before != nil &&
		(after == nil || after.DeletionTimestamp != nil || !equality.Semantic.DeepEqual(before.spec, after.spec))
}

// addReportedRefusals adds the refusals of some sources in the members where their bundles stay the same.
func (c *comparison) addReportedRefusals(sources sets.Set[model.SourceRef], tasks map[string][]task) {
	for _, source := range sets.List(sources) {
		for _, p := range reportedRefusals(c.current, c.proposed, source) {
			before, after := c.before[source].Intents[p.Cluster].Bundle, c.after[source].Intents[p.Cluster].Bundle
			hasTask := slices.ContainsFunc(tasks[p.Cluster], func(t task) bool { return t.after.Source == source })
			if before != nil && after != nil && before.HasSameObjects(after) && !hasTask {
				c.cs.addProblem(source, p)
			}
		}
	}
}

// isDenial reports whether a problem is due to RBAC.
func isDenial(p model.Problem) bool {
	return strings.Contains(p.Message, apply.GrantAdvice)
}

// addDeniedResult is for a dry run with the user's own credential. If RBAC has denied a part of it, that says nothing about
// Atoll's credential. It then adds a warning and the other refusals, and returns true: the changes must be estimated.
func (cs *changeSet) addDeniedResult(t task, result dryRunResult) bool {
	i := slices.IndexFunc(result.problems, isDenial)
	if i < 0 {
		return false
	}
	cause, _, _ := strings.Cut(result.problems[i].Message, apply.GrantAdvice)
	cs.warn("member %s: the changes of %s are estimated, since your context lacks a permission for %s: %s",
		t.member, t.after.Source, result.problems[i].Object, cause)
	for _, p := range result.problems {
		if isRefusal(p.Reason) && !isDenial(p) {
			p.Cluster = t.member
			cs.addProblem(t.after.Source, p)
		}
	}
	return true
}
