package manifest

import (
	"maps"
	"testing"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestFilter(t *testing.T) {
	for name, test := range map[string]struct {
		ignored  Ignored
		in, want entries
	}{
		"nothing": {DefaultIgnored, nil, nil},
		"a team's own keys": {
			DefaultIgnored,
			entries{"team": "a", "app.kubernetes.io/name": "web", "myatoll.dev/a": ""},
			entries{"team": "a", "app.kubernetes.io/name": "web", "myatoll.dev/a": ""},
		},
		"the bookkeeping of tools": {
			DefaultIgnored,
			entries{"team": "a", "meta.helm.sh/release-name": "x", "app.kubernetes.io/managed-by": "Helm", "argocd.argoproj.io/tracking-id": "x"},
			entries{"team": "a"},
		},
		"prefixes of one's own": {Ignored{"corp/"}, entries{"corp/a": "", "helm.sh/chart": "x"}, entries{"helm.sh/chart": "x"}},
		"what never leaves the host": {
			nil,
			entries{"atoll.dev/copy": "true", "Atoll.dev/a": "", "kubernetes.io/metadata.name": "a", "kubectl.kubernetes.io/last-applied-configuration": "{}"},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := maps.Clone(test.in)
			expect.Equal(t, "kept", test.want, test.ignored.Filter(in))
			expect.Equal(t, "the input", test.in, in)
		})
	}
}
