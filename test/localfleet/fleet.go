package localfleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"
)

const hostName = "host"

// Options says what Start starts.
type Options struct {
	// Members holds the members' names, which must be distinct DNS labels other
	// than "host". With none, the fleet is only a host.
	Members []string
	// Realistic adds the features of real clusters that can break a test: a Node, a default StorageClass,
	// kube-root-ca.crt in each namespace, the status of quotas, finalizers on PersistentVolumeClaims, and a client
	// certificate for the admin of Kubeconfig.
	Realistic bool
	// NewMachine, if set, gives each API server a machine to run on. Such a fleet
	// is meant to run pods: the host has the workload controllers too, and
	// Services get endpoints.
	NewMachine NewMachineFunc
	// Progress receives messages about slow steps. If it is nil, Start prints nothing.
	Progress io.Writer
}

// Fleet is a running host and its members. Its fields never change, and its
// methods are safe for concurrent use.
type Fleet struct {
	Host *Cluster
	// Members holds the clusters of Options.Members, in that order.
	Members  []*Cluster
	Binaries Binaries
	// Dir is a temporary directory with the data, keys and logs.
	Dir string
	// Kubeconfig is the path of an admin's kubeconfig. It has a context for each
	// cluster, named after it; the current one is "host".
	Kubeconfig string

	servers    servers
	etcdURL    string
	realistic  bool
	newMachine NewMachineFunc

	mu       sync.Mutex
	closed   bool
	clusters map[string]*Cluster // those still starting too
}

// Start returns once every cluster is ready, has its kube-system and default
// namespaces, and has a working controller manager. ctx bounds only the start;
// the fleet runs until Close. When Start fails, it leaves nothing behind.
func Start(ctx context.Context, o Options) (*Fleet, error) {
	names := append([]string{hostName}, o.Members...)
	for i, name := range names {
		if err := checkName(name, names[:i]); err != nil {
			return nil, err
		}
	}
	route := os.Getenv(routeVariable)
	if o.NewMachine != nil {
		route = routeGo // Only those binaries are known to be static.
	}
	binaries, err := getBinaries(ctx, route, o.Progress)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "atoll-fleet-")
	if err != nil {
		return nil, fmt.Errorf("creating the fleet's directory: %w", err)
	}
	f := &Fleet{
		Binaries: binaries, Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"),
		realistic: o.Realistic, newMachine: o.NewMachine, clusters: map[string]*Cluster{},
	}

	report(o.Progress, "Starting etcd and the clusters (%s). Each takes a few seconds.", strings.Join(names, ", "))
	began := time.Now()
	if err := f.start(ctx, names); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	report(o.Progress, "The clusters were ready after %s.", since(began))
	return f, nil
}

func (f *Fleet) start(ctx context.Context, names []string) (err error) {
	f.etcdURL, err = f.startEtcd(ctx)
	if err != nil {
		return err
	}
	clusters := make([]*Cluster, len(names))
	group, ctx := errgroup.WithContext(ctx)
	// An API server that is starved of CPU while it starts gives up and exits.
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, name := range names {
		group.Go(func() (err error) {
			clusters[i], err = f.startCluster(ctx, name)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	f.Host, f.Members = clusters[0], clusters[1:]
	return nil
}

// AddMember starts one more cluster, which gets a context in Kubeconfig and ends with the fleet. It is not added to
// Members, so a test may break it without disturbing the tests that range over Members.
func (f *Fleet) AddMember(ctx context.Context, name string) (*Cluster, error) {
	return f.startCluster(ctx, name)
}

// Cluster returns the host or any member by its name, or nil.
func (f *Fleet) Cluster(name string) *Cluster {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.clusters[name]
}

func (f *Fleet) startCluster(ctx context.Context, name string) (*Cluster, error) {
	c, err := f.register(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := c.Restart(ctx); err != nil {
		return nil, errors.Join(err, f.unregister(name))
	}
	return c, nil
}

func (f *Fleet) register(ctx context.Context, name string) (*Cluster, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, fmt.Errorf("cluster %s: %w", name, errClosed)
	}
	if err := checkName(name, slices.Collect(maps.Keys(f.clusters))); err != nil {
		return nil, err
	}
	c, err := newCluster(ctx, f, name)
	if err != nil {
		return nil, fmt.Errorf("cluster %s: %w", name, err)
	}
	f.clusters[name] = c
	if err := f.writeKubeconfig(); err != nil {
		delete(f.clusters, name)
		return nil, err
	}
	return c, nil
}

// unregister frees the name of a cluster that failed to start.
func (f *Fleet) unregister(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil
	}
	delete(f.clusters, name)
	return f.writeKubeconfig()
}

// writeKubeconfig replaces the file in one step, as kubectl may be reading it.
func (f *Fleet) writeKubeconfig() error {
	next := f.Kubeconfig + ".next"
	data, err := kubeconfig(adminUser, hostName, slices.Collect(maps.Values(f.clusters))...)
	if err == nil {
		err = os.WriteFile(next, data, 0o600)
	}
	if err == nil {
		err = os.Rename(next, f.Kubeconfig)
	}
	if err != nil {
		return fmt.Errorf("writing the fleet's kubeconfig: %w", err)
	}
	return nil
}

// Close kills every server, hung ones too, waits for them and removes Dir. It
// may be called again.
func (f *Fleet) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.servers.close()
	if err := os.RemoveAll(f.Dir); err != nil {
		return fmt.Errorf("removing the fleet's directory: %w", err)
	}
	return nil
}

func checkName(name string, taken []string) error {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return fmt.Errorf("%q cannot name a cluster: %s", name, strings.Join(problems, "; "))
	}
	if slices.Contains(taken, name) {
		return fmt.Errorf("the fleet already has a cluster named %q: choose another name", name)
	}
	return nil
}
