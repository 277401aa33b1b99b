package testbed

// The versions that the two images of Atoll report.
const (
	AtollVersion     = "v0.0.1"
	NextAtollVersion = "v0.0.2"
)

// Images is a repository for which test/tools/images.sh has built the images.
type Images string

// Atoll returns the image that `make image` built for a version.
func (r Images) Atoll(version string) string { return string(r) + "/atoll:" + version }

// App returns the image of test/app.
func (r Images) App() string { return string(r) + "/app:v1" }
