package bundle

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle/bundletest"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

var teamHeader = Header{
	Owner:      Owner{Federation: "fed", Source: "FederatedNamespace/team", SourceUID: "uid", Namespace: "team", Adopt: true},
	Protected:  []manifest.Ref{object("NetworkPolicy/it", "").Ref},
	Unresolved: []manifest.Ref{{GroupKind: manifest.Secret, Name: "missing"}},
	Withheld:   []manifest.Ref{{GroupKind: manifest.ConfigMap, Name: "elsewhere"}},
}

var (
	object          = bundletest.Object
	namespaceObject = bundletest.Namespace
	configMap       = bundletest.ConfigMap
	copyOf          = bundletest.SecretCopy
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// encodeWork returns the Work spec and the copies Secret of a bundle, for cluster "a".
func encodeWork(t *testing.T, b *Bundle) (v1alpha1.WorkSpec, *corev1.Secret) {
	t.Helper()
	content, err := b.WorkContent()
	check(t, err)
	if content.Spec.Removal != nil {
		content.Spec.Removal.ClusterID = "a"
	}
	if content.Copies == nil {
		return content.Spec, nil
	}
	content.Spec.CopiesRevision = "1"
	return content.Spec, NewCopiesSecret(b.Source, "1", content.Copies)
}

func teamBundle(t *testing.T, objects ...manifest.Object) *Bundle {
	t.Helper()
	b, err := New(teamHeader, objects...)
	check(t, err)
	return b
}

// Hosts and agents of different releases rely on this format.
func TestWorkFormat(t *testing.T) {
	spec, secret := encodeWork(t,
		teamBundle(t, copyOf("aHVzaA=="), configMap("it"), namespaceObject("team", map[string]string{"tier": "m"})))
	encoded, err := json.Marshal(spec)
	check(t, err)
	expect.Equal(t, "the spec",
		`{"source":"FederatedNamespace/team","sourceUID":"uid","namespace":"team","adopt":true,"manifests":[`+
			`{"apiVersion":"v1","kind":"Namespace","metadata":{"labels":{"tier":"m"},"name":"team"}},`+
			`{"apiVersion":"v1","data":{"key":"value"},"kind":"ConfigMap","metadata":{"name":"it"}}],"copiesRevision":"1",`+
			`"spared":[{"kind":"NetworkPolicy.networking.k8s.io","name":"it"}],`+
			`"lacking":[{"kind":"Secret","name":"missing"}],"withheld":[{"kind":"ConfigMap","name":"elsewhere"}]}`, string(encoded))
	expect.Equal(t, "the Secret", &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "federatednamespace.team",
			Annotations: map[string]string{"atoll.dev/source": "FederatedNamespace/team", "atoll.dev/revision": "1"},
		},
		Type: "atoll.dev/copies",
		Data: map[string][]byte{"copies.json": []byte(`[{"apiVersion":"v1","data":{"key":"aHVzaA=="},"kind":"Secret",` +
			`"metadata":{"annotations":{"atoll.dev/copied-from":"platform/regcred"},"name":"regcred"}}]`)},
	}, secret)
}

func TestAgentGetsTheBundleThatWasSent(t *testing.T) {
	awkward := object("ConfigMap/awkward", "")
	awkward.Content = map[string]any{"spec": map[string]any{
		"big": int64(1<<62 + 1), "half": 0.5, "none": []any{}, "null": nil, "text": "<é&\u2028>",
	}}
	binding := object("RoleBinding/it", "{roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: Group, name: devs}]}")
	bundles := []*Bundle{teamBundle(t), teamBundle(t, namespaceObject("team", nil), awkward, binding, copyOf("aHVzaA=="))}
	for _, scope := range []Scope{ScopeContents, ScopeNamespace, ScopeNamespaceAndPVCs, ScopeWorkload} {
		h := teamHeader
		h.Removal = scope
		h.RemovesClaims = scope == ScopeWorkload
		bundles = append(bundles, NewRemoval(h))
	}
	h := teamHeader
	h.UnmanagedReplicas = true
	h.Evicted = true
	evicted, err := New(h, object("Deployment/web", "spec: {replicas: 3, paused: true}"), copyOf("aHVzaA=="))
	check(t, err)
	bundles = append(bundles, evicted, evicted.WithChanges(
		[]v1alpha1.WorkPrune{{Objects: []string{"ConfigMap/old"}, Added: []string{"Deployment.apps/web"}, Released: true, Claims: true}},
		[]v1alpha1.WorkTransfer{{Object: "Deployment.apps/web", From: "FederatedWorkload/team/old"}}))
	for _, sent := range bundles {
		spec, secret := encodeWork(t, sent)
		got, err := FromWork(spec, secret, "fed", "a")
		check(t, err)
		if !got.Equal(sent) || got.WorkSummary() != sent.WorkSummary() {
			t.Errorf("the agent got %+v, want %+v", got, sent)
		}
	}
}

func TestInvalidWorkYieldsNoBundle(t *testing.T) {
	type work struct {
		v1alpha1.WorkSpec
		secret *corev1.Secret
	}
	for want, corrupt := range map[string]func(*work){
		ErrCopiesOutdated.Error():               func(w *work) { w.secret = nil },
		"the Secret beside the Work has ano...": func(w *work) { w.CopiesRevision = "2" },
		"the key copies.json of its Secret is not a list of manifests": func(w *work) {
			w.secret.Data[copiesKey] = []byte(`["hush`)
		},
		"its object 2 is not a manifest...": func(w *work) {
			w.secret.Data[copiesKey] = []byte(`[{"data":"hush"}]`)
		},
		"its object 1 is not a manifest...": func(w *work) {
			w.Manifests = []runtime.RawExtension{{}}
		},
		"its removal is for cluster b, and this is cluster a": func(w *work) {
			w.Removal = &v1alpha1.WorkRemoval{ClusterID: "b", Scope: "Contents"}
		},
		`the agent knows no removal of scope "All"; upgrade it`: func(w *work) {
			w.Removal = &v1alpha1.WorkRemoval{ClusterID: "a", Scope: "All"}
		},
	} {
		var w work
		w.WorkSpec, w.secret = encodeWork(t, teamBundle(t, configMap("it"), copyOf("aHVzaA==")))
		corrupt(&w)
		expect.Error(t, want, func() error {
			_, err := FromWork(w.WorkSpec, w.secret, "fed", "a")
			return err
		})
	}
}

func TestCheckWork(t *testing.T) {
	large := strings.Repeat("x", maxWorkBytes-200)
	manifestOf := func(data string) manifest.Object {
		o := configMap("it")
		o.Content = map[string]any{"data": map[string]any{"key": data}}
		return o
	}
	check(t, CheckWork(teamBundle(t, manifestOf(large), copyOf(large))))
	large += strings.Repeat("x", 200)
	expect.Error(t, "it is too large for a Pull member: its manifests take...", func() error {
		return CheckWork(teamBundle(t, manifestOf(large)))
	})
	expect.Error(t, "it is too large for a Pull member: its copies take...", func() error {
		return CheckWork(teamBundle(t, copyOf(large)))
	})
}
