package namespace

import "testing"

func TestCauseOfASync(t *testing.T) {
	for name, test := range map[string]struct {
		// seen is the generation that this process last saw, and observed the status's. The source is at 3.
		seen, observed int64
		want           cause
	}{
		"a new source":                        {0, 0, edited},
		"a source that was reported on":       {0, 3, resumed},
		"a source edited while nobody looked": {0, 2, resumed},
		"an edit":                             {2, 2, edited},
		"the same generation":                 {3, 2, unchanged},
	} {
		t.Run(name, func(t *testing.T) {
			source, r := newSource(spec{}), rendering{generation: test.seen}
			source.Status.ObservedGeneration = test.observed
			r.see(source)
			check(t, "cause", test.want, r.why)
		})
	}
}
