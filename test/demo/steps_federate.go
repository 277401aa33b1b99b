package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const (
	profileFile = "small.yaml"
	// profile is a format string. Its argument is the number of pods in production.
	profile = `apiVersion: federation.atoll.dev/v1alpha1
kind: NamespaceProfile
metadata:
  name: small
spec:
  selfService: true
  manifests:
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: default}, spec: {hard: {pods: "10"}}}
  overrides:
  - placement: {clusterSelector: {matchLabels: {env: prod}}}
    target: {kind: ResourceQuota, name: default}
    patch: {spec: {hard: {pods: "%d"}}}
`
	// planDiffers is the exit status of a plan that would change something.
	planDiffers = 1
)

var shopLabels = labels.Set{"team": "web"}

func (d *demo) writeProfile(podsInProd int) error {
	return os.WriteFile(filepath.Join(d.fleet.Dir, profileFile), fmt.Appendf(nil, profile, podsInProd), 0o600)
}

func (d *demo) federate(ctx context.Context) error {
	say("A NamespaceProfile is a baseline that namespaces share. %s gives more pods in production:\n", profileFile)
	fmt.Printf(profile, 20)
	if err := d.writeProfile(20); err != nil {
		return err
	}
	if err := d.run(ctx, "kubectl apply -f "+profileFile, "atollctl federate shop --profile small --label team=web"); err != nil {
		return err
	}
	err := d.await(ctx, "every member has shop, with 20 pods in production and 10 elsewhere",
		haveNamespace("shop", shopLabels, d.members...), d.haveQuota(20, "shop"))
	if err != nil {
		return err
	}

	say("\nA namespace that the host has needs only a label.")
	err = d.run(ctx, "kubectl create namespace blog", "kubectl annotate namespace blog atoll.dev/profiles=small",
		"kubectl label namespace blog atoll.dev/federate=true")
	if err != nil {
		return err
	}
	if err := d.await(ctx, "every member has blog, with its quota", d.haveQuota(20, "blog"), d.isSynced("blog")); err != nil {
		return err
	}
	say("\nThe Pull member %s fetched the same from the host, as one Work for each namespace.", pullMember)
	err = d.runAndExpect(ctx, "kubectl -n "+v1alpha1.MemberNamespace(pullMember)+" get works", 0,
		"it has a Work for shop and one for blog", "shop", "blog")
	if err != nil {
		return err
	}
	return d.run(ctx, "atollctl status")
}

func (d *demo) editProfile(ctx context.Context) error {
	say("%s is edited to allow 30 pods in production. What would that do?", profileFile)
	if err := d.writeProfile(30); err != nil {
		return err
	}
	err := d.runAndExpect(ctx, "atollctl plan -f "+profileFile, planDiffers,
		"it names both namespaces, and the members in production", "shop", "blog", "eu-1", "us-1")
	if err != nil {
		return err
	}
	if err := d.await(ctx, "every quota is as before", d.haveQuota(20, "shop", "blog")); err != nil {
		return err
	}
	if err := d.run(ctx, "kubectl apply -f "+profileFile); err != nil {
		return err
	}
	return d.await(ctx, "shop and blog allow 30 pods in production, and still 10 elsewhere", d.haveQuota(30, "shop", "blog"))
}

func (d *demo) repairDrift(ctx context.Context) error {
	m, _ := d.split("eu-1")
	say("Someone changes a label directly in eu-1. Atoll watches its members, and puts it back.")
	if err := d.run(ctx, "kubectl --context eu-1 label namespace shop team=nobody --overwrite"); err != nil {
		return err
	}
	if err := d.await(ctx, "eu-1 has team=web again", haveNamespace("shop", shopLabels, m)); err != nil {
		return err
	}
	return d.run(ctx, "kubectl --context eu-1 get namespace shop -L team")
}
