package main

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// probeFlag shortens the time until the hung member is marked Unreachable. The timeout keeps its default, so that a
// busy machine doesn't make healthy members look hung.
const probeFlag = "--cluster-monitor-period=2s"

func (d *demo) startFleet(ctx context.Context) error {
	root, err := localfleet.RepoRoot()
	if err != nil {
		return err
	}
	d.bin = filepath.Join(root, "bin")
	var names []string
	for _, p := range memberSpecs {
		names = append(names, p.name)
	}
	d.fleet, err = d.platform.start(ctx, names)
	if err != nil {
		return err
	}
	d.host, err = clientset.NewForConfig(d.fleet.Host.Config)
	if err != nil {
		return err
	}
	say("Their data is in %s.", d.fleet.Dir)

	setup, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for i, p := range memberSpecs {
		m := member{p, d.fleet.Members[i]}
		if err := m.addNodes(setup); err != nil {
			return err
		}
		d.members = append(d.members, m)
		say("  %s is at %s, with a node in each of the zones %s", m.name, m.cluster.Endpoint, strings.Join(m.zones, ", "))
	}
	say("%s", d.platform.describe())
	return nil
}

func (d *demo) install(ctx context.Context) error {
	say("The flag makes the controller-manager probe more often than by default, to keep the tour short.")
	return d.platform.install(ctx, "--controller-arg="+probeFlag)
}

func (d *demo) join(ctx context.Context) error {
	pulled, pushed := d.split(pullMember)
	say("The host connects to a Push member. Each gets a ServiceAccount for Atoll, and the host gets its token and a Cluster.")
	for _, m := range pushed {
		if err := d.platform.joinPush(ctx, m, m.joinCommand()); err != nil {
			return err
		}
	}
	say("\n%s might be behind a firewall. As a Pull member it gets an agent, which connects to the host.", pulled.name)
	if err := d.platform.joinPull(ctx, pulled, pulled.joinCommand()+" --mode pull"); err != nil {
		return err
	}
	return d.await(ctx, "every member is Ready, with the region and zones of its nodes",
		d.haveReason(v1alpha1.ReasonHealthy, d.members...), d.haveZones(d.members...))
}
