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

// This file finds the objects that move between two sources of a namespace. Such an object is shown once, as a transfer to
// its new owner.

// transfers returns the objects that a task would take over. Their owners are those in the conflicts that the source has
// reported and, for an object that it newly lists, the source that has the object now.
func (c *comparison) transfers(t task) []v1alpha1.WorkTransfer {
	source := t.after.Source
	transfers := t.allowedTransfers(c.storedProblems(source, t.member))
	for _, other := range c.bundlesBefore[location{t.member, source.Namespace()}] {
		if other.Source == source {
			continue
		}
		for i := range t.after.Objects {
			object := t.after.Objects[i].Ref
			isNew := t.before == nil || !t.before.Includes(object)
			transfer := v1alpha1.WorkTransfer{Object: object.ID(), From: string(other.Source)}
			// Sources share a copy, so that never changes its owner.
			if isNew && t.after.Objects[i].Origin == "" && other.Includes(object) && t.outcome.MayTakeOver(t.member, transfer) {
				transfers = append(transfers, transfer)
			}
		}
	}
	return transfers
}

func (c *comparison) storedProblems(source model.SourceRef, member string) []model.Problem {
	var problems []model.Problem
	workload := c.current.Workloads[source.Key()]
	if workload != nil {
		problems = workload.Status.Problems
	} else if namespace := c.current.Namespaces[source.Key()]; namespace != nil {
		problems = namespace.Status.Problems
	}
	return slices.DeleteFunc(slices.Clone(problems), func(p model.Problem) bool { return p.Cluster != member })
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

// isKeptForNeighbor reports whether a step deletes an object that in fact stays, because another source lists it. Only a
// namespace's removal or its forced prune deletes such an object.
func (t task) isKeptForNeighbor(s apply.Step) bool {
	if s.Action != actionDelete || t.after.Includes(s.Object) {
		return false
	}
	prune := t.outcome.PruneOf(t.member, s.Object)
	deletesAnyway := !t.isWorkload() && (t.after.IsRemoval() || prune != nil && prune.Forced)
	return !deletesAnyway && t.isListedByNeighbor(s.Object)
}

func (t task) isListedByNeighbor(object manifest.Ref) bool {
	return slices.ContainsFunc(t.neighbors, func(other *bundle.Bundle) bool {
		return other.Source != t.after.Source && other.Includes(object)
	})
}
