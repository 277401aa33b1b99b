package standing_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/test/expect"
)

const (
	onlyA    = `spec: {placement: {clusterNames: [a]}}`
	inProd   = `spec: {placement: {clusterSelector: {matchLabels: {env: prod}}}}`
	deleted  = `metadata: {deletionTimestamp: "2030-01-01T11:00:00Z"}`
	reported = `metadata: {managedFields: [{manager: atoll, subresource: status, time: "2030-01-01T11:00:00Z"}]}`
)

var (
	standby   = scene.PullMember("b", "Healthy", "NotElectedLeader", scene.Standby)
	returning = scene.PullMember("b", "Healthy", "NotElectedLeader")
)

func labelledAt(clock string) string {
	return `metadata: {labels: {env: prod}, managedFields: [{time: "2030-01-01T` + clock + `Z", fieldsV1: {"f:metadata": {"f:labels": {}}}}]}`
}

func up(overlays ...string) v1alpha1.Cluster {
	return scene.Member("b", "Healthy", overlays...)
}

func source(reason string, synced, placed int, overlays ...string) v1alpha1.FederatedNamespace {
	return scene.Source("team", reason, synced, placed, overlays...)
}

// withB returns a snapshot of the members a, which is Ready, and b.
func withB(b v1alpha1.Cluster, s v1alpha1.FederatedNamespace) standing.Snapshot {
	return scene.Of([]v1alpha1.Cluster{b, scene.Member("a", "Healthy")}, s)
}

func summary(snapshot standing.Snapshot) string {
	s := standing.Assess(snapshot).Source("team")
	return fmt.Sprintf("%s %d/%d: %s %s", s.Reason, s.Synced, s.Placed, s.In("a").State, s.In("b").State)
}

func TestOnlyWhatStatusVouchesForIsInSync(t *testing.T) {
	const doubted, doubtedInB = "Unknown 0/2: Unknown Unknown", "Unknown 0/1: NotPlaced Unknown"
	conflict, elsewhere := scene.Problem("b", "Conflict", "taken"), scene.Problem("b", "NotElectedLeader", "")
	for name, test := range map[string]struct {
		b      v1alpha1.Cluster
		source v1alpha1.FederatedNamespace
		want   string
	}{
		"in sync":                    {up(), source("Synced", 2, 2), "Synced 2/2: Synced Synced"},
		"not placed":                 {up(), source("Synced", 1, 1, onlyA), "Synced 1/1: Synced NotPlaced"},
		"a duplicate":                {scene.Member("b", "DuplicateCluster"), source("Synced", 1, 1), "Synced 1/1: Synced NotPlaced"},
		"down and still counted":     {scene.Member("b", "Unreachable"), source("Synced", 2, 2), "Synced 2/2: Synced LastSeenSynced"},
		"paused with nothing to do":  {up(), source("Paused", 2, 2, `spec: {paused: true}`), "Paused 2/2: Synced Synced"},
		"a problem":                  {up(), source("Conflict", 1, 2, conflict), "Conflict 1/2: Synced Conflict"},
		"a reason of a new release":  {up(), source("Novel", 1, 2, scene.Problem("b", "Novel", "")), "Novel 1/2: Synced Novel"},
		"problems that were cut":     {up(), source("Conflict", 0, 2, conflict), "Conflict 0/2: Unknown Conflict"},
		"a cut list keeps its count": {up(), source("DeletionHeld", 1, 2), "DeletionHeld 1/2: Unknown Unknown"},

		"a standby":                 {standby, source("NotElectedLeader", 1, 2, elsewhere), "NotElectedLeader 1/2: Synced Standby"},
		"a standby that was cut":    {standby, source("NotElectedLeader", 1, 2), "NotElectedLeader 1/2: Synced Standby"},
		"more than it was cut":      {standby, source("NotElectedLeader", 0, 2), "NotElectedLeader 0/2: Unknown Standby"},
		"a standby's own problem":   {standby, source("ApplyFailed", 1, 2, scene.Problem("b", "ApplyFailed", "")), "ApplyFailed 1/2: Synced ApplyFailed"},
		"a host not yet re-elected": {returning, source("NotElectedLeader", 1, 2, elsewhere), "NotElectedLeader 1/2: Synced NotElectedLeader"},

		"no status":           {up(), source("", 0, 0, `status: {conditions: []}`), doubted},
		"an older generation": {up(), source("Synced", 2, 2, `metadata: {generation: 2}`), doubted},
		"a member more":       {up(), source("Synced", 1, 1), doubted},
		"a member less":       {up(), source("Synced", 2, 2, onlyA), "Unknown 0/1: Unknown NotPlaced"},
		"a member never seen": {up(`status: {clusterID: ""}`), source("Synced", 2, 2), doubted},
		"a problem elsewhere": {up(), source("Conflict", 1, 2, scene.Problem("c", "Conflict", "")), doubted},
		"joined just now":     {up(`metadata: {creationTimestamp: "2030-01-01T11:59:59Z"}`), source("Synced", 2, 2, reported), doubted},
		"labelled just now":   {up(labelledAt("11:59:59")), source("Synced", 1, 1, inProd, reported), doubtedInB},
		"labelled, and the controller saw no change in it": {up(labelledAt("11:59:00")), source("Synced", 1, 1, inProd, reported), "Synced 1/1: NotPlaced Synced"},
		"labelled, which the placement ignores":            {up(labelledAt("11:59:59")), source("Synced", 2, 2, reported), "Synced 2/2: Synced Synced"},

		"invalid":           {up(), source("Invalid", 0, 0, onlyA), "Invalid 0/1: Invalid NotPlaced"},
		"a missing profile": {up(), source("MissingReference", 0, 0), "MissingReference 0/2: MissingReference MissingReference"},
		"a missing copy":    {up(), source("MissingReference", 1, 2, conflict), "MissingReference 0/2: MissingReference Conflict"},
		"an invalid placement": {
			up(), source("Invalid", 0, 0, `spec: {placement: {clusterSelector: {matchLabels: {"a b": c}}}}`), "Invalid 0/0: Invalid Invalid",
		},

		"deselected": {up(), source("DeletionPending", 1, 1, onlyA, scene.Removal("b", "state: Pending")), "DeletionPending 1/1: Synced DeletionPending"},
		"deleted":    {up(), source("DeletionHeld", 0, 0, deleted, scene.Removal("b", "state: Held")), "DeletionHeld 0/0: NotPlaced DeletionHeld"},
		"released":   {up(), source("Progressing", 0, 0, deleted, scene.Removal("b", "state: Released")), "Progressing 0/0: NotPlaced Deleting"},
		"a removal shows beside an old status": {
			up(), source("Synced", 1, 1, onlyA, `metadata: {generation: 2}`, scene.Removal("b", "state: Held")), "Unknown 0/1: Unknown DeletionHeld",
		},
		"a removal doesn't follow a member that joined again": {
			up(`metadata: {uid: new}`), source("DeletionHeld", 1, 1, onlyA, scene.Removal("b", "state: Held")), "DeletionHeld 1/1: Synced NotPlaced",
		},
	} {
		t.Run(name, func(t *testing.T) { expect.Equal(t, "standing", test.want, summary(withB(test.b, test.source))) })
	}

	t.Run("labelled while no controller leads", func(t *testing.T) {
		s := withB(up(labelledAt("11:30:00")), source("Synced", 1, 1, inProd, reported))
		s.Controller.Leader, s.Controller.LastSeen = "", scene.Now.Add(-45*time.Minute)
		expect.Equal(t, "standing", doubtedInB, summary(s))
	})
}

func TestRemovalSaysWhatItWaitsFor(t *testing.T) {
	leaving := func(reason, fields string, overlays ...string) v1alpha1.FederatedNamespace {
		return source(reason, 1, 1, append(overlays, onlyA, scene.Removal("b", "cause: Deselected, policy: Delete, "+fields))...)
	}
	approval := func(hold string) string { return `metadata: {annotations: {atoll.dev/approve-deletion: ` + hold + `}}` }
	for name, test := range map[string]struct {
		b      v1alpha1.Cluster
		source v1alpha1.FederatedNamespace
		want   string
	}{
		"the delay":       {up(), leaving("DeletionPending", `state: Pending, since: "2030-01-01T12:00:00Z"`), "is due at 2030-01-01T12:01:00Z"},
		"a paused member": {up(`spec: {paused: true}`), leaving("DeletionPending", "state: Pending"), "has passed, and waits while the member is paused"},
		"a paused source": {up(), leaving("Paused", "state: Pending", `spec: {paused: true}`), "while the source is paused"},
		"a fault":         {up(), leaving("Invalid", "state: Pending", `status: {placed: 0}`), "while the source has the reason Invalid"},
		"a faulty copy":   {up(), leaving("Invalid", "state: Released"), "is due now"},
		"a down member":   {scene.Member("b", "Unreachable"), leaving("ClusterNotReady", "state: Released"), "while the member is not Ready"},
		"another host":    {returning, leaving("NotElectedLeader", "state: Released"), "while the member follows another host"},
		"a silent agent":  {scene.PullMember("b", "Healthy", "Disconnected"), leaving("Progressing", "state: Released"), "agent is not connected"},
		"a claim":         {up(), leaving("DeletionHeld", "state: HeldForClaims"), "PersistentVolumeClaims included; that needs approval, since it holds a claim"},
		"an approval":     {up(), leaving("DeletionHeld", "state: Held", approval("hold-1")), "has been approved"},
		"an old approval": {up(), leaving("DeletionHeld", "state: Held", approval("hold-0")), "too many sources waited at once"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := standing.Assess(withB(test.b, test.source)).Source("team").In("b").Message; !strings.HasSuffix(got, test.want) {
				t.Errorf("got %q, want it to end in %q", got, test.want)
			}
		})
	}
}

func TestOutlook(t *testing.T) {
	for name, test := range map[string]struct {
		edit           func(*standing.Snapshot)
		state, warning string
		stale          bool
	}{
		"a leader":        {func(*standing.Snapshot) {}, "Leading", "", false},
		"none":            {func(s *standing.Snapshot) { s.Controller.Leader = "" }, "Absent", "the last was seen at 2030-01-01T12:00:00Z", true},
		"none ever":       {func(s *standing.Snapshot) { s.Controller.Leader, s.Controller.LastSeen = "", time.Time{} }, "Absent", "--atoll-namespace", true},
		"no election":     {func(s *standing.Snapshot) { s.Controller.Leader, s.Controller.LeaderElect = "", false }, "Unknown", "", false},
		"a secret Lease":  {func(s *standing.Snapshot) { s.LeaseError = errors.New("forbidden") }, "Unknown", "may be stale: forbidden", false},
		"a host gone":     {func(s *standing.Snapshot) { s.HostError = errors.New("refused") }, "Unknown", "refused", true},
		"a paused leader": {func(s *standing.Snapshot) { s.Controller.Paused = true }, "Leading", "the fleet is paused", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.Of(nil)
			test.edit(&s)
			got := standing.Assess(s)
			expect.Equal(t, "state and staleness", []any{test.state, test.stale}, []any{got.Controller.State, got.Stale})
			if warnings := strings.Join(got.Warnings, "\n"); !strings.Contains(warnings, test.warning) || (warnings == "") != (test.warning == "") {
				t.Errorf("got the warnings %q, want %q", warnings, test.warning)
			}
		})
	}
}

func TestSelectLeavesTheWholeAsItIs(t *testing.T) {
	whole := standing.Assess(scene.Of([]v1alpha1.Cluster{scene.Member("a", "Healthy"), up()}, source("Synced", 2, 2), scene.Source("other", "Synced", 2, 2)))
	part := whole.Select(func(m standing.Member) bool { return m.Name == "b" }, func(s standing.Source) bool { return s.Name == "team" }, nil)
	expect.Equal(t, "the part's standings", []standing.Standing{{Source: "FederatedNamespace/team", Member: "b", Selected: true, State: "Synced"}}, part.Source("team").Standings)
	expect.Equal(t, "the counts of the part's member, its source, and the whole's member",
		[]standing.Counts{{Placed: 1, Synced: 1}, {Placed: 2, Synced: 2}, {Placed: 2, Synced: 2}},
		[]standing.Counts{part.Member("b").Counts, part.Source("team").Counts, whole.Member("b").Counts})
	expect.Equal(t, "the whole's standings", 2, len(whole.Source("team").Standings))
}
