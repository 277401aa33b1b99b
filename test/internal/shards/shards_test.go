package shards

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	sample := filepath.Join(t.TempDir(), "sample")
	if output, err := exec.Command("go", "test", "-c", "-o", sample, "./testdata/sample").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, c := range []struct {
		name, shards, run string
		status            int
		want              string
	}{
		{
			"slow tests come first, and each runs once", "1", "Passes|Slow", 0,
			`^Running 2 tests, 1 .*\n--- PASS: TestSlow .*\n--- PASS: TestPasses .*\n.*/one .*\n.*/two .*\nPASS\n$`,
		},
		{"a subtest is chosen", "2", "Passes/two", 0, `^Running 1 tests, 1 .*\n--- PASS: TestPasses .*\n.*/two .*\nPASS\n$`},
		{
			"parts are handed out one by one", "1", "Table", 0,
			`^Running 2 tests, 1 .*\n--- PASS: TestTable .*\n.*/one .*\n--- PASS: TestTable .*\n.*/two .*\nPASS\n$`,
		},
		{
			"each alternative has its own levels", "1", "(Table|None)/two|Passes/one", 0,
			`^Running 2 tests, 1 .*\n--- PASS: TestPasses .*\n.*/one .*\n--- PASS: TestTable .*\n.*/two .*\nPASS\n$`,
		},
		{
			"a later pass hides no failure", "1", "Fails|Passes", 1,
			`(?s)as it should.*--- PASS: TestPasses.*these failed:\n    TestFails\nFAIL\n$`,
		},
		{
			"another shard goes on after a panic", "2", "Panics|Passes|Slow", 1,
			`(?s)--- PASS: TestPasses.*these failed:\n    TestPanics\nFAIL\n$`,
		},
		{
			"tests that never ran are a failure", "1", "", 1,
			`(?s)panic: as it should.*TestFails\n    TestPanics\n    and 3 more, for which no shard was left\nFAIL\n$`,
		},
		{"so is a pattern that matches none", "2", "Misspelt", 1, `no test matches "Misspelt"`},
		{
			"tests and parts are left out", "1", "Fails|Table without TestFails TestTable/one", 0,
			`^Leaving out 2 of 6 tests.\nRunning 1 tests, 1 .*\n--- PASS: TestTable .*\n.*/two .*\nPASS\n$`,
		},
		{"but only those that exist", "1", "Passes without TestMisspelt", 1, `no test TestMisspelt to leave out`},
	} {
		t.Run(c.name, func(t *testing.T) {
			run, leftOut, _ := strings.Cut(c.run, " without ")
			cmd := exec.Command(sample, "-test.v", "-shards", c.shards, "-test.run", run, "-left-out", leftOut)
			output, err := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != c.status || !regexp.MustCompile(c.want).Match(output) {
				t.Errorf("got %v and\n%s\nwant status %d and %s", err, output, c.status, c.want)
			}
		})
	}
}
