package plan

import (
	"context"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// This file finds the objects that move between two sources. Such an object is shown once, as a transfer to its new owner.

// transfers returns the objects that a task would take over. Their owners are those in the conflicts that the source has
// reported and, for an object that it newly lists, the source that has the object now.
func (c *comparison) transfers(t task) []v1alpha1.WorkTransfer {
	source := t.after.Source
	transfers := t.allowedTransfers(c.storedProblems(source, t.member))
	neighbors := c.bundlesBefore.neighborsOf(source, t.member)
	for i := range t.after.Objects {
		object := &t.after.Objects[i]
		// Sources share a copy, so that never changes its owner.
		if object.Origin != "" || t.before != nil && t.before.Includes(object.Ref) {
			continue
		}
		for _, other := range neighbors {
			transfer := v1alpha1.WorkTransfer{Object: object.ID(), From: string(other.Source)}
			if t.isListedBy(other, object.Ref) && t.outcome.MayTakeOver(t.member, transfer) {
				transfers = append(transfers, transfer)
			}
		}
	}
	return transfers
}

func (c *comparison) storedProblems(source model.SourceRef, member string) []model.Problem {
	stored := findSource(c.current, source)
	if stored == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(stored.problems), func(p model.Problem) bool { return p.Cluster != member })
}

// allowedTransfers returns the transfers that would resolve conflicts with other sources.
func (t task) allowedTransfers(problems []model.Problem) (transfers []v1alpha1.WorkTransfer) {
	for _, p := range problems {
		object := t.after.FindByName(p.Object)
		if object == nil || p.Owner == "" {
			continue
		}
		transfer := v1alpha1.WorkTransfer{Object: object.ID(), From: p.Owner}
		if t.outcome.MayTakeOver(t.member, transfer) {
			transfers = append(transfers, transfer)
		}
	}
	return transfers
}

// dryRun does what a lane would: it applies the task's bundle, and again if it may take over what is in conflict.
func (t task) dryRun(ctx context.Context, runner *apply.DryRun) dryRunResult {
	var r dryRunResult
	r.steps, r.problems = runner.Apply(ctx, t.after, t.jobsRun...)
	r.transfers = t.allowedTransfers(r.problems)
	if len(r.transfers) > 0 {
		r.steps, r.problems = runner.Apply(ctx, t.after.WithChanges(t.after.Prunes, r.transfers), t.jobsRun...)
	}
	for i, p := range r.problems {
		// A lane retries a denied watch for a while. But a member that was joined without --all-kinds will go on denying it.
		if t.after.Source.IsAddon() && p.Reason == v1alpha1.ReasonProgressing && isDenial(p) {
			r.problems[i].Reason = v1alpha1.ReasonApplyFailed
		}
	}
	return r
}

// previousOwner returns the source that the task takes an object over from, or "".
func (t task) previousOwner(object manifest.Ref) model.SourceRef {
	for _, transfer := range t.transfers {
		if transfer.Object == object.ID() {
			return model.SourceRef(transfer.From)
		}
	}
	return ""
}

// isKeptForNeighbor reports whether a step deletes an object that in fact stays, because another source lists it. A
// namespace's removal deletes it anyway. So does a forced prune of a namespace or an add-on, if only workloads list it.
func (t task) isKeptForNeighbor(s apply.Step) bool {
	if s.Action != actionDelete || t.after.Includes(s.Object) || t.after.Source.IsNamespace() && t.after.IsRemoval() {
		return false
	}
	prune := t.outcome.PruneOf(t.member, s.Object)
	outranksWorkloads := !t.isWorkload() && prune != nil && prune.Forced
	return slices.ContainsFunc(t.neighbors, func(other *bundle.Bundle) bool {
		isOutranked := outranksWorkloads && other.Source.IsWorkload()
		return !isOutranked && t.isListedBy(other, s.Object)
	})
}
