// Package kind holds the scripts of `make e2e-kind`. Its tests replace every binary that the scripts run with a stub,
// so they check what is cleaned up, and not how Docker and kind behave.
package kind

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// stub records its command line, and fails if that matches $FAILING.
const stub = `#!/bin/sh
line="${0##*/} $*"
echo "$line" >>"${0%/*}/calls"
case $line in
$FAILING) exit 1 ;;
go\ *) echo "${0%/*}/kind" ;;
esac
`

var deletion = regexp.MustCompile(`(?m)^kind delete cluster --name atoll-e2e-[0-9a-f]{8}-(\w+)$`)

func TestRunDeletesWhatItMade(t *testing.T) {
	all := []string{"ap", "eu", "host", "us"}
	for _, c := range []struct {
		name, failing, tests string
		status               int
		deleted              []string
		mention              string
	}{
		{name: "the tests pass", tests: "true", deleted: all},
		{
			name: "they fail and leave a spare member", tests: `"$ATOLL_E2E_CONTROL" add spare; exit 3`, status: 3,
			deleted: []string{"ap", "eu", "host", "spare", "us"},
		},
		{name: "they are interrupted", tests: "kill -TERM $PPID", status: 1, deleted: all},
		{name: "there is no engine", failing: "docker info", status: 1, mention: "needs a running Docker engine"},
		{name: "the image can't be built", failing: "make *", status: 1},
		{
			name: "the engine refuses privileged containers", failing: "docker run *--privileged --user 0 *",
			status: 1, mention: "make e2e-docker needs none",
		},
		{name: "a cluster can't be created", failing: "kind create *-eu *", status: 1, deleted: []string{"eu", "host"}},
		{
			name: "one can't be deleted", failing: "kind delete *-eu", tests: "true", status: 1, deleted: all,
			mention: "A cluster may be left",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			bin, temp := t.TempDir(), t.TempDir()
			for _, binary := range []string{"docker", "go", "kind", "kubectl", "make"} {
				if err := os.WriteFile(filepath.Join(bin, binary), []byte(stub), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			cmd := exec.Command("./run.sh", "sh", "-c", c.tests)
			cmd.Env = append(cmd.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "TMPDIR="+temp, "FAILING="+c.failing)
			output, err := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(output), c.mention) {
				t.Errorf("got %v, want status %d and %q in:\n%s", err, c.status, c.mention, output)
			}

			calls, err := os.ReadFile(filepath.Join(bin, "calls"))
			if err != nil {
				t.Fatal(err)
			}
			var deleted []string
			for _, match := range deletion.FindAllStringSubmatch(string(calls), -1) {
				deleted = append(deleted, match[1])
			}
			slices.Sort(deleted)
			if diff := cmp.Diff(c.deleted, deleted); diff != "" {
				t.Errorf("deleted clusters (-want +got):\n%s\nafter:\n%s", diff, calls)
			}
			if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
				t.Errorf("files are left: %v (%v)", left, err)
			}
		})
	}
}
