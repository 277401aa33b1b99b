package delivery

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// watchBackoff paces the attempts to list or watch a kind.
var watchBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 10 * time.Second, Steps: math.MaxInt}

// watches holds the watches of one session. A kind is watched while a bundle wishes it, or while the
// member holds marked objects of it.
type watches struct {
	Options
	member member.Session
	clock  clock.WithDelayedExecution
	// changed asks for another look at one source, and recheck for one at all. statusChanged says that only
	// the health of one of a source's objects has changed.
	changed, statusChanged func(model.SourceRef)
	recheck                func()
	// start calls run in the background, and ends its context with the session or on stop.
	start func(run func(context.Context)) (stop func())

	// Each kind of source has its census, so that a member that gets no workload is not asked about their kinds.
	namespaces, workloads *census

	mu     sync.Mutex
	byKind map[schema.GroupVersionKind]*kindWatch
}

// newWatches returns watches that end with ctx, and run in goroutines from spawn. The caller sets the
// callbacks.
func newWatches(ctx context.Context, member member.Session, options Options, c clock.WithDelayedExecution, spawn func(func())) *watches {
	return &watches{
		Options: options,
		member:  member,
		clock:   c,
		start: func(run func(context.Context)) func() {
			ctx, stop := context.WithCancel(ctx)
			spawn(func() {
				defer stop()
				run(ctx)
			})
			return stop
		},
		namespaces: newCensus(options.Kinds),
		workloads:  newCensus(options.WorkloadKinds),
		byKind:     map[schema.GroupVersionKind]*kindWatch{},
	}
}

func (o Options) selector() string {
	return v1alpha1.LabelFederation + "=" + o.Federation
}

// kindsOf returns the kinds that may be deleted for a source.
func (o Options) kindsOf(source model.SourceRef) manifest.Kinds {
	if source.IsWorkload() {
		return o.WorkloadKinds
	}
	return o.Kinds
}

// running returns the watch of a kind, or nil.
func (ws *watches) running(kind schema.GroupVersionKind) *kindWatch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.byKind[kind]
}

// discarded tells the watches of an object's kind, in every version, that Atoll is done with it.
func (ws *watches) discarded(target remote, live *observed) {
	for _, w := range ws.sorted() {
		if w.kind.GroupKind() == target.ref().GroupKind {
			w.store.discarded(target.name, live)
		}
	}
}

// of returns the watch of a kind, which it starts if there is none.
func (ws *watches) of(kind schema.GroupVersionKind) *kindWatch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byKind[kind]
	if w == nil {
		w = newKindWatch(ws, kind)
		w.stop = ws.start(w.run)
		ws.byKind[kind] = w
	}
	return w
}

// stopIdle ends the watches that no bundle needs, unless they show objects that no other watch does.
func (ws *watches) stopIdle(needed map[schema.GroupVersionKind]int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for kind, w := range ws.byKind {
		if needed[kind] == 0 && (w.idle() || ws.hasTwin(kind)) {
			w.stop()
			delete(ws.byKind, kind)
		}
	}
}

// hasTwin reports whether a kind has a working watch in another version. It needs the lock held.
func (ws *watches) hasTwin(kind schema.GroupVersionKind) bool {
	for other, w := range ws.byKind {
		if other != kind && other.GroupKind() == kind.GroupKind() {
			if _, err := w.state(); err == nil {
				return true
			}
		}
	}
	return false
}

// all returns the watches, once the census has added those of the source's kinds that no bundle wishes.
func (ws *watches) all(ctx context.Context, source model.SourceRef) []*kindWatch {
	if source.IsWorkload() {
		ws.await(ctx, ws.workloads)
	} else {
		ws.await(ctx, ws.namespaces)
	}
	return ws.sorted()
}

// sorted returns the watches in a stable order.
func (ws *watches) sorted() []*kindWatch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.SortedFunc(maps.Values(ws.byKind), func(x, y *kindWatch) int {
		return cmp.Or(cmp.Compare(x.kind.Kind, y.kind.Kind), cmp.Compare(x.kind.Group, y.kind.Group), cmp.Compare(x.kind.Version, y.kind.Version))
	})
}
