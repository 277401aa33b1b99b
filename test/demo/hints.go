package main

import (
	"path/filepath"

	"github.com/atoll-federation/atoll/util/text"
)

const invitation = `
== Your turn

The federation stays up. In another terminal, point atollctl and the fleet's kubectl at it:

  export KUBECONFIG=%s
  export KUBECACHEDIR=%s
  export PATH=%s:%s:"$PATH"

Look around. The current context is the host, and each member has one of its own:

  atollctl status
  atollctl explain member/us-1
  atollctl get deployments,pods -n blog
  kubectl -n atoll-member-ap-1 get leases,announces,works

Place a namespace in production only. Then see what promoting ap-1 would do, and do it:

  atollctl federate payments --member-selector env=prod
  atollctl explain fedns/payments
  kubectl label member ap-1 env=prod --overwrite --dry-run=client -o yaml | atollctl plan -f -
  kubectl label member ap-1 env=prod --overwrite

Restart the application's pods, staging first:

  atollctl rollout restart fedwl/blog/web
  atollctl rollout status fedwl/blog/web --watch
  atollctl rollout promote fedwl/blog/web

Let the application return to eu-1 without its cooldown, and move it there by hand:

  kubectl -n blog patch fedwl web --type merge -p '{"spec":{"failover":{"cooldownSeconds":0}}}'
  atollctl evict blog/web --from us-1
  kubectl --context eu-1 -n blog get pods

Pause a member, and its drift stays until you resume it:

  atollctl pause member/eu-1
  kubectl --context eu-1 delete namespace shop
  atollctl status
  atollctl resume member/eu-1
`

func (d *demo) invite() {
	say(invitation, text.ShellQuote(d.fleet.Kubeconfig), text.ShellQuote(d.kubectlCache()), text.ShellQuote(d.bin),
		text.ShellQuote(filepath.Dir(d.fleet.Binaries.Kubectl)))
	say("%s", d.platform.describe())
	say("\nThe web page follows all of that: %s", d.ui.URL)
	say("\nPress Ctrl-C here to stop everything.")
}
