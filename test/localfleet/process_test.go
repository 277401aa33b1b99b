package localfleet

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func TestProcessReportsItsEnd(t *testing.T) {
	logPath := filepath.Join(t.TempDir(), "log")
	must(t, os.WriteFile(logPath, []byte("earlier\n"), 0o600))
	p, err := StartProcess(logPath, "sh", "-c", "echo out; echo err >&2; exit 3")
	must(t, err)
	for range 2 {
		if exit, ok := errors.AsType[*exec.ExitError](p.Wait()); !ok || exit.ExitCode() != 3 {
			t.Errorf("got %v, want exit status 3", p.Wait())
		}
		p.Kill()
	}
	if got, want := p.Log(), "earlier\nout\nerr\n"; got != want {
		t.Errorf("got log %q, want %q", got, want)
	}
	_, err = StartProcess(logPath, filepath.Join(t.TempDir(), "absent"))
	wantError(t, err, "starting absent")
}

// The test starts itself as a parent, which starts a child with a child of its
// own. They all hold a pipe, which therefore closes when the last has ended.
func TestDescendantsEndWithAKilledParent(t *testing.T) {
	const logVariable = "LOCALFLEET_TEST_PARENT_LOG"
	if logPath := os.Getenv(logVariable); logPath != "" {
		cmd := exec.Command("sh", "-c", "sleep 120 & echo started >&3; wait")
		cmd.ExtraFiles = []*os.File{os.Stdout}
		p, err := startCommand(logPath, cmd)
		must(t, err)
		must(t, p.Wait())
		return
	}
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { must(t, reader.Close()) })
	must(t, reader.SetDeadline(time.Now().Add(time.Minute)))
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), logVariable+"="+filepath.Join(t.TempDir(), "log"))
	parent.Stdout = writer
	must(t, errors.Join(parent.Start(), writer.Close()))
	_, err = reader.Read(make([]byte, 1))
	must(t, errors.Join(err, parent.Process.Kill()))
	wantError(t, parent.Wait(), "killed")
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("a descendant is left: %v", err)
	}
}

func TestServerThatFailsToStartShowsItsLog(t *testing.T) {
	_, err := new(servers).start(t.Context(), filepath.Join(t.TempDir(), "log"), "sh", []string{"-c", "echo bad flag; exit 2"},
		func(context.Context) error { return errors.New("not ready") })
	wantError(t, err, "sh ended (exit status 2) before it was ready; its log ends:\nbad flag")
}
