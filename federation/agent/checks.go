package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/process"
)

// preflightTimeout is how long the member has to respond at the start. The agent starts even if no host responds.
const preflightTimeout = 15 * time.Second

// memberClients are the clients for the leader election and the checks in the agent's own cluster.
type memberClients struct {
	address  string
	election *process.Election
	checks   metadata.Interface
}

func newMemberClients(restConfig *rest.Config, cfg *config.Config) (*memberClients, error) {
	lease := types.NamespacedName{Namespace: cfg.LeaderElectNamespace, Name: config.AgentName(cfg.ClusterName)}
	election, electionErr := process.NewElection(restConfig, cfg, lease)
	checks, checksErr := metadata.NewForConfig(restConfig)
	if err := errors.Join(electionErr, checksErr); err != nil {
		return nil, fmt.Errorf("the member's kubeconfig: %w", err)
	}
	return &memberClients{address: restConfig.Host, election: election, checks: checks}, nil
}

// preflight checks once that the agent can run in the member. An error says what to fix.
func (c *memberClients) preflight(ctx context.Context, cfg *config.Config) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if cfg.LeaderElect && apierrors.IsNotFound(c.getNamespace(ctx, cfg.LeaderElectNamespace)) {
		return fmt.Errorf("the member %s has no namespace %s: give another --leader-elect-resource-namespace",
			c.address, cfg.LeaderElectNamespace)
	}
	return c.checkReady(ctx)
}

// checkReady returns nil if the agent can read its own cluster's ID and its Lease. It contacts no host, because an
// agent keeps working while its hosts are unreachable.
func (c *memberClients) checkReady(ctx context.Context) error {
	if err := c.getNamespace(ctx, metav1.NamespaceSystem); err != nil {
		return c.explain(err)
	}
	if err := c.election.CheckAccess(ctx, c.checks); err != nil {
		return c.explain(err)
	}
	return nil
}

func (c *memberClients) getNamespace(ctx context.Context, name string) error {
	_, err := c.checks.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, name, metav1.GetOptions{})
	return err
}

// explain adds the likely cause and the next step to the error of a request.
func (c *memberClients) explain(err error) error {
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the member %s refuses the credential; check that it has not expired: %w", c.address, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the credential lacks a permission in the member %s; "+
			"use the ServiceAccount that atollctl join or the chart creates: %w", c.address, err)
	}
	return fmt.Errorf("the member %s is unreachable; check that it is up, and --kubeconfig and --context: %w",
		c.address, err)
}
