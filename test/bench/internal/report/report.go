package report

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"sigs.k8s.io/yaml"
)

// Report holds at most one result for each scenario.
type Report struct {
	Results []*Result `json:"results"`
}

// Origin says how, when and where a result was taken.
type Origin struct {
	Command string `json:"command"`
	// Commit ends in "-dirty" if the code had changes that were not committed.
	Commit     string    `json:"commit"`
	Date       time.Time `json:"date"`
	Hardware   Hardware  `json:"hardware"`
	Go         string    `json:"go"`
	Kubernetes string    `json:"kubernetes"`
}

// Hardware is the one machine that ran everything: the servers, Atoll and the load.
type Hardware struct {
	CPU       string `json:"cpu"`
	Cores     int    `json:"cores"`
	MemoryMiB int    `json:"memoryMiB"`
}

// Merge adds results. A result replaces an earlier one of the same scenario, and keeps its own origin.
func (r *Report) Merge(results ...*Result) {
	for _, result := range results {
		if i := slices.IndexFunc(r.Results, func(old *Result) bool { return old.Scenario == result.Scenario }); i >= 0 {
			r.Results[i] = result
		} else {
			r.Results = append(r.Results, result)
		}
	}
}

// WriteJSON writes what Read reads.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// Read returns the report in a file. It refuses a file of any other kind, so that none is overwritten by mistake.
func Read(path string) (*Report, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Report
	err = yaml.UnmarshalStrict(data, &r)
	if err == nil {
		err = r.evaluate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a file of benchmark results: %w", path, err)
	}
	return &r, nil
}

func (r *Report) evaluate() error {
	for i, result := range r.Results {
		if result == nil || result.Scenario == "" {
			return fmt.Errorf("results[%d] names no scenario", i)
		}
		for j, f := range result.Figures {
			if f == nil || len(f.Runs) == 0 {
				return fmt.Errorf("scenario %s: figures[%d] has no runs", result.Scenario, j)
			}
			if f.Target != NoTarget && !slices.Contains([]string{ofMedian, ofEveryRun, ofRatio}, f.Target.Of) {
				return fmt.Errorf("scenario %s: the target of %q is of %q, not of %s, %s or %s",
					result.Scenario, f.Name, f.Target.Of, ofMedian, ofEveryRun, ofRatio)
			}
			f.evaluate()
		}
	}
	return nil
}
