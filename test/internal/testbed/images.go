package testbed

import (
	_ "embed"
	"strings"
)

//go:embed images.env
var imageNames string

// Images is a repository for which test/tools/images.sh has built the images.
type Images string

// Atoll returns the image of Atoll that tests install.
func (r Images) Atoll() string { return r.named("ATOLL_IMAGE") }

// NextAtoll returns an image of the same code with a later version, to which tests upgrade.
func (r Images) NextAtoll() string { return r.named("NEXT_ATOLL_IMAGE") }

// App returns the image of test/app.
func (r Images) App() string { return r.named("APP_IMAGE") }

func (r Images) named(variable string) string {
	for line := range strings.Lines(imageNames) {
		if name, ok := strings.CutPrefix(line, variable+"="); ok {
			return string(r) + "/" + strings.TrimSpace(name)
		}
	}
	panic("images.env doesn't set " + variable)
}

// VersionOf returns the version that the binaries in an image of Atoll report, which is the image's tag.
func VersionOf(image string) string {
	return image[strings.LastIndex(image, ":")+1:]
}
