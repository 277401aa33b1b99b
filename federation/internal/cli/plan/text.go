package plan

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// actionStyles says how each section is worded in a heading and in the summary, and which colour it has.
var actionStyles = map[string]struct {
	heading, summary string
	color            cli.Color
}{
	actionDelete:   {heading: "Delete", summary: "to delete", color: cli.Red},
	actionRelease:  {heading: "Remove Atoll's fields from", summary: "to release", color: cli.Red},
	actionAdopt:    {heading: "Adopt", summary: "to adopt", color: cli.Yellow},
	actionTransfer: {heading: "Take over", summary: "to change owner", color: cli.Yellow},
	actionUpdate:   {heading: "Change", summary: "to change", color: cli.Yellow},
	actionCreate:   {heading: "Create", summary: "to create", color: cli.Green},
	actionRetain:   {heading: "Keep, but stop managing,", summary: "left behind", color: cli.Cyan},
	actionCancel:   {heading: "Cancel the pending deletion", summary: "cancelled", color: cli.Cyan},

	sectionHooks:     {heading: "Run hook", summary: "to run", color: cli.Green},
	sectionLastHooks: {heading: "Then run hook", summary: "to run afterwards", color: cli.Green},
}

var waitPhrases = map[string]string{
	waitPause:       "once the pause has ended",
	waitAcceptance:  "once the member is accepted",
	waitElection:    "once the member follows this host",
	waitNamespace:   "once its namespace is in sync there",
	waitEviction:    "once the eviction has come that far",
	waitDelay:       "after the deletion delay",
	waitApproval:    "after approval",
	waitValidSpec:   "once the spec is valid",
	waitRollout:     "after the rollout",
	waitReplacement: "once its replacement is Healthy",
}

// writeText prints the plan for people. Equal changes are printed once, with a list of where they are made.
func (cs *changeSet) writeText(out io.Writer, painter cli.Painter) error {
	type body struct{ note, warnings, diff string }
	w := bufio.NewWriter(out)
	headings, byHeading := cli.GroupBy(cs.Changes, cs.heading)
	for _, heading := range headings {
		section := byHeading[heading][0].section()
		fmt.Fprintln(w, painter.Paint(actionStyles[section].color, cli.Line(heading)))
		bodies, byBody := cli.GroupBy(byHeading[heading], func(c change) body {
			b := body{note: c.Note, warnings: strings.Join(c.Warnings, "\n")}
			if !c.Hook {
				b.diff = c.Diff
			}
			return b
		})
		for _, b := range bodies {
			writeLocations(w, byBody[b], section == actionDelete)
			if b.note != "" {
				fmt.Fprintf(w, "    (%s)\n", cli.Line(b.note))
			}
			for _, warning := range byBody[b][0].Warnings {
				fmt.Fprintf(w, "    %s\n", painter.Paint(cli.Yellow, "Warning: "+cli.Line(warning)))
			}
			writeDiff(w, painter, b.diff)
		}
		fmt.Fprintln(w)
	}
	cs.writeValues(w, painter)
	cs.writeRollouts(w, painter)
	cs.writeProblems(w, painter)
	cs.writePreapprovals(w, painter)
	fmt.Fprintf(w, "On the host: %s.\n", cli.Line(cmp.Or(cs.hostSummary(), "no changes")))
	where := "In the members"
	if cs.Estimated {
		where += ", as far as the workloads show"
	}
	fmt.Fprintf(w, "%s: %s.\n", where, cmp.Or(cs.memberSummary(painter), "no changes"))
	return w.Flush()
}

// heading says what a change does and when, but not where.
func (cs *changeSet) heading(c change) string {
	heading := actionStyles[c.section()].heading
	if c.Action != actionCancel {
		heading += " " + describeTarget(c)
	} else if c.Object != "" {
		heading += " of " + c.Object
	}
	if c.From != "" {
		heading += " from " + report.ShortName(c.From)
	}

	var when []string
	for _, wait := range c.WaitsFor {
		phrase := waitPhrases[wait]
		if wait == waitDelay && !cs.Estimated {
			phrase += " of " + cs.deletionDelay.String()
		}
		if wait == waitReplacement && c.Source.IsNamespace() {
			phrase = "once its workloads have moved"
		}
		when = append(when, phrase)
	}
	if len(when) > 0 {
		heading += ", " + strings.Join(when, " and ")
	} else if c.Action == actionDelete {
		heading += ", at once"
	}
	if c.Estimated {
		heading += " (estimated)"
	}
	return heading
}

// deletedWith says, by kind, what a member deletes together with an object.
var deletedWith = map[string]string{
	"CustomResourceDefinition": " AND ALL OBJECTS OF ITS KIND",
	"Namespace":                " AND ALL THAT IS IN IT",
	"PersistentVolume":         " AND POSSIBLY ITS DATA",
}

func describeTarget(c change) string {
	isNamespace := c.Object == "Namespace/"+c.Namespace
	switch {
	case c.Source.IsWorkload():
		return cmp.Or(c.Object, "the workload's objects")
	case c.Source.IsAddon() && c.Action == actionDelete && c.Object != "":
		kind, _, _ := strings.Cut(c.Object, "/")
		return c.Object + deletedWith[kind]
	case c.Source.IsAddon():
		return cmp.Or(c.Object, "the add-on's objects")
	case isNamespace && c.Action == actionDelete:
		return "the namespace AND ALL THAT IS IN IT"
	case isNamespace, c.Action == actionRetain:
		return "the namespace"
	}
	return cmp.Or(c.Object, "what Atoll put in the namespace")
}

// writeLocations writes a line for each set of members, with the sources that change in exactly those. Long lists are
// cut unless complete is true.
func writeLocations(w io.Writer, changes []change, complete bool) {
	list := text.List
	if complete {
		list = func(names []string) string { return strings.Join(names, ", ") }
	}
	sources, bySource := cli.GroupBy(changes, func(c change) string { return report.DisplayName(c.Source) })
	memberSets, byMembers := cli.GroupBy(sources, func(source string) string {
		var members []string
		for _, c := range bySource[source] {
			members = append(members, c.Member)
		}
		return strings.Join(slices.Compact(members), " ") // a hook can run twice
	})
	for _, members := range memberSets {
		fmt.Fprintf(w, "  %s in %s\n", list(byMembers[members]), cmp.Or(list(strings.Fields(members)), "each member that gets it"))
	}
}

// writeDiff writes a diff with "..." in place of the headers between hunks.
func writeDiff(w io.Writer, painter cli.Painter, diff string) {
	colors := map[byte]cli.Color{'-': cli.Red, '+': cli.Green}
	for i, line := range slices.Collect(strings.Lines(diff)) {
		line = cli.Lines(strings.TrimSuffix(line, "\n"))
		if !strings.HasPrefix(line, "@@") {
			fmt.Fprintln(w, "    "+painter.Paint(colors[line[0]], line))
		} else if i > 0 {
			fmt.Fprintln(w, "    "+painter.Paint(cli.Faint, "..."))
		}
	}
}

// writeProblems writes each distinct problem once, because one mistake in a profile affects all its sources.
func (cs *changeSet) writeProblems(w io.Writer, painter cli.Painter) {
	causes, byCause := cli.GroupBy(cs.Problems, func(p problemView) problemView {
		return problemView{Object: p.Object, Reason: p.Reason, Message: p.Message}
	})
	for _, cause := range causes {
		message := strings.TrimPrefix(cause.Object+": "+cause.Message, ": ")
		fmt.Fprintf(w, "%s %s\n", painter.Paint(cli.Red, cause.Reason+":"), cli.Line(message))
		var locations []string
		for _, p := range byCause[cause] {
			if p.Source != "" && p.Member != "" {
				locations = append(locations, string(p.Source)+" in "+p.Member)
			} else {
				locations = append(locations, cmp.Or(string(p.Source), p.Member))
			}
		}
		if locations[0] != "" {
			fmt.Fprintln(w, "  "+text.List(locations))
		}
		fmt.Fprintln(w)
	}
}

func (cs *changeSet) writePreapprovals(w io.Writer, painter cli.Painter) {
	if len(cs.Preapprovals) == 0 {
		return
	}
	fmt.Fprintln(w, "To approve these deletions in advance, apply the change with these metadata.annotations:")
	for _, p := range cs.Preapprovals {
		fmt.Fprintf(w, "  %s (%s)\n", cli.Line(p.Object), cli.Line(p.Location))
		fmt.Fprintf(w, "    %s\n", painter.Paint(cli.Cyan, p.Annotation+": "+p.Value))
	}
	fmt.Fprintln(w)
}

func (cs *changeSet) hostSummary() string {
	objects := map[string][]string{}
	for _, c := range cs.Host {
		objects[c.Action] = append(objects[c.Action], c.Object)
	}
	var parts []string
	for _, action := range []string{actionDelete, actionUpdate, actionCreate} {
		if names := objects[action]; len(names) > 0 {
			parts = append(parts, fmt.Sprintf("%d %s (%s)", len(names), actionStyles[action].summary, text.List(names)))
		}
	}
	if n := len(objects[actionNone]); n > 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", n))
	}
	return strings.Join(parts, ", ")
}

func (cs *changeSet) memberSummary(painter cli.Painter) string {
	var parts []string
	actions, byAction := cli.GroupBy(cs.Changes, change.section)
	for _, action := range actions {
		style := actionStyles[action]
		parts = append(parts, painter.Paint(style.color, fmt.Sprintf("%d %s", len(byAction[action]), style.summary)))
	}
	if keeping := cs.keepingMembers(); len(keeping) > 0 {
		parts = append(parts, painter.Paint(cli.Red, "not delivered to "+text.List(keeping)))
	}
	if len(cs.Unchecked) > 0 {
		unseen := "possibly deletions that can't be seen in " + text.List(cs.Unchecked)
		if len(parts) > 0 {
			unseen = "and " + unseen
		}
		parts = append(parts, painter.Paint(cli.Red, unseen))
	} else if len(cs.Changes) > 0 && byAction[actionDelete] == nil {
		parts = append(parts, "nothing to delete")
	}
	return strings.Join(parts, ", ")
}
