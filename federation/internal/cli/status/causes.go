package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/util/text"
)

// cause is one thing that is wrong, however many sources and members it touches.
type cause struct {
	state standing.State
	// title is the state, or for members that are down, NotReady and its reason.
	title string
	// message and next, which is a command less the program, are those of the first that it touches.
	message, remedy, next string
	// workloads are spelled as arguments.
	sources, workloads, members sets.Set[string]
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
				c := l.causeOf(m, in, explainCommand(s), s.Name)
				c.sources.Insert(s.Name)
				c.members.Insert(m.Name)
			}
		}
	}
	for i := range f.Workloads {
		l.addWorkload(f, &f.Workloads[i])
	}
	slices.SortStableFunc(l.all, func(a, b *cause) int {
		return cmp.Or(a.state.Compare(b.state), len(b.sources)-len(a.sources), len(b.workloads)-len(a.workloads))
	})
	return l.all
}

// causeOf takes the names of the source, and nil for a member that is not known.
func (l *causeList) causeOf(m *standing.Member, in standing.Standing, next string, names ...string) *cause {
	c := cause{state: in.State, message: in.Message, next: next}
	switch r := in.Removal; {
	case r != nil:
		return l.add(c, fmt.Sprint(r.Cause, r.Policy, r.State, r.Approved, r.Obstacle, r.OfWorkload))
	case m == nil:
	case in.State == standing.ClusterNotReady && !m.Ready, in.State == standing.NotElectedLeader && m.Agent.IsTroubled():
		return l.ailing(m)
	case in.State == standing.Paused && m.Paused:
		return l.pausedMember(m)
	case in.State == standing.Paused, in.State == standing.Progressing, in.State == standing.ClusterNotReady:
		return l.add(c, "")
	}
	return l.add(c, gist(in.Message, names...))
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
		c.title, c.sources, c.workloads, c.members = key.title, sets.New[string](), sets.New[string](), sets.New[string]()
		l.byKey[key] = new(c)
		l.all = append(l.all, l.byKey[key])
	}
	return l.byKey[key]
}

// gist is equal for messages that differ only in the names of their source.
func gist(message string, names ...string) string {
	words := strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(` /"':;,`, r) })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return slices.Contains(names, word) }), " ")
}

func explainCommand(s *standing.Source) string {
	return "explain " + ref.Source.Named(s.Name).String()
}

func drawCauses(p *page, causes []*cause, l limits) {
	if len(causes) > 0 {
		p.blank()
	}
	for _, c := range causes[:min(len(causes), l.causes)] {
		workloads := strings.Fields(some(c.workloads, "workload"))
		for i, word := range workloads {
			workloads[i] = p.cut(word, len(gap)) // two long names are wider than a terminal
		}
		title := c.title + ": " + join(" in ", join(" and ", some(c.sources, "source"), strings.Join(workloads, " ")), some(c.members, "member"))
		if l.brief {
			p.lines = append(p.lines, p.paint.Paint(lookOf(c.state).color, text.Line(title+": "+c.message, max(p.width, narrowest))))
			continue
		}
		p.say("", lookOf(c.state).color, "%s", title)
		p.say(gap, cli.Plain, "%s", c.message)
		p.fact("What to do", c.remedy)
		p.command("Next", "%s %s", p.program, c.next)
		if c.state == standing.DeletionHeld {
			p.command("Then", "%s approve %s", p.program, approvable(c.sources.Union(c.workloads)))
		}
	}
	if rest := len(causes) - l.causes; rest > 0 {
		p.say("", cli.Faint, "and %s: see --all", count(rest, "more cause"))
	}
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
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
