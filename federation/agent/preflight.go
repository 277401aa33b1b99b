package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/agentflags"
	"github.com/atoll-federation/atoll/federation/internal/leader"
)

// preflightTimeout is how long the member has to answer at the start. No host has to.
const preflightTimeout = 15 * time.Second

// preflight says what to do about a member that the agent can't run in, and else returns its replicas' election.
func preflight(ctx context.Context, config *rest.Config, o *agentflags.Options) (leader.Election, error) {
	core, coreErr := corev1client.NewForConfig(config)
	leases, leasesErr := leader.NewClient(config, o.Election)
	election := leader.Election{Timings: o.Election, Leases: leases, Namespace: o.ElectionNamespace, Name: agentflags.Name(o.ClusterName)}
	if err := errors.Join(coreErr, leasesErr); err != nil {
		return election, fmt.Errorf("the member's kubeconfig: %w", err)
	}

	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	_, err := core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	// Otherwise the replica would stand by for ever, and look ready.
	if err == nil && o.LeaderElect {
		if _, err := core.Namespaces().Get(ctx, election.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return election, fmt.Errorf("the member %s has no namespace %s: give another --leader-elect-resource-namespace", config.Host, election.Namespace)
		}
		if _, err = leases.Leases(election.Namespace).Get(ctx, election.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			err = nil
		}
	}
	switch {
	case err == nil:
		return election, nil
	case apierrors.IsUnauthorized(err):
		return election, fmt.Errorf("the member %s refuses the credential; check that it has not expired: %w", config.Host, err)
	case apierrors.IsForbidden(err):
		return election, fmt.Errorf("the credential lacks a right in the member %s; use the account that atollctl join or the chart makes: %w", config.Host, err)
	}
	return election, fmt.Errorf("the member %s is unreachable; check that it is up, and --kubeconfig and --context: %w", config.Host, err)
}
