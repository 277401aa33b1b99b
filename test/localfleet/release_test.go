package localfleet

import (
	"strings"
	"testing"
)

func TestMissingReleaseCommitIsAnError(t *testing.T) {
	// Keep the user's cache out of the test. Linux uses the first variable, and macOS the second.
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	commit := strings.Repeat("0", 39) + "1"
	_, err := GetRelease(t.Context(), commit, nil)
	wantError(t, err, "git can't find the commit "+commit)
	wantError(t, err, "git fetch --unshallow")
}
