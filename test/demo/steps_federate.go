package main

import "context"

func (d *demo) federate(ctx context.Context) error {
	say("A FederatedNamespace on the host asks for a namespace in every member.")
	if err := d.apply(ctx, shopManifest); err != nil {
		return err
	}
	if err := d.await(ctx, "every member has shop, with its labels", haveNamespace("shop", shopLabels, d.members...)); err != nil {
		return err
	}
	if err := d.await(ctx, "the status on the host says so", d.isSynced("shop")); err != nil {
		return err
	}
	if err := d.kubectl(ctx, "get", "fedns"); err != nil {
		return err
	}
	for _, m := range d.members {
		if err := d.showNamespaces(ctx, m, "shop"); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) repairDrift(ctx context.Context) error {
	m, _ := d.pick(driftingMember)
	say("Someone changes a label directly in %s. Atoll watches its members, and puts it back.", m.name)
	if err := d.kubectl(ctx, "--context", m.name, "label", "namespace", "shop", "team=nobody", "--overwrite"); err != nil {
		return err
	}
	if err := d.await(ctx, m.name+" has team=web again", haveNamespace("shop", shopLabels, m)); err != nil {
		return err
	}
	return d.showNamespaces(ctx, m, "shop")
}

func (d *demo) showNamespaces(ctx context.Context, m member, names ...string) error {
	args := append([]string{"--context", m.name, "get", "namespace"}, names...)
	return d.kubectl(ctx, append(args, "-L", "team,tier")...)
}
