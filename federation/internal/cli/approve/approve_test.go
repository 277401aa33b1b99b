package approve

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// These are prunes of a status.
const (
	ofProfile   = `{cause: Dropped, state: Held, hold: profile, objects: [ConfigMap/a, ConfigMap/b], profiles: [base]}`
	ofSource    = `{cause: Dropped, state: Held, hold: own, objects: [ConfigMap/c]}`
	unexplained = `{cause: Unexplained, state: Held, hold: unexplained, objects: [ConfigMap/d]}`
	withClaims  = `{cause: Dropped, state: HeldForClaims, hold: claims, objects: [Database/e], profiles: [base]}`
	released    = `{cause: Dropped, state: Released, hold: force, objects: [Service/f], profiles: [base]}`
	pending     = `{cause: Dropped, state: Pending, objects: [ConfigMap/g], profiles: [base]}`
)

func prunes(entries ...string) string {
	return `status: {inventory: {prunes: [` + strings.Join(entries, ", ") + `]}}`
}

// deselected returns the overlay for a ledger with the removals that are given as "MEMBER STATE".
func deselected(removals ...string) string {
	var entries []string
	for _, r := range removals {
		member, state, _ := strings.Cut(r, " ")
		const format = "{name: %[1]s, uid: %[1]s, removal: {cause: Deselected, policy: Delete, state: %[2]s}}"
		entries = append(entries, fmt.Sprintf(format, member, state))
	}
	return `status: {ledger: {hold: ledger, members: [` + strings.Join(entries, ", ") + `]}}`
}

// selectFor parses a command line for a host with the members a to d, of which b is paused.
func selectFor(t *testing.T, args string, sources ...metav1.Object) selection {
	t.Helper()
	s := snapshot.New(fixtures.Now, sources...)
	s.Put(
		fixtures.Cluster("a", "Healthy"),
		fixtures.Cluster("b", "Healthy", fixtures.Paused),
		fixtures.Cluster("c", "Healthy"),
		fixtures.Cluster("d", "Healthy"),
	)
	targets := batch.Targets{All: args == "--all"}
	if !targets.All {
		var err error
		targets.Refs, err = kinds.Parse(strings.Fields(args))
		expect.Equal(t, "error", nil, err)
	}
	return selectWaits(s.Fleet(), targets)
}

func TestWhatIsApproved(t *testing.T) {
	check := func(args, want string, overlays ...string) {
		t.Helper()
		s := selectFor(t, args, fixtures.Namespace("team", "DeletionHeld", 0, 0, overlays...))
		var got []string
		for _, a := range s.approvals {
			got = append(got, a.source.Approvals(a.waits)...)
		}
		if s.needsConfirmation() {
			got = append(got, "(asks)")
		}
		if len(s.stillHeld) > 0 {
			got = append(got, "(more is held)")
		}
		expect.Equal(t, fmt.Sprint(args, overlays), want, strings.Join(got, " "))
	}
	const byLabel = `spec: {placement: {clusterSelector: {matchLabels: {env: prod}}}}`
	everything := prunes(ofProfile, ofSource, unexplained, withClaims, released, pending)

	check("team", "profile own (more is held)", everything)
	check("team", "unexplained (asks) (more is held)", prunes(withClaims, unexplained, released))
	check("team", "claims (asks)", prunes(released, withClaims))
	check("team", "force (asks)", prunes(released, pending))
	check("team", "", prunes(pending))
	check("team", "own", prunes(ofSource, released), `metadata: {annotations: {atoll.dev/approve-deletion: own}}`)
	check("team", "ledger", deselected("a Held", "c Held", "d Released"))
	check("team", "ledger/a (more is held)", deselected("a Held", "c HeldForClaims"))

	check("--all", "profile own (asks) (more is held)", everything)
	check("--all", "(more is held)", prunes(unexplained, withClaims))
	check("--all", "", prunes(released))

	check("nsprofile/base", "profile (asks) (more is held)", everything, byLabel, deselected("a Held"))
	check("nsprofile/base", "", prunes(released, unexplained))
	check("nsprofile/other", "", everything)

	check("member/a", "ledger (asks)", byLabel, deselected("a Held"), everything)
	check("member/a", "ledger/a (asks)", byLabel, deselected("a Held", "c Held"))
	check("member/a member/c", "ledger (asks)", byLabel, deselected("a Held", "c Held"))
	check("member/a", "(more is held)", byLabel, deselected("a HeldForClaims"))
	check("member/a", "", fixtures.PlacedIn("d"), deselected("a Held"))
	check("member/a", "", byLabel, fixtures.Deleted, deselected("a Held"))
}

func TestSummary(t *testing.T) {
	var many []metav1.Object
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprintf("fedns/t%03d", i))
		many = append(many, fixtures.Namespace(fmt.Sprintf("t%03d", i), "DeletionHeld", 0, 4, prunes(ofProfile)))
	}
	expect.Equal(t, "of a profile", []string{
		"Approving " + strings.Join(names, ", ") + " deletes:\n" +
			"  in all members of the source: ConfigMap/a, ConfigMap/b: no longer listed\n" +
			"  in all members of the source: if the change also dropped labels of the namespace, those are removed too",
	}, selectFor(t, "nsprofile/base", many...).summary())

	team := fixtures.Namespace("team", "DeletionHeld", 0, 0, deselected("a Held", "b Held", "c HeldForClaims"))
	expect.Equal(t, "of removals", []string{`Approving fedns/team deletes:
  in a, b: the namespace and all in it (or, if Atoll did not create it, what Atoll put in it), since the member left the placement
  in a, b: if the namespace contains a PersistentVolumeClaim, it is held again for a second approval
  in b: nothing is deleted while the member is paused; the approval remains valid`,
	}, selectFor(t, "team", team).summary())

	web := fixtures.Workload("team/web", "Scheduled", []string{"a Healthy 1/1"}, prunes(released))
	expect.Equal(t, "of a wait", []string{`Approving fedwl/team/web deletes:
  in all members of the source: Service/f: no longer listed; WHAT REPLACES THEM MAY NOT WORK YET, so whatever they serve can go down`,
	}, selectFor(t, "fedwl/team/web", web).summary())
}

func TestArguments(t *testing.T) {
	for args, want := range map[string]string{
		"a fedns/b fedwl/c/d":    "[fedns/a fedns/b fedwl/c/d]",
		"fedns a b":              "[fedns/a fedns/b]",
		"workload a":             "[fedns/workload fedns/a]",
		"fedwl a/b":              "[fedwl/a/b]",
		"nsprofile/a member/b c": "[nsprofile/a member/b fedns/c]",
		"fedwl a":                "[]",
	} {
		refs, err := kinds.Parse(strings.Fields(args))
		expect.Equal(t, args, want, fmt.Sprint(refs))
		expect.Equal(t, args+": fails", want == "[]", err != nil)
	}
}
