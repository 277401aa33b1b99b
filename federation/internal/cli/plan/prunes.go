package plan

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// This file says when the objects that a source drops are deleted.

// pruneWaits returns what a prune waits for in all members.
func pruneWaits(outcome plan.Outcome, prune *v1alpha1.Prune) []string {
	var waits []string
	if outcome.Frozen && prune.Cause != v1alpha1.PruneCauseRevoked {
		waits = append(waits, waitValidSpec)
	}
	return append(waits, brakeWaits[prune.State]...)
}

// waitsOfDeletion returns what the deletion of an object waits for, given all of the task's steps.
func (t task) waitsOfDeletion(object manifest.Ref, steps []apply.Step) []string {
	if t.after.IsRemoval() && t.after.Source.IsAddon() && manifest.NeedsApproval(object.GroupKind) && !t.after.RemovesClaims {
		return withApproval(t.waitsFor)
	}
	prune := t.outcome.PruneOf(t.member, object)
	if prune == nil || t.after.IsRemoval() {
		return t.waitsFor
	}
	waits := slices.Concat(t.waitsFor, pruneWaits(t.outcome, prune))
	isWrite := func(s apply.Step) bool { return t.after.Includes(s.Object) }
	if !prune.Forced && slices.ContainsFunc(steps, isWrite) {
		waits = append(waits, waitRollout)
	}
	return waits
}

// withApproval returns the waits with that for an approval. It doesn't modify them.
func withApproval(waits []string) []string {
	if slices.Contains(waits, waitApproval) {
		return waits
	}
	return append(slices.Clone(waits), waitApproval)
}

// heldWith returns the objects whose kinds make another object's prune wait for approval.
func (t task) heldWith(object manifest.Ref) []string {
	prune := t.outcome.PruneOf(t.member, object)
	if prune == nil || prune.State != v1alpha1.RemovalHeld || manifest.NeedsApproval(object.GroupKind) {
		return nil
	}
	return manifest.ShortNames(slices.DeleteFunc(slices.Clone(prune.Objects), func(id string) bool {
		return !manifest.NeedsApproval(manifest.ParseID(id).GroupKind)
	}))
}

// comparePrunes adds the cancellation of each prune whose object a task lists again. It returns the objects of the earlier
// prunes that would wait for something else.
func (c *comparison) comparePrunes(t task) (changed []manifest.Ref) {
	before := c.before[t.after.Source]
	for _, order := range t.before.Prunes {
		for _, id := range order.Objects {
			object := manifest.ParseID(id)
			was, is := before.PruneOf(t.member, object), t.outcome.PruneOf(t.member, object)
			if t.after.Includes(object) {
				c.cs.Changes = append(c.cs.Changes, newChange(actionCancel, t.member, t.after.Source, object.String()))
				continue
			}
			if is != nil && (is.Forced != was.Forced || !slices.Equal(pruneWaits(before, was), pruneWaits(t.outcome, is))) {
				changed = append(changed, object)
			}
		}
	}
	return changed
}
