package orphans

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/apply"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

// reason says why an object is an orphan, or else is notOrphan or uncertain.
type reason string

const (
	sourceGone reason = "SourceGone"
	notPlaced  reason = "NotPlaced"
	notListed  reason = "NotListed"
	evicted    reason = "Evicted"
	unjoined   reason = "Unjoined"

	notOrphan reason = ""
	// uncertain means that the source's placement or revision can't be known, or is more likely a mistake than intended.
	uncertain reason = "Uncertain"
)

// classifier decides which objects are orphans, from the host and from what the controller-manager would do on it.
type classifier struct {
	host     *snapshot.Snapshot
	outcomes plan.Outcomes
}

func newClassifier(host *snapshot.Snapshot) classifier {
	return classifier{host: host, outcomes: plan.Simulate(&host.Host, nil)}
}

// classify returns the reason for an object in a registered member, given its view in each API group. It is an orphan only if
// it is one in every view and, if it is a shared copy, for every holder. It then has the first of those reasons.
func (c classifier) classify(cluster *v1alpha1.Cluster, views ...apply.ManagedObject) reason {
	var reasons []reason
	for _, object := range views {
		for _, source := range object.Holders() {
			reasons = append(reasons, c.classifyFor(source, object, cluster))
		}
	}
	switch {
	case len(reasons) == 0, slices.Contains(reasons, notOrphan):
		return notOrphan
	case slices.Contains(reasons, uncertain):
		return uncertain
	}
	return reasons[0]
}

func (c classifier) classifyFor(source model.SourceRef, object apply.ManagedObject, cluster *v1alpha1.Cluster) reason {
	outcome, exists := c.outcomes[source]
	intent, placed := outcome.Intents[cluster.Name]
	ref := object.Translate("", source.Namespace())
	switch {
	case !source.IsNamespace() && !source.IsWorkload() && !source.IsAddon():
		return notOrphan // its source is of a kind that only a newer release knows
	case source.IsAddon() && !isApplied(object):
		return notOrphan // an operator has copied the metadata of one of the add-on's objects
	case source.IsWorkload() && c.host.WorkloadsError != nil, source.IsAddon() && c.host.AddonsError != nil:
		return uncertain
	case !exists:
		return sourceGone
	case isUndelivered(object):
		return notOrphan
	case outcome.Frozen, outcome.Kept[cluster.Name] != "":
		return uncertain
	case placed && intent.Removal != nil:
		return notOrphan // the removal may still be cancelled, and then the source needs its ownership metadata
	case placed && (object.IsCoveredBy(intent.Bundle) || isDropped(ref, cluster.Name, outcome) || isOmitted(ref, outcome)):
		return notOrphan
	case (placed || !source.IsWorkload()) && c.isInRollout(source):
		return uncertain // the intent is only the revision that the member ends up with
	case placed:
		return notListed
	case source.IsWorkload():
		return c.classifyUnscheduled(c.host.Workloads[source.Key()], outcome, object, cluster)
	case outcome.Reason == v1alpha1.ReasonNoClusters:
		return uncertain
	case dependsOnUnknownRegion(c.source(source).Placement, cluster):
		return uncertain
	}
	return notPlaced
}

// isInRollout reports whether some members may have another revision of a source, or of its profiles, than the latest.
func (c classifier) isInRollout(source model.SourceRef) bool {
	// A complete rollout lists the members that have yet to catch up.
	isOpen := func(status *v1alpha1.RolloutStatus) bool {
		return status != nil && (status.Phase != v1alpha1.RolloutComplete || len(status.Members) > 0)
	}
	if len(c.outcomes[source].Rollouts) > 0 {
		return true
	}
	s := c.source(source)
	namespace, isNamespace := s.Object.(*v1alpha1.FederatedNamespace)
	return isOpen(s.Rollout) || isNamespace && len(namespace.Status.StagedProfiles) > 0
}

// source returns a source that the host has.
func (c classifier) source(source model.SourceRef) plan.Source {
	switch {
	case source.IsWorkload():
		return plan.WorkloadSource(c.host.Workloads[source.Key()])
	case source.IsAddon():
		return plan.AddonSource(c.host.Addons[source.Key()])
	}
	return plan.NamespaceSource(c.host.Namespaces[source.Key()])
}

// isUndelivered reports whether an object is a Namespace that atollctl federate has created on the host, and that Atoll
// has never applied. Its source needs it wherever that is placed.
func isUndelivered(object apply.ManagedObject) bool {
	return object.GroupKind == manifest.Namespace && !isApplied(object) && object.Metadata.Labels[v1alpha1.LabelFederate] == "false"
}

// isApplied reports whether Atoll has written an object.
func isApplied(object apply.ManagedObject) bool {
	return slices.ContainsFunc(object.Metadata.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == v1alpha1.FieldManager
	})
}

// isDropped reports whether a recorded change has dropped an object. The source still manages it until it is pruned or
// changes owner. An unexplained object is an orphan, so that releasing it is a way to keep it.
func isDropped(object manifest.Ref, member string, outcome plan.Outcome) bool {
	prune := outcome.PruneOf(member, object)
	return prune != nil && prune.Cause != v1alpha1.PruneCauseUnexplained
}

// isOmitted reports whether a source still lists an object that a member no longer gets. That is pruned there, even if the
// status has yet to record it. Only a PersistentVolumeClaim is left behind.
func isOmitted(object manifest.Ref, outcome plan.Outcome) bool {
	return slices.Contains(outcome.Inventory.Objects, object.ID()) && object.GroupKind != manifest.PersistentVolumeClaim
}

// classifyUnscheduled is for a workload that has no bundle for the member. A workload's members are stored in its
// status, and if that is lost, they are recovered from the ownership metadata of these very objects. So only a current
// status can show that an object is an orphan.
func (c classifier) classifyUnscheduled(
	w *v1alpha1.FederatedWorkload, outcome plan.Outcome, object apply.ManagedObject, cluster *v1alpha1.Cluster,
) reason {
	state := failover.StateOf(w.Status)
	eviction := state.Eviction(cluster.Name)
	isLeaving := eviction != nil && eviction.State != v1alpha1.EvictionPurged && eviction.State != v1alpha1.EvictionKept
	namespace := c.host.Namespaces[w.Namespace]
	switch {
	case state.Instance(cluster.Name) != nil, isLeaving:
		return notOrphan
	case object.Metadata.Annotations[v1alpha1.AnnotationEvicted] == "true":
		return evicted
	case w.Status.ObservedGeneration != w.Generation, len(w.Status.Clusters) == 0:
		return uncertain
	case outcome.Reason == v1alpha1.ReasonNoClusters, namespace == nil:
		return uncertain
	case dependsOnUnknownRegion(w.Spec.Placement, cluster), dependsOnUnknownRegion(namespace.Spec.Placement, cluster):
		return uncertain
	}
	return notPlaced
}

func dependsOnUnknownRegion(p *v1alpha1.Placement, cluster *v1alpha1.Cluster) bool {
	return p != nil && p.Regions != nil && cluster.Status.Region == ""
}
