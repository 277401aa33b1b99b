package delivery

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// directLane applies bundles to a member whenever it has a session: in the controller-manager to a Push
// member, and in the agent to its own cluster.
type directLane struct {
	entries
	// needed counts, for each kind, the entries and the running attempts that need its watch.
	needed map[schema.GroupVersionKind]int
	// watches are those of the session, and nil while there is none.
	watches *watches
	// asked is set from a call of Holds that had no answer until there is one.
	asked bool
}

func newDirectLane(member string, d *Dispatcher) *directLane {
	return &directLane{entries: newEntries(member, d), needed: map[schema.GroupVersionKind]int{}}
}

func (l *directLane) Put(o bundle.Order) model.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, old := l.put(o)
	if e != old {
		if old != nil {
			l.need(old.bundle, -1)
		}
		l.need(e.bundle, 1)
	}
	return e.result
}

func (l *directLane) Drop(source model.SourceRef) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.bySource[source]
	if e == nil {
		return
	}
	delete(l.bySource, source)
	l.need(e.bundle, -1)
	if l.queue != nil {
		l.queue.Backfill(source) // ends the watches that only it needed
	}
}

func (l *directLane) Freeze(owner bundle.Owner, _ bool) {
	l.Drop(owner.Source)
}

func (l *directLane) follow(was, is member.Handle) {
	if is.Session == nil {
		l.connect(nil)
	}
	l.setPaused(is.Paused)
	if is.Session != nil && is.Session != was.Session {
		l.connect(is.Session)
	}
}

// need needs the lock held.
func (l *directLane) need(b *bundle.Bundle, delta int) {
	for _, kind := range b.Kinds {
		if l.needed[kind] += delta; l.needed[kind] == 0 {
			delete(l.needed, kind)
		}
	}
}
