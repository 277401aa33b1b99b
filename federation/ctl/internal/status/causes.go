package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/ctl/internal/ref"
	"github.com/atoll-federation/atoll/federation/ctl/internal/standing"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// cause is one thing that is wrong, however many sources and members it touches.
type cause struct {
	state standing.State
	// title is the state, or for members that are down, NotReady and its reason.
	title string
	// message and next, which is a command less the program, are those of the first that it touches.
	message, next    string
	sources, members sets.Set[string]
}

type causeKey struct{ title, gist string }

type causeList struct {
	byKey map[causeKey]*cause
	all   []*cause
}

// causesOf returns the causes of all that is not as wished, the most urgent first.
func causesOf(f standing.Fleet) []*cause {
	l := causeList{byKey: map[causeKey]*cause{}}
	for i := range f.Members {
		if m := &f.Members[i]; !m.Ready || m.Agent.IsTroubled() {
			l.ailing(m)
		}
		if m := &f.Members[i]; m.Paused {
			l.pausedMember(m)
		}
	}
	for i := range f.Sources {
		s := &f.Sources[i]
		own := ownProblem(s)
		switch own {
		case "":
		case standing.Paused:
			l.pausedSource(s)
		default:
			l.add(cause{state: own, message: s.Message, next: explainCommand(s)}, gist(s.Message, s.Name)).sources.Insert(s.Name)
		}
		for _, in := range s.Standings {
			if in.State.IsProblem() && in.State != own {
				m := f.Member(in.Member)
				c := l.causeOf(s, m, in)
				c.sources.Insert(s.Name)
				c.members.Insert(m.Name)
			}
		}
	}
	slices.SortStableFunc(l.all, func(a, b *cause) int { return cmp.Or(a.state.Compare(b.state), len(b.sources)-len(a.sources)) })
	return l.all
}

func (l *causeList) causeOf(s *standing.Source, m *standing.Member, in standing.Standing) *cause {
	c := cause{state: in.State, message: in.Message, next: explainCommand(s)}
	switch r := in.Removal; {
	case r != nil:
		return l.add(c, fmt.Sprint(r.Cause, r.Policy, r.State, r.Approved, r.Obstacle))
	case in.State == standing.ClusterNotReady && !m.Ready, in.State == standing.NotElectedLeader && m.Agent.IsTroubled():
		return l.ailing(m)
	case in.State == standing.Paused && m.Paused:
		return l.pausedMember(m)
	case in.State == standing.Paused, in.State == standing.Progressing, in.State == standing.ClusterNotReady:
		return l.add(c, "")
	}
	return l.add(c, gist(in.Message, s.Name))
}

// ailing is for a member that is down, or whose agent is in trouble.
func (l *causeList) ailing(m *standing.Member) *cause {
	reason, _ := ailment(m)
	like := cause{
		state: standing.ClusterNotReady, title: fmt.Sprintf("%s (%s)", notReady, reason),
		message: "nothing reaches a member until it is Ready; it then catches up", next: "explain " + ref.Member.Named(m.Name).String(),
	}
	if m.Ready {
		like.title = reason
	}
	if m.Agent != nil {
		like.message = cmp.Or(remedy(m), like.message)
	}
	c := l.add(like, like.message)
	c.members.Insert(m.Name)
	return c
}

func (l *causeList) pausedMember(m *standing.Member) *cause {
	c := l.add(cause{
		state: standing.Paused, message: "nothing is written or deleted in a paused member", next: "resume " + ref.Member.Named(m.Name).String(),
	}, "member")
	c.members.Insert(m.Name)
	return c
}

func (l *causeList) pausedSource(s *standing.Source) {
	l.add(cause{
		state: standing.Paused, message: "nothing is written or deleted for a paused source", next: "resume " + ref.Source.Named(s.Name).String(),
	}, "source").sources.Insert(s.Name)
}

// add returns the cause that has c's title and this gist, which is c if it is the first.
func (l *causeList) add(c cause, gist string) *cause {
	key := causeKey{cmp.Or(c.title, string(c.state)), gist}
	if l.byKey[key] == nil {
		c.title, c.sources, c.members = key.title, sets.New[string](), sets.New[string]()
		l.byKey[key] = new(c)
		l.all = append(l.all, l.byKey[key])
	}
	return l.byKey[key]
}

// gist is equal for messages that differ only in the name of their source.
func gist(message, source string) string {
	words := strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(` /"':;,`, r) })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == source }), " ")
}

func explainCommand(s *standing.Source) string {
	return "explain " + ref.Source.Named(s.Name).String()
}

func drawCauses(p *page, causes []*cause, l limits) {
	if len(causes) > 0 {
		p.blank()
	}
	for _, c := range causes[:min(len(causes), l.causes)] {
		who := slices.DeleteFunc([]string{some(c.sources, "source"), some(c.members, "member")}, func(s string) bool { return s == "" })
		title := c.title + ": " + strings.Join(who, " in ")
		if l.brief {
			p.lines = append(p.lines, p.paint.Paint(lookOf(c.state).color, text.Line(title+": "+c.message, max(p.width, narrowest))))
			continue
		}
		p.say("", lookOf(c.state).color, "%s", title)
		p.say(gap, cli.Plain, "%s", c.message)
		p.command("Next", "%s %s", p.program, c.next)
		if c.state == standing.DeletionHeld {
			p.command("Then", "%s approve %s", p.program, approvable(c.sources))
		}
	}
	if rest := len(causes) - l.causes; rest > 0 {
		p.say("", cli.Faint, "and %s: see --all", count(rest, "more cause"))
	}
}

func approvable(sources sets.Set[string]) string {
	if len(sources) > 1 {
		return "--all"
	}
	return sets.List(sources)[0]
}

// some names a few, and counts many.
func some(names sets.Set[string], noun string) string {
	const few = 3
	if sorted := sets.List(names); len(sorted) > few {
		return fmt.Sprintf("%s (%s, ...)", count(len(sorted), noun), sorted[0])
	}
	return strings.Join(sets.List(names), ", ")
}
