package model

import (
	"testing"
	"time"
)

func TestRegistrationOutranks(t *testing.T) {
	older := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	younger := older.Add(time.Second)
	for name, test := range map[string]struct{ winner, loser Registration }{
		"the older, even against the primary": {
			winner: Registration{Name: "z", Created: older},
			loser:  Registration{Name: "a", Created: younger, Primary: true},
		},
		"in one second, the primary": {
			winner: Registration{Name: "z", Created: older, Primary: true},
			loser:  Registration{Name: "a", Created: older},
		},
		"in one second without a primary, the first name": {
			winner: Registration{Name: "a", Created: older},
			loser:  Registration{Name: "z", Created: older.In(time.FixedZone("", 3600))},
		},
		"in one second with two primaries, the first name": {
			winner: Registration{Name: "a", Created: older, Primary: true},
			loser:  Registration{Name: "z", Created: older, Primary: true},
		},
		"a younger Cluster, against an ID that is only announced": {
			winner: Registration{Name: "z", Created: younger},
			loser:  Registration{Name: "a", Created: older, Pull: true},
		},
		"an older Pull member that is pinned": {
			winner: Registration{Name: "z", Created: older, Pull: true, Pinned: true},
			loser:  Registration{Name: "a", Created: younger, Primary: true},
		},
		"an older Pull member that is the primary": {
			winner: Registration{Name: "z", Created: older, Pull: true, Primary: true},
			loser:  Registration{Name: "a", Created: younger},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !test.winner.Outranks(test.loser) || test.loser.Outranks(test.winner) {
				t.Errorf("%+v should outrank %+v, and not the reverse", test.winner, test.loser)
			}
		})
	}
}
