package manager

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/leader"
	"github.com/atoll-federation/atoll/federation/internal/managerflags"
	"github.com/atoll-federation/atoll/federation/internal/program"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
	"github.com/atoll-federation/atoll/util/served"
)

// preflightTimeout is how long the host has to answer at the start.
const preflightTimeout = 15 * time.Second

// requiredResources are the custom resources that the controller-manager can't work without.
var requiredResources = []string{"clusters", "federatednamespaces", "namespaceprofiles"}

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

func newHostClients(o *managerflags.Options) (*hostClients, error) {
	config, err := program.LoadConfig("host", o.Kubeconfig, o.Context, o.Master)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst, config.UserAgent = o.HostQPS, o.HostBurst, o.Cluster.UserAgent
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("the host's kubeconfig: %w", err)
	}
	h := &hostClients{address: config.Host}
	var errs [10]error
	h.atoll, errs[0] = clientset.NewForConfigAndClient(config, httpClient)
	h.core, errs[1] = corev1client.NewForConfigAndClient(config, httpClient)
	h.leases, errs[2] = leader.NewClient(config, o.Election)
	h.metadata, errs[3] = metadata.NewForConfigAndClient(config, httpClient)
	h.bulk, errs[4] = clientset.NewForConfigAndClient(config, httpClient)
	h.rbac, errs[5] = rbacv1client.NewForConfigAndClient(config, httpClient)
	h.heartbeats, errs[6] = heartbeat.NewLeaseClient(config, httpClient)
	h.works.Atoll, errs[7] = typed.NewForConfigAndClient(config, httpClient)
	h.works.Core, errs[8] = corev1client.NewForConfigAndClient(config, httpClient)
	h.readiness, errs[9] = metadata.NewForConfigAndClient(config, httpClient)
	h.works.QPS, h.works.Burst = o.Cluster.QPS, o.Cluster.Burst
	return h, errors.Join(errs[:]...)
}

// preflight says what to do about a host that Atoll can't run on.
func (h *hostClients) preflight(ctx context.Context, o *managerflags.Options) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()

	resources, err := served.Resources(ctx, h.core.RESTClient(), v1alpha1.SchemeGroupVersion)
	if err != nil && !apierrors.IsNotFound(err) {
		return h.explain(err)
	}
	for _, resource := range requiredResources {
		if !resources.Has(resource) {
			return h.missingCRD(v1alpha1.Resource(resource))
		}
	}

	if _, err := h.core.Namespaces().Get(ctx, o.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("the host %s has no namespace %s: run kubectl create namespace %[2]s, or give --namespace", h.address, o.Namespace)
	}
	if o.LeaderElect {
		// Otherwise the replica would stand by for ever, and look ready.
		if _, err := h.leases.Leases(o.Namespace).Get(ctx, userAgent, metav1.GetOptions{}); apierrors.IsForbidden(err) {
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
