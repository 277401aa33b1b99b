package cluster

import (
	"context"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// report writes the Cluster's status if it has changed.
func (c *Controller) report(ctx context.Context, r *record, cluster *v1alpha1.Cluster, status v1alpha1.ClusterStatus) error {
	if equality.Semantic.DeepEqual(status, cluster.Status) {
		return nil
	}
	updated := cluster.DeepCopy()
	updated.Status = status
	written, err := r.writer.Write(ctx, c.host.Client.FederationV1alpha1().Clusters(), updated)
	if written {
		c.markTransitions(cluster.Status, updated)
	}
	return err
}

// markTransitions emits the events between a status and the one that replaced it.
func (c *Controller) markTransitions(old v1alpha1.ClusterStatus, cluster *v1alpha1.Cluster) {
	isDuplicate := func(status v1alpha1.ClusterStatus) bool {
		return verdictOf(status, v1alpha1.ConditionReady, verdict{}).reason == v1alpha1.ReasonDuplicateCluster
	}
	if id := cluster.Status.ClusterID; old.ClusterID != "" && id != "" && id != old.ClusterID && !isDuplicate(old) && !isDuplicate(cluster.Status) {
		glog.Infof("Member %s was rebuilt: its ID is now %s", cluster.Name, id)
		c.host.Events.Eventf(cluster, corev1.EventTypeWarning, "Rebuilt", "the cluster ID changed from %s to %s, so the member is filled anew", old.ClusterID, id)
	}

	// Waiting is no news, and conditions that change for one reason make one event.
	told := map[string]bool{v1alpha1.ReasonNeverConnected: true, v1alpha1.ReasonNoLeaderElected: true}
	for _, conditionType := range []string{v1alpha1.ConditionProvisioned, v1alpha1.ConditionReady, v1alpha1.ConditionConnected, v1alpha1.ConditionImportsResources} {
		is := meta.FindStatusCondition(cluster.Status.Conditions, conditionType)
		if is == nil || told[is.Reason] || is.Reason == verdictOf(old, conditionType, verdict{}).reason {
			continue
		}
		told[is.Reason] = true
		glog.Infof("Member %s is %s: %s", cluster.Name, is.Reason, is.Message)
		c.host.Events.Event(cluster, model.EventType(is), is.Reason, is.Message)
	}
}
