package status

import (
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/describe"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

var colors = map[describe.Severity]cli.Color{
	describe.OK:      cli.Green,
	describe.Info:    cli.Cyan,
	describe.Warning: cli.Yellow,
	describe.Error:   cli.Red,
	describe.Absent:  cli.Faint,
}

func colorOf(state report.State) cli.Color {
	return colors[describe.StyleOf(state).Severity]
}

func statusCell(s describe.Status) cell {
	return cell{cli.Line(s.Text), colors[s.Severity]}
}

func stateCell(state report.State) cell {
	return statusCell(describe.StatusOf(state))
}
