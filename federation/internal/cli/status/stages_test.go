package status

import (
	"errors"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
	"github.com/atoll-federation/atoll/test/expect"
)

func drawingOfWeb(t *testing.T, s *snapshot.Snapshot, width int) rolloutDrawing {
	t.Helper()
	progress, err := s.Reporter().Progress(ref.Workload.In("shop", "web"))
	if err != nil {
		t.Fatal(err)
	}
	return rolloutDrawing{pageOfWidth(width), progress}
}

func TestRolloutStatus(t *testing.T) {
	team := snapshottest.AsTeam(snapshottest.SoakingFleet())
	team.StrategiesError = errors.New("forbidden")
	edited := snapshottest.SoakingFleet()
	edited.Workloads["shop/web"].Generation++

	expectGolden(t, "rollout.txt", strings.Join([]string{
		"$ on a terminal", drawingOfWeb(t, snapshottest.SoakingFleet(), 100).String(),
		"$ on a short terminal", strings.Join(drawingOfWeb(t, snapshottest.SoakingFleet(), 100).fitHeight(14), "\n") + "\n",
		"$ without the strategy", drawingOfWeb(t, team, 0).String(),
		"$ after an edit", drawingOfWeb(t, edited, 0).String(),
		"$ status", overviewOf(snapshottest.SoakingFleet(), 100, defaultLimits).String(),
	}, "\n"))
	expectGoldenJSON(t, "rollout.json", drawingOfWeb(t, snapshottest.SoakingFleet(), 0).progress)
}

func TestRolloutStatusEscapesTheHostsText(t *testing.T) {
	s := snapshottest.SoakingFleet()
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
