package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/process"
)

// preflightTimeout is how long the member has to answer at the start. No host has to.
const preflightTimeout = 15 * time.Second

// memberClients are for the agent's own cluster. Only leader election uses election.
type memberClients struct {
	address          string
	core             corev1client.CoreV1Interface
	leases, election coordinationv1.LeasesGetter
}

func newMemberClients(restConfig *rest.Config, cfg *config.Config) (*memberClients, error) {
	c := &memberClients{address: restConfig.Host}
	var errs [3]error
	c.core, errs[0] = corev1client.NewForConfig(restConfig)
	c.leases, errs[1] = coordinationv1.NewForConfig(restConfig)
	c.election, errs[2] = process.NewLeaseClient(restConfig, process.TimingsFrom(cfg))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("the member's kubeconfig: %w", err)
	}
	return c, nil
}

// preflight says what to do about a member that the agent can't run in.
func (c *memberClients) preflight(ctx context.Context, cfg *config.Config) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if cfg.LeaderElect {
		_, err := c.core.Namespaces().Get(ctx, cfg.LeaderElectNamespace, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("the member %s has no namespace %s: give another --leader-elect-resource-namespace", c.address, cfg.LeaderElectNamespace)
		}
	}
	return c.checkReady(ctx, cfg)
}

// checkReady returns nil if the agent can read its own cluster's ID and its Lease. It contacts no host, because an
// agent keeps working while its hosts are unreachable.
func (c *memberClients) checkReady(ctx context.Context, cfg *config.Config) error {
	_, err := c.core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return c.explain(err)
	}
	if cfg.LeaderElect {
		_, err := c.leases.Leases(cfg.LeaderElectNamespace).Get(ctx, config.AgentName(cfg.ClusterName), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return c.explain(err)
		}
	}
	return nil
}

func (c *memberClients) explain(err error) error {
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the member %s refuses the credential; check that it has not expired: %w", c.address, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the credential lacks a right in the member %s; use the account that atollctl join or the chart makes: %w", c.address, err)
	}
	return fmt.Errorf("the member %s is unreachable; check that it is up, and --kubeconfig and --context: %w", c.address, err)
}
