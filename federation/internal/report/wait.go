package report

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/text"
)

// Wait is something that Atoll has yet to do for a source, and the reason why it has not. A wait that only an approval can
// end is a hold.
type Wait struct {
	Kind   WaitKind   `json:"kind"`
	Reason WaitReason `json:"reason"`
	// Member is empty for a prune, and for any other wait that concerns all of the source's members.
	Member string `json:"member,omitempty"`
	// Members are those that a prune is limited to. One approval covers all of them.
	Members []string `json:"members,omitempty"`
	// Objects are those of a prune, or the guardrails that are not in place, as Kind/name.
	Objects []string `json:"objects,omitempty"`
	Message string   `json:"message"`
	// Due is when the deletion delay ends. It is set only if the delay is running and its length is known.
	Due metav1.Time `json:"due,omitzero"`
	// Hold is set if an approval can end the wait. Approved is true if the source has that approval.
	Hold     string `json:"hold,omitempty"`
	Approved bool   `json:"approved,omitempty"`
	// CausedBy names, as command lines do, the profiles and the members whose change can have caused the wait.
	CausedBy []string `json:"causedBy,omitempty"`

	// Loses says what is deleted if the wait is approved.
	Loses string `json:"-"`
	// Caveats say why an approval may not be enough for that to happen.
	Caveats []string `json:"-"`
}

// WaitKind says what waits.
type WaitKind string

// The values of WaitKind.
const (
	// WaitingRemoval is the deletion of a source's objects from a member that the source has left.
	WaitingRemoval WaitKind = "Removal"
	// WaitingPrune is the deletion of objects that a source no longer lists, or no longer gives to some members.
	WaitingPrune WaitKind = "Prune"
	// WaitingMove is the move of a workload's replicas, or of all workloads of a namespace, out of a member.
	WaitingMove WaitKind = "Move"
	// WaitingApply is the delivery of objects that a source lists.
	WaitingApply WaitKind = "Apply"
)

// WaitReason says what a Wait is for.
type WaitReason string

// The reasons of holds.
const (
	// HeldByBrake means that too much was to be deleted at once.
	HeldByBrake WaitReason = "Brake"
	// HeldAsUnexplained means that no recorded change explains why objects are no longer listed.
	HeldAsUnexplained WaitReason = "Unexplained"
	// HeldForContents means that a CustomResourceDefinition, a Namespace or a PersistentVolume would be deleted.
	HeldForContents WaitReason = "Contents"
	// HeldForClaims means that a PersistentVolumeClaim would be deleted.
	HeldForClaims WaitReason = "Claims"
)

// The reasons of the waits that can end without an approval.
const (
	ForDelay       WaitReason = "Delay"
	ForRollout     WaitReason = "Rollout"
	ForReplacement WaitReason = "Replacement"
	ForJobs        WaitReason = "Jobs"
	// ForMember means that only the member has yet to act.
	ForMember     WaitReason = "Member"
	ForGuardrails WaitReason = "Guardrails"
	ForValidSpec  WaitReason = "ValidSpec"
)

// IsHeld reports whether only an approval can end the wait.
func (w Wait) IsHeld() bool {
	return slices.Contains([]WaitReason{HeldByBrake, HeldAsUnexplained, HeldForContents, HeldForClaims}, w.Reason)
}

// LimitedTo returns the members that the wait concerns, or nil if it concerns all of the source's members.
func (w Wait) LimitedTo() []string {
	if w.Member != "" {
		return []string{w.Member}
	}
	return w.Members
}

// MemberNames returns LimitedTo as command lines name the members.
func (w Wait) MemberNames() []string {
	var names []string
	for _, member := range w.LimitedTo() {
		names = append(names, memberShortName(member))
	}
	return names
}

// deletionState returns the state of a source whose removal or prune has this reason.
func (r WaitReason) deletionState() State {
	switch {
	case Wait{Reason: r}.IsHeld():
		return DeletionHeld
	case r == ForMember:
		return Deleting
	}
	return DeletionPending
}

// brakeReason returns what a removal or a prune waits for in the deletion brake, or ForMember if it has passed that.
func brakeReason(state v1alpha1.RemovalState) WaitReason {
	switch state {
	case v1alpha1.RemovalPending:
		return ForDelay
	case v1alpha1.RemovalHeld:
		return HeldByBrake
	case v1alpha1.RemovalHeldForClaims:
		return HeldForClaims
	default:
		return ForMember
	}
}

// WaitsIn returns the source's waits in one member or, for "", its prunes and what concerns all its members.
func (s *SourceView) WaitsIn(member string) []Wait {
	return slices.DeleteFunc(slices.Clone(s.Waits), func(w Wait) bool { return w.Member != member })
}

func (s *SourceView) findWait(member string, kind WaitKind) (w Wait, found bool) {
	i := slices.IndexFunc(s.Waits, func(w Wait) bool { return w.Member == member && w.Kind == kind })
	if i < 0 {
		return Wait{}, false
	}
	return s.Waits[i], true
}

// waits returns all waits of a source whose entries are complete.
func (b builder) waits(s *SourceView) []Wait {
	var waits []Wait
	if s.specInvalid && s.Source.Revision.Name != "" && !s.Deleting {
		waits = append(waits, Wait{
			Kind:    WaitingApply,
			Reason:  ForValidSpec,
			Message: "the latest spec has no effect until it is valid; the members keep the last valid revision",
		})
	}
	for _, prune := range s.Source.Inventory.Prunes {
		waits = append(waits, b.pruneWait(s, prune))
	}
	for i := range s.Entries {
		e := &s.Entries[i]
		if e.Removal != nil {
			waits = append(waits, b.removalWait(s, e))
		}
		// The wait of a removal that is still in the deletion brake says all about a move that has no wait of its own.
		move, isMoving := s.moves[e.Member]
		isBraked := e.Removal != nil && brakeReason(e.Removal.State) != ForMember
		if e.Eviction.InProgress() || move.Hold != "" || isMoving && !isBraked {
			waits = append(waits, b.moveWait(s, e))
		}
		w, found := guardrailWait(e)
		if found {
			waits = append(waits, w)
		}
	}
	return waits
}

func (b builder) removalWait(s *SourceView, e *Entry) Wait {
	r := e.Removal
	w := Wait{
		Kind:     WaitingRemoval,
		Reason:   r.waitReason(),
		Member:   e.Member,
		Message:  r.describe(),
		Due:      r.Due,
		Hold:     r.Hold,
		Approved: r.Approved,
		Loses:    r.deletes() + ", since " + r.why(),
		Caveats:  caveatsFor(r.Obstacle),
	}
	if r.Cause == v1alpha1.RemovalCauseDeselected && b.isDeselectedByItsCluster(s, e.Member) {
		w.CausedBy = []string{memberShortName(e.Member)}
	}
	if caveat := r.secondApproval(); caveat != "" {
		w.Caveats = append(w.Caveats, caveat)
	}
	return w
}

// isDeselectedByItsCluster reports whether it is for its labels or its region that a member doesn't get a source.
func (b builder) isDeselectedByItsCluster(s *SourceView, member string) bool {
	m := b.fleet.Member(member)
	if m == nil || s.Deleting {
		return false
	}
	placements := []*v1alpha1.Placement{s.Source.Placement}
	if namespace := b.host.Namespaces[s.Namespace]; namespace != nil { // only a workload has one
		placements = append(placements, namespace.Spec.Placement)
	}
	var reasons []placement.Reason
	for _, p := range placements {
		rule, _ := render.CompilePlacement(p)
		if rule != nil {
			reasons = append(reasons, rule.Evaluate(m.Model))
		}
	}
	byCluster := slices.Contains(reasons, placement.NotSelected) || slices.Contains(reasons, placement.NotInRegions)
	return byCluster && !slices.Contains(reasons, placement.NotNamed)
}

// moveWait describes an eviction in progress, or another move that waits.
func (b builder) moveWait(s *SourceView, e *Entry) Wait {
	move := s.moves[e.Member]
	w := Wait{
		Kind:     WaitingMove,
		Reason:   ForMember,
		Member:   e.Member,
		Message:  move.Message,
		Hold:     move.Hold,
		Approved: s.Source.Approves(move.Hold),
		Loses:    "the old instance",
		Caveats:  caveatsFor(cmp.Or(b.pauseOf(s), memberObstacle(b.fleet.Member(e.Member)))),
	}
	switch {
	case e.Eviction.InProgress():
		w.Message = e.Eviction.Describe()
		if e.Eviction.State == v1alpha1.EvictionWaiting || e.Eviction.State == v1alpha1.EvictionReplacing {
			w.Reason = ForReplacement
		}
	case e.Removal != nil && s.Ref.IsNamespace():
		w.Loses = e.Removal.deletes()
	case e.Selected:
		w.Loses = "the replicas that exceed its new share"
	}
	switch move.WaitsFor {
	case v1alpha1.WaitReplacement:
		w.Reason = ForReplacement
		w.Loses += "; THE REPLACEMENT MAY NOT WORK YET, so an application can go down"
	case v1alpha1.WaitJobs:
		w.Reason = ForJobs
		w.Loses += ", WITH THE JOBS THAT ARE STILL RUNNING"
	case v1alpha1.WaitClaims:
		w.Reason = HeldForClaims
		w.Loses += ", WITH THE PersistentVolumeClaims THAT ITS OBJECTS OWN"
	}
	return w
}

// guardrailWait returns what waits in a member for the namespace or its guardrails, if anything does.
func guardrailWait(e *Entry) (w Wait, found bool) {
	w = Wait{Kind: WaitingApply, Reason: ForGuardrails, Member: e.Member}
	for _, p := range e.Reported {
		if p.Reason == v1alpha1.ReasonNamespaceNotSynced {
			w.Message = p.Message
			return w, true
		}
		if p.Blocking {
			w.Objects = append(w.Objects, p.Object)
		}
	}
	if len(w.Objects) == 0 || !e.Source.IsNamespace() {
		return Wait{}, false
	}
	w.Message = "the namespace's RoleBindings and workloads wait for " + text.List(w.Objects)
	return w, true
}

// isAboutPrune reports whether a problem in a member that has no removal describes a prune that waits.
func isAboutPrune(p model.Problem) bool {
	return p.Object == "" && (p.Reason == v1alpha1.ReasonDeletionHeld || p.Reason == v1alpha1.ReasonDeletionPending)
}

func (b builder) endOfDelay(since *metav1.Time) metav1.Time {
	if since == nil || !b.read.Lease.ConfigPublished {
		return metav1.Time{}
	}
	return metav1.NewTime(since.Add(b.host.Config.DeletionDelay.Duration))
}

func describeDelay(due metav1.Time) string {
	if due.IsZero() {
		return "is due once the deletion delay has passed"
	}
	return "is due at " + Timestamp(due.Time)
}

// pauseOf names the pause that stops a source in all members, if there is one.
func (b builder) pauseOf(s *SourceView) string {
	switch {
	case b.host.Config.Paused:
		return "the fleet is paused"
	case s.Paused:
		return "the source is paused"
	}
	return ""
}

func (s *SourceView) reasonAsObstacle() string {
	return fmt.Sprintf("the source has the reason %s", s.Reason)
}

// memberObstacle says why nothing is deleted in a member now, if there is a reason. m is nil if the member is not known.
func memberObstacle(m *MemberView) string {
	switch {
	case m == nil:
		return ""
	case m.Paused:
		return "the member is paused"
	case !m.Ready:
		return "the member is not Ready"
	}
	return m.Agent.Obstacle()
}

func withObstacle(when, obstacle string) string {
	if obstacle == "" {
		return when
	}
	return when + ", and waits while " + obstacle
}

func caveatsFor(obstacle string) []string {
	if obstacle == "" {
		return nil
	}
	return []string{"nothing is deleted while " + obstacle + "; the approval remains valid"}
}
