package federate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

type spec = v1alpha1.FederatedNamespaceSpec

// compare returns an error that says how an existing source differs from wish, and how to change it. What wish
// leaves unset is no difference, and neither is the conflict policy.
func compare(source *v1alpha1.FederatedNamespace, wish spec, program string) error {
	have := source.Spec
	differences := slices.Concat(comparePairs("label", have.Labels, wish.Labels), comparePairs("annotation", have.Annotations, wish.Annotations))
	differ := func(format string, args ...any) { differences = append(differences, fmt.Sprintf(format, args...)) }
	named := slices.DeleteFunc(slices.Clone(have.Profiles), func(name string) bool { return !slices.Contains(wish.Profiles, name) })
	if !slices.Equal(named, wish.Profiles) {
		differ("its profiles are %s, not %s", cmp.Or(strings.Join(have.Profiles, ","), "none"), strings.Join(wish.Profiles, ","))
	}
	// The controller would undo an edit of these.
	if differences != nil && render.IsAutoFederated(source) {
		return fmt.Errorf("%s; its labels, annotations and profiles follow the host's Namespace of that name, so set them there", strings.Join(differences, "; "))
	}
	if wish.Placement != nil && describe(have.Placement) != describe(wish.Placement) {
		differ("it is placed in %s, not in %s", describe(have.Placement), describe(wish.Placement))
	}
	if cmp.Or(wish.DeletionPolicy, have.DeletionPolicy) != have.DeletionPolicy {
		differ("its deletionPolicy is %s, not %s", have.DeletionPolicy, wish.DeletionPolicy)
	}
	if cmp.Or(wish.DeselectPolicy, have.DeselectPolicy) != have.DeselectPolicy {
		differ("its deselectPolicy is %s, not %s", have.DeselectPolicy, wish.DeselectPolicy)
	}
	if differences == nil {
		return nil
	}
	// kubectl apply would take no field out of an object that it has never applied.
	return fmt.Errorf(`it exists, and was not changed: %[1]s
To change it, export it, edit the file, check it and replace it:
  kubectl get fedns %[2]s -o yaml > %[2]s.yaml
  %[3]s plan --replace -f %[2]s.yaml
  kubectl replace -f %[2]s.yaml`, strings.Join(differences, "; "), source.Name, program)
}

func comparePairs(noun string, have, wish map[string]string) (differences []string) {
	for _, key := range slices.Sorted(maps.Keys(wish)) {
		if value, set := have[key]; !set {
			differences = append(differences, fmt.Sprintf("it has no %s %s", noun, key))
		} else if value != wish[key] {
			differences = append(differences, fmt.Sprintf("its %s %s is %q, not %q", noun, key, value, wish[key]))
		}
	}
	return differences
}

// describe says the same of placements that differ only in the order of their lists.
func describe(p *v1alpha1.Placement) string {
	p = cmp.Or(p, &v1alpha1.Placement{})
	var parts []string
	if p.ClusterNames != nil {
		parts = append(parts, "named "+strings.Join(sets.List(sets.New(p.ClusterNames...)), ","))
	}
	if p.Regions != nil {
		parts = append(parts, "of "+strings.Join(sets.List(sets.New(p.Regions...)), ","))
	}
	if s := p.ClusterSelector; s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0 {
		parts = append(parts, "matching "+metav1.FormatLabelSelector(s))
	}
	if parts == nil {
		return "every member"
	}
	return "the members " + strings.Join(parts, " and ")
}
