// Package expect holds the assertions that the tests of several packages share.
package expect

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Equal tells a nil map or slice from an empty one, since in a manifest they can mean different things.
func Equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Error wants the same error of every try. A want that ends in "..." is a prefix, for long or foreign words.
func Error(t *testing.T, want string, try func() error) {
	t.Helper()
	err := try()
	if err == nil {
		t.Fatalf("no error, want %s", want)
	}
	if prefix, open := strings.CutSuffix(want, "..."); !open || !strings.HasPrefix(err.Error(), prefix) {
		Equal(t, "error", want, err.Error())
	}
	for range 10 {
		Equal(t, "the error, another time", err.Error(), try().Error())
	}
}
