package report

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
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

	source model.SourceRef
	// containers are those of an add-on's objects that are deleted only on approval, as describeContainers gives them.
	containers string
	// isMoving is true until the move out of the member is complete. move is the wait that an approval can end, if any.
	isMoving bool
	move     v1alpha1.MoveWait
}

// removalView returns the view of a source's removal from a member.
func (b builder) removalView(s *SourceView, member string, stored *v1alpha1.Removal) *RemovalView {
	move, isMoving := s.moves[member]
	r := &RemovalView{
		Cause:    stored.Cause,
		Policy:   stored.Policy,
		State:    stored.State,
		Due:      b.endOfDelay(stored.Since),
		Obstacle: b.removalObstacle(s, b.fleet.Member(member)),
		source:   s.Ref,
		isMoving: isMoving,
		move:     move.WaitsFor,
	}
	if s.Ref.IsAddon() {
		objects := slices.Clone(s.Source.Inventory.Objects)
		for _, prune := range s.Source.Inventory.Prunes {
			objects = append(objects, prune.Objects...)
		}
		r.containers = describeContainers(objects)
	}
	if removal.IsHeld(stored) {
		r.Hold = s.Source.Ledger.Hold
		r.Approved = s.Source.ApprovesIn(r.Hold, member)
	}
	return r
}

func (b builder) removalObstacle(s *SourceView, m *MemberView) string {
	var ofSpec string
	if !s.Source.Ledger.Sealed && (s.specInvalid || s.Reason == NoClusters) {
		ofSpec = s.reasonAsObstacle()
	}
	return cmp.Or(b.pauseOf(s), ofSpec, memberObstacle(m))
}

func (r *RemovalView) waitReason() WaitReason {
	reason := brakeReason(r.State)
	switch {
	case reason == ForMember && r.move != "":
		return WaitReason(r.move)
	case reason == HeldForClaims && r.source.IsAddon():
		return HeldForContents
	}
	return reason
}

// deletes says what the removal deletes.
func (r *RemovalView) deletes() string {
	withClaims := r.State == v1alpha1.RemovalHeldForClaims || r.State == v1alpha1.RemovalReleasedWithClaims
	switch {
	case r.source.IsAddon() && withClaims:
		return "all that is left of the add-on: " + cmp.Or(r.containers, "any "+containerKinds+", WITH ALL THAT IT HOLDS") +
			"; and all PersistentVolumeClaims that are in its Namespaces or that its objects own"
	case r.source.IsAddon():
		return "the add-on's objects, except any PersistentVolumeClaim, " + containerKinds
	case r.source.IsWorkload() && withClaims:
		return "the workload's objects, and the PersistentVolumeClaims that they own"
	case r.source.IsWorkload():
		return "the workload's objects, except PersistentVolumeClaims"
	case r.Policy != v1alpha1.DeletionPolicyDelete && withClaims:
		return "what Atoll put in the namespace, and the PersistentVolumeClaims that it owns"
	case r.Policy != v1alpha1.DeletionPolicyDelete:
		return "what Atoll put in the namespace"
	case withClaims:
		return "the namespace and all in it, PersistentVolumeClaims included"
	}
	return "the namespace and all in it (or, if Atoll did not create it, what Atoll put in it)"
}

// why says what caused the removal.
func (r *RemovalView) why() string {
	if r.Cause == v1alpha1.RemovalCauseDeselected {
		return "the member left the placement"
	}
	return "the source was deleted"
}

// secondApproval says what an approval of a removal that the deletion brake holds may leave held. It is empty if nothing.
func (r *RemovalView) secondApproval() string {
	switch {
	case r.State != v1alpha1.RemovalHeld:
		return ""
	case r.containers != "":
		return "it is then held again for a second approval, of each " + containerKinds
	case r.source.IsNamespace() && r.Policy == v1alpha1.DeletionPolicyDelete:
		return "if the namespace contains a PersistentVolumeClaim, it is held again for a second approval"
	}
	return ""
}

func (r *RemovalView) describe() string {
	var when string
	switch {
	case r.Approved:
		when = "has been approved"
	case r.State == v1alpha1.RemovalHeld:
		when = "needs approval, since too many sources waited at once"
	case r.waitReason() == HeldForContents:
		when = "needs approval"
	case r.State == v1alpha1.RemovalHeldForClaims:
		when = "needs approval, since it contains a PersistentVolumeClaim"
	case r.State == v1alpha1.RemovalPending:
		when = describeDelay(r.Due)
	case r.isMoving:
		when = "is due"
	default:
		when = "is due now"
	}
	if r.isMoving {
		when += ", but not before the move out of the member is complete"
	}
	return fmt.Sprintf("%s, so Atoll is to delete %s; that %s", r.why(), r.deletes(), withObstacle(when, r.Obstacle))
}
