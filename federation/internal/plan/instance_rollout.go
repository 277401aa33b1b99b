package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
	"github.com/atoll-federation/atoll/util/text"
)

const messageAwaitsStage = "it starts when the rollout reaches the member"

// stageRevisions makes w.revision the one that all members are to end up with.
func (w *instancePlanner) stageRevisions(specErr *render.SpecError, hasInstances bool) {
	if !w.in.confirming {
		w.revision.TrimCache(len(w.in.Members))
	}
	w.stage(specErr, hasInstances)
	w.contents.begin(&w.State.workload.contents, w.revision)
	if w.staged == nil {
		return
	}
	if w.staged.stored.TargetRevision == "" && w.runsAlready() {
		w.staged.stored = rollout.Completed(w.staged.latest.Name)
	}
	intended, _ := w.renderStaged(w.staged.intended().Name) // the members report the error
	w.revision = cmp.Or(intended, w.revision)
}

// runsAlready reports whether a member runs a source that has no stored revision, as after a restore of the host. It gives
// the members a while to respond.
func (w *instancePlanner) runsAlready() bool {
	deadline := slices.MaxFunc([]time.Time{w.source.CreationTimestamp.Time, w.in.ProcessStart}, time.Time.Compare).
		Add(firstSchedulingWait)
	for index, member := range w.in.Members {
		if !w.revision.Placement.Matches(member) {
			continue
		}
		runs, known := w.in.Lane(index).RunsWorkload(w.source.Ref)
		if runs {
			w.awaitsMembers = false
			return true
		}
		if !known && mayRespondSoon(member) && w.in.Now.Before(deadline) {
			w.awaitsMembers = true
			w.requeueAt(deadline)
		}
	}
	return false
}

// renderStaged renders the spec that is in force with the content of a staged revision.
func (w *instancePlanner) renderStaged(name string) (*render.Workload, error) {
	inForce := w.State.workload.revisions.current
	if name == w.staged.latest.Name {
		return inForce, nil
	}
	content := w.staged.get(name)
	if content == nil {
		return nil, missingRevision(name)
	}
	return w.contents.get(name, func() (*render.Workload, error) {
		return w.withContent(inForce, content)
	})
}

// assignRevision sets the revision that an instance gets, or else why it gets none.
func (w *instancePlanner) assignRevision(i *instance) {
	i.revision = w.revision
	if w.staged == nil {
		return
	}
	i.assignment = w.staged.assignmentOf(*i.member)
	if i.assignment.Revision == "" {
		i.revision = nil
		i.problem = &model.Problem{Reason: v1alpha1.ReasonProgressing, Message: messageAwaitsStage}
		return
	}
	var err error
	i.revision, err = w.renderStaged(i.assignment.Revision)
	if err == nil && i.role == failover.Run && w.revision.Placement.Matches(*i.member) {
		err = i.revision.CheckOverrides(*i.member)
	}
	if err != nil {
		i.revision = nil
		i.problem = unusableRevision(err)
	}
}

func unusableRevision(err error) *model.Problem {
	return &model.Problem{
		Reason:  v1alpha1.ReasonApplyFailed,
		Message: text.Message("the member keeps what it has, since its revision in the rollout can't be used: " + err.Error()),
	}
}

// rolloutMember returns what a rollout needs to know about the instance. entry is its next status, or nil.
func (i *instance) rolloutMember(entry *v1alpha1.WorkloadCluster) rollout.Member {
	m := rollout.Member{Member: *i.member, Health: v1alpha1.HealthUnknown}
	if entry == nil || i.excluded {
		return m
	}
	m.Placed = true
	m.Paused = m.Paused || i.namespace.blockedBy != ""
	m.Message = entry.Message
	m.IsReplacement = entry.Replaces != ""
	if (entry.Incoming || m.IsReplacement) && entry.PickedAt != nil {
		m.AddedAt = entry.PickedAt.Time
	}
	switch {
	case i.role != failover.Run:
		return m
	case i.problem != nil:
		m.Health = v1alpha1.HealthUnhealthy
		m.Message = i.problem.Message
	case i.result.Health != nil && entry.Health == v1alpha1.HealthHealthy && !i.result.Synced():
		m.Health = v1alpha1.HealthDegraded
	case i.result.Health != nil:
		m.Health = entry.Health
	case i.result.Settled && len(i.result.Problems) > 0:
		m.Health = v1alpha1.HealthUnhealthy // its objects can't be watched
	}
	if len(i.result.Problems) > 0 {
		m.Message = describeProblem(i.result.Problems[0])
	}
	return m
}
