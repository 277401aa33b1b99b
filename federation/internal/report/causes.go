package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/model"
)

// NotReady is the one word that a report uses for a member that is down, whatever the reason of its Ready condition.
const NotReady = "NotReady"

// Cause is one thing that is wrong, however many sources and members it affects.
type Cause struct {
	State State
	// Title is the State, or something more precise such as "NotReady (Unreachable)".
	Title string
	// These are those for the first source or member that is affected. Effect says what waits because of the cause. It
	// and Remedy may be empty.
	Message string
	Effect  string
	Remedy  string
	Next    Action
	// These hold what is affected. Sources are given by their DisplayName.
	Namespaces, Addons, Workloads, Members sets.Set[string]

	// waits are the deletions that the cause is about.
	waits []Wait
	// rollout is the source or the profile whose rollout the cause is about, as command lines name it.
	rollout string
}

// Sources returns the namespaces, the add-ons and the workloads that are affected, in that order.
func (c *Cause) Sources() []string {
	return slices.Concat(sets.List(c.Namespaces), sets.List(c.Addons), sets.List(c.Workloads))
}

// NeedsApproval reports whether the cause is a deletion or a rollout that waits until a user approves it.
func (c *Cause) NeedsApproval() bool {
	if c.rollout != "" {
		return c.State == AwaitingApproval
	}
	return len(c.waits) > 0 && c.waits[0].IsHeld() && !c.waits[0].Approved
}

// Actions returns the commands that lead to a fix, in order.
func (c *Cause) Actions() []Action {
	switch {
	case !c.NeedsApproval():
		return []Action{c.Next}
	case c.rollout != "":
		return []Action{c.Next, atollctl("Then", "rollout promote %s", c.rollout)}
	}
	return []Action{c.Next, atollctl("Then", "approve %s", c.approvalTarget())}
}

// approvalTarget returns the narrowest arguments with which approve covers the cause's holds. Only those of the deletion
// brake can be approved together. For the others, it names the first source.
func (c *Cause) approvalTarget() string {
	sources := c.Sources()
	if len(sources) == 1 || c.waits[0].Reason != HeldByBrake {
		return sources[0]
	}
	// The prunes of a cause have the same members, and approve covers them only if it is given all.
	if first := c.waits[0]; first.Kind == WaitingPrune && sets.New(first.CausedBy...).HasAny(first.MemberNames()...) {
		return strings.Join(first.MemberNames(), " ")
	}
	for _, changed := range c.waits[0].CausedBy {
		if !slices.ContainsFunc(c.waits, func(w Wait) bool { return !slices.Contains(w.CausedBy, changed) }) {
			return changed
		}
	}
	return "--all"
}

func (c *Cause) addSource(source model.SourceRef) {
	switch {
	case source.IsWorkload():
		c.Workloads.Insert(DisplayName(source))
	case source.IsAddon():
		c.Addons.Insert(DisplayName(source))
	default:
		c.Namespaces.Insert(DisplayName(source))
	}
}

// Causes returns the causes of all problems in the fleet, the most urgent first.
func (f Fleet) Causes() []*Cause {
	l := causeList{byKey: map[causeKey]*Cause{}}
	for i := range f.Members {
		m := &f.Members[i]
		if m.HasProblem() {
			l.memberProblem(m)
		}
		if m.Paused {
			l.memberPause(m)
		}
	}
	for _, s := range f.Sources() {
		own := s.OwnProblem()
		for _, c := range l.causesOfSource(&s, own) {
			c.addSource(s.Ref)
		}
		for _, e := range s.Entries {
			m := f.Member(e.Member)
			for _, c := range l.causesOfEntry(&s, own, new(e.withoutPrunes(m)), m) {
				c.addSource(s.Ref)
				c.Members.Insert(e.Member)
			}
		}
	}
	slices.SortStableFunc(l.causes, func(a, b *Cause) int {
		return cmp.Or(a.State.Compare(b.State),
			len(b.Namespaces)-len(a.Namespaces), len(b.Addons)-len(a.Addons), len(b.Workloads)-len(a.Workloads))
	})
	return l.causes
}

// causeList merges the problems that have the same cause.
type causeList struct {
	byKey map[causeKey]*Cause
	// causes are in the order in which they were found.
	causes []*Cause
}

// causeKey identifies a cause. group tells apart the causes that have the same title.
type causeKey struct{ title, group string }

// getOrAdd returns the cause that has c's title and the given group. If there is none yet, it adds c.
func (l *causeList) getOrAdd(c Cause, group string) *Cause {
	key := causeKey{cmp.Or(c.Title, string(c.State)), group}
	if l.byKey[key] == nil {
		c.Title = key.title
		c.Namespaces = sets.New[string]()
		c.Addons = sets.New[string]()
		c.Workloads = sets.New[string]()
		c.Members = sets.New[string]()
		l.byKey[key] = new(c)
		l.causes = append(l.causes, l.byKey[key])
	}
	return l.byKey[key]
}

// causesOfSource returns the causes of the problems that concern a source as a whole. own is its OwnProblem.
func (l *causeList) causesOfSource(s *SourceView, own State) []*Cause {
	var causes []*Cause
	add := func(reason State, message string) {
		c := Cause{State: reason, Message: message, Next: s.ExplainAction()}
		if s.Ref.IsWorkload() {
			c.Remedy = s.SchedulingRemedy(reason)
		}
		if w, found := s.findWait("", WaitingApply); found && reason.IsSpecError() {
			c.Effect = w.Message
		}
		causes = append(causes, l.getOrAdd(c, s.Kind+" "+withoutNames(message, s)))
	}

	if own == Paused {
		c := Cause{
			State:   Paused,
			Message: "nothing is written or deleted for a paused source",
			Next:    next("resume", ShortName(s.Ref)),
		}
		if s.Ref.IsWorkload() {
			c.Message = "nothing is written, deleted or moved for a paused workload"
		}
		causes = append(causes, l.getOrAdd(c, s.Kind))
	} else if own != "" {
		add(own, s.Message)
	}
	// Progressing and Paused are left to the entry of the member that the workload waits for.
	reason := s.Scheduled.Reason
	if s.Ref.IsWorkload() && reason.IsProblem() && reason != own && reason != Progressing && reason != Paused {
		add(reason, s.Scheduled.Message)
	}
	for _, r := range s.Rollouts {
		// The source's own problem already describes a strategy that is missing or invalid.
		if !own.IsSpecError() || r.Reason != string(own) {
			c := Cause{State: r.State, Title: r.Title(), Message: r.Message, Next: r.StatusAction(), rollout: r.Of}
			if r.Of == ShortName(s.Ref) {
				c.Title = fmt.Sprintf("Rollout (%s)", r.State) // the cause names the source anyway
			}
			causes = append(causes, l.getOrAdd(c, r.Of))
		}
	}
	for _, w := range s.WaitsIn("") {
		if w.Kind == WaitingPrune {
			causes = append(causes, l.causeOfDeletion(s, w, fmt.Sprint(w.Objects, w.Members, w.CausedBy, w.Caveats)))
		}
	}
	return causes
}

// causesOfEntry returns the causes of a source's problems in one member, apart from its OwnProblem. m is nil if the
// member is not known.
func (l *causeList) causesOfEntry(s *SourceView, own State, e *Entry, m *MemberView) []*Cause {
	var causes []*Cause
	if e.State.IsProblem() && e.State != own {
		causes = append(causes, l.causeOfState(s, e, m))
	}
	if s.HasInstances() && e.Selected && e.Health.Reason.IsProblem() && own != Unknown && e.State != Standby {
		if c := l.causeOfHealth(s, e, m); c != nil {
			causes = append(causes, c)
		}
	}
	w, found := s.findWait(e.Member, WaitingMove)
	if found {
		causes = append(causes, l.causeOfMove(s, e, w))
	}
	return causes
}

func (l *causeList) causeOfMove(s *SourceView, e *Entry, w Wait) *Cause {
	if w.IsHeld() {
		return l.causeOfDeletion(s, w, "")
	}
	c := Cause{State: Evicting, Title: "Moving", Message: w.Message, Next: s.ExplainAction()}
	if e.Eviction.InProgress() {
		c.Title = fmt.Sprintf("%s (%s, %s)", Evicting, e.Eviction.Reason, e.Eviction.State)
	}
	if w.Hold != "" {
		return l.getOrAdd(c, fmt.Sprintln(s.Kind, w.Reason)) // each message has a hold of its own
	}
	return l.getOrAdd(c, withoutNames(c.Message, s))
}

func (l *causeList) causeOfState(s *SourceView, e *Entry, m *MemberView) *Cause {
	c := Cause{State: e.State, Message: e.Message, Next: s.ExplainAction()}
	if w, found := s.findWait(e.Member, WaitingRemoval); found {
		return l.causeOfDeletion(s, w, fmt.Sprint(w.Loses, e.Removal.Obstacle))
	}
	if e.State == NamespaceNotSynced {
		if !s.fleetHidden {
			c.Next = s.explainNamespaceAction()
		}
		return l.getOrAdd(c, s.Ref.Namespace())
	}
	if w, found := s.findWait(e.Member, WaitingApply); found {
		c.Effect = w.Message
	}
	if m != nil {
		switch {
		case e.State == ClusterNotReady && !m.Ready, e.State == NotElectedLeader && m.Agent.HasProblem():
			return l.memberProblem(m)
		case e.State == Paused && m.Paused:
			return l.memberPause(m)
		case e.State == Paused, e.State == Progressing, e.State == ClusterNotReady:
			return l.getOrAdd(c, "") // these only wait, so their messages make no difference
		}
	}
	return l.getOrAdd(c, withoutNames(e.Message, s))
}

// causeOfDeletion returns the cause for a deletion that waits. group tells apart those that wait for the same reason.
func (l *causeList) causeOfDeletion(s *SourceView, w Wait, group string) *Cause {
	c := Cause{State: w.Reason.deletionState(), Message: w.Message, Next: s.ExplainAction()}
	if how := w.HowToCancel(); how != "" {
		c.Remedy = "to cancel, " + how
	}
	cause := l.getOrAdd(c, fmt.Sprintln(s.Kind, w.Kind, w.Reason, w.Approved, group))
	cause.Members.Insert(w.Members...)
	if w.IsHeld() && w.Reason == s.approvalReason && w.Member != "" {
		cause.Members.Insert(s.approvalMembers...)
	}
	cause.waits = append(cause.waits, w)
	return cause
}

// causeOfHealth returns why an instance is not Healthy, or nil if the entry's state already explains it.
func (l *causeList) causeOfHealth(s *SourceView, e *Entry, m *MemberView) *Cause {
	c := Cause{State: e.Health.Reason, Message: e.Health.Message, Next: s.ExplainAction()}
	switch {
	case c.State != Unknown:
		return l.getOrAdd(c, string(s.Ref))
	case m != nil && (!m.Ready || m.Agent.HasProblem()):
		return l.memberProblem(m)
	case e.State.IsProblem():
		return nil
	}
	c.Message = cmp.Or(c.Message, "its health is not known")
	return l.getOrAdd(c, "health")
}

// memberProblem returns the cause for a member that is down, or whose agent or token has a problem.
func (l *causeList) memberProblem(m *MemberView) *Cause {
	reason, _ := m.Problem()
	c := Cause{
		State:   ClusterNotReady,
		Title:   fmt.Sprintf("%s (%s)", NotReady, reason),
		Message: "nothing reaches a member until it is Ready; it then catches up",
		Next:    m.ExplainAction(),
	}
	if m.Ready {
		c.Title = reason
	}
	if m.Agent != nil || m.Ready {
		c.Message = cmp.Or(m.Remedy(), c.Message)
	}
	cause := l.getOrAdd(c, c.Message)
	cause.Members.Insert(m.Name)
	return cause
}

func (l *causeList) memberPause(m *MemberView) *Cause {
	c := Cause{
		State:   Paused,
		Message: "nothing is written or deleted in a paused member",
		Next:    next("resume", memberShortName(m.Name)),
	}
	cause := l.getOrAdd(c, "member")
	cause.Members.Insert(m.Name)
	return cause
}

// withoutNames returns a message without its source's name and namespace, so that the same error in many sources is
// listed once. The result is only compared with others, and never interpreted.
func withoutNames(message string, s *SourceView) string {
	words := strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(` /"':;,`, r) })
	words = slices.DeleteFunc(words, func(word string) bool { return word == s.Name || word == s.Namespace })
	return strings.Join(words, " ")
}
