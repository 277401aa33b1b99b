package federate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/shortway"
)

type spec = v1alpha1.FederatedNamespaceSpec

// extend returns the spec of an existing source with what wish adds to it: labels, annotations, profiles at
// the end, and Adopt. What wish leaves unset stays. Any other difference is an error.
func extend(source *v1alpha1.FederatedNamespace, wish spec) (spec, error) {
	have := source.Spec
	var clashes []string
	clash := func(format string, args ...any) { clashes = append(clashes, fmt.Sprintf(format, args...)) }
	merge := func(noun string, have, wish map[string]string) map[string]string {
		if len(wish) == 0 {
			return have
		}
		for _, key := range slices.Sorted(maps.Keys(wish)) {
			if value, set := have[key]; set && value != wish[key] {
				clash("the %s %s=%s", noun, key, value)
			}
		}
		return labels.Merge(have, wish)
	}

	extended := have
	extended.Labels, extended.Annotations = merge("label", have.Labels, wish.Labels), merge("annotation", have.Annotations, wish.Annotations)
	extended.ConflictPolicy = cmp.Or(wish.ConflictPolicy, have.ConflictPolicy)
	if len(wish.Profiles) >= len(have.Profiles) && slices.Equal(wish.Profiles[:len(have.Profiles)], have.Profiles) {
		extended.Profiles = wish.Profiles
	} else if wish.Profiles != nil {
		clash("the profiles %s", strings.Join(have.Profiles, ","))
	}
	if wish.Placement != nil && !samePlacement(have.Placement, wish.Placement) {
		clash("another placement")
	}
	if cmp.Or(wish.DeletionPolicy, have.DeletionPolicy) != have.DeletionPolicy {
		clash("deletionPolicy: %s", have.DeletionPolicy)
	}
	if cmp.Or(wish.DeselectPolicy, have.DeselectPolicy) != have.DeselectPolicy {
		clash("deselectPolicy: %s", have.DeselectPolicy)
	}
	if clashes != nil {
		return have, fmt.Errorf("it exists with %s, and federate only adds", strings.Join(clashes, " and "))
	}
	return extended, checkOwner(source, extended)
}

var errShortWay = errors.New("its labels, annotations and profiles follow the host's Namespace of that name, so set them there")

// checkOwner refuses what the controller would undo.
func checkOwner(source *v1alpha1.FederatedNamespace, extended spec) error {
	if extended.ConflictPolicy = source.Spec.ConflictPolicy; shortway.Owns(source) && !equality.Semantic.DeepEqual(extended, source.Spec) {
		return errShortWay
	}
	return nil
}

// samePlacement ignores the order of lists.
func samePlacement(have, wish *v1alpha1.Placement) bool {
	same := func(a, b []string) bool { return sets.New(a...).Equal(sets.New(b...)) }
	return have != nil && same(have.ClusterNames, wish.ClusterNames) && same(have.Regions, wish.Regions) &&
		metav1.FormatLabelSelector(have.ClusterSelector) == metav1.FormatLabelSelector(wish.ClusterSelector)
}
