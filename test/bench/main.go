// Command bench measures the built controller-manager against its targets. Run it with make bench.
//
// The table goes to standard output, and progress to standard error. A missed target is shown, and is no failure.
// The exit status is 1 if a scenario could not be finished, and 2 for wrong flags.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/atoll-federation/atoll/test/bench/internal/report"
	"github.com/atoll-federation/atoll/test/localfleet"
)

func main() {
	r, err := parse(os.Args[1:], scenarios, os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %v\nSee bench -help.\n", err)
		os.Exit(2)
	}
	// The signals stay caught to the end, so that neither a second one nor a closed pipe cuts the clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := r.execute(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (r *request) execute(ctx context.Context) error {
	out, err := r.openOutput()
	if err != nil {
		return err
	}
	if len(r.inputs) == 0 {
		return r.measure(ctx, out)
	}
	var merged report.Report
	for _, path := range r.inputs {
		input, err := report.Read(path)
		if err != nil {
			return err
		}
		merged.Merge(input.Results...)
	}
	return out.publish(merged.Results...)
}

// measure publishes each result as soon as it is complete, and continues after a scenario that fails.
func (r *request) measure(ctx context.Context, out *output) error {
	root, err := localfleet.RepoRoot()
	if err != nil {
		return err
	}
	o := r.Options
	o.Binary = filepath.Join(root, "bin", "controller-manager")
	if _, err := os.Stat(o.Binary); err != nil {
		return fmt.Errorf("%w: run make build", err)
	}
	origin, err := describeOrigin(ctx, r.command())
	if err != nil {
		return err
	}
	var failed []string
	for _, s := range r.scenarios {
		o.Scenario, origin.Date = s.Name, time.Now().UTC().Truncate(time.Second)
		result := &report.Result{Scenario: s.Name, Simulated: s.Simulated, Origin: origin}
		switch err := s.Run(ctx, o, result); {
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted in %s, of which nothing is reported", s.Name)
		case err != nil:
			o.Logf("failed: %v", err)
			failed = append(failed, s.Name)
		default:
			if err := out.publish(result); err != nil {
				return err
			}
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these scenarios failed, and have no new results: %v", failed)
	}
	return nil
}

// output is where results go.
type output struct {
	json, chart string
	all         report.Report
}

// openOutput checks the output paths first, so that a bad path doesn't waste a long run.
func (r *request) openOutput() (*output, error) {
	out := &output{json: r.json, chart: r.chart}
	for _, folder := range []string{filepath.Dir(r.json), filepath.Dir(r.chart), filepath.Clean(r.Profiles)} {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return nil, err
		}
	}
	if r.json != "" {
		switch kept, err := report.Read(r.json); {
		case err == nil:
			out.all = *kept
		case !errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("-json: %w", err)
		}
	}
	return out, nil
}

func (o *output) publish(results ...*report.Result) error {
	o.all.Merge(results...)
	fresh := report.Report{Results: results}
	return errors.Join(fresh.WriteTable(os.Stdout), save(o.json, o.all.WriteJSON), save(o.chart, o.all.WriteChart))
}

// save does nothing without a path, and leaves the file alone if write fails.
func save(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}
