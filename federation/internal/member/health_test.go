package member

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

func TestHealthObserve(t *testing.T) {
	// A letter represents a condition. x, y and z differ only in their message.
	conditions := map[rune]Condition{
		'+': up,
		'?': unknown,
		'x': down,
		'y': FalseCondition("Unreachable", "no route to host"),
		'z': FalseCondition("Unreachable", "connection reset"),
		'c': FalseCondition("InvalidCredentials", "the Secret is missing"),
	}
	letters := map[Condition]rune{}
	for letter, v := range conditions {
		letters[v] = letter
	}
	long := strings.Repeat("+", 1000)
	for name, test := range map[string]struct {
		from             Health
		failure, success int
		probes, want     string
	}{
		"the third failure flips, and none before": {
			from: Health{Ready: up}, failure: 3, success: 1, probes: "xxxx", want: "++xx",
		},
		"a long-healthy member has the same threshold": {
			from: Health{Ready: up}, failure: 3, success: 1, probes: long + "xxx", want: long + "++x",
		},
		"a threshold of one flips at once": {
			from: Health{Ready: up}, failure: 1, success: 1, probes: "x+x", want: "x+x",
		},
		"a pass resets the count": {
			from: Health{Ready: up}, failure: 3, success: 1, probes: "xx+xx+xxx", want: "++++++++x",
		},
		"alternating results leave a member Ready": {
			from: Health{Ready: up}, failure: 2, success: 2, probes: "x+x+x+", want: "++++++",
		},
		"alternating results leave a member down": {
			from: Health{Ready: down}, failure: 2, success: 2, probes: "+x+x+x", want: "xxxxxx",
		},
		"credential errors count like other failures": {
			from: Health{Ready: up}, failure: 3, success: 1, probes: "cc+xyc", want: "+++++c",
		},
		"one pass is enough by default": {
			from: Health{Ready: down}, failure: 3, success: 1, probes: "x+", want: "x+",
		},
		"the success threshold counts passes in a row": {
			from: Health{Ready: down}, failure: 3, success: 3, probes: "++x+++", want: "xxxxx+",
		},
		"a recovered member gets the whole count again": {
			from: Health{Ready: up}, failure: 3, success: 2, probes: "xxx++xxx", want: "++xx+++x",
		},
		"a new member shows its first failure at once": {
			from: Health{Ready: unknown}, failure: 3, success: 1, probes: "x", want: "x",
		},
		"a new member needs the success threshold": {
			from: Health{Ready: unknown}, failure: 3, success: 2, probes: "++", want: "?+",
		},
		"a new reason shows the third time": {
			from: Health{Ready: down}, failure: 3, success: 1, probes: "ccc", want: "xxc",
		},
		"alternating causes change nothing": {
			from: Health{Ready: down}, failure: 3, success: 1, probes: "cxccxcy", want: "xxxxxxx",
		},
		"a message that keeps changing is not shown": {
			from: Health{Ready: down}, failure: 3, success: 1, probes: "yzyzyz", want: "xxxxxx",
		},
		"a message that repeats three times is shown": {
			from: Health{Ready: down}, failure: 3, success: 1, probes: "yyy", want: "xxy",
		},
		"new credentials show their message at once": {
			from: Health{Ready: down, Reconfigured: true}, failure: 3, success: 1, probes: "yz", want: "yy",
		},
		"new credentials don't skip the threshold": {
			from: Health{Ready: up, Reconfigured: true}, failure: 3, success: 1, probes: "ccc", want: "++c",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := &config.Config{ClusterFailureThreshold: test.failure, ClusterSuccessThreshold: test.success}
			h := test.from
			var got []rune
			for _, probe := range test.probes {
				h = h.Observe(conditions[probe], cfg)
				got = append(got, letters[h.Ready])
			}
			check(t, "Ready after each probe", test.want, string(got))
		})
	}
}
