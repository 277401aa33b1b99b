package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/process"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
)

// preflightTimeout is how long the host has to answer at the start.
const preflightTimeout = 15 * time.Second

// requiredResources are the custom resources that the controller-manager can't work without.
var requiredResources = []string{"clusters", "federatednamespaces", "federatedworkloads", "namespaceprofiles"}

// hostClients each have their own rate limit. All but leases, which is for leader election, share their connections.
type hostClients struct {
	address string
	// id is the UID of the host's kube-system, which preflight reads.
	id                  string
	atoll, bulk         clientset.Interface
	core                corev1client.CoreV1Interface
	metadata, readiness metadata.Interface
	rbac                rbacv1client.RbacV1Interface
	leases              coordinationv1.LeasesGetter
	heartbeats          coordinationv1.CoordinationV1Interface
	works               delivery.WorkOptions
}

func newHostClients(cfg *config.Config) (*hostClients, error) {
	restConfig, err := process.LoadConfig("host", cfg.Kubeconfig, cfg.Context, cfg.Master)
	if err != nil {
		return nil, err
	}
	restConfig.QPS, restConfig.Burst, restConfig.UserAgent = cfg.KubeAPIQPS, cfg.KubeAPIBurst, cfg.UserAgent
	httpClient, err := rest.HTTPClientFor(restConfig)
	if err != nil {
		return nil, fmt.Errorf("the host's kubeconfig: %w", err)
	}
	h := &hostClients{address: restConfig.Host}
	var errs [10]error
	h.atoll, errs[0] = clientset.NewForConfigAndClient(restConfig, httpClient)
	h.core, errs[1] = corev1client.NewForConfigAndClient(restConfig, httpClient)
	h.leases, errs[2] = process.NewLeaseClient(restConfig, process.TimingsFrom(cfg))
	h.metadata, errs[3] = metadata.NewForConfigAndClient(restConfig, httpClient)
	h.bulk, errs[4] = clientset.NewForConfigAndClient(restConfig, httpClient)
	h.rbac, errs[5] = rbacv1client.NewForConfigAndClient(restConfig, httpClient)
	h.heartbeats, errs[6] = heartbeat.NewLeaseClient(restConfig, httpClient)
	h.works.Atoll, errs[7] = typed.NewForConfigAndClient(restConfig, httpClient)
	h.works.Core, errs[8] = corev1client.NewForConfigAndClient(restConfig, httpClient)
	h.readiness, errs[9] = metadata.NewForConfigAndClient(restConfig, httpClient)
	h.works.QPS, h.works.Burst = cfg.MemberQPS, cfg.MemberBurst
	return h, errors.Join(errs[:]...)
}

// preflight says what to do about a host that Atoll can't run on.
func (h *hostClients) preflight(ctx context.Context, cfg *config.Config) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()

	resources, err := discovery.NewDiscoveryClient(h.core.RESTClient()).
		ServerResourcesForGroupVersionWithContext(ctx, v1alpha1.SchemeGroupVersion.String())
	if err != nil && !apierrors.IsNotFound(err) {
		return h.explain(err)
	}
	for _, resource := range requiredResources {
		if err != nil || !slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }) {
			return h.missingCRD(v1alpha1.Resource(resource))
		}
	}

	if _, err := h.core.Namespaces().Get(ctx, cfg.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("the host %s has no namespace %s: run kubectl create namespace %[2]s, or give --namespace", h.address, cfg.Namespace)
	}
	if cfg.LeaderElect {
		// Otherwise the replica would stand by for ever, and look ready.
		if _, err := h.leases.Leases(cfg.Namespace).Get(ctx, userAgent, metav1.GetOptions{}); apierrors.IsForbidden(err) {
			return h.explain(err)
		}
	}
	system, err := h.core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading kube-system, whose UID identifies the host: %w", h.explain(err))
	}
	h.id = string(system.UID)
	return nil
}

func (h *hostClients) missingCRD(resource schema.GroupResource) error {
	return fmt.Errorf("the host %s lacks the CRD %s: install Atoll's CRDs with atollctl init --crds-only, or choose another host with --context",
		h.address, resource)
}

func (h *hostClients) explain(err error) error {
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the host %s refuses the credential; check that it has not expired: %w", h.address, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the credential lacks a right on the host %s; use the account that atollctl init or the chart makes: %w", h.address, err)
	}
	return fmt.Errorf("the host %s is unreachable; check that it is up, and --kubeconfig, --context and --master: %w", h.address, err)
}
