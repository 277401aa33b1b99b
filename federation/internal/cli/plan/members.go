package plan

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/memberclient"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

// This file turns tasks into changes, by dry runs in the members. What a member can't answer is left to estimate.go.

// planMembers adds to cs what the tasks would do in their members.
func (o *options) planMembers(
	ctx context.Context, host *cli.Host, cs *changeSet, s *snapshot.Snapshot, tasks map[string][]task,
) {
	total := 0
	for _, memberTasks := range tasks {
		total += len(memberTasks)
	}
	progress := o.env.Progress("Asking the members")
	defer progress.Done()
	var done atomic.Int64
	taskDone := func() { progress.Set("Asking the members: %d of %d sources", done.Add(1), total) }

	members := slices.Sorted(maps.Keys(tasks))
	extraKinds := s.ExtraWorkloadKinds()
	parts := make([]*changeSet, len(members))
	cli.ForEach(members, cli.MaxConcurrentMembers, func(i int, member string) {
		parts[i] = o.planMember(ctx, host, s, extraKinds, s.Clusters[member], tasks[member], taskDone)
	})
	var pull []string
	for i, member := range members {
		cs.merge(parts[i])
		if !o.connector.CanConnect(s.Clusters[member]) {
			pull = append(pull, member)
		}
	}
	if len(pull) > 0 {
		cs.warn("the changes in Pull members are estimated from the host alone: %s; "+
			"--member-context %s=CONTEXT asks the member itself", text.List(pull), pull[0])
	}
}

// planMember returns the changes in one member. After the first request that gets no usable response, it sends no more,
// and estimates the remaining tasks.
func (o *options) planMember(
	ctx context.Context, host *cli.Host, s *snapshot.Snapshot, extraKinds map[string]manifest.Kinds,
	cluster *v1alpha1.Cluster, tasks []task, taskDone func(),
) *changeSet {
	cs := &changeSet{}
	canConnect := o.connector.CanConnect(cluster)
	reported, err := agentProblems(ctx, host, cluster)
	if err != nil && !canConnect {
		cs.warn("member %s: what its agent has reported is left out, since its Works can't be listed: %v", cluster.Name, err)
	}

	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var runner *apply.DryRun
	client, err := o.connector.ConnectVerified(ctx, host, s, cluster.Name)
	if err != nil {
		giveUp(err)
	} else {
		runner = newDryRunner(ctx, client, s.Config, extraKinds, tasks)
		for _, why := range runner.ListErrors {
			cs.warn("member %s: deletions may be missing, since %s", cluster.Name, why)
		}
	}

	dryRun := func(t task) *dryRunResult {
		if ctx.Err() != nil {
			return nil
		}
		result := t.dryRun(ctx, runner)
		for _, p := range result.problems {
			if p.Reason == v1alpha1.ReasonProgressing { // a transient error
				giveUp(errors.New(p.Object + ": " + p.Message))
				return nil
			}
		}
		result.notes = t.describeCustomResources(ctx, client, result)
		return &result
	}
	results := dryRunTasks(tasks, func(t task) *dryRunResult {
		defer taskDone()
		return dryRun(t)
	})
	repeatWithoutDependents(tasks, results, dryRun)
	_, asUser := o.connector.Contexts[cluster.Name]
	wasDenied := false
	for i, t := range tasks {
		isDenied := asUser && results[i] != nil && cs.addDeniedResult(t, *results[i])
		wasDenied = wasDenied || isDenied
		if results[i] != nil && !isDenied {
			cs.addResult(t, *results[i], o.showDiffs)
		} else {
			cs.addEstimate(t, cluster, reported[t.after.SourceUID], o.showDiffs)
		}
	}

	gaveUp := ctx.Err() != nil
	if gaveUp && canConnect {
		cs.warn("member %s: %v; its changes are estimated from the host alone", cluster.Name, context.Cause(ctx))
	}
	// A refused write stops pruning, but the controller-manager's credential may be allowed what the user's is not.
	hasFailed := func(p problemView) bool { return p.Reason == v1alpha1.ReasonApplyFailed }
	failedAsUser := wasDenied || asUser && slices.ContainsFunc(cs.Problems, hasFailed)
	mayMissDeletions := gaveUp || len(runner.ListErrors) > 0 || failedAsUser
	if mayMissDeletions && !cluster.Status.Standby { // a standby host deletes nothing
		cs.Unchecked = []string{cluster.Name}
	}
	return cs
}

// dryRunResult is what a member would do for one task.
type dryRunResult struct {
	steps     []apply.Step
	problems  []model.Problem
	transfers []v1alpha1.WorkTransfer
	// untried names the objects whose steps are estimated, and notes says more about some objects, by their names.
	untried sets.Set[string]
	notes   map[string]string
}

func (r *dryRunResult) createsNamespace() bool {
	return slices.ContainsFunc(r.steps, func(s apply.Step) bool {
		return s.Object.GroupKind == manifest.Namespace && s.Action == actionCreate
	})
}

// dryRunTasks returns a result for each of one member's tasks, or nil where dryRun returns nil. Workloads go last,
// because the results of their namespaces decide whether they wait, which dryRunTasks updates in tasks.
func dryRunTasks(tasks []task, dryRun func(task) *dryRunResult) []*dryRunResult {
	results := make([]*dryRunResult, len(tasks))
	cli.ForEach(tasks, requestsAtOnce, func(i int, t task) {
		if !t.isWorkload() {
			results[i] = dryRun(t)
		}
	})
	byNamespace := map[string]*dryRunResult{}
	for i, t := range tasks {
		if results[i] != nil && t.after.Source.IsNamespace() && !t.after.IsRemoval() {
			byNamespace[t.after.Namespace] = results[i]
		}
	}

	cli.ForEach(tasks, requestsAtOnce, func(i int, t task) {
		if !t.isWorkload() {
			return
		}
		namespace := byNamespace[t.after.Namespace]
		if namespace == nil || t.after.IsRemoval() {
			results[i] = dryRun(t)
			return
		}
		// The namespace's dry run is more recent than its status, on which waitsFor was based.
		tasks[i].waitsFor = slices.DeleteFunc(t.waitsFor, func(wait string) bool { return wait == waitNamespace })
		if slices.ContainsFunc(namespace.problems, func(p model.Problem) bool { return p.Blocking }) {
			tasks[i].waitsFor = append(tasks[i].waitsFor, waitNamespace)
		}
		if namespace.createsNamespace() {
			// A member rejects dry runs in a namespace that doesn't exist, but every object there is certain to be new.
			results[i] = &dryRunResult{steps: apply.Estimate(nil, t.after)}
		} else {
			results[i] = dryRun(t)
		}
	})
	deleteUnheldCopies(tasks, results)
	return results
}

// onlyDropsHolder reports whether a step only removes the task's source from the holders of a shared copy.
func (t task) onlyDropsHolder(s apply.Step) bool {
	return s.Action == actionUpdate && !t.after.Includes(s.Object)
}

// deleteUnheldCopies corrects the results for a shared copy that all its holders drop. Each dry run still sees the
// other holders, and so reports an update. In fact the holder that waits for the most would delete the copy.
func deleteUnheldCopies(tasks []task, results []*dryRunResult) {
	type drop struct {
		step  *apply.Step
		waits int
	}
	drops := map[manifest.Ref][]drop{}
	for i, t := range tasks {
		if results[i] == nil {
			continue
		}
		for j, s := range results[i].steps {
			if t.onlyDropsHolder(s) {
				key := s.Object.Translate(t.after.Namespace, "")
				drops[key] = append(drops[key], drop{&results[i].steps[j], len(t.waitsFor)})
			}
		}
	}
	for _, all := range drops {
		last := slices.MaxFunc(all, func(a, b drop) int { return a.waits - b.waits }).step
		if countHolders(last.Before) == len(all) {
			last.Action = actionDelete
			last.After = nil
		}
	}
}

// addResult adds the changes and the problems that a dry run has found.
func (cs *changeSet) addResult(t task, result dryRunResult, withDiffs bool) {
	t.transfers = result.transfers
	changes := t.changesFor(result.steps, withDiffs)
	for _, p := range result.problems {
		switch {
		case p.Reason != v1alpha1.ReasonDeletionHeld:
			p.Cluster = t.member
			cs.addProblem(t.after.Source, p)
		case !t.leavesToNeighbor(p.Object):
			c := t.newChange(actionDelete, p.Object)
			c.Note = p.Message
			c.WaitsFor = withApproval(c.WaitsFor)
			changes = append(changes, c)
		}
	}
	for i := range changes {
		c := &changes[i]
		c.Estimated = result.untried.Has(c.Object)
		if note := result.notes[c.Object]; note != "" {
			c.Note = joinNotes(c.Note, note)
		}
	}
	cs.addConflicts(t, changes)
	cs.Changes = append(cs.Changes, changes...)
}

// newDryRunner watches a member until ctx ends. It watches only the kinds of workloads that the tasks' namespaces
// allow, because a member need not grant access to any others unless it takes add-ons.
func newDryRunner(
	ctx context.Context, client *memberclient.Client, cfg *config.Config, extraKinds map[string]manifest.Kinds, tasks []task,
) *apply.DryRun {
	policy := apply.PolicyFrom(cfg)
	var kinds manifest.Kinds
	for _, t := range tasks {
		if !t.after.Source.IsNamespace() {
			kinds = kinds.Union(render.WorkloadKinds(policy.WorkloadKinds, extraKinds[t.after.Namespace]))
		}
	}
	policy.WorkloadKinds = kinds
	return apply.NewDryRun(ctx, client, policy)
}

// countHolders returns how many sources hold an object that is given as JSON, or 0 if it can't be decoded.
func countHolders(object []byte) int {
	live := apply.ManagedObject{Metadata: &metav1.PartialObjectMetadata{}}
	if json.Unmarshal(object, live.Metadata) != nil {
		return 0
	}
	return len(live.Holders())
}
