package e2e

import "testing"

func TestHostWithoutTheCRDOfWorkloads(t *testing.T) {
	e := newEnv(t)
	h := e.spareMember()
	flags := e.installOn(h)
	e.kubectlIn(h.Name, "delete", "crd", "federatedworkloads.federation.atoll.dev")
	e.startAlone(flags...)
	awaitReport := func(manifest, condition string) {
		e.Helper()
		e.succeeds(e.kubectl(h, manifest, "create", "-f", "-"))
		e.succeeds(e.kubectl(h, manifest, "wait", "-f", "-", "--for=condition="+condition, "--timeout", waitLimit.String()))
	}
	awaitReport(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedNamespace, metadata: {name: team}}`, "Synced=False")

	e.atollctl("init", "--context", h.Name, "--crds-only").want(0, "federatedworkloads.federation.atoll.dev created")
	awaitReport(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedWorkload, metadata: {name: web, namespace: default},
		spec: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}]}}`, "Scheduled=False")
}
