package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

func plannedAddon(name, fields string, manifests ...string) string {
	const format = "---\n{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedAddon, metadata: {name: %s}, " +
		"spec: {manifests: [%s], %s}}\n"
	return fmt.Sprintf(format, name, strings.Join(manifests, ", "), fields)
}

// plannedCRD defines the kind Gadget, whose spec has the given integer fields.
func plannedCRD(fields ...string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.NAME.example.com},
  spec: {group: NAME.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true,
  storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {` +
		strings.Join(fields, ": {type: integer}, ") + `: {type: integer}}}}}}}]}}`
}

func TestPlanAddon(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager("--federation-name=planned-addon", "--deletion-delay=1h")
	e.JoinWithAtollctl(eu, "--all-kinds")
	e.Cleanup(func() { e.Atollctl("unjoin", eu.Name, "--member-context", eu.Name).Want(0) })
	e.Join(us)
	name := framework.UniqueName("addon")
	e.Cleanup(func() {
		_, _ = e.Kubectl(host, "", "patch", "fedaddon", name, "--type=merge", "-p", `{"spec":{"deletionPolicy":"Retain"}}`)
		e.Succeeds(e.Kubectl(host, "", "delete", "fedaddon", name, "--ignore-not-found", "--timeout=1m"))
	})
	const inEU = "placement: {clusterNames: [eu]}"
	const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}`
	const crd = "CustomResourceDefinition/gadgets.NAME.example.com"
	gadget := func(spec string) string {
		return `{apiVersion: NAME.example.com/v1, kind: Gadget, metadata: {namespace: NAME, name: first}, spec: {` + spec + `}}`
	}
	addon := func(manifests ...string) string {
		return strings.ReplaceAll(plannedAddon("NAME", inEU+", deletionPolicy: Delete", manifests...), "NAME", name)
	}
	apply := func(manifests string) {
		e.Succeeds(e.Kubectl(host, manifests, "apply", "-f", "-"))
		e.Succeeds(e.Kubectl(host, "", "wait", "--for=condition=Ready", "--timeout=1m", "fedaddon/"+name))
	}

	// The kind and the namespace may come from the same source, or from others.
	first := addon(namespace, plannedCRD("size"), gadget("size: 1"))
	definitions := plannedAddon("NAME-crds", inEU, plannedCRD("size"))
	wantPlan(e, name, first, "create eu Namespace/NAME", "create eu "+crd, "create eu Gadget/NAME/first")
	wantPlan(e, name, plannedAddon("NAME", inEU, gadget("size: 1"))+definitions+sourceWith(inEU),
		"create eu Gadget/NAME/first estimated", "create eu "+crd, "create eu Namespace/NAME")
	wantPlan(e, name, addon(namespace, gadget("size: 1")), "create eu Namespace/NAME", "ApplyFailed eu Gadget/NAME/first")
	e.AtollctlWithStdin(strings.Replace(first, "[eu]", "[us]", 1), "plan", "-f", "-", "--fail-on-refusal").
		Want(3, "--all-kinds", "refused in us")
	apply(first)
	e.AtollctlWithStdin(first, "plan", "-f", "-").Want(0, "In the members: no changes.")

	wantPlan(e, name, addon(namespace, plannedCRD("size"), gadget("size: 2")), "update eu Gadget/NAME/first")
	wantPlan(e, name, addon(namespace, plannedCRD("size"), gadget("weight: 2")), "ApplyFailed eu Gadget/NAME/first")
	wantPlan(e, name, addon(namespace, plannedCRD("size", "weight"), gadget("weight: 2")),
		"update eu "+crd, "update eu Gadget/NAME/first estimated")
	wantPlan(e, name, addon(namespace, gadget("size: 1"))+definitions, "transfer eu "+crd)

	e.AtollctlWithStdin(first, "plan", "--delete", "-f", "-").Want(1,
		"Delete Gadget/"+name+"/first, after the deletion delay of 1h0m0s\n",
		"Delete Namespace/"+name+" AND ALL THAT IS IN IT, after the deletion delay of 1h0m0s and after approval",
		"AND ALL OBJECTS OF ITS KIND, after the deletion delay of 1h0m0s and after approval")

	e.Apply(eu, strings.NewReplacer("NAME", name, "first", "theirs").Replace(gadget("size: 3")))
	wantPlan(e, name, addon(namespace), "delete eu Gadget/NAME/first approval", "delete eu "+crd+" approval")
	e.AtollctlWithStdin(addon(namespace), "plan", "-f", "-").Want(1, "deleted with it: "+name+"/first, "+name+"/theirs").
		WantNot("preapprove-deletion")
}

func TestPlanMembersThatDiffer(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManager("--federation-name=planned-differ", "--deletion-delay=1h")
	e.Join(eu, us)
	e.SetMemberLabel("tier", "gold", "eu", "us")
	e.SetMemberLabel("zone", "a", "eu", "us")
	name := framework.UniqueName("team")
	profile := func(placement string) string {
		return strings.Replace(profileWith(framework.ConfigMapYAML("gold", "yes")), "spec: {", "spec: {placement: {"+placement+"}, ", 1)
	}
	source := func(fields string) string {
		zone := `{apiVersion: v1, kind: ConfigMap, metadata: {name: zone}, data: {zone: "${cluster.labels.zone}"}}`
		return sourceWith("profiles: [NAME], manifests: [" + zone + ", " + framework.Quota + "], " + fields)
	}
	plan := func(manifests string, flags ...string) framework.Result {
		return e.AtollctlWithStdin(strings.ReplaceAll(manifests, "NAME", name), append([]string{"plan", "-f", "-"}, flags...)...)
	}
	goldOnly := profile("clusterSelector: {matchLabels: {tier: gold}}")

	plan(goldOnly+source("")).Want(1, "spec.variables is not true")
	plan(goldOnly+source("variables: true")).Want(1, "Values of ${cluster.labels.zone}\n  \"a\" for "+name+" in eu, us\n")
	applyAndSettle(e, name, goldOnly+source("variables: true"))

	wantPlan(e, name, relabelledUS(e, "zone=b"), "update us ConfigMap/zone")
	plan(relabelledUS(e, "zone=b"), "-o", "json").Want(1, `"value": "b"`, `"previous": "a"`)
	plan(relabelledUS(e, "zone-"), "--replace", "--fail-on-refusal").
		Want(3, "the Cluster has no label zone", "In the members: not delivered to us.").WantNot("Delete", "stop managing")

	// A team sees no Cluster, and may not read add-ons.
	e.CleanUpHostNamespace(name)
	e.CreateNamespace(host, metav1.ObjectMeta{Name: name})
	editor := withTeamRole(e, name, "editor")
	workload := func(value string) string {
		manifests := []string{framework.ConfigMapYAML("where", "${cluster.labels.zone}"), framework.ConfigMapYAML("what", value)}
		return strings.ReplaceAll(workloadWith("web", "variables: true", manifests...), "NAME", name)
	}
	e.Succeeds(e.Kubectl(host, workload("1"), "apply", "-f", "-"))
	e.Workload(name, "web").AwaitState("eu=Healthy us=Healthy")
	plan(workload("1"), editor).Want(0).WantNot("add-ons", "ApplyFailed")
	plan(workload("2"), editor).Want(1, "Change ConfigMap/what").WantNot("add-ons", "ConfigMap/where", "ApplyFailed")

	// Each printed annotation releases its prune, which would otherwise wait for an hour.
	release := func(manifest, object string, member *testbed.Cluster) {
		wantPlan(e, name, manifest, "delete "+member.Name+" "+object+" delay")
		e.Succeeds(e.Kubectl(host, preapproved(e, name, manifest), "apply", "-f", "-"))
		e.Object(member, name, object).AwaitGone()
		e.Succeeds(e.Kubectl(host, "", "wait", "--for=condition=Ready", "--timeout=1m", "fedns/"+name))
	}
	const omit = "overrides: [{placement: {clusterNames: [eu]}, target: {kind: ResourceQuota, name: default}, omit: true}]"
	release(source("variables: true, "+omit), "ResourceQuota/default", eu)
	plan(relabelledUS(e, "tier=silver")).Want(1, "Delete ConfigMap/gold, after the deletion delay").WantNot("preapprove-deletion")
	release(profile("clusterNames: [us]"), "ConfigMap/gold", eu)
	e.Object(us, name, "ResourceQuota/default").Get()
}
