package dockerfleet

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
)

// network is a Docker network with no route beyond this machine.
type network struct {
	name   string
	subnet netip.Prefix
}

// createNetwork lets the engine choose the subnet, unless flags name one.
func createNetwork(name, label string, flags ...string) (network, error) {
	if _, err := docker(append([]string{"network", "create", "--internal", "--label", label, name}, flags...)...); err != nil {
		return network{}, err
	}
	subnet, err := docker("network", "inspect", "--format", "{{(index .IPAM.Config 0).Subnet}}", name)
	if err != nil {
		return network{}, err
	}
	prefix, err := netip.ParsePrefix(subnet)
	return network{name, prefix}, err
}

// createNetworkWithFixedIPs creates a network on which a container can keep its address when it is reconnected. Docker
// allows that only in a subnet that was asked for, so a first network finds a free one.
func createNetworkWithFixedIPs(name, label string) (network, error) {
	for {
		free, err := createNetwork(name, label)
		if err != nil {
			return network{}, err
		}
		if err := free.remove(); err != nil {
			return network{}, err
		}
		dynamicRange := netip.PrefixFrom(free.ip(fixedRangeEnd), 25)
		n, err := createNetwork(name, label,
			"--subnet", free.subnet.String(), "--gateway", free.gateway().String(), "--ip-range", dynamicRange.String())
		// Another fleet may have taken the subnet in between.
		if err == nil || !strings.Contains(err.Error(), "overlaps") {
			return n, err
		}
	}
}

// Fixed addresses come after the gateway's. The engine assigns those from fixedRangeEnd on.
const fixedRangeStart, fixedRangeEnd = 2, 128

func (n network) fixedIP(index int) (netip.Addr, error) {
	if fixedRangeStart+index >= fixedRangeEnd {
		return netip.Addr{}, fmt.Errorf("a fleet can create at most %d clusters", fixedRangeEnd-fixedRangeStart)
	}
	return n.ip(fixedRangeStart + index), nil
}

// gateway returns this machine's address on the network.
func (n network) gateway() netip.Addr {
	return n.ip(1)
}

// checkLocal fails unless this machine is on the network. Otherwise, a connection to a container's address would go to
// whatever has that address elsewhere.
func (n network) checkLocal() error {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(n.gateway(), 0).String())
	if err != nil {
		return fmt.Errorf("the Docker engine's networks are not on this machine; use a local engine that is not rootless: %w", err)
	}
	return listener.Close()
}

func (n network) ip(offset int) netip.Addr {
	ip := n.subnet.Addr()
	for range offset {
		ip = ip.Next()
	}
	return ip
}

func (n network) remove() error {
	_, err := docker("network", "rm", n.name)
	return err
}

// forward passes the listener's connections on to target, until the listener is closed. It takes the place of a
// published port, which an internal network can't have.
func forward(listener net.Listener, target string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			server, err := net.Dial("tcp", target)
			if err != nil {
				return
			}
			go func() {
				defer server.Close()
				_, _ = io.Copy(server, client)
			}()
			_, _ = io.Copy(client, server)
		}()
	}
}
