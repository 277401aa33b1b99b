package localfleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// buildReleaseScript unpacks a commit and builds its binaries. Its arguments are the checkout and the commit. It uses
// Go's default compiler flags, so it shares the compiled dependencies of an ordinary build.
const buildReleaseScript = `set -e
git -C "$1" archive --output "$PWD/source.tar" "$2"
mkdir source
tar -xf source.tar -C source
go -C source build -buildvcs=false -ldflags=-w -o ../bin/ ./cmd/...
rm -r source source.tar`

// GetRelease returns the directory that has the controller-manager, the member-agent and atollctl of a commit of this
// repository. It builds them once, into the same cache as GetBinaries, and reports on that to progress, which may be nil.
func GetRelease(ctx context.Context, commit string, progress io.Writer) (string, error) {
	root, err := RepoRoot()
	if err != nil {
		return "", err
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	release := recipe{
		name:     "atoll-" + commit,
		binaries: []string{"controller-manager", "member-agent", "atollctl"},
		activity: "Building Atoll at " + commit,
		usually:  "about a minute on 2 cores",
		advice:   "check that go can download modules",
		command: func(dir string) (*exec.Cmd, error) {
			output, err := exec.CommandContext(ctx, "git", "-C", root, "cat-file", "-e", commit+"^{commit}").CombinedOutput()
			if err != nil {
				return nil, fmt.Errorf("git can't find the commit %s in %s (%w: %s): "+
					"use a clone with the full history, or run git fetch --unshallow", commit, root, err, bytes.TrimSpace(output))
			}
			cmd := exec.Command("sh", "-c", buildReleaseScript, "sh", root, commit)
			cmd.Dir = dir
			cmd.Env = append(cmd.Environ(), "GOWORK=off")
			return cmd, os.MkdirAll(dir, 0o750)
		},
	}
	return release.install(ctx, cache, progress)
}
