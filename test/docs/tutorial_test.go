package docs_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/test/internal/kubelet"
	"github.com/atoll-federation/atoll/test/localfleet"
)

const (
	tutorialPage = "docs/getting-started.md"
	// tutorialTimeout only ends a run that hangs. The tutorial's commands have their own timeouts.
	tutorialTimeout = 10 * time.Minute
	// stepSeparator is the line that the script prints between the outputs of two steps.
	stepSeparator = "--- next step ---"
)

// codeBlock captures the language and the content of a fenced block.
var codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// tutorialChecks lists the essential output. It leaves out messages, because their wording may change.
var tutorialChecks = []struct {
	// command is a text that occurs in exactly one step.
	command string
	// patterns must match the step's real output, and also the sample output if the page shows one.
	patterns []string
}{
	{command: "--for create", patterns: []string{`resourcequota/default condition met`}},
	{command: "{.status.healthy}=2", patterns: []string{
		`3 of 3 members Ready`,
		`(?m)^team-a +3/3 +ok +ok +ok$`,
		`(?m)^team-a/web +Healthy +4/4 +2/2 +eu-1 2/2, eu-2 2/2$`,
	}},
	{command: "=Purged", patterns: []string{`(?m)^team-a/web +Healthy +4/4 +2/2 +eu-2 2/2, us-1 2/2$`}},
	{command: "atollctl explain", patterns: []string{`eu-1`, `ApplicationFailure`}},
}

// tutorialStep is one shell block of the tutorial.
type tutorialStep struct {
	commands string
	// sampleOutput is the text block that follows the commands on the page, if there is one.
	sampleOutput string
}

// TestTutorial runs every shell block of the tutorial, unchanged and in one shell, on a local fleet.
func TestTutorial(t *testing.T) {
	steps := readTutorial(t)
	binDir := buildBinaries(t)
	fleet := startFleet(t, "eu-1", "eu-2", "us-1")
	outputs := runSteps(t, steps, fleet, binDir)

	for _, check := range tutorialChecks {
		i := findStep(t, steps, check.command)
		for _, pattern := range check.patterns {
			want := regexp.MustCompile(pattern)
			if !want.MatchString(outputs[i]) {
				t.Errorf("the output of the step with %q doesn't match %s:\n%s", check.command, want, outputs[i])
			}
			if sample := steps[i].sampleOutput; sample != "" && !want.MatchString(sample) {
				t.Errorf("the sample output in %s doesn't match %s:\n%s", tutorialPage, want, sample)
			}
		}
	}
}

func readTutorial(t *testing.T) []tutorialStep {
	t.Helper()
	page, err := fs.ReadFile(repository, tutorialPage)
	if err != nil {
		t.Fatal(err)
	}
	var steps []tutorialStep
	for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
		language, content := block[1], block[2]
		switch {
		case language == "sh":
			steps = append(steps, tutorialStep{commands: content})
		case language == "text" && len(steps) > 0:
			steps[len(steps)-1].sampleOutput = content
		default:
			t.Fatalf("%s has a block that is neither commands (sh) nor their output (text):\n%s", tutorialPage, block[0])
		}
	}
	return steps
}

// findStep returns the index of the only step that contains command.
func findStep(t *testing.T, steps []tutorialStep, command string) int {
	t.Helper()
	var found []int
	for i, step := range steps {
		if strings.Contains(step.commands, command) {
			found = append(found, i)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%d steps of %s contain %q, want 1", len(found), tutorialPage, command)
	}
	return found[0]
}

// buildBinaries returns a directory that holds atollctl and the controller-manager.
func buildBinaries(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", dir,
		"../../cmd/atollctl", "../../cmd/controller-manager")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the binaries: %v\n%s", err, output)
	}
	return dir
}

// startFleet starts an empty host and the members, each member with a stand-in for its kubelets.
func startFleet(t *testing.T, members ...string) *localfleet.Fleet {
	t.Helper()
	fleet, err := localfleet.Start(t.Context(), localfleet.Options{Members: members, Progress: t.Output()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := fleet.Close(); err != nil {
			t.Error(err)
		}
	})
	for _, member := range fleet.Members {
		go kubelet.New(member.Client, false).Run(t.Context())
	}
	return fleet
}

// runSteps returns the output of each step. It fails the test at the first command that fails.
func runSteps(t *testing.T, steps []tutorialStep, fleet *localfleet.Fleet, binDir string) []string {
	t.Helper()
	var script strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&script, "%secho '%s'\n", step.commands, stepSeparator)
	}

	ctx, cancel := context.WithTimeout(t.Context(), tutorialTimeout)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script.String())
	shell.Dir = t.TempDir()
	shell.Env = append(shell.Environ(),
		"PATH="+strings.Join([]string{binDir, filepath.Dir(fleet.Binaries.Kubectl), os.Getenv("PATH")}, ":"),
		"KUBECONFIG="+fleet.Kubeconfig,
		"KUBECACHEDIR="+t.TempDir(),
		// The user's preferences could change what kubectl does.
		"KUBERC=off",
		// If the test runs in a pod, the controller-manager would prefer that pod's cluster to KUBECONFIG.
		"KUBERNETES_SERVICE_HOST=",
	)
	// The script starts the controller-manager in the background. Killing the process group ends it too.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }

	output, err := shell.CombinedOutput()
	if shell.Process != nil {
		_ = shell.Cancel() // It fails if no process is left, which is the normal case.
	}
	t.Logf("The tutorial printed:\n%s", output)
	outputs := strings.Split(string(output), stepSeparator+"\n")
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(shell.Dir, "controller-manager.log")) // An early failure leaves no log.
		failed := steps[min(len(outputs), len(steps))-1]
		t.Fatalf("this step failed with %v:\n%s\nThe controller-manager's log:\n%s", err, failed.commands, log)
	}
	return outputs
}
