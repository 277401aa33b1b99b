package delivery

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

var teamHeader = bundle.Header{
	Owner:      bundle.Owner{Federation: "fed", Source: "FederatedNamespace/team", SourceUID: "uid", Namespace: "team", Adopt: true},
	Protected:  []manifest.Ref{denyAll.Ref},
	Unresolved: []manifest.Ref{{GroupKind: manifest.Secret, Name: "missing"}},
}

func copyOf(data string) manifest.Object {
	o := object("Secret/regcred", "")
	o.Content, o.Origin = map[string]any{"data": map[string]any{"key": data}}, "platform/regcred"
	return o
}

// travel returns a bundle's Work and Secret for cluster "a".
func travel(t *testing.T, b *bundle.Bundle) (v1alpha1.WorkSpec, *corev1.Secret) {
	t.Helper()
	form, err := b.WorkContent()
	check(t, err)
	if form.Spec.Removal != nil {
		form.Spec.Removal.ClusterID = "a"
	}
	if form.Copies == nil {
		return form.Spec, nil
	}
	form.Spec.CopiesRevision = "1"
	return form.Spec, bundle.NewCopiesSecret(b.Source, "1", form.Copies)
}

func teamBundle(t *testing.T, objects ...manifest.Object) *bundle.Bundle {
	t.Helper()
	b, err := bundle.New(teamHeader, objects...)
	check(t, err)
	return b
}

// Hosts and agents of different releases rely on this form.
func TestFormOfAWork(t *testing.T) {
	spec, secret := travel(t, teamBundle(t, copyOf("aHVzaA=="), configMap("it"), namespaceObject("team", map[string]string{"tier": "m"})))
	encoded, err := json.Marshal(spec)
	check(t, err)
	expect.Equal(t, "the spec", `{"source":"FederatedNamespace/team","sourceUID":"uid","namespace":"team","adopt":true,"manifests":[`+
		`{"apiVersion":"v1","kind":"Namespace","metadata":{"labels":{"tier":"m"},"name":"team"}},`+
		`{"apiVersion":"v1","data":{"key":"value"},"kind":"ConfigMap","metadata":{"name":"it"}}],"copiesRevision":"1",`+
		`"spared":[{"kind":"NetworkPolicy.networking.k8s.io","name":"it"}],"lacking":[{"kind":"Secret","name":"missing"}]}`, string(encoded))
	expect.Equal(t, "the Secret", &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: "federatednamespace.team", Annotations: map[string]string{"atoll.dev/source": "FederatedNamespace/team", "atoll.dev/revision": "1"},
		},
		Type: "atoll.dev/copies",
		Data: map[string][]byte{"copies.json": []byte(`[{"apiVersion":"v1","data":{"key":"aHVzaA=="},"kind":"Secret",` +
			`"metadata":{"annotations":{"atoll.dev/copied-from":"platform/regcred"},"name":"regcred"}}]`)},
	}, secret)
}

func TestAgentGetsTheBundleThatWasSent(t *testing.T) {
	awkward := object("ConfigMap/awkward", "")
	awkward.Content = map[string]any{"spec": map[string]any{"big": int64(1<<62 + 1), "half": 0.5, "none": []any{}, "null": nil, "text": "<é&\u2028>"}}
	bundles := []*bundle.Bundle{teamBundle(t), teamBundle(t, namespaceObject("team", nil), awkward, binding("view"), copyOf("aHVzaA=="))}
	for _, scope := range []bundle.Scope{bundle.ScopeContents, bundle.ScopeNamespace, bundle.ScopeNamespaceAndPVCs, bundle.ScopeWorkload} {
		h := teamHeader
		h.Removal = scope
		bundles = append(bundles, bundle.NewRemoval(h))
	}
	h := teamHeader
	h.UnmanagedReplicas, h.Evicted = true, true
	left, err := bundle.New(h, web(3, "v1"), copyOf("aHVzaA=="))
	check(t, err)
	bundles = append(bundles, left)
	for _, sent := range bundles {
		spec, secret := travel(t, sent)
		got, err := bundle.FromWork(spec, secret, "fed", "a")
		check(t, err)
		if !got.Equal(sent) || got.WorkSummary() != sent.WorkSummary() {
			t.Errorf("the agent got %+v, want %+v", got, sent)
		}
	}
}

func TestWorkIsReadWholeOrNotAtAll(t *testing.T) {
	type work struct {
		v1alpha1.WorkSpec
		secret *corev1.Secret
	}
	for want, spoil := range map[string]func(*work){
		bundle.ErrCopiesOutdated.Error():                               func(w *work) { w.secret = nil },
		"the Secret beside the Work has ano...":                        func(w *work) { w.CopiesRevision = "2" },
		"the key copies.json of its Secret is not a list of manifests": func(w *work) { w.secret.Data[bundle.CopiesKey] = []byte(`["hush`) },
		"its object 2 is not a manifest...":                            func(w *work) { w.secret.Data[bundle.CopiesKey] = []byte(`[{"data":"hush"}]`) },
		"its object 1 is not a manifest...":                            func(w *work) { w.Manifests = []runtime.RawExtension{{}} },
		"its removal is for cluster b, and this is cluster a":          func(w *work) { w.Removal = &v1alpha1.WorkRemoval{ClusterID: "b", Scope: "Contents"} },
		`the agent knows no removal of scope "All"; upgrade it`:        func(w *work) { w.Removal = &v1alpha1.WorkRemoval{ClusterID: "a", Scope: "All"} },
	} {
		var w work
		w.WorkSpec, w.secret = travel(t, teamBundle(t, configMap("it"), copyOf("aHVzaA==")))
		spoil(&w)
		expect.Error(t, want, func() error { _, err := bundle.FromWork(w.WorkSpec, w.secret, "fed", "a"); return err })
	}
}

func TestCheckWork(t *testing.T) {
	large := strings.Repeat("x", maxWorkBytes-200)
	manifestOf := func(data string) manifest.Object {
		o := configMap("it")
		o.Content = map[string]any{"data": map[string]any{"key": data}}
		return o
	}
	check(t, bundle.CheckWork(teamBundle(t, manifestOf(large), copyOf(large))))
	large += strings.Repeat("x", 200)
	expect.Error(t, "it is too large for a Pull member: its manifests take...", func() error { return bundle.CheckWork(teamBundle(t, manifestOf(large))) })
	expect.Error(t, "it is too large for a Pull member: its copies take...", func() error { return bundle.CheckWork(teamBundle(t, copyOf(large))) })
}

func TestWorkProblemsLoseNoReason(t *testing.T) {
	var r model.Result
	for i := range 30 {
		r.Problems = append(r.Problems, model.Problem{Object: fmt.Sprint("ConfigMap/", i), Reason: v1alpha1.ReasonPaused})
	}
	r.Problems[29].Reason = v1alpha1.ReasonConflict
	expect.Equal(t, "problems", append(r.Problems[:19:19], r.Problems[29]), ResultOf(v1alpha1.WorkStatus{Problems: WorkProblems(r)}).Problems)
}

func TestOnlyAPlainYesAllowsDeleting(t *testing.T) {
	answerIn := func(annotations map[string]string) string {
		a := AnswerOf(&metav1.ObjectMeta{Annotations: annotations})
		return fmt.Sprint(a.Question, "|", a.Refusal)
	}
	expect.Equal(t, "a yes", "q|<nil>", answerIn(Answer{Question: "q"}.annotations()))
	expect.Equal(t, "a no", "q|yes", answerIn(Answer{"q", errors.New("yes")}.annotations()))
	expect.Equal(t, "a bare question", "q|", answerIn(map[string]string{annotationAnswer: "q"}))
	expect.Equal(t, "no answer", "|", answerIn(nil))
}

func TestAgentsWordsOnAWorkloadAreMadeFit(t *testing.T) {
	got := ResultOf(v1alpha1.WorkStatus{
		Health: &v1alpha1.WorkHealth{Replicas: 2, ReadyReplicas: 9, ReadyPercent: 100, RolledOut: true, Failed: true, Message: "a\n\x1bb"},
		Jobs:   []v1alpha1.JobRun{{Name: "b", Digest: "1"}, {Name: "\n", Digest: "2"}, {Name: "a", Digest: "3"}, {Name: "b", Digest: "4"}},
	})
	expect.Equal(t, "the result", model.Result{
		Health: &v1alpha1.WorkHealth{Replicas: 2, ReadyReplicas: 2, ReadyPercent: 100, Failed: true, Message: "a b"},
		Jobs:   []v1alpha1.JobRun{{Name: "a", Digest: "3"}, {Name: "b", Digest: "1"}},
	}, got)
}
