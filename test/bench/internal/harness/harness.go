// Package harness has what the scenarios share: a local fleet, the built controller-manager and its resource usage, and
// ways to add members and sources and to wait for them.
//
// No kube-controller-manager runs in a harness, because it would create a ServiceAccount for each namespace on the same
// cores as what is measured. So a namespace can't be deleted, and a run that needs empty clusters starts a new harness.
package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
	"github.com/atoll-federation/atoll/test/localfleet"
)

const (
	// Namespace is the controller-manager's namespace on the host.
	Namespace = "atoll-system"
	// Concurrency is how many requests the harness has in flight when it creates many objects on the host.
	Concurrency = 16
)

// Harness is a host with Atoll's CRDs, and optionally real members.
type Harness struct {
	*localfleet.Fleet
	// Atoll is the admin's client for the host, whose requests the audit log leaves out.
	Atoll clientset.Interface
	// Clusters and Sources follow the host's Clusters and FederatedNamespaces.
	Clusters *Tracker[*v1alpha1.Cluster]
	Sources  *Tracker[*v1alpha1.FederatedNamespace]
	// Timeout is how long a wait continues without progress. Set it before waiting.
	Timeout time.Duration

	options    Options
	result     *report.Result
	kubeconfig string
	managers   []*Manager
	// life ends with Close, or when a controller-manager exits unexpectedly. Its cause fails every wait.
	life context.Context
	end  context.CancelCauseFunc
}

// Start starts a host, and real members with the given names, which have not joined. It records the conditions in
// result.
func Start(ctx context.Context, o Options, result *report.Result, members ...string) (*Harness, error) {
	if _, err := localfleet.GetBinaries(ctx, os.Stderr); err != nil {
		return nil, err
	}
	fleet, err := localfleet.Start(ctx, localfleet.Options{Members: members})
	if err != nil {
		return nil, err
	}
	r := &Harness{
		Fleet: fleet, Timeout: 3 * time.Minute, options: o, result: result,
		kubeconfig: filepath.Join(fleet.Dir, "atoll.kubeconfig"),
	}
	r.life, r.end = context.WithCancelCause(ctx)
	if err := r.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing the host: %w", err), r.Close())
	}
	result.Note("One machine runs everything. The API servers share an etcd without fsync, and have no kube-controller-manager.")
	return r, nil
}

func (r *Harness) prepare(ctx context.Context) error {
	for _, member := range r.Members {
		member.StopControllers()
	}
	if err := r.InstallCRDs(ctx); err != nil {
		return err
	}
	r.Host.StopControllers() // only now, since installing CRDs starts them anew
	version, err := r.Host.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	r.result.Origin.Kubernetes = version.GitVersion
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}
	if _, err := r.Host.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	kubeconfig, err := r.Host.KubeconfigFor(localfleet.AtollUser)
	if err != nil {
		return err
	}
	if err := os.WriteFile(r.kubeconfig, kubeconfig, 0o600); err != nil {
		return err
	}
	r.Atoll, err = clientset.NewForConfig(r.Host.Config)
	if err != nil {
		return err
	}
	r.Clusters, err = Track[*v1alpha1.Cluster](ctx, r, "Cluster", informers.NewClusterInformer(r.Atoll, 0, nil))
	if err != nil {
		return err
	}
	r.Sources, err = Track[*v1alpha1.FederatedNamespace](ctx, r, "FederatedNamespace",
		informers.NewFederatedNamespaceInformer(r.Atoll, 0, nil))
	return err
}

// Close ends every process and watch of the harness, and removes its files.
func (r *Harness) Close() error {
	r.end(errors.New("the harness is closed"))
	for _, m := range r.managers {
		m.process.Kill()
	}
	return r.Fleet.Close()
}

// Each calls do for every item, at most limit at once, and stops at the first error.
func Each[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, item := range items {
		if working.Err() != nil {
			break
		}
		group.Go(func() error { return do(working, item) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// Names returns prefix-0000, prefix-0001 and so on.
func Names(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%04d", prefix, i)
	}
	return names
}

// Observe waits for a period over which something is counted. It fails if the controller-manager exits meanwhile.
func (r *Harness) Observe(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-r.life.Done():
		return context.Cause(r.life)
	}
}
