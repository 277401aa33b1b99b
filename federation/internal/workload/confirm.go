package workload

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/util/freshread"
)

// liveReads are shared, since a member that returns has its lane confirm every workload that left it.
type liveReads struct {
	members    lifecycle.LiveMembers
	sources    freshread.Group[*v1alpha1.FederatedWorkload]
	namespaces freshread.Group[*v1alpha1.FederatedNamespace]
}

// Confirm implements delivery.Listener. It assesses the workload anew, on live reads of it, its FederatedNamespace
// and the member's Cluster, and on the other members' present answers. That must lead to this very bundle.
func (c *Controller) Confirm(ctx context.Context, bundle *delivery.Bundle, t delivery.Target) error {
	api, key := c.Host.BulkClient.FederationV1alpha1(), bundle.Source.Key()
	name, err := cache.ParseObjectName(key)
	if err != nil {
		return err
	}
	source, err := lifecycle.ReadLive(ctx, &c.live.sources, api.FederatedWorkloads(name.Namespace).Get, key, name.Name)
	if err != nil {
		return err
	}
	fedns, err := lifecycle.ReadLive(ctx, &c.live.namespaces, api.FederatedNamespaces().Get, name.Namespace, name.Namespace)
	if apierrors.IsNotFound(err) {
		fedns = nil
	} else if err != nil {
		return err
	}
	withCRD, err := c.definition.TookNow(ctx, source)
	if err != nil {
		return err
	}
	incidental, err := c.goesWithMore(ctx, source, withCRD)
	if err != nil {
		return err
	}
	if t, err = c.live.members.Check(ctx, c.Host, t); err != nil {
		return err
	}

	s := c.surroundings(source, fedns)
	s.targets, s.incidental = lifecycle.Among(s.targets, t), incidental
	if !s.asksFor(source, bundle, t.Name) {
		return lifecycle.ErrOutdated
	}
	return nil
}

// asksFor reports whether a member is to have a bundle, and act on it.
func (s surroundings) asksFor(source *v1alpha1.FederatedWorkload, bundle *delivery.Bundle, member string) bool {
	// Neither has a say over a delete that is released already.
	s.admit, s.crowded = func() time.Time { return s.now.Add(time.Second) }, func() bool { return true }
	a := assess(&rendering{}, source, s)
	for i := range a.members {
		if m := &a.members[i]; m.Name == member {
			how, order := a.orderFor(m)
			return how == put && !order.Paused && order.Bundle.Equal(bundle)
		}
	}
	return false
}
