//go:build pods

package e2e

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// operatorManifests returns test/app as an operator, with its CRD, its webhook and its first Widget.
func operatorManifests(name string, size int) []string {
	documents := strings.NewReplacer("NAME", name, "IMAGE", images.App()).Replace(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME}, webhooks: [{
  name: widgets.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail, timeoutSeconds: 3,
  rules: [{apiGroups: [NAME.example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE, UPDATE]}],
  clientConfig: {caBundle: "", service: {namespace: NAME, name: NAME}}}]}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: operator, namespace: NAME}, spec: {
  selector: {matchLabels: {app: operator}}, template: {metadata: {labels: {app: operator}}, spec: {
    serviceAccountName: operator, securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
    containers: [{name: app, image: "IMAGE", args: [-operator=NAME],
      readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 1},
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: NAME, namespace: NAME},
  spec: {selector: {app: operator}, ports: [{port: 443, targetPort: 8443}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator, namespace: NAME}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME}, rules: [
  {apiGroups: [NAME.example.com], resources: [widgets, widgets/status], verbs: [list, patch]},
  {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [NAME], verbs: [patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAME},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAME},
  subjects: [{kind: ServiceAccount, namespace: NAME, name: operator}]}`)
	return append(strings.Split(documents, "\n---\n"),
		placedIn(name, widgetYAML(name, "first", size)), widgetDefinition(name, "Namespaced"), namespaceYAML(name))
}

func TestPodsOfAnAddonWithAWebhook(t *testing.T) {
	e := framework.NewEnv(t)
	installAsPods(e, installByAtollctl)
	e.JoinWithAllKinds(eu, "--member-endpoint", podEndpoint(e, eu))
	joinPullAsPods(e, us, "--all-kinds")
	members := []*testbed.Cluster{eu, us}

	name := framework.UniqueName("operator")
	addon := e.CreateAddon("", operatorManifests(name, 1)...)
	addon.AwaitReady(addonInBoth)
	for _, c := range members {
		e.Cleanup(func() {
			e.Succeeds(e.Kubectl(c, "", "delete", "--wait=false", "validatingwebhookconfiguration/"+name, "namespace/"+name))
		})
		widgetIn(e, c, name, name, "first").AwaitField("status.observedGeneration", "1")
	}

	e.Log("The webhook is in force, with the certificate that the operator has injected.")
	addon.SetManifests(operatorManifests(name, 11)...)
	addon.AwaitSynced("ApplyFailed", "the Widget is too large")
	a := e.StartAudit()
	addon.SetManifests(operatorManifests(name, 2)...)
	addon.AwaitReady(addonInBoth)
	for _, c := range members {
		widgetIn(e, c, name, name, "first").AwaitField("status.observedGeneration", "2")
		e.WantEqual("Atoll's writes of the webhook in "+c.Name, 0, len(a.Requests(c, func(r localfleet.Request) bool {
			return r.IsWrite() && r.Resource == "validatingwebhookconfigurations" && !strings.HasSuffix(r.User, ":operator")
		})))
	}
}
