package render

import "k8s.io/apimachinery/pkg/runtime"

// ListedObjects returns the IDs of manifests that have not been validated, as far as they can be read.
func ListedObjects(manifests []runtime.RawExtension) []string {
	ids := make([]string, len(manifests))
	for i, ref := range refsOf(manifests) {
		ids[i] = ref.ID()
	}
	return ids
}
