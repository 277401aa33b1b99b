package orphans

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// The reasons why an object is an orphan.
const (
	sourceGone = "SourceGone"
	notPlaced  = "NotPlaced"
	notListed  = "NotListed"
	evicted    = "Evicted"
	unjoined   = "Unjoined"
)

// knowledge is the host, and what the controller makes of it.
type knowledge struct {
	*inspect.State
	outlooks map[model.SourceRef]plan.Outcome
}

func know(s *inspect.State) knowledge {
	return knowledge{s, plan.Simulate(&s.Host, nil)}
}

// judge returns why a marked object in a registered member is an orphan, or nothing if it is none. doubtful is
// set if that depends on a source whose placement is more likely a slip than a wish, or can't be known.
//
// A copy is an orphan only if it is one for each of its holders, and then has the reason of the first.
func (k knowledge) judge(object delivery.Marked, member *v1alpha1.Cluster) (reason string, doubtful bool) {
	for _, source := range object.Holders() {
		why, unsure := k.judgeFor(source, object, member)
		if why == "" && !unsure {
			return "", false
		}
		reason, doubtful = cmp.Or(reason, why), doubtful || unsure
	}
	if doubtful {
		return "", true
	}
	return reason, false
}

func (k knowledge) judgeFor(source model.SourceRef, object delivery.Marked, member *v1alpha1.Cluster) (reason string, doubtful bool) {
	outlook, exists := k.outlooks[source]
	intent, placed := outlook.Intents[member.Name]
	switch {
	case !source.IsWorkload() && source != model.NamespaceRef(source.Key()):
		// The mark of a kind of source that a later release has.
		return "", false
	case source.IsWorkload() && k.WorkloadsError != nil:
		return "", true
	case !exists:
		return sourceGone, false
	case outlook.Frozen:
		return "", true
	case placed && (intent.Removal != nil || delivery.Tends(intent.Bundle, object)):
		// A removal can still be called off, and then the source needs its marks.
		return "", false
	case placed:
		return notListed, false
	case source.IsWorkload():
		return k.judgeUnpicked(k.Workloads[source.Key()], outlook, object, member)
	case outlook.Reason == v1alpha1.ReasonNoClusters || isRegionUnknown(k.Namespaces[source.Key()].Spec.Placement, member):
		return "", true
	}
	return notPlaced, false
}

// judgeUnpicked is for a workload that would want nothing of the member. Its picks are kept in its status, and are
// rebuilt from these very marks if that is lost, so only a current status can disown an object.
func (k knowledge) judgeUnpicked(w *v1alpha1.FederatedWorkload, outlook plan.Outcome, object delivery.Marked, member *v1alpha1.Cluster) (reason string, doubtful bool) {
	isPicked := slices.ContainsFunc(w.Status.Clusters, func(c v1alpha1.WorkloadCluster) bool { return c.Name == member.Name })
	isLeaving := slices.ContainsFunc(w.Status.Evictions, func(e v1alpha1.Eviction) bool {
		return e.Cluster == member.Name && e.State != v1alpha1.EvictionPurged && e.State != v1alpha1.EvictionKept
	})
	baseline := k.Namespaces[w.Namespace]
	switch {
	case isPicked, isLeaving:
		return "", false
	case object.Metadata.Annotations[v1alpha1.AnnotationEvicted] == "true":
		return evicted, false
	case w.Status.ObservedGeneration != w.Generation, len(w.Status.Clusters) == 0, outlook.Reason == v1alpha1.ReasonNoClusters,
		baseline == nil, isRegionUnknown(w.Spec.Placement, member), isRegionUnknown(baseline.Spec.Placement, member):
		return "", true
	}
	return notPlaced, false
}

func isRegionUnknown(p *v1alpha1.Placement, member *v1alpha1.Cluster) bool {
	return p != nil && p.Regions != nil && member.Status.Region == ""
}
