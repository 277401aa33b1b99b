package cluster

import (
	"strings"
	"testing"
)

func TestObserve(t *testing.T) {
	// A letter stands for a verdict. x, y and z differ only in their message.
	verdicts := map[rune]verdict{
		'+': up,
		'?': unknown,
		'x': down,
		'y': {"False", "Unreachable", "no route to host"},
		'z': {"False", "Unreachable", "connection reset"},
		'c': {"False", "InvalidCredentials", "the Secret is missing"},
	}
	letters := map[verdict]rune{}
	for letter, v := range verdicts {
		letters[v] = letter
	}
	long := strings.Repeat("+", 1000)
	for name, test := range map[string]struct {
		from         health
		thresholds   Thresholds
		probes, want string
	}{
		"the third failure flips, and none before":      {health{verdict: up}, Thresholds{3, 1}, "xxxx", "++xx"},
		"a long-healthy member has no more or less":     {health{verdict: up}, Thresholds{3, 1}, long + "xxx", long + "++x"},
		"a threshold of one flips at once":              {health{verdict: up}, Thresholds{1, 1}, "x+x", "x+x"},
		"a pass starts the count anew":                  {health{verdict: up}, Thresholds{3, 1}, "xx+xx+xxx", "++++++++x"},
		"alternating results leave a member Ready":      {health{verdict: up}, Thresholds{2, 2}, "x+x+x+", "++++++"},
		"alternating results leave a member down":       {health{verdict: down}, Thresholds{2, 2}, "+x+x+x", "xxxxxx"},
		"credential errors count like other failures":   {health{verdict: up}, Thresholds{3, 1}, "cc+xyc", "+++++c"},
		"one pass is enough by default":                 {health{verdict: down}, Thresholds{3, 1}, "x+", "x+"},
		"the success threshold counts passes in a row":  {health{verdict: down}, Thresholds{3, 3}, "++x+++", "xxxxx+"},
		"a recovered member gets the whole count again": {health{verdict: up}, Thresholds{3, 2}, "xxx++xxx", "++xx+++x"},
		"a new member shows its first failure at once":  {health{verdict: unknown}, Thresholds{3, 1}, "x", "x"},
		"a new member needs the success threshold":      {health{verdict: unknown}, Thresholds{3, 2}, "++", "?+"},
		"a new reason shows the third time":             {health{verdict: down}, Thresholds{3, 1}, "ccc", "xxc"},
		"failing in turns changes nothing":              {health{verdict: down}, Thresholds{3, 1}, "cxccxcy", "xxxxxxx"},
		"a message that keeps changing is not taken":    {health{verdict: down}, Thresholds{3, 1}, "yzyzyz", "xxxxxx"},
		"a message that is heard three times is":        {health{verdict: down}, Thresholds{3, 1}, "yyy", "xxy"},
		"new credentials show their message at once":    {health{verdict: down, reconfigured: true}, Thresholds{3, 1}, "yz", "yy"},
		"new credentials don't skip the threshold":      {health{verdict: up, reconfigured: true}, Thresholds{3, 1}, "ccc", "++c"},
	} {
		t.Run(name, func(t *testing.T) {
			h := test.from
			var got []rune
			for _, probe := range test.probes {
				h = h.observe(verdicts[probe], test.thresholds)
				got = append(got, letters[h.verdict])
			}
			check(t, "the verdict after each probe", test.want, string(got))
		})
	}
}
