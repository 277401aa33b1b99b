package report

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// WriteTable writes each result as a table, with its origin and notes.
func (r *Report) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, result := range r.Results {
		o := result.Origin
		fmt.Fprintf(table, "\n%s\n", result.title())
		fmt.Fprintf(table, "  %s; commit %s; %s\n", o.Command, o.Commit, o.Date.Format(time.RFC3339))
		fmt.Fprintf(table, "  %s; %s; Kubernetes %s\n\n", o.Hardware, o.Go, o.Kubernetes)
		fmt.Fprintln(table, "  FIGURE\tMEDIAN\tRUNS\tCOMPARED WITH\tRATIO\tTARGET\tVERDICT")
		for _, f := range result.Figures {
			baseline, ratio := "", ""
			if len(f.Baseline.Runs) > 0 {
				baseline = fmt.Sprintf("%s: %s (%s)", f.Against, f.quantity(f.Baseline.Median), f.numbers(f.Baseline.Runs))
			}
			if f.Ratio != nil {
				ratio = f.number(*f.Ratio)
			}
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\t%s\t%s\n", f.Name, f.quantity(f.Median), f.numbers(f.Runs),
				baseline, ratio, f.bound(), f.Verdict)
		}
		for _, note := range result.Notes {
			fmt.Fprintf(table, "  - %s\n", note)
		}
	}
	return table.Flush()
}

func (r *Result) title() string {
	if r.Simulated {
		return r.Scenario + " (simulated members)"
	}
	return r.Scenario + " (real API servers)"
}

func (h Hardware) String() string {
	return fmt.Sprintf("%s, %d cores, %.1f GiB", h.CPU, h.Cores, float64(h.MemoryMiB)/1024)
}

func (f *Figure) quantity(value float64) string {
	return strings.TrimSpace(f.number(value) + " " + f.Unit)
}

// bound returns the target in words.
func (f *Figure) bound() string {
	switch f.Target.Of {
	case ofMedian:
		return "≤ " + f.quantity(f.Target.AtMost)
	case ofEveryRun:
		return "≤ " + f.quantity(f.Target.AtMost) + " in every run"
	case ofRatio:
		return "≤ " + number(f.Target.AtMost) + "×"
	}
	return ""
}

// number keeps three significant digits, and all of a whole part that has more.
func number(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

// number formats a value. It never rounds a value that is over the bound down to the bound, as with 5,001 writes for
// 5,000 objects.
func (f *Figure) number(value float64) string {
	if value > f.Target.AtMost && number(value) == number(f.Target.AtMost) {
		return strconv.FormatFloat(value, 'g', 6, 64)
	}
	return number(value)
}

func (f *Figure) numbers(values []float64) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = f.number(value)
	}
	return strings.Join(texts, " ")
}
