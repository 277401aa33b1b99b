package deploy

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// The tests have no Docker engine. These catch the ways in which the code can move away from the Dockerfile.

func TestImageContextHasEveryPackageOfThePrograms(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{slice .ImportPath (len .Module.Path)}}{{end}}",
		root+"cmd/controller-manager", root+"cmd/member-agent")
	packages, err := testbed.Output(cmd)
	check(t, err)
	kept := strings.Split(read(t, root+".dockerignore"), "\n")
	for path := range strings.Lines(packages) {
		if folder := strings.Split(strings.TrimSpace(path), "/")[1]; !slices.Contains(kept, "!"+folder) {
			t.Errorf(".dockerignore leaves out %s", path)
		}
	}
}

func TestImageHasTheAgentWhereItsPodsLook(t *testing.T) {
	command := typed[appsv1.Deployment](t, render(t, anImage, anAgent).only(t, "Deployment")).Spec.Template.Spec.Containers[0].Command[0]
	for _, pattern := range []string{`\./cmd%s\b`, `(?m)^COPY .* /out%s .*/$`} {
		if pattern = fmt.Sprintf(pattern, command); !regexp.MustCompile(pattern).MatchString(read(t, root+"deploy/Dockerfile")) {
			t.Errorf("the Dockerfile lacks %s", pattern)
		}
	}
}

func TestDockerfileBuildsAsTheMakefileDoes(t *testing.T) {
	dockerfile := read(t, root+"deploy/Dockerfile")
	build, err := testbed.Output(exec.CommandContext(t.Context(), "make", "--directory", root, "--dry-run", "build", "VERSION=v1"))
	check(t, err)
	for _, c := range []struct{ what, pattern, in string }{
		{"release of Go", `(?m)^go (\d+\.\d+)`, read(t, root+"go.mod")},
		{"variable for the version", `(-X \S+=)v1`, build},
	} {
		want := regexp.MustCompile(c.pattern).FindStringSubmatch(c.in)
		if want == nil || !strings.Contains(dockerfile, want[1]) {
			t.Errorf("the Dockerfile lacks the %s: %q", c.what, want)
		}
	}
}
