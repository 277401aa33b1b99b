package delivery

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

var testOwner = bundle.Owner{Federation: "fed", Source: "FederatedNamespace/team", SourceUID: "source-1"}

func mustBundle(t *testing.T, owner bundle.Owner, objects ...manifest.Object) *bundle.Bundle {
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
				"f:annotations":{"f:atoll.dev/source":{},"f:atoll.dev/source-uid":{},"f:atoll.dev/adopted":{},"f:atoll.dev/created":{}}}}`),
		}},
	}}
	for _, edit := range edits {
		edit(object)
	}
	return object
}

// label sets a label, or removes it if the value is empty. So does annotation.
func label(key, value string) edit {
	return func(o *metav1.PartialObjectMetadata) { setOrDelete(o.Labels, key, value) }
}

func annotation(key, value string) edit {
	return func(o *metav1.PartialObjectMetadata) { setOrDelete(o.Annotations, key, value) }
}

func setOrDelete(m map[string]string, key, value string) {
	if m[key] = value; value == "" {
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
		// Each is an action or a reason.
		refusing, adopting string
	}{
		{"absent", nil, "create", "create"},
		{"as wished", applied(), "", ""},
		{"with a label of others", applied(label("mesh", "on")), "", ""},
		{"adopted earlier", applied(annotation("atoll.dev/adopted", "true")), "", ""},
		{"created by Atoll", applied(annotation("atoll.dev/created", "true")), "", ""},
		{"a label differs", applied(label("team", "b")), "update", "update"},
		{"a label is no longer wished", applied(label("dropped", "x")), "update", "update"},
		{"applied by an earlier source of this name", applied(annotation("atoll.dev/source-uid", "source-0")), "update", "update"},
		{"its field managers were cleared", applied(neverApplied), "update", "update"},
		{"the federation label was removed", applied(noLabel), "update", "update"},
		{"the source annotation was removed", applied(noSource), "update", "update"},
		{"both marks were removed", applied(noLabel, noSource), "Conflict", "adopt"},
		{"somebody copied the label", applied(noSource, neverApplied), "Conflict", "adopt"},
		{"another federation's", applied(label("atoll.dev/federation", "other")), "Conflict", "Conflict"},
		{"another source's", applied(annotation("atoll.dev/source", "FederatedNamespace/x")), "Conflict", "Conflict"},
		{"another source's, less its label", applied(noLabel, annotation("atoll.dev/source", "FederatedNamespace/x")), "Conflict", "Conflict"},
		{"an origin of copies", applied(noLabel, noSource, label("atoll.dev/copy", "true")), "Conflict", "Conflict"},
		{"terminating", applied(terminating), "Terminating", "Terminating"},
		{"terminating and unmarked", applied(terminating, noLabel, noSource), "Terminating", "Terminating"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var live *observed
			if c.live != nil {
				live = observe(c.live)
			}
			for adopt, want := range map[bool]string{false: c.refusing, true: c.adopting} {
				owner := testOwner
				owner.Adopt = adopt
				desired := mustBundle(t, owner, namespaceObject("team", map[string]string{"team": "a"}))
				if d := decide(owner, &desired.Objects[0], live); string(d.action)+d.reason != want {
					t.Errorf("with Adopt %t: got %+v, want %q", adopt, d, want)
				}
			}
		})
	}
}

func TestDecideUnwished(t *testing.T) {
	created, adopted := annotation("atoll.dev/created", "true"), annotation("atoll.dev/adopted", "true")
	for _, c := range []struct {
		name, ref string
		live      *metav1.PartialObjectMetadata
		want      action
	}{
		{"the source's own", "ConfigMap/it", applied(), remove},
		{"adopted", "ConfigMap/it", applied(adopted), remove},
		{"drifted", "ConfigMap/it", applied(label("team", "b")), remove},
		{"absent", "ConfigMap/it", nil, leave},
		{"terminating", "ConfigMap/it", applied(terminating), leave},
		{"another federation's", "ConfigMap/it", applied(label("atoll.dev/federation", "other")), leave},
		{"another source's", "ConfigMap/it", applied(annotation("atoll.dev/source", "FederatedNamespace/x")), leave},
		{"an earlier source's of this name", "ConfigMap/it", applied(annotation("atoll.dev/source-uid", "source-0")), leave},
		{"without the label", "ConfigMap/it", applied(noLabel), leave},
		{"without the source", "ConfigMap/it", applied(noSource), leave},
		{"without the source's UID", "ConfigMap/it", applied(annotation("atoll.dev/source-uid", "")), leave},
		{"with marks that Atoll didn't set", "ConfigMap/it", applied(neverApplied), leave},
		{"an origin of copies", "Secret/it", applied(label("atoll.dev/copy", "true")), leave},
		{"a claim", "PersistentVolumeClaim/it", applied(), leave},
		{"a created Namespace", "Namespace/team", applied(created), remove},
		{"an adopted Namespace", "Namespace/team", applied(adopted), leave},
		{"a Namespace with both marks", "Namespace/team", applied(created, adopted), leave},
		{"a Namespace with neither", "Namespace/team", applied(), leave},
		{"the default account", "ServiceAccount/default", applied(), release},
		{"another source's default account", "ServiceAccount/default", applied(noSource), leave},
		{"another account", "ServiceAccount/it", applied(), remove},
	} {
		t.Run(c.name, func(t *testing.T) {
			var live *observed
			if c.live != nil {
				live = observe(c.live)
			}
			if got := decideUnwished(testOwner, object(c.ref, "").Ref, live); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestNewBundleLeavesItsInputAlone(t *testing.T) {
	labels := map[string]string{"team": "a"}
	mustBundle(t, testOwner, namespaceObject("team", labels))
	if len(labels) != 1 {
		t.Errorf("the caller's labels became %v", labels)
	}
}

func TestContentDigestIsSalted(t *testing.T) {
	object, other := namespaceObject("team", nil), testOwner
	object.Content, other.SourceUID = map[string]any{"data": "same"}, "source-2"
	a, b := mustBundle(t, testOwner, object).Objects[0].Annotations[bundle.AnnotationDigest], mustBundle(t, other, object).Objects[0].Annotations[bundle.AnnotationDigest]
	if a == "" || a == b {
		t.Errorf("two sources have the digests %q and %q", a, b)
	}
}
