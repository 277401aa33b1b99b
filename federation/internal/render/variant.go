package render

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// Variant is all about a member that its objects depend on: which overrides and profiles apply to it, and the values of the
// variables. Members with the same Variant get the same objects. A Variant is valid only for the Contents that returned it,
// except for the zero Variant, in which no override applies and variables have placeholders.
//
// It has one byte for each override and for each layer with a placement, and then a line for each variable, which is empty if
// the value is missing. It is hashed into status.placementDigest.
type Variant string

const (
	skipped = '0'
	applied = '1'
)

// Variant returns a member's Variant. namespaceLabels matters only for a workload, and is that of its namespace's bundle in
// the member. It allocates nothing if all members get the same.
func (c *Contents) Variant(member model.Member, namespaceLabels map[string]string) Variant {
	v := make([]byte, 0, len(c.overrides)+len(c.rules))
	add := func(applies bool) {
		if applies {
			v = append(v, applied)
		} else {
			v = append(v, skipped)
		}
	}
	for _, o := range c.overrides {
		add(o.appliesTo(member))
	}
	for _, rule := range c.rules {
		add(rule.Matches(member))
	}
	for _, name := range c.variables {
		v = append(v, '\n')
		if value, found := valueOf(name, member, namespaceLabels); found {
			v = strconv.AppendQuote(v, value[:min(len(value), manifest.MaxValueBytes+1)])
		}
	}
	return Variant(v)
}

func (v Variant) applies(index int) bool {
	return index < len(v) && v[index] == applied
}

// hasLayer reports whether a variant has the layer with a placement, which may be nil.
func (c *Contents) hasLayer(v Variant, rule *placement.Rule) bool {
	return rule == nil || v.applies(len(c.overrides)+slices.Index(c.rules, rule))
}

// Rendered is what the members of one Variant get. Its maps must not be modified.
type Rendered struct {
	// Objects holds the Namespace, and then the manifests in the order of Ref.Compare.
	Objects []manifest.Object
	Copies  []Copy
	// Withheld are the objects that an override omits, or that are of a layer for other members. Another layer may have them too.
	Withheld []manifest.Ref
	// NamespaceLabels are the labels of the Namespace that variables may read.
	NamespaceLabels map[string]string
	// Values holds the variables that the objects use, by the way they are written.
	Values map[string]string
}

// Render returns a variant's objects.
//
// It fails if overrides that Compose accepted one by one don't work together, or make the manifests too large. The error
// names the override. It fails with a MemberError if a variable has no usable value.
func (c *Contents) Render(v Variant) (Rendered, error) {
	rendered, err := c.render(v)
	withPlaceholders, _, hasValues := strings.Cut(string(v), "\n")
	if err == nil || !hasValues || IsMemberError(err) {
		return rendered, err
	}
	// If the same overrides work with placeholders, the member's values are the cause.
	if _, otherErr := c.render(Variant(withPlaceholders)); otherErr == nil {
		err = MemberError{err}
	}
	return Rendered{}, err
}

func (c *Contents) render(v Variant) (Rendered, error) {
	r := &variantRenderer{Contents: c, variant: v, size: c.size}
	layers := slices.DeleteFunc(slices.Clone(c.layers), func(l *Layer) bool { return !c.hasLayer(v, l.rule) })
	merged, fromHost, err := c.mergeMetadata(layers, r.lookup)
	if err != nil {
		return Rendered{}, MemberError{err}
	}
	if errs := validateAnnotationSize(merged.Annotations, specPath); len(errs) > 0 {
		return Rendered{}, MemberError{errs[0]}
	}
	namespace, err := r.override(&merged)
	if err != nil {
		return Rendered{}, err
	}
	r.Objects = append(make([]manifest.Object, 0, len(c.items)), namespace.Object)
	r.NamespaceLabels = namespace.Labels
	if len(fromHost) > 0 {
		// A label that an override sets counts, even if the host's Namespace has the same value.
		withoutHost, err := r.override(new(withUnknownValues(merged, fromHost)))
		if err != nil {
			return Rendered{}, err
		}
		r.NamespaceLabels = withoutHost.Labels
		maps.DeleteFunc(r.NamespaceLabels, func(_, value string) bool { return value == unknownValue })
	}

	items := make([]*item, 0, len(c.items))
	for _, it := range c.items[1:] {
		if r.gets(it) {
			items = append(items, it)
		} else {
			r.Withheld = append(r.Withheld, it.Ref)
		}
	}
	for i, it := range items {
		if isHidden := i+1 < len(items) && items[i+1].Ref == it.Ref; isHidden {
			continue
		}
		if err := r.add(it); err != nil {
			return Rendered{}, err
		}
	}
	manifest.MergeRepeatedItems(r.Objects)
	return r.Rendered, nil
}

// variantRenderer holds the state of one call of Render.
type variantRenderer struct {
	*Contents
	Rendered
	variant Variant
	// size is that of the manifests, with the changes so far.
	size int
}

// gets reports whether the variant has an item's layer, and no override omits it.
func (r *variantRenderer) gets(it *item) bool {
	for i, o := range r.overrides {
		if o.omit && o.ref == it.Ref && r.variant.applies(i) {
			return false
		}
	}
	return r.hasLayer(r.variant, it.rule)
}

func (r *variantRenderer) add(it *item) error {
	if it.isCopy {
		r.Rendered.Copies = append(r.Rendered.Copies, r.copyOf(it))
		return nil
	}
	m, err := it.Expand(r.lookup)
	if err == nil {
		err = r.grow(m.Size - it.Size)
	}
	if err != nil {
		return MemberError{manifest.EntryError(it.entry, it.Ref, err)}
	}
	m, err = r.override(m)
	if err != nil {
		return err
	}
	r.Objects = append(r.Objects, m.WithExplicitDefaults().WithoutInjectedFields())
	return nil
}

// override applies the variant's overrides to one object.
func (r *variantRenderer) override(m *manifest.Manifest) (*manifest.Manifest, error) {
	for i, o := range r.overrides {
		if o.ref != m.Ref || !r.variant.applies(i) {
			continue
		}
		changed, err := r.apply(o.override, m, r.lookup)
		if err == nil {
			err = r.grow(changed.Size - m.Size)
		}
		if err != nil && len(o.change.Variables) > 0 {
			return nil, MemberError{manifest.EntryError(o.entry, m.Ref, err)}
		}
		if err != nil {
			return nil, manifest.EntryError(o.entry, m.Ref, err)
		}
		m = changed
	}
	return m, nil
}

func (r *variantRenderer) grow(bytes int) error {
	r.size += bytes
	return r.validateSize(r.size)
}

// trimVariants empties a cache that has many more variants than there are members, as it gets if a value keeps changing.
func trimVariants[K comparable, V any](cache map[K]V, members int) {
	const spare = 16
	if len(cache) > 3*members+spare {
		clear(cache)
	}
}
