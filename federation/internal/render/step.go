package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// step is an override whose target has been found.
type step struct {
	*override
	// index is the target's place in Baseline.items.
	index int
}

// addSteps finds the target of each override, and tries the override on it. Which earlier overrides hold
// beside it depends on the member, so it is enough that it suits the target as merged, or as one of them
// left it.
func (b *Contents) addSteps(layers []*Layer) (faults manifest.Errors) {
	states := map[int][]*manifest.Manifest{}
	for _, l := range layers {
		for _, o := range l.overrides {
			index, err := b.findTarget(o)
			if err != nil {
				faults = append(faults, manifest.EntryError(o.entry, o.writtenTarget(), err))
				continue
			}
			if states[index] == nil {
				states[index] = []*manifest.Manifest{&b.items[index].Manifest}
			}
			// Newest first, so that changes pile up. If none suits, the error is about the target as merged.
			var changed *manifest.Manifest
			for _, state := range slices.Backward(states[index]) {
				if changed, err = b.apply(o, state); err == nil {
					break
				}
			}
			if err != nil {
				faults = append(faults, manifest.EntryError(o.entry, b.items[index].Ref, err))
				continue
			}
			states[index] = append(states[index], changed)
			b.steps = append(b.steps, step{override: o, index: index})
		}
	}
	return faults
}

// findTarget returns the index in b.items of o's target. A bare Kind is of any group, so a core kind that
// shares its name is told apart by its empty group: "Service.".
func (b *Contents) findTarget(o *override) (int, error) {
	if o.target == nil {
		return 0, nil
	}
	want, anyGroup := o.writtenTarget(), !strings.Contains(o.target.Kind, ".")
	var index int
	var matches []string
	for i, it := range b.items {
		if it.Name == want.Name && it.Kind == want.Kind && (anyGroup || it.Group == want.Group) {
			index, matches = i, append(matches, it.Kind+"."+it.Group)
		}
	}
	switch {
	case len(matches) == 0 && want.GroupKind == manifest.Namespace:
		return 0, errors.New("the target is another namespace; leave it out to change this one")
	case len(matches) == 0:
		return 0, fmt.Errorf("no manifest has the kind %q and the name %q", o.target.Kind, o.target.Name)
	case len(matches) > 1:
		return 0, fmt.Errorf("the target is ambiguous; write its kind as one of %q", matches)
	case b.items[index].isCopy:
		return 0, fmt.Errorf("the target is a copy (%s), which can't be overridden", b.items[index].entry)
	}
	return index, nil
}

// apply returns what o makes of m, which it leaves as it is.
func (b *Contents) apply(o *override, m *manifest.Manifest) (*manifest.Manifest, error) {
	changed, err := o.change.Apply(&m.Object, b.namespace)
	if err != nil {
		return nil, err
	}
	if changed.GroupKind != manifest.Namespace {
		return &changed, nil
	}
	// The Namespace has limits of its own, and doesn't count as a manifest.
	changed.Size = 0
	var faults manifest.Errors
	faults.AddFields(validateNameLabel(changed.Labels, b.namespace, field.NewPath("metadata")))
	faults.AddFields(validateAnnotationSize(changed.Annotations, field.NewPath("metadata")))
	return &changed, faults.Err()
}
