package plan

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
	"github.com/atoll-federation/atoll/util/text"
)

// This file finds what the user's objects would do to strategies, and to the rollouts that have started. It needs no
// simulation, so it also serves a team's plan. The new rollouts must have been found before.

// checkStrategies reports the strategies among the objects that are invalid, and the objects whose strategy can't be used.
func (c *comparison) checkStrategies(objects []*inputObject) {
	proposed := subjectsByOwner(c.proposed)
	fail := func(object, reason, message string) {
		c.cs.addProblem("", model.Problem{Object: object, Reason: reason, Message: message})
		c.cs.hasInvalidSource = true
	}
	members := c.proposed.Members() // a team sees none
	warned := sets.New[string]()
	check := func(strategy *v1alpha1.RolloutStrategy) error {
		compiled, err := rollout.Compile(strategy)
		if err != nil || len(members) == 0 || warned.Has(strategy.Name) {
			return err
		}
		warned.Insert(strategy.Name)
		if empty := compiled.EmptyStages(members); len(empty) > 0 {
			c.cs.warn("these stages of the strategy %s have no member, so they are skipped with their soaks and approvals: %s",
				strategy.Name, text.List(empty))
		}
		return nil
	}
	// An edit of a Cluster can empty a stage too.
	for _, name := range slices.Sorted(maps.Keys(c.proposed.Strategies)) {
		compiled, err := rollout.Compile(c.proposed.Strategies[name])
		if err == nil && !slices.Equal(compiled.EmptyStages(c.current.Members()), compiled.EmptyStages(members)) {
			_ = check(c.proposed.Strategies[name]) // it is valid
		}
	}
	var unchecked []string
	for _, object := range objects {
		if strategy, ok := object.typed.(*v1alpha1.RolloutStrategy); ok {
			if err := check(strategy); err != nil {
				fail(object.kindAndName(), v1alpha1.ReasonInvalid, err.Error())
			}
		}
		subject := proposed[object.qualifiedName()]
		if subject.Strategy == "" || object.toDelete {
			continue
		}
		const consequence = "so every member would keep the revision that it has"
		strategy := c.proposed.Strategies[subject.Strategy]
		switch {
		case strategy == nil && c.proposed.StrategiesError != nil:
			unchecked = append(unchecked, subject.Strategy)
		case strategy == nil:
			fail(subject.Owner, v1alpha1.ReasonMissingReference,
				fmt.Sprintf("spec.rolloutStrategy: there is no strategy %s, %s", subject.Strategy, consequence))
		default:
			if check(strategy) != nil {
				fail(subject.Owner, v1alpha1.ReasonInvalid,
					fmt.Sprintf("spec.rolloutStrategy: the strategy %s is invalid, %s", subject.Strategy, consequence))
			}
		}
		if c.proposed.RevisionsError != nil {
			c.cs.warn("%s: its stages or its changes may be wrong, since you may not list the ControllerRevisions in %s",
				subject.ShortName, c.proposed.Config.Namespace)
		}
	}
	if len(unchecked) > 0 {
		c.cs.warn("the stages are left out, since you may not read these strategies: %s",
			text.List(sets.List(sets.New(unchecked...))))
	}
}

var requestEffects = map[string]string{
	v1alpha1.AnnotationPromote:     "start the next stage of its rollout",
	v1alpha1.AnnotationPromoteFull: "GIVE ALL MEMBERS THE TARGET REVISION AT ONCE",
	v1alpha1.AnnotationAbort:       "return all members to the stable revision",
	v1alpha1.AnnotationRetry:       "start its rollout again at the first stage",
}

// warnAboutRollouts warns about the edits that would hold, restart or end a rollout, or turn the stages off.
func (c *comparison) warnAboutRollouts(objects []*inputObject) {
	given := sets.New[string]()
	for _, object := range objects {
		given.Insert(object.qualifiedName())
	}
	proposed := subjectsByOwner(c.proposed)
	var held []string
	for _, before := range c.current.RolloutSubjects() {
		after, exists := proposed[before.Owner]
		if !exists || before.Strategy == "" || after.GetDeletionTimestamp() != nil {
			continue
		}
		status := before.Rollout
		isOpen := rollout.IsActive(status) || rollout.HasFailed(status)
		startsAgain := slices.ContainsFunc(c.cs.Rollouts, func(r rolloutView) bool { return r.Of == before.ShortName })
		advanced := c.advancedMembers(after)
		switch {
		case after.Strategy == "" && isOpen:
			c.cs.warn("%s would lose its rolloutStrategy, which ends its rollout (%s): "+
				"ALL MEMBERS WOULD GET THE LATEST SPEC AT ONCE", before.ShortName, status.Phase)
		case after.Strategy == "":
			c.cs.warn("%s would lose its rolloutStrategy, so all members would get this change, and later ones, at once",
				before.ShortName)
		case !startsAgain && after.PendingRequest() != "":
			c.cs.warn("the annotation %s on %s would %s; this plan doesn't list those changes",
				after.PendingRequest(), before.ShortName, requestEffects[after.PendingRequest()])
		case startsAgain && rollout.IsActive(status):
			c.cs.warn("%s is in the stage %s of a rollout; this change would start again at the first stage, "+
				"and void its approvals", before.ShortName, status.Stage)
		case !startsAgain && c.wouldHold(before, after):
			held = append(held, before.ShortName)
		case !startsAgain && len(advanced) > 0:
			c.cs.warn("these members would move to a stage of %s that has started, and GET ITS TARGET REVISION: %s; "+
				"this plan doesn't list those changes", before.ShortName, text.List(advanced))
		case rollout.HasFailed(status) && given.Has(before.Owner) && before.GetGeneration() == after.GetGeneration():
			c.cs.warn("the rollout of %s has failed, and applying the same spec doesn't retry it: %s",
				before.ShortName, status.Message)
		}
	}
	if len(held) > 0 {
		c.cs.warn("the strategy of these rollouts would change, which holds each of them until you undo that or run "+
			"rollout retry: %s", text.List(held))
	}
}

// wouldHold reports whether a rollout that has reached a member would get another strategy.
func (c *comparison) wouldHold(before, after report.RolloutSubject) bool {
	status := before.Rollout
	// If it is held already, the edit may be the one that undoes that.
	if !rollout.IsActive(status) || status.Reason == v1alpha1.ReasonStrategyChanged {
		return false
	}
	hasTarget := func(m v1alpha1.RolloutMember) bool { return m.Revision == status.TargetRevision }
	if !slices.ContainsFunc(status.Members, hasTarget) {
		return false
	}
	old, next := c.current.Strategies[before.Strategy], c.proposed.Strategies[after.Strategy]
	if old == nil || next == nil {
		return c.current.StrategiesError != nil && before.Strategy != after.Strategy
	}
	return !equality.Semantic.DeepEqual(old.Spec, next.Spec)
}

// advancedMembers returns the members that wait for a later stage of an active rollout, and would no longer be in one.
func (c *comparison) advancedMembers(subject report.RolloutSubject) (names []string) {
	object := c.proposed.Strategies[subject.Strategy]
	if object == nil || !rollout.IsActive(subject.Rollout) {
		return nil
	}
	strategy, err := rollout.Compile(object)
	if err != nil {
		return nil
	}
	started := strategy.IndexOf(subject.Rollout.Stage)
	for _, member := range c.proposed.Members() {
		entry := rollout.Find(subject.Rollout, member)
		waits := entry != nil && entry.State == v1alpha1.MemberWaiting && strategy.IndexOf(entry.Stage) > started
		if waits && strategy.StageOf(member) <= started {
			names = append(names, member.Name)
		}
	}
	return names
}

// warnAboutRestarts names the sources whose spec.restartedAt would change. A file that lacks the field, or that was
// exported before the last restart, restarts the pods unasked.
func (c *comparison) warnAboutRestarts() {
	restarted := sets.New[string]()
	for before, after := range c.lastingSources() {
		if !before.restartedAt.Equal(after.restartedAt) {
			restarted.Insert(report.ShortName(after.Ref))
		}
	}
	if restarted.Len() > 0 {
		c.cs.warn("spec.restartedAt would change or be removed, which restarts the pods: %s", text.List(sets.List(restarted)))
	}
}

// reviewRollouts runs all of this file's checks.
func (c *comparison) reviewRollouts(objects []*inputObject) {
	c.checkStrategies(objects)
	c.warnAboutRollouts(objects)
	c.warnAboutRestarts()
}
