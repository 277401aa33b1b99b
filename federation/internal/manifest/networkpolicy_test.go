package manifest

import (
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestNetworkPolicyDefaultsBecomeExplicit(t *testing.T) {
	for written, want := range map[string]string{
		"":                          "{podSelector: {}, policyTypes: [Ingress], ingress: []}",
		"{policyTypes: [Egress]}":   "{podSelector: {}, policyTypes: [Egress], egress: []}",
		"{ingress: , egress: [{}]}": "{podSelector: {}, policyTypes: [Ingress, Egress], ingress: [], egress: [{}]}",
		"{podSelector: {matchLabels: {a: b}}, ingress: [{}], egress: []}": "{podSelector: {matchLabels: {a: b}}, policyTypes: [Ingress], ingress: [{}], egress: []}",
	} {
		text := "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: deny}\nspec: " + written
		m := mustParse(t, text)
		expect.Equal(t, written, fieldsOf(t, "spec: "+want), m.WithExplicitDefaults().Content)
		expect.Equal(t, "the manifest afterwards", mustParse(t, text), m)
	}
}
