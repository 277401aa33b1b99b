package status

import (
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// soakingFleet has a workload whose rollout has passed its first stage, skipped an empty one, and soaks in the third.
func soakingFleet() *snapshot.Snapshot {
	web := fixtures.Workload("shop/web", "Scheduled",
		[]string{"dev Healthy 1/1", "eu-1 Healthy 2/2", "eu-2 Unknown 0/2", "us-1 Degraded 1/2"},
		`{spec: {rolloutStrategy: careful}, status: {rollout: {phase: Progressing, reason: Soaking, stage: europe,
  message: the stage europe soaks, soakingSince: "2030-01-01T11:56:00Z", stableRevision: old, targetRevision: new,
  updated: 2, total: 4,
  members: [{name: dev, stage: test, state: Updated, revision: new}, {name: eu-1, stage: europe, state: Updated, revision: new},
    {name: eu-2, stage: europe, state: Waiting, skipped: Down, revision: older}, {name: us-1, stage: rest, state: Waiting}]}}}`)
	web.Status.Conditions = append(web.Status.Conditions,
		metav1.Condition{Type: v1alpha1.ConditionReady, Reason: "Progressing", Message: web.Status.Rollout.Message})
	return newSnapshot(web,
		fixtures.Strategy("careful", `{name: test, placement: {clusterNames: [dev]}, approval: true}`,
			`{name: asia, placement: {regions: [ap-east-1]}, approval: true}`,
			`{name: europe, placement: {clusterNames: [eu-1, eu-2]}, maxConcurrent: 1, soakSeconds: 600}`),
		fixtures.Cluster("dev", "Healthy"), fixtures.Cluster("eu-1", "Healthy"),
		fixtures.Cluster("eu-2", "Unreachable"), fixtures.Cluster("us-1", "Healthy"),
		fixtures.Namespace("shop", "Synced", 4, 4))
}

func drawingOfWeb(t *testing.T, s *snapshot.Snapshot, width int) rolloutDrawing {
	t.Helper()
	progress, err := s.Reporter().Progress(ref.Workload.In("shop", "web"))
	if err != nil {
		t.Fatal(err)
	}
	return rolloutDrawing{pageOfWidth(width), progress}
}

func TestRolloutStatus(t *testing.T) {
	team := asTenant(soakingFleet())
	team.StrategiesError = errors.New("forbidden")
	edited := soakingFleet()
	edited.Workloads["shop/web"].Generation++

	expectGolden(t, "rollout.txt", strings.Join([]string{
		"$ on a terminal", drawingOfWeb(t, soakingFleet(), 100).String(),
		"$ on a short terminal", strings.Join(drawingOfWeb(t, soakingFleet(), 100).fitHeight(14), "\n") + "\n",
		"$ without the strategy", drawingOfWeb(t, team, 0).String(),
		"$ after an edit", drawingOfWeb(t, edited, 0).String(),
		"$ status", overviewOf(soakingFleet(), 100, defaultLimits).String(),
	}, "\n"))
	expectGoldenJSON(t, "rollout.json", drawingOfWeb(t, soakingFleet(), 0).progress)
}

func TestRolloutStatusEscapesTheHostsText(t *testing.T) {
	s := soakingFleet()
	status := &s.Workloads["shop/web"].Status
	status.Rollout.Members[0].Name = "\x1b[2J"
	status.Rollout.Members[1].Stage = "\x1b[2J"
	status.Clusters[3].Message = "\x1b[2J"
	expect.Equal(t, "has an escape sequence", false, strings.Contains(drawingOfWeb(t, s, 0).String(), "\x1b"))
}

func TestOnlyNewLinesAreAppended(t *testing.T) {
	got := newLines("title\n\n  eu  Updating\n  us  Waiting\n", "title\n\n  eu   Updated\n  us   Waiting\n", "> ")
	expect.Equal(t, "the new lines", ">   eu   Updated\n", got)
}
