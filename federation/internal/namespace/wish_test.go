package namespace

import (
	"errors"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

type (
	spec    = v1alpha1.FederatedNamespaceSpec
	entries = map[string]string
)

var testKinds = manifest.Kinds{manifest.ConfigMap}

func newSource(s spec) *v1alpha1.FederatedNamespace {
	return &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: "team-a", UID: "uid-1", Generation: 3}, Spec: s}
}

func newProfile(version string, s v1alpha1.NamespaceProfileSpec) profile {
	object := &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: "base"}, Spec: s}
	return profile{version, func() (*baseline.Layer, error) { return baseline.OfProfile(object, testKinds) }}
}

func check[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mustWish(t *testing.T, source *v1alpha1.FederatedNamespace, profiles ...profile) *wish {
	t.Helper()
	w, fault := newWish(source, profiles, testKinds, "fed", "atoll-system")
	if fault != nil {
		t.Fatal(fault.Message)
	}
	return w
}

func TestWishNamesItsFault(t *testing.T) {
	badSelector := &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "env", Operator: "Is"}}}}
	badProfile := newProfile("p/1", v1alpha1.NamespaceProfileSpec{Labels: entries{"atoll.dev/a": "b"}})
	for name, test := range map[string]struct {
		spec         spec
		profiles     []profile
		ownNamespace string
		want         synced.Fault
	}{
		"the controller's namespace": {spec{}, nil, "team-a", synced.Fault{Reason: "Invalid", Message: "metadata.name: Forbidden: the controller's own namespace can't be federated"}},
		"an invalid placement": {spec{Placement: badSelector}, nil, "", synced.Fault{
			Reason: "Invalid", Message: `spec.placement.clusterSelector.matchExpressions[0].operator: Invalid value: "Is": not a valid selector operator`,
		}},
		"an invalid profile": {spec{Profiles: []string{"base"}}, []profile{badProfile}, "", synced.Fault{
			Reason: "Invalid", Message: "nsprofile base: spec.labels[atoll.dev/a]: Forbidden: keys under atoll.dev/ are Atoll's own",
		}},
		"a missing profile": {spec{Profiles: []string{"base", "tier"}}, []profile{newProfile("p/1", v1alpha1.NamespaceProfileSpec{}), {}}, "", synced.Fault{
			Reason: "MissingReference", Message: "spec.profiles[1]: there is no nsprofile tier; until it is created or no longer named, nothing changes in the members",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w, got := newWish(newSource(test.spec), test.profiles, testKinds, "fed", test.ownNamespace)
			check(t, "wish", nil, w)
			check(t, "fault", &test.want, got)
		})
	}
}

func TestBundleSparesOriginsAndMissingCopies(t *testing.T) {
	secret := func(name string) manifest.Ref { return manifest.Ref{GroupKind: manifest.Secret, Name: name} }
	far, near := manifest.Object{Ref: secret("far"), Origin: "platform/far"}, manifest.Object{Ref: secret("near"), Origin: "team-a/near"}
	namespace := manifest.Object{Ref: manifest.Ref{GroupKind: manifest.Namespace, Name: "team-a"}, Version: "v1", Labels: entries{"team": "a"}}
	onHost := map[string]*origins.Origin{"platform/far": {Copy: far}, "team-a/near": {Copy: near}, "platform/token": {Refusal: errors.New("it is a token")}}

	for name, test := range map[string]struct {
		owned, isHost bool
		objects       []manifest.Object
		spared        []manifest.Ref
	}{
		"another member":                {true, false, []manifest.Object{namespace, far, near}, nil},
		"the host":                      {false, true, []manifest.Object{namespace, far}, []manifest.Ref{secret("near")}},
		"the host, for a labelled name": {true, true, []manifest.Object{far}, []manifest.Ref{namespace.Ref, secret("near")}},
	} {
		t.Run(name, func(t *testing.T) {
			source := newSource(spec{Labels: entries{"team": "a"}, ConflictPolicy: "Adopt", Copies: []v1alpha1.Copy{
				{Kind: "Secret", Namespace: "platform", Name: "far"}, {Kind: "Secret", Namespace: "platform", Name: "gone"},
				{Kind: "Secret", Name: "near"}, {Kind: "Secret", Namespace: "platform", Name: "token"},
			}})
			if test.owned {
				source.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: "team-a", Controller: new(true)}}
			}
			cached, w := source.DeepCopy(), mustWish(t, source)
			w.refresh(func(namespace string, ref manifest.Ref) *origins.Origin { return onHost[namespace+"/"+ref.Name] })
			got, err := w.bundleFor(placement.Candidate{Name: "eu"}, test.isHost)
			check(t, "error", nil, err)

			owner := delivery.Owner{Federation: "fed", Source: "FederatedNamespace/team-a", SourceUID: "uid-1", Namespace: "team-a", Adopt: true}
			header := delivery.Header{Owner: owner, Basis: got.Basis, Spared: test.spared, Lacking: []manifest.Ref{secret("gone"), secret("token")}}
			want, err := delivery.NewBundle(header, test.objects...)
			check(t, "error", nil, err)
			check(t, "bundle", want, got)
			check(t, "fault", &synced.Fault{Reason: "Invalid", Message: "spec.copies[1]: the host has no Secret platform/gone with the label atoll.dev/copy=true, " +
				"so its copies stay as they are; spec.copies[3]: it is a token"}, w.unusableCopies())
			check(t, "the cached source", cached, source)
		})
	}
}

func TestMembersShareABundleUntilAnOriginChanges(t *testing.T) {
	w := mustWish(t, newSource(spec{
		Copies: []v1alpha1.Copy{{Kind: "Secret", Name: "regcred"}},
		Overrides: []v1alpha1.Override{{
			Placement: &v1alpha1.Placement{Regions: []string{"east"}},
			Patch:     &runtime.RawExtension{Raw: []byte(`{"metadata":{"labels":{"a":"b"}}}`)},
		}},
	}))
	bundle := func(origin *origins.Origin, member, region string) *delivery.Bundle {
		w.refresh(func(string, manifest.Ref) *origins.Origin { return origin })
		b, err := w.bundleFor(placement.Candidate{Name: member, Region: region}, false)
		check(t, "error", nil, err)
		return b
	}
	old, rotated := &origins.Origin{Version: "1"}, &origins.Origin{Version: "2"}
	first, references := bundle(old, "eu-1", "west"), w.references()
	check(t, "shared with a member like it", true, first == bundle(old, "eu-2", "west"))
	check(t, "shared with a member that an override selects", false, first == bundle(old, "us-1", "east"))
	check(t, "kept after a rotation", false, first == bundle(rotated, "eu-1", "west"))
	check(t, "the same references after a rotation", false, references == w.references())
}

func TestBasisFollowsTheSourceAndItsProfiles(t *testing.T) {
	source, base := newSource(spec{}), []profile{{version: "p/1"}}
	recreated, edited := source.DeepCopy(), source.DeepCopy()
	recreated.UID, edited.Generation = "uid-2", 4
	for name, other := range map[string]string{
		"a recreated source": basisOf(recreated, base),
		"an edited source":   basisOf(edited, base),
		"an edited profile":  basisOf(source, []profile{{version: "p/2"}}),
		"a missing profile":  basisOf(source, []profile{{}}),
	} {
		check(t, "the same basis with "+name, false, other == basisOf(source, base))
	}
}
