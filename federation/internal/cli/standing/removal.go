package standing

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// Removal is an entry of a source's ledger: something that is to be deleted in a member.
type Removal struct {
	Cause  v1alpha1.RemovalCause   `json:"cause"`
	Policy v1alpha1.DeletionPolicy `json:"policy"`
	State  v1alpha1.RemovalState   `json:"state"`
	// Due is when the delay ends. It is unset unless that runs and its length is known.
	Due metav1.Time `json:"due,omitzero"`
	// Hold is set while it is held, and Approved if the source also carries the approval of that hold.
	Hold     string `json:"hold,omitempty"`
	Approved bool   `json:"approved,omitempty"`
	// Obstacle is what keeps it from going ahead, beside the delay and a hold.
	Obstacle string `json:"obstacle,omitempty"`

	// OfWorkload is set if the source is a workload.
	OfWorkload bool `json:"-"`
}

// remover is what a removal depends on in a source of either kind.
type remover struct {
	ledger      v1alpha1.Ledger
	annotations map[string]string
	paused      bool
	reason      State
	placed      int32
	isWorkload  bool
}

// newRemoval takes nil for a member that is not known.
func (s Snapshot) newRemoval(source remover, m *Member, entry *v1alpha1.Removal) *Removal {
	r := &Removal{Cause: entry.Cause, Policy: entry.Policy, State: entry.State, OfWorkload: source.isWorkload}
	if entry.Since != nil && s.Controller.Published {
		r.Due = metav1.NewTime(entry.Since.Add(s.Controller.DeletionDelay.Duration))
	}
	if removal.IsHeld(entry) {
		r.Hold = source.ledger.Hold
		r.Approved = r.Hold != "" && source.annotations[v1alpha1.AnnotationApproveDeletion] == r.Hold
	}
	// A fault in a copy leaves the counts as they are, and stops no removal.
	faulty := source.reason.IsFault() && source.placed == 0
	switch {
	case s.Controller.Paused:
		r.Obstacle = "the fleet is paused"
	case source.paused:
		r.Obstacle = "the source is paused"
	case m != nil && m.Paused:
		r.Obstacle = "the member is paused"
	case !source.ledger.Sealed && (faulty || source.reason == NoClusters):
		r.Obstacle = fmt.Sprintf("the source has the reason %s", source.reason)
	case m == nil:
	case !m.Ready:
		r.Obstacle = "the member is not Ready"
	default:
		r.Obstacle = m.Agent.Obstacle()
	}
	return r
}

func (r *Removal) state() State {
	switch r.State {
	case v1alpha1.RemovalHeld, v1alpha1.RemovalHeldForClaims:
		return DeletionHeld
	case v1alpha1.RemovalPending:
		return DeletionPending
	default:
		return Deleting
	}
}

// Loss names what the removal deletes.
func (r *Removal) Loss() string {
	switch {
	case r.OfWorkload:
		return "the workload's objects, PersistentVolumeClaims aside"
	case r.Policy != v1alpha1.DeletionPolicyDelete:
		return "what Atoll put in the namespace"
	case r.State == v1alpha1.RemovalHeldForClaims || r.State == v1alpha1.RemovalReleasedWithClaims:
		return "the namespace and all in it, PersistentVolumeClaims included"
	}
	return "the namespace and all in it (or, unless Atoll created it, what Atoll put in it)"
}

// Why names its cause.
func (r *Removal) Why() string {
	if r.Cause == v1alpha1.RemovalCauseDeselected {
		return "the member left the placement"
	}
	return "the source was deleted"
}

func (r *Removal) describe() string {
	var when string
	switch {
	case r.Approved:
		when = "has been approved"
	case r.State == v1alpha1.RemovalHeld:
		when = "needs approval, since too many sources waited at once"
	case r.State == v1alpha1.RemovalHeldForClaims:
		when = "needs approval, since it holds a claim"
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
	return fmt.Sprintf("%s, so Atoll is to delete %s; that %s", r.Why(), r.Loss(), when)
}
