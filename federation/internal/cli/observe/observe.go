// Package observe reads and follows what the host knows of the fleet. It needs only the rights to list and
// watch Clusters and sources, and does without the Lease and the workloads if it must. It dials no member.
package observe

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

// Read is Scope.Read with no workloads.
func Read(ctx context.Context, env *cli.Env) (*cli.Host, standing.Snapshot, error) {
	return Scope{}.Read(ctx, env)
}

// Read returns the host, and how things are on it now.
func (s Scope) Read(ctx context.Context, env *cli.Env) (*cli.Host, standing.Snapshot, error) {
	host, err := env.Host(ctx)
	if err != nil {
		return nil, standing.Snapshot{}, err
	}
	defer env.Progress("Reading the members and the sources").Done()
	o := observer{host: host, scope: s, Snapshot: standing.Snapshot{Namespace: env.Namespace}}
	err = o.list(ctx)
	return host, o.Snapshot, err
}

type observer struct {
	standing.Snapshot
	host  *cli.Host
	scope Scope
	// The resource versions of the last lists.
	clustersVersion, sourcesVersion string
	workloadsVersions               map[string]string
}

// list changes nothing if it fails.
func (o *observer) list(ctx context.Context) error {
	var clusters *v1alpha1.ClusterList
	var sources *v1alpha1.FederatedNamespaceList
	var lists errgroup.Group
	lists.Go(func() (err error) {
		clusters, err = o.host.Atoll.Clusters().List(ctx, metav1.ListOptions{})
		return err
	})
	lists.Go(func() (err error) {
		sources, err = o.host.Atoll.FederatedNamespaces().List(ctx, metav1.ListOptions{})
		return err
	})
	workloads, versions, err := o.listWorkloads(ctx)
	fleetErr := lists.Wait()
	if fleetErr != nil && (!o.scope.sparesFleet || !apierrors.IsForbidden(fleetErr)) {
		return fmt.Errorf("listing the members and the sources: %w", o.host.Explain(fleetErr))
	}
	if err != nil {
		return err
	}
	if o.FleetError = fleetErr; fleetErr != nil {
		clusters, sources = &v1alpha1.ClusterList{}, &v1alpha1.FederatedNamespaceList{}
	}
	o.Workloads, o.workloadsVersions = workloads, versions
	o.Clusters, o.clustersVersion = clusters.Items, clusters.ResourceVersion
	o.Sources, o.sourcesVersion = sources.Items, sources.ResourceVersion
	o.Controller, o.LeaseError = o.host.Controller(ctx)
	o.Now, o.HostError = o.host.Now(), nil
	return nil
}
