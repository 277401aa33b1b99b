package render

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/test/expect"
)

type (
	spec = v1alpha1.FederatedNamespaceSpec
	meta = metav1.ObjectMeta
)

const (
	federate = "atoll.dev/federate"
	profiles = "atoll.dev/profiles"
	enforce  = "pod-security.kubernetes.io/enforce"
)

func autoFederationConfig(all bool) *config.Config {
	cfg := config.Default()
	cfg.FederateAllNamespaces = all
	cfg.CredentialNamespaces = []string{"capi"}
	cfg.Namespace = "atoll"
	return cfg
}

// change is the difference between a source and the result of AutoFederate. It is zero if that is the source itself.
type change struct {
	Action string
	Spec   spec
}

const (
	create = "create"
	update = "update"
	remove = "delete"
)

func changeBetween(source, desired *v1alpha1.FederatedNamespace) change {
	switch {
	case desired == source:
		return change{}
	case desired == nil:
		return change{Action: remove}
	case source == nil:
		return change{Action: create, Spec: desired.Spec}
	}
	return change{Action: update, Spec: desired.Spec}
}

func team(labels, annotations entries, edits ...func(*meta)) *corev1.Namespace {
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

func TestAutoFederate(t *testing.T) {
	yes := entries{federate: "true"}
	delivered := entries{"atoll.dev/federation": "prod"}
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
		want        change
		wantErr     string
	}{
		{name: "neither exists"},
		{name: "no label", namespace: team(nil, nil)},
		{name: "a paused source outlasts its Namespace", source: owned(spec{Paused: true})},
		{name: "so does any in a paused fleet", paused: true, source: owned(spec{})},
		{
			name: "a label asks for a source, without what stays on the host",
			namespace: team(
				entries{federate: "true", "tier": "gold", "kubernetes.io/metadata.name": "team"},
				entries{profiles: " web,\n\tbase ,,", "owner": "ann", "meta.helm.sh/release-name": "x"}),
			want: change{create, spec{
				Labels:      entries{"tier": "gold"},
				Annotations: entries{"owner": "ann"},
				Profiles:    []string{"web", "base"},
			}},
		},
		{
			name: "an admin's fields are no difference", namespace: team(yes, nil),
			source: owned(spec{Paused: true, Labels: entries{}}),
		},
		{
			name: "labels differ", namespace: team(yes, nil), source: owned(spec{Labels: entries{"a": ""}}),
			want: change{Action: update},
		},
		{
			name: "annotations differ", namespace: team(yes, nil), source: owned(spec{Annotations: entries{"a": ""}}),
			want: change{Action: update},
		},
		{
			name:      "profiles differ in order",
			namespace: team(yes, entries{profiles: "a,b"}), source: owned(spec{Profiles: []string{"b", "a"}}),
			want: change{update, spec{Profiles: []string{"a", "b"}}},
		},

		{
			name:      "Pod Security is not copied",
			namespace: team(entries{federate: "true", enforce: "privileged"}, nil), want: change{Action: create},
		},
		{
			name: "the source keeps its own Pod Security", source: owned(spec{Labels: entries{enforce: "restricted", "a": ""}}),
			namespace: team(entries{federate: "true", enforce: "privileged", enforce + "-version": "v1.0"}, nil),
			want:      change{update, spec{Labels: entries{enforce: "restricted"}}},
		},
		{
			name:      "annotations can't make a source invalid",
			namespace: team(yes, entries{"a": strings.Repeat("x", maxAnnotationBytes)}), source: owned(spec{}),
			wantErr: "would make its FederatedNamespace invalid: spec.annotations",
		},
		{
			name: "nor can a profile", namespace: team(yes, entries{profiles: "broken"}), source: owned(spec{}),
			wantErr: "invalid: nsprofile broken",
		},
		{
			name: "an invalid source can be repaired", namespace: team(yes, nil),
			source: owned(spec{Profiles: []string{"broken"}}, requested("broken")), want: change{Action: update},
		},

		{name: "without the label or the flag, a source stays as it is", namespace: team(entries{"a": ""}, nil), source: owned(spec{})},
		{
			name: "the label is mistyped", namespace: team(entries{federate: "True"}, nil), source: owned(spec{}),
			wantErr: `label atoll.dev/federate is "True"; set it to "true" or "false", or remove it`,
		},
		{name: "the Namespace is gone", source: owned(spec{}), want: change{Action: remove}},
		{name: "a terminating Namespace gets no source", namespace: team(yes, nil, deleted)},
		{
			name: "a terminating Namespace loses its source", namespace: team(yes, nil, deleted), source: owned(spec{}),
			want: change{Action: remove},
		},
		{name: "unless it orphans it", namespace: team(yes, nil, deleted, orphaning), source: owned(spec{})},

		{name: "an unowned source is not updated", namespace: team(yes, entries{profiles: "a"}), source: owned(spec{}, unowned)},
		{name: "an unowned source is not deleted", namespace: team(nil, nil), source: owned(spec{}, unowned)},
		{
			name: "the source of an earlier Namespace", namespace: team(nil, nil, func(m *meta) { m.UID = "2" }),
			source: owned(spec{}),
		},
		{name: "a source that is being deleted", namespace: team(yes, entries{profiles: "a"}), source: owned(spec{}, deleted)},

		{name: "all: no label", all: true, namespace: team(nil, nil), want: change{Action: create}},
		{
			name: "all: false keeps a source", all: true, namespace: team(entries{federate: "false", "a": ""}, nil),
			source: owned(spec{}),
		},
		{name: "all: false creates none", all: true, namespace: team(entries{federate: "false"}, nil)},
		{name: "all: Atoll delivered it", all: true, namespace: team(delivered, nil)},
		{name: "all: Atoll adopted it from its own source", all: true, namespace: team(delivered, nil), source: owned(spec{})},
		{
			name: "all: a bad label creates nothing", all: true, namespace: team(entries{federate: ""}, nil),
			wantErr: `atoll.dev/federate is ""`,
		},
		{
			name: "all: a bad label deletes nothing", all: true, namespace: team(entries{federate: "no"}, nil),
			source: owned(spec{}), wantErr: `is "no"`,
		},

		{
			name: "a bad profile", namespace: team(yes, entries{profiles: "web\nbase"}),
			wantErr: `atoll.dev/profiles: "web base" can't be`,
		},
		{name: "no source lacks a refused profile", namespace: team(yes, entries{profiles: "a,guard"}), wantErr: "can't add guard"},
		{name: "a huge profile", namespace: team(yes, entries{profiles: strings.Repeat("a", 5000)}), wantErr: `a..." can't be`},
		{
			name: "a profile twice", namespace: team(yes, entries{profiles: "a,b, a"}), source: owned(spec{}),
			wantErr: `"a" is given twice`,
		},
		{
			name: "16 profiles", namespace: team(yes, entries{profiles: strings.Join(many[:16], ",")}),
			want: change{create, spec{Profiles: many[:16]}},
		},
		{name: "17 profiles", namespace: team(yes, entries{profiles: strings.Join(many, ",")}), wantErr: "more than 16"},
		{
			name: "bad profiles don't block the deletion", namespace: team(yes, entries{profiles: "A"}, deleted),
			source: owned(spec{}), want: change{Action: remove},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			cfg := autoFederationConfig(test.all)
			cfg.Paused = test.paused
			cached := test.source.DeepCopy()
			desired, err := AutoFederate(cfg, test.namespace, test.source, lookUpProfile)
			if (err != nil) != (test.wantErr != "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got error %v, want %q", err, test.wantErr)
			}
			expect.Equal(t, "change", test.want, changeBetween(test.source, desired))
			expect.Equal(t, "the cached source", cached, test.source)
		})
	}
}

func TestWhichNamesAreAutoFederated(t *testing.T) {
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
			if got, err := shouldFederate(autoFederationConfig(true), namespace, false); got != test.byAll || err != nil {
				t.Errorf("%s without a label: got %t, %v; want %t", name, got, err, test.byAll)
			}
			namespace.Labels = entries{federate: "true"}
			if got, err := shouldFederate(autoFederationConfig(true), namespace, false); got != test.byLabel || (err == nil) != test.byLabel {
				t.Errorf("%s with the label: got %t, %v; want %t, and an error if not", name, got, err, test.byLabel)
			}
		}
	}
}

func TestProfilesWinExceptToWeakenPodSecurity(t *testing.T) {
	for _, test := range []struct{ key, ofSource, ofProfile, want string }{
		{"zone", "restricted", "baseline", "baseline"},
		{enforce, "privileged", "baseline", "baseline"},
		{enforce, "restricted", "baseline", "restricted"},
		{enforce + "-version", "v1.0", "latest", "latest"},
	} {
		const format = "{labels: {%[1]s: %[2]s}, annotations: {%[1]s: %[2]s}}"
		layers := layersOf(t, fmt.Sprintf(format, test.key, test.ofProfile), fmt.Sprintf(format, test.key, test.ofSource))
		contents, err := Compose("team-a", generatedLayers(layers[1], layers[:1])...)
		expect.Equal(t, "error", nil, err)
		want := namespace(entries{test.key: test.want}, entries{test.key: test.ofProfile})
		expect.Equal(t, fmt.Sprint(test), want, objectsIn(t, contents, eu)[0])
	}
}

func TestPodSecurityWarning(t *testing.T) {
	for name, test := range map[string]struct {
		source *v1alpha1.FederatedNamespace
		want   bool
	}{
		"no source":              {},
		"an unowned source":      {source: &v1alpha1.FederatedNamespace{}},
		"the members lack it":    {source: owned(spec{}), want: true},
		"the source sets it":     {source: owned(spec{Labels: entries{enforce: "restricted"}})},
		"a profile sets it":      {source: owned(spec{Profiles: []string{"missing", "guard"}})},
		"the source has another": {source: owned(spec{Labels: entries{enforce: "baseline"}}), want: true},
	} {
		got := PodSecurityWarning(team(entries{enforce: "restricted", "a": "b"}, nil), test.source, lookUpProfile)
		expect.Equal(t, name, test.want, strings.Contains(got, "("+enforce+"=restricted)"))
	}
}

func TestPodSecurityWarningConsidersPlacements(t *testing.T) {
	lookup := func(name string) *v1alpha1.NamespaceProfile {
		level, region, isPlaced := strings.Cut(name, "-")
		profile := newProfile(t, name, "labels: {"+enforce+": "+level+"}")
		if isPlaced {
			profile.Spec.Placement = &v1alpha1.Placement{Regions: []string{region}}
		}
		return profile
	}
	for names, want := range map[string]bool{
		"restricted-eu":            true,
		"restricted baseline-eu":   true,
		"restricted restricted-eu": false,
		"baseline-eu restricted":   false,
	} {
		got := PodSecurityWarning(team(entries{enforce: "restricted"}, nil), owned(spec{Profiles: strings.Fields(names)}), lookup)
		expect.Equal(t, names, want, got != "")
	}
}

func TestIsAutoFederated(t *testing.T) {
	if !IsAutoFederated(owned(spec{})) {
		t.Error("a source that its Namespace controls is not auto-federated")
	}
	for name, edit := range map[string]func(*meta){
		"no owner":      func(m *meta) { m.OwnerReferences = nil },
		"no controller": func(m *meta) { m.OwnerReferences[0].Controller = nil },
		"another group": func(m *meta) { m.OwnerReferences[0].APIVersion = "example.com/v1" },
		"another kind":  func(m *meta) { m.OwnerReferences[0].Kind = "Node" },
		"another name":  func(m *meta) { m.OwnerReferences[0].Name = "other" },
	} {
		if IsAutoFederated(owned(spec{}, edit)) {
			t.Errorf("a source with %s is auto-federated", name)
		}
	}
}
