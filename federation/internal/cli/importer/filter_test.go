package importer

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const ownerReferences = "ownerReferences: [{kind: Tenant, name: a}]"

func newFilter(t *testing.T, exclude ...string) *filter {
	t.Helper()
	f := &filter{host: newHost(), selector: labels.Everything()}
	f.host.Put(&v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: "federated"}})
	var err error
	f.exclusions, err = parseExclusions(exclude, f.host.Config.NamespaceKinds)
	must(t, err)
	return f
}

func wantLeftOut(t *testing.T, f *filter, why reason) {
	t.Helper()
	lines := strings.Join(f.leftOut.lines(), "\n")
	if !strings.Contains(lines, string(why)) || why == "" && lines != "" {
		t.Errorf("got the notes %q, want %q", lines, why)
	}
}

func TestChoiceOfNamespaces(t *testing.T) {
	tests := []struct {
		metadata, named, selector string
		accepted                  bool
		why                       reason
	}{
		{metadata: "name: a", accepted: true},
		{metadata: "name: a", named: "b"},
		{metadata: "name: a, labels: {team: x}", selector: "team", accepted: true},
		{metadata: "name: a", named: "a", selector: "team"},
		{metadata: "name: default", named: "default", why: reservedNamespace},
		{metadata: "name: atoll-system", named: "atoll-system", why: reservedNamespace},
		{metadata: "name: istio-system", why: systemNamespace},
		{metadata: "name: istio-system", named: "istio-system", accepted: true},
		{metadata: "name: federated", named: "federated", why: federatedNamespace},
		{metadata: "name: a, labels: {atoll.dev/federation: other}", named: "a", why: managed},
		{metadata: "name: a, deletionTimestamp: '2026-01-01T00:00:00Z'", why: terminating},
		{metadata: "name: a, " + ownerReferences, why: owned},
		{metadata: "name: a, " + ownerReferences, named: "a", accepted: true},
		{metadata: "name: tmp-1", why: excluded},
	}
	for _, test := range tests {
		t.Run(test.metadata+" "+test.named, func(t *testing.T) {
			f := newFilter(t, "namespace/tmp-*")
			f.names = sets.New(strings.Fields(test.named)...)
			var err error
			f.selector, err = labels.Parse(test.selector)
			must(t, err)
			namespace := parse(t, "{apiVersion: v1, kind: Namespace, metadata: {"+test.metadata+"}}")
			if got := f.acceptsNamespace("eu", &unstructured.Unstructured{Object: namespace}); got != test.accepted {
				t.Errorf("accepted is %t", got)
			}
			wantLeftOut(t, f, test.why)
		})
	}
}

func TestChoiceOfObjectsAndFields(t *testing.T) {
	tests := []struct {
		kind, fields, want string
		why                reason
	}{
		{"ConfigMap", "metadata: {name: kube-root-ca.crt}", "", generated},
		{"ConfigMap", "metadata: {name: a, annotations: {control-plane.alpha.kubernetes.io/leader: x}}", "", generated},
		{"ConfigMap", "metadata: {name: a, " + ownerReferences + "}", "", owned},
		{"ConfigMap", "metadata: {name: a, annotations: {atoll.dev/source: FederatedAddon/a}}", "", managed},
		{"ConfigMap", "metadata: {name: a, labels: {atoll.dev/copy: 'true'}}", "", usedByAtoll},
		{"ConfigMap", "metadata: {name: dashboard-1}", "", excluded},
		{
			"ConfigMap", "metadata: {name: a, labels: {app: a, app.kubernetes.io/managed-by: Helm}, annotations: {meta.helm.sh/x: z}}",
			"metadata: {name: a, labels: {app: a}}", tracking,
		},
		{
			"ResourceQuota", "metadata: {name: a, namespace: b, uid: c, finalizers: [d]}, spec: {}, status: {used: {pods: '1'}}",
			"metadata: {name: a}, spec: {}", "",
		},
		{"ServiceAccount", "metadata: {name: default}", "", generated},
		{"ServiceAccount", "metadata: {name: robot}", "metadata: {name: robot}", ""},
		{
			"ServiceAccount", "metadata: {name: default, annotations: {openshift.io/x: z}}, " +
				"secrets: [{name: default-token-x7k2p}], imagePullSecrets: [{name: default-dockercfg-x7k2p}]",
			"", generated,
		},
		{
			"ServiceAccount", "metadata: {name: robot}, secrets: [{name: robot-dockercfg-x7k2p}, {name: key}]",
			"metadata: {name: robot}, secrets: [{name: key}]", generatedSecrets,
		},
		{
			// The list is atomic, so applying a part of it would remove the rest.
			"ServiceAccount", "metadata: {name: robot}, imagePullSecrets: [{name: robot-dockercfg-x7k2p}, {name: registry}]",
			"metadata: {name: robot}", generatedSecrets,
		},
	}
	for _, test := range tests {
		t.Run(test.fields, func(t *testing.T) {
			f := newFilter(t, "ConfigMap/dashboard-*")
			withType := func(fields string) document { return parse(t, "{apiVersion: v1, kind: "+test.kind+", "+fields+"}") }
			got, err := f.document(&unstructured.Unstructured{Object: withType(test.fields)})
			must(t, err)
			var want document
			if test.want != "" {
				want = withType(test.want)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("the manifest differs (-want +got):\n%s", diff)
			}
			wantLeftOut(t, f, test.why)
		})
	}
}

func TestReadFailsUnlessTheCauseIsExcluded(t *testing.T) {
	list := func(kind schema.GroupKind, visit visitFunc) error {
		switch kind {
		case manifest.Namespace:
			visit(&unstructured.Unstructured{Object: object("v1", "Namespace", "a", "spec", document{})})
		case manifest.ConfigMap:
			large := &unstructured.Unstructured{Object: configMap("large", document{"a": strings.Repeat("x", manifest.MaxBytes)})}
			large.SetNamespace("a")
			visit(large)
		case manifest.Role:
			return errors.New("forbidden")
		}
		return nil
	}
	for exclude, want := range map[string]string{"ConfigMap/large": "forbidden", "Role": "ConfigMap/large"} {
		if _, err := newFilter(t, exclude).read("eu", list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with --exclude %s, got the error %v, want %q", exclude, err, want)
		}
	}
	found, err := newFilter(t, "ConfigMap/large", "Role").read("eu", list)
	must(t, err)
	if diff := cmp.Diff(map[string]objects{"a": contentsOf(nil)}, found); diff != "" {
		t.Errorf("the result differs (-want +got):\n%s", diff)
	}
}

func TestInvalidExclusions(t *testing.T) {
	for _, value := range []string{"Secret", "configmaps", "ConfigMap/", "ConfigMap/[", "ConfigMap/namespace/name"} {
		if _, err := parseExclusions([]string{value}, manifest.DefaultNamespaceKinds); err == nil {
			t.Errorf("--exclude %s was accepted", value)
		}
	}
}

func TestNotesCountNamespacesAndHaveNoControlCharacters(t *testing.T) {
	var l leftOut
	for _, namespace := range []string{"b", "a", "b"} {
		l.add(generated, "ServiceAccount/default", namespace)
	}
	l.add(owned, "Role/\x1b[2J\nx", "a")
	want := []string{
		"left out what each cluster creates for itself: ServiceAccount/default in 2 namespaces",
		"left out what has owner references: Role/ [2J x in a",
	}
	if diff := cmp.Diff(want, l.lines()); diff != "" {
		t.Errorf("the notes differ (-want +got):\n%s", diff)
	}
}
