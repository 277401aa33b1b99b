package delivery

import (
	"context"
	"maps"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

func (l *directLane) RunsWorkload(source model.SourceRef) (holds, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ws := l.watches
	if ws == nil {
		return false, false
	}
	if !ws.workloads.isComplete() {
		l.asked = true
		ws.count(ws.workloads)
		return false, false
	}
	namespace, name := source.Workload()
	return slices.Contains(ws.workloadsIn(namespace), name), true
}

// workloadsCounted tells those who wait for the census of the workloads' kinds that it is complete.
func (l *directLane) workloadsCounted(ws *watches) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watches != ws {
		return
	}
	if l.asked {
		l.asked = false
		l.dispatcher.tellWorkloads()
	}
	for source, e := range l.bySource {
		if e.survey {
			l.queue.Backfill(source)
		}
	}
}

func (d *Dispatcher) tellWorkloads() {
	if listener := d.listenerFor(model.KindWorkload); listener != nil {
		listener.MembersChanged()
	}
}

// workloadsIn returns the sorted names of the workloads that the watches show to run in a namespace.
func (ws *watches) workloadsIn(namespace string) []string {
	names := map[string]bool{}
	for _, w := range ws.sorted() {
		if kind := w.kind.GroupKind(); kind == manifest.PersistentVolumeClaim || !slices.Contains(ws.WorkloadKinds, kind) {
			continue
		}
		for _, live := range w.store.in(namespace) {
			if in, name := live.source.Workload(); live.source.IsWorkload() && in == namespace && live.copiedFrom == "" && !live.terminating && !live.evicted {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// survey returns the workloads that ran in a namespace before the attempt of a report, and whether that is known.
// A census that takes long holds up no namespace: its end brings another attempt.
func (ws *watches) survey(ctx context.Context, namespace string, r report) (found []string, known bool) {
	created := func(c change) bool { return c.object.GroupKind == manifest.Namespace && c.action == create }
	if len(ws.WorkloadKinds) == 0 || slices.ContainsFunc(r.changes, created) {
		return nil, true
	}
	if ws.await(ctx, ws.workloads); !ws.workloads.isComplete() {
		return nil, false
	}
	return ws.workloadsIn(namespace), true
}

func (l *workLane) RunsWorkload(source model.SourceRef) (holds, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if work := l.works.specs.Get(l.namespace, bundle.WorkName(source)); work != nil && work.source == source && work.runs {
		return true, true
	}
	namespace := model.NamespaceRef(source.Namespace())
	found, known := l.found(namespace)
	if !known && !l.asked[namespace] {
		l.asked[namespace] = true
		if l.queue != nil {
			l.queue.Backfill(namespace)
		}
	}
	_, name := source.Workload()
	return slices.Contains(found, name), known
}

// found returns the workloads that the agent has found in a namespace. That is not known while the lane waits for
// the agent's word on the namespace. It needs the lock held.
func (l *workLane) found(namespace model.SourceRef) (names []string, known bool) {
	if synced, _ := l.works.specs.State(); !synced {
		return nil, false
	}
	if work := l.works.specs.Get(l.namespace, bundle.WorkName(namespace)); work != nil && work.status.ClusterID == l.clusterID {
		return work.status.Found, work.status.Settled || len(work.status.Found) > 0
	}
	// A result that is in sync with no word in the Work is from before a restart, and says nothing of workloads.
	e := l.bySource[namespace]
	return nil, e == nil || e.result.Settled && !e.result.Synced() || l.election.FollowsOtherHost()
}

// tellIfFound tells the controller of workloads once what it has asked about a namespace is known. It reports
// whether only another try will show that.
func (l *workLane) tellIfFound(namespace model.SourceRef) (again bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.asked[namespace] {
		return false
	}
	if _, known := l.found(namespace); known {
		delete(l.asked, namespace)
		l.dispatcher.tellWorkloads()
	}
	synced, _ := l.works.specs.State()
	return !synced
}
