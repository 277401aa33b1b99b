package plan

import (
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// This file turns steps into changes. A run of a hook and the replacement of a StatefulSet take several steps, of which
// one is a delete, but nothing is lost. So each is shown as one change.

const noteGrownClaims = "replaced around its pods, since its claim templates grow: " +
	"the pods and PersistentVolumeClaims stay, and the claims are expanded"

const noteKeptLabels = "it removes labels, so it waits while a deletion of this source is in the deletion brake"

func (t task) changesFor(steps []apply.Step, withDiffs bool) []change {
	steps = mergeStatefulSetReplacements(steps)
	var changes []change
	for i, s := range steps {
		if t.isKeptForNeighbor(s) || s.Action == actionDelete && t.isHook(s.Object) {
			continue
		}
		c := t.newChange(s.Action, s.Object.String())
		c.From = t.previousOwner(s.Object)
		c.Warnings = s.Warnings
		if isPrune(s) {
			c.WaitsFor = t.waitsOfDeletion(s.Object, steps)
		}
		switch {
		case c.From != "":
			c.Action = actionTransfer
		case s.Action == actionCreate && t.isHook(s.Object):
			c.Hook = true
			c.runsLast = slices.ContainsFunc(steps[:i], t.writesObject) && !slices.ContainsFunc(steps[i:], t.writesObject)
		case growsClaimTemplates(s):
			c.Note = noteGrownClaims
		case s.Action == actionDelete && indexOfStep(steps, s.Object, actionCreate) >= 0:
			c.Note = "to be created again, since a field that changes is immutable"
		case len(s.LeftClaims) > 0:
			c.Note = "its PersistentVolumeClaims stay: " + text.List(s.LeftClaims)
		case s.Action == actionDelete && len(t.heldWith(s.Object)) > 0:
			c.Note = "it waits for the same approval as " + text.List(t.heldWith(s.Object))
		case t.keepsLabels(s):
			c.Note = noteKeptLabels
		case t.onlyDropsHolder(s):
			c.Note = "only this source's hold on it ends: others hold the copy too"
		}
		// The schema of a deleted definition would hide what matters, which is the objects that go with it.
		if withDiffs && (s.Action != actionDelete || s.Object.GroupKind != manifest.CRD) {
			c.Diff = diff(s)
		}
		changes = append(changes, c)
	}
	return changes
}

// keepsLabels reports whether a step removes labels of a Namespace, and so has to wait for the release of a prune.
func (t task) keepsLabels(s apply.Step) bool {
	isBraked := func(prune v1alpha1.WorkPrune) bool { return !prune.Released }
	if s.Object.GroupKind != manifest.Namespace || s.Action != actionUpdate || !slices.ContainsFunc(t.after.Prunes, isBraked) {
		return false
	}
	labelsOf := func(object []byte) sets.Set[string] {
		return sets.KeySet(nestedMap(normalize(object, s.Object), "metadata", "labels"))
	}
	return !labelsOf(s.After).IsSuperset(labelsOf(s.Before))
}

// writesObject reports whether a step writes one of the manifests that is no hook of any kind.
func (t task) writesObject(s apply.Step) bool {
	desired := t.after.Find(s.Object)
	return desired != nil && desired.Origin == "" && manifest.HookTypes(desired.Annotations) == ""
}

func indexOfStep(steps []apply.Step, object manifest.Ref, action string) int {
	return slices.IndexFunc(steps, func(s apply.Step) bool { return s.Object == object && s.Action == action })
}

// mergeStatefulSetReplacements returns the steps with one update for each StatefulSet that is updated in place, deleted,
// and then created with larger claim templates.
func mergeStatefulSetReplacements(steps []apply.Step) []apply.Step {
	var merged []apply.Step
	for _, s := range steps {
		update := indexOfStep(merged, s.Object, actionUpdate)
		switch {
		case s.Object.GroupKind != manifest.StatefulSet || update < 0:
			merged = append(merged, s)
		case s.Action == actionCreate:
			merged[update].After = withClaimSizes(merged[update].After, s.After)
		}
	}
	return merged
}

// withClaimSizes returns a StatefulSet with the sizes of another's claim templates. Only the first has the member's
// defaults, so a diff against the second would show those as removed.
func withClaimSizes(set, sized []byte) []byte {
	var object, other map[string]any
	if utiljson.Unmarshal(set, &object) != nil || utiljson.Unmarshal(sized, &other) != nil {
		return sized
	}
	requests, sizes := claimRequests(object), claimRequests(other)
	for i := range min(len(requests), len(sizes)) {
		if requests[i] != nil {
			requests[i]["storage"] = sizes[i]["storage"]
		}
	}
	encoded, _ := json.Marshal(object) // it was decoded from JSON
	return encoded
}

// claimRequests returns the resource requests of each of a StatefulSet's claim templates, without copying them.
func claimRequests(set map[string]any) (requests []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(set, "spec", "volumeClaimTemplates")
	templates, _ := value.([]any)
	for _, item := range templates {
		template, _ := item.(map[string]any)
		requests = append(requests, nestedMap(template, "spec", "resources", "requests"))
	}
	return requests
}

// growsClaimTemplates reports whether a step updates a StatefulSet so that a claim template requests more storage.
func growsClaimTemplates(s apply.Step) bool {
	if s.Object.GroupKind != manifest.StatefulSet || s.Action != actionUpdate {
		return false
	}
	var before, after appsv1.StatefulSet
	if json.Unmarshal(s.Before, &before) != nil || json.Unmarshal(s.After, &after) != nil {
		return false
	}
	old, desired := before.Spec.VolumeClaimTemplates, after.Spec.VolumeClaimTemplates
	for i := range min(len(old), len(desired)) {
		if desired[i].Spec.Resources.Requests.Storage().Cmp(*old[i].Spec.Resources.Requests.Storage()) > 0 {
			return true
		}
	}
	return false
}
