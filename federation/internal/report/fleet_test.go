package report

import (
	"errors"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func TestFreshness(t *testing.T) {
	for name, test := range map[string]struct {
		edit           func(*testHost)
		state, warning string
		stale          bool
	}{
		"a leader": {edit: func(*testHost) {}, state: "Leading"},
		"no leader": {
			edit:  func(h *testHost) { h.Lease = Lease{Absent: true, LastSeen: fixtures.Now} },
			state: "Absent", warning: "the last was seen at 2030-01-01T12:00:00Z", stale: true,
		},
		"never a leader": {
			edit:  func(h *testHost) { h.Lease = Lease{Absent: true} },
			state: "Absent", warning: "--atoll-namespace", stale: true,
		},
		"no leader election": {edit: func(h *testHost) { h.Lease.Leader = "" }, state: "Unknown"},
		"an unreadable Lease": {
			edit:  func(h *testHost) { h.LeaseError = errors.New("forbidden") },
			state: "Unknown", warning: "may be stale: forbidden",
		},
		"an unreachable host": {
			edit:  func(h *testHost) { h.HostError = errors.New("refused") },
			state: "Unknown", warning: "refused", stale: true,
		},
		"a paused fleet": {
			edit:  func(h *testHost) { h.Config.Paused = true },
			state: "Leading", warning: "the fleet is paused",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newTestHost()
			test.edit(h)
			got := h.fleet()
			expect.Equal(t, "state", test.state, got.Controller.State)
			expect.Equal(t, "stale", test.stale, got.Stale)
			warnings := strings.Join(got.Warnings, "\n")
			if !strings.Contains(warnings, test.warning) || (warnings == "") != (test.warning == "") {
				t.Errorf("got the warnings %q, want %q", warnings, test.warning)
			}
		})
	}
}

func TestSelectDoesNotModifyTheFleet(t *testing.T) {
	h := hostWith(memberB(), team("Synced", 2, 2))
	h.Namespaces["other"] = fixtures.Namespace("other", "Synced", 2, 2)
	whole := h.fleet()
	part := whole.Select(
		func(m MemberView) bool { return m.Name == "b" },
		func(s SourceView) bool { return s.Name == "team" },
	)

	want := []Entry{{Source: teamRef, Member: "b", Selected: true, State: Synced}}
	expect.Equal(t, "the part's entries", want, part.Source(teamRef).Entries)
	expect.Equal(t, "the counts of the part's member", Counts{Placed: 1, Synced: 1}, part.Member("b").Counts)
	expect.Equal(t, "the counts of the part's source", Counts{Placed: 2, Synced: 2}, part.Source(teamRef).Counts)
	expect.Equal(t, "the counts of the whole's member", Counts{Placed: 2, Synced: 2}, whole.Member("b").Counts)
	expect.Equal(t, "the whole's entries", 2, len(whole.Source(teamRef).Entries))
}

func TestDisplayOrderFollowsTheUrgencyOfProblems(t *testing.T) {
	reasons := []State{
		DeletionHeld, DeletionPending, Conflict, FieldConflict, ApplyFailed, NamespaceNotSynced, Terminating,
		Paused, ClusterNotReady, Progressing, NotElectedLeader,
	}
	var reversed [][2]State
	for _, a := range reasons {
		for _, b := range reasons {
			if a.Compare(b) < 0 && model.CompareUrgency(string(a), string(b)) >= 0 {
				reversed = append(reversed, [2]State{a, b})
			}
		}
	}
	expect.Equal(t, "reversed pairs", [][2]State{{ClusterNotReady, Paused}, {NotElectedLeader, Progressing}}, reversed)
}
