package member

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// Condition is the status, reason and message of one of a Cluster's conditions. It can be compared with ==.
type Condition struct {
	Status  metav1.ConditionStatus
	Reason  string
	Message string
}

var (
	// Healthy is the Ready condition of a member that passes its probes.
	Healthy = NewCondition(metav1.ConditionTrue, v1alpha1.ReasonHealthy, "the member passes its probes")
	// NeverConnected is the Ready condition of a member before its first probes.
	NeverConnected = NewCondition(metav1.ConditionUnknown, v1alpha1.ReasonNeverConnected,
		"the member has not passed its first probes yet")
	// Throttled is the result of a probe that passed the health check, but got 429 for the cluster ID. It is the Ready
	// condition only of a member whose ID has never been read.
	Throttled = NewCondition(metav1.ConditionUnknown, v1alpha1.ReasonNeverConnected,
		"the member is too busy to return its cluster ID (429 Too Many Requests); check its API server's load")
)

// NewCondition returns a condition whose message is formatted, put on one line and shortened to fit a status.
func NewCondition(status metav1.ConditionStatus, reason, format string, args ...any) Condition {
	return Condition{Status: status, Reason: reason, Message: text.Message(fmt.Sprintf(format, args...))}
}

// FalseCondition is NewCondition with the status False.
func FalseCondition(reason, format string, args ...any) Condition {
	return NewCondition(metav1.ConditionFalse, reason, format, args...)
}

// IsTrue reports whether the status is True.
func (c Condition) IsTrue() bool {
	return c.Status == metav1.ConditionTrue
}

// IsFalse reports whether the status is False, as opposed to True or Unknown.
func (c Condition) IsFalse() bool {
	return c.Status == metav1.ConditionFalse
}

// newCauseThreshold is how many consecutive probes must fail with a new cause before it replaces the one in Ready.
// Otherwise a member with alternating errors, or with a timestamp in its error, would cause a status write per probe.
const newCauseThreshold = 3

// Health turns a member's probe results into its Ready condition. It can be compared with ==.
type Health struct {
	// Ready changes its status only when --cluster-failure-threshold or --cluster-success-threshold is reached.
	Ready Condition
	// LastProbe is the result of the latest probe.
	LastProbe Condition
	// Reconfigured is set from a change of address or credentials until the next probe. If a member that is not Ready
	// fails that probe, the cause is shown at once.
	Reconfigured bool

	// streak counts the consecutive probes that disagree with the status of Ready.
	streak int
	// newCauseCount counts the consecutive failures that have the same cause, other than the one in Ready.
	newCauseCount int
}

// ObserveProbe is Observe for a probe that may have been throttled. Such a probe shows that the member is up, but not
// that the credentials are right. identified is true if the member's cluster ID is known.
func (h Health) ObserveProbe(probe Condition, identified bool, cfg *config.Config) Health {
	switch {
	case probe != Throttled:
		return h.Observe(probe, cfg)
	case h.Ready.IsFalse() && !model.IsDownReason(h.Ready.Reason):
		return h
	case identified:
		return h.Observe(Healthy, cfg)
	}
	return Health{Ready: Throttled, LastProbe: Throttled}
}

// Observe returns the Health after one more probe that has passed or failed.
func (h Health) Observe(probe Condition, cfg *config.Config) Health {
	next := Health{Ready: h.Ready, LastProbe: probe}
	switch {
	case probe.IsTrue() != h.Ready.IsTrue():
		threshold := cfg.ClusterFailureThreshold
		if probe.IsTrue() {
			threshold = cfg.ClusterSuccessThreshold
		}
		if h.streak+1 >= threshold {
			next.Ready = probe
		} else {
			next.streak = h.streak + 1
		}
	case probe.IsTrue(), h.Ready.Status == metav1.ConditionUnknown, h.Reconfigured:
		next.Ready = probe
	case probe != h.Ready:
		count := 1
		sameNewReason := probe.Reason == h.LastProbe.Reason && probe.Reason != h.Ready.Reason
		if probe == h.LastProbe || sameNewReason {
			count += h.newCauseCount
		}
		if count >= newCauseThreshold {
			next.Ready = probe
		} else {
			next.newCauseCount = count
		}
	}
	return next
}
