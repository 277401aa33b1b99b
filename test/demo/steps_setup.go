package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/internal/localfleet"
	"github.com/atoll-federation/atoll/test/internal/kubelet"
)

// probeFlag shortens the wait for the hung member's verdict. The timeout keeps its default, so that a
// busy machine doesn't make healthy members look hung.
const probeFlag = "--cluster-monitor-period=2s"

func (d *demo) startFleet(ctx context.Context) error {
	root, err := localfleet.RepoRoot()
	if err != nil {
		return err
	}
	d.bin = filepath.Join(root, "bin")
	options := localfleet.Options{Progress: os.Stdout}
	for _, p := range fleetPlan {
		options.Members = append(options.Members, p.name)
	}
	if d.fleet, err = localfleet.Start(ctx, options); err != nil {
		return err
	}
	if d.host, err = clientset.NewForConfig(d.fleet.Host.Config); err != nil {
		return err
	}
	say("Their data is in %s.", d.fleet.Dir)

	setup, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, p := range fleetPlan {
		m := member{p, d.fleet.Members[i], kubelet.New(d.fleet.Members[i].Client, false)}
		if err := m.addNodes(setup); err != nil {
			return err
		}
		go m.kubelet.Run(ctx)
		d.members = append(d.members, m)
		say("  %s is at %s, with one node per zone: %s", m.name, m.cluster.Endpoint, strings.Join(m.zones, ", "))
	}
	return nil
}

func (d *demo) install(ctx context.Context) error {
	say("The flag makes the controller-manager probe more often than by default, to keep the tour short.")
	if err := d.run(ctx, "atollctl init --image registry.example.com/atoll:demo --controller-arg="+probeFlag); err != nil {
		return err
	}
	d.act("\nThese clusters have no kubelets, so no pod starts. In its place, the controller-manager runs as a local\n" +
		"process, with the Deployment's flags and a token of its ServiceAccount.")
	manager, err := d.startStandIn(ctx, d.fleet.Host, "atoll-controller-manager", "controller-manager")
	if err != nil {
		return err
	}
	return d.await(ctx, "it answers on /readyz", answersOK(manager.url+"/readyz"))
}

func (d *demo) join(ctx context.Context) error {
	pulled, pushed := d.pick(pullMember)
	say("The host dials a Push member. Each gets an account for Atoll, and the host its token and a Cluster.")
	for _, m := range pushed {
		if err := d.run(ctx, m.joinCommand()); err != nil {
			return err
		}
	}
	say("\n%s might be behind a firewall. As a Pull member it gets an agent, which dials the host.\n"+
		"Here it will run on this machine, so the warning about the address doesn't apply.", pulled.name)
	if err := d.run(ctx, pulled.joinCommand()+" --mode pull"); err != nil {
		return err
	}
	d.act("\nThe agent runs as a local process too, with its Deployment's flags, account and Secret.")
	if _, err := d.startStandIn(ctx, pulled.cluster, "atoll-agent-"+pulled.name, "member-agent"); err != nil {
		return err
	}
	return d.await(ctx, "every member is Ready, with the region and zones of its nodes",
		d.haveReason(v1alpha1.ReasonHealthy, d.members...), d.haveZones(d.members...))
}
