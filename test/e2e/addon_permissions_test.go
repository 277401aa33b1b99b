package e2e

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// privilegedManifests has the kinds for which an API server checks more than the permission to create them.
const privilegedManifests = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: limits.NAME.example.com}
spec:
  group: NAME.example.com
  scope: Cluster
  names: {kind: Limit, plural: limits}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: NAME.example.com/v1, kind: Limit, metadata: {name: NAME}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {example.com/aggregate-to: NAME}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME-part, labels: {example.com/aggregate-to: NAME}}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}, {nonResourceURLs: [/metrics], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: NAME}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: NAME, name: operator}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAME}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints: {resourceRules: [{apiGroups: [NAME.example.com], apiVersions: [v1], resources: [limits], operations: [CONNECT]}]}
  validations: [{expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAME}
spec: {policyName: NAME, validationActions: [Deny], paramRef: {name: settings, namespace: NAME, parameterNotFoundAction: Allow}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator}}
---
{apiVersion: v1, kind: Secret, metadata: {name: NAME}, stringData: {key: value}}
`

func TestJoinWithAllKindsGrantsWhatAnAddonNeeds(t *testing.T) {
	e := framework.NewEnv(t)
	e.ExpectForbidden()
	e.StartManager()
	// A repeated join also installs the agent's Deployment. This runs after the agent's process has stopped.
	e.Cleanup(func() { e.KubectlIn(us.Name, "delete", agentKinds, "-A", "-l", edgeCluster{us, us.Name}.selector()) })
	members := joinBothModes(e)

	name := framework.UniqueName("operator")
	ref := "fedaddon/" + name
	manifests := strings.ReplaceAll(privilegedManifests, "NAME", name)
	wrapped := e.AtollctlWithStdin(manifests, "wrap", name, "--addon", "-n", name, "-f", "-", "--host-namespace", e.NewOriginNamespace())
	e.Succeeds(e.Kubectl(host, wrapped.Want(0, "added Namespace/"+name).Stdout, "apply", "-f", "-"))
	e.Cleanup(func() {
		e.KubectlIn(host.Name, "delete", ref, "--timeout", framework.Timeout.String())
		for c := range members {
			e.KubectlIn(c.Name, "delete", "--ignore-not-found", "--wait=false", "validatingadmissionpolicybinding/"+name,
				"validatingadmissionpolicy/"+name, "clusterrolebinding/"+name, "clusterrole/"+name, "clusterrole/"+name+"-part",
				"crd/limits."+name+".example.com", "namespace/"+name)
		}
	})

	for c := range members {
		e.Eventually("the advice for "+c.Name, func() error {
			problems := e.KubectlIn(host.Name, "get", ref, "-o", "jsonpath={.status.problems[*].message}")
			return framework.ErrorUnless(strings.Contains(problems, "atollctl join "+c.Name+" --all-kinds"), "the problems are %q", problems)
		})
	}
	for c := range members {
		const note = "The host has add-ons"
		e.Atollctl("join", c.Name).Want(0, note, "--all-kinds")
		e.Atollctl("join", c.Name, "--all-kinds").Want(0).WantNot(note)
		e.Atollctl("join", c.Name).Want(0).WantNot(note)
	}
	kubectlWaitFor(e, "jsonpath={.status.synced}=2", ref)
	for c := range members {
		e.Succeeds(e.Kubectl(c, manifests, "get", "-n", name, "-f", "-"))
	}
}
