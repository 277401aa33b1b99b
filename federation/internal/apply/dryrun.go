package apply

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// Step is a change that applying a bundle would make.
type Step struct {
	Object manifest.Ref
	// Action is the value of an Action other than Unshare.
	Action string
	// Before and After are the object as JSON, or nil where it doesn't exist. They include the data of a Secret.
	Before, After []byte
	// LeftClaims names the claims that the deletion of a StatefulSet leaves behind.
	LeftClaims []string
	// Warnings are those that the member's API server has sent for the write, such as a Pod Security violation.
	Warnings []string
}

// DryRun runs the same code as an Applier against a member, with server-side dry runs in place of its writes. It is
// safe for concurrent use.
type DryRun struct {
	applier *Applier
	// ListErrors has a message for each kind that can't be listed. Objects of those kinds that would be pruned are
	// missing from the steps.
	ListErrors []string
}

// NewDryRun returns a DryRun that watches the member until ctx ends. Unlike an Applier, it waits for the discovery of
// all kinds, because no later attempt would make up for a kind that was found late.
func NewDryRun(ctx context.Context, session member.Session, policy Policy) *DryRun {
	applier := New(ctx, Options{
		Session: session,
		Policy:  policy,
		Handlers: Handlers{
			Changed:             func(model.SourceRef) {},
			HealthChanged:       func(model.SourceRef) {},
			Resync:              func() {},
			WorkloadsDiscovered: func() {},
		},
		Clock: clock.RealClock{},
		Go:    func(run func()) { go run() },
	})
	for _, discovery := range applier.cache.discoveries {
		discovery.skip()
	}

	kinds := slices.Clone(policy.NamespaceKinds)
	for _, kind := range policy.WorkloadKinds {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	messages := make([]string, len(kinds))
	var listing sync.WaitGroup
	for i, kind := range kinds {
		listing.Go(func() {
			if _, err := applier.cache.watchIfManaged(ctx, kind); err != nil && !isNotServed(err) {
				messages[i] = applier.cache.describeListError(kind, err)
			}
		})
	}
	listing.Wait()
	return &DryRun{applier: applier, ListErrors: slices.DeleteFunc(messages, func(m string) bool { return m == "" })}
}

// Apply returns the steps that applying a bundle would take, in order, and the problems that would remain. It
// assumes that nothing is paused, that every prune is released, and that all pods roll out. A problem with the reason
// Progressing means that the member gave no definite response. runs are the source's Job records for the member.
func (d *DryRun) Apply(ctx context.Context, b *bundle.Bundle, runs ...v1alpha1.JobRun) ([]Step, []model.Problem) {
	prunes := slices.Clone(b.Prunes)
	for i := range prunes {
		prunes[i].Released = true
	}
	request := Request{
		Bundle:        b.WithChanges(prunes, b.Transfers),
		First:         true,
		IsPaused:      func() bool { return false },
		ConfirmDelete: func() error { return nil },
		JobRuns:       func() []v1alpha1.JobRun { return d.applier.JobRuns(b, runs) },
		NewerBundles:  func([]bundle.Holder) []*bundle.Bundle { return nil },
		isDryRun:      true,
	}
	if b.Source.IsAddon() {
		d.watchAddonKinds(ctx, b)
	}
	w := &dryRunWriter{}
	report := d.applier.run(ctx, request, w)
	for _, change := range report.Changes {
		if i := slices.IndexFunc(w.steps, func(s Step) bool { return s.Object == change.Object }); i >= 0 {
			w.steps[i].LeftClaims = change.LeftClaims
		}
	}
	problems := report.Problems
	if w.hasStep(namespaceRef(b.Namespace), Delete) {
		problems = slices.DeleteFunc(problems, func(p model.Problem) bool { return p.Reason == v1alpha1.ReasonTerminating })
	}
	return w.steps, problems
}

// watchAddonKinds does for an add-on what NewDryRun has done for the other sources. The attempt reports the errors that matter.
func (d *DryRun) watchAddonKinds(ctx context.Context, b *bundle.Bundle) {
	for _, prune := range b.Prunes {
		for _, kind := range manifest.KindsOf(prune.Objects) {
			_, _ = d.applier.cache.watchIfManaged(ctx, kind)
		}
	}
}

// dryRunWriter records steps, and changes neither the member nor the cache.
type dryRunWriter struct {
	steps []Step
}

func (w *dryRunWriter) hasStep(object manifest.Ref, action Action) bool {
	return slices.ContainsFunc(w.steps, func(s Step) bool { return s.Object == object && s.Action == string(action) })
}

// write returns a state without the federation label, which the cache ignores.
func (w *dryRunWriter) write(
	ctx context.Context, target remote, desired *bundle.Object, action Action, live *observed,
) (*observed, error) {
	meta, content := toApply(desired, action, live)
	step := Step{Object: desired.Ref, Action: string(action)}
	digest := desired.MetadataDigest
	var err error
	isKindServed := target.resource.Resource != ""
	if w.hasStep(namespaceRef(target.name.Namespace), Create) || w.hasStep(desired.Ref, Delete) || !isKindServed {
		// The member can't evaluate a write that depends on an earlier step, since that step was not really taken.
		step.After, err = target.encode(meta, desired.Content)
	} else {
		digest, err = target.dryRunApply(ctx, meta, content, live, &step)
	}
	if err != nil {
		return nil, err
	}
	if desired.Origin != "" {
		step.Warnings = nil // admission control sees the data, and may quote it
	}
	w.steps = append(w.steps, step)
	return &observed{state: state{metadataDigest: digest}}, nil
}

func (w *dryRunWriter) discard(ctx context.Context, target remote, action Action, live *observed) (err error) {
	step := Step{Object: target.ref(), Action: string(action)}
	if action == Release {
		_, err = target.dryRunApply(ctx, metav1.ObjectMeta{}, releasedContent(live), live, &step)
	} else {
		step.Before, err = target.getJSON(ctx)
	}
	if err != nil {
		return err
	}
	w.steps = append(w.steps, step)
	return nil
}

func (*dryRunWriter) readDiscarded(context.Context, remote) (*observed, error) {
	return nil, nil
}

// dryRunApply fills in a step with the object as it is, and as an apply would leave it. It returns the digest of the
// metadata that Atoll would then own.
//
// A dry run can't take fields from other managers as remote.update does, so it works out the effect of that itself.
func (r remote) dryRunApply(
	ctx context.Context, meta metav1.ObjectMeta, content map[string]any, live *observed, step *Step,
) (digest bundle.Digest, err error) {
	desired, err := r.document(withPreconditions(meta, live), content)
	if err != nil {
		return digest, err
	}
	body, _ := json.Marshal(desired) // it was decoded from JSON
	options := applyOptions()
	options.DryRun = []string{metav1.DryRunAll}
	result := r.send(ctx, types.ApplyPatchType, body, options)
	for _, warning := range result.Warnings() {
		step.Warnings = append(step.Warnings, text.Message(warning.Text))
	}
	step.After, err = responseBody(result)
	if live == nil {
		return metadataDigestOf(step.After), err
	}

	var after map[string]any
	if err == nil {
		digest = metadataDigestOf(step.After)
		_ = kjson.Unmarshal(step.After, &after) // the API server has encoded it
	} else {
		remedy, err := r.findRemedy(ctx, desired, live, err)
		if err != nil {
			return digest, err
		}
		after = remedy.preview
		digest = overlayMetadata(after, meta)
	}
	if live.otherManagers != "" && step.Action != string(Release) {
		parseFieldSet(live.ownedFields.Value()).removeDropped(after, desired)
	}
	step.After, _ = json.Marshal(after)
	step.Before, err = r.getJSON(ctx)
	return digest, err
}

// overlayMetadata adds labels and annotations to an object, and returns their digest.
func overlayMetadata(object map[string]any, meta metav1.ObjectMeta) bundle.Digest {
	u := unstructured.Unstructured{Object: object}
	u.SetLabels(labels.Merge(u.GetLabels(), meta.Labels))
	u.SetAnnotations(labels.Merge(u.GetAnnotations(), meta.Annotations))
	return digestOwnedMetadata(meta.Labels, maps.Clone(meta.Annotations))
}

func metadataDigestOf(object []byte) bundle.Digest {
	var meta metav1.PartialObjectMetadata
	_ = json.Unmarshal(object, &meta) // it is empty after an error
	return observe(&meta).metadataDigest
}
