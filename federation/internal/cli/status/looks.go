package status

import (
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

// look is how a state is drawn: as a word where the members fit side by side, and else as a symbol.
type look struct {
	symbol, word string
	color        cli.Color
	meaning      string
}

// notReady is the one word for a member that is down, whatever the reason of its condition.
const notReady = "NotReady"

var looks = map[standing.State]look{
	standing.DeletionHeld:     {"H", "Held", cli.Red, "deletion needs approval"},
	standing.DeletionPending:  {"D", "Pending", cli.Red, "deletion is coming"},
	standing.Deleting:         {"X", "Deleting", cli.Red, "deletion is under way"},
	standing.Invalid:          {"I", "Invalid", cli.Red, "source is invalid"},
	standing.MissingReference: {"M", "Missing", cli.Red, "profile or copy is missing"},
	standing.Conflict:         {"C", "Conflict", cli.Red, "object is someone else's"},
	standing.FieldConflict:    {"F", "Fields", cli.Red, "repairs are undone"},
	standing.ApplyFailed:      {"A", "Failed", cli.Red, "apply failed"},
	standing.Terminating:      {"T", "Terminating", cli.Yellow, "object is terminating"},
	standing.ClusterNotReady:  {"N", notReady, cli.Yellow, "waits for the member (ClusterNotReady)"},
	standing.Paused:           {"P", "Paused", cli.Cyan, "a pause holds a change back"},
	standing.NotElectedLeader: {"E", "Elsewhere", cli.Yellow, "member has not returned to this host (NotElectedLeader)"},
	standing.Progressing:      {"~", "Progress", cli.Yellow, "on its way"},
	standing.Unknown:          {"?", "?", cli.Yellow, "status doesn't say"},
	standing.LastSeenSynced:   {":", "(ok)", cli.Yellow, "member is NotReady, last seen in sync"},
	standing.Standby:          {"s", "standby", cli.Cyan, "member follows the host that it prefers"},
	standing.Synced:           {".", "ok", cli.Green, "in sync"},
	standing.NotPlaced:        {" ", "-", cli.Faint, "not placed"},
}

// colors are for the states of workloads that are not red. None of theirs is drawn in the grid.
var colors = map[standing.State]cli.Color{
	standing.NamespaceNotSynced: cli.Yellow, standing.NotEnoughClusters: cli.Yellow, standing.Evicting: cli.Yellow, standing.Degraded: cli.Yellow,
	standing.Scheduled: cli.Green, standing.Healthy: cli.Green,
}

func lookOf(s standing.State) look {
	if l, known := looks[s]; known {
		return l
	}
	if color, known := colors[s]; known {
		return look{"!", "Problem", color, string(s)}
	}
	return look{"!", "Problem", cli.Red, cli.Line(string(s))}
}

func stateCell(s standing.State) cell {
	return cell{cli.Line(string(s)), lookOf(s).color}
}
