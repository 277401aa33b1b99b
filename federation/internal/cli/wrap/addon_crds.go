package wrap

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// The CRDs of an add-on that is too large are divided into numbered parts, and each part is an add-on. A CRD changes its part
// only if that overflows, so a new release moves few CRDs, even if wrap knows nothing of the last one.

// labelPartOf has the name of the main add-on, on the add-ons for its CRDs.
const labelPartOf = "app.kubernetes.io/part-of"

// hashBits is how many bits of a hash can divide CRDs.
const hashBits = 62

// definition is the manifest of a CRD.
type definition struct {
	name string
	raw  runtime.RawExtension
}

// distribute gives the manifests to the main add-on, and its CRDs to further add-ons if that is too large or the file has
// such add-ons. It returns them in the order in which to apply them.
func distribute(
	r *result, main *v1alpha1.FederatedAddon, objects []manifest.Object, file *sourceFile,
) ([]*v1alpha1.FederatedAddon, error) {
	saved, err := savedParts(main.Name, file)
	if err != nil {
		return nil, err
	}
	all := encodeManifests(objects)
	main.Spec.Manifests = all
	if len(saved) == 0 && fits(all, len(main.Spec.Copies)) {
		return []*v1alpha1.FederatedAddon{main}, nil
	}

	savedNumbers := map[string]int{}
	for _, number := range slices.Sorted(maps.Keys(saved)) {
		for _, ref := range manifestRefs(saved[number]) {
			savedNumbers[ref.Name] = number
		}
	}
	parts := map[int][]definition{}
	main.Spec.Manifests = nil
	for i, o := range objects {
		if o.GroupKind == manifest.CRD {
			number := savedNumbers[o.Name]
			parts[number] = append(parts[number], definition{name: o.Name, raw: all[i]})
		} else {
			main.Spec.Manifests = append(main.Spec.Manifests, all[i])
		}
	}
	if !fits(main.Spec.Manifests, len(main.Spec.Copies)) {
		return nil, fmt.Errorf("apart from CustomResourceDefinitions, there are %d objects with %d KiB of manifests, and an "+
			"add-on may have %d objects and %d KiB; split the input into several add-ons, or label large ConfigMaps %s=true "+
			"to have them copied", len(main.Spec.Manifests)+len(main.Spec.Copies), sizeOf(main.Spec.Manifests)>>10,
			maxAddonObjects, manifest.MaxAddonBytes>>10, v1alpha1.LabelCopy)
	}
	for _, number := range slices.Sorted(maps.Keys(parts)) {
		splitPart(parts, number)
	}
	earlier := []*v1alpha1.FederatedAddon{main}
	for _, number := range slices.Sorted(maps.Keys(saved)) {
		earlier = append(earlier, saved[number])
	}
	addons, err := addonsOf(r, main, parts, saved, file)
	if err != nil {
		return nil, err
	}
	return addons, checkOverrides(earlier, addons)
}

// checkOverrides fails if one of the earlier add-ons has an override for a CRD that another add-on gets.
func checkOverrides(earlier, addons []*v1alpha1.FederatedAddon) error {
	owners := map[manifest.Ref]string{}
	for _, addon := range addons {
		for _, ref := range manifestRefs(addon) {
			owners[ref] = addon.Name
		}
	}
	for _, addon := range earlier {
		for i, o := range addon.Spec.Overrides {
			if o.Target == nil || schema.ParseGroupKind(o.Target.Kind).Kind != manifest.CRD.Kind {
				continue
			}
			target := manifest.Ref{GroupKind: manifest.CRD, Name: o.Target.Name}
			owner := owners[target]
			if owner != "" && owner != addon.Name {
				return fmt.Errorf("spec.overrides[%d] of the add-on %s is for %s, which now belongs in the add-on %s; "+
					"remove the override, run wrap again, and add it to %[4]s before you apply the file", i, addon.Name, target, owner)
			}
		}
	}
	return nil
}

// addonsOf returns an add-on for each part, followed by the main one. If that has no manifest, it takes the first part.
func addonsOf(
	r *result, main *v1alpha1.FederatedAddon, parts map[int][]definition, saved map[int]*v1alpha1.FederatedAddon, file *sourceFile,
) (addons []*v1alpha1.FederatedAddon, err error) {
	var names []string
	for _, number := range slices.Sorted(maps.Keys(parts)) {
		if len(main.Spec.Manifests) == 0 {
			main.Spec.Manifests = manifestsOf(parts[number])
			continue
		}
		addon := saved[number]
		delete(saved, number)
		if addon == nil {
			addon, err = newPartAddon(main, number, file)
			if err != nil {
				return nil, err
			}
		}
		addon.Spec.Manifests = manifestsOf(parts[number])
		addons = append(addons, addon)
		names = append(names, addon.Name)
	}
	if len(names) > 0 {
		r.notes = append(r.notes, "because of the limits of an add-on, CustomResourceDefinitions are in "+text.List(names))
	}
	for _, number := range slices.Sorted(maps.Keys(saved)) {
		r.obsolete = append(r.obsolete, saved[number].Name)
		r.warnings = append(r.warnings, fmt.Sprintf("the add-on %s has no CustomResourceDefinition left, and was removed from "+
			"the file; delete it on the host too", saved[number].Name))
	}
	return append(addons, main), nil
}

// splitPart moves CRDs out of a part until it fits. Each step takes the next bit of their names' hashes, and moves those that
// have it to the part whose number has that bit too. It never empties a part.
func splitPart(parts map[int][]definition, number int) {
	for bit := bits.Len(uint(number)); bit < hashBits && !fits(manifestsOf(parts[number]), 0); bit++ {
		var kept, moved []definition
		for _, d := range parts[number] {
			hash := sha256.Sum256([]byte(d.name))
			if binary.BigEndian.Uint64(hash[:])>>bit&1 == 0 {
				kept = append(kept, d)
			} else {
				moved = append(moved, d)
			}
		}
		if len(kept) == 0 || len(moved) == 0 {
			continue
		}
		other := number | 1<<bit
		parts[number] = kept
		parts[other] = append(parts[other], moved...)
		splitPart(parts, other)
	}
}

// manifestsOf returns the manifests in the order of their names.
func manifestsOf(part []definition) (manifests []runtime.RawExtension) {
	byName := func(a, b definition) int { return strings.Compare(a.name, b.name) }
	for _, d := range slices.SortedFunc(slices.Values(part), byName) {
		manifests = append(manifests, d.raw)
	}
	return manifests
}

// fits reports whether an add-on can have the manifests, besides a number of copies.
func fits(manifests []runtime.RawExtension, copies int) bool {
	return len(manifests)+copies <= maxAddonObjects && sizeOf(manifests) <= manifest.MaxAddonBytes
}

func sizeOf(manifests []runtime.RawExtension) (size int) {
	for _, m := range manifests {
		size += len(m.Raw)
	}
	return size
}

func partName(main string, number int) string {
	if number == 0 {
		return main + "-crds"
	}
	return main + "-crds-" + strconv.Itoa(number)
}

// newPartAddon returns an add-on without manifests that goes to the same members as the main one, in the same way.
func newPartAddon(main *v1alpha1.FederatedAddon, number int, file *sourceFile) (*v1alpha1.FederatedAddon, error) {
	name := partName(main.Name, number)
	switch {
	case len(name) > maxName:
		return nil, fmt.Errorf("the CustomResourceDefinitions need the add-on %s, whose name has more than %d characters; "+
			"choose a shorter name", name, maxName)
	case file != nil && file.has(name):
		return nil, fmt.Errorf("the CustomResourceDefinitions need the add-on %s, but %s has another of that name; "+
			"rename it, or label it %s=%s to have its manifests replaced", name, file.path, labelPartOf, main.Name)
	}
	addon := &v1alpha1.FederatedAddon{
		TypeMeta:   main.TypeMeta,
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{labelPartOf: main.Name}},
		Spec:       main.Spec,
	}
	addon.Spec.Copies = nil
	addon.Spec.Overrides = nil
	addon.Spec.RestartedAt = nil
	return addon, nil
}

// savedParts returns the file's add-ons for the CRDs of the main add-on, by their numbers. file may be nil.
func savedParts(main string, file *sourceFile) (map[int]*v1alpha1.FederatedAddon, error) {
	parts := map[int]*v1alpha1.FederatedAddon{}
	if file == nil {
		return parts, nil
	}
	for _, o := range file.objects {
		number, _ := strconv.Atoi(strings.TrimPrefix(o.GetName(), partName(main, 0)+"-")) // the first part has no number
		if o.GetKind() != addonKind.apiName || o.GetName() != partName(main, number) || o.GetLabels()[labelPartOf] != main {
			continue
		}
		parts[number] = &v1alpha1.FederatedAddon{}
		if err := file.decode(o.GetName(), "", parts[number]); err != nil {
			return nil, err
		}
	}
	return parts, nil
}
