package model

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPrimaryFor(t *testing.T) {
	older := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	younger := older.Add(time.Second)
	for name, test := range map[string]struct{ winner, loser Registration }{
		"the holder, against an older Cluster with a pin": {
			winner: Registration{Name: "z", Created: younger, ClusterID: "id", Holder: true, Pull: true},
			loser:  Registration{Name: "a", Created: older, ClusterID: "id", Pin: "id"},
		},
		"the holder, although its pin is wrong": {
			winner: Registration{Name: "z", ClusterID: "id", Holder: true, Pin: "typo"},
			loser:  Registration{Name: "a", ClusterID: "other", Holder: true, Pin: "id"},
		},
		"a pin, before its Cluster has responded": {
			winner: Registration{Name: "z", Created: younger, Pin: "id", Pull: true},
			loser:  Registration{Name: "a", Created: older, ClusterID: "id"},
		},
		"a younger Push member, against an ID that is only announced": {
			winner: Registration{Name: "z", Created: younger, ClusterID: "id"},
			loser:  Registration{Name: "a", Created: older, ClusterID: "id", Pull: true},
		},
		"the older of two holders": {
			winner: Registration{Name: "z", Created: older, ClusterID: "id", Holder: true},
			loser:  Registration{Name: "a", Created: younger, ClusterID: "id", Holder: true},
		},
		"in one second, the first name": {
			winner: Registration{Name: "a", Created: older, ClusterID: "id"},
			loser:  Registration{Name: "z", Created: older.In(time.FixedZone("", 3600)), ClusterID: "id"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := []Registration{test.winner, test.loser}
			for _, r := range fleet {
				if got := r.PrimaryFor("id", slices.Values(fleet)); got != test.winner.Name {
					t.Errorf("the primary according to %s is %s, want %s", r.Name, got, test.winner.Name)
				}
			}
		})
	}
}

func TestIdentify(t *testing.T) {
	const here, there = "https://here", "https://there"
	var (
		holder    = Registration{Name: "m", ClusterID: "a", Address: here, Holder: true}
		upgraded  = Registration{Name: "m", ClusterID: "a", Holder: true}
		duplicate = Registration{Name: "m", ClusterID: "held", Address: here}
		fleet     = []Registration{{Name: "other", ClusterID: "held", Holder: true}, {Name: "new", Pin: "pinned"}}
	)
	pinned := func(id string) Registration {
		r := holder
		r.Pin = id
		return r
	}
	for name, test := range map[string]struct {
		r           Registration
		id, address string
		accepted    bool
		mismatch    string
	}{
		"a first ID":                       {Registration{Name: "m"}, "b", here, true, ""},
		"the same cluster has moved":       {holder, "a", there, true, ""},
		"rebuilt at the same address":      {holder, "b", here, true, ""},
		"another cluster elsewhere":        {holder, "b", there, false, "set spec.clusterID to b"},
		"no address was stored":            {upgraded, "b", here, false, "set spec.clusterID to b"},
		"no address is known":              {upgraded, "b", "", false, "set spec.clusterID to b"},
		"a held ID at the same address":    {holder, "held", here, false, "registered as other"},
		"a pinned ID at the same address":  {holder, "pinned", here, false, "registered as new"},
		"the pin refuses a rebuild":        {pinned("a"), "b", here, false, "pins a"},
		"a new pin accepts a new address":  {pinned("b"), "b", there, true, ""},
		"a duplicate waits for the holder": {duplicate, "b", here, false, ""},
		"a duplicate is corrected":         {duplicate, "b", there, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			accepted, mismatch := test.r.Identify(test.id, test.address, slices.Values(fleet))
			if accepted != test.accepted || (mismatch == "") != (test.mismatch == "") ||
				!strings.Contains(mismatch, test.mismatch) {
				t.Errorf("got %t and %q, want %t and %q", accepted, mismatch, test.accepted, test.mismatch)
			}
		})
	}
}
