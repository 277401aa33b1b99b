// Package dockerfleet runs a local fleet whose API servers and pods are Docker containers. It needs Linux and a
// Docker engine on the same machine, but neither a registry nor the privileged containers that kind needs.
//
// Each cluster has a network for its API server and its pods. All of them are also on the fleet's network, by which
// they reach other clusters. etcd and kube-controller-manager remain local processes.
//
// It guarantees that
//   - no image is pulled, and no container can reach or resolve anything beyond this machine;
//   - no container, network or image outlives the process that started the fleet, however that ends.
//
// It has no real kubelet, scheduler, kube-proxy or cluster DNS: see [kubelet] for what pods get.
package dockerfleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// Fleet is a running host and its members. It is a testbed.Provider, and safe for concurrent use.
type Fleet struct {
	testbed.Local
	// Images are built for this fleet, and any of its clusters can run them.
	Images testbed.Images

	// id is in the name or on a label of everything that the fleet creates in the engine.
	id      string
	reaper  *reaper
	network network

	mu sync.Mutex
	// created counts the machines, removed ones too.
	created int
	nodes   map[string]*node
}

// Start builds the images, and returns once every cluster is ready to run pods. ctx bounds only the start. When Start
// fails, it leaves nothing behind.
func Start(ctx context.Context, members []string, progress io.Writer) (*Fleet, error) {
	if _, err := docker("info"); err != nil {
		return nil, fmt.Errorf("no Docker engine answers; start one, or use the local fleet, which needs none: %w", err)
	}
	id := "atoll-" + rand.String(8)
	f := &Fleet{id: id, Images: testbed.Images("registry.example.com/" + id), nodes: map[string]*node{}}
	reaper, err := startReaper(f.label(), f.Images)
	if err != nil {
		return nil, err
	}
	f.reaper = reaper
	if err := f.start(ctx, members, progress); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Fleet) start(ctx context.Context, members []string, progress io.Writer) error {
	root, err := localfleet.RepoRoot()
	if err != nil {
		return err
	}
	f.network, err = createNetworkWithFixedIPs(f.id, f.label())
	if err != nil {
		return err
	}
	if err := f.network.checkLocal(); err != nil {
		return err
	}
	fmt.Fprintln(progress, "Building the images. The first time, that takes a few minutes.")
	build := exec.CommandContext(ctx, filepath.Join(root, "test/tools/images.sh"), string(f.Images))
	f.reaper.waitFor(build)
	if _, err := testbed.Output(build); err != nil {
		return err
	}
	options := localfleet.Options{Members: members, Realistic: true, NewMachine: f.newNode, Progress: progress}
	f.Fleet, err = localfleet.Start(ctx, options)
	if err != nil {
		return err
	}
	for _, c := range append([]*localfleet.Cluster{f.Host}, f.Members...) {
		if err := f.node(c.Name).startKubelet(c); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) label() string {
	return "atoll.dev/fleet=" + f.id
}

func (f *Fleet) newNode(_ context.Context, spec localfleet.MachineSpec) (localfleet.Machine, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ip, err := f.network.fixedIP(f.created)
	if err != nil {
		return nil, err
	}
	f.created++
	n := &node{MachineSpec: spec, fleet: f, name: f.id + "-" + spec.Cluster, fleetIP: ip}
	if err := n.create(); err != nil {
		return nil, err
	}
	f.nodes[spec.Cluster] = n
	return n, nil
}

func (f *Fleet) node(cluster string) *node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes[cluster]
}

// PodEndpoint returns the URL at which the pods of other clusters reach a cluster's API server.
func (f *Fleet) PodEndpoint(cluster string) string {
	n := f.node(cluster)
	return fmt.Sprintf("https://%s:%d", n.fleetIP, n.Port)
}

// Control implements testbed.Provider.
func (f *Fleet) Control(ctx context.Context, verb testbed.Verb, cluster string, args ...string) (string, error) {
	if verb == testbed.Add {
		c, err := f.AddMember(ctx, cluster)
		if err != nil {
			return "", err
		}
		return "", f.node(cluster).startKubelet(c)
	}
	n := f.node(cluster)
	if n == nil {
		return "", fmt.Errorf("the fleet has no cluster %q", cluster)
	}
	switch verb {
	case testbed.PodEndpoint:
		return f.PodEndpoint(cluster), nil
	case testbed.RunsPods:
		return "true", nil
	case testbed.KillPod:
		return "", n.killPod(args[0])
	case testbed.Disconnect:
		return "", n.disconnect()
	case testbed.Reconnect:
		return "", n.reconnect()
	case testbed.Remove:
		return "", errors.Join(f.Cluster(cluster).Kill(), n.remove())
	default:
		return f.Local.Control(ctx, verb, cluster, args...)
	}
}

// Close removes the containers, the networks, the images and the fleet's directory.
func (f *Fleet) Close() error {
	f.mu.Lock()
	for _, n := range f.nodes {
		n.stop()
	}
	f.mu.Unlock()
	err := f.reaper.run()
	if f.Fleet != nil {
		err = errors.Join(err, f.Fleet.Close())
	}
	return err
}
