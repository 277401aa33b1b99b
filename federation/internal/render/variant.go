package render

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Variant says which of a baseline's overrides hold in a member. Members of one variant get the same
// objects. It means nothing to another baseline, except that in the zero Variant no override holds.
type Variant string

// A Variant has one of these for each step.
const (
	skipped = '0'
	holds   = '1'
)

// Variant returns c's variant. It allocates nothing if the baseline has no overrides.
func (b *Contents) Variant(c model.Member) Variant {
	v := make([]byte, len(b.steps))
	for i, s := range b.steps {
		v[i] = skipped
		if s.holdsIn(c) {
			v[i] = holds
		}
	}
	return Variant(v)
}

// Objects returns a variant's Namespace, and then its manifests in the order of Ref.Compare. The slice is
// the caller's, but the maps in it are shared. It fails, naming the override, if overrides that Compose
// accepted one by one don't work together, or make the manifests too large.
func (b *Contents) Objects(v Variant) ([]manifest.Object, error) {
	current := make([]*manifest.Manifest, len(b.items))
	for i, it := range b.items {
		current[i] = &it.Manifest
	}
	size := b.size
	for i, s := range b.steps {
		if i >= len(v) || v[i] != holds {
			continue
		}
		target := current[s.index]
		changed, err := b.apply(s.override, target)
		if err == nil {
			size += changed.Size - target.Size
			err = b.checkSize(size)
		}
		if err != nil {
			return nil, manifest.EntryError(s.entry, target.Ref, err)
		}
		current[s.index] = changed
	}

	objects := make([]manifest.Object, 0, len(current))
	for i, m := range current {
		if !b.items[i].isCopy {
			objects = append(objects, m.SpelledOut())
		}
	}
	return objects, nil
}

// UnusedOverrides returns, in order, the entries of the overrides whose placement selects none of members.
func (b *Contents) UnusedOverrides(members []model.Member) []string {
	var entries []string
	for _, s := range b.steps {
		if s.rule != nil && !slices.ContainsFunc(members, s.holdsIn) {
			entries = append(entries, s.entry)
		}
	}
	return entries
}
