package report

import (
	"slices"
	"testing"
)

func figureOf(name string, target Target, runs, baseline []float64) *Figure {
	f := &Figure{Name: name, Unit: "s", Target: target}
	for _, value := range baseline {
		f.AddBaseline("baseline", value)
	}
	for _, value := range runs {
		f.Add(value)
	}
	return f
}

func TestMedian(t *testing.T) {
	for name, test := range map[string]struct {
		values []float64
		want   float64
	}{
		"none":           {nil, 0},
		"one":            {[]float64{7}, 7},
		"an odd number":  {[]float64{90, 1, 2}, 2},
		"an even number": {[]float64{90, 2, 1, 3}, 2.5},
	} {
		t.Run(name, func(t *testing.T) {
			before := slices.Clone(test.values)
			if got := Median(test.values); got != test.want || !slices.Equal(before, test.values) {
				t.Errorf("the median of %v is %v, want %v; the values are now %v", before, got, test.want, test.values)
			}
		})
	}
}

func TestVerdict(t *testing.T) {
	for name, test := range map[string]struct {
		target         Target
		runs, baseline []float64
		want           Verdict
	}{
		"no target":                       {NoTarget, []float64{5}, nil, ""},
		"a median on the bound":           {AtMost(60), []float64{50, 60, 99}, nil, Met},
		"a median just over it":           {AtMost(60), []float64{50, 60.001, 61}, nil, Missed},
		"zero in every run":               {AlwaysAtMost(0), []float64{0, 0, 0}, nil, Met},
		"a breach that a median hides":    {AlwaysAtMost(0), []float64{0, 1, 0}, nil, Missed},
		"a ratio of medians on the bound": {RatioAtMost(1.25), []float64{5, 50, 1}, []float64{4, 1, 9}, Met},
		"a ratio over it":                 {RatioAtMost(1.25), []float64{5.1}, []float64{4}, Missed},
		"a ratio without a baseline":      {RatioAtMost(1.25), []float64{1}, nil, Missed},
		"a ratio to zero":                 {RatioAtMost(1.25), []float64{1}, []float64{0}, Missed},
		"a baseline alone":                {RatioAtMost(1.25), nil, []float64{4}, Missed},
	} {
		t.Run(name, func(t *testing.T) {
			if got := figureOf("f", test.target, test.runs, test.baseline).Verdict; got != test.want {
				t.Errorf("the verdict is %q, want %q", got, test.want)
			}
		})
	}
}

func TestRunsShareTheirFigureAndNotes(t *testing.T) {
	var r Result
	for _, value := range []float64{2, 1} {
		r.Figure("time", "s", NoTarget).Add(value)
		r.Note("once")
	}
	if len(r.Figures) != 1 || len(r.Notes) != 1 || !slices.Equal(r.Figures[0].Runs, []float64{2, 1}) {
		t.Errorf("there are %d figures and %d notes, and the runs are %v", len(r.Figures), len(r.Notes), r.Figures[0].Runs)
	}
}
