package localfleet

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// scripted returns a recipe that counts its runs, creates its binary, and then runs script.
func scripted(runs *int, script string) recipe {
	return recipe{name: "tool-1", binaries: []string{"tool"}, advice: "try again", command: func(dir string) (*exec.Cmd, error) {
		*runs++
		return exec.Command("sh", "-c",
			`mkdir "$0" "$0/bin" && touch "$0/bin/tool" && chmod +x "$0/bin/tool" && `+script, dir), nil
	}}
}

func TestInstallRunsOnceForManyCallers(t *testing.T) {
	cache, runs := t.TempDir(), 0
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			_, err := scripted(&runs, "true").install(t.Context(), cache, nil)
			return err
		})
	}
	must(t, group.Wait())
	if runs != 1 {
		t.Errorf("installed %d times, want once", runs)
	}
}

func TestInstallRepairsWhatIsIncomplete(t *testing.T) {
	for _, missing := range []string{completeMarker, "bin/tool"} {
		cache, runs := t.TempDir(), 0
		for range 2 {
			_, err := scripted(&runs, "true").install(t.Context(), cache, nil)
			must(t, err)
			must(t, os.Remove(filepath.Join(cache, "tool-1", missing)))
		}
		if runs != 2 {
			t.Errorf("without %s: installed %d times, want twice", missing, runs)
		}
	}
}

func TestFailedInstallSaysWhy(t *testing.T) {
	_, err := scripted(new(int), "echo no network; exit 1").install(t.Context(), t.TempDir(), nil)
	wantError(t, err, "installing tool-1: sh failed (exit status 1): try again; its log ends:\nno network")
}

func TestCancelEndsAnInstallAndTheWaitForIt(t *testing.T) {
	cache := t.TempDir()
	slow := scripted(new(int), "sleep 120")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := slow.install(ctx, cache, nil)
		result <- err
	}()
	dir := filepath.Join(cache, slow.name)
	eventually(t, func() bool { return slow.checkBinaries(dir) == nil })

	var progress strings.Builder
	cancelled, cancelWait := context.WithCancel(ctx)
	cancelWait()
	if _, err := slow.install(cancelled, cache, &progress); !errors.Is(err, context.Canceled) ||
		!strings.Contains(progress.String(), "Waiting") {
		t.Errorf("the second caller got %v and printed %q, want a cancelled wait", err, progress.String())
	}
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("half an install is left: %v", err)
	}
}
