package report

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// The messages of a state that is Unknown because the controller-manager has not written the status yet.
const (
	notReported       = "no controller-manager has reported on it yet"
	changeNotReported = "no controller-manager has reported on its latest change yet"
)

// SourceView is a source of any kind as a report shows it.
type SourceView struct {
	Kind string `json:"kind"`
	// Namespace is set only for a workload.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// State is set only if it HasInstances. It is the most urgent of its problems in any member, or else its health.
	State State `json:"state,omitempty"`
	// Condition is the Synced condition.
	Condition
	// Scheduled is set only for a workload, and Health only if it HasInstances.
	Scheduled Condition `json:"scheduled,omitzero"`
	Health    Condition `json:"health,omitzero"`
	Paused    bool      `json:"paused"`
	Deleting  bool      `json:"deleting"`
	Counts
	// WorkloadTotals is nil for a namespace.
	*WorkloadTotals
	// Entries has, sorted by name, the members that the source is placed in or is leaving. For a workload, it also has
	// those that it was recently evicted from.
	Entries []Entry `json:"standings,omitzero"`
	Waits   []Wait  `json:"waits,omitempty"`
	// Rollouts are those that the source waits for, or that have failed: its own, and then those of its profiles.
	Rollouts []RolloutView `json:"rollouts,omitempty"`
	// LeftClaims are the PersistentVolumeClaims that the source has recently left behind. They are no problem.
	LeftClaims []v1alpha1.LeftClaim `json:"leftClaims,omitempty"`
	// WorkloadKinds are those that a namespace allows for its workloads, beyond the controller-manager's.
	WorkloadKinds []string `json:"workloadKinds,omitempty"`

	Ref    model.SourceRef `json:"-"`
	Object plan.Object     `json:"-"`
	Source plan.Source     `json:"-"`

	// fleetHidden is true if the user may read only workloads, and must not be sent to anything else.
	fleetHidden bool
	// approvalReason and approvalMembers are those of the NextApproval. Fleet.Select leaves them as they are, because
	// approve knows no filter.
	approvalReason  WaitReason
	approvalMembers []string
	// moves holds the moves that wait, by member.
	moves map[string]v1alpha1.Move
	// specInvalid is true if the members can't get the latest spec. An error in a copy gives Synced the same reasons, but
	// doesn't set it.
	specInvalid bool
	// rule is the placement of a namespace or an add-on. It is nil if that is invalid.
	rule *placement.Rule
	// onStandby counts a namespace's entries in the state Standby.
	onStandby int
}

// Condition is the reason and the message of a condition. If that is out of date, the reason is Unknown.
type Condition struct {
	Reason  State  `json:"reason"`
	Message string `json:"message,omitempty"`
}

func newSourceView(source plan.Source) SourceView {
	return SourceView{
		Kind:       source.Ref.Kind(),
		Namespace:  source.Namespace,
		Name:       source.Name,
		Condition:  currentCondition(source, v1alpha1.ConditionSynced),
		Paused:     source.Paused,
		Deleting:   source.DeletionTimestamp != nil,
		Entries:    []Entry{},
		Ref:        source.Ref,
		Object:     source.Object,
		Source:     source,
		LeftClaims: source.Inventory.LeftClaims,
		moves:      source.OpenMoves(),
	}
}

// currentCondition returns one of a source's conditions, or Unknown if the status is about an older generation.
func currentCondition(source plan.Source, conditionType string) Condition {
	condition := meta.FindStatusCondition(source.Conditions, conditionType)
	switch {
	case condition == nil:
		return Condition{Unknown, notReported}
	case source.ObservedGeneration == source.Generation:
		return Condition{State(condition.Reason), condition.Message}
	case source.DeletionTimestamp != nil && !source.Ref.IsWorkload():
		return Condition{Unknown, "it is being deleted, and " + changeNotReported}
	}
	return Condition{Unknown, changeNotReported}
}

// HasInstances reports whether the source's status lists its members, with their health. A namespace's only counts them.
func (s *SourceView) HasInstances() bool {
	return !s.Ref.IsNamespace()
}

// In returns the source's entry for a member. If it has none, the entry's state is NotPlaced.
func (s *SourceView) In(member string) Entry {
	if e := find(s.Entries, member, func(e *Entry) string { return e.Member }); e != nil {
		return *e
	}
	e := Entry{Source: s.Ref, Member: member, State: NotPlaced}
	if s.HasInstances() {
		e.Replicas = &Replicas{}
	}
	return e
}

// OverallState returns the one state that describes the source in a summary.
func (s *SourceView) OverallState() State {
	switch {
	case s.HasInstances():
		return s.State
	case s.Reason == NotElectedLeader && s.Synced+s.onStandby == s.Placed:
		return Standby.OrWorse(s.RolloutState()) // it is in sync in every member for which this host is not the standby
	}
	return s.Reason.OrWorse(s.RolloutState())
}

// OwnProblem returns the problem that concerns the source as a whole and no member in particular, or "".
func (s *SourceView) OwnProblem() State {
	isPlacedByRule := !s.Ref.IsWorkload() // a workload has these problems in its Scheduled condition
	switch {
	case s.Reason.IsSpecError(), s.Reason == Unknown, isPlacedByRule && s.Reason == NoClusters:
		return s.Reason
	case s.Paused:
		return Paused
	case isPlacedByRule && !s.Deleting && s.Placed == 0:
		return NoClusters // while the fleet is paused, the reason is Paused and hides this
	case isPlacedByRule && s.Deleting && s.Reason == Progressing && len(s.Source.Ledger.Members) == 0:
		return Terminating // it waits only for other finalizers
	}
	return ""
}

var shortKinds = map[string]string{model.KindNamespace: "fedns", model.KindWorkload: "fedwl", model.KindAddon: "fedaddon"}

// ShortName returns a source as fedns/NAME, fedwl/NAMESPACE/NAME or fedaddon/NAME, which is how command lines name it.
func ShortName(source model.SourceRef) string {
	return shortKinds[source.Kind()] + "/" + source.Key()
}

// DisplayName returns how lists name a source: a namespace by its name alone, and any other by its ShortName.
func DisplayName(source model.SourceRef) string {
	if source.IsNamespace() {
		return source.Key()
	}
	return ShortName(source)
}

// Entry is the state of one source in one member.
type Entry struct {
	Source model.SourceRef `json:"source"`
	Member string          `json:"member"`
	// Selected is true if the source is placed in the member.
	Selected bool `json:"selected"`
	// State says whether the member is in sync. It doesn't cover an instance's health or eviction; Worst does.
	State State `json:"state"`
	// Message gives the cause of any State but Synced and NotPlaced.
	Message string `json:"message,omitempty"`
	// Problems are those in the source's status that name an object in the member.
	Problems []ProblemView `json:"problems,omitempty"`
	Removal  *RemovalView  `json:"removal,omitempty"`
	// Prunes has a message for each prune that waits in the member.
	Prunes []string `json:"prunes,omitempty"`

	// Instance is zero for a namespace.
	Instance

	// Reported holds all problems that the source's status has for the member.
	Reported []model.Problem `json:"-"`
}

// ProblemView is a model.Problem without the member, which its Entry names.
type ProblemView struct {
	Object    string `json:"object"`
	Reason    State  `json:"reason"`
	Message   string `json:"message"`
	Adoptable bool   `json:"-"`
}

// Worst returns the most urgent of the entry's problems, including an instance's health and eviction, or else Synced.
func (e Entry) Worst() State {
	worst := Synced
	if e.Eviction.InProgress() {
		worst = e.Eviction.state()
	}
	return worst.OrWorse(e.State, cmp.Or(e.Health.Reason, Healthy))
}

// Heading returns the one state under which the entry is listed.
func (e Entry) Heading() State {
	if e.Source.IsNamespace() || e.State == Standby {
		return e.State
	}
	if worst := e.Worst(); worst.IsProblem() {
		return worst
	}
	return cmp.Or(e.Health.Reason, e.State)
}

// IsAdoptable reports whether the entry's state, prunes aside, is a conflict that conflictPolicy: Adopt would resolve.
func (e Entry) IsAdoptable() bool {
	return len(e.Problems) > 0 && e.Problems[0].Reason == e.withoutPrunes(nil).State && e.Problems[0].Adoptable
}

// HasProblem reports whether one of the entry's problems has the given reason.
func (e Entry) HasProblem(reason State) bool {
	return slices.ContainsFunc(e.Problems, func(p ProblemView) bool { return p.Reason == reason })
}

// IsTooLateToCancel reports whether a removal has come so far that the member is already deleting the namespace.
func (e Entry) IsTooLateToCancel() bool {
	return e.Source.IsNamespace() && e.State == Deleting && e.HasProblem(Terminating)
}

func (e *Entry) setState(state State, message string) {
	e.State = state
	e.Message = message
}

// setStateFromProblem takes the state from the member's most urgent problem. m is nil if the member is not known.
func (e *Entry) setStateFromProblem(p model.Problem, m *MemberView) {
	e.setState(State(p.Reason), p.Message)
	if p.Object != "" {
		e.Message = p.Object + ": " + p.Message
	}
	if e.State == NotElectedLeader && m != nil && m.IsStandby() {
		e.State = Standby
	}
}

// setSynced sets the state for a member in which the status reports no problem. m is nil if the member is not known.
func (e *Entry) setSynced(m *MemberView) {
	if m != nil && !m.Ready {
		message := fmt.Sprintf("the member is not Ready (%s), and was in sync when it was last seen", m.Reason)
		e.setState(LastSeenSynced, message)
	} else {
		e.State = Synced
	}
}

func (e *Entry) setRemoval(r *RemovalView) {
	e.Removal = r
	e.setState(r.waitReason().deletionState(), r.describe())
}

// withoutPrunes returns the entry as it would be if no prune waited. A prune is listed first, but often waits because of
// another problem. m is nil if the member is not known.
func (e Entry) withoutPrunes(m *MemberView) Entry {
	if len(e.Prunes) == 0 || e.State == Unknown {
		return e
	}
	e.setState(Synced, "")
	i := slices.IndexFunc(e.Reported, func(p model.Problem) bool { return !isAboutPrune(p) })
	if i >= 0 {
		e.setStateFromProblem(e.Reported[i], m)
	}
	return e
}

// setProblems must be called after setRemoval.
func (e *Entry) setProblems(problems []model.Problem) {
	e.Reported = problems
	for _, p := range problems {
		if e.Removal == nil && isAboutPrune(p) {
			e.Prunes = append(e.Prunes, p.Message)
		}
		if p.Object != "" {
			view := ProblemView{Object: p.Object, Reason: State(p.Reason), Message: p.Message, Adoptable: p.Adoptable}
			e.Problems = append(e.Problems, view)
		}
	}
}

func problemsByMember(problems []model.Problem) map[string][]model.Problem {
	byMember := map[string][]model.Problem{}
	for _, p := range problems {
		byMember[p.Cluster] = append(byMember[p.Cluster], p)
	}
	return byMember
}
