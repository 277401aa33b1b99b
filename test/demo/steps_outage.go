package main

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const hangingMember = "us-1"

var billingLabels = labels.Set{"team": "finance"}

func (d *demo) hangMember(ctx context.Context) error {
	hung, others := d.split(hangingMember)
	d.act("The API server of %s is frozen. It accepts connections and never answers.", hung.name)
	if err := hung.cluster.Hang(); err != nil {
		return err
	}
	hungAt := d.acted

	say("Meanwhile another namespace is federated.")
	if err := d.run(ctx, "atollctl federate billing --label team=finance --wait=false"); err != nil {
		return err
	}
	if err := d.await(ctx, "the other two members have billing", haveNamespace("billing", billingLabels, others...)); err != nil {
		return err
	}

	say("\nIt takes several failed probes in a row to mark a member. This time counts from the hang.")
	d.acted = hungAt
	err := d.await(ctx, hung.name+" is Unreachable, the other two are Ready, and billing waits for it alone",
		d.haveReason(v1alpha1.ReasonUnreachable, hung), d.haveReason(v1alpha1.ReasonHealthy, others...),
		d.waitsFor("billing", hung))
	if err != nil {
		return err
	}
	if err := d.await(ctx, "the web page says so too", d.pageShows("member/"+hung.name, v1alpha1.ReasonUnreachable)); err != nil {
		return err
	}
	if err := d.run(ctx, "atollctl status"); err != nil {
		return err
	}
	return d.runAndExpect(ctx, "atollctl explain fedns/billing", 0, "it names the member and the cause", hung.name,
		v1alpha1.ReasonUnreachable)
}

func (d *demo) resumeMember(ctx context.Context) error {
	m, _ := d.split(hangingMember)
	d.act("The API server of %s is resumed. Nothing else is done.", m.name)
	if err := m.cluster.Resume(); err != nil {
		return err
	}
	if err := d.await(ctx, m.name+" has billing", haveNamespace("billing", billingLabels, m)); err != nil {
		return err
	}
	err := d.await(ctx, "every member is Ready, and every namespace in sync",
		d.haveReason(v1alpha1.ReasonHealthy, d.members...), d.isSynced("shop"), d.isSynced("blog"), d.isSynced("billing"))
	if err != nil {
		return err
	}
	return d.run(ctx, "atollctl status")
}
