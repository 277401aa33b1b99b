package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Step is a change that a bundle would make.
type Step struct {
	Object manifest.Ref
	// Action is create, update, adopt, delete or release, as in the metric of writes.
	Action string
	// Before and After are the object as JSON, or nil where there is none. They hold a Secret's data.
	Before, After []byte
}

// Rehearsal runs the applier of the lanes against a member, with dry runs in place of its writes. It is safe
// for concurrent use.
type Rehearsal struct {
	watches *watches
	// Unseen says, for each kind that can't be listed, why. What would be pruned of it doesn't show.
	Unseen []string
}

// NewRehearsal watches the member until ctx ends. Unlike a lane, it waits for the whole census: nothing
// would come back for what was counted late.
func NewRehearsal(ctx context.Context, member member.Session, options Options) *Rehearsal {
	ws := newWatches(ctx, member, options, clock.RealClock{}, func(run func()) { go run() })
	ws.changed, ws.statusChanged, ws.recheck = func(model.SourceRef) {}, func(model.SourceRef) {}, func() {}
	kinds := slices.Clone(options.Kinds)
	for _, kind := range options.WorkloadKinds {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	failures := make([]string, len(kinds))
	var counting sync.WaitGroup
	for i, kind := range kinds {
		counting.Go(func() {
			if _, err := ws.watchIfHeld(ctx, kind); err != nil && !lacksKind(err) {
				failures[i] = fmt.Sprintf("its objects of kind %s can't be listed: %s", kind.Kind, member.Describe(err))
			}
		})
	}
	counting.Wait()
	for _, c := range []*census{ws.namespaces, ws.workloads} {
		c.begin.Do(func() { close(c.counted) })
	}
	return &Rehearsal{watches: ws, Unseen: slices.DeleteFunc(failures, func(failure string) bool { return failure == "" })}
}

// Try returns what a lane would do for a bundle if nothing were paused, in order, and what would be left
// undone. A problem with the reason Progressing means that the member gave no real answer. jobs are the
// source's records for the member, as in a Result.
func (r *Rehearsal) Try(ctx context.Context, desired *bundle.Bundle, jobs ...v1alpha1.JobRun) ([]Step, []model.Problem) {
	n := &notes{}
	t := attempt{
		bundle: desired, first: true, writer: n,
		paused:  func() bool { return false },
		confirm: func() error { return nil },
		jobs:    func() []v1alpha1.JobRun { return jobs },
		newer:   func([]bundle.Holder) []*bundle.Bundle { return nil },
	}
	problems := t.try(ctx, r.watches).problems
	if n.has(manifest.Ref{GroupKind: manifest.Namespace, Name: desired.Namespace}, remove) {
		problems = slices.DeleteFunc(problems, func(p model.Problem) bool { return p.Reason == v1alpha1.ReasonTerminating })
	}
	return n.steps, problems
}

// notes is the writer of a Rehearsal.
type notes struct {
	steps []Step
}

func (n *notes) has(object manifest.Ref, act action) bool {
	return slices.ContainsFunc(n.steps, func(s Step) bool { return s.Object == object && s.Action == string(act) })
}

// write returns nothing that a store would take in.
func (n *notes) write(ctx context.Context, target remote, object *bundle.Object, act action, live *observed) (*observed, error) {
	meta, step := metadataFor(object, act, live), Step{Object: object.Ref, Action: string(act)}
	applied := &observed{state: state{metadataDigest: object.MetadataDigest}}
	var err error
	if n.has(manifest.Ref{GroupKind: manifest.Namespace, Name: target.name.Namespace}, create) || n.has(object.Ref, remove) {
		// The member can't judge what rests on a step that was not taken.
		step.After, err = target.encode(meta, object.Content)
	} else if err = step.dryRun(ctx, target, meta, contentFor(object, live), live); err == nil {
		applied.metadataDigest, err = metadataDigestOf(step.After)
	}
	if err != nil {
		return nil, err
	}
	n.steps = append(n.steps, step)
	return applied, nil
}

func (n *notes) discard(ctx context.Context, target remote, act action, live *observed) (err error) {
	step := Step{Object: target.ref(), Action: string(act)}
	if act == release {
		err = step.dryRun(ctx, target, metav1.ObjectMeta{}, nil, live)
	} else {
		step.Before, err = target.getWhole(ctx)
	}
	if err == nil {
		n.steps = append(n.steps, step)
	}
	return err
}

func (*notes) remnant(context.Context, remote) (*observed, error) {
	return nil, nil
}

// dryRun fills in the object as it is, and as the member would make it.
func (s *Step) dryRun(ctx context.Context, target remote, meta metav1.ObjectMeta, content map[string]any, live *observed) error {
	body, err := target.encode(guarded(meta, live), content)
	if err != nil {
		return err
	}
	options := applyOptions()
	options.DryRun = []string{metav1.DryRunAll}
	if s.After, err = target.patchWhole(ctx, body, options); err == nil && live != nil {
		s.Before, err = target.getWhole(ctx)
	}
	return err
}

func metadataDigestOf(object []byte) (bundle.Digest, error) {
	var meta metav1.PartialObjectMetadata
	err := json.Unmarshal(object, &meta)
	return observe(&meta).metadataDigest, err
}
