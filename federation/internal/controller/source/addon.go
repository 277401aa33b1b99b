package source

import (
	"context"

	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// indexNamespaces indexes add-ons by plan.Source.Namespaces.
const indexNamespaces = "namespaces"

// addonAdapter is the adapter for FederatedAddons.
type addonAdapter struct{}

func newAddonReconciler(c *Controller, informer cache.SharedIndexInformer) (*Reconciler[*v1alpha1.FederatedAddon], error) {
	err := informer.AddIndexers(cache.Indexers{
		indexNamespaces: func(obj any) ([]string, error) {
			return plan.AddonSource(obj.(*v1alpha1.FederatedAddon)).Namespaces(), nil
		},
		indexCopy: func(obj any) (keys []string, _ error) {
			for _, c := range obj.(*v1alpha1.FederatedAddon).Spec.Copies {
				keys = append(keys, c.Kind+"/"+c.Name)
			}
			return keys, nil
		},
	})
	if err != nil {
		return nil, err
	}
	return newReconciler(c, model.KindAddon, "federatedaddons", informer, addonAdapter{})
}

func (addonAdapter) Source(addon *v1alpha1.FederatedAddon) plan.Source {
	return plan.AddonSource(addon)
}

func (addonAdapter) Client(api clientset.Interface, _ string) client[*v1alpha1.FederatedAddon] {
	return api.FederationV1alpha1().FederatedAddons()
}

// CanSync waits until the cache has the latest status, which holds the ledger and the timers.
func (addonAdapter) CanSync(_ *v1alpha1.FederatedAddon, outdated bool) bool {
	return !outdated
}

// StatusHasNewOrders is always false, because an add-on has no scheduling decisions.
func (addonAdapter) StatusHasNewOrders(_, _ *v1alpha1.FederatedAddon) bool {
	return false
}

// QueueDependents does nothing. The few plans that read an add-on are queued as its siblings.
func (addonAdapter) QueueDependents(string) {}

// ReadLive does nothing, because an add-on refers to no other source.
func (addonAdapter) ReadLive(context.Context, *v1alpha1.FederatedAddon, *plan.Inputs, model.Member, *bundle.Bundle) error {
	return nil
}
