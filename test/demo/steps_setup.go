package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/internal/localfleet"
)

func (d *demo) startFleet(ctx context.Context) (err error) {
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

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, p := range fleetPlan {
		m := member{p, d.fleet.Members[i]}
		if err := m.addNodes(ctx); err != nil {
			return err
		}
		d.members = append(d.members, m)
		say("  %s is at %s, with one node per zone: %s", m.name, m.cluster.Endpoint, strings.Join(m.zones, ", "))
	}
	return nil
}

func (d *demo) runManager(ctx context.Context) (err error) {
	say("The host gets Atoll's CRDs and the namespace %s.", systemNamespace)
	if err := d.prepareHost(ctx); err != nil {
		return err
	}
	d.act("The controller-manager starts with %s, to probe more often than by default.", probeFlag)
	if d.manager, err = startManager(d.fleet, d.abort); err != nil {
		return err
	}
	return d.await(ctx, "it answers on /readyz", answersOK(d.manager.url+"/readyz"))
}

func (d *demo) prepareHost(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.fleet.InstallCRDs(ctx); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: systemNamespace}}
	if _, err := d.fleet.Host.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating the namespace %s: %w", systemNamespace, err)
	}
	return nil
}

func (d *demo) registerMembers(ctx context.Context) error {
	d.act("Each member gets two objects on the host: a Secret with a token and a CA, and a Cluster with its address.")
	registering, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, m := range d.members {
		if err := d.register(registering, m); err != nil {
			return err
		}
	}
	err := d.await(ctx, "every member is Ready, with the region and zones of its nodes",
		d.haveReason(v1alpha1.ReasonHealthy, d.members...), d.haveZones(d.members...))
	if err != nil {
		return err
	}
	if err := d.kubectl(ctx, "get", "members"); err != nil {
		return err
	}
	return d.kubectl(ctx, "get", "members", "-o", "custom-columns=NAME:.metadata.name,ENV:.metadata.labels.env,ZONES:.status.zones[*]")
}
