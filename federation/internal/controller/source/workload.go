package source

import (
	"context"

	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// workloadAdapter is the adapter for FederatedWorkloads.
type workloadAdapter struct {
	*Controller
}

func newWorkloadReconciler(c *Controller, informer cache.SharedIndexInformer) (*Reconciler[*v1alpha1.FederatedWorkload], error) {
	typed := cache.NewTypedSharedIndexInformer[*v1alpha1.FederatedWorkload](informer)
	_, err := typed.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[*v1alpha1.FederatedWorkload]{
		AddFunc: func(workload *v1alpha1.FederatedWorkload) { c.hostNamespaceChanged(workload.Namespace) },
		DeleteFunc: func(deleted cache.DeletedObject[*v1alpha1.FederatedWorkload]) {
			name, _ := cache.ParseObjectName(deleted.GetKey()) // the informer made the key
			c.hostNamespaceChanged(name.Namespace)
		},
	})
	if err != nil {
		return nil, err
	}
	return newReconciler(c, model.KindWorkload, "federatedworkloads", informer, workloadAdapter{Controller: c})
}

func (workloadAdapter) Source(workload *v1alpha1.FederatedWorkload) plan.Source {
	return plan.WorkloadSource(workload)
}

func (workloadAdapter) Client(api clientset.Interface, namespace string) client[*v1alpha1.FederatedWorkload] {
	return api.FederationV1alpha1().FederatedWorkloads(namespace)
}

// CanSync waits for two things. The cache must have the latest status, which holds the scheduling decisions. And the
// workload's namespace must have been planned, or it would seem to be placed nowhere.
func (a workloadAdapter) CanSync(workload *v1alpha1.FederatedWorkload, outdated bool) bool {
	if outdated {
		return false
	}
	if a.cachedNamespace(workload.Namespace) == nil {
		return true // the plan reports that the namespace is missing
	}
	rec := a.namespaces.findRecord(workload.Namespace)
	return rec != nil && rec.planned.Load()
}

func (workloadAdapter) StatusHasNewOrders(old, updated *v1alpha1.FederatedWorkload) bool {
	return !failover.StateOf(old.Status).HasSameRoles(failover.StateOf(updated.Status))
}

// QueueDependents does nothing. The few plans that read another workload are queued as its siblings.
func (workloadAdapter) QueueDependents(string) {}

// ReadLive reads the workload's FederatedNamespace.
func (a workloadAdapter) ReadLive(
	ctx context.Context, workload *v1alpha1.FederatedWorkload, in *plan.Inputs, _ model.Member, _ *bundle.Bundle,
) error {
	get := a.host.BulkClient.FederationV1alpha1().FederatedNamespaces().Get
	namespace, err := getLive(ctx, &a.namespaces.liveSources, get, workload.Namespace)
	in.Namespace = func(string) *v1alpha1.FederatedNamespace { return namespace }
	return err
}
