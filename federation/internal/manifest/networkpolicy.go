package manifest

import (
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
)

// WithExplicitDefaults returns a NetworkPolicy with its omitted fields made explicit, and any other object unchanged.
//
// A policy usually denies all traffic by omitting its rules. Atoll would not own the omitted fields, so someone could
// add a rule in a member without causing drift. Call SpelledOut after applying overrides, because the default of
// policyTypes depends on the rules.
func (o Object) WithExplicitDefaults() Object {
	if o.GroupKind != networkPolicy {
		return o
	}
	original, _ := o.Content["spec"].(map[string]any)
	spec := map[string]any{"podSelector": map[string]any{}}
	maps.Copy(spec, original)

	const ingress, egress = string(networkingv1.PolicyTypeIngress), string(networkingv1.PolicyTypeEgress)
	policyTypes, _ := spec["policyTypes"].([]any)
	if len(policyTypes) == 0 {
		policyTypes = []any{ingress}
		if rules, _ := spec["egress"].([]any); len(rules) > 0 {
			policyTypes = append(policyTypes, egress)
		}
		spec["policyTypes"] = policyTypes
	}
	for _, direction := range []string{ingress, egress} {
		if rules := strings.ToLower(direction); spec[rules] == nil && slices.Contains(policyTypes, any(direction)) {
			spec[rules] = []any{}
		}
	}
	o.Content = map[string]any{"spec": spec}
	return o
}
