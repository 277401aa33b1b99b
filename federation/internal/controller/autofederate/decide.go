package autofederate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

const (
	// maxProfiles is the schema's limit on spec.profiles.
	maxProfiles = 16
	// maxQuoted is the most bytes of a bad profile name that a message repeats.
	maxQuoted = 80
)

// pair is the Namespace and the FederatedNamespace of one name. Either is nil if there is none.
type pair struct {
	namespace *corev1.Namespace
	source    *v1alpha1.FederatedNamespace
}

type action int

const (
	leave action = iota
	create
	update
	remove
)

// decision says what to do with a source. Only create and update have a wish.
type decision struct {
	action action
	wish   wish
}

// wish is the part of a source's spec that follows its Namespace.
type wish struct {
	labels, annotations map[string]string
	profiles            []string
}

// decide is pure. An error means that the Namespace holds bad input, and that its source stays as it is.
func (p policy) decide(objects pair) (decision, error) {
	namespace, source := objects.namespace, objects.source
	if source != nil && !ours(source, namespace) {
		return decision{}, nil
	}
	wanted, err := p.wants(namespace, source != nil)
	switch {
	case err != nil:
		return decision{}, err
	case !wanted && source != nil && !p.Paused && !source.Spec.Paused:
		return decision{action: remove}, nil
	case !wanted:
		return decision{}, nil
	}

	profiles, err := parseProfiles(namespace.Annotations[v1alpha1.AnnotationProfiles])
	if err != nil {
		return decision{}, fmt.Errorf("annotation %s: %w", v1alpha1.AnnotationProfiles, err)
	}
	w := wish{labels: p.Ignored.Filter(namespace.Labels), annotations: p.Ignored.Filter(namespace.Annotations), profiles: profiles}
	switch {
	case source == nil:
		return decision{action: create, wish: w}, nil
	case !w.metBy(&source.Spec):
		return decision{action: update, wish: w}, nil
	}
	return decision{}, nil
}

// ours reports whether the source may be written. The garbage collector deals with that of an earlier
// Namespace of the name, and with that of one which was deleted with --cascade=orphan.
func ours(source *v1alpha1.FederatedNamespace, namespace *corev1.Namespace) bool {
	if !Owns(source) || source.DeletionTimestamp != nil {
		return false
	}
	if namespace == nil {
		return true
	}
	orphaning := namespace.DeletionTimestamp != nil && slices.Contains(namespace.Finalizers, metav1.FinalizerOrphanDependents)
	return metav1.IsControlledBy(source, namespace) && !orphaning
}

func (w wish) metBy(spec *v1alpha1.FederatedNamespaceSpec) bool {
	return maps.Equal(w.labels, spec.Labels) && maps.Equal(w.annotations, spec.Annotations) && slices.Equal(w.profiles, spec.Profiles)
}

func parseProfiles(list string) (profiles []string, err error) {
	for entry := range strings.SplitSeq(list, ",") {
		name := strings.TrimSpace(entry)
		switch {
		case name == "":
			continue
		case len(validation.IsDNS1123Subdomain(name)) > 0:
			return nil, fmt.Errorf("%q can't be the name of a NamespaceProfile; give lower-case DNS names, separated by commas", text.Line(name, maxQuoted))
		case slices.Contains(profiles, name):
			return nil, fmt.Errorf("%q is given twice; name each profile once", name)
		case len(profiles) == maxProfiles:
			return nil, fmt.Errorf("more than %d profiles are given; merge or drop some", maxProfiles)
		}
		profiles = append(profiles, name)
	}
	return profiles, nil
}
