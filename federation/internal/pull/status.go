package pull

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// Each change of a result costs its source a status write. So the rate of an agent's reports is limited, except for the
// first report on each bundle, which a change on the host has asked for.
const (
	reportsPerSecond = 50
	reportBurst      = 500
)

// statusIsCurrent reports whether a Work's status is about its current spec, in this lane's cluster.
func (l *workLane) statusIsCurrent(work *cachedWork) bool {
	return work.status.ObservedGeneration == work.generation && work.status.ClusterID == l.clusterID
}

// readStatus updates an entry from the status of the Work that contains its bundle.
func (l *workLane) readStatus(e *delivery.Entry, record *workRecord, work *cachedWork) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	source := e.Bundle.Source
	if l.Entries[source] != e || l.Queue == nil {
		return
	}
	var lastAct int64
	for _, act := range work.status.Acts {
		lastAct = max(lastAct, act.Serial)
	}
	if record.workUID != work.uid {
		// This is the first look at the Work. An earlier controller-manager has already published its acts.
		record.workUID = work.uid
		record.lastAct = lastAct
	}

	result := l.resultLocked(e, record, work)
	e.ClearFailure()
	e.Awaited = e.Awaited || !l.statusIsCurrent(work)
	if result.Equal(e.Result) && lastAct == record.lastAct {
		record.writeFailed = false
		return
	}
	if e.Attempted && !l.reportLimiter.TryAccept() {
		l.Queue.DeliverAfter(source, time.Second)
		return
	}
	l.publishActs(source, work.status.Acts, record.lastAct)
	record.lastAct = lastAct
	record.writeFailed = false
	l.RecordReportLocked(e, result)
}

// resultLocked returns an entry's result according to its Work. Until the status is current, the last result remains
// valid, without its health.
func (l *workLane) resultLocked(e *delivery.Entry, record *workRecord, work *cachedWork) model.Result {
	current := l.statusIsCurrent(work)
	result := e.Result
	if current {
		result = bundle.ResultFromWork(work.status)
	} else if record.writeFailed {
		result = model.Result{Jobs: result.Jobs}
	}
	result.HealthUnverified = false

	// An agent that follows another host no longer updates the health that it has reported to this one.
	traits := apply.TraitsOf(e.Bundle.Source)
	if !traits.ReportsHealth || !current || l.election.FollowsOtherHost() || e.Bundle.IsRemoval() {
		result.Health = nil
	}
	if !traits.RecordsJobs {
		result.Jobs = nil
	}
	return result
}

// publishActs notifies the source's Listener of the acts whose serial number is greater than after.
func (l *workLane) publishActs(source model.SourceRef, acts []v1alpha1.WorkAct, after int64) {
	listener := l.Listener(source)
	for _, act := range acts {
		if act.Serial > after {
			listener.Acted(source, l.Member, bundle.SanitizeAct(act))
		}
	}
}

// recordWriteError records that an entry's bundle is not in its Work. It returns an error if a retry can help.
func (l *workLane) recordWriteError(ctx context.Context, e *delivery.Entry, record *workRecord, err error) error {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	source := e.Bundle.Source
	if errors.Is(ctx.Err(), context.Canceled) || l.Entries[source] != e {
		return nil
	}
	problem := model.Problem{
		Object:  "Work/" + bundle.WorkName(source),
		Reason:  apply.ReasonFor(err),
		Message: text.Message("it can't be written on the host: " + err.Error()),
	}
	problem.Blocking = !source.IsNamespace() || !l.isReadyForWorkloads(source)
	switch {
	case errors.Is(err, bundle.ErrTooLarge), errors.Is(err, bundle.ErrAgentTooOld):
		problem.Reason = v1alpha1.ReasonApplyFailed
		problem.Message = text.Message(err.Error())
		err = nil
	case errors.Is(err, errRewriteDelayed):
		problem.Reason = v1alpha1.ReasonFieldConflict
		problem.Message = err.Error()
		err = nil
	case apierrors.IsNotFound(err):
		problem.Reason = v1alpha1.ReasonProgressing // the cache is behind
	}
	if l.RecordFailureLocked(e, problem) {
		record.writeFailed = true
	}
	return err
}

// isReadyForWorkloads reports whether the agent's last report on a namespace, for any generation, blocks nothing.
func (l *workLane) isReadyForWorkloads(namespace model.SourceRef) bool {
	work := l.cache.works.Get(l.namespace, bundle.WorkName(namespace))
	if work == nil || work.status.ClusterID != l.clusterID || !work.status.Settled {
		return false
	}
	return !slices.ContainsFunc(work.status.Problems, func(p v1alpha1.WorkProblem) bool { return p.Blocking })
}

// respondToConfirmationRequest lets an agent know whether it may delete for a bundle, if it has asked.
func (l *workLane) respondToConfirmationRequest(
	ctx context.Context, e *delivery.Entry, b *bundle.Bundle, work *cachedWork,
) error {
	if !l.statusIsCurrent(work) || !work.needsConfirmation() {
		return nil
	}
	response := bundle.Confirmation{RequestID: work.status.Question, Refusal: bundle.CheckRequest(work.status.Question, b)}
	if response.Refusal == nil {
		response.Refusal = l.ConfirmDelete(ctx, b)
	}
	if response.Refusal == nil && !l.mayOrderDelete(e) {
		response.Refusal = errors.New("it is paused or has changed, or the agent doesn't follow this host")
	}
	patch := map[string]any{"metadata": map[string]any{"annotations": response.Annotations()}}
	_, err := l.patchWork(ctx, bundle.WorkName(b.Source), types.MergePatchType, patch)
	return err
}

func (l *workLane) mayOrderDelete(e *delivery.Entry) bool {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	return !l.IsHeldBackLocked(e) && l.election == model.Elected
}

// RunsWorkload implements delivery.Lane. A workload runs in the member if it has a Work with objects, or if the agent
// has found it in its namespace.
func (l *workLane) RunsWorkload(source model.SourceRef) (runs, known bool) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	work := l.cache.works.Get(l.namespace, bundle.WorkName(source))
	if work != nil && work.source == source && work.runsObjects {
		return true, true
	}
	if source.IsAddon() {
		return false, l.cache.hasListedWorks()
	}
	namespace := model.NamespaceRef(source.Namespace())
	found, known := l.foundWorkloadsLocked(namespace)
	if !known && !l.awaitedFinds[namespace] {
		l.awaitedFinds[namespace] = true
		l.BackfillLocked(namespace)
	}
	_, name := source.Workload()
	return slices.Contains(found, name), known
}

// foundWorkloadsLocked returns the workloads that the agent has found in a namespace. They are unknown while the lane
// waits for the agent's report on that namespace.
func (l *workLane) foundWorkloadsLocked(namespace model.SourceRef) (names []string, known bool) {
	if !l.cache.hasListedWorks() {
		return nil, false
	}
	work := l.cache.works.Get(l.namespace, bundle.WorkName(namespace))
	if work != nil && work.status.ClusterID == l.clusterID {
		return work.status.Found, work.status.Settled || len(work.status.Found) > 0
	}
	// The Work has no report. None is expected if the namespace is not placed here, has failed, or the agent follows
	// another host. A result that is in sync must be from before a restart, and says nothing about workloads.
	e := l.Entries[namespace]
	return nil, e == nil || e.Result.Settled && !e.Result.Synced() || l.election.FollowsOtherHost()
}

// notifyIfWorkloadsFound notifies the Listener of workloads if it waits for a namespace whose workloads are now known.
// It returns true if the namespace must be retried, because no event would queue it again.
func (l *workLane) notifyIfWorkloadsFound(namespace model.SourceRef) (retry bool) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	if !l.awaitedFinds[namespace] {
		return false
	}
	if _, known := l.foundWorkloadsLocked(namespace); known {
		delete(l.awaitedFinds, namespace)
		l.NotifyWorkloadsKnown()
	}
	return !l.cache.hasListedWorks()
}
