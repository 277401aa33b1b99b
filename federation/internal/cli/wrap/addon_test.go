package wrap

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

const (
	clusterRole = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: web, namespace: stray}}\n---\n"
	widget      = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}\n---\n"
)

// inNamespace gives a manifest of one line a namespace.
func inNamespace(namespace, manifest string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {namespace: "+namespace+", ", 1)
}

// crd returns the definition of a kind in example.com, with a description of about the given size.
func crd(kind, scope string, kib int) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %ss.example.com},
  spec: {group: example.com, scope: %s, names: {kind: %s, plural: %[1]ss},
    versions: [{name: v1, schema: {openAPIV3Schema: {description: "%[4]s"}}}]}}
---
`, strings.ToLower(kind), scope, kind, strings.Repeat("x", kib<<10))
}

// crds returns the definitions of the kinds Kind<from> up to Kind<to-1>.
func crds(from, to, kib int) string {
	var all strings.Builder
	for i := from; i < to; i++ {
		all.WriteString(crd(fmt.Sprint("Kind", i), "Namespaced", kib))
	}
	return all.String()
}

func addonsIn(t *testing.T, text string) map[string]*v1alpha1.FederatedAddon {
	t.Helper()
	addons := map[string]*v1alpha1.FederatedAddon{}
	for _, object := range objectsIn(t, text) {
		if object["kind"] != "FederatedAddon" {
			continue
		}
		addon := &v1alpha1.FederatedAddon{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, addon); err != nil {
			t.Fatal(err)
		}
		addons[addon.Name] = addon
	}
	return addons
}

// owners returns the name of the add-on that has each manifest.
func owners(t *testing.T, text string) map[string]string {
	t.Helper()
	byObject := map[string]string{}
	for name, addon := range addonsIn(t, text) {
		for _, ref := range manifestRefs(addon) {
			expect.Equal(t, "another owner of "+ref.String(), "", byObject[ref.String()])
			byObject[ref.String()] = name
		}
	}
	return byObject
}

func objectNames(t *testing.T, text string) string {
	t.Helper()
	return strings.Join(slices.Sorted(maps.Keys(owners(t, text))), " ")
}

func TestAddonNamespaces(t *testing.T) {
	const definition = "CustomResourceDefinition/widgets.example.com "
	for name, test := range map[string]struct{ in, args, want, message string }{
		"-n is for the namespaced objects that have none": {
			service + clusterRole + inNamespace("other", service), "-n web",
			"ClusterRole/web Namespace/other Namespace/web Service/other/web Service/web/web", "added Namespace/other",
		},
		"an unused -n": {clusterRole, "-n web", "ClusterRole/web", ""},
		"namespaces that every cluster has": {
			service + inNamespace("default", service), "-n kube-system", "Service/default/web Service/kube-system/web", "",
		},
		"the input has the Namespace": {
			"{apiVersion: v1, kind: Namespace, metadata: {name: web}}\n---\n" + service, "-n web", "Namespace/web Service/web/web", "",
		},
		"an excluded Namespace": {service, "-n web --exclude Namespace/web", "Service/web/web", "left out by --exclude"},
		"an excluded object needs no namespace": {
			clusterRole + service + inNamespace("other", service), "--exclude Service", "ClusterRole/web", "left out by --exclude",
		},
		"a namespaced CRD":            {widget + crd("Widget", "Namespaced", 0), "-n default", definition + "Widget/default/w", ""},
		"a cluster-scoped CRD":        {inNamespace("stray", widget) + crd("Widget", "Cluster", 0), "-n web", definition + "Widget/w", ""},
		"an unknown kind":             {widget, "-n default", "Widget/default/w", "name the kinds that have none with --cluster-scoped"},
		"an unknown kind without -n":  {widget, "", "Widget/w", "taken to be cluster-scoped"},
		"--cluster-scoped":            {widget, "-n web --cluster-scoped Widget.example.com", "Widget/w", ""},
		"a mistyped --cluster-scoped": {clusterRole, "--cluster-scoped Gadget", "ClusterRole/web", `"Gadget" matches nothing`},
	} {
		t.Run(name, func(t *testing.T) {
			out, messages := mustWrap(t, test.in, "web --addon -f - "+test.args)
			expect.Equal(t, "the manifests", test.want, objectNames(t, out))
			expectContains(t, messages, test.message)
			if test.message == "" {
				expect.Equal(t, "the messages", "", messages)
			}
		})
	}
}

func TestAddonSpecAndCopies(t *testing.T) {
	out, _ := mustWrap(t, clusterRole+secret,
		"web --addon -f - -n web --host-namespace platform --member eu --adopt --variables --deletion-policy Delete")
	expect.Equal(t, "the output", objectsIn(t, `
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: platform, labels: {atoll.dev/copy: "true"}}
data: {password: aHVudGVyMg==}
---
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedAddon
metadata: {name: web}
spec:
  placement: {clusterNames: [eu]}
  conflictPolicy: Adopt
  deletionPolicy: Delete
  variables: true
  copies: [{kind: Secret, namespace: platform, name: db, targetNamespace: web}]
  manifests:
  - {apiVersion: v1, kind: Namespace, metadata: {name: web}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: web}}
`), objectsIn(t, out))

	_, messages := mustWrap(t, clusterRole+secret, "web --addon -f - -n web --omit-secrets")
	expectContains(t, messages, "the host needs Secret/web/db", "--host-namespace")
}

func TestAddonRefusals(t *testing.T) {
	var manyServices strings.Builder
	for i := range maxAddonObjects {
		manyServices.WriteString(strings.Replace(service, "web", fmt.Sprint("web", i), 1))
	}
	for name, test := range map[string]struct{ in, args, want string }{
		"a workload's ClusterRole": {clusterRole + service, "web", "wrap --addon"},
		"a flag of workloads":      {service, "web --addon --failover cluster", "--failover can't be combined with --addon"},
		"a flag of add-ons":        {service, "web --host-namespace a", "--host-namespace needs --addon"},
		"no namespace":             {service, "web --addon", "Service/web: it has no namespace"},
		"an invalid namespace":     {inNamespace("A_B", secret) + service, "web --addon -n web", "not a valid namespace name"},
		"Atoll's namespace":        {service, "web --addon -n atoll-system", "Atoll's own"},
		"an invalid add-on":        {service, "web --addon -n atoll-system", "would be invalid: [spec.manifests[0]"},
		"a mistyped scope":         {crd("Widget", "cluster", 0), "web --addon", "must be Cluster or Namespaced"},
		"a duplicate":              {service + inNamespace("web", service), "web --addon -n web", "duplicate"},
		"two Secrets become one": {
			secret + inNamespace("other", secret), "web --addon -n web --host-namespace platform", "both be Secret/platform/db",
		},
		"too many objects":        {manyServices.String(), "web --addon -n web", "there are 251 objects"},
		"a CRD that is too large": {crd("Widget", "Cluster", 1024), "web --addon", "the limit for a manifest is 1024 KiB"},
		"no room for the suffix":  {clusterRole + crds(0, 2, 600), strings.Repeat("a", 60) + " --addon", "choose a shorter name"},
	} {
		t.Run(name, func(t *testing.T) {
			_, messages, err := runWrap(t, test.in, test.args+" -f -")
			expect.Equal(t, "whether it failed", true, err != nil)
			expectContains(t, messages, test.want)
		})
	}
}

func TestCRDsGetAddonsOfTheirOwn(t *testing.T) {
	for name, test := range map[string]struct {
		in string
		// mainHas is how many manifests the main add-on has, if that is certain.
		mainHas, total, leastAddons int
	}{
		"they fit":      {clusterRole + crds(0, 3, 260), 4, 4, 1},
		"too large":     {clusterRole + crds(0, 3, 520), 1, 4, 4},
		"too many":      {clusterRole + crds(0, 300, 1), 1, 301, 3},
		"only the CRDs": {crds(0, 2, 600), 1, 2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			out, messages := mustWrap(t, test.in, "web --addon -f - --member eu")
			addons := addonsIn(t, out)
			expect.Equal(t, "the manifests of web", test.mainHas, len(addons["web"].Spec.Manifests))
			expect.Equal(t, "all manifests", test.total, len(owners(t, out)))
			expect.Equal(t, "whether there are enough add-ons", true, len(addons) >= test.leastAddons)
			for _, addon := range addons {
				expect.Equal(t, "the members of "+addon.Name, []string{"eu"}, addon.Spec.Placement.ClusterNames)
			}
			if strings.Contains(out, strings.Repeat("x", 256<<10)) {
				expectContains(t, messages, "kubectl apply --server-side")
			}
		})
	}
}

func TestANewCRDMovesOnlyThoseOfOneAddon(t *testing.T) {
	first, _ := mustWrap(t, clusterRole+crds(1, 600, 0), "web --addon -f -")
	second, _ := mustWrap(t, crds(0, 600, 0)+clusterRole, "web --addon -f -")
	after := owners(t, second)
	losers := map[string]bool{}
	for object, owner := range owners(t, first) {
		if after[object] != owner {
			losers[owner] = true
		}
	}
	if len(losers) > 1 {
		t.Errorf("these add-ons lost CRDs: %v", losers)
	}
}

func TestUpdateOfAnAddon(t *testing.T) {
	const saved = `# Owned by the platform team.
apiVersion: federation.atoll.dev/v1alpha1
kind: FederatedAddon
metadata: {name: web}
spec:
  variables: true
  copies: [{kind: Secret, namespace: platform, name: db, targetNamespace: web}]
  overrides:
  - {target: {kind: Service, name: web}, set: {/spec/externalName: '${cluster.name}.example.com'}}
  - {target: {kind: Widget, name: w}, omit: true, placement: {clusterNames: [eu]}} # not there
  manifests:
  - {apiVersion: v1, kind: Service, metadata: {name: web, namespace: web}}
  - {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}
`
	path, read := saveFile(t, saved)
	next := "{apiVersion: v1, kind: Service, metadata: {name: web, labels: {in: '${cluster.name}'}}, spec: {type: ExternalName}}\n---\n"
	out, _ := mustWrap(t, next+widget+secret+clusterRole, "web --addon -f - --update "+path)
	kept, _, _ := strings.Cut(saved, "  manifests:")
	expectContains(t, read(), kept, "in: ${cluster.name}")
	expect.Equal(t, "the manifests", "ClusterRole/web Service/web/web Widget/w", objectNames(t, read()))
	expectContains(t, out, "kind: Secret", "namespace: platform")

	for args, want := range map[string]string{"": "0 FederatedWorkloads", "--addon --variables": "edit the file"} {
		_, messages, _ := runWrap(t, service, "web -f - --update "+path+" "+args)
		expectContains(t, messages, want)
	}
}

func TestUpdateAddsNoNamespaceThatWasLeftOut(t *testing.T) {
	const exclude = "--exclude Namespace/web"
	for name, test := range map[string]struct{ in, first, next, want string }{
		"excluded once":      {service, exclude, "", "Namespace/new Service/new/web Service/web/web"},
		"excluded each time": {service, exclude, exclude, "Namespace/new Service/new/web Service/web/web"},
		"never excluded":     {service, "", "", "Namespace/new Namespace/web Service/new/web Service/web/web"},
		"it has only a copy": {clusterRole + secret, exclude, "", "ClusterRole/web Namespace/new Service/new/web"},
	} {
		t.Run(name, func(t *testing.T) {
			first, _ := mustWrap(t, test.in, "web --addon -f - -n web "+test.first)
			path, read := saveFile(t, first)
			_, messages := mustWrap(t, inNamespace("new", service)+test.in, "web --addon -f - -n web --update "+path+" "+test.next)
			expect.Equal(t, "the manifests", test.want, objectNames(t, read()))
			expect.Equal(t, "whether --exclude is called unused", false, strings.Contains(messages, "matches nothing"))
		})
	}
}

func TestUpdateKeepsEachCRDInItsAddon(t *testing.T) {
	for _, format := range []string{"yaml", "json"} {
		t.Run(format, func(t *testing.T) {
			first, _ := mustWrap(t, clusterRole+crds(0, 3, 1), "web --addon -f - --member eu -o "+format)
			path, read := saveFile(t, first)
			update := func(in string) (messages string) {
				_, messages = mustWrap(t, clusterRole+in, "web --addon -f - --update "+path)
				expect.Equal(t, "whether it is JSON", format == "json", json.Valid([]byte(read())))
				return messages
			}

			expectContains(t, update(crds(0, 3, 600)), "--server-side")
			grown := owners(t, read())
			expect.Equal(t, "the add-ons", 4, len(addonsIn(t, read())))
			expect.Equal(t, "the members of web-crds", []string{"eu"}, addonsIn(t, read())["web-crds"].Spec.Placement.ClusterNames)

			update(crds(0, 3, 1))
			expect.Equal(t, "the owners after the CRDs have shrunk", grown, owners(t, read()))

			const dropped = "CustomResourceDefinition/kind0s.example.com"
			expectContains(t, update(crds(1, 3, 1)), "the add-on "+grown[dropped]+" has no CustomResourceDefinition left")
			delete(grown, dropped)
			expect.Equal(t, "the owners after a CRD was dropped", grown, owners(t, read()))
		})
	}
}

func TestUpdateLeavesNoOverrideBehind(t *testing.T) {
	const (
		target   = "CustomResourceDefinition/kind0s.example.com"
		override = "  overrides: [{omit: true, target: {kind: CustomResourceDefinition, name: kind0s.example.com}}]\n"
	)
	for name, test := range map[string]struct{ first, next, to string }{
		"out of the main add-on": {clusterRole + crds(0, 1, 1), clusterRole + crds(0, 2, 600), "web-crds"},
		"into the main add-on":   {clusterRole + crds(0, 2, 600), crds(0, 1, 600), "web"},
	} {
		t.Run(name, func(t *testing.T) {
			first, _ := mustWrap(t, test.first, "web --addon -f -")
			from := owners(t, first)[target]
			spec := "  name: " + from + "\nspec:\n"
			saved := strings.Replace(first, spec, spec+override, 1)
			path, read := saveFile(t, saved)
			out, _, err := runWrap(t, test.next, "web --addon -f - --update "+path)
			expectContains(t, fmt.Sprint(err), "spec.overrides[0] of the add-on "+from+" is for "+target, "add it to "+test.to)
			expect.Equal(t, "whether anything was written", false, out != "" || read() != saved)
		})
	}
}
