package render

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// WorkloadLayer checks a workload's manifests, copies and overrides. It refuses those that reach beyond the
// workload's own objects. Composed, it is the only layer, and its Namespace is a blank that is not to be applied.
func WorkloadLayer(w *v1alpha1.FederatedWorkload, kinds manifest.Kinds) (*Layer, error) {
	var faults manifest.Errors
	for i, c := range w.Spec.Copies {
		if c.Namespace != "" && c.Namespace != w.Namespace {
			path := specPath.Child("copies").Index(i).Child("namespace")
			faults = append(faults, field.Invalid(path, c.Namespace, fmt.Sprintf("a workload copies only from its own namespace, %s", w.Namespace)))
		}
	}
	for i, o := range w.Spec.Overrides {
		if o.Target == nil || (&override{target: o.Target}).writtenTarget().GroupKind == manifest.Namespace {
			entry := specPath.Child("overrides").Index(i).String()
			faults = append(faults, manifest.EntryError(entry, manifest.Ref{}, errors.New("a workload can't change the Namespace; name one of its manifests as the target")))
		}
	}
	spec := &v1alpha1.NamespaceProfileSpec{Manifests: w.Spec.Manifests, Copies: w.Spec.Copies, Overrides: w.Spec.Overrides}
	l, err := newLayer("", spec, manifest.Parser{Kinds: kinds, Flag: "--workload-kinds"})
	if err != nil {
		faults = append(faults, err)
	}
	if len(faults) > 0 {
		return nil, faults.Err()
	}
	l.whole = "the workload"
	return l, nil
}
