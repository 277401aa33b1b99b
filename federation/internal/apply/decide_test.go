package apply

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/bundle/bundletest"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

var testOwner = bundle.Owner{Federation: "fed", Source: "FederatedNamespace/team", SourceUID: "source-1"}

func newBundle(t *testing.T, owner bundle.Owner, objects ...manifest.Object) *bundle.Bundle {
	t.Helper()
	b, err := bundle.New(bundle.Header{Owner: owner}, objects...)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

type edit = func(*metav1.PartialObjectMetadata)

// applied returns the namespace "team" as it is after Atoll has applied the label team=a, and after edits.
func applied(edits ...edit) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Name: "team", UID: "object-1", ResourceVersion: "10",
		Labels:      map[string]string{"team": "a", "atoll.dev/federation": "fed", "kubernetes.io/metadata.name": "team"},
		Annotations: map[string]string{"atoll.dev/source": "FederatedNamespace/team", "atoll.dev/source-uid": "source-1"},
		ManagedFields: []metav1.ManagedFieldsEntry{{
			Manager: "atoll", Operation: metav1.ManagedFieldsOperationApply,
			FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{
				"f:labels":{"f:team":{},"f:dropped":{},"f:atoll.dev/federation":{}},
				"f:annotations":{"f:atoll.dev/source":{},"f:atoll.dev/source-uid":{},
					"f:atoll.dev/adopted":{},"f:atoll.dev/created":{}}}}`),
		}},
	}}
	for _, edit := range edits {
		edit(object)
	}
	return object
}

// label and annotation set an entry, or remove it if the value is empty.
func label(key, value string) edit {
	return func(o *metav1.PartialObjectMetadata) { setOrDelete(o.Labels, key, value) }
}

func annotation(key, value string) edit {
	return func(o *metav1.PartialObjectMetadata) { setOrDelete(o.Annotations, key, value) }
}

func setOrDelete(m map[string]string, key, value string) {
	m[key] = value
	if value == "" {
		delete(m, key)
	}
}

var noLabel, noSource = label("atoll.dev/federation", ""), annotation("atoll.dev/source", "")

func neverApplied(o *metav1.PartialObjectMetadata) { o.ManagedFields = nil }
func terminating(o *metav1.PartialObjectMetadata)  { o.DeletionTimestamp = &metav1.Time{} }

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		name string
		live *metav1.PartialObjectMetadata
		// These are the action or the reason under each conflict policy.
		refusing, adopting string
	}{
		{"absent", nil, "create", "create"},
		{"in sync", applied(), "", ""},
		{"with a label of others", applied(label("mesh", "on")), "", ""},
		{"adopted earlier", applied(annotation("atoll.dev/adopted", "true")), "", ""},
		{"created by Atoll", applied(annotation("atoll.dev/created", "true")), "", ""},
		{"a label differs", applied(label("team", "b")), "update", "update"},
		{"a label is no longer desired", applied(label("dropped", "x")), "update", "update"},
		{"applied by an earlier source of this name", applied(annotation("atoll.dev/source-uid", "source-0")),
			"update", "update"},
		{"its field managers were cleared", applied(neverApplied), "update", "update"},
		{"the federation label was removed", applied(noLabel), "update", "update"},
		{"the source annotation was removed", applied(noSource), "update", "update"},
		{"the label and the annotation were removed", applied(noLabel, noSource), "Conflict", "adopt"},
		{"somebody copied the label", applied(noSource, neverApplied), "Conflict", "adopt"},
		{"another federation's", applied(label("atoll.dev/federation", "other")), "Conflict", "Conflict"},
		{"another source's", applied(annotation("atoll.dev/source", "FederatedNamespace/x")), "Conflict", "Conflict"},
		{"another source's, without its label", applied(noLabel, annotation("atoll.dev/source", "FederatedNamespace/x")),
			"Conflict", "Conflict"},
		{"an origin of copies", applied(noLabel, noSource, label("atoll.dev/copy", "true")), "Conflict", "Conflict"},
		{"terminating", applied(terminating), "Terminating", "Terminating"},
		{"terminating and unmanaged", applied(terminating, noLabel, noSource), "Terminating", "Terminating"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var live *observed
			if c.live != nil {
				live = observe(c.live)
			}
			for adopt, want := range map[bool]string{false: c.refusing, true: c.adopting} {
				owner := testOwner
				owner.Adopt = adopt
				desired := newBundle(t, owner, bundletest.Namespace("team", map[string]string{"team": "a"}))
				d := decide(owner, &desired.Objects[0], live)
				got := string(d.action)
				if d.problem != nil {
					got += d.problem.reason
				}
				if got != want {
					t.Errorf("with Adopt %t: got %q, want %q", adopt, got, want)
				}
			}
		})
	}
}

func TestDecideStale(t *testing.T) {
	created, adopted := annotation("atoll.dev/created", "true"), annotation("atoll.dev/adopted", "true")
	for _, c := range []struct {
		name, ref string
		live      *metav1.PartialObjectMetadata
		want      Action
	}{
		{"the source's own", "ConfigMap/it", applied(), Delete},
		{"adopted", "ConfigMap/it", applied(adopted), Delete},
		{"drifted", "ConfigMap/it", applied(label("team", "b")), Delete},
		{"absent", "ConfigMap/it", nil, noAction},
		{"terminating", "ConfigMap/it", applied(terminating), noAction},
		{"another federation's", "ConfigMap/it", applied(label("atoll.dev/federation", "other")), noAction},
		{"another source's", "ConfigMap/it", applied(annotation("atoll.dev/source", "FederatedNamespace/x")), noAction},
		{"an earlier source's of this name", "ConfigMap/it", applied(annotation("atoll.dev/source-uid", "source-0")), noAction},
		{"without the label", "ConfigMap/it", applied(noLabel), noAction},
		{"without the source", "ConfigMap/it", applied(noSource), noAction},
		{"without the source's UID", "ConfigMap/it", applied(annotation("atoll.dev/source-uid", "")), noAction},
		{"with annotations that Atoll didn't set", "ConfigMap/it", applied(neverApplied), noAction},
		{"an origin of copies", "Secret/it", applied(label("atoll.dev/copy", "true")), noAction},
		{"a PersistentVolumeClaim", "PersistentVolumeClaim/it", applied(), noAction},
		{"a created Namespace", "Namespace/team", applied(created), Delete},
		{"an adopted Namespace", "Namespace/team", applied(adopted), noAction},
		{"a Namespace with both annotations", "Namespace/team", applied(created, adopted), noAction},
		{"a Namespace with neither", "Namespace/team", applied(), noAction},
		{"the default ServiceAccount", "ServiceAccount/default", applied(), Release},
		{"another source's default ServiceAccount", "ServiceAccount/default", applied(noSource), noAction},
		{"another ServiceAccount", "ServiceAccount/it", applied(), Delete},
	} {
		t.Run(c.name, func(t *testing.T) {
			var live *observed
			if c.live != nil {
				live = observe(c.live)
			}
			if got := decideStale(testOwner, bundletest.Object(c.ref, "").Ref, live); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestConflictDetails(t *testing.T) {
	const other = "FederatedWorkload/team/web"
	desired := newBundle(t, testOwner, bundletest.ConfigMap("it")).Objects[0]
	for name, c := range map[string]struct {
		edits []edit
		want  v1alpha1.ProblemDetails
	}{
		"an unmanaged object": {[]edit{noLabel, noSource}, v1alpha1.ProblemDetails{Adoptable: true}},
		"another source's":    {[]edit{annotation("atoll.dev/source", other)}, v1alpha1.ProblemDetails{Owner: other}},
		"a copy that other sources share": {
			[]edit{annotation("atoll.dev/source", other), annotation("atoll.dev/shared-with", "FederatedWorkload/team/db=1")},
			v1alpha1.ProblemDetails{Owner: other},
		},
		"a source annotation that is too long and has control characters": {
			[]edit{annotation("atoll.dev/source", "a\n\x1b"+strings.Repeat("b", 400))},
			v1alpha1.ProblemDetails{Owner: "a " + strings.Repeat("b", 335) + "..."},
		},
		"another federation's": {edits: []edit{label("atoll.dev/federation", "other")}},
		"an origin of copies":  {edits: []edit{noLabel, noSource, label("atoll.dev/copy", "true")}},
	} {
		a := attempt{Request: Request{Bundle: &bundle.Bundle{}}}
		a.addDetailedProblem(desired.Ref, decide(testOwner, &desired, observe(applied(c.edits...))).problem)
		expect.Equal(t, name+": the reason", v1alpha1.ReasonConflict, a.report.Problems[0].Reason)
		expect.Equal(t, name, c.want, a.report.Problems[0].ProblemDetails)
	}
}
