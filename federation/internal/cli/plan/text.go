package plan

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// wording says how an action is shown: in a heading, in the summary, and in which colour.
var wording = map[string]struct {
	heading, summary string
	color            cli.Color
}{
	actionDelete:  {"Delete", "to delete", cli.Red},
	actionRelease: {"Take Atoll's fields off", "to release", cli.Red},
	actionAdopt:   {"Adopt", "to adopt", cli.Yellow},
	actionUpdate:  {"Change", "to change", cli.Yellow},
	actionCreate:  {"Create", "to create", cli.Green},
	actionRetain:  {"Leave the namespace as it is, and manage it no longer", "left behind", cli.Cyan},
	actionCancel:  {"Call off the deletion that is waiting", "called off", cli.Cyan},
}

// detail is what tells apart the changes under one heading, their places aside.
type detail struct {
	note, diff string
}

// write prints the plan for people: equal changes once, with the places where they are made.
func (p *changeSet) write(out io.Writer, painter cli.Painter) error {
	w := bufio.NewWriter(out)
	headings, byHeading := cli.GroupBy(p.Changes, p.heading)
	for _, heading := range headings {
		action := byHeading[heading][0].Action
		fmt.Fprintln(w, painter.Paint(wording[action].color, cli.Line(heading)))
		details, byDetail := cli.GroupBy(byHeading[heading], func(c change) detail { return detail{c.Note, c.Diff} })
		for _, d := range details {
			for _, place := range places(byDetail[d], action == actionDelete) {
				fmt.Fprintln(w, "  "+place)
			}
			if d.note != "" {
				fmt.Fprintf(w, "    (%s)\n", cli.Line(d.note))
			}
			writeDiff(w, painter, d.diff)
		}
		fmt.Fprintln(w)
	}
	p.writeProblems(w, painter)
	p.writeSummary(w, painter)
	return w.Flush()
}

func (p *changeSet) heading(c change) string {
	what := cmp.Or(c.Object, "what Atoll put in the namespace")
	switch isNamespace, ofWorkload := c.Object == "Namespace/"+c.Namespace, model.SourceRef(c.Source).IsWorkload(); {
	case ofWorkload && c.Action == actionRetain:
		return "Leave the workload as it is, and manage it no longer"
	case c.Action == actionRetain, c.Action == actionCancel:
		return wording[c.Action].heading
	case ofWorkload:
		what = cmp.Or(c.Object, "the workload's objects")
	case isNamespace && c.Action == actionDelete:
		what = "the namespace AND ALL THAT IS IN IT"
	case isNamespace:
		what = "the namespace"
	}
	var when []string
	for _, wait := range c.WaitsFor {
		when = append(when, map[string]string{
			waitPause:      "once the pause has ended",
			waitAcceptance: "once the member is accepted",
			waitElection:   "once the member follows this host",
			waitNamespace:  "once its namespace is in sync there",
			waitEviction:   "once the eviction has come that far",
			waitDelay:      "after the deletion delay of " + p.delay.String(),
			waitApproval:   "after approval",
		}[wait])
	}
	if when == nil && c.Action == actionDelete {
		when = []string{"at once"}
	}
	heading := wording[c.Action].heading + " " + what
	if when != nil {
		heading += ", " + strings.Join(when, " and ")
	}
	if c.Estimated {
		heading += " (estimated)"
	}
	return heading
}

// places returns a line for each set of members, with the sources that change in just those. Unless all is
// set, long lists are cut.
func places(changes []change, all bool) (lines []string) {
	list := text.List
	if all {
		list = func(names []string) string { return strings.Join(names, ", ") }
	}
	sources, bySource := cli.GroupBy(changes, func(c change) string { return nameOf(model.SourceRef(c.Source)) })
	sets, bySet := cli.GroupBy(sources, func(source string) string {
		var members []string
		for _, c := range bySource[source] {
			members = append(members, c.Member)
		}
		return strings.Join(members, " ")
	})
	for _, members := range sets {
		lines = append(lines, list(bySet[members])+" in "+list(strings.Fields(members)))
	}
	return lines
}

func writeDiff(w io.Writer, painter cli.Painter, diff string) {
	colors := map[byte]cli.Color{'-': cli.Red, '+': cli.Green}
	for i, line := range slices.Collect(strings.Lines(diff)) {
		switch line = cli.Lines(strings.TrimSuffix(line, "\n")); {
		case !strings.HasPrefix(line, "@@"):
			fmt.Fprintln(w, "    "+painter.Paint(colors[line[0]], line))
		case i > 0:
			fmt.Fprintln(w, "    "+painter.Paint(cli.Faint, "..."))
		}
	}
}

// writeProblems gives each cause once: a slip in a profile is one of all its sources.
func (p *changeSet) writeProblems(w io.Writer, painter cli.Painter) {
	causes, byCause := cli.GroupBy(p.Problems, func(p problem) problem { return problem{Object: p.Object, Reason: p.Reason, Message: p.Message} })
	for _, cause := range causes {
		var where []string
		for _, found := range byCause[cause] {
			where = append(where, strings.Join(slices.DeleteFunc([]string{found.Source, found.Member}, func(s string) bool { return s == "" }), " in "))
		}
		fmt.Fprintf(w, "%s %s\n", painter.Paint(cli.Red, cause.Reason+":"), cli.Line(strings.TrimPrefix(cause.Object+": "+cause.Message, ": ")))
		if where[0] != "" {
			fmt.Fprintln(w, "  "+text.List(where))
		}
		fmt.Fprintln(w)
	}
}

func (p *changeSet) writeSummary(w io.Writer, painter cli.Painter) {
	_, onHost := cli.GroupBy(p.Host, func(c hostChange) string { return c.Action })
	var parts []string
	for _, action := range []string{actionDelete, actionUpdate, actionCreate} {
		var names []string
		for _, c := range onHost[action] {
			names = append(names, c.Object)
		}
		if names != nil {
			parts = append(parts, fmt.Sprintf("%d %s (%s)", len(names), wording[action].summary, text.List(names)))
		}
	}
	if n := len(onHost[actionNone]); n > 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", n))
	}
	fmt.Fprintf(w, "On the host: %s.\n", cli.Line(cmp.Or(strings.Join(parts, ", "), "no changes")))

	parts = nil
	actions, byAction := cli.GroupBy(p.Changes, func(c change) string { return c.Action })
	for _, action := range actions {
		parts = append(parts, painter.Paint(wording[action].color, fmt.Sprintf("%d %s", len(byAction[action]), wording[action].summary)))
	}
	if len(p.Changes) > 0 && len(p.Unchecked) == 0 && byAction[actionDelete] == nil {
		parts = append(parts, "nothing to delete")
	}
	if len(p.Unchecked) > 0 {
		parts = append(parts, painter.Paint(cli.Red, "perhaps deletions that can't be seen in "+text.List(p.Unchecked)))
	}
	fmt.Fprintf(w, "In the members: %s.\n", cmp.Or(strings.Join(parts, ", "), "no changes"))
}
