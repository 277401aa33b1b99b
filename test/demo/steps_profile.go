package main

import "context"

func (d *demo) shareProfile(ctx context.Context) error {
	say("A NamespaceProfile is a baseline that namespaces share. This one gives more pods in production.")
	if err := d.apply(ctx, profileManifest); err != nil {
		return err
	}
	if err := d.kubectl(ctx, "patch", "fedns", "shop", "--type", "merge", "-p", useProfilePatch); err != nil {
		return err
	}
	if err := d.await(ctx, "shop allows 20 pods in the env=prod members, and 10 in the other", d.haveQuota(20, "shop")); err != nil {
		return err
	}

	say("\nThe short way needs no manifest: mark a namespace of the host.")
	for _, args := range [][]string{
		{"create", "namespace", "blog"},
		{"annotate", "namespace", "blog", "atoll.dev/profiles=small"},
		{"label", "namespace", "blog", "atoll.dev/federate=true"},
	} {
		if err := d.kubectl(ctx, args...); err != nil {
			return err
		}
	}
	if err := d.await(ctx, "every member has blog, with its quota", d.haveQuota(20, "blog")); err != nil {
		return err
	}

	say("\nOne edit of the profile reaches both.")
	if err := d.kubectl(ctx, "patch", "nsprofile", "small", "--type", "json", "-p", profilePatch); err != nil {
		return err
	}
	if err := d.await(ctx, "shop and blog allow 30 pods in the env=prod members", d.haveQuota(30, "shop", "blog")); err != nil {
		return err
	}
	m, _ := d.pick(driftingMember)
	return d.kubectl(ctx, "--context", m.name, "get", "quota", "-A", "-o", "custom-columns=NAMESPACE:.metadata.namespace,PODS:.spec.hard.pods")
}
