package namespace

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

type (
	spec    = v1alpha1.FederatedNamespaceSpec
	entries = map[string]string
)

func newSource(s spec) *v1alpha1.FederatedNamespace {
	return &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: "team-a", UID: "uid-1", Generation: 3}, Spec: s}
}

func check[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestRender(t *testing.T) {
	for policy, adopt := range map[v1alpha1.ConflictPolicy]bool{"": false, "Refuse": false, "Adopt": true} {
		t.Run("conflictPolicy "+string(policy), func(t *testing.T) {
			source := newSource(spec{
				Labels: entries{"team": "a"}, Annotations: entries{"owner": "Team A"}, ConflictPolicy: policy,
				Placement: &v1alpha1.Placement{ClusterNames: []string{"eu-1"}},
			})
			cached := source.DeepCopy()
			got, err := render(source, "fed", "atoll-system")
			if err != nil {
				t.Fatal(err)
			}
			want, err := delivery.NewBundle(
				delivery.Owner{Federation: "fed", Source: "FederatedNamespace/team-a", SourceUID: "uid-1", Adopt: adopt},
				delivery.Object{
					Resource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, Kind: "Namespace",
					ObjectName: cache.ObjectName{Name: "team-a"}, Labels: entries{"team": "a"}, Annotations: entries{"owner": "Team A"},
				})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got.bundle, cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
				t.Errorf("bundle (-want +got):\n%s", diff)
			}
			check(t, "a member that is not named", placement.NotNamed, got.rule.Judge(placement.Candidate{Name: "us-1"}))
			check(t, "the cached source", cached, source)
		})
	}
}

func TestRenderNamesEachFaultyEntry(t *testing.T) {
	for name, test := range map[string]struct {
		spec spec
		want []string
	}{
		"a bare namespace":              {spec{}, nil},
		"empty values":                  {spec{Labels: entries{"a": ""}, Annotations: entries{"a": ""}}, nil},
		"keys that only look like ours": {spec{Labels: entries{"myatoll.dev/a": "b", "atoll.dev": "b"}}, nil},
		"any text in an annotation":     {spec{Annotations: entries{"Example.com/a": "東京\n{}"}}, nil},
		"the name label with the name":  {spec{Labels: entries{"kubernetes.io/metadata.name": "team-a"}}, nil},
		"annotations of just 128 KiB":   {spec{Annotations: entries{"a": strings.Repeat("x", 128<<10-1)}}, nil},

		"an invalid label key":         {spec{Labels: entries{"a b": "c", "ok": "c"}}, []string{"spec.labels[a b]: Invalid value"}},
		"an invalid label value":       {spec{Labels: entries{"owner": "a@example.com"}}, []string{"spec.labels[owner]: Invalid value"}},
		"a label value too long":       {spec{Labels: entries{"a": strings.Repeat("x", 64)}}, []string{"spec.labels[a]: Invalid value"}},
		"the name label with another":  {spec{Labels: entries{"kubernetes.io/metadata.name": "b"}}, []string{"spec.labels[kubernetes.io/metadata.name]: Invalid value"}},
		"an invalid annotation key":    {spec{Annotations: entries{"a/b/c": ""}}, []string{"spec.annotations[a/b/c]: Invalid value"}},
		"annotations of one byte more": {spec{Annotations: entries{"a": strings.Repeat("x", 128<<10-1), "b": ""}}, []string{"spec.annotations: Too long"}},
		"a label of Atoll's":           {spec{Labels: entries{"atoll.dev/federation": "x"}}, []string{"spec.labels[atoll.dev/federation]: Forbidden"}},
		"an annotation of Atoll's":     {spec{Annotations: entries{"Atoll.dev/source": "x"}}, []string{"spec.annotations[Atoll.dev/source]: Forbidden"}},
		"several faults, in order": {
			spec{
				Labels: entries{"c": "!", "a": "!", "b": "!"}, Annotations: entries{"atoll.dev/b": "", "atoll.dev/a": ""},
				Placement: &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: entries{"a": "!", "b": "?"}}},
			},
			[]string{
				"spec.annotations[atoll.dev/a]: Forbidden", "spec.annotations[atoll.dev/b]: Forbidden",
				"spec.labels[a]: Invalid value", "spec.labels[b]: Invalid value", "spec.labels[c]: Invalid value",
				"spec.placement.clusterSelector.matchLabels: Invalid value", "spec.placement.clusterSelector.matchLabels: Invalid value",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, err := render(newSource(test.spec), "fed", "atoll-system")
			check(t, "has a bundle", test.want == nil, w.bundle != nil)
			var got []string
			if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
				for _, one := range all.Errors() {
					fault, _ := errors.AsType[*field.Error](one)
					got = append(got, fault.Field+": "+fault.Type.String())
				}
			}
			check(t, "faults", test.want, got)
			for range 20 {
				_, again := render(newSource(test.spec), "fed", "atoll-system")
				check(t, "the error, another time", fmt.Sprint(err), fmt.Sprint(again))
			}
		})
	}
}

func TestRenderRefusesTheControllersNamespace(t *testing.T) {
	_, err := render(newSource(spec{}), "fed", "team-a")
	check(t, "error", "metadata.name: Forbidden: the controller's own namespace can't be federated", fmt.Sprint(err))
}
