package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const addonInBoth = "ready in 2 of 2 members"

func namespaceYAML(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, name)
}

// placedIn gives a manifest of package framework a namespace, and further fields of its metadata.
func placedIn(namespace, manifest string, metadata ...string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {"+strings.Join(append(metadata, "namespace: "+namespace), ", ")+", ", 1)
}

// widgetDefinition defines the kind Widget in the group NAME.example.com.
func widgetDefinition(name, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s.example.com},
  spec: {group: %[1]s.example.com, scope: %s, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, name, scope)
}

func widgetYAML(group, name string, size int) string {
	return fmt.Sprintf(`{apiVersion: %s.example.com/v1, kind: Widget, metadata: {name: %s}, spec: {size: %d}}`, group, name, size)
}

func widgetIn(e *framework.Env, c *testbed.Cluster, group, namespace, name string) framework.Object {
	e.Helper()
	client, err := dynamic.NewForConfig(c.Config)
	e.NoError(err)
	resource := schema.GroupVersionResource{Group: group + ".example.com", Version: "v1", Resource: "widgets"}
	return framework.Object{Env: e, API: client.Resource(resource).Namespace(namespace), Name: name, Description: "Widget/" + name + " in " + c.Name}
}

func priorityClassYAML(name, description string) string {
	return fmt.Sprintf(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: 7, description: %q}`,
		name, description)
}

// writesOf returns the writes to the objects whose name or namespace contains a word.
func writesOf(a *framework.Audit, c *testbed.Cluster, word string) []string {
	return slices.DeleteFunc(a.Writes(c), func(write string) bool { return !strings.Contains(write, word) })
}

// TestAddons has a Push member and a Pull member. All scenarios share one restart of the controller-manager.
func TestAddons(t *testing.T) {
	e := framework.NewEnv(t)
	flags := []string{framework.NoDeletionDelay, framework.LargeDeletionBudget, "--federation-name", framework.UniqueName("addons")}
	m := e.StartManagerNoElection(flags...)
	e.JoinForAddons()
	e.RunScenarios(map[string]framework.Scenario{
		"a CRD and its first object": testAddonWithCRD,
		"injected fields":            testAddonInjectedFields,
		"hooks and copies":           testAddonHooks,
		"two add-ons":                testAddonsListOneObject,
		"a finalizer":                testAddonPrunesCustomResourcesFirst,
		"another's contents":         testAddonKeepsAnothersContents,
		"to a workload":              testAddonGivesObjectToWorkload,
		"removal":                    testAddonRemoval,
		"a rollout":                  testAddonRollout,
		"Atoll's own objects":        testAddonLeavesAtollAlone,
		"a webhook waits":            testAddonWebhookWaits,
		"the wrong scope":            testAddonWithWrongScope,
	}, func() {
		m.Stop()
		e.StartManagerNoElection(flags...)
		e.Settle(eu)
	})
}

func testAddonWithCRD(e *framework.Env, restart func()) {
	name := framework.UniqueName("widgets")
	definition := "CRD/widgets." + name + ".example.com"
	// The order of the manifests doesn't matter.
	kept := []string{placedIn(name, framework.DeploymentYAML("operator", 1, framework.GoodImage)), namespaceYAML(name)}
	addon := e.CreateAddon("", slices.Concat([]string{placedIn(name, widgetYAML(name, "first", 1)), widgetDefinition(name, "Namespaced")}, kept)...)
	addon.AwaitReady(addonInBoth)
	e.WantEqual("the inventory", []string{
		"CustomResourceDefinition.apiextensions.k8s.io/widgets." + name + ".example.com",
		"Deployment.apps/" + name + "/operator",
		"Namespace/" + name,
		"Widget." + name + ".example.com/" + name + "/first",
	}, addon.AwaitSynced("Synced").Inventory.Objects)
	for _, c := range []*testbed.Cluster{eu, us} {
		widget := widgetIn(e, c, name, name, "first")
		widget.Patch(`{"spec":{"size":9}}`)
		widget.AwaitField("spec.size", "1")
	}

	e.Log("Dropping the CRD deletes nothing until that is approved, after a restart too.")
	a := e.StartAudit()
	addon.SetManifests(kept...)
	addon.AwaitSynced("DeletionHeld", "CustomResourceDefinition/widgets.", "only on approval")
	restart()
	held := addon.AwaitSynced("DeletionHeld").Inventory.Prunes
	e.WantEqual("the number of prunes", 1, len(held))
	for _, c := range []*testbed.Cluster{eu, us} {
		e.WantEqual("the writes in "+c.Name, "", strings.Join(writesOf(a, c, name), ", "))
		widgetIn(e, c, name, name, "first").AwaitField("spec.size", "1")
	}

	addon.Approve(held[0].Hold)
	addon.AwaitReady(addonInBoth)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.Object(c, "", definition).AwaitGone()
		e.Object(c, name, "Deployment/operator").AwaitField("spec.replicas", "1")
	}
}

func testAddonInjectedFields(e *framework.Env, restart func()) {
	name := framework.UniqueName("injected")
	webhooks := func(timeout int) string {
		return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: %d,
    clientConfig: {caBundle: Cg==, service: {namespace: %[1]s, name: none}}}]}`, name, timeout)
	}
	roles := []string{
		fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {%[1]s: part}}]}}`, name),
		fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s-part, labels: {%[1]s: part}},
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`, name),
	}
	a := e.StartAudit()
	addon := e.CreateAddon("", append(roles, webhooks(5))...)
	addon.AwaitReady(addonInBoth)
	bundle := framework.Base64("the member's own CA")
	for _, c := range []*testbed.Cluster{eu, us} {
		e.Object(c, "", "ClusterRole/"+name).AwaitField("rules", "[map[apiGroups:[] resources:[pods] verbs:[get]]]")
		patch := fmt.Sprintf(`{"webhooks":[{"name":"check.example.com","clientConfig":{"caBundle":%q}}]}`, bundle)
		e.Succeeds(e.Object(c, "", "Webhooks/"+name).API.
			Patch(e.Ctx, name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "injector"}))
	}

	restart()
	addon.SetManifests(append(roles, webhooks(6))...)
	addon.AwaitReady(addonInBoth)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.WantEqual("the writes in "+c.Name+", which are three creates and one update", 4, len(writesOf(a, c, name)))
		live, err := c.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(e.Ctx, name, metav1.GetOptions{})
		e.NoError(err)
		e.WantEqual("the CA bundle", "the member's own CA", string(live.Webhooks[0].ClientConfig.CABundle))
		e.WantEqual("the timeout", int32(6), *live.Webhooks[0].TimeoutSeconds)
	}
}

func testAddonWebhookWaits(e *framework.Env, _ func()) {
	name := framework.UniqueName("backend")
	manifests := []string{
		fmt.Sprintf("{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s}}", name),
		placedIn(name, framework.DeploymentYAML("webhook", 1, framework.GoodImage)),
	}
	addon := e.CreateAddon("placement: {clusterNames: [eu]}", manifests...)
	problems := addon.AwaitSynced("ApplyFailed", "not found").Problems
	e.WantEqual("the webhook's problem", "it is not applied until Deployment/"+name+"/webhook is in place", problems[len(problems)-1].Message)
	e.Object(eu, "", "Webhooks/"+name).AwaitGone()

	addon.SetManifests(append(manifests, namespaceYAML(name))...)
	addon.AwaitReady()
	e.Object(eu, "", "Webhooks/"+name).AwaitField("metadata.name", name)
}

func testAddonHooks(e *framework.Env, restart func()) {
	name, origins := framework.UniqueName("hooks"), e.NewOriginNamespace()
	e.SetSecretOrigin(origins, "tls", secretData{"key": []byte("one")})
	release := func(hookImage, value string) []string {
		return []string{
			namespaceYAML(name),
			placedIn(name, framework.JobYAML("setup", hookImage), `annotations: {helm.sh/hook: "pre-install,pre-upgrade"}`),
			placedIn(name, framework.DeploymentYAML("web", 1, framework.GoodImage)),
			placedIn(name, framework.ConfigMapYAML("settings", value)),
			placedIn(metav1.NamespaceSystem, framework.ConfigMapYAML(name, value)),
		}
	}
	copies := fmt.Sprintf("copies: [{kind: Secret, namespace: %s, name: tls, targetNamespace: %s}]", origins, name)
	addon := e.CreateAddon(copies, release(framework.GoodImage, "1")...)
	addon.AwaitReady(addonInBoth)
	runs := map[*testbed.Cluster]types.UID{}
	for _, c := range []*testbed.Cluster{eu, us} {
		runs[c] = e.Object(c, name, "Job/setup").AwaitField("status.succeeded", "1").GetUID()
		e.Object(c, metav1.NamespaceSystem, "ConfigMap/"+name).AwaitField("data.value", "1")
	}

	e.Log("Neither a restart nor a rotated Secret runs the hook again.")
	restart()
	e.SetSecretOrigin(origins, "tls", secretData{"key": []byte("two")})
	for c, run := range runs {
		e.Object(c, name, "Secret/tls").AwaitField("data.key", framework.Base64("two"))
		e.WantEqual("the hook in "+c.Name, run, e.Object(c, name, "Job/setup").Get().GetUID())
	}

	addon.SetManifests(release(framework.BrokenImage, "2")...)
	addon.AwaitSynced("ApplyFailed", "Job/"+name+"/setup", "has failed")
	for c := range runs {
		e.Object(c, name, "ConfigMap/settings").AwaitField("data.value", "1")
	}
	addon.SetManifests(release(framework.GoodImage, "3")...)
	addon.AwaitReady(addonInBoth)
	for c := range runs {
		e.Object(c, name, "ConfigMap/settings").AwaitField("data.value", "3")
	}
}

func testAddonsListOneObject(e *framework.Env, _ func()) {
	name := framework.UniqueName("shared")
	own := priorityClassYAML(name+"-own", "")
	first := e.CreateAddon("", own, priorityClassYAML(name, "first"))
	first.AwaitReady(addonInBoth)
	second := e.CreateAddon("conflictPolicy: Adopt", priorityClassYAML(name, "second"))
	second.AwaitSynced("Conflict", "PriorityClass/"+name, "FederatedAddon/"+first.Name)
	uids := map[*testbed.Cluster]types.UID{}
	for _, c := range []*testbed.Cluster{eu, us} {
		uids[c] = e.Object(c, "", "PriorityClass/"+name).AwaitField("description", "first").GetUID()
	}

	first.SetManifests(own)
	second.AwaitReady(addonInBoth)
	first.AwaitReady(addonInBoth)
	for c, uid := range uids {
		e.WantEqual("the UID in "+c.Name, uid, e.Object(c, "", "PriorityClass/"+name).AwaitField("description", "second").GetUID())
	}
}

func testAddonPrunesCustomResourcesFirst(e *framework.Env, _ func()) {
	name := framework.UniqueName("finalized")
	kept := []string{namespaceYAML(name), widgetDefinition(name, "Cluster")}
	operator := placedIn(name, framework.DeploymentYAML("operator", 1, framework.GoodImage))
	addon := e.CreateAddon("placement: {clusterNames: [eu]}", append(kept, operator, widgetYAML(name, "first", 1))...)
	addon.AwaitReady()
	widget := widgetIn(e, eu, name, "", "first")
	widget.Patch(`{"metadata":{"finalizers":["example.com/clean-up"]}}`)

	addon.SetManifests(kept...)
	widget.AwaitField("metadata.deletionGracePeriodSeconds", "0")
	addon.AwaitSynced("DeletionPending", "Deployment/"+name+"/operator", "until Widget/first is deleted")
	e.Object(eu, name, "Deployment/operator").AwaitField("metadata.deletionTimestamp", "<nil>")

	widget.Patch(`{"metadata":{"finalizers":null}}`)
	e.Object(eu, name, "Deployment/operator").AwaitGone()
}

func testAddonKeepsAnothersContents(e *framework.Env, _ func()) {
	name := framework.UniqueName("contents")
	own, theirs := priorityClassYAML(name+"-own", ""), priorityClassYAML(name, "")
	owner := e.CreateAddon("", own, namespaceYAML(name))
	owner.AwaitReady(addonInBoth)
	guest := e.CreateAddon("", theirs, placedIn(name, framework.ConfigMapYAML("settings", "1")))
	guest.AwaitReady(addonInBoth)

	owner.SetManifests(own)
	owner.Approve(owner.AwaitSynced("DeletionHeld").Inventory.Prunes[0].Hold)
	owner.AwaitSynced("DeletionPending", "FederatedAddon/"+guest.Name, "would be deleted with")
	for _, c := range []*testbed.Cluster{eu, us} {
		e.Object(c, "", "Namespace/"+name).AwaitField("status.phase", "Active")
	}

	guest.SetManifests(theirs)
	for _, c := range []*testbed.Cluster{eu, us} {
		e.Object(c, "", "Namespace/"+name).AwaitGone()
	}
}

func testAddonGivesObjectToWorkload(e *framework.Env, _ func()) {
	namespace := e.NewWorkloadNamespace(spec{}, 2)
	own := priorityClassYAML(namespace, "")
	addon := e.CreateAddon("", own, placedIn(namespace, framework.ConfigMapYAML("moved", "add-on")))
	addon.AwaitReady(addonInBoth)
	uid := e.Object(us, namespace, "ConfigMap/moved").Get().GetUID()
	w := e.CreateWorkload(namespace, "team", "", framework.ConfigMapYAML("moved", "workload"))
	w.AwaitProblem("Conflict", "ConfigMap/moved", "FederatedAddon/"+addon.Name, eu, us)

	addon.SetManifests(own)
	addon.AwaitSynced("DeletionPending", "conflictPolicy: Adopt on fedns "+namespace)
	w.Object(us, "ConfigMap/moved").AwaitField("data.value", "add-on")

	e.PatchSource(namespace, `{"spec":{"conflictPolicy":"Adopt"}}`)
	w.AwaitCondition("Synced", "Synced")
	addon.AwaitReady(addonInBoth)
	e.WantEqual("the UID", uid, w.Object(us, "ConfigMap/moved").AwaitField("data.value", "workload").GetUID())
}

func testAddonRemoval(e *framework.Env, _ func()) {
	name := framework.UniqueName("removed")
	definition := "CRD/widgets." + name + ".example.com"
	addon := e.CreateAddon("", widgetDefinition(name, "Cluster"), widgetYAML(name, "global", 1), priorityClassYAML(name, ""),
		namespaceYAML(name), placedIn(name, framework.DeploymentYAML("operator", 1, framework.GoodImage)))
	addon.AwaitReady(addonInBoth)

	e.Log("By default, a deselected member keeps everything.")
	addon.PatchSpec("placement: {clusterNames: [us]}")
	addon.AwaitReady("ready in 1 of 1 members")
	addon.PatchSpec("deletionPolicy: Delete")
	addon.AwaitField("metadata.finalizers", "[atoll.dev/cleanup]")

	e.Log("Under Delete, the CRD and the Namespace wait for approval.")
	addon.Delete()
	hold := addon.AwaitSynced("DeletionHeld", "only on approval").Ledger.Hold
	widgetIn(e, us, name, "", "global").AwaitGone()
	e.Object(us, name, "Deployment/operator").AwaitGone()
	e.Object(us, "", "PriorityClass/"+name).AwaitGone()
	e.Object(us, "", definition).AwaitField("metadata.deletionTimestamp", "<nil>")
	e.Object(us, "", "Namespace/"+name).AwaitField("status.phase", "Active")

	addon.Approve(hold)
	addon.AwaitGone()
	e.Object(us, "", definition).AwaitGone()
	e.Object(us, "", "Namespace/"+name).AwaitGone()
	widgetIn(e, eu, name, "", "global").AwaitField("spec.size", "1")
}

func testAddonRollout(e *framework.Env, restart func()) {
	name := framework.UniqueName("staged")
	const stages = "stages: [{name: canary, placement: {clusterNames: [us]}, approval: true}]"
	strategy := e.NewStrategy(stages)
	release := func(version, image string) []string {
		return []string{namespaceYAML(name), priorityClassYAML(name, version), placedIn(name, framework.DeploymentYAML("web", 1, image))}
	}
	addon := e.CreateAddon("rolloutStrategy: "+strategy, release("1", framework.GoodImage)...)
	addon.Await("AwaitingApproval canary")
	restart()
	e.Object(us, "", "PriorityClass/"+name).AwaitField("description", "1")
	e.WantNoNamespace(eu, name)
	addon.Request(v1alpha1.AnnotationPromote)
	addon.AwaitReady(addonInBoth)

	e.Log("A release that fails in the canary is rolled back, and never reaches the other member.")
	was := e.Object(eu, "", "PriorityClass/"+name).Get()
	e.SetStrategy(strategy, stages+", progressDeadlineSeconds: 3")
	addon.SetManifests(release("2", framework.BrokenImage)...)
	addon.AwaitStalled("RolledBack")
	e.Object(us, "", "PriorityClass/"+name).AwaitField("description", "1")
	e.Workload(name, "web").AwaitImage(framework.GoodImage, us, eu)
	e.Object(eu, "", "PriorityClass/"+name).WantUnchanged(was)
}

func testAddonLeavesAtollAlone(e *framework.Env, _ func()) {
	roles, err := eu.Client.RbacV1().ClusterRoles().List(e.Ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelJoinedAs + "=eu"})
	e.NoError(err)
	role := e.Object(eu, "", "ClusterRole/"+roles.Items[0].Name)
	was := role.Get()
	addon := e.CreateAddon("conflictPolicy: Adopt, placement: {clusterNames: [eu]}",
		fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}, rules: []}`, role.Name))
	addon.AwaitSynced("Conflict", "part of Atoll")
	role.WantUnchanged(was)

	addon.SetManifests(placedIn(framework.SystemNamespace, framework.DeploymentYAML("atoll-controller-manager", 0, framework.GoodImage)))
	addon.AwaitSynced("Invalid", "the namespace atoll-system is Atoll's own")
}

func testAddonWithWrongScope(e *framework.Env, _ func()) {
	name := framework.UniqueName("scope")
	user := e.CreateAddon("", widgetYAML(name, "first", 1))
	user.AwaitSynced("ApplyFailed", "serves no kind Widget")
	e.CreateAddon("", widgetDefinition(name, "Namespaced")).AwaitReady(addonInBoth)
	user.AwaitSynced("ApplyFailed", "its kind is namespaced; set metadata.namespace")
	user.SetManifests(placedIn(metav1.NamespaceDefault, widgetYAML(name, "first", 1)))
	user.AwaitReady(addonInBoth)
}
