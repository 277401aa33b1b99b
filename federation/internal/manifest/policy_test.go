package manifest

import "testing"

func TestPolicyKeepsDenyingWhatItLeavesOut(t *testing.T) {
	for written, want := range map[string]string{
		"{podSelector: {}}":       "{podSelector: {}, ingress: []}",
		"{policyTypes: [Egress]}": "{policyTypes: [Egress], egress: []}",
		"{policyTypes: [Ingress, Egress], ingress: , egress: [{}]}": "{policyTypes: [Ingress, Egress], ingress: [], egress: [{}]}",
		"{ingress: [{}]}": "{ingress: [{}]}",
	} {
		m := mustParse(t, "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: deny}\nspec: "+written)
		check(t, written, fieldsOf(t, "spec: "+want), m.Content)
	}
}
