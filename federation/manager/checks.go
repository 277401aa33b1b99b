package manager

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// preflightTimeout is how long the host has to respond at the start.
const preflightTimeout = 15 * time.Second

// requiredResources are the custom resources that the controller-manager can't work without.
var requiredResources = []string{
	"clusters", "federatedaddons", "federatednamespaces", "federatedworkloads", "namespaceprofiles", "rolloutstrategies",
}

// preflight checks once that Atoll can run on the host, and returns the host's cluster ID. An error says what to fix.
func (h *hostClients) preflight(ctx context.Context, cfg *config.Config) (hostID string, err error) {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()

	if err := h.checkCRDs(ctx); err != nil {
		return "", err
	}
	if _, err := h.core.Namespaces().Get(ctx, cfg.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return "", fmt.Errorf("the host %s has no namespace %s: run kubectl create namespace %[2]s, or give --namespace",
			h.address, cfg.Namespace)
	}
	// The election retries all other errors.
	if err := h.election.CheckAccess(ctx, h.checks); apierrors.IsForbidden(err) {
		return "", h.explain(err)
	}
	kubeSystem, err := h.core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading kube-system, whose UID identifies the host: %w", h.explain(err))
	}
	return string(kubeSystem.UID), nil
}

func (h *hostClients) checkCRDs(ctx context.Context) error {
	served, err := discovery.NewDiscoveryClient(h.atoll.FederationV1alpha1().RESTClient()).
		ServerResourcesForGroupVersionWithContext(ctx, v1alpha1.SchemeGroupVersion.String())
	if apierrors.IsNotFound(err) {
		served = &metav1.APIResourceList{}
	} else if err != nil {
		return h.explain(err)
	}
	for _, resource := range requiredResources {
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }) {
			return h.missingCRD(v1alpha1.Resource(resource))
		}
	}
	return nil
}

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
	origins := func(resource string) query {
		return query{
			resource:      core.WithResource(resource),
			namespace:     metav1.NamespaceDefault,
			labelSelector: render.OriginSelector,
		}
	}
	var queries []query
	for _, resource := range requiredResources {
		queries = append(queries, query{resource: v1alpha1.SchemeGroupVersion.WithResource(resource)})
	}
	queries = append(queries,
		query{resource: controller.CRDs},
		query{resource: core.WithResource("namespaces")},
		query{resource: core.WithResource("secrets"), namespace: cfg.Namespace},
		// The leader lists these two in all namespaces. Checking only one saves the host a scan.
		origins("secrets"),
		origins("configmaps"),
	)
	// Selecting a name makes each list a lookup of one key. The object need not exist, so any name would do, but RBAC
	// limits the list of CRDs to this one.
	crdName := v1alpha1.Resource("federatednamespaces").String()
	oneName := fields.OneTermEqualSelector(metav1.ObjectNameField, crdName).String()
	for _, q := range queries {
		options := metav1.ListOptions{FieldSelector: oneName, LabelSelector: q.labelSelector}
		_, err := h.checks.Resource(q.resource).Namespace(q.namespace).List(ctx, options)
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

	if err := h.election.CheckAccess(ctx, h.checks); err != nil {
		return h.explain(err)
	}
	return nil
}

func (h *hostClients) missingCRD(resource schema.GroupResource) error {
	return fmt.Errorf("the host %s lacks the CRD %s: "+
		"install Atoll's CRDs with atollctl init --crds-only, or choose another host with --context", h.address, resource)
}

// explain adds the likely cause and the next step to the error of a request.
func (h *hostClients) explain(err error) error {
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the host %s refuses the credential; check that it has not expired: %w", h.address, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the credential lacks a permission on the host %s; "+
			"use the ServiceAccount that atollctl init or the chart creates: %w", h.address, err)
	}
	return fmt.Errorf("the host %s is unreachable; check that it is up, and --kubeconfig, --context and --master: %w",
		h.address, err)
}
