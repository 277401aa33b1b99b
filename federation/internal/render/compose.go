package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Contents is what a namespace holds, in every member.
type Contents struct {
	namespace string
	whole     string
	// items holds the Namespace, and then the manifests and copies in the order of Ref.Compare.
	items []*item
	// size is the number of bytes that the manifests take.
	size  int
	steps []step
}

// Copy names a host object to keep in the namespace.
type Copy struct {
	manifest.Ref
	// Namespace is the host namespace that holds it.
	Namespace string
	// Entry says who asked for it: "spec.copies[0]", or "nsprofile baseline: spec.copies[0]".
	Entry string
}

// Compose merges layers into the baseline of a namespace. A later key replaces an earlier one, and so does
// a later manifest or copy of the same kind and name. The overrides of all layers apply to the result, in
// order. Each is tried here, whatever its placement, so that a typo shows before a member matches it.
func Compose(namespace string, layers ...*Layer) (*Contents, error) {
	var faults manifest.Errors
	self := &item{}
	self.Ref, self.Version = manifest.Ref{GroupKind: manifest.Namespace, Name: namespace}, corev1.SchemeGroupVersion.Version
	merged := map[manifest.Ref]*item{}
	var whole string
	for _, l := range layers {
		whole, faults = l.whole, append(faults, l.checkFor(namespace)...)
		self.Labels, self.Annotations = overlay(self.Labels, l.labels), overlay(self.Annotations, l.annotations)
		for _, it := range l.items {
			merged[it.Ref] = it
		}
	}

	b := &Contents{namespace: namespace, whole: whole, items: slices.AppendSeq([]*item{self}, maps.Values(merged))}
	slices.SortFunc(b.items, func(x, y *item) int { return x.Compare(y.Ref) })
	for _, it := range b.items {
		b.size += it.Size
	}
	faults.AddFields(validateAnnotationSize(self.Annotations, specPath))
	if len(merged) > maxItems {
		faults = append(faults, fmt.Errorf("%s has %d manifests and copies, and may have %d", whole, len(merged), maxItems))
	}
	if err := b.checkSize(b.size); err != nil {
		faults = append(faults, err)
	}
	// An override of a faulty object would be blamed for that fault too.
	if len(faults) == 0 {
		faults = b.addSteps(layers)
	}
	if len(faults) > 0 {
		return nil, faults.Err()
	}
	return b, nil
}

// checkFor finds what makes the layer unfit for one namespace, though it may suit another.
func (l *Layer) checkFor(namespace string) (faults manifest.Errors) {
	for _, err := range validateNameLabel(l.labels, namespace, specPath) {
		faults = append(faults, fmt.Errorf("%s%w", l.prefix, err))
	}
	for _, it := range l.items {
		if it.isCopy {
			continue
		}
		if err := it.CheckNamespace(namespace); err != nil {
			faults = append(faults, manifest.EntryError(it.entry, it.Ref, err))
		}
	}
	return faults
}

// overlay copies top into base, which may be nil, and returns base.
func overlay(base, top map[string]string) map[string]string {
	if base == nil && len(top) > 0 {
		return maps.Clone(top)
	}
	maps.Copy(base, top)
	return base
}

// Copies returns the namespace's copies in the order of Ref.Compare. They are the same for every member.
func (b *Contents) Copies() []Copy {
	var copies []Copy
	for _, it := range b.items {
		if it.isCopy {
			copies = append(copies, Copy{Ref: it.Ref, Namespace: cmp.Or(it.Namespace, b.namespace), Entry: it.entry})
		}
	}
	return copies
}
