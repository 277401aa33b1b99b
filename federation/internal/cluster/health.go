package cluster

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Thresholds say how many probes in a row it takes to change Ready.
type Thresholds struct {
	Failure, Success int
}

// health is what a member's probes add up to.
type health struct {
	verdict verdict
	// streak counts the latest probes in a row that disagree with the verdict's status.
	streak int
	// last is the latest probe's verdict.
	last verdict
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
	case h.verdict.status == metav1.ConditionUnknown, probe.reason != h.verdict.reason, h.reconfigured:
		next.verdict = probe
	case probe == h.last:
		// A new message must be heard twice, or one with a timestamp in it would be written after every probe.
		next.verdict = probe
	}
	return next
}
