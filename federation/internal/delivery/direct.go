package delivery

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// directLane applies bundles to a member whenever it has a session. The controller-manager has one for each Push
// member, and an agent has one for its own cluster.
type directLane struct {
	*BaseLane
	// applier belongs to the current session, and is nil while there is none. Workers and handlers of an earlier session
	// may still run, so they compare their own Applier with this one.
	applier *apply.Applier
	// kindUsers counts, for each kind, the entries and the running attempts that need its watch.
	kindUsers map[schema.GroupVersionKind]int
	// awaitsWorkloads is true from a call of RunsWorkload that had no answer until there is one.
	awaitsWorkloads bool
	// diagnoses has an entry for each workload that is not rolled out.
	diagnoses map[model.SourceRef]diagnosis
}

func newDirectLane(base *BaseLane) *directLane {
	return &directLane{
		BaseLane:  base,
		kindUsers: map[schema.GroupVersionKind]int{},
		diagnoses: map[model.SourceRef]diagnosis{},
	}
}

// Put implements Lane.
func (l *directLane) Put(order bundle.Order) model.Result {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	e, old := l.PutLocked(order)
	if e != old {
		if old != nil {
			l.addKindUsersLocked(old.Bundle, -1)
		}
		l.addKindUsersLocked(e.Bundle, 1)
		delete(l.diagnoses, order.Bundle.Source)
	}
	return e.Result
}

// Drop implements Lane.
func (l *directLane) Drop(source model.SourceRef) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	e := l.Entries[source]
	if e == nil {
		return
	}
	delete(l.Entries, source)
	delete(l.diagnoses, source)
	l.addKindUsersLocked(e.Bundle, -1)
	l.BackfillLocked(source) // a worker then stops the watches that only this source needed
}

// Freeze implements Lane. A direct lane has no stored bundle that it could keep in force.
func (l *directLane) Freeze(owner bundle.Owner, _ bool) {
	l.Drop(owner.Source)
}

// RunsWorkload implements Lane.
func (l *directLane) RunsWorkload(source model.SourceRef) (runs, known bool) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	if l.applier == nil {
		return false, false
	}
	runs, known = l.applier.Runs(source)
	if !known {
		l.awaitsWorkloads = true
	}
	return runs, known
}

// UpdateMember implements LaneDriver.
func (l *directLane) UpdateMember(old, current member.Handle) {
	if current.Session == nil {
		l.setSession(nil)
	}
	l.setPaused(current.Paused)
	if current.Session != nil && current.Session != old.Session {
		l.setSession(current.Session)
	}
}

// setPaused pauses or resumes the lane. A pause takes effect before the next write of any running attempt.
func (l *directLane) setPaused(paused bool) {
	l.Mu.Lock()
	resumed := l.Paused && !paused
	l.Paused = paused
	l.Mu.Unlock()
	if resumed {
		l.resync()
	}
}

// resync queues every source.
func (l *directLane) resync() {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	for source := range l.Entries {
		l.BackfillLocked(source)
	}
}

// setSession ends the current session without waiting for it, and starts the given one unless that is nil. A new
// session has new watches and no backoff, and processes every bundle.
func (l *directLane) setSession(session member.Session) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	if l.applier != nil {
		for source := range l.Entries {
			l.updateJobsLocked(l.applier, source) // a Job that was just created may be gone by the next session
		}
	}
	l.StopLocked()
	l.applier = nil
	if session == nil {
		return
	}

	for source, e := range l.Entries {
		e.attemptedInSession = false
		if e.Result.Health != nil {
			e.Result.Health = nil
			l.notifyResultChanged(source)
		}
	}
	ctx := l.StartLocked()
	applier := l.newApplierLocked(ctx, session)
	l.applier = applier
	// All workers wait for the session's turn to start, and the first one that finishes an attempt ends that turn.
	awaitTurn := sync.OnceValue(func() func() { return l.dispatcher.sessionStarts.acquire(ctx) })
	l.RunWorkersLocked(ctx, func(ctx context.Context, source model.SourceRef) error {
		endTurn := awaitTurn()
		defer endTurn()
		return l.sync(ctx, applier, source)
	})
}

func (l *directLane) newApplierLocked(ctx context.Context, session member.Session) (applier *apply.Applier) {
	d, queue := l.dispatcher, l.Queue
	return apply.New(ctx, apply.Options{
		Session:          session,
		Member:           l.Member,
		Policy:           d.policy,
		ErrorGracePeriod: d.errorGracePeriod,
		Clock:            d.clock,
		Go:               d.running.Go,
		Handlers: apply.Handlers{
			Changed: func(source model.SourceRef) {
				l.updateJobs(applier, source)
				queue.Deliver(source)
			},
			HealthChanged:       func(source model.SourceRef) { l.onHealthChanged(applier, source) },
			Resync:              l.resync,
			WorkloadsDiscovered: func() { l.onWorkloadsDiscovered(applier) },
		},
	})
}

// onHealthChanged updates a source's result from the cache. It makes an attempt only if something may have waited for
// that: a prune, the next step of a release, or the replacement of a Job.
func (l *directLane) onHealthChanged(applier *apply.Applier, source model.SourceRef) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	e := l.Entries[source]
	if e == nil || l.applier != applier {
		return
	}
	if hasWaitingPrune(e.Result.Stale) || len(e.Result.Problems) > 0 || e.Bundle.HasSteps() && !e.Result.Settled {
		l.Queue.Deliver(source)
	}
	l.hastenDiagnosisLocked(source)
	before := e.Result
	l.evaluateLocked(e)
	if !e.Result.Equal(before) {
		l.notifyResultChanged(source)
	}
}

// onWorkloadsDiscovered resumes everything that has waited to learn which workloads the member runs.
func (l *directLane) onWorkloadsDiscovered(applier *apply.Applier) {
	l.Mu.Lock()
	defer l.Mu.Unlock()
	if l.applier != applier {
		return
	}
	if l.awaitsWorkloads {
		l.awaitsWorkloads = false
		l.NotifyWorkloadsKnown()
	}
	for source, e := range l.Entries {
		if e.findWorkloads {
			l.BackfillLocked(source)
		}
	}
}

func (l *directLane) addKindUsersLocked(b *bundle.Bundle, delta int) {
	for _, kind := range b.Kinds {
		l.kindUsers[kind] += delta
		if l.kindUsers[kind] == 0 {
			delete(l.kindUsers, kind)
		}
	}
}

func (l *directLane) stopIdleWatchesLocked(applier *apply.Applier) {
	applier.StopIdleWatches(func(kind schema.GroupVersionKind) bool { return l.kindUsers[kind] != 0 })
}
