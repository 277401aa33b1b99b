package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

// This file plans for a team, which may read only the workloads of its own namespace. plan.Simulate would take all else
// for missing. So this validates each workload by itself, and says what it can't know.

// isFleetHidden reports whether the user may list neither the Clusters nor the FederatedNamespaces. Anyone else is taken
// for an administrator who lacks a permission, and who must not get an estimate in place of an error.
func isFleetHidden(ctx context.Context, host *cli.Host) bool {
	_, clustersErr := host.Atoll.Clusters().List(ctx, metav1.ListOptions{Limit: 1})
	_, namespacesErr := host.Atoll.FederatedNamespaces().List(ctx, metav1.ListOptions{Limit: 1})
	return apierrors.IsForbidden(clustersErr) && apierrors.IsForbidden(namespacesErr)
}

func workloadsAmong(objects []*inputObject) (workloads []ref.Ref) {
	for _, object := range objects {
		if object.resource == cli.FederatedWorkloads {
			workloads = append(workloads, ref.Workload.In(object.GetNamespace(), object.GetName()))
		}
	}
	return workloads
}

// planForTeam fills in cs. forbidden is why the whole federation can't be read.
func (o *options) planForTeam(
	ctx context.Context, host *cli.Host, cs *changeSet, objects []*inputObject, forbidden error,
) error {
	if len(o.connector.Contexts) > 0 {
		return fmt.Errorf("--member-context needs permission to read the whole federation: %w", forbidden)
	}
	for _, object := range objects {
		if !object.namespaced {
			return object.Errorf("planning it needs permission to read the whole federation: "+
				"leave it out to plan your workloads, or ask the fleet's administrators (%w)", forbidden)
		}
	}
	_, current, err := snapshot.Load(ctx, o.env, snapshot.ScopeOf(workloadsAmong(objects)...).WithRollouts())
	if err != nil {
		return err
	}
	o.kubectl.dryRunOptional = true
	if err := o.kubectl.dryRunAll(ctx, o.env, host, objects); err != nil {
		return err
	}

	cs.warn("you may not read the whole federation, so this is an estimate from the workloads' own statuses; not checked: " +
		"whether the members accept the objects, which kinds are allowed, the data of copies, and pauses and holds of the fleet")
	cs.compareForTeam(current, objects, o.showDiffs)
	cs.sort()
	return nil
}

// teamComparison holds the workloads of some namespaces, as they are and as they would be.
type teamComparison struct {
	cs                *changeSet
	current, proposed *snapshot.Snapshot
	withDiffs         bool
}

// compareForTeam makes no requests.
func (cs *changeSet) compareForTeam(current *snapshot.Snapshot, objects []*inputObject, withDiffs bool) {
	c := teamComparison{cs: cs, current: current, proposed: current.Clone(), withDiffs: withDiffs}
	cs.Estimated = true
	var unvalidated []string
	for _, object := range objects {
		cs.Host = append(cs.Host, object.hostChange())
		object.applyTo(c.proposed)
		if object.unvalidated {
			unvalidated = append(unvalidated, object.kindAndName())
		}
	}
	if len(unvalidated) > 0 {
		cs.warn("not validated by the host, since you may not write them: %s", text.List(unvalidated))
	}
	shared := comparison{cs: cs, current: c.current, proposed: c.proposed}
	shared.warnAboutPolicies()
	shared.warnAboutWaits(sourcesAmong(objects))

	for _, object := range objects {
		after, isWorkload := object.typed.(*v1alpha1.FederatedWorkload)
		before := current.Workloads[snapshot.Key(object)]
		switch {
		case isWorkload && !object.toDelete:
			c.compare(before, after)
		case isWorkload && before != nil:
			for _, member := range membersWithInstances(before.Status) {
				c.addDeparture(before, member, waitDelay)
			}
		}
	}
	shared.reviewRollouts(objects)
	cs.Unchecked = append([]string{}, sets.List(sets.New(cs.Unchecked...))...)
}

// membersWithInstances returns the members in which Atoll manages an instance, including the old instances of moves.
func membersWithInstances(status v1alpha1.FederatedWorkloadStatus) []string {
	members := sets.New[string]()
	for _, instance := range status.Clusters {
		members.Insert(instance.Name)
	}
	for _, move := range status.PendingMoves {
		members.Insert(move.Cluster)
	}
	for _, eviction := range status.Evictions {
		if eviction.State != v1alpha1.EvictionPurged && eviction.State != v1alpha1.EvictionKept {
			members.Insert(eviction.Cluster)
		}
	}
	return sets.List(members)
}

// compare plans one workload. before is nil if it is new.
func (c *teamComparison) compare(before, after *v1alpha1.FederatedWorkload) {
	source := sourceOf(after)
	if before == nil {
		before = &v1alpha1.FederatedWorkload{}
	}
	if before.DeletionTimestamp != nil {
		c.cs.warn("%s is being deleted, so no change reaches its members", report.ShortName(source))
		return
	}
	hasNewSpec := !equality.Semantic.DeepEqual(before.Spec, after.Spec)
	reported := reportedSpecError(before)
	specErr := validateAlone(after, before.Status.Clusters)
	// No edit of the workload creates its missing FederatedNamespace.
	if specErr == nil && reported != nil && (!hasNewSpec || reported.Reason == v1alpha1.ReasonMissingReference) {
		specErr = reported
	}
	if specErr != nil {
		c.cs.addProblem(source, model.Problem{Reason: specErr.Reason, Message: specErr.Message})
		c.cs.hasInvalidSource = true
		return
	}
	if reported != nil {
		c.cs.warn("%s is invalid now, so the diffs against its last valid revision are left out; check that this "+
			"change corrects it: %s", report.ShortName(source), reported.Message)
	}
	if before.Spec.Paused && !after.Spec.Paused {
		c.cs.warn("%s: resuming it also applies the edits that were made during the pause; this plan leaves them out, "+
			"and explain lists their objects", report.ShortName(source))
	}
	c.warnAboutMoves(before, after)
	c.warnAboutVariables(before, after)
	if !hasNewSpec {
		for _, p := range reportedRefusals(c.current, c.proposed, source) {
			c.cs.addProblem(source, p)
		}
		return
	}

	c.addRollout(before, after)
	if len(before.Status.Clusters) == 0 {
		c.addChanges(&v1alpha1.FederatedWorkload{}, after, "")
	}
	for _, instance := range before.Status.Clusters {
		if namesAllow(after.Spec.Placement, instance.Name) {
			c.addChanges(before, after, instance.Name)
		} else {
			c.addDeparture(after, instance.Name, waitDelay, waitReplacement)
		}
	}
}

// warnAboutMoves warns about the edits that may give a workload other members, or other shares of its replicas.
func (c *teamComparison) warnAboutMoves(before, after *v1alpha1.FederatedWorkload) {
	isSame := equality.Semantic.DeepEqual(before.Spec.Placement, after.Spec.Placement) &&
		equality.Semantic.DeepEqual(before.Spec.Scheduling, after.Spec.Scheduling)
	for _, instance := range before.Status.Clusters {
		eviction := v1alpha1.AnnotationEvictPrefix + instance.Name
		isSame = isSame && before.Annotations[eviction] == after.Annotations[eviction]
	}
	if isSame && len(before.Status.Clusters) > 0 {
		return
	}
	c.cs.warn("%s: where it would be scheduled is not checked", report.ShortName(sourceOf(after)))
	for _, instance := range before.Status.Clusters {
		if namesAllow(after.Spec.Placement, instance.Name) {
			c.cs.Unchecked = append(c.cs.Unchecked, instance.Name)
		}
	}
}

// addDeparture adds what happens to an instance whose member the workload leaves.
func (c *teamComparison) addDeparture(w *v1alpha1.FederatedWorkload, member string, waits ...string) {
	departure := newChange(actionRetain, member, sourceOf(w), "")
	if w.Spec.DeletionPolicy != v1alpha1.DeletionPolicyRetain {
		departure.Action = actionDelete
		departure.WaitsFor = append(pauseWaits(w), waits...)
	}
	departure.Estimated = true
	c.cs.Changes = append(c.cs.Changes, departure)
}

func pauseWaits(w *v1alpha1.FederatedWorkload) []string {
	if w.Spec.Paused {
		return []string{waitPause}
	}
	return nil
}

// reportedSpecError returns why the controller-manager doesn't deliver a workload's current spec, or nil.
func reportedSpecError(w *v1alpha1.FederatedWorkload) *render.SpecError {
	scheduled := meta.FindStatusCondition(w.Status.Conditions, v1alpha1.ConditionScheduled)
	if scheduled == nil || w.Status.ObservedGeneration != w.Generation || !report.State(scheduled.Reason).IsSpecError() {
		return nil
	}
	return &render.SpecError{Reason: scheduled.Reason, Message: scheduled.Message}
}

// validateAlone returns an error only for what is invalid in any federation.
func validateAlone(w *v1alpha1.FederatedWorkload, instances []v1alpha1.WorkloadCluster) *render.SpecError {
	revision, specErr := renderAlone(w)
	if specErr != nil {
		return specErr
	}
	errs := []error{render.CheckAppliedSelector(w, w.Spec.Placement)}
	// A further override may make a combination valid, so this needs to know all that apply.
	if len(undecidedPlacements(w)) == 0 {
		for _, instance := range instances {
			err := revision.CheckOverrides(model.Member{Name: instance.Name})
			if err != nil && namesAllow(w.Spec.Placement, instance.Name) {
				errs = append(errs, fmt.Errorf("for member %s: %w", instance.Name, err))
				break
			}
		}
	}
	err := errors.Join(errs...)
	if err != nil {
		return render.Invalid(err)
	}
	return nil
}

// renderAlone renders a workload as if every kind were allowed that a namespace could allow.
func renderAlone(w *v1alpha1.FederatedWorkload) (*render.Workload, *render.SpecError) {
	var kinds []string
	for _, raw := range w.Spec.Manifests {
		var typeMeta metav1.TypeMeta
		_ = json.Unmarshal(raw.Raw, &typeMeta) // NewWorkload reports a malformed manifest
		kinds = append(kinds, typeMeta.GroupVersionKind().GroupKind().String())
	}
	return render.NewWorkload(w, manifest.DefaultWorkloadKinds.Union(manifest.ValidKinds(kinds)))
}

// namesAllow reports whether a placement may select a member, of which only the name is known.
func namesAllow(p *v1alpha1.Placement, member string) bool {
	return p == nil || p.ClusterNames == nil || slices.Contains(p.ClusterNames, member)
}

func sourceOf(w *v1alpha1.FederatedWorkload) model.SourceRef {
	return plan.WorkloadSource(w).Ref
}

// siblingsIn returns the other workloads of w's namespace that have an instance in a member, or may get one.
func siblingsIn(s *snapshot.Snapshot, w *v1alpha1.FederatedWorkload, member string) []*v1alpha1.FederatedWorkload {
	var siblings []*v1alpha1.FederatedWorkload
	for _, key := range slices.Sorted(maps.Keys(s.Workloads)) {
		other := s.Workloads[key]
		isThere := slices.ContainsFunc(other.Status.Clusters, func(c v1alpha1.WorkloadCluster) bool { return c.Name == member })
		mayGetThere := member == "" || len(other.Status.Clusters) == 0 && namesAllow(other.Spec.Placement, member)
		if other.Namespace == w.Namespace && other.Name != w.Name && (isThere || mayGetThere) {
			siblings = append(siblings, other)
		}
	}
	return siblings
}
