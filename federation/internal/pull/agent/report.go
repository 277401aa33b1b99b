package agent

import (
	"context"
	"encoding/json"
	"time"

	"github.com/golang/glog"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	reportTimeout = 30 * time.Second
	// reportRetry is the longest that a status waits after a failure, whatever the length of the outage.
	reportRetry = 10 * time.Second
)

// report writes a Work's status if it has changed.
func (f *follower) report(ctx context.Context, name string) error {
	work := f.work(name)
	if work == nil {
		return nil
	}
	status, due := f.statusOf(work)
	if !due {
		return nil
	}
	// Generations start anew in a Work that was recreated, so the status must not land on one.
	patch, err := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": work.UID},
		{"op": "add", "path": "/status", "value": status},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	written, err := f.leader.Atoll.Works(work.Namespace).Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager}, "status")
	if err != nil {
		glog.V(1).Infof("Work %s: writing its status: %v; will retry", name, err)
		f.reports.DeliverAfter(name, reportRetry)
		return err
	}
	f.works.Wrote(written)
	return nil
}

// statusOf returns a Work's wished status, and whether that is worth a write. That the agent has begun is
// not, and neither is the end of a question.
func (f *follower) statusOf(work *v1alpha1.Work) (status v1alpha1.WorkStatus, due bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.records[work.Name]
	if r == nil || r.uid != work.UID || r.generation != work.Generation {
		return status, false
	}
	stored := work.Status
	desired, result := f.lane.Get(r.source)
	if desired == nil {
		if result.Jobs = work.Spec.Jobs; stored.ClusterID == f.leader.Terms.ClusterID {
			result.Jobs = stored.Jobs
		}
	}
	if result.HealthUnverified && stored.ObservedGeneration == r.generation {
		result.Health = stored.Health
	}
	found := f.found(r, work, result)
	if r.fault != nil {
		result = model.Result{Settled: true, Jobs: result.Jobs, Problems: []model.Problem{
			{Object: "Work/" + work.Name, Reason: v1alpha1.ReasonApplyFailed, Message: text.Message(r.fault.Error())},
		}}
	}
	status = v1alpha1.WorkStatus{
		ObservedGeneration: r.generation, ClusterID: f.leader.Terms.ClusterID,
		Settled: result.Settled, Problems: delivery.WorkProblems(result), Acts: r.acts,
		Health: result.Health, Jobs: delivery.WorkJobs(result), Found: found,
	}
	if r.question != nil {
		status.Question = r.question.id
	} else if stored.Question = ""; !result.Settled && len(result.Problems) == 0 {
		return status, false
	}
	return status, !equality.Semantic.DeepEqual(status, stored)
}
