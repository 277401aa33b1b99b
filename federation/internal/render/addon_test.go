package render

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

const (
	widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
		spec: {group: example.com, names: {kind: Widget}, scope: Cluster}}`
	clusterBinding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: a, namespace: ignored},
		roleRef: {kind: ClusterRole, name: view}}`
)

func newAddon(t *testing.T, spec string) *v1alpha1.FederatedAddon {
	t.Helper()
	addon := &v1alpha1.FederatedAddon{}
	addon.Name = "addon"
	unmarshal(t, strings.ReplaceAll(spec, "\n", " "), &addon.Spec)
	return addon
}

func mustAddon(t *testing.T, spec string) *Workload {
	t.Helper()
	w, specErr := NewAddon(newAddon(t, spec), testConfig())
	expect.Equal(t, "error", nil, specErr)
	return w
}

func configMapIn(namespace string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: " + namespace + "}}"
}

func TestAddonOrdersItsObjects(t *testing.T) {
	w := mustAddon(t, `manifests: [
		{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a}},
		{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, namespace: ignored}},
		{apiVersion: other.example.com/v1, kind: Gadget, metadata: {name: a, namespace: two}},
		{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: one}},
		`+strings.Join([]string{configMapIn("two"), configMapIn("kube-system"), clusterBinding, widgetCRD}, ",")+`,
		{apiVersion: v1, kind: Namespace, metadata: {name: one}}]`)
	var order []string
	for _, o := range w.BaseManifests().objects {
		order = append(order, o.String())
	}
	expect.Equal(t, "the order", []string{
		"Namespace/one", "CustomResourceDefinition/widgets.example.com", "ConfigMap/kube-system/a", "ConfigMap/two/a",
		"ClusterRoleBinding/a", "Deployment/one/a", "Widget/a", "Gadget/two/a", "MutatingWebhookConfiguration/a",
	}, order)
}

func TestInvalidAddons(t *testing.T) {
	const definition = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: "
	twoNamespaces := "manifests: [" + configMapIn("one") + "," + configMapIn("two") + "], "
	for spec, want := range map[string]string{
		"manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]":                                                         "metadata.namespace: Required value",
		"manifests: [{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: b}}]":                                              "a Secret can't be a manifest",
		"manifests: [{apiVersion: v1, kind: List, items: []}]":                                                                        "a list can't be a manifest",
		"manifests: [{apiVersion: federation.atoll.dev/v1alpha1, kind: Cluster}]":                                                     "the kinds of Atoll itself",
		"manifests: [" + definition + "works.federation.atoll.dev}}]":                                                                 "it is part of Atoll",
		"manifests: [{apiVersion: v1, kind: Namespace, metadata: {name: atoll-member-eu}}]":                                           "is Atoll's own",
		"manifests: [" + configMapIn("atoll-system") + "]":                                                                            "is Atoll's own",
		"manifests: [" + configMapIn("a") + "," + configMapIn("a") + "]":                                                              "duplicates spec.manifests[0]",
		twoNamespaces + "copies: [{kind: Secret, namespace: a, name: eu, targetNamespace: atoll-system}]":                             "is Atoll's own",
		twoNamespaces + "overrides: [{omit: true, target: {kind: ConfigMap, name: a}}]":                                               `one of ["one" "two"]`,
		twoNamespaces + "overrides: [{target: {kind: ConfigMap, name: a, namespace: one}, set: {/metadata/namespace: atoll-system}}]": `or be "one"`,
		"variables: true, manifests: [{apiVersion: a.b/v1, kind: A, metadata: {name: a}, spec: '${namespace.name}'}]":                 "no namespace of its own",
		"manifests: [" + definition + "a.b}, spec: " + strings.Repeat("a", 1<<20) + "}]":                                              "the limit is 1024 KiB",
	} {
		_, specErr := NewAddon(newAddon(t, "{"+spec+"}"), testConfig())
		if specErr == nil || !strings.Contains(specErr.Message, want) {
			t.Errorf("%.200s: got %v, want an error with %q", spec, specErr, want)
		}
	}
}

func TestAddonLeavesCredentialsOnTheHostAlone(t *testing.T) {
	cfg := testConfig()
	cfg.CredentialNamespaces = []string{"clusters"}
	for spec, isRefused := range map[string]bool{
		"manifests: [{apiVersion: v1, kind: Namespace, metadata: {name: clusters}}]":                                  true,
		"manifests: [" + widgetCRD + "], copies: [{kind: Secret, namespace: a, name: eu, targetNamespace: clusters}]": true,
		"manifests: [" + configMapIn("clusters") + "]":                                                                false,
	} {
		expect.Equal(t, spec, isRefused, IsMemberError(mustAddon(t, "{"+spec+"}").BaseManifests().CheckOnHost(cfg)))
	}
}

func TestAddonRevokesAccessAtOnce(t *testing.T) {
	const binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: a}, metadata: {name: a, namespace: "
	kept := widgetCRD + "," + binding + "one}}"
	before := mustAddon(t, "manifests: ["+kept+","+binding+"two}},"+clusterBinding+"]")
	after := mustAddon(t, "manifests: ["+kept+"]")
	_, isRevocation := FindRevocation(before.Revisions[0].Content(), after.Revisions[0].Content(), nil)
	expect.Equal(t, "it is a revocation", true, isRevocation)

	invalid := newAddon(t, "{manifests: ["+kept+"], placement: {clusterSelector: {matchLabels: {'a b': c}}}}")
	expect.Equal(t, "the last valid objects", after.Contents.Inventory(), LastValidAddon(invalid, before.Revisions, testConfig()).Contents.Inventory())
}

func TestListedObjectsHaveTheScopeOfTheirCRD(t *testing.T) {
	spec := "manifests: [" + widgetCRD + ", {apiVersion: example.com/v1, kind: Widget, metadata: {name: a, namespace: ignored}}]"
	listed := ListedObjects(model.AddonRef("addon"), newAddon(t, spec).Spec.Manifests)
	expect.Equal(t, "the IDs", mustAddon(t, spec).Contents.Inventory(), listed)
}

func TestOmittingEveryManifestAffectsOnlyThatMember(t *testing.T) {
	w := mustAddon(t, "{manifests: ["+configMapIn("one")+"], "+
		"overrides: [{omit: true, target: {kind: ConfigMap, name: a}, placement: {regions: [eu]}}]}")
	expect.Equal(t, "the source's error", nil, w.CheckOverrides(eu))
	expect.Equal(t, "eu has a MemberError", true, IsMemberError(w.ManifestsFor(eu, nil).Err))
	expect.Equal(t, "the error of us", nil, w.ManifestsFor(us, nil).Err)
}
