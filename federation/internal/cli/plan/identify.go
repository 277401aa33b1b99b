package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

// This file does what the controller-manager's first probe would do for a new or changed Cluster: it finds out which
// cluster that is.

// membersToIdentify returns the members that are new, or whose address, pinned ID or credential would change.
func membersToIdentify(current, proposed *snapshot.Snapshot, objects []*inputObject) []string {
	changedSecrets := sets.New[string]()
	for _, object := range objects {
		if object.isSecret() && object.action != actionNone && !object.toDelete {
			changedSecrets.Insert(snapshot.Key(object))
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(proposed.Clusters)), func(name string) bool {
		old, c := current.Clusters[name], proposed.Clusters[name]
		return old != nil &&
			old.Spec.APIEndpoint == c.Spec.APIEndpoint &&
			old.Spec.ClusterID == c.Spec.ClusterID &&
			equality.Semantic.DeepEqual(old.Spec.SecretRef, c.Spec.SecretRef) &&
			!changedSecrets.Has(cli.MemberSecret(c, proposed.Config.Namespace).String())
	})
}

// identifyMembers asks members for their cluster IDs, and updates their statuses in the snapshot. It returns the
// members that would get nothing, because their ID is not the pinned one.
func (o *options) identifyMembers(
	ctx context.Context, host *cli.Host, cs *changeSet, s *snapshot.Snapshot, names []string,
) sets.Set[string] {
	defer o.env.Progress("Identifying new and changed members").Done()
	ids := make([]string, len(names))
	errs := make([]error, len(names))
	cli.ForEach(names, cli.MaxConcurrentMembers, func(i int, name string) {
		ids[i], errs[i] = o.clusterIDOf(ctx, host, s, s.Clusters[name])
	})

	mismatched := sets.New[string]()
	for i, name := range names {
		switch pinned := s.Clusters[name].Spec.ClusterID; {
		case errs[i] != nil:
			cs.warn("member %s, as it would be registered: %v", name, errs[i])
		case pinned != "" && pinned != ids[i]:
			message := fmt.Sprintf("the server is cluster %s, and spec.clusterID is %s, so it would get nothing", ids[i], pinned)
			cs.addProblem("", model.Problem{Cluster: name, Reason: v1alpha1.ReasonIdentityMismatch, Message: message})
			mismatched.Insert(name)
		default:
			cs.setClusterID(s, name, ids[i])
		}
	}
	return mismatched
}

// clusterIDOf asks a member for its ID. For a Pull member that can't be asked, it returns the ID that the agent has
// reported, or else the pinned one.
func (o *options) clusterIDOf(
	ctx context.Context, host *cli.Host, s *snapshot.Snapshot, c *v1alpha1.Cluster,
) (string, error) {
	if o.connector.CanConnect(c) {
		client, err := o.connector.Connect(ctx, host, s, c.Name)
		if err != nil {
			return "", err
		}
		return client.ClusterID, nil
	}
	id := cmp.Or(c.Status.ClusterID, c.Spec.ClusterID)
	if model.MemberFromCluster(c).ReadyReason == v1alpha1.ReasonIdentityMismatch {
		id = c.Spec.ClusterID
	}
	if id == "" {
		return "", errors.New("which cluster it is stays unknown until its agent connects")
	}
	return id, nil
}

// setClusterID records a member's ID in the snapshot. If another member has the same ID, one of them becomes a
// duplicate.
func (cs *changeSet) setClusterID(s *snapshot.Snapshot, name, id string) {
	c := s.Clusters[name]
	if c.Status.ClusterID == id {
		return
	}
	if c.Status.ClusterID != "" {
		cs.warn("member %s would be a different cluster than it is now, and would get all its objects again", name)
	}
	cs.warn("member %s has no region until it has been probed, so what is placed by region is left out", name)
	s.Put(withStatus(c, v1alpha1.ClusterStatus{ClusterID: id}))

	for _, otherName := range slices.Sorted(maps.Keys(s.Clusters)) {
		other := s.Clusters[otherName]
		if otherName == name || other.Status.ClusterID != id || model.MemberFromCluster(other).IsDuplicate() {
			continue
		}
		winner, duplicate := resolveDuplicate(other, c)
		ready := metav1.Condition{Type: v1alpha1.ConditionReady, Reason: v1alpha1.ReasonDuplicateCluster}
		s.Put(withStatus(duplicate, v1alpha1.ClusterStatus{ClusterID: id, Conditions: []metav1.Condition{ready}}))
		message := "it would be the same cluster as " + winner.Name + ", and would get nothing"
		cs.addProblem("", model.Problem{Cluster: duplicate.Name, Reason: ready.Reason, Message: message})
	}
}

// resolveDuplicate decides between two Clusters that register the same cluster, by the controller's rule.
func resolveDuplicate(existing, newcomer *v1alpha1.Cluster) (winner, duplicate *v1alpha1.Cluster) {
	registration := func(c *v1alpha1.Cluster) model.Registration {
		return model.Registration{
			Name:    c.Name,
			Created: c.CreationTimestamp.Time,
			Primary: c == existing,
			Pull:    c.Spec.Mode == v1alpha1.ClusterModePull,
			Pinned:  c.Spec.ClusterID != "",
		}
	}
	if registration(newcomer).Outranks(registration(existing)) {
		return newcomer, existing
	}
	return existing, newcomer
}

func withStatus(c *v1alpha1.Cluster, status v1alpha1.ClusterStatus) *v1alpha1.Cluster {
	c = c.DeepCopy()
	c.Status = status
	return c
}
