package render

import (
	"encoding/json"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestRevisionNameFollowsOnlyTheOwnerAndTheContent(t *testing.T) {
	const spec = "labels: {a: b}\nmanifests: [{kind: ConfigMap, apiVersion: v1}]"
	otherOwner := newSource(t, spec)
	otherOwner.Name = "team-b"
	otherKeyOrder := newSource(t, spec)
	otherKeyOrder.Spec.Manifests = []runtime.RawExtension{{Raw: []byte(`{ "kind": "ConfigMap", "apiVersion": "v1" }`)}}
	for name, test := range map[string]struct {
		source *v1alpha1.FederatedNamespace
		same   bool
	}{
		"a pause":               {newSource(t, spec+"\npaused: true"), true},
		"other policies":        {newSource(t, spec+"\nconflictPolicy: Adopt\ndeletionPolicy: Delete"), true},
		"another order of keys": {otherKeyOrder, true},
		"a profile":             {newSource(t, spec+"\nprofiles: [base]"), false},
		"a placement":           {newSource(t, spec+"\nplacement: {regions: [eu]}"), false},
		"another owner":         {otherOwner, false},
	} {
		same := namespaceRevision(test.source).Name == namespaceRevision(newSource(t, spec)).Name
		expect.Equal(t, "the same name with "+name, test.same, same)
	}
}

func TestRevisionKeepsItsNameWhenItIsStored(t *testing.T) {
	revision := namespaceRevision(newSource(t, `manifests: [{text: "<é\u2028>", big: 9007199254740993, small: 0.1, none: null}]`))
	encoded, err := json.Marshal(revision.Object())
	if err != nil {
		t.Fatal(err)
	}
	var stored appsv1.ControllerRevision
	if err := json.Unmarshal(encoded, &stored); err != nil {
		t.Fatal(err)
	}
	loaded := RevisionFromObject(&stored)
	expect.Equal(t, "the name", revision.Name, loaded.Name)

	source := newSource(t, "{}")
	if err := loaded.decode(&source.Spec); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, "the name of the decoded spec", revision.Name, namespaceRevision(source).Name)
}

func TestOnlySmallSpecsAreStoredInTheStatus(t *testing.T) {
	for name, test := range map[string]struct {
		spec    string
		objects int
	}{
		"an empty spec":       {"{}", 0},
		"labels and profiles": {"{labels: {a: b}, profiles: [base], copies: [{kind: Secret, name: a}]}", 0},
		"a manifest":          {"manifests: [{}]", 1},
		"an override":         {"overrides: [{remove: [/a]}]", 1},
		// JSON has six bytes for each of these characters.
		"a spec that would make the source too large": {`annotations: {a: "` + strings.Repeat("<", 100<<10) + `"}`, 1},
	} {
		revisions := Revisions{namespaceRevision(newSource(t, test.spec))}
		expect.Equal(t, "ControllerRevisions for "+name, test.objects, len(revisions.OutsideStatus()))
		expect.Equal(t, "a spec in the status for "+name, test.objects == 0, revisions.Status().Spec != "")
	}
}

func TestStatusLeadsOnlyToCompleteRevisionsOfItsOwnSource(t *testing.T) {
	source := newSource(t, "{profiles: [base], manifests: ["+settings+"]}")
	other := source.DeepCopy()
	other.Name = "team-b"
	own, others := namespaceRevision(source), namespaceRevision(other)
	base := encodeRevision(ProfileOwner("base"), v1alpha1.NamespaceProfileSpec{})
	extra := encodeRevision(ProfileOwner("extra"), v1alpha1.NamespaceProfileSpec{})
	stored := map[string]*Revision{own.Name: own, others.Name: others, base.Name: base, extra.Name: extra}

	for name, test := range map[string]struct {
		status v1alpha1.Revision
		want   bool
	}{
		"its own revisions":            {Revisions{own, base}.Status(), true},
		"no revision":                  {v1alpha1.Revision{}, false},
		"a revision that is missing":   {v1alpha1.Revision{Name: "gone", Profiles: []string{base.Name}}, false},
		"a profile's that is missing":  {v1alpha1.Revision{Name: own.Name, Profiles: []string{"gone"}}, false},
		"too few profiles":             {Revisions{own}.Status(), false},
		"another source's revision":    {Revisions{others, base}.Status(), false},
		"another profile's revision":   {Revisions{own, extra}.Status(), false},
		"a source's, as the profile's": {Revisions{own, others}.Status(), false},
		"a spec that is not JSON":      {v1alpha1.Revision{Name: own.Name, Spec: "{"}, false},
	} {
		last := LoadRevisions(model.NamespaceRef("team-a"), test.status, func(name string) *Revision { return stored[name] })
		n := LastValidNamespace(source, last, func(string) *Profile { return nil }, config.Default())
		expect.Equal(t, "a last valid revision with "+name, test.want, n != nil)
	}
}
