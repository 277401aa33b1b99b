package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
)

const (
	defaultRuns = 3

	usage = `Measures the built controller-manager, and prints a table. Run it with make bench.

Usage:
  bench [flags]            run scenarios
  bench [flags] FILE...    run nothing, and take the results from these JSON files; a later one's win

Flags:
`
)

// request is what the command line asks for.
type request struct {
	harness.Options
	pattern     string
	scenarios   []harness.Scenario
	inputs      []string
	json, chart string
}

// parse parses the command line. For -help, it writes the help to output and returns flag.ErrHelp.
func parse(args []string, known []harness.Scenario, output io.Writer) (*request, error) {
	r := &request{}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&r.pattern, "run", "", "Run the scenarios whose names match this `regexp`: "+names(known))
	flags.IntVar(&r.Runs, "runs", defaultRuns, "Runs of each scenario, of which the median is taken")
	flags.Float64Var(&r.Scale, "scale", 1, "The share of the full sizes to use, such as 0.1 for a quick try")
	flags.StringVar(&r.Profiles, "profiles", "", "Save the controller-manager's CPU and heap profiles in this `folder`")
	flags.StringVar(&r.json, "json", "", "Write the results to this `file`, where those of other scenarios are kept")
	flags.StringVar(&r.chart, "chart", "", "Draw the results, with those that -json keeps, in this SVG `file`")
	if err := flags.Parse(args); err != nil {
		if errors.Is(err, flag.ErrHelp) {
			fmt.Fprint(output, usage)
			flags.SetOutput(output)
			flags.PrintDefaults()
		}
		return nil, err
	}
	r.inputs = flags.Args()
	for _, input := range r.inputs {
		if strings.HasPrefix(input, "-") {
			return nil, fmt.Errorf("%s comes after a file: put the flags first", input)
		}
	}
	pattern, err := regexp.Compile(r.pattern)
	switch {
	case err != nil:
		return nil, fmt.Errorf("-run: %w", err)
	case r.Runs < 1:
		return nil, fmt.Errorf("-runs is %d, but must be at least 1", r.Runs)
	case !(r.Scale > 0 && r.Scale <= 1):
		return nil, fmt.Errorf("-scale is %v, but must be more than 0 and at most 1", r.Scale)
	case len(r.inputs) > 0 && (r.pattern != "" || r.Profiles != "" || r.Runs != defaultRuns || r.Scale != 1):
		return nil, fmt.Errorf("with a file of results (%s) nothing is run: leave out -run, -runs, -scale and -profiles", r.inputs[0])
	case len(r.inputs) > 0:
		return r, nil
	}
	for _, s := range known {
		if pattern.MatchString(s.Name) {
			r.scenarios = append(r.scenarios, s)
		}
	}
	if len(r.scenarios) == 0 {
		return nil, fmt.Errorf("-run %q matches no scenario; there are %s", r.pattern, names(known))
	}
	return r, nil
}

func names(scenarios []harness.Scenario) string {
	var all []string
	for _, s := range scenarios {
		all = append(all, s.Name)
	}
	return strings.Join(all, ", ")
}

// command returns the command line that repeats the measurement, without the output paths.
func (r *request) command() string {
	command := "make bench"
	if r.pattern != "" {
		command += " RUN='" + r.pattern + "'"
	}
	if r.Runs != defaultRuns {
		command += fmt.Sprint(" RUNS=", r.Runs)
	}
	if r.Scale != 1 {
		command += fmt.Sprint(" SCALE=", r.Scale)
	}
	if r.Profiles != "" {
		command += " PROFILES=" + r.Profiles
	}
	return command
}
