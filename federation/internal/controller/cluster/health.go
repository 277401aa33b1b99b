package cluster

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Thresholds say how many probes in a row it takes to change Ready.
type Thresholds struct {
	Failure, Success int
}

// causeRepeats is how many probes in a row must give a new cause of failure before it replaces the one
// shown. A member that fails in turns, or with a timestamp in its message, must not cause a write a probe.
const causeRepeats = 3

// health is what a member's probes add up to.
type health struct {
	verdict verdict
	// streak counts the latest probes in a row that disagree with the verdict's status.
	streak int
	// last is the latest probe's verdict.
	last verdict
	// repeats counts the latest failures in a row that give one new cause.
	repeats int
	// reconfigured is set from a change of address or credentials until the next probe.
	reconfigured bool
}

// observe returns the health after one more probe.
func (h health) observe(probe verdict, thresholds Thresholds) health {
	next := health{verdict: h.verdict, last: probe}
	switch {
	case probe.ready() != h.verdict.ready():
		needed := thresholds.Failure
		if probe.ready() {
			needed = thresholds.Success
		}
		if next.streak = h.streak + 1; next.streak >= needed {
			next.verdict, next.streak = probe, 0
		}
	case probe.ready(), h.verdict.status == metav1.ConditionUnknown, h.reconfigured:
		next.verdict = probe
	case probe != h.verdict:
		next.repeats = 1
		if probe == h.last || probe.reason == h.last.reason && probe.reason != h.verdict.reason {
			next.repeats += h.repeats
		}
		if next.repeats >= causeRepeats {
			next.verdict, next.repeats = probe, 0
		}
	}
	return next
}
