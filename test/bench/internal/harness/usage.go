package harness

import (
	"bytes"
	"context"
	"fmt"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
)

// Usage is what a process has used since its start, according to the kernel.
type Usage struct {
	// PeakMiB is the most resident memory that it has had (VmHWM), and ResidentMiB what it has now.
	PeakMiB, ResidentMiB float64
	// CPU is its user and system time, in steps of 10 ms.
	CPU time.Duration
}

// Usage reads /proc, and so costs the process nothing.
func (m *Manager) Usage() (Usage, error) {
	usage, err := UsageOf(m.process.PID())
	if err != nil {
		return Usage{}, fmt.Errorf("reading the controller-manager's use of memory and CPU: %w", err)
	}
	return usage, nil
}

// UsageOf returns the Usage of any process.
func UsageOf(pid int) (Usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, err
	}
	status, err := process.NewStatus()
	if err != nil {
		return Usage{}, err
	}
	stat, err := process.Stat()
	return Usage{
		PeakMiB:     float64(status.VmHWM) / (1 << 20),
		ResidentMiB: float64(status.VmRSS) / (1 << 20),
		CPU:         time.Duration(stat.CPUTime() * float64(time.Second)),
	}, err
}

// Metrics is one scrape, by the name of the family.
type Metrics map[string]*dto.MetricFamily

// Metrics scrapes /metrics.
func (m *Manager) Metrics(ctx context.Context) (Metrics, error) {
	text, err := m.get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	return parser.TextToMetricFamilies(bytes.NewReader(text))
}

// Sum adds up a family's series, such as the one of go_goroutines. Of a histogram it counts the observations.
func (m Metrics) Sum(family string) float64 {
	sum := 0.0
	for _, value := range m.By(family, "") {
		sum += value
	}
	return sum
}

// By is Sum for each value of a label.
func (m Metrics) By(family, label string) map[string]float64 {
	sums := map[string]float64{}
	for _, series := range m[family].GetMetric() {
		key := ""
		for _, pair := range series.GetLabel() {
			if pair.GetName() == label {
				key = pair.GetValue()
			}
		}
		sums[key] += series.GetGauge().GetValue() + series.GetCounter().GetValue() + float64(series.GetHistogram().GetSampleCount())
	}
	return sums
}
