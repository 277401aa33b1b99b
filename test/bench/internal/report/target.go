package report

// Target is an upper bound on a figure.
type Target struct {
	// Of is "median", "everyRun" or "ratio".
	Of     string  `json:"of"`
	AtMost float64 `json:"atMost"`
}

const (
	ofMedian   = "median"
	ofEveryRun = "everyRun"
	ofRatio    = "ratio"
)

// NoTarget is for a figure that only informs.
var NoTarget Target

// AtMost bounds the median.
func AtMost(limit float64) Target { return Target{ofMedian, limit} }

// AlwaysAtMost bounds every run. It is for guarantees such as "no writes", where a median would hide a violation.
func AlwaysAtMost(limit float64) Target { return Target{ofEveryRun, limit} }

// RatioAtMost bounds the ratio to the baseline.
func RatioAtMost(limit float64) Target { return Target{ofRatio, limit} }

// Verdict says whether a figure meets its target. A figure that was not measured has missed it.
type Verdict string

// The verdicts.
const (
	Met    Verdict = "met"
	Missed Verdict = "missed"
)
