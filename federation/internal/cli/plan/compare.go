package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

// This file compares the controller-manager's decisions for the current and the proposed host. It makes no requests.

// task is a bundle that a member's lane would newly get, or would stop waiting with.
type task struct {
	member string
	// before is nil if the lane has no bundle for the source now.
	before, after *bundle.Bundle
	waitsFor      []string
	// outcome is the one that after belongs to.
	outcome plan.Outcome
	// transfers are the desired objects that the source would take over, as far as the host shows their owners.
	transfers []v1alpha1.WorkTransfer
	// changedPrunes are the stale objects that waited already, and would wait for something else.
	changedPrunes []manifest.Ref
	// wasKept is true if the member keeps an unknown revision now. Then before is nil.
	wasKept bool
	// neighbors are the lane's other bundles that could have the same objects.
	neighbors []*bundle.Bundle
	// jobsRun are the source's Jobs that have run in the member, and are not created again.
	jobsRun []v1alpha1.JobRun
}

func (t task) isWorkload() bool {
	return t.after.Source.IsWorkload()
}

// isHook reports whether an object is created anew for each release.
func (t task) isHook(object manifest.Ref) bool {
	desired := t.after.Find(object)
	return desired != nil && t.after.HasSteps() && desired.RunsOnce()
}

func (t task) newChange(action, object string) change {
	c := newChange(action, t.member, t.after.Source, object)
	c.WaitsFor = t.waitsFor
	return c
}

// compare returns the tasks by member. It adds to cs whatever can be known without looking at a member.
func (cs *changeSet) compare(current, proposed *snapshot.Snapshot, objects []*inputObject) map[string][]task {
	c := comparison{cs: cs, current: current, proposed: proposed}
	c.before = plan.Simulate(&current.Host, nil)
	c.after = plan.Simulate(&proposed.Host, c.before)
	c.bundlesBefore = indexBundles(c.before)
	changed := slices.DeleteFunc(slices.Clone(objects), func(o *inputObject) bool { return o.action == actionNone })
	c.findTransientDeletions(changed)
	c.findPreapprovals(changed)
	c.warnAboutPolicies()
	c.findRollouts()
	c.reviewRollouts(objects)

	members := slices.Sorted(maps.Keys(proposed.Clusters))
	bundles := indexBundles(c.after)
	given := sourcesAmong(objects)
	c.warnAboutWaits(given)
	tasks := map[string][]task{}
	var stillFrozen []string
	for _, source := range sets.List(sets.KeySet(c.before).Union(sets.KeySet(c.after))) {
		before, after := c.before[source], c.after[source]
		if after.Reason != "" && (given.Has(source) || after.Message != before.Message) {
			cs.addProblem(source, model.Problem{Reason: after.Reason, Message: after.Message})
			cs.hasInvalidSource = cs.hasInvalidSource || after.Frozen || after.Reason == v1alpha1.ReasonInvalid
		} else if before.RevisionUnknown && after.RevisionUnknown {
			stillFrozen = append(stillFrozen, report.DisplayName(source))
		}
		for _, member := range members {
			if t, changed := c.compareInMember(source, proposed.Clusters[member]); changed {
				t.neighbors = bundles.neighborsOf(source, member)
				tasks[member] = append(tasks[member], t)
			}
		}
	}
	covered := c.sourcesCoveredBy(objects)
	c.warnAboutSpecs(objects, covered)
	c.addKeptMembers(objects, covered)
	c.addValues(covered)
	c.addReportedRefusals(covered, tasks)
	if len(stillFrozen) > 0 {
		cs.warn("left out, since they are invalid or lack a profile, and their last valid revisions are not among "+
			"the ControllerRevisions that you may list in %s: %s", current.Config.Namespace, text.List(stillFrozen))
	}
	return tasks
}

// comparison holds two hosts and the outcomes of their simulations.
type comparison struct {
	cs                *changeSet
	current, proposed *snapshot.Snapshot
	before, after     plan.Outcomes
	bundlesBefore     bundleIndex
}

// compareInMember returns the task for a source in a member, if there is one.
func (c *comparison) compareInMember(source model.SourceRef, cluster *v1alpha1.Cluster) (t task, changed bool) {
	member := cluster.Name
	outcome := c.after[source]
	before, after := c.before[source].Intents[member], outcome.Intents[member]
	wasKept := c.before[source].Kept[member] != ""
	if before.ClusterID != cluster.Status.ClusterID {
		before = plan.Intent{} // the member would be a different cluster
	}

	// A frozen instance has no bundle in the simulation, and neither has a member that keeps what it has. Both stay managed.
	staysManaged := !source.IsNamespace() && outcome.Frozen || outcome.Kept[member] != ""
	switch {
	case before.Removal != nil && after.Removal == nil:
		c.cs.Changes = append(c.cs.Changes, newChange(actionCancel, member, source, ""))
	case (before.Bundle != nil || wasKept) && after.Bundle == nil && !staysManaged:
		c.cs.Changes = append(c.cs.Changes, newChange(actionRetain, member, source, ""))
	}
	if after.Bundle == nil {
		return task{}, false
	}
	if after.AwaitsReplacement && !before.AwaitsReplacement && after.Removal == nil {
		c.cs.Changes = append(c.cs.Changes, changeAfterMove(after, member))
	}

	t = task{member: member, before: before.Bundle, after: after.Bundle, waitsFor: waitsOf(after, c.proposed, member)}
	t.outcome = outcome
	t.wasKept = wasKept
	t.transfers = c.transfers(t)
	if before.Bundle != nil {
		t.changedPrunes = c.comparePrunes(t)
		waited, waits := sets.New(waitsOf(before, c.current, member)...), sets.New(t.waitsFor...)
		if !outcome.Frozen && waits.Has(waitNamespace) && !waited.Has(waitNamespace) {
			c.cs.warn("%s would stay in %s, but no longer be written there, since its namespace would not be in sync there",
				report.DisplayName(source), member)
		}
		isSame := before.Bundle.HasSameObjects(after.Bundle) && len(t.changedPrunes) == 0 && len(t.transfers) == 0
		if isSame && waits.IsSuperset(waited) {
			return task{}, false
		}
	}

	// A Pull member keeps what it has if the bundle is too large for a Work.
	if cluster.Spec.Mode == v1alpha1.ClusterModePull {
		if err := bundle.CheckWork(after.Bundle); err != nil {
			c.cs.addProblem(source, model.Problem{
				Cluster: member,
				Object:  "Work/" + bundle.WorkName(source),
				Reason:  v1alpha1.ReasonApplyFailed,
				Message: err.Error(),
			})
			return task{}, false
		}
	}
	if stored := findSource(c.proposed, source); stored != nil {
		t.jobsRun = jobsRun(stored.instances, member)
	}
	return t, true
}

// changeAfterMove returns what happens to an instance that is evicted or gives up replicas. Its bundle doesn't show that yet.
func changeAfterMove(intent plan.Intent, member string) change {
	c := newChange(actionDelete, member, intent.Bundle.Source, "")
	c.WaitsFor = []string{waitReplacement}
	if intent.Eviction == nil {
		c.Action = actionUpdate
		c.Note = "it is scaled down to its new share of the replicas"
	} else if intent.Eviction.PurgeMode == v1alpha1.PurgeNever {
		c.Action = actionRetain
	}
	return c
}

// jobsRun returns the Jobs that a source's status records for a member.
func jobsRun(state failover.State, member string) []v1alpha1.JobRun {
	if instance := state.Instance(member); instance != nil {
		return instance.Jobs
	}
	if eviction := state.Eviction(member); eviction != nil {
		return eviction.Jobs
	}
	return nil
}

// waitsOf returns what an intent that has a bundle waits for.
func waitsOf(intent plan.Intent, s *snapshot.Snapshot, member string) []string {
	var waits []string
	cluster := s.Clusters[member]
	if intent.Paused {
		// A workload's lane is also paused while its namespace is not in sync, and until a purge is due.
		switch workload := s.Workloads[intent.Bundle.Source.Key()]; {
		case workload == nil, workload.Spec.Paused, cluster.Spec.Paused, s.Config.Paused:
			waits = append(waits, waitPause)
		case intent.Bundle.IsRemoval():
			waits = append(waits, waitEviction)
		default:
			waits = append(waits, waitNamespace)
		}
	}
	if !ptr.Deref(cluster.Spec.Accepted, true) {
		waits = append(waits, waitAcceptance)
	}
	if followsOtherHost(cluster) {
		waits = append(waits, waitElection)
	}
	r := intent.Removal
	if r != nil {
		waits = append(waits, brakeWaits[r.State]...)
		if intent.AwaitsReplacement {
			waits = append(waits, waitReplacement)
		}
	}
	return waits
}

// brakeWaits says what a removal or a prune waits for in the states before its release.
var brakeWaits = map[v1alpha1.RemovalState][]string{
	v1alpha1.RemovalPending:       {waitDelay},
	v1alpha1.RemovalHeld:          {waitApproval},
	v1alpha1.RemovalHeldForClaims: {waitApproval},
}

func followsOtherHost(c *v1alpha1.Cluster) bool {
	return model.ElectionOf(c.Status).FollowsOtherHost()
}
