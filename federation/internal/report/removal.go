package report

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// RemovalView is a removal from a source's ledger, with what it waits for.
type RemovalView struct {
	Cause  v1alpha1.RemovalCause   `json:"cause"`
	Policy v1alpha1.DeletionPolicy `json:"policy"`
	State  v1alpha1.RemovalState   `json:"state"`
	// Due is when the deletion delay ends. It is set only if the delay is running and its length is known.
	Due metav1.Time `json:"due,omitzero"`
	// Hold is set while the removal is held. Approved is true if the source has the approval for that hold.
	Hold     string `json:"hold,omitempty"`
	Approved bool   `json:"approved,omitempty"`
	// Obstacle is what keeps the removal from going ahead, apart from the delay and a hold.
	Obstacle string `json:"obstacle,omitempty"`

	ofWorkload bool
}

// removalView returns the view of a source's removal from a member. m is nil if the member is not known.
func (b builder) removalView(s *SourceView, m *MemberView, stored *v1alpha1.Removal) *RemovalView {
	r := &RemovalView{
		Cause:      stored.Cause,
		Policy:     stored.Policy,
		State:      stored.State,
		Obstacle:   b.removalObstacle(s, m),
		ofWorkload: s.Ref.IsWorkload(),
	}
	if stored.Since != nil && b.read.Lease.ConfigPublished {
		r.Due = metav1.NewTime(stored.Since.Add(b.host.Config.DeletionDelay.Duration))
	}
	if removal.IsHeld(stored) {
		r.Hold = s.Ledger.Hold
		r.Approved = r.Hold != "" && s.Object.GetAnnotations()[v1alpha1.AnnotationApproveDeletion] == r.Hold
	}
	return r
}

func (b builder) removalObstacle(s *SourceView, m *MemberView) string {
	// An invalid spec resets status.placed. An error in a copy has the same reasons, but leaves the count as it is and
	// stops no removal.
	isSpecInvalid := s.Reason.IsSpecError() && s.storedPlaced == 0
	switch {
	case b.host.Config.Paused:
		return "the fleet is paused"
	case s.Paused:
		return "the source is paused"
	case m != nil && m.Paused:
		return "the member is paused"
	case !s.Ledger.Sealed && (isSpecInvalid || s.Reason == NoClusters):
		return fmt.Sprintf("the source has the reason %s", s.Reason)
	case m == nil:
		return ""
	case !m.Ready:
		return "the member is not Ready"
	}
	return m.Agent.Obstacle()
}

func (r *RemovalView) entryState() State {
	switch r.State {
	case v1alpha1.RemovalHeld, v1alpha1.RemovalHeldForClaims:
		return DeletionHeld
	case v1alpha1.RemovalPending:
		return DeletionPending
	default:
		return Deleting
	}
}

// Deletes says what the removal deletes.
func (r *RemovalView) Deletes() string {
	switch {
	case r.ofWorkload:
		return "the workload's objects, except PersistentVolumeClaims"
	case r.Policy != v1alpha1.DeletionPolicyDelete:
		return "what Atoll put in the namespace"
	case r.State == v1alpha1.RemovalHeldForClaims || r.State == v1alpha1.RemovalReleasedWithClaims:
		return "the namespace and all in it, PersistentVolumeClaims included"
	}
	return "the namespace and all in it (or, if Atoll did not create it, what Atoll put in it)"
}

// Why says what caused the removal.
func (r *RemovalView) Why() string {
	if r.Cause == v1alpha1.RemovalCauseDeselected {
		return "the member left the placement"
	}
	return "the source was deleted"
}

// MayBeHeldAgain reports whether an approval may not be enough, because it doesn't cover PersistentVolumeClaims.
func (r *RemovalView) MayBeHeldAgain() bool {
	return !r.ofWorkload && r.State == v1alpha1.RemovalHeld && r.Policy == v1alpha1.DeletionPolicyDelete
}

func (r *RemovalView) describe() string {
	var when string
	switch {
	case r.Approved:
		when = "has been approved"
	case r.State == v1alpha1.RemovalHeld:
		when = "needs approval, since too many sources waited at once"
	case r.State == v1alpha1.RemovalHeldForClaims:
		when = "needs approval, since it contains a PersistentVolumeClaim"
	case !r.Due.IsZero():
		when = "is due at " + Timestamp(r.Due.Time)
	case r.State == v1alpha1.RemovalPending:
		when = "is due once the deletion delay has passed"
	default:
		when = "is due now"
	}
	if r.Obstacle != "" {
		when += ", and waits while " + r.Obstacle
	}
	return fmt.Sprintf("%s, so Atoll is to delete %s; that %s", r.Why(), r.Deletes(), when)
}
