package agent

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/golang/glog"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	statusTimeout = 30 * time.Second
	// maxStatusRetryDelay bounds the wait after a failed write, however long the host's outage has lasted.
	maxStatusRetryDelay = 10 * time.Second

	// maxActs is the schema's limit for status.acts.
	maxActs = 20
	// actDelay lets an act be written together with the result that follows it.
	actDelay = 250 * time.Millisecond
)

// syncStatus writes a Work's status if it has changed.
func (f *follower) syncStatus(ctx context.Context, name string) error {
	work := f.getWork(name)
	if work == nil {
		return nil
	}
	status, needsWrite := f.desiredStatus(work)
	if !needsWrite {
		return nil
	}
	// A recreated Work counts its generations from 1 again, so the status must not be written to one.
	patch, err := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": work.UID},
		{"op": "add", "path": "/status", "value": status},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	options := metav1.PatchOptions{FieldManager: v1alpha1.FieldManager}
	written, err := f.leader.Atoll.Works(work.Namespace).Patch(ctx, name, types.JSONPatchType, patch, options, "status")
	if err != nil {
		glog.V(1).Infof("Work %s: writing its status: %v; will retry", name, err)
		f.statusQueue.DeliverAfter(name, maxStatusRetryDelay)
		return err
	}
	f.works.Wrote(written)
	return nil
}

// desiredStatus returns the status that a Work should have, and whether it is worth a write. It is not if it would
// only say that the agent has started on the Work, or that a confirmation request is over.
func (f *follower) desiredStatus(work *v1alpha1.Work) (status v1alpha1.WorkStatus, needsWrite bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.records[work.Name]
	if r == nil || r.uid != work.UID || r.generation != work.Generation {
		return status, false
	}
	stored := work.Status
	desired, result := f.lane.Get(r.source)
	if desired == nil {
		// No generation of the Work could be decoded. The Job records must survive that.
		result.Jobs = work.Spec.Jobs
		if f.hasOwnStatus(work) {
			result.Jobs = stored.Jobs
		}
	}
	if result.HealthUnverified && stored.ObservedGeneration == r.generation {
		result.Health = stored.Health
	}
	found := f.updateFoundWorkloadsLocked(r, work, result)
	if r.decodeErr != nil {
		problem := model.Problem{
			Object:  "Work/" + work.Name,
			Reason:  v1alpha1.ReasonApplyFailed,
			Message: text.Message(r.decodeErr.Error()),
			// Without a report on the namespace, it is not known to be ready for workloads.
			ProblemDetails: v1alpha1.ProblemDetails{Blocking: !r.source.IsNamespace() || desired == nil},
		}
		result = model.Result{Settled: true, Jobs: result.Jobs, Problems: []model.Problem{problem}}
	}

	status = v1alpha1.WorkStatus{
		ObservedGeneration: r.generation,
		ClusterID:          f.leader.AgentConfig.ClusterID,
		Settled:            result.Settled,
		Problems:           bundle.WorkProblems(result),
		Stale:              result.Stale,
		LeftClaims:         result.LeftClaims,
		Acts:               r.acts,
		Health:             result.Health,
		Jobs:               bundle.WorkJobs(result),
		Found:              found,
	}
	switch {
	case r.request != nil:
		status.Question = r.request.id
	case !result.Settled && len(result.Problems) == 0:
		return status, false
	default:
		stored.Question = ""
	}
	return status, !equality.Semantic.DeepEqual(status, stored)
}

// Acted implements delivery.Listener. It adds the act to the status of the source's Work. The host turns it into an event.
func (f *follower) Acted(source model.SourceRef, _ string, act v1alpha1.WorkAct) {
	glog.Infof("%s %q for %s", act.Action, act.Object, source)
	name := bundle.WorkName(source)
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.records[name]
	if r == nil {
		return
	}
	act.Serial = 1
	if len(r.acts) > 0 {
		act.Serial += r.acts[len(r.acts)-1].Serial
	}
	// The slice is shared with cached Works, so it is copied.
	kept := r.acts[max(0, len(r.acts)+1-maxActs):]
	r.acts = append(slices.Clip(kept), act)
	f.statusQueue.DeliverAfter(name, actDelay)
}
