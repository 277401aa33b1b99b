package dockerfleet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/atoll-federation/atoll/test/localfleet"
)

// node is the containers of one cluster: its API server's and its pods'. It is a localfleet.Machine.
type node struct {
	localfleet.MachineSpec
	fleet *Fleet
	// name is that of the cluster's network, and of an idle container that holds the API server's addresses. So the
	// server keeps them when it restarts.
	name    string
	network network
	// clusterIP is the API server's address on the cluster's network, and fleetIP that on the fleet's.
	clusterIP, fleetIP netip.Addr
	forwarder          net.Listener

	// mu is held for a fault, and for each pass of the kubelet.
	mu                   sync.Mutex
	paused, disconnected bool
	kubelet              *kubelet
}

func (n *node) create() (err error) {
	n.network, err = createNetwork(n.name, n.fleet.label())
	if err != nil {
		return err
	}
	if err := n.createContainer(n.name, n.fleet.Images.App()); err != nil {
		return err
	}
	if _, err := docker("start", n.name); err != nil {
		return err
	}
	ip, err := containerIP(n.name, n.network.name)
	if err != nil {
		return err
	}
	n.clusterIP, err = netip.ParseAddr(ip)
	if err != nil {
		return err
	}
	port := strconv.Itoa(n.Port)
	n.forwarder, err = net.Listen("tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return err
	}
	go forward(n.forwarder, net.JoinHostPort(ip, port))
	return nil
}

// commonFlags are those of every container of the node.
func (n *node) commonFlags(name string) []string {
	return []string{
		"--name", name, "--label", n.fleet.label(), "--label", n.label(), "--pull", "never",
		// Docker's client would fill these in from the user's configuration.
		"--env", "HTTP_PROXY=", "--env", "http_proxy=", "--env", "HTTPS_PROXY=", "--env", "https_proxy=",
	}
}

func (n *node) label() string {
	return "atoll.dev/node=" + n.name
}

// createContainer creates a container with addresses of its own. args are flags, the image and its arguments.
func (n *node) createContainer(name string, args ...string) error {
	// Docker would forward DNS queries to this machine's resolver. Nothing listens on the container's own loopback.
	network := []string{"--network", n.network.name, "--dns", "127.0.0.1"}
	if _, err := docker(slices.Concat([]string{"create"}, n.commonFlags(name), network, args)...); err != nil {
		return err
	}
	if n.disconnected {
		return nil
	}
	if err := n.connect(name); err != nil {
		return errors.Join(err, each([]string{name}, "rm")) // so that the next attempt can use the name
	}
	return nil
}

func (n *node) connect(container string) error {
	args := []string{"network", "connect", n.fleet.network.name, container}
	if container == n.name {
		args = append(args, "--ip", n.fleetIP.String())
	}
	_, err := docker(args...)
	return err
}

func (n *node) apiServerContainer() string {
	return n.name + "-kube-apiserver"
}

// IPs implements localfleet.Machine.
func (n *node) IPs() []net.IP {
	return []net.IP{n.clusterIP.AsSlice(), n.fleetIP.AsSlice()}
}

// Command implements localfleet.Machine. The binary is mounted, so any image serves.
func (n *node) Command(binary string, args []string) []string {
	flags := []string{
		"--network", "container:" + n.name, "--user", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), "--env", "GOGC",
		"--volume", n.Dir + ":" + n.Dir, "--volume", binary + ":/server:ro", "--entrypoint", "/server",
	}
	return slices.Concat([]string{"docker", "run"}, n.commonFlags(n.apiServerContainer()), flags,
		[]string{n.fleet.Images.App()}, args)
}

// Kill implements localfleet.Machine. The pods run on.
func (n *node) Kill() error {
	if _, err := docker("rm", "--force", n.apiServerContainer()); err != nil {
		return err
	}
	return n.Resume()
}

// Pause implements localfleet.Machine. The kubelet stops too.
func (n *node) Pause() error {
	return n.set(&n.paused, true, func() error { return n.eachContainer([]string{"status=running"}, "pause") })
}

// Resume implements localfleet.Machine.
func (n *node) Resume() error {
	return n.set(&n.paused, false, func() error { return n.eachContainer([]string{"status=paused"}, "unpause") })
}

func (n *node) disconnect() error {
	return n.set(&n.disconnected, true, func() error {
		return n.eachEndpoint(func(container string) error {
			_, err := docker("network", "disconnect", n.fleet.network.name, container)
			return err
		})
	})
}

func (n *node) reconnect() error {
	return n.set(&n.disconnected, false, func() error { return n.eachEndpoint(n.connect) })
}

// set begins or ends a fault by calling change, unless that is done already. After a failure the fault counts as in
// force, so the next attempt to end it is carried out.
func (n *node) set(fault *bool, inForce bool, change func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if *fault == inForce {
		return nil
	}
	err := change()
	*fault = inForce || err != nil
	return err
}

// eachContainer runs a Docker command on the node's containers that match the filters.
func (n *node) eachContainer(filters []string, command ...string) error {
	containers, err := listContainers(append(filters, "label="+n.label())...)
	if err != nil {
		return err
	}
	return each(containers, command...)
}

// eachEndpoint calls do for the containers that have addresses of their own.
func (n *node) eachEndpoint(do func(container string) error) error {
	containers, err := listContainers("label=" + n.label())
	for _, container := range containers {
		if container != n.apiServerContainer() {
			err = errors.Join(err, do(container))
		}
	}
	return err
}

func (n *node) killPod(name string) error {
	containers, err := listContainers("label="+n.label(), "label="+podLabel(name), "status=running")
	if err != nil {
		return err
	}
	if len(containers) == 0 {
		return fmt.Errorf("cluster %s runs no pod named %s", n.Cluster, name)
	}
	return each(containers, "kill")
}

// stop ends what this process runs for the node.
func (n *node) stop() {
	n.mu.Lock()
	k := n.kubelet
	n.mu.Unlock()
	if k != nil {
		k.stop()
	}
	_ = n.forwarder.Close()
}

func (n *node) remove() error {
	n.stop()
	if err := n.eachContainer(nil, "rm", "--force"); err != nil {
		return err
	}
	return n.network.remove()
}
