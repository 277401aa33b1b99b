package testbed

import (
	"regexp"
	"testing"

	"golang.org/x/mod/semver"
)

func TestImages(t *testing.T) {
	images := Images("localhost:5000/test")
	got := []string{images.Atoll(), images.NextAtoll(), images.App()}
	for _, image := range got {
		if !regexp.MustCompile(`^localhost:5000/test/\w+:v[\d.]+$`).MatchString(image) {
			t.Errorf("%q is not a tagged image in the repository", image)
		}
	}
	if first, next := VersionOf(got[0]), VersionOf(got[1]); semver.Compare(first, next) >= 0 {
		t.Errorf("the next version %q is not later than %q", next, first)
	}
}
