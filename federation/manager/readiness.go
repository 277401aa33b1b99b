package manager

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// checkReady returns nil if the replica can read everything that a leader needs before it delivers anything.
//
// It sends new requests, because a standby has no watches, and a leader's watches stay open after its credential or
// permissions are revoked.
func (h *hostClients) checkReady(ctx context.Context, cfg *config.Config) error {
	type query struct {
		resource                 schema.GroupVersionResource
		namespace, labelSelector string
	}
	core := corev1.SchemeGroupVersion
	var queries []query
	for _, resource := range requiredResources {
		queries = append(queries, query{resource: v1alpha1.SchemeGroupVersion.WithResource(resource)})
	}
	queries = append(queries,
		query{resource: controller.CRDs},
		query{resource: core.WithResource("namespaces")},
		query{resource: core.WithResource("secrets"), namespace: cfg.Namespace},
		// The leader lists these two in all namespaces. One namespace stands for all, which saves the host a scan.
		query{resource: core.WithResource("secrets"), namespace: metav1.NamespaceDefault, labelSelector: render.OriginSelector},
		query{resource: core.WithResource("configmaps"), namespace: metav1.NamespaceDefault, labelSelector: render.OriginSelector},
	)
	// Selecting a name makes each list a lookup of one key. The object need not exist, so any name would do, but RBAC
	// limits the list of CRDs to this one.
	oneName := fields.OneTermEqualSelector(metav1.ObjectNameField, v1alpha1.Resource("federatednamespaces").String()).String()
	for _, q := range queries {
		options := metav1.ListOptions{FieldSelector: oneName, LabelSelector: q.labelSelector}
		_, err := h.readiness.Resource(q.resource).Namespace(q.namespace).List(ctx, options)
		if apierrors.IsNotFound(err) {
			return h.missingCRD(q.resource.GroupResource())
		}
		// The API server's own message would name an object that was never meant to exist.
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("the credential may not list %s on the host %s: "+
				"restore its permissions with atollctl init or helm upgrade", q.resource.GroupResource(), h.address)
		}
		if err != nil {
			return h.explain(err)
		}
	}

	if cfg.LeaderElect {
		leases := h.readiness.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases")).Namespace(cfg.Namespace)
		_, err := leases.Get(ctx, config.ManagerName, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return h.explain(err)
		}
	}
	return nil
}
