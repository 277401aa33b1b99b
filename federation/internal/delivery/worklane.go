package delivery

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Each change of a result costs its source a status write, so an agent gets only so many a second that no
// change on the host has asked for.
const newsPerSecond, newsBurst = 50, 500

// workLane is the lane of a Pull member. It keeps a Work for each bundle, whether the agent is up or not, and
// reads the results from their statuses.
type workLane struct {
	entries
	works                *works
	namespace, clusterID string
	writes               flowcontrol.RateLimiter
	news                 flowcontrol.PassiveRateLimiter
	written              prometheus.Counter

	election model.Election
	// byName has the sources of the entries, and those that were dropped and still have a Work. A Work is
	// deleted only for a Drop, since its source may be one that has yet to be looked at.
	byName map[string]*workRecord
	// asked has the sources of the namespaces in which Holds had no answer.
	asked map[model.SourceRef]bool
}

// workRecord outlasts a source's entries. The lane's lock guards it.
type workRecord struct {
	source model.SourceRef
	// acts is the serial of the last act that was told of, in the Work whose UID is work.
	work types.UID
	acts int64
	// unwritten is set while the entry's result is about the Work itself, and not from it.
	unwritten bool
	// frozen counts while the source has no entry.
	frozen frozen
}

// frozen names the source whose Work is to stay. It is zero for one that was dropped.
type frozen struct {
	sourceUID types.UID
	paused    bool
}

func newWorkLane(m member.Handle, d *Dispatcher) *workLane {
	return &workLane{
		entries: newEntries(m.Name, d), works: d.works, namespace: v1alpha1.MemberNamespace(m.Name), clusterID: m.ClusterID,
		writes:  flowcontrol.NewTokenBucketRateLimiter(d.works.QPS, d.works.Burst),
		news:    flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(newsPerSecond, newsBurst, d.clock),
		written: d.metrics.works.WithLabelValues(m.Name),
		byName:  map[string]*workRecord{},
		asked:   map[model.SourceRef]bool{},
	}
}

func (l *workLane) Put(o bundle.Order) model.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, old := l.put(o)
	if old == nil {
		l.remember(o.Bundle.Source)
	}
	return e.result
}

func (l *workLane) Drop(source model.SourceRef) {
	l.drop(source, frozen{})
}

func (l *workLane) Freeze(owner bundle.Owner, paused bool) {
	l.drop(owner.Source, frozen{owner.SourceUID, paused})
}

func (l *workLane) drop(source model.SourceRef, f frozen) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bySource[source] == nil && l.works.sourceOf(l.namespace, bundle.WorkName(source)) == "" {
		return
	}
	delete(l.bySource, source)
	l.remember(source).frozen = f
	if l.queue != nil {
		l.queue.Backfill(source)
	}
}

// remember needs the lock held.
func (l *workLane) remember(source model.SourceRef) *workRecord {
	name := bundle.WorkName(source)
	if l.byName[name] == nil {
		l.byName[name] = &workRecord{source: source}
	}
	return l.byName[name]
}

// workChanged lets new bundles overtake the agent's reports, but not its questions, whose answers go stale.
func (l *workLane) workChanged(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue == nil {
		return
	}
	if r, work := l.byName[name], l.works.specs.Get(l.namespace, name); r != nil && work != nil && work.asks() {
		l.queue.Deliver(r.source)
	} else {
		l.enqueue(name)
	}
}

// enqueue needs the lock held, and a queue.
func (l *workLane) enqueue(name string) {
	if r := l.byName[name]; r != nil {
		l.queue.Backfill(r.source)
	} else if source := l.works.sourceOf(l.namespace, name); source != "" {
		l.queue.Backfill(source)
	}
}

func (l *workLane) follow(was, is member.Handle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.election, l.paused = is.Election, is.Paused
	switch {
	case !is.WorksAllowed:
		l.stop()
		return
	case l.queue == nil:
		ctx := l.start()
		queue := l.queue
		l.dispatcher.sessions.Go(func() { queue.RunIn(ctx, &l.dispatcher.pool, l.dispatcher.options.Workers, l.deliver) })
		l.works.need()
	case was.Election == is.Election && was.Paused == is.Paused:
		return
	}
	for _, r := range l.byName {
		l.queue.Backfill(r.source)
	}
	for source := range l.asked {
		l.queue.Backfill(source)
	}
	for _, name := range slices.Concat(l.works.specs.Names(l.namespace), l.works.copies.Names(l.namespace)) {
		l.enqueue(name)
	}
}

func (l *workLane) deliver(ctx context.Context, source model.SourceRef) error {
	err := l.exchange(ctx, source)
	if l.tellIfFound(source) {
		return errRetry
	}
	return err
}

// exchange brings a source's Work up to date, and takes in its status.
func (l *workLane) exchange(ctx context.Context, source model.SourceRef) error {
	ctx, cancel := context.WithTimeout(ctx, 2*objectTimeout)
	defer cancel()
	err := l.works.await(ctx)

	l.mu.Lock()
	e, r := l.bySource[source], l.byName[bundle.WorkName(source)]
	var wish workWish
	var f frozen
	if e != nil {
		wish = workWish{bundle: e.bundle, paused: e.paused, memberPaused: l.paused, urgent: e.urgent, jobs: WorkJobs(e.result)}
	} else if r != nil {
		f = r.frozen
	}
	election := l.election
	l.mu.Unlock()

	switch {
	case r == nil:
		// Its controller answers with a Put or a Drop.
		if listener := l.dispatcher.listenerFor(source); listener != nil && l.works.sourceOf(l.namespace, bundle.WorkName(source)) != "" {
			listener.ResultChanged(source)
		}
		return nil
	case e == nil && err == nil:
		return l.withdraw(ctx, source, f)
	case e == nil, wish.bundle.Removal != "" && election.FollowsOtherHost():
		return err
	}
	var work *heldWork
	if err == nil {
		work, err = l.keep(ctx, wish)
	}
	if err != nil {
		return l.fail(ctx, source, e, r, err)
	}
	l.read(source, e, r, work)
	return l.answer(ctx, e, wish.bundle, work)
}
