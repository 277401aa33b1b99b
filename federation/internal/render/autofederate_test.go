package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

type (
	keys = map[string]string
	spec = v1alpha1.FederatedNamespaceSpec
	meta = metav1.ObjectMeta
)

const (
	federate = "atoll.dev/federate"
	profiles = "atoll.dev/profiles"
)

func testPolicy(all bool) policy {
	return policy{Options: Options{All: all, Ignored: manifest.DefaultIgnored, CredentialNamespaces: []string{"capi"}}, ownNamespace: "atoll"}
}

func team(labels, annotations keys, edits ...func(*meta)) *corev1.Namespace {
	namespace := &corev1.Namespace{ObjectMeta: meta{Name: "team", UID: "1", Labels: labels, Annotations: annotations}}
	for _, edit := range edits {
		edit(&namespace.ObjectMeta)
	}
	return namespace
}

func owned(s spec, edits ...func(*meta)) *v1alpha1.FederatedNamespace {
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: "team", UID: "1", Controller: new(true)}
	source := &v1alpha1.FederatedNamespace{ObjectMeta: meta{Name: "team", OwnerReferences: []metav1.OwnerReference{owner}}, Spec: s}
	for _, edit := range edits {
		edit(&source.ObjectMeta)
	}
	return source
}

func TestDecide(t *testing.T) {
	yes := keys{federate: "true"}
	delivered := keys{"atoll.dev/federation": "prod"}
	deleted := func(m *meta) { m.DeletionTimestamp = &metav1.Time{} }
	orphaning := func(m *meta) { m.Finalizers = []string{"orphan"} }
	unowned := func(m *meta) { m.OwnerReferences = nil }
	var many []string
	for i := range 17 {
		many = append(many, fmt.Sprint("p", i))
	}

	for _, test := range []struct {
		name        string
		all, paused bool
		namespace   *corev1.Namespace
		source      *v1alpha1.FederatedNamespace
		want        decision
		wantErr     string
	}{
		{name: "neither exists"},
		{name: "no label", namespace: team(nil, nil)},
		{name: "a paused source outlasts its label", namespace: team(nil, nil), source: owned(spec{Paused: true})},
		{name: "so does any in a paused fleet", paused: true, namespace: team(nil, nil), source: owned(spec{})},
		{
			name: "a label asks for a source, without what stays on the host",
			namespace: team(
				keys{federate: "true", "tier": "gold", "kubernetes.io/metadata.name": "team"},
				keys{profiles: " web,\n\tbase ,,", "owner": "ann", "meta.helm.sh/release-name": "x"}),
			want: decision{create, wish{keys{"tier": "gold"}, keys{"owner": "ann"}, []string{"web", "base"}}},
		},
		{name: "an admin's fields are no difference", namespace: team(yes, nil), source: owned(spec{Paused: true, Labels: keys{}})},
		{name: "labels differ", namespace: team(yes, nil), source: owned(spec{Labels: keys{"a": ""}}), want: decision{action: update}},
		{name: "annotations differ", namespace: team(yes, nil), source: owned(spec{Annotations: keys{"a": ""}}), want: decision{action: update}},
		{
			name:      "profiles differ in order",
			namespace: team(yes, keys{profiles: "a,b"}), source: owned(spec{Profiles: []string{"b", "a"}}),
			want: decision{update, wish{profiles: []string{"a", "b"}}},
		},

		{name: "the label is gone", namespace: team(nil, nil), source: owned(spec{}), want: decision{action: remove}},
		{name: "the label is mistyped", namespace: team(keys{federate: "True"}, nil), source: owned(spec{}), wantErr: `label atoll.dev/federate is "True"; set it to "true" or "false", or remove it`},
		{name: "the Namespace is gone", source: owned(spec{}), want: decision{action: remove}},
		{name: "a terminating Namespace gets no source", namespace: team(yes, nil, deleted)},
		{name: "a terminating Namespace loses its source", namespace: team(yes, nil, deleted), source: owned(spec{}), want: decision{action: remove}},
		{name: "unless it orphans it", namespace: team(yes, nil, deleted, orphaning), source: owned(spec{})},

		{name: "an unowned source is not updated", namespace: team(yes, keys{profiles: "a"}), source: owned(spec{}, unowned)},
		{name: "an unowned source is not deleted", namespace: team(nil, nil), source: owned(spec{}, unowned)},
		{name: "the source of an earlier Namespace", namespace: team(nil, nil, func(m *meta) { m.UID = "2" }), source: owned(spec{})},
		{name: "a source that is being deleted", namespace: team(yes, keys{profiles: "a"}), source: owned(spec{}, deleted)},

		{name: "all: no label", all: true, namespace: team(nil, nil), want: decision{action: create}},
		{name: "all: false", all: true, namespace: team(keys{federate: "false"}, nil), source: owned(spec{}), want: decision{action: remove}},
		{name: "all: Atoll delivered it", all: true, namespace: team(delivered, nil)},
		{name: "all: Atoll adopted it from its own source", all: true, namespace: team(delivered, nil), source: owned(spec{})},
		{name: "all: a bad label creates nothing", all: true, namespace: team(keys{federate: ""}, nil), wantErr: `atoll.dev/federate is ""`},
		{name: "all: a bad label deletes nothing", all: true, namespace: team(keys{federate: "no"}, nil), source: owned(spec{}), wantErr: `is "no"`},

		{name: "a bad profile", namespace: team(yes, keys{profiles: "web\nbase"}), wantErr: `atoll.dev/profiles: "web base" can't be`},
		{name: "a huge profile", namespace: team(yes, keys{profiles: strings.Repeat("a", 5000)}), wantErr: `a..." can't be`},
		{name: "a profile twice", namespace: team(yes, keys{profiles: "a,b, a"}), source: owned(spec{}), wantErr: `"a" is given twice`},
		{name: "16 profiles", namespace: team(yes, keys{profiles: strings.Join(many[:16], ",")}), want: decision{create, wish{profiles: many[:16]}}},
		{name: "17 profiles", namespace: team(yes, keys{profiles: strings.Join(many, ",")}), wantErr: "more than 16"},
		{name: "bad profiles don't hold up removal", namespace: team(nil, keys{profiles: "A"}), source: owned(spec{}), want: decision{action: remove}},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := testPolicy(test.all)
			p.Paused = test.paused
			got, err := p.decide(pair{test.namespace, test.source})
			if (err != nil) != (test.wantErr != "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got error %v, want %q", err, test.wantErr)
			}
			if diff := cmp.Diff(test.want, got, cmp.AllowUnexported(decision{}, wish{})); diff != "" {
				t.Errorf("decision (-want +got):\n%s", diff)
			}
		})
	}
}

func TestNames(t *testing.T) {
	for _, test := range []struct {
		names          string
		byAll, byLabel bool
	}{
		{names: "team system kube fleet-web argocd-apps openshifty", byAll: true, byLabel: true},
		{names: "default kube-system kube-public atoll-member-eu atoll"},
		{byLabel: true, names: `capi istio-system openshift openshift-dns cattle-data fleet-default fleet-local cluster-fleet-a
			gke-managed gmp-public amazon-cloudwatch aks-command argocd cert-manager tigera-operator local-path-storage`},
	} {
		for name := range strings.FieldsSeq(test.names) {
			namespace := &corev1.Namespace{ObjectMeta: meta{Name: name}}
			if got, err := testPolicy(true).wants(namespace, false); got != test.byAll || err != nil {
				t.Errorf("%s without a label: got %t, %v; want %t", name, got, err, test.byAll)
			}
			namespace.Labels = keys{federate: "true"}
			if got, err := testPolicy(true).wants(namespace, false); got != test.byLabel || (err == nil) != test.byLabel {
				t.Errorf("%s with the label: got %t, %v; want %t, and an error if not", name, got, err, test.byLabel)
			}
		}
	}
}

func TestOwns(t *testing.T) {
	if !render.IsAutoFederated(owned(spec{})) {
		t.Error("a source that its Namespace controls is not owned")
	}
	for name, edit := range map[string]func(*meta){
		"no owner":      func(m *meta) { m.OwnerReferences = nil },
		"no controller": func(m *meta) { m.OwnerReferences[0].Controller = nil },
		"another group": func(m *meta) { m.OwnerReferences[0].APIVersion = "example.com/v1" },
		"another kind":  func(m *meta) { m.OwnerReferences[0].Kind = "Node" },
		"another name":  func(m *meta) { m.OwnerReferences[0].Name = "other" },
	} {
		if render.IsAutoFederated(owned(spec{}, edit)) {
			t.Errorf("a source with %s is owned", name)
		}
	}
}
