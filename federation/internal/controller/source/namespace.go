package source

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/freshread"
)

const (
	// indexProfile indexes namespaces by the profiles that they name.
	indexProfile = "profile"
	// indexCopy indexes namespaces, profiles and add-ons by the Kind/name of their copies. It leaves out the origin's namespace,
	// so it can find too many objects, but never too few.
	indexCopy = "copy"
)

// namespaceAdapter is the adapter for FederatedNamespaces.
type namespaceAdapter struct {
	*Controller
	liveProfiles freshread.Group[*v1alpha1.NamespaceProfile]
}

func newNamespaceReconciler(
	c *Controller, informer cache.SharedIndexInformer,
) (*Reconciler[*v1alpha1.FederatedNamespace], error) {
	err := informer.AddIndexers(cache.Indexers{
		indexProfile: func(obj any) ([]string, error) { return obj.(*v1alpha1.FederatedNamespace).Spec.Profiles, nil },
		indexCopy:    func(obj any) ([]string, error) { return copyKeys(obj.(*v1alpha1.FederatedNamespace).Spec.Copies), nil },
	})
	if err != nil {
		return nil, err
	}
	// A profile's status sums up those of its namespaces.
	typed := cache.NewTypedSharedIndexInformer[*v1alpha1.FederatedNamespace](informer)
	_, err = typed.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[*v1alpha1.FederatedNamespace]{
		UpdateFunc: func(old, updated *v1alpha1.FederatedNamespace) {
			c.profileStatuses.enqueueUsedBy(old)
			c.profileStatuses.enqueueUsedBy(updated)
		},
		DeleteFunc: func(deleted cache.DeletedObject[*v1alpha1.FederatedNamespace]) {
			if deleted.OptionalObj != nil {
				c.profileStatuses.enqueueUsedBy(deleted.OptionalObj)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	return newReconciler(c, model.KindNamespace, "federatednamespaces", informer, &namespaceAdapter{Controller: c})
}

func (*namespaceAdapter) Source(namespace *v1alpha1.FederatedNamespace) plan.Source {
	return plan.NamespaceSource(namespace)
}

func (*namespaceAdapter) Client(api clientset.Interface, _ string) client[*v1alpha1.FederatedNamespace] {
	return api.FederationV1alpha1().FederatedNamespaces()
}

// CanSync is always true, so that a lagging cache delays no bundle. At worst, a rollout takes its next step a little later.
func (*namespaceAdapter) CanSync(*v1alpha1.FederatedNamespace, bool) bool {
	return true
}

// StatusHasNewOrders is always false, because a namespace has no scheduling decisions.
func (*namespaceAdapter) StatusHasNewOrders(_, _ *v1alpha1.FederatedNamespace) bool {
	return false
}

func (a *namespaceAdapter) QueueDependents(name string) {
	a.workloads.backfill(cache.NamespaceIndex, name)
	namespace, use := a.cachedNamespace(name), a.profileUse(name)
	if namespace == nil || use == nil {
		return
	}
	a.profileStatuses.enqueueUsedBy(namespace)
	for profile := range use.Followed() {
		a.profileStatuses.queue.BackfillAfter(profile, profileSyncDelay)
	}
}

// ReadLive reads the namespace's profiles. Before the host's own Namespace is deleted, it also checks what is in it.
func (a *namespaceAdapter) ReadLive(
	ctx context.Context, namespace *v1alpha1.FederatedNamespace, in *plan.Inputs, member model.Member, b *bundle.Bundle,
) error {
	api := a.host.BulkClient.FederationV1alpha1()
	profiles := map[string]*render.Profile{}
	for _, name := range namespace.Spec.Profiles {
		profile, err := getLive(ctx, &a.liveProfiles, api.NamespaceProfiles().Get, name)
		if err != nil {
			return err
		}
		if profile != nil {
			profiles[name] = a.profiles.peek(profile)
		}
	}
	in.Profile = func(name string) *render.Profile {
		if slices.Contains(namespace.Spec.Profiles, name) {
			return profiles[name]
		}
		return a.profiles.get(name) // only an earlier revision lists it
	}

	if member.ClusterID != a.host.ID || !b.Removal.DeletesNamespace() {
		return nil
	}
	hasOrigins, err := a.origins.anyInLive(ctx, namespace.Name)
	if err != nil {
		return fmt.Errorf("looking for the origins of copies: %w", err)
	}
	workloads, err := api.FederatedWorkloads(namespace.Name).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return fmt.Errorf("looking for workloads: %w", err)
	}
	if hasOrigins || len(workloads.Items) > 0 || workloads.Continue != "" {
		in.HostNamespaceInUse = func(string) bool { return true }
	}
	return nil
}

// profileChanged queues the namespaces that name a profile. They have a low priority, so that edits of single
// sources go first.
func (c *Controller) profileChanged(name string) {
	c.namespaces.backfill(indexProfile, name)
	c.namespaces.backfill(indexRevision, earlierInUse)
}

// originChanged queues the sources that may copy an origin.
func (c *Controller) originChanged(namespace string, ref manifest.Ref) {
	c.namespaces.backfill(indexCopy, ref.String())
	c.namespaces.backfill(indexRevision, earlierInUse)
	for _, profile := range indexKeys(c.profiles.informer, indexCopy, ref.String()) {
		c.profileChanged(profile)
	}
	c.workloads.backfill(cache.NamespaceIndex, namespace)
	c.addons.backfill(indexCopy, ref.String())
	c.addons.backfill(indexRevision, earlierInUse)
	c.hostNamespaceChanged(namespace)
}

// hostNamespaceChanged is called when an origin or a workload appears in or disappears from a namespace of the host.
// That decides whether a removal may delete the namespace from the host.
func (c *Controller) hostNamespaceChanged(name string) {
	c.namespaces.queue.Backfill(name)
}

func copyKeys(copies []v1alpha1.Copy) []string {
	var keys []string
	for _, c := range copies {
		keys = append(keys, c.Kind+"/"+c.Name)
	}
	return keys
}
