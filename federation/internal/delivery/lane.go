package delivery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/deliverer"
)

// Lane holds all bundles for one member, and delivers them. Its bundles and results survive the member's outages. A
// member that is rebuilt gets a new Lane. No method blocks.
type Lane interface {
	// Put makes the order's bundle the desired state of its source, and returns the current result. It changes nothing
	// if the lane already has the same order.
	Put(bundle.Order) model.Result
	// Drop forgets a source. The objects that were delivered for it stay in the member.
	Drop(model.SourceRef)
	// Freeze is like Drop, for a source that still exists but whose last valid bundle is unknown, as after a restart.
	// A Work that contains that bundle stays in force, and is paused and resumed with the source.
	Freeze(owner bundle.Owner, paused bool)
	// Get returns a source's bundle and its result. The bundle is nil if the lane doesn't have the source.
	Get(model.SourceRef) (*bundle.Bundle, model.Result)
	// RunsWorkload reports whether the member runs objects of a workload with that name, whatever its UID. Copies,
	// PersistentVolumeClaims, and objects that are terminating or evicted don't count. If the answer is not known yet,
	// the Listener of workloads gets MembersChanged once it is.
	RunsWorkload(model.SourceRef) (runs, known bool)
	// Retry processes a source again now, regardless of its backoff.
	Retry(model.SourceRef)
	// LastResponse returns when a bundle last settled. It distinguishes a busy lane from one that is stuck.
	LastResponse() time.Time
}

// LaneDriver is a Lane as its Dispatcher sees it. An implementation embeds a *BaseLane.
type LaneDriver interface {
	Lane
	// UpdateMember applies a change of the member. If the lane can no longer work, it stops, without waiting for its
	// workers.
	UpdateMember(old, current member.Handle)

	base() *BaseLane
}

// ErrRetry is returned by a lane's worker to have its source processed again after a backoff.
var ErrRetry = errors.New("the bundle is not in sync")

// BaseLane is what all lanes have in common: the bundles, their results, and the queue of sources to process.
type BaseLane struct {
	// Member is the member's name.
	Member     string
	dispatcher *Dispatcher
	metrics    laneMetrics

	// Mu guards the fields below, all entries, and the state of the embedding lane. It is never held during a request.
	// Methods whose names end in Locked must be called with it held.
	Mu      sync.Mutex
	Entries map[model.SourceRef]*Entry
	// Paused is true if the member or the whole fleet is paused.
	Paused bool
	// Queue and cancel are nil while the lane is stopped.
	Queue        *deliverer.Deliverer[model.SourceRef]
	cancel       context.CancelFunc
	lastResponse time.Time
}

// Entry is one order in one lane. A changed order gets a new Entry, so a worker can detect that its order is outdated
// by comparing pointers. It is kept small, since a large fleet has a million of them.
type Entry struct {
	Bundle *bundle.Bundle
	// putAt is when the order arrived, and copiesChangedAt when the bundle's copies last changed. Both are given as the
	// Dispatcher's uptime.
	putAt           time.Duration
	copiesChangedAt time.Duration
	progress
	Paused bool
	Urgent bool
	// Awaited is true once a lane has had to wait for an agent to report on this bundle. It distinguishes a real change
	// from a bundle that was already delivered before a restart.
	Awaited bool
	// findWorkloads is true until Order.FindWorkloads has been answered.
	findWorkloads bool
}

// NewBaseLane returns a stopped, empty lane for a member.
func (d *Dispatcher) NewBaseLane(member string) *BaseLane {
	return &BaseLane{
		Member:     member,
		dispatcher: d,
		metrics:    d.metrics.forMember(member),
		Entries:    map[model.SourceRef]*Entry{},
	}
}

func (l *BaseLane) base() *BaseLane { return l }

// PutLocked stores an order and queues its source. It returns the order's entry and the previous one, which may be nil.
// They are the same if the order changes nothing.
func (l *BaseLane) PutLocked(order bundle.Order) (e, old *Entry) {
	source := order.Bundle.Source
	old = l.Entries[source]
	sameBundle := old != nil && old.Bundle.Equal(order.Bundle)
	if sameBundle && old.Paused == order.Paused {
		old.Bundle = order.Bundle // all lanes then share the latest instance, and the older one can be freed
		return old, old
	}

	now := l.dispatcher.uptime()
	e = &Entry{Bundle: order.Bundle, Paused: order.Paused, Urgent: order.Urgent, putAt: now, copiesChangedAt: now}
	if old != nil {
		e.inherit(old, sameBundle)
	} else {
		e.findWorkloads = order.FindWorkloads
		if order.Previous != nil {
			e.progress = resumeProgress(*order.Previous, l.dispatcher.clock.Now())
		}
		if order.Previous != nil && order.Previous.Settled {
			e.copiesChangedAt = -1 // before this process started
		}
	}
	l.Entries[source] = e

	if l.Queue == nil {
		return e, old
	}
	switch {
	case order.Urgent && old == nil:
		l.Queue.DeliverNew(source)
	case order.Urgent:
		l.Queue.Deliver(source)
	default:
		l.Queue.Backfill(source)
	}
	return e, old
}

// inherit copies what remains valid from the entry that e replaces.
func (e *Entry) inherit(old *Entry, sameBundle bool) {
	e.findWorkloads = old.findWorkloads
	if sameBundle && !old.Result.HasProblem(v1alpha1.ReasonPaused) {
		e.progress = old.progress
	} else {
		e.sourceKnown = old.sourceKnown
		e.Result = model.Result{Jobs: old.Result.Jobs, FoundWorkloads: old.Result.FoundWorkloads}
	}
	if sameBundle || !hasChangedCopy(e.Bundle, old.Bundle) {
		e.copiesChangedAt = old.copiesChangedAt
	}
}

// hasChangedCopy reports whether a bundle has a copy that the old bundle lacks, or has with other content.
func hasChangedCopy(b, old *bundle.Bundle) bool {
	return slices.ContainsFunc(b.Objects, func(o bundle.Object) bool {
		if o.Origin == "" {
			return false
		}
		before := old.Find(o.Ref)
		return before == nil || before.MetadataDigest != o.MetadataDigest
	})
}

// Get implements Lane.
func (l *BaseLane) Get(source model.SourceRef) (*bundle.Bundle, model.Result) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	if e := l.Entries[source]; e != nil {
		return e.Bundle, e.Result
	}
	return nil, model.Result{}
}

// Retry implements Lane.
func (l *BaseLane) Retry(source model.SourceRef) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	if l.Queue != nil {
		l.Queue.Deliver(source)
	}
}

// LastResponse implements Lane.
func (l *BaseLane) LastResponse() time.Time {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	return l.lastResponse
}

// BackfillLocked queues a source with low priority, unless the lane is stopped.
func (l *BaseLane) BackfillLocked(source model.SourceRef) {
	if l.Queue != nil {
		l.Queue.Backfill(source)
	}
}

// IsHeldBackLocked reports whether nothing may be written for an entry: it is paused, or has been replaced or dropped.
func (l *BaseLane) IsHeldBackLocked(e *Entry) bool {
	return l.Paused || e.Paused || l.Entries[e.Bundle.Source] != e
}

// StartLocked creates a new queue that has every source and no backoff. It returns a context for RunWorkersLocked,
// which StopLocked ends.
func (l *BaseLane) StartLocked() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	l.cancel = cancel
	l.Queue = deliverer.New[model.SourceRef](l.dispatcher.clock)
	for source, e := range l.Entries {
		if e.retry != nil {
			e.retry.failingSince = time.Time{}
		}
		l.Queue.Backfill(source)
	}
	return ctx
}

// RunWorkersLocked starts the workers that process the queue until ctx ends.
func (l *BaseLane) RunWorkersLocked(ctx context.Context, process func(context.Context, model.SourceRef) error) {
	d, queue := l.dispatcher, l.Queue
	d.running.Go(func() { queue.RunIn(ctx, &d.pool, d.cfg.MemberWorkers, process) })
}

// StopLocked stops the lane, without waiting for its workers.
func (l *BaseLane) StopLocked() {
	if l.cancel != nil {
		l.cancel()
		l.cancel = nil
		l.Queue = nil
	}
}

func (l *BaseLane) queueDepth() int {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	if l.Queue == nil {
		return 0
	}
	return l.Queue.Len()
}

// Listener returns the Listener for a source, or nil if its kind has none.
func (l *BaseLane) Listener(source model.SourceRef) Listener {
	return l.dispatcher.listenerFor(source.Kind())
}

// NotifyWorkloadsKnown notifies the Listener of workloads that RunsWorkload has an answer that it lacked before.
func (l *BaseLane) NotifyWorkloadsKnown() {
	if listener := l.dispatcher.listenerFor(model.KindWorkload); listener != nil {
		listener.MembersChanged()
	}
}

// ConfirmDelete asks the Listener of a bundle's source whether this lane may delete for it. Mu must not be held.
func (l *BaseLane) ConfirmDelete(ctx context.Context, b *bundle.Bundle) error {
	slot, found := l.dispatcher.slot(l.Member)
	if !found || slot.lane.base() != l {
		return errors.New("the member has left")
	}
	ctx, cancel := context.WithTimeout(ctx, apply.RequestTimeout)
	defer cancel()
	return l.Listener(b.Source).ConfirmDelete(ctx, b, slot.Member)
}

// RecordReportLocked stores a result that an agent has reported for an entry.
func (l *BaseLane) RecordReportLocked(e *Entry, result model.Result) {
	if result.Settled {
		l.lastResponse = l.dispatcher.clock.Now()
	}
	if result.Synced() && !e.converged && e.Awaited {
		l.observeDuration(e)
	}
	e.Attempted = true
	e.converged = e.converged || result.Synced()
	l.setResultLocked(e, result)
}

// RecordFailureLocked stores the problem that keeps an entry's bundle from reaching its agent. A transient problem
// replaces a settled result only after the error grace period. It reports whether the result has changed.
func (l *BaseLane) RecordFailureLocked(e *Entry, problem model.Problem) (changed bool) {
	result := model.Result{Settled: true, Problems: []model.Problem{problem}}
	if isTransient(problem) {
		if e.retry == nil {
			e.retry = &retryState{}
		}
		result = e.retry.resultWhileFailing(e.Result, result, l.dispatcher.errorGracePeriod, l.dispatcher.clock.Now())
	}
	result.Jobs = e.Result.Jobs
	return l.setResultLocked(e, result)
}

// ClearFailure ends the error grace period that RecordFailureLocked has started. The lane's Mu must be held.
func (e *Entry) ClearFailure() {
	e.retry = nil
}

func (l *BaseLane) setResultLocked(e *Entry, result model.Result) (changed bool) {
	if result.Equal(e.Result) {
		return false
	}
	if !slices.Equal(result.Problems, e.Result.Problems) {
		l.metrics.countProblems(result.Problems)
	}
	e.Result = result
	l.notifyResultChanged(e.Bundle.Source)
	return true
}

func (l *BaseLane) notifyResultChanged(source model.SourceRef) {
	l.Listener(source).ResultChanged(source)
}

func (l *BaseLane) observeDuration(e *Entry) {
	l.metrics.duration.Observe((l.dispatcher.uptime() - e.putAt).Seconds())
}
