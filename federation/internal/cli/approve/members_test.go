package approve

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// lostBy returns a held prune that is limited to some members, and whose hold is named after them.
func lostBy(fields string, members ...string) string {
	const format = `{cause: Dropped, state: Held, hold: %s, objects: [ConfigMap/x], clusters: [%s], %s}`
	return fmt.Sprintf(format, strings.Join(members, ""), strings.Join(members, ", "), fields)
}

// approved returns the entries that a selection writes.
func approved(s selection) string {
	var entries []string
	for _, r := range s.refs {
		a := s.approvals[r]
		entries = append(entries, a.source.Approvals(a.waits)...)
	}
	return strings.Join(entries, " ")
}

func TestApprovalOfPrunesInSomeMembers(t *testing.T) {
	const (
		omitsByName  = `spec: {overrides: [{omit: true, target: {kind: ConfigMap, name: x}, placement: {clusterNames: [a]}}]}`
		omitsByLabel = `spec: {overrides: [{omit: true, target: {kind: ConfigMap, name: x}, placement: {clusterSelector: {}}}]}`
	)
	check := func(args, want string, overlays ...string) {
		t.Helper()
		s := selectFor(t, args, fixtures.Namespace("team", "DeletionHeld", 0, 4, overlays...))
		expect.Equal(t, fmt.Sprint(args, overlays), want, approved(s))
	}
	check("member/a", "a", prunes(lostBy("", "a"), lostBy("", "c"), ofSource))
	check("member/a", "a", prunes(lostBy("", "a")), omitsByLabel)
	check("member/a", "", prunes(lostBy("", "a")), omitsByName)
	check("member/a", "", prunes(lostBy("profiles: [base]", "a")))
	check("member/a", "", prunes(lostBy("", "a", "c")))
	check("member/a nsprofile/base", "", prunes(lostBy("", "a", "c")))
	check("member/a member/c", "ac", prunes(lostBy("", "a", "c")))
	check("nsprofile/base", "ac", prunes(lostBy("profiles: [base]", "a", "c"), lostBy("", "d")))
	check("team", "ac", prunes(lostBy("", "a", "c")))
	check("--all", "ac", prunes(lostBy("", "a", "c")))

	shared := selectFor(t, "member/a", fixtures.Namespace("team", "DeletionHeld", 0, 4, prunes(lostBy("", "a", "c"))))
	expect.Equal(t, "warnings", []string{"a hold that also deletes in other members stays in fedns/team; " +
		"undo the change of those members, or approve it for all with atollctl approve member/a member/c"}, shared.warnings("atollctl"))
	expect.Equal(t, "error", "member/a shares its holds with other members, so nothing was approved for it",
		shared.whyUnused(shared.unused[0], "atollctl"))
}

func TestOneApprovalCoversAChangeOfLabels(t *testing.T) {
	var sources []metav1.Object
	for i := range 600 {
		sources = append(sources, fixtures.Namespace(fmt.Sprint("t", i), "DeletionHeld", 3, 4, prunes(lostBy("", "a"))))
	}
	s := selectFor(t, "member/a", sources...)
	expect.Equal(t, "sources", 600, len(s.refs))
	expect.Equal(t, "paragraphs", 1, len(s.summary()))
	expect.Equal(t, "what is deleted", "in a: ConfigMap/x: still listed, but no longer meant for a\n"+
		"  in a: if the change also dropped labels of the namespace, those are removed too", s.approvals[s.refs[0]].describe())
}

func TestOnlyANamedAddonLosesWhatHoldsOtherObjects(t *testing.T) {
	const (
		objects = `objects: [CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com, Namespace/w, PersistentVolume/v]`
		warning = "CustomResourceDefinition/widgets.example.com WITH ALL OBJECTS OF ITS KIND, " +
			"Namespace/w WITH ALL THAT IS IN IT, PersistentVolume/v AND PERHAPS ITS DATA"
		byLabel = `spec: {placement: {clusterSelector: {matchLabels: {env: prod}}}}`
		listed  = `status: {inventory: {` + objects + `}}`
	)
	dns := ref.Addon.Named("dns")
	for name, overlay := range map[string]string{
		"dropped":     prunes(`{cause: Dropped, state: Held, hold: h, ` + objects + `}`),
		"omitted":     prunes(`{cause: Dropped, state: Held, hold: h, clusters: [a], ` + objects + `}`),
		"unexplained": prunes(`{cause: Unexplained, state: Held, hold: h, ` + objects + `}`),
		"removed":     deselected("a HeldForClaims"),
	} {
		addon := fixtures.Addon("dns", nil, byLabel, listed, overlay)
		expect.Equal(t, name+", for a member", "", approved(selectFor(t, "member/a", addon)))
		all := selectFor(t, "--all", addon)
		expect.Equal(t, name+", for all", "", approved(all))
		expect.Equal(t, name+": still held", []string{dns.String()}, all.stillHeld)

		named := selectFor(t, dns.String(), addon)
		expect.Equal(t, name+": asks", true, named.needsConfirmation())
		if description := named.approvals[dns].describe(); !strings.Contains(description, warning) {
			t.Errorf("%s: the description lacks the warning: %s", name, description)
		}
	}

	braked := selectFor(t, "member/a", fixtures.Addon("dns", nil, byLabel, listed, deselected("a Held")))
	expect.Equal(t, "a removal in the brake", []string{`Approving fedaddon/dns deletes:
  in a: the add-on's objects, except any PersistentVolumeClaim, CustomResourceDefinition, Namespace or PersistentVolume, ` +
		`since the member left the placement
  in a: it is then held again for a second approval, of each CustomResourceDefinition, Namespace or PersistentVolume`,
	}, braked.summary())
}

func TestApprovalOfANamespaceNamesTheClaimsInIt(t *testing.T) {
	const listed = `status: {inventory: {objects: [Namespace/w]}}`
	for want, overlay := range map[string]string{
		"all PersistentVolumeClaims that are in its Namespaces": deselected("a HeldForClaims"),
		"PersistentVolumeClaims THAT THEY OWN OR CONTAIN":       prunes(`{cause: Dropped, state: HeldForClaims, hold: h, objects: [Namespace/x]}`),
	} {
		summary := selectFor(t, "fedaddon/dns", fixtures.Addon("dns", nil, listed, overlay)).summary()
		if !strings.Contains(fmt.Sprint(summary), want) {
			t.Errorf("the summary lacks %q: %s", want, summary)
		}
	}
}

func TestWarningAboutAddonsThatCannotBeListed(t *testing.T) {
	s := snapshot.New(fixtures.Now)
	s.AddonsError = errors.New("forbidden")
	check := func(targets batch.Targets, want ...string) {
		t.Helper()
		o := options{targets: targets}
		expect.Equal(t, fmt.Sprint(targets), want, o.leftOut(s))
	}
	const warning = "the add-ons are left out: forbidden"
	check(batch.Targets{All: true}, warning)
	check(batch.Targets{Refs: []ref.Ref{ref.Member.Named("a")}}, warning)
	check(batch.Targets{Refs: []ref.Ref{ref.Source.Named("team"), ref.Profile.Named("base")}})
}
