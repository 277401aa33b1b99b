package standing

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// Source is how a source stands.
type Source struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Reason and Message are those of its condition Synced. If that is out of date, they are Unknown and why.
	Reason   State  `json:"reason"`
	Message  string `json:"message,omitempty"`
	Paused   bool   `json:"paused"`
	Deleting bool   `json:"deleting"`
	Counts
	// Standings has, by name, the members that it is placed in or is to be removed from.
	Standings []Standing `json:"standings,omitzero"`

	Object *v1alpha1.FederatedNamespace `json:"-"`
	// rule is nil if the placement is invalid.
	rule *placement.Rule
	// mark is how a Standing refers to it.
	mark string
	// onStandby counts the members in the state Standby.
	onStandby int
}

// Standing is how one source stands in one member.
type Standing struct {
	// Source is spelled as in the mark atoll.dev/source: FederatedNamespace/team-a.
	Source string `json:"source"`
	Member string `json:"member"`
	// Selected is set if the source is placed in the member.
	Selected bool  `json:"selected"`
	State    State `json:"state"`
	// Message is the cause of any State but Synced and NotPlaced.
	Message string `json:"message,omitempty"`
	// Problems are the entries of the source's status that name an object in the member.
	Problems []Problem `json:"problems,omitempty"`
	Removal  *Removal  `json:"removal,omitempty"`
}

// Problem is why one object is not as wished.
type Problem struct {
	Object    string `json:"object"`
	Reason    State  `json:"reason"`
	Message   string `json:"message"`
	Adoptable bool   `json:"-"`
}

func (p Problem) String() string {
	return p.Object + ": " + p.Message
}

// ofObjects returns the problems that name an object.
func ofObjects(problems []Problem) []Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return p.Object == "" })
}

// lead lets a problem give the state. m is nil if the member is not known.
func (in *Standing) lead(p Problem, m *Member) {
	if in.State, in.Message = p.Reason, p.Message; p.Object != "" {
		in.Message = p.String()
	}
	if in.State == NotElectedLeader && m != nil && m.IsStandby() {
		in.State = Standby
	}
}

// IsAdoptable reports whether conflictPolicy: Adopt would end a conflict. The controller-manager suggests it
// only for an object that is nobody's.
func (in Standing) IsAdoptable() bool {
	return len(in.Problems) > 0 && in.Problems[0].Reason == in.State && in.Problems[0].Adoptable
}

// IsPastCancelling reports whether the member is already deleting the namespace, for a removal.
func (in Standing) IsPastCancelling() bool {
	return in.State == Deleting && slices.ContainsFunc(in.Problems, func(p Problem) bool { return p.Reason == Terminating })
}

// In returns how the source stands in any member.
func (s *Source) In(member string) Standing {
	if in := find(s.Standings, member, func(in *Standing) string { return in.Member }); in != nil {
		return *in
	}
	return Standing{Source: s.mark, Member: member, State: NotPlaced}
}

// IsStandingBy reports whether it is in sync in all members but those for which this host is the standby.
func (s *Source) IsStandingBy() bool {
	return s.Reason == NotElectedLeader && s.Synced+s.onStandby == s.Placed
}

// WhyPlaced says why the source is placed in a member, or why not.
func (s *Source) WhyPlaced(m *Member) string {
	switch {
	case s.Deleting:
		return "the source is being deleted"
	case s.rule == nil:
		return "the placement is invalid, so the last valid one stays in force"
	}
	return s.rule.Explain(m.Candidate())
}

func (s Snapshot) newSource(object *v1alpha1.FederatedNamespace, members []Member) Source {
	source := Source{
		Kind: ref.Source.APIName(), Name: object.Name, Object: object, Standings: []Standing{},
		Paused: object.Spec.Paused, Deleting: object.DeletionTimestamp != nil,
	}
	source.mark = source.Kind + "/" + source.Name
	if rule, errs := placement.Compile(object.Spec.Placement, field.NewPath("placement")); len(errs) == 0 {
		source.rule = &rule
	}
	var placed []*Member
	for i := range members {
		if source.places(&members[i]) {
			placed = append(placed, &members[i])
		}
	}

	t := newTestimony(object)
	source.Reason, source.Message = s.verdict(object, t, placed)
	t.mayHide = t.isCut && !t.cutsOnlyStandbys(placed)
	for i := range members {
		m := &members[i]
		in := Standing{Source: source.mark, Member: m.Name, Selected: len(placed) > 0 && placed[0] == m}
		if in.Selected {
			placed = placed[1:]
		}
		if entry, leaves := t.removals[m.Name]; leaves && entry.UID == m.Object.UID {
			in.Removal, in.Problems = s.newRemoval(source.remover(), m, entry.Removal), ofObjects(t.problems[m.Name])
			in.State, in.Message = in.Removal.state(), in.Removal.describe()
		} else if in.Selected || source.rule == nil && !source.Deleting {
			source.judge(&in, m, t)
		} else {
			continue
		}
		if source.add(in); in.State == Standby {
			source.onStandby++
		}
		source.Standings = append(source.Standings, in)
	}
	if t.isCut && source.Reason != Unknown && !source.Reason.IsFault() {
		source.Synced = int(object.Status.Synced)
	}
	return source
}

func (s *Source) remover() remover {
	return remover{s.Object.Status.Ledger, s.Object.Annotations, s.Paused, s.Reason, s.Object.Status.Placed, false}
}

func (s *Source) places(m *Member) bool {
	return !s.Deleting && s.rule != nil && s.rule.Evaluate(m.Candidate()) == placement.Placed
}

// verdict returns the reason and the message of Synced, if they still hold.
func (s Snapshot) verdict(object *v1alpha1.FederatedNamespace, t testimony, placed []*Member) (State, string) {
	synced := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionSynced)
	switch {
	case synced == nil:
		return Unknown, "no controller-manager has reported on it yet"
	case object.Status.ObservedGeneration != object.Generation && object.DeletionTimestamp != nil:
		return Unknown, "it is being deleted, and no controller-manager has reported on its latest change yet"
	case object.Status.ObservedGeneration != object.Generation:
		return Unknown, "no controller-manager has reported on its latest change yet"
	case !State(synced.Reason).IsFault() && !t.covers(placed, s.noticed()):
		return Unknown, "its members have changed since its status was written"
	}
	return State(synced.Reason), synced.Message
}

// judge says how the source stands in a member that it is placed in, or may be.
func (s *Source) judge(in *Standing, m *Member, t testimony) {
	switch reported := t.problems[m.Name]; {
	case s.Reason == Unknown:
		in.State, in.Message = Unknown, s.Message
	case len(reported) > 0:
		in.lead(reported[0], m)
		in.Problems = ofObjects(reported)
	case s.Reason.IsFault():
		in.State, in.Message = s.Reason, s.Message
	case t.isCut && m.IsStandby():
		in.State, in.Message = Standby, m.Agent.Message
	case t.mayHide:
		in.State, in.Message = Unknown, fmt.Sprintf("its status has room for only %d problems, and doesn't say whether this member has one", len(s.Object.Status.Problems))
	case !m.Ready:
		in.State, in.Message = LastSeenSynced, m.lastSeenInSync()
	default:
		in.State = Synced
	}
}
