package fair

import (
	"strings"
	"testing"
)

func TestCut(t *testing.T) {
	for items, want := range map[string]string{
		"a1 a2":             "a1 a2",
		"a1 a2 a3 a4":       "a1 a2 a3",
		"a1 a2 a3 b1 b2":    "a1 a2 b1",
		"a1 a2 b1 c1 d1 e1": "a1 b1 c1",
	} {
		if got := strings.Join(Cut(strings.Fields(items), 3, func(item string) byte { return item[0] }), " "); got != want {
			t.Errorf("%s is cut to %s, want %s", items, got, want)
		}
	}
}
