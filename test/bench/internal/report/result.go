// Package report holds what the benchmarks measured, and shows it as a table, as JSON and as a chart.
//
// Medians, ratios and verdicts are always computed from the runs: no caller sets them, and Read computes them again.
package report

import (
	"slices"
)

// Result is what one scenario measured. It is not safe for concurrent use.
type Result struct {
	Scenario string `json:"scenario"`
	// Simulated says that the members were not real API servers.
	Simulated bool   `json:"simulated"`
	Origin    Origin `json:"origin"`
	// Notes describe the conditions that a reader must know, such as a flag that was not at its default.
	Notes   []string  `json:"notes,omitempty"`
	Figures []*Figure `json:"figures"`
}

// Note adds to Notes, unless the text is there already.
func (r *Result) Note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// Figure returns the figure of that name, which the first call adds. The name should state the real sizes.
func (r *Result) Figure(name, unit string, target Target) *Figure {
	for _, f := range r.Figures {
		if f.Name == name {
			return f
		}
	}
	f := &Figure{Name: name, Unit: unit, Target: target}
	r.Figures = append(r.Figures, f)
	return f
}

// Figure is one measured quantity. Lower is better.
type Figure struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
	Series
	// Baseline is what the figure is compared with, and Against says in a few words what that is.
	Baseline Series `json:"baseline,omitzero"`
	Against  string `json:"against,omitempty"`
	// Ratio is the median divided by the baseline's median. It is unset without a baseline, or if that median is 0.
	Ratio  *float64 `json:"ratio,omitempty"`
	Target Target   `json:"target,omitzero"`
	// Verdict is unset without a target.
	Verdict Verdict `json:"verdict,omitempty"`
}

// Series holds a value for each run, in their order.
type Series struct {
	Runs   []float64 `json:"runs"`
	Median float64   `json:"median"`
}

// Add records one run's value, which must be finite.
func (f *Figure) Add(value float64) {
	f.Runs = append(f.Runs, value)
	f.evaluate()
}

// AddBaseline records one run's value of what the figure is compared against.
func (f *Figure) AddBaseline(against string, value float64) {
	f.Against, f.Baseline.Runs = against, append(f.Baseline.Runs, value)
	f.evaluate()
}

func (f *Figure) evaluate() {
	f.Median, f.Baseline.Median = Median(f.Runs), Median(f.Baseline.Runs)
	f.Ratio, f.Verdict = nil, ""
	if len(f.Runs) > 0 && f.Baseline.Median != 0 {
		f.Ratio = new(f.Median / f.Baseline.Median)
	}
	if f.Target == NoTarget {
		return
	}
	f.Verdict = Missed
	if value, ok := f.boundedValue(); ok && value <= f.Target.AtMost {
		f.Verdict = Met
	}
}

// boundedValue returns the value that the target bounds, if it was measured.
func (f *Figure) boundedValue() (float64, bool) {
	if len(f.Runs) == 0 {
		return 0, false
	}
	switch {
	case f.Target.Of == ofMedian:
		return f.Median, true
	case f.Target.Of == ofEveryRun:
		return slices.Max(f.Runs), true
	case f.Target.Of == ofRatio && f.Ratio != nil:
		return *f.Ratio, true
	}
	return 0, false
}

// Median returns the middle value, or the mean of the two in the middle. It is 0 for no values.
func Median[T ~int | ~int64 | ~float64](values []T) T {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
