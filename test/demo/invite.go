package main

import "path/filepath"

// The commands start in the first column, since a shell doesn't see an indented EOF.
const invitation = `
== Your turn

The federation stays up. In another terminal, point the fleet's kubectl at it:

export KUBECONFIG=%s
export KUBECACHEDIR=%s
export PATH=%s:"$PATH"

Look around. The current context is the host, and each member has one of its own:

kubectl get members -o wide
kubectl describe member us-1
kubectl --context ap-1 get namespaces

Delete a namespace in a member, and see a new one take its place:

kubectl --context eu-1 delete namespace shop
kubectl --context eu-1 get namespace shop

Place a namespace in the env=prod members only. Then promote ap-1, and it gets the namespace too:

%s
kubectl get fedns payments
kubectl label member ap-1 env=prod --overwrite
kubectl --context ap-1 get namespace payments

Metrics: %s/metrics
Log:     %s

Press Ctrl-C here to stop everything.`

func (d *demo) invite() {
	say(invitation, quote(d.fleet.Kubeconfig), quote(d.kubectlCache()), quote(filepath.Dir(d.fleet.Programs.Kubectl)),
		applyLine(paymentsManifest), d.manager.url, quote(d.manager.logPath))
}
