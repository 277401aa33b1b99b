package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

const (
	inProd        = `spec: {placement: {clusterSelector: {matchLabels: {env: prod}}}}`
	writtenAt11AM = `metadata: {managedFields: [{manager: atoll, subresource: status, time: "2030-01-01T11:00:00Z"}]}`
)

var (
	teamRef    = model.NamespaceRef("team")
	onlyInA    = fixtures.PlacedIn("a")
	standbyB   = fixtures.PullCluster("b", "Healthy", "NotElectedLeader", fixtures.Standby)
	returningB = fixtures.PullCluster("b", "Healthy", "NotElectedLeader")
	downB      = fixtures.Cluster("b", "Unreachable")
)

func memberB(overlays ...string) *v1alpha1.Cluster {
	return fixtures.Cluster("b", "Healthy", overlays...)
}

// labelledProdAt returns the member b, which got the label env=prod at a time of day.
func labelledProdAt(clock string) *v1alpha1.Cluster {
	return memberB(`metadata: {labels: {env: prod},
  managedFields: [{time: "2030-01-01T` + clock + `Z", fieldsV1: {"f:metadata": {"f:labels": {}}}}]}`)
}

func team(reason string, synced, placed int, overlays ...string) *v1alpha1.FederatedNamespace {
	return fixtures.Namespace("team", reason, synced, placed, overlays...)
}

// hostWith returns a host with the Ready member a, the member b, and one namespace.
func hostWith(b *v1alpha1.Cluster, namespace *v1alpha1.FederatedNamespace) *testHost {
	h := newTestHost(fixtures.Cluster("a", "Healthy"), b)
	h.Namespaces[namespace.Name] = namespace
	return h
}

// summarizeTeam returns the namespace's reason and counts, and its states in a and b.
func summarizeTeam(h *testHost) string {
	s := h.fleet().Source(teamRef)
	return fmt.Sprintf("%s %d/%d: %s %s", s.Reason, s.Synced, s.Placed, s.In("a").State, s.In("b").State)
}

func TestNamespaceIsInSyncOnlyWhereItsStatusProvesIt(t *testing.T) {
	const unknown, unknownInB = "Unknown 0/2: Unknown Unknown", "Unknown 0/1: NotPlaced Unknown"
	check := func(name, want string, b *v1alpha1.Cluster, namespace *v1alpha1.FederatedNamespace) {
		t.Run(name, func(t *testing.T) { expect.Equal(t, "summary", want, summarizeTeam(hostWith(b, namespace))) })
	}
	inB := func(reason string) string { return fixtures.Problem("b", reason, "") }
	held := fixtures.Removal("b", "state: Held")

	check("in sync", "Synced 2/2: Synced Synced", memberB(), team("Synced", 2, 2))
	check("not placed", "Synced 1/1: Synced NotPlaced", memberB(), team("Synced", 1, 1, onlyInA))
	check("a duplicate", "Synced 1/1: Synced NotPlaced", fixtures.Cluster("b", "DuplicateCluster"), team("Synced", 1, 1))
	check("down and still counted", "Synced 2/2: Synced LastSeenSynced", downB, team("Synced", 2, 2))
	check("paused with nothing to do", "Paused 2/2: Synced Synced", memberB(), team("Paused", 2, 2, fixtures.Paused))
	check("a problem", "Conflict 1/2: Synced Conflict", memberB(), team("Conflict", 1, 2, inB("Conflict")))
	check("a reason of a newer release", "Novel 1/2: Synced Novel", memberB(), team("Novel", 1, 2, inB("Novel")))
	check("truncated problems", "Conflict 0/2: Unknown Conflict", memberB(), team("Conflict", 0, 2, inB("Conflict")))
	check("truncation keeps the count", "DeletionHeld 1/2: Unknown Unknown", memberB(), team("DeletionHeld", 1, 2))

	check("a standby", "NotElectedLeader 1/2: Synced Standby",
		standbyB, team("NotElectedLeader", 1, 2, inB("NotElectedLeader")))
	check("a standby's problem is truncated", "NotElectedLeader 1/2: Synced Standby",
		standbyB, team("NotElectedLeader", 1, 2))
	check("more than a standby's problem is truncated", "NotElectedLeader 0/2: Unknown Standby",
		standbyB, team("NotElectedLeader", 0, 2))
	check("a standby with another problem", "ApplyFailed 1/2: Synced ApplyFailed",
		standbyB, team("ApplyFailed", 1, 2, inB("ApplyFailed")))
	check("a host that is not elected again yet", "NotElectedLeader 1/2: Synced NotElectedLeader",
		returningB, team("NotElectedLeader", 1, 2, inB("NotElectedLeader")))

	check("no status", unknown, memberB(), team("", 0, 0, `status: {conditions: []}`))
	check("an older generation", unknown, memberB(), team("Synced", 2, 2, fixtures.Edited))
	check("one member more", unknown, memberB(), team("Synced", 1, 1))
	check("one member fewer", "Unknown 0/1: Unknown NotPlaced", memberB(), team("Synced", 2, 2, onlyInA))
	check("a member that never responded", unknown, memberB(`status: {clusterID: ""}`), team("Synced", 2, 2))
	check("a problem in another member", unknown, memberB(), team("Conflict", 1, 2, fixtures.Problem("c", "Conflict", "")))
	check("just joined", unknown,
		memberB(`metadata: {creationTimestamp: "2030-01-01T11:59:59Z"}`), team("Synced", 2, 2, writtenAt11AM))
	check("just labelled", unknownInB, labelledProdAt("11:59:59"), team("Synced", 1, 1, inProd, writtenAt11AM))
	check("labelled, and the controller-manager saw no need to write", "Synced 1/1: NotPlaced Synced",
		labelledProdAt("11:59:00"), team("Synced", 1, 1, inProd, writtenAt11AM))
	check("labelled, but the placement ignores labels", "Synced 2/2: Synced Synced",
		labelledProdAt("11:59:59"), team("Synced", 2, 2, writtenAt11AM))

	check("invalid", "Invalid 0/1: Invalid NotPlaced", memberB(), team("Invalid", 0, 0, onlyInA))
	check("a missing profile", "MissingReference 0/2: MissingReference MissingReference",
		memberB(), team("MissingReference", 0, 0))
	check("a missing origin", "MissingReference 0/2: MissingReference Conflict",
		memberB(), team("MissingReference", 1, 2, inB("Conflict")))
	check("an invalid placement", "Invalid 0/0: Invalid Invalid",
		memberB(), team("Invalid", 0, 0, `spec: {placement: {clusterSelector: {matchLabels: {"a b": c}}}}`))

	check("deselected", "DeletionPending 1/1: Synced DeletionPending",
		memberB(), team("DeletionPending", 1, 1, onlyInA, fixtures.Removal("b", "state: Pending")))
	check("deleted", "DeletionHeld 0/0: NotPlaced DeletionHeld",
		memberB(), team("DeletionHeld", 0, 0, fixtures.Deleted, held))
	check("released", "Progressing 0/0: NotPlaced Deleting",
		memberB(), team("Progressing", 0, 0, fixtures.Deleted, fixtures.Removal("b", "state: Released")))
	check("a removal is shown despite an old status", "Unknown 0/1: Unknown DeletionHeld",
		memberB(), team("Synced", 1, 1, onlyInA, fixtures.Edited, held))
	check("a removal doesn't apply to a member that joined again", "DeletionHeld 1/1: Synced NotPlaced",
		memberB(`metadata: {uid: new}`), team("DeletionHeld", 1, 1, onlyInA, held))

	t.Run("labelled while there is no leader", func(t *testing.T) {
		h := hostWith(labelledProdAt("11:30:00"), team("Synced", 1, 1, inProd, writtenAt11AM))
		h.Lease = Lease{Absent: true, LastSeen: fixtures.Now.Add(-45 * time.Minute)}
		expect.Equal(t, "summary", unknownInB, summarizeTeam(h))
	})
}

func TestRemovalSaysWhatItWaitsFor(t *testing.T) {
	check := func(name, wantSuffix string, b *v1alpha1.Cluster, namespace *v1alpha1.FederatedNamespace) {
		t.Run(name, func(t *testing.T) {
			got := hostWith(b, namespace).fleet().Source(teamRef).In("b").Message
			if !strings.HasSuffix(got, wantSuffix) {
				t.Errorf("got %q, want it to end in %q", got, wantSuffix)
			}
		})
	}
	leaving := func(reason, state string, overlays ...string) *v1alpha1.FederatedNamespace {
		fromB := fixtures.Removal("b", "cause: Deselected, policy: Delete, state: "+state)
		return team(reason, 1, 1, append(overlays, onlyInA, fromB)...)
	}
	approval := func(hold string) string { return `metadata: {annotations: {atoll.dev/approve-deletion: ` + hold + `}}` }

	check("the delay", "is due at 2030-01-01T12:01:00Z",
		memberB(), leaving("DeletionPending", `Pending, since: "2030-01-01T12:00:00Z"`))
	check("a paused member", "has passed, and waits while the member is paused",
		memberB(fixtures.Paused), leaving("DeletionPending", "Pending"))
	check("a paused source", "while the source is paused", memberB(), leaving("Paused", "Pending", fixtures.Paused))
	check("an invalid spec", "while the source has the reason Invalid",
		memberB(), leaving("Invalid", "Pending", `status: {placed: 0}`))
	check("an invalid copy", "is due now", memberB(), leaving("Invalid", "Released"))
	check("a member that is down", "while the member is not Ready", downB, leaving("ClusterNotReady", "Released"))
	check("another host", "while the member follows another host", returningB, leaving("NotElectedLeader", "Released"))
	check("a disconnected agent", "agent is not connected",
		fixtures.PullCluster("b", "Healthy", "Disconnected"), leaving("Progressing", "Released"))
	check("a PVC", "PersistentVolumeClaims included; that needs approval, since it contains a PersistentVolumeClaim",
		memberB(), leaving("DeletionHeld", "HeldForClaims"))
	check("an approval", "has been approved", memberB(), leaving("DeletionHeld", "Held", approval("hold-1")))
	check("an old approval", "too many sources waited at once",
		memberB(), leaving("DeletionHeld", "Held", approval("hold-0")))
}
