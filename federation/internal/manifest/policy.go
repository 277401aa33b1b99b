package manifest

import (
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
)

// SpelledOut returns a NetworkPolicy with what it means by leaving fields out, and any other object as it
// is. To leave rules out is the usual way to deny all, and what is left out is anybody's to set: someone
// could open the policy, and it would be no drift. Overrides must come first, since rules imply directions.
func (o Object) SpelledOut() Object {
	if o.GroupKind != networkPolicy {
		return o
	}
	written, _ := o.Content["spec"].(map[string]any)
	spec := map[string]any{"podSelector": map[string]any{}}
	maps.Copy(spec, written)

	const ingress, egress = string(networkingv1.PolicyTypeIngress), string(networkingv1.PolicyTypeEgress)
	governed, _ := spec["policyTypes"].([]any)
	if len(governed) == 0 {
		governed = []any{ingress}
		if rules, _ := spec["egress"].([]any); len(rules) > 0 {
			governed = append(governed, egress)
		}
		spec["policyTypes"] = governed
	}
	for _, direction := range []string{ingress, egress} {
		if rules := strings.ToLower(direction); spec[rules] == nil && slices.Contains(governed, any(direction)) {
			spec[rules] = []any{}
		}
	}
	o.Content = map[string]any{"spec": spec}
	return o
}
