package approve

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// This file decides what a command line approves, and describes that. It makes no requests.

// approval is what is approved for one source. It has no waits if the source is named, but has nothing to approve.
type approval struct {
	source *report.SourceView
	waits  []report.Wait
	named  bool
}

// isGiven reports whether the source has the approval already.
func (a approval) isGiven() bool {
	return !slices.ContainsFunc(a.waits, func(w report.Wait) bool { return !w.Approved })
}

// selection is what a command line approves.
type selection struct {
	// refs holds the keys of approvals, in the order of the fleet's sources.
	refs      []ref.Ref
	approvals map[ref.Ref]approval
	// unused holds the named profiles and members that have caused no hold.
	unused []ref.Ref
	// stillHeld names the sources with a hold that is related to the command line, but needs an approval of its own.
	stillHeld []string
	// shared names the sources with a hold that a named member shares with others. sharedBy names all members of those holds.
	shared, sharedBy sets.Set[string]
}

func selectWaits(fleet report.Fleet, targets batch.Targets) selection {
	s := selection{approvals: map[ref.Ref]approval{}, shared: sets.New[string](), sharedBy: sets.New[string]()}
	names := sets.New[string]()
	for _, r := range targets.Refs {
		names.Insert(r.String())
	}
	used := sets.New[string]()
	for _, source := range fleet.Sources() {
		r := ref.FromSource(source.Ref)
		a := approval{source: &source, named: names.Has(r.String())}
		isRelated := func(w report.Wait) bool { return a.named || targets.All || names.HasAny(w.CausedBy...) }
		for _, w := range source.NextApproval() {
			if !isRelated(w) || !a.named && w.Reason != report.HeldByBrake {
				continue
			}
			if !a.named && !targets.All && reachesOtherMembers(w, names) {
				if !w.Approved {
					s.shared.Insert(r.String())
					s.sharedBy.Insert(w.MemberNames()...)
				}
				continue
			}
			a.waits = append(a.waits, w)
			used.Insert(w.CausedBy...).Insert(w.MemberNames()...)
		}
		if a.named || len(a.waits) > 0 && (!targets.All || !a.isGiven()) {
			s.refs = append(s.refs, r)
			s.approvals[r] = a
		}
		staysHeld := func(w report.Wait) bool {
			isCovered := len(a.waits) > 0 && w.Reason == a.waits[0].Reason
			return w.IsHeld() && w.Reason != report.HeldByBrake && !w.Approved && isRelated(w) && !isCovered
		}
		if slices.ContainsFunc(source.Waits, staysHeld) {
			s.stillHeld = append(s.stillHeld, r.String())
		}
	}
	for _, r := range targets.Refs {
		if (r.Kind == ref.Profile || r.Kind == ref.Member) && !used.Has(r.String()) {
			s.unused = append(s.unused, r)
		}
	}
	return s
}

// reachesOtherMembers reports whether a wait is selected by some of its members, and also concerns one that is not named.
func reachesOtherMembers(w report.Wait, names sets.Set[string]) bool {
	members := w.MemberNames()
	isSelectedByProfile := names.HasAny(sets.New(w.CausedBy...).Delete(members...).UnsortedList()...)
	return !isSelectedByProfile && !names.HasAll(members...)
}

// whyUnused says why nothing is approved for a profile or a member.
func (s selection) whyUnused(r ref.Ref, program string) string {
	if s.sharedBy.Has(r.String()) {
		return fmt.Sprintf("%s shares its holds with other members, so nothing was approved for it", r)
	}
	return fmt.Sprintf("the deletion brake holds nothing because of %s, so nothing was approved for it; see %s status", r, program)
}

// needsConfirmation is false only for what the deletion brake holds of sources that are named. All else needs it, because
// a repeated command finds it in place of the hold that it was meant for.
func (s selection) needsConfirmation() bool {
	for _, a := range s.approvals {
		if !a.isGiven() && (!a.named || a.waits[0].Reason != report.HeldByBrake) {
			return true
		}
	}
	return false
}

func (s selection) warnings(program string) (warnings []string) {
	if s.shared.Len() > 0 {
		const format = "a hold that also deletes in other members stays in %s; undo the change of those members, " +
			"or approve it for all with %s approve %s"
		warnings = append(warnings,
			fmt.Sprintf(format, text.List(sets.List(s.shared)), program, strings.Join(sets.List(s.sharedBy), " ")))
	}
	switch {
	case len(s.stillHeld) > 0:
		const format = "CustomResourceDefinitions, Namespaces, PersistentVolumes, PersistentVolumeClaims and unexplained " +
			"objects need an approval of their own, and stay held in %s; see %s explain %s"
		warnings = append(warnings, fmt.Sprintf(format, text.List(s.stillHeld), program, s.stillHeld[0]))
	case len(s.refs) == 0 && len(s.unused) == 0:
		warnings = append(warnings, "no deletion waits for approval")
	}
	return warnings
}

// summary says what will be deleted where, and why. Sources that lose the same share a paragraph.
func (s selection) summary() []string {
	var paragraphs []string
	descriptions, byDescription := cli.GroupBy(s.refs, func(r ref.Ref) string { return s.approvals[r].describe() })
	for _, description := range descriptions {
		if description == "" {
			continue
		}
		var names []string
		for _, r := range byDescription[description] {
			names = append(names, r.String())
		}
		paragraphs = append(paragraphs, fmt.Sprintf("Approving %s deletes:\n  %s", strings.Join(names, ", "), description))
	}
	return paragraphs
}

// describe returns a line for each distinct deletion and then for each caveat, with the members that it applies to.
func (a approval) describe() string {
	type statement struct {
		text string
		// members is nil for all members of the source.
		members []string
	}
	var deletions, caveats []statement
	for _, w := range a.waits {
		deletions = append(deletions, statement{w.Loses, w.LimitedTo()})
		for _, caveat := range w.Caveats {
			caveats = append(caveats, statement{caveat, w.LimitedTo()})
		}
	}
	var lines []string
	texts, byText := cli.GroupBy(slices.Concat(deletions, caveats), func(s statement) string { return s.text })
	for _, t := range texts {
		members := sets.New[string]()
		for _, s := range byText[t] {
			members.Insert(s.members...)
		}
		where := strings.Join(sets.List(members), ", ")
		if slices.ContainsFunc(byText[t], func(s statement) bool { return s.members == nil }) {
			where = "all members of the source"
		}
		lines = append(lines, fmt.Sprintf("in %s: %s", where, t))
	}
	return strings.Join(lines, "\n  ")
}
