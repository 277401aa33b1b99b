package workload

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// Snapshot is a state of the host, real or supposed.
type Snapshot struct {
	Options
	Federation, HostID string
	Now                time.Time

	// Members are sorted by name, and are Paused if the whole fleet is.
	Members    []cluster.Member
	Namespaces map[string]*v1alpha1.FederatedNamespace
	// Baselines may be nil. Then namespaces provide no dependency.
	Baselines map[string]namespace.Outlook
	// Sources are by namespace/name.
	Sources map[string]*v1alpha1.FederatedWorkload
	// Origins may be nil. Then copies are not judged.
	Origins origins.Lookup
}

// Outlook is what the controller makes of one workload, if the members stay as their statuses say.
type Outlook struct {
	// Intents are by member. An eviction's purge has a bundle that removes, and no Removal. An Intent is Paused too
	// while its purge is not due, or its namespace is not in sync.
	Intents map[string]namespace.Intent
	// Reason and Message say why the workload can't be had as it is written, in whole or in part, or goes nowhere.
	// Reason is Invalid, MissingReference, NoClusters or empty.
	Reason, Message string
	// Frozen is set if the members keep the last good wish, or with none whatever they hold.
	Frozen bool
	// Remarks are about what is allowed, but is more likely a slip.
	Remarks []string
	// Why says of every member why it is picked, or why not.
	Why map[string]string
	// Due says, by member, when its copy is to be evicted if nothing changes.
	Due map[string]time.Time

	uid types.UID
	rendering
}

// Foresee returns, by key, what the controller would make of each workload. With earlier, it is a controller that
// has worked on that state first; earlier is of no further use as an argument then. It is pure.
func Foresee(s Snapshot, earlier map[string]Outlook) map[string]Outlook {
	common := surroundings{
		Options: s.Options, federation: s.Federation, hostID: s.HostID, now: s.Now,
		origins: s.Origins, admit: func() time.Time { return time.Time{} },
	}
	if s.Origins == nil {
		common.origins = origins.Set{}
	}
	for _, m := range s.Members {
		common.targets = append(common.targets, delivery.Target{Member: m})
	}
	common.fleet = failover.Fleet{}.Next(readyReasons(common.targets), 0, s.Now)
	waiting := sync.OnceValue(func() (keys []string) {
		fleet := lifecycle.Members(common.targets)
		for key, source := range s.Sources {
			if waits(source, fleet, false) {
				keys = append(keys, key)
			}
		}
		return keys
	})

	outlooks := make(map[string]Outlook, len(s.Sources))
	for key, source := range s.Sources {
		around := common
		around.grant, around.lanes = grantOf(source.Namespace, s.Namespaces[source.Namespace]), storedLanes{&s, source.Namespace}
		around.crowded = func() bool {
			return len(slices.DeleteFunc(slices.Clone(waiting()), func(other string) bool { return other == key })) >= s.MaxPendingDeletions
		}
		out := Outlook{uid: source.UID}
		if last := earlier[key]; last.uid == source.UID {
			out.rendering = last.rendering
		}
		out.take(settle(&out.rendering, source, around), s.Origins != nil)
		outlooks[key] = out
	}
	return outlooks
}

// settle stores decisions, in a copy of the source, until one can be acted on.
func settle(r *rendering, source *v1alpha1.FederatedWorkload, s surroundings) *assessment {
	const enough = 5 // each step that needs no answer of a member's comes at most once
	a := assess(r, source, s)
	for i := 0; i < enough && !a.isStored; i++ {
		next := *a.source
		next.Status = a.status(a.overview())
		a = assess(r, &next, s)
	}
	return a
}

func (out *Outlook) take(a *assessment, judgesCopies bool) {
	out.Intents, out.Why, out.Due = map[string]namespace.Intent{}, map[string]string{}, a.decision.Due
	out.Frozen, out.Remarks = a.fault != nil, a.remarks()
	for i := range a.members {
		m := &a.members[i]
		out.Why[m.Name] = a.explain(m)
		intent := namespace.Intent{Paused: m.Paused || a.isPaused(), Cluster: m.ID}
		if intent.Removal = a.removals.Of(m.Name); intent.Removal != nil {
			intent.Bundle = newRemoval(a.owner)
		} else if how, order := a.orderFor(m); how == put || how == leave {
			intent.Bundle, intent.Paused = order.Bundle, intent.Paused || order.Paused
		}
		if intent.Bundle != nil {
			out.Intents[m.Name] = intent
		}
	}
	why := a.fault
	if why == nil && judgesCopies {
		why = a.unusableCopies()
	}
	if why == nil && a.decision.Reason == v1alpha1.ReasonNoClusters {
		why = &synced.Fault{Reason: a.decision.Reason, Message: a.decision.Message}
	}
	if why != nil {
		out.Reason, out.Message = why.Reason, why.Message
	}
}

// explain says why a member is picked, or why not.
func (a *assessment) explain(m *member) string {
	d, picked := a.describe(m), a.decision.Copy(m.Name)
	_, whyFrozen := a.scheduled()
	verdict := cmp.Or(a.decision.Verdicts[m.Name], d.Excluded, d.Closed)
	switch {
	case picked != nil && picked.Replaces != "":
		return "picked in place of " + picked.Replaces
	case picked != nil && (a.wish == nil || a.grant.fault != nil):
		return "picked earlier; " + whyFrozen
	case a.wish == nil || a.grant.fault != nil:
		return whyFrozen
	case picked != nil && d.Excluded != placement.Placed:
		return "it keeps its copy, although the member is " + string(d.Excluded)
	case picked != nil && a.wish.request.Count > 0:
		return "picked for clusterCount, and picks are sticky; " + a.wish.rule.Explain(d.Candidate)
	case picked != nil, a.wish.rule.Judge(d.Candidate) != placement.Placed:
		return a.wish.rule.Explain(d.Candidate)
	case verdict == placement.Placed:
		return whyFrozen
	}
	return "the member is " + string(verdict)
}

// storedLanes answers from the statuses on the host.
type storedLanes struct {
	*Snapshot
	namespace string
}

// has takes a namespace for in sync unless its status, which may be outdated, names a problem that needs a person.
func (l storedLanes) has(t delivery.Target, source delivery.Source) (*delivery.Bundle, delivery.Result) {
	fedns := l.Namespaces[l.namespace]
	if fedns == nil || source != namespace.Source(l.namespace) {
		return nil, delivery.Result{}
	}
	result := delivery.Result{Settled: true}
	if stored := synced.Recall(fedns.Status.Problems, t.Name); stored.Settled && fedns.Status.ObservedGeneration == fedns.Generation {
		result = stored
	}
	if l.Baselines != nil {
		return l.Baselines[l.namespace].Intents[t.Name].Bundle, result
	}
	if g := grantOf(l.namespace, fedns); g.rule == nil || g.rule.Judge(lifecycle.Candidate(t)) != placement.Placed {
		return nil, delivery.Result{}
	}
	blank, _ := delivery.NewBundle(delivery.Header{Owner: delivery.Owner{SourceUID: fedns.UID}}) // only an object can be at fault
	return blank, result
}

func (storedLanes) holds(delivery.Target, delivery.Source) (holds, known bool) {
	return false, true
}

func (l storedLanes) heard(delivery.Target) time.Time {
	return l.Now
}

// recall makes up an answer that is judged as the stored health was.
func (storedLanes) recall(entry *v1alpha1.WorkloadCluster, wished rendered, problems []v1alpha1.Problem) delivery.Result {
	result := recall(entry, wished, problems)
	if entry.Health != v1alpha1.HealthUnknown && entry.Revision == wished.revision {
		result.Health = &v1alpha1.WorkHealth{
			Replicas: entry.Replicas, ReadyReplicas: entry.ReadyReplicas, ReadyPercent: 100, Message: entry.Message,
			RolledOut: entry.Health == v1alpha1.HealthHealthy, Failed: entry.Health == v1alpha1.HealthUnhealthy,
		}
	}
	return result
}
