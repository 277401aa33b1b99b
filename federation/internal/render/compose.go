package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

const (
	// maxAnnotationBytes is half of what the API server allows. That leaves room for Atoll's ownership annotations, and for
	// those that others add.
	maxAnnotationBytes = 128 << 10

	// The schemas limit the size of each layer. These constants limit the sum of all layers.
	maxItems         = 250
	maxManifestBytes = 1 << 20
)

// Contents holds a source's merged layers, from which the objects for any member can be made.
type Contents struct {
	// namespace is empty for an add-on.
	namespace string
	layers    []*Layer
	// subject names the Contents in messages about its size.
	subject string
	// items holds the Namespace, and then the manifests and copies in the order of Ref.Compare. If profiles with placements
	// have an object, it can have several versions, and a member gets the last that applies to it.
	items []*item
	// inventory holds the sorted IDs of the items, except for the Namespace.
	inventory []string
	// size is the total size of the manifests in bytes.
	size int
	// overrides holds the overrides of all layers, in the order in which they are applied.
	overrides []resolvedOverride
	// rules holds the placements of the layers that have one.
	rules []*placement.Rule
	// variables holds the sorted names of the variables whose values Variant takes as arguments.
	variables []string
}

// Copy names a Secret or a ConfigMap on the host that members get a copy of.
type Copy struct {
	manifest.Ref
	// OriginNamespace is the namespace of the origin.
	OriginNamespace string
	// Entry says what asks for the copy, as in "spec.copies[0]" or "nsprofile baseline: spec.copies[0]".
	Entry string
}

// lookUp returns the copy's origin, or nil.
func (c Copy) lookUp(origins OriginLookup) *Origin {
	return origins(c.OriginNamespace, manifest.Ref{GroupKind: c.GroupKind, Name: c.Name})
}

// Compose merges layers for one namespace. A later label or annotation replaces an earlier one with the same key, and a
// later manifest or copy replaces an earlier one with the same kind and name.
//
// The overrides of all layers apply to the merged result, in order. Compose tries each of them whatever its placement, so
// that a typo is reported before any member matches it.
func Compose(namespace string, layers ...*Layer) (*Contents, error) {
	c := &Contents{namespace: namespace, layers: layers}
	var errs manifest.Errors
	merged := map[manifest.Ref][]*item{}
	for _, l := range layers {
		errs = append(errs, l.validateFor(namespace)...)
		c.subject = l.subject
		if l.rule != nil {
			c.rules = append(c.rules, l.rule)
		}
		for _, it := range l.items {
			if l.rule == nil {
				delete(merged, it.Ref)
			}
			merged[it.Ref] = append(merged[it.Ref], it)
		}
	}

	namespaceItem := &item{}
	namespaceItem.Manifest, _, _ = c.mergeMetadata(layers, manifest.Placeholder) // the layers were validated that way
	c.items = []*item{namespaceItem}
	for _, ref := range slices.SortedFunc(maps.Keys(merged), manifest.Ref.Compare) {
		c.items = append(c.items, merged[ref]...)
		c.inventory = append(c.inventory, merged[ref][0].id)
	}
	slices.Sort(c.inventory)
	for _, it := range c.items {
		c.size += it.Size
	}

	errs.AddFields(validateAnnotationSize(namespaceItem.Annotations, specPath))
	if len(merged) > maxItems {
		errs = append(errs, fmt.Errorf("%s has %d manifests and copies, and may have %d", c.subject, len(merged), maxItems))
	}
	if err := c.validateSize(c.size); err != nil {
		errs = append(errs, err)
	}
	// The override of an invalid object would only repeat that object's error.
	if len(errs) == 0 {
		errs = c.resolveOverrides(layers)
		errs = append(errs, c.collectVariables()...)
	}
	if len(errs) > 0 {
		return nil, errs.Err()
	}
	return c, nil
}

// mergeMetadata returns the Namespace with the labels and annotations of some layers. fromHost has the labels that only the
// host's Namespace has set.
func (c *Contents) mergeMetadata(
	layers []*Layer, lookup manifest.Lookup,
) (namespace manifest.Manifest, fromHost map[string]string, err error) {
	namespace.Ref = manifest.Ref{GroupKind: manifest.Namespace, Name: c.namespace}
	namespace.Version = corev1.SchemeGroupVersion.Version
	for _, l := range layers {
		metadata, err := l.metadata.Expand(lookup)
		if err != nil {
			return namespace, nil, fmt.Errorf("%sthe labels and annotations of the Namespace: %w", l.messagePrefix, err)
		}
		labels := metadata.Labels
		maps.DeleteFunc(fromHost, func(key, _ string) bool {
			_, isSet := labels[key]
			return isSet
		})
		if l.isFromHost {
			fromHost = maps.Clone(labels)
		}
		if l.onlyTightens {
			labels = maps.Clone(labels)
			maps.DeleteFunc(labels, func(key, value string) bool { return !isStricter(key, value, namespace.Labels[key]) })
		}
		namespace.Labels = mergeInto(namespace.Labels, labels)
		namespace.Annotations = mergeInto(namespace.Annotations, metadata.Annotations)
	}
	return namespace, fromHost, nil
}

// mergeInto copies the entries of src into dst, which may be nil, and returns dst.
func mergeInto(dst, src map[string]string) map[string]string {
	if dst == nil && len(src) > 0 {
		return maps.Clone(src)
	}
	maps.Copy(dst, src)
	return dst
}

// Inventory returns the sorted IDs of the manifests and the copies that any member can get.
func (c *Contents) Inventory() []string {
	return c.inventory
}

// Copies returns the copies in the order of Ref.Compare. Some members may get fewer.
func (c *Contents) Copies() []Copy {
	var copies []Copy
	for _, it := range c.items {
		if it.isCopy {
			copies = append(copies, c.copyOf(it))
		}
	}
	return copies
}

func (c *Contents) copyOf(it *item) Copy {
	return Copy{Ref: it.Ref, OriginNamespace: cmp.Or(it.WrittenNamespace, c.namespace), Entry: it.entry}
}

func (c *Contents) validateSize(size int) error {
	if size <= maxManifestBytes {
		return nil
	}
	return fmt.Errorf("%s has %d bytes of manifests, and may have %d MiB", c.subject, size, maxManifestBytes>>20)
}

func validateAnnotationSize(annotations map[string]string, parent *field.Path) field.ErrorList {
	size := 0
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	if size <= maxAnnotationBytes {
		return nil
	}
	return field.ErrorList{field.TooLong(parent.Child("annotations"), nil, maxAnnotationBytes)}
}

func validateNameLabel(labels map[string]string, namespace string, parent *field.Path) field.ErrorList {
	value, found := labels[corev1.LabelMetadataName]
	if !found || value == namespace {
		return nil
	}
	path := parent.Child("labels").Key(corev1.LabelMetadataName)
	return field.ErrorList{field.Invalid(path, value, "the API server sets this label to the namespace's name")}
}
