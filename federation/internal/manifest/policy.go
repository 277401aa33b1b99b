package manifest

import (
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// spellOutDenial gives a NetworkPolicy an empty list of rules for each direction that it governs and has no
// rules for. To leave them out is the usual way to deny all, and what is left out is anybody's to set: a
// rule that someone added would open the policy, and be no drift.
func spellOutDenial(u *unstructured.Unstructured) {
	spec, _ := u.Object["spec"].(map[string]any)
	if spec == nil || u.GroupVersionKind().GroupKind() != networkPolicy {
		return
	}
	governed, _, _ := unstructured.NestedStringSlice(spec, "policyTypes") // a wrong type is reported elsewhere
	for _, direction := range []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress} {
		rules := strings.ToLower(string(direction))
		byDefault := len(governed) == 0 && direction == networkingv1.PolicyTypeIngress
		if spec[rules] == nil && (byDefault || slices.Contains(governed, string(direction))) {
			spec[rules] = []any{}
		}
	}
}
