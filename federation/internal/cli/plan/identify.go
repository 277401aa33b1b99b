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
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
)

// identify asks the members that would be reached in a new way who they are, and puts into next what the
// controller's first probe would. It returns those that would get nothing, since they are not the pinned one.
func (o *options) identify(ctx context.Context, host *cli.Host, p *changeSet, now, next *inspect.State, objects []*given) (refused sets.Set[string]) {
	changedSecrets := sets.New[string]()
	for _, g := range objects {
		if g.isSecret() && g.action != actionNone && !g.toDelete {
			changedSecrets.Insert(inspect.Key(g))
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(next.Clusters)), func(name string) bool {
		c := next.Clusters[name]
		return isReachedAlike(now.Clusters[name], c) && !changedSecrets.Has(cli.SecretOf(c, next.Namespace).String())
	})

	defer o.env.Progress("Asking new and changed members who they are").Done()
	members, errs := make([]*inspect.Member, len(names)), make([]error, len(names))
	cli.Each(names, cli.MembersAtOnce, func(i int, name string) {
		if c := next.Clusters[name]; o.dialer.CanDial(c) {
			members[i], errs[i] = o.dialer.Dial(ctx, host, next, name)
		} else {
			members[i], errs[i] = presume(c)
		}
	})

	refused = sets.New[string]()
	for i, name := range names {
		if errs[i] != nil {
			p.warn("member %s, as it would be registered: %v", name, errs[i])
		} else if !p.meet(next, name, members[i].ID) {
			refused.Insert(name)
		}
	}
	return refused
}

// presume stands in for asking a Pull member: it is the cluster that its agent has shown, or else the pinned one.
func presume(c *v1alpha1.Cluster) (*inspect.Member, error) {
	id := cmp.Or(c.Status.ClusterID, c.Spec.ClusterID)
	if inspect.ReadyReason(c) == v1alpha1.ReasonIdentityMismatch {
		id = c.Spec.ClusterID
	}
	if id == "" {
		return nil, errors.New("which cluster it is stays unknown until its agent connects")
	}
	return &inspect.Member{ID: id}, nil
}

func isReachedAlike(old, c *v1alpha1.Cluster) bool {
	return old != nil && old.Spec.APIEndpoint == c.Spec.APIEndpoint && old.Spec.ClusterID == c.Spec.ClusterID &&
		equality.Semantic.DeepEqual(old.Spec.SecretRef, c.Spec.SecretRef)
}

// meet takes in the ID that a member gave, and returns false if that is not the pinned one.
func (p *changeSet) meet(s *inspect.State, name, id string) bool {
	c := s.Clusters[name]
	switch pin := c.Spec.ClusterID; {
	case pin != "" && pin != id:
		p.Problems = append(p.Problems, problem{Member: name, Reason: v1alpha1.ReasonIdentityMismatch,
			Message: fmt.Sprintf("the server is cluster %s, and spec.clusterID is %s, so it would get nothing", id, pin)})
		return false
	case c.Status.ClusterID == id:
		return true
	case c.Status.ClusterID != "":
		p.warn("member %s would be another cluster than it is now, and would be filled anew", name)
	}
	p.warn("member %s has no region until it has been probed, so what is placed by region is left out", name)
	setStatus(s, c, v1alpha1.ClusterStatus{ClusterID: id})

	for _, other := range slices.Sorted(maps.Keys(s.Clusters)) {
		elder, younger := s.Clusters[other], s.Clusters[name]
		if other == name || elder.Status.ClusterID != id || inspect.ReadyReason(elder) == v1alpha1.ReasonDuplicateCluster {
			continue
		}
		if mayDisplace := c.Spec.Mode != v1alpha1.ClusterModePull || c.Spec.ClusterID != ""; mayDisplace && younger.CreationTimestamp.Before(&elder.CreationTimestamp) {
			elder, younger = younger, elder
		}
		ready := metav1.Condition{Type: v1alpha1.ConditionReady, Reason: v1alpha1.ReasonDuplicateCluster}
		setStatus(s, younger, v1alpha1.ClusterStatus{ClusterID: id, Conditions: []metav1.Condition{ready}})
		p.Problems = append(p.Problems, problem{Member: younger.Name, Reason: ready.Reason, Message: "it would be the same cluster as " + elder.Name + ", and would get nothing"})
	}
	return true
}

func setStatus(s *inspect.State, c *v1alpha1.Cluster, status v1alpha1.ClusterStatus) {
	c = c.DeepCopy()
	c.Status, s.Clusters[c.Name] = status, c
}
