package render

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// ListedObjects returns the IDs of a source's manifests that have not been validated, as far as they can be read.
func ListedObjects(source model.SourceRef, manifests []runtime.RawExtension) []string {
	ids := make([]string, len(manifests))
	for i, ref := range refReaderFor(source)(manifests) {
		ids[i] = ref.ID()
	}
	return ids
}

// refReader is refsOf or addonRefsOf.
type refReader func([]runtime.RawExtension) []manifest.Ref

func refReaderFor(source model.SourceRef) refReader {
	if source.IsAddon() {
		return addonRefsOf
	}
	return refsOf
}

// addonRefsOf returns the Ref of each of an add-on's manifests, as far as it can be read.
func addonRefsOf(manifests []runtime.RawExtension) []manifest.Ref {
	refs := make([]manifest.Ref, len(manifests))
	clusterScoped := map[schema.GroupKind]bool{}
	for i, raw := range manifests {
		var object metav1.PartialObjectMetadata
		_ = json.Unmarshal(raw.Raw, &object) // it fills in the fields that it can
		refs[i] = manifest.Ref{GroupKind: object.GroupVersionKind().GroupKind(), Namespace: object.Namespace, Name: object.Name}
		if refs[i].GroupKind == manifest.CRD {
			definition := manifest.Object{Ref: refs[i]}
			_ = json.Unmarshal(raw.Raw, &definition.Content) // what can't be read defines no kind
			kind, namespaced := definition.DefinedKind()
			clusterScoped[kind] = !namespaced
		}
	}
	for i, ref := range refs {
		if clusterScoped[ref.GroupKind] || manifest.IsClusterScoped(ref.GroupKind) {
			refs[i].Namespace = ""
		}
	}
	return refs
}

// refsOf is addonRefsOf for the manifests of any other source, or of a profile.
func refsOf(manifests []runtime.RawExtension) []manifest.Ref {
	refs := addonRefsOf(manifests)
	for i := range refs {
		refs[i].Namespace = ""
	}
	return refs
}
