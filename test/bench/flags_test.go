package main

import (
	"io"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/bench/internal/harness"
)

func TestParse(t *testing.T) {
	known := []harness.Scenario{{Name: "small"}, {Name: "large"}}
	for args, want := range map[string]string{
		"":                             "make bench runs small, large",
		"-json out.json -chart a.svg":  "make bench runs small, large",
		"-run ^l -runs 1 -scale 0.5":   "make bench RUN='^l' RUNS=1 SCALE=0.5 runs large",
		"-run huge":                    `-run "huge" matches no scenario; there are small, large`,
		"-run (":                       "-run: error parsing regexp",
		"-runs 0":                      "-runs is 0, but must be at least 1",
		"-scale 0":                     "-scale is 0, but must be more than 0",
		"-scale NaN":                   "-scale is NaN, but must be more than 0",
		"-run small results.json":      "with a file of results (results.json) nothing is run",
		"results.json -chart late.svg": "-chart comes after a file",
	} {
		var got string
		if r, err := parse(strings.Fields(args), known, io.Discard); err != nil {
			got = err.Error()
		} else {
			got = r.command() + " runs " + names(r.scenarios)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %q, want %q", args, got, want)
		}
	}
}
