// Package shards runs a package's tests in several processes, for tests that share costly state
// within a process and so can't run in parallel there.
//
// The test binary starts copies of itself, and gives the next test to whichever is free. Each test's output
// is printed in one piece when it ends.
package shards

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const (
	shardVariable = "ATOLL_TEST_SHARD"
	// A shard ends each test's output with one of these lines.
	passed, failed = "=== SHARD passed", "=== SHARD failed"
)

// IsShard reports whether Run started this process. If so, TestMain must call Serve in place of m.Run.
func IsShard() bool {
	return os.Getenv(shardVariable) != ""
}

// Serve runs the tests that Run gives this process.
func Serve(m *testing.M) error {
	patterns := bufio.NewScanner(os.Stdin)
	for patterns.Scan() {
		if err := flag.Set("test.run", patterns.Text()); err != nil {
			return err
		}
		result := passed
		if m.Run() != 0 {
			result = failed
		}
		fmt.Println(result)
	}
	return patterns.Err()
}

// Plan says how tests are handed out.
type Plan struct {
	// Parts has the full names of subtests that are handed out one by one, in place of their top-level test.
	Parts []string
	// Slow tests come first, in this order, so that no shard is left alone with one at the end.
	Slow []string
	// LeftOut names tests and parts that are not run.
	LeftOut []string
}

// Run runs the tests that -run selects in up to n shards, and returns an error that names those that did not
// pass. Flags must have been parsed.
func Run(ctx context.Context, n int, plan Plan) error {
	names, err := list(ctx)
	if err != nil {
		return err
	}
	all := split(names, plan.Parts)
	kept, err := without(all, plan.LeftOut)
	if err != nil {
		return err
	}
	if len(kept) < len(all) {
		fmt.Printf("Leaving out %d of %d tests.\n", len(all)-len(kept), len(all))
	}
	tests, err := choose(kept, flag.Lookup("test.run").Value.String())
	if err != nil {
		return err
	}
	rank := func(t test) int {
		if i := slices.IndexFunc(plan.Slow, func(name string) bool { return isWithin(t.name, name) }); i >= 0 {
			return i
		}
		return len(plan.Slow)
	}
	slices.SortStableFunc(tests, func(a, b test) int { return rank(a) - rank(b) })
	r := &run{queue: make(chan test, len(tests))}
	for _, t := range tests {
		r.queue <- t
	}
	close(r.queue)
	n = min(n, len(tests))
	fmt.Printf("Running %d tests, %d at a time. Each is shown when it ends.\n", len(tests), n)
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if err := r.shard(ctx); err != nil {
				r.report("", "a shard: "+err.Error())
			}
		})
	}
	wg.Wait()
	if left := len(r.queue); left > 0 {
		r.report("", fmt.Sprintf("and %d more, for which no shard was left", left))
	}
	if len(r.failures) > 0 {
		return fmt.Errorf("these failed:\n    %s\nFAIL", strings.Join(r.failures, "\n    "))
	}
	fmt.Println("PASS")
	return nil
}

// list returns the names of the top-level tests. TestMain must prepare nothing when -test.list is set.
func list(ctx context.Context) ([]string, error) {
	output, err := exec.CommandContext(ctx, os.Args[0], "-test.list=.").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("listing the tests: %w\n%s", err, output)
	}
	return strings.Fields(string(output)), nil
}

type run struct {
	queue chan test

	mu       sync.Mutex
	failures []string
}

// shard starts a process, and feeds it tests until there are no more or it has ended.
func (r *run) shard(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, os.Args[0], os.Args[1:]...)
	cmd.Env = append(cmd.Environ(), shardVariable+"=true")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	lines, result := bufio.NewReader(stdout), passed
	for t := range r.queue {
		fmt.Fprintln(stdin, t.pattern) // a shard that has ended gives no result
		var output, failure string
		output, result = readTest(lines)
		if result != passed {
			failure = t.name
		}
		r.report(output, failure)
		if result == "" {
			break
		}
	}
	stdin.Close()
	rest, _ := io.ReadAll(lines) // Wait tells what went wrong
	r.report(string(rest), "")
	// The status is that of the last test, unless the shard has failed to clean up.
	if err := cmd.Wait(); result == passed {
		return err
	}
	return nil
}

// readTest reads the output of one test. The result is empty if the shard exits first.
func readTest(lines *bufio.Reader) (output, result string) {
	var all, brief strings.Builder
	for {
		line, err := lines.ReadString('\n')
		switch text := strings.TrimSuffix(line, "\n"); {
		case err != nil:
			return all.String() + line, ""
		case text == passed:
			return brief.String(), passed
		case text == failed:
			return all.String(), failed
		case strings.HasPrefix(text, "=== "):
			all.WriteString(line)
		case text != "PASS" && text != "FAIL":
			all.WriteString(line)
			brief.WriteString(line)
		}
	}
}

// report prints output, and records failure unless it is empty.
func (r *run) report(output, failure string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Print(output)
	if failure != "" {
		r.failures = append(r.failures, failure)
	}
}
