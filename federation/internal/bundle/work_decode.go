package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/jsondepth"
)

// ErrCopiesOutdated means that a Work's copies Secret doesn't have the revision that the Work names. The two are
// watched separately, so this normally passes.
var ErrCopiesOutdated = errors.New("the Secret beside the Work has another revision")

var knownScopes = []Scope{ScopeContents, ScopeNamespace, ScopeNamespaceAndPVCs, ScopeWorkload}

// FromWork decodes the bundle in a Work and its copies Secret, which may be nil, for the cluster with the given ID.
//
// It never returns part of a bundle, since whatever a bundle lacks is stale. Its errors quote nothing from a copy.
func FromWork(spec v1alpha1.WorkSpec, secret *corev1.Secret, federation, clusterID string) (*Bundle, error) {
	if err := CheckFeatures(spec.Features, Features); err != nil {
		return nil, err
	}
	if model.SourceRef(spec.Source).IsAddon() != (spec.Namespace == "") {
		return nil, errors.New("it must have a namespace, unless it is for an add-on")
	}
	header := Header{
		Owner: Owner{
			Federation: federation,
			Source:     model.SourceRef(spec.Source),
			SourceUID:  spec.SourceUID,
			Namespace:  spec.Namespace,
			Adopt:      spec.Adopt,
		},
		Release:           ptr.Deref(spec.Release, v1alpha1.WorkRelease{}),
		ExtraKinds:        DecodeKinds(spec.ExtraKinds),
		Protected:         decodeRefs(spec.Spared),
		Unresolved:        decodeRefs(spec.Lacking),
		Withheld:          decodeRefs(spec.Withheld),
		Prunes:            spec.Prunes,
		Transfers:         spec.Transfers,
		UnmanagedReplicas: spec.UnmanagedReplicas,
		Evicted:           spec.Evicted,
	}
	if removal := spec.Removal; removal != nil {
		if removal.ClusterID != clusterID {
			return nil, fmt.Errorf("its removal is for cluster %s, and this is cluster %s", removal.ClusterID, clusterID)
		}
		header.Removal = Scope(removal.Scope)
		header.RemovesClaims = removal.Claims
		header.UsedKinds = DecodeKinds(removal.UsedKinds)
		if !slices.Contains(knownScopes, header.Removal) {
			return nil, fmt.Errorf("the agent knows no removal of scope %q; upgrade it", removal.Scope)
		}
		return NewRemoval(header), nil
	}

	copies, err := decodeCopies(secret, spec.CopiesRevision)
	if err != nil {
		return nil, err
	}
	var objects []manifest.Object
	for i, encoded := range slices.Concat(spec.Manifests, copies) {
		if jsondepth.Exceeds(encoded.Raw, manifest.MaxDepth) {
			return nil, fmt.Errorf("its object %d %w", i+1, manifest.ErrTooDeep)
		}
		object, ok := decodeManifest(encoded.Raw)
		if !ok {
			return nil, fmt.Errorf("its object %d is not a manifest with an apiVersion, a kind and a name", i+1)
		}
		objects = append(objects, object)
	}
	return New(header, objects...)
}

// decodeCopies returns the manifests in a copies Secret. A Work that names no revision has no copies.
func decodeCopies(secret *corev1.Secret, revision string) ([]runtime.RawExtension, error) {
	if revision == "" {
		return nil, nil
	}
	if secret == nil || CopiesRevision(secret) != revision {
		return nil, ErrCopiesOutdated
	}
	var copies []runtime.RawExtension
	if json.Unmarshal(secret.Data[copiesKey], &copies) != nil {
		return nil, fmt.Errorf("the key %s of its Secret is not a list of manifests", copiesKey)
	}
	return copies, nil
}

// decodeManifest returns no error, because a decoder's error could quote the data of a copy.
func decodeManifest(raw []byte) (o manifest.Object, ok bool) {
	var meta metav1.PartialObjectMetadata
	if kjson.Unmarshal(raw, &meta) != nil || kjson.Unmarshal(raw, &o.Content) != nil {
		return o, false
	}
	delete(o.Content, "apiVersion")
	delete(o.Content, "kind")
	delete(o.Content, "metadata")
	kind := schema.FromAPIVersionAndKind(meta.APIVersion, meta.Kind)
	o.Ref = manifest.Ref{GroupKind: kind.GroupKind(), Namespace: meta.Namespace, Name: meta.Name}
	o.Version = kind.Version
	o.Labels = meta.Labels
	o.Annotations = meta.Annotations
	o.Origin = meta.Annotations[v1alpha1.AnnotationCopiedFrom]
	return o, o.Version != "" && o.Kind != "" && o.Name != ""
}

// DecodeKinds parses the kinds that a host has sent. It doesn't validate them, since the host may know more kinds.
func DecodeKinds(names []string) (kinds manifest.Kinds) {
	for _, name := range names {
		kinds = append(kinds, schema.ParseGroupKind(name))
	}
	return kinds
}

func decodeRefs(objects []v1alpha1.WorkObject) (refs []manifest.Ref) {
	for _, o := range objects {
		refs = append(refs, manifest.Ref{GroupKind: schema.ParseGroupKind(o.Kind), Namespace: o.Namespace, Name: o.Name})
	}
	return refs
}
