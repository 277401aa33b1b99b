package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// This file decides which profiles a generated FederatedNamespace has, and keeps those that a tenant chose from changing
// what an administrator set.

const (
	// maxProfiles is the schema's limit on spec.profiles.
	maxProfiles = 16
	// maxQuotedName is how many bytes of an invalid profile name a message repeats.
	maxQuotedName = 80
)

// ProfileLookup returns the NamespaceProfile with a name, or nil if there is none.
type ProfileLookup func(name string) *v1alpha1.NamespaceProfile

func (lookup ProfileLookup) isSelfService(name string) bool {
	profile := lookup(name)
	return profile != nil && profile.Spec.SelfService
}

// orderProfiles returns a source's profiles with those that its Namespace controls first.
func orderProfiles(source *v1alpha1.FederatedNamespace, lookup ProfileLookup) []string {
	requested, _ := recordedRequests(source)
	chosen := slices.DeleteFunc(slices.Clone(source.Spec.Profiles), func(name string) bool {
		return !slices.Contains(requested, name) || !lookup.isSelfService(name)
	})
	return slices.Concat(chosen, without(source.Spec.Profiles, chosen))
}

// requestProfiles changes a generated source's profiles as its Namespace requests, and returns what it refused.
//
// The Namespace controls a profile only if that is self-service, and no administrator has put it on the source. Those
// profiles come first, so that they replace nothing of the others, which keep their order.
func requestProfiles(source *v1alpha1.FederatedNamespace, requested []string, lookup ProfileLookup) error {
	earlier, recorded := recordedRequests(source)
	if !recorded {
		earlier = requested
	}

	var fixed, granted, notRemoved []string
	for _, name := range source.Spec.Profiles {
		switch {
		case !slices.Contains(earlier, name):
			fixed = append(fixed, name)
		case !lookup.isSelfService(name):
			fixed = append(fixed, name)
			granted = append(granted, name)
			if !slices.Contains(requested, name) {
				notRemoved = append(notRemoved, name)
			}
		}
	}
	var chosen, notAdded []string
	for _, name := range without(requested, fixed) {
		if lookup.isSelfService(name) {
			chosen = append(chosen, name)
		} else {
			notAdded = append(notAdded, name)
		}
	}
	if len(notAdded) > 0 {
		// A refused name may be a typo of a profile that is in use, so none is removed.
		chosen = append(chosen, without(source.Spec.Profiles, slices.Concat(chosen, fixed))...)
	}
	if len(chosen)+len(fixed) > maxProfiles {
		return annotationError(fmt.Errorf("with those that it can't remove, there would be more than %d profiles; drop some",
			maxProfiles))
	}

	source.Spec.Profiles = slices.Concat(chosen, fixed)
	if recorded || len(source.Spec.Profiles) > 0 {
		recordRequests(source, slices.Concat(chosen, granted))
	}
	return refusal(notAdded, notRemoved)
}

// refusal has the same text whether a profile is missing or not self-service, because its reader may not list profiles.
func refusal(notAdded, notRemoved []string) error {
	var actions []string
	if len(notAdded) > 0 {
		actions = append(actions, "add "+text.List(notAdded))
	}
	if len(notRemoved) > 0 {
		actions = append(actions, "remove "+text.List(notRemoved))
	}
	if len(actions) == 0 {
		return nil
	}
	return annotationError(errors.New("it can't " + strings.Join(actions, ", or ") + ", because it changes only " +
		"NamespaceProfiles that exist and have spec.selfService: true; " +
		"correct it, or ask an administrator, who can add any profile with atollctl federate --profile"))
}

// AssignProfiles gives a generated source profiles that its Namespace can't remove, after those that it has.
func AssignProfiles(source *v1alpha1.FederatedNamespace, names []string) {
	requested, recorded := recordedRequests(source)
	if recorded {
		recordRequests(source, without(requested, names))
	}
	kept := slices.DeleteFunc(source.Spec.Profiles, func(name string) bool {
		return slices.Contains(requested, name) && slices.Contains(names, name)
	})
	source.Spec.Profiles = slices.Concat(kept, without(names, kept))
}

// overridesAdministrator reports whether an override would change an object or a label that a later layer sets, unless
// that layer is self-service. Overrides apply after the merge, so the order of the layers alone doesn't prevent that.
func (c *Contents) overridesAdministrator(o *override, target *item, later []*Layer) bool {
	return slices.ContainsFunc(later, func(l *Layer) bool {
		if l.selfService {
			return false
		}
		if target.GroupKind != manifest.Namespace {
			return slices.ContainsFunc(l.items, func(it *item) bool { return it.Ref == target.Ref })
		}
		// An override may repeat a value only if that is the same in every member.
		namespace := target.Manifest
		if len(o.change.Variables) > 0 || slices.ContainsFunc(later, (*Layer).hasLabelsThatDiffer) {
			namespace = withUnknownValues(namespace, l.metadata.Labels)
		}
		changed, err := c.apply(o, &namespace, manifest.Placeholder)
		for key := range l.metadata.Labels {
			if err != nil || changed.Labels[key] != namespace.Labels[key] {
				return true
			}
		}
		return false
	})
}

func (l *Layer) hasLabelsThatDiffer() bool {
	return len(l.metadata.Labels) > 0 && (l.rule != nil || len(l.metadata.Variables) > 0)
}

func recordedRequests(source *v1alpha1.FederatedNamespace) (names []string, recorded bool) {
	list, recorded := source.Annotations[v1alpha1.AnnotationRequestedProfiles]
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }), recorded
}

func recordRequests(source *v1alpha1.FederatedNamespace, names []string) {
	metav1.SetMetaDataAnnotation(&source.ObjectMeta, v1alpha1.AnnotationRequestedProfiles, strings.Join(names, ","))
}

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}

func annotationError(err error) error {
	return fmt.Errorf("annotation %s: %w", v1alpha1.AnnotationProfiles, err)
}

func parseProfiles(list string) ([]string, error) {
	var profiles []string
	for entry := range strings.SplitSeq(list, ",") {
		name := strings.TrimSpace(entry)
		switch {
		case name == "":
			continue
		case len(validation.IsDNS1123Subdomain(name)) > 0:
			return nil, fmt.Errorf("%q can't be the name of a NamespaceProfile; give lower-case DNS names, separated by commas",
				text.Line(name, maxQuotedName))
		case slices.Contains(profiles, name):
			return nil, fmt.Errorf("%q is given twice; name each profile once", name)
		case len(profiles) == maxProfiles:
			return nil, fmt.Errorf("more than %d profiles are given; merge or drop some", maxProfiles)
		}
		profiles = append(profiles, name)
	}
	return profiles, nil
}
