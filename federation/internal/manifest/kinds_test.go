package manifest

import (
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestParseKinds(t *testing.T) {
	for name, test := range map[string]struct {
		names []string
		want  Kinds
	}{
		"none": {nil, nil},
		"the defaults": {
			DefaultNamespaceKinds.Names(),
			Kinds{ConfigMap, {Kind: "LimitRange"}, networkPolicy, quota, role, RoleBinding, ServiceAccount},
		},
		"bare names of other groups": {
			[]string{"NetworkPolicy", "Role", "Deployment", "Ingress"},
			Kinds{networkPolicy, role, deployment, {Group: "networking.k8s.io", Kind: "Ingress"}},
		},
		"a name that core shares": {
			[]string{"Event", "Event.events.k8s.io"}, Kinds{{Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}},
		},
		"a custom kind":                  {[]string{"Widget.example.com"}, Kinds{widget}},
		"a custom kind called Secret":    {[]string{"Secret.example.com"}, Kinds{{Group: "example.com", Kind: "Secret"}}},
		"one kind, in several spellings": {[]string{"Deployment", " Deployment.apps ", "Deployment"}, Kinds{deployment}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := ParseKinds(test.names)
			if err != nil {
				t.Fatal(err)
			}
			expect.Equal(t, "kinds", test.want, got)
		})
	}
}

func TestParseKindsErrors(t *testing.T) {
	for name, want := range map[string]string{
		"":                                      "an entry is empty",
		"Certificate":                           "no built-in kind has this name; write a custom kind as Kind.group",
		"ConfigMapList":                         "no built-in kind has this name; write a custom kind as Kind.group",
		"configmaps":                            "write the Kind as it appears in a manifest: ConfigMap",
		"Configmap":                             "write the Kind as it appears in a manifest: ConfigMap",
		"networkpolicies.networking.k8s.io":     "write the Kind as it appears in a manifest: NetworkPolicy.networking.k8s.io",
		"certificates.cert-manager.io":          "write the Kind as it appears in a manifest, not the resource's name",
		"Widget.example.com/v1":                 "write Kind.group, with a group in lower case and no version",
		"Deploy.apps":                           "the group apps has no such kind",
		"Rule.rbac.authorization.k8s.io":        "the group rbac.authorization.k8s.io has no such kind",
		"Role.rbac":                             "the group rbac has no such kind; write Role.rbac.authorization.k8s.io",
		"Deployment.extensions":                 "the group extensions has no such kind; write Deployment.apps",
		"Secret":                                "a Secret can't be a manifest, because anyone who can read the source would see it; keep it on the host and name it in copies",
		"Namespace":                             "Namespace is cluster-scoped, and only a FederatedAddon can have such a manifest",
		"ClusterRole":                           "ClusterRole is cluster-scoped...",
		"APIService.apiregistration.k8s.io":     "APIService is cluster-scoped...",
		"NamespaceProfile.federation.atoll.dev": "the kinds of Atoll itself can't be manifests",
	} {
		t.Run(name, func(t *testing.T) {
			expect.Error(t, `"`+name+`": `+want, func() error {
				_, err := ParseKinds([]string{"ConfigMap", name})
				return err
			})
		})
	}
}

// An empty list must survive the round trip. If it were decoded as "not set", the default kinds would be used.
func TestKindsJSONRoundTrip(t *testing.T) {
	for name, test := range map[string]struct {
		kinds    Kinds
		wantJSON string
	}{
		"nil":   {nil, `[]`},
		"empty": {Kinds{}, `[]`},
		"some":  {Kinds{ConfigMap, deployment, widget}, `["ConfigMap","Deployment.apps","Widget.example.com"]`},
	} {
		t.Run(name, func(t *testing.T) {
			encoded, err := json.Marshal(test.kinds)
			expect.Equal(t, "encoding error", nil, err)
			expect.Equal(t, "JSON", test.wantJSON, string(encoded))

			decoded, err := ParseKinds(test.kinds.Names())
			expect.Equal(t, "parsing error", nil, err)
			expect.Equal(t, "decoded kinds", test.kinds.Names(), decoded.Names())
		})
	}
}

func TestClusterScopedKindsExist(t *testing.T) {
	for group, kinds := range clusterScoped {
		// client-go has no types for these.
		if group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io" {
			continue
		}
		for kind := range kinds {
			expect.Equal(t, kind+" is built in", true, isBuiltIn(schema.GroupKind{Group: group, Kind: kind}))
		}
	}
}
