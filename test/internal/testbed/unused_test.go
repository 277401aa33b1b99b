package testbed

import (
	"fmt"
	"strings"
	"testing"
)

func TestSignsOfUse(t *testing.T) {
	host := inventory{name: "host", id: "1", namespaces: stockNamespaces}
	for name, c := range map[string]struct {
		member inventory
		want   string
	}{
		"a new cluster":      {inventory{id: "2", namespaces: []string{"default", "kube-system"}}, "<nil>"},
		"one cluster twice":  {inventory{id: "1"}, "eu is the same cluster as host"},
		"a federation":       {inventory{id: "2", servesAtoll: true}, "eu has Atoll's CRDs"},
		"a team's namespace": {inventory{id: "2", namespaces: []string{"default", "shop"}}, "eu has the namespace shop"},
		"a pod":              {inventory{id: "2", pods: 1}, "eu has pods in the namespace default"},
	} {
		c.member.name = "eu"
		if got := fmt.Sprint(signsOfUse([]inventory{host, c.member})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestHalfAProviderIsRefused(t *testing.T) {
	t.Setenv(KubeconfigVariable, "kubeconfig")
	t.Setenv(ControlVariable, "")
	if _, err := Open(t.Context()); err == nil || !strings.Contains(err.Error(), ControlVariable) {
		t.Errorf("got %v, want an error that names %s", err, ControlVariable)
	}
}
