package render

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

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
	for i, raw := range manifests {
		var object metav1.PartialObjectMetadata
		_ = json.Unmarshal(raw.Raw, &object) // it fills in the fields that it can
		refs[i] = manifest.Ref{GroupKind: object.GroupVersionKind().GroupKind(), Name: object.Name}
		if !manifest.IsClusterScoped(refs[i].GroupKind) {
			refs[i].Namespace = object.Namespace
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
