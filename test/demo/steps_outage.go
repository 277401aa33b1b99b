package main

import (
	"context"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func (d *demo) hangMember(ctx context.Context) error {
	hung, others := d.pick(hangingMember)
	d.act("The API server of %s is stopped with SIGSTOP. It accepts connections and never answers.", hung.name)
	if err := hung.cluster.Hang(); err != nil {
		return err
	}
	hungAt := d.acted

	say("Meanwhile shop changes, and a second namespace is federated.")
	if err := d.kubectl(ctx, "patch", "fedns", "shop", "--type", "merge", "-p", shopPatch); err != nil {
		return err
	}
	if err := d.await(ctx, "the other two members have tier=gold", haveNamespace("shop", patchedShopLabels, others...)); err != nil {
		return err
	}
	if err := d.apply(ctx, billingManifest); err != nil {
		return err
	}
	if err := d.await(ctx, "the other two members have billing", haveNamespace("billing", billingLabels, others...)); err != nil {
		return err
	}

	say("\nIt takes several failed probes in a row to mark a member. These times count from the hang.")
	d.acted = hungAt
	err := d.await(ctx, hung.name+" is Unreachable, and the other two are Ready",
		d.haveReason(v1alpha1.ReasonUnreachable, hung), d.haveReason(v1alpha1.ReasonHealthy, others...))
	if err != nil {
		return err
	}
	if err := d.await(ctx, "both statuses name "+hung.name+" and the cause", d.waitsFor("shop", hung), d.waitsFor("billing", hung)); err != nil {
		return err
	}
	if err := d.kubectl(ctx, "get", "members"); err != nil {
		return err
	}
	return d.kubectl(ctx, "get", "fedns", "-o", "wide")
}

func (d *demo) resumeMember(ctx context.Context) error {
	m, _ := d.pick(hangingMember)
	d.act("The API server of %s is resumed. Nothing else is done.", m.name)
	if err := m.cluster.Resume(); err != nil {
		return err
	}
	err := d.await(ctx, m.name+" has tier=gold and billing",
		haveNamespace("shop", patchedShopLabels, m), haveNamespace("billing", billingLabels, m))
	if err != nil {
		return err
	}
	err = d.await(ctx, "every member is Ready, and both namespaces are in sync",
		d.haveReason(v1alpha1.ReasonHealthy, d.members...), d.isSynced("shop"), d.isSynced("billing"))
	if err != nil {
		return err
	}
	if err := d.showNamespaces(ctx, m, "shop", "billing"); err != nil {
		return err
	}
	return d.kubectl(ctx, "get", "fedns")
}
