package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The stubs need no Docker engine, and compile nothing. The tests named TestPods in test/e2e run the real image.
const (
	goStub = `#!/bin/sh
[ "$1" = env ] && echo riscv64
while [ $# -gt 0 ]; do
	[ "$1" = -o ] && mkdir "$2" && touch "$2/built-for-$GOOS-$GOARCH-cgo$CGO_ENABLED"
	shift
done
exit 0
`
	engineStub = `#!/bin/sh
[ "$1" = info ] && exit 0
echo "$*"
for context; do :; done
cd "$context" && find . -type f -perm -o=r | LC_ALL=C sort
`
)

func TestImageIsBuiltForEachPlatform(t *testing.T) {
	for _, c := range []struct{ name, variable, want string }{
		{"this machine's", "IMAGE_FLAGS=", `build --platform linux/riscv64 --tag a:1 --build-arg TARGETARCH=riscv64 CONTEXT
./Dockerfile
./ca-certificates.crt
./riscv64/built-for-linux-riscv64-cgo0
`},
		{"another", "IMAGE_FLAGS=--platform=linux/arm/v7",
			`build --platform linux/arm/v7 --tag a:1 --build-arg TARGETARCH=arm CONTEXT
./Dockerfile
./arm/built-for-linux-arm-cgo0
./ca-certificates.crt
`},
		{"the engine's default", "DOCKER_DEFAULT_PLATFORM=linux/s390x",
			`build --platform linux/s390x --tag a:1 --build-arg TARGETARCH=s390x CONTEXT
./Dockerfile
./ca-certificates.crt
./s390x/built-for-linux-s390x-cgo0
`},
		{"several", "IMAGE_FLAGS=--platform linux/amd64,linux/arm64 --push",
			`build --platform linux/amd64,linux/arm64 --tag a:1 --push CONTEXT
./Dockerfile
./amd64/built-for-linux-amd64-cgo0
./arm64/built-for-linux-arm64-cgo0
./ca-certificates.crt
`},
	} {
		t.Run(c.name, func(t *testing.T) {
			output, err := makeImage(t, c.variable)
			check(t, err)
			got := regexp.MustCompile(`(?m) /\S+$`).ReplaceAllString(output, " CONTEXT")
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("the engine's arguments and context (-want +got):\n%s", diff)
			}
		})
	}
}

func TestImageRefusesWhatItCannotBuild(t *testing.T) {
	for variable, want := range map[string]string{
		"IMAGE_FLAGS=--platform windows/amd64": "--platform has windows/amd64: give linux/ARCH",
		"IMAGE_FLAGS=--platform":               "--platform needs a value",
		"IMAGE_FLAGS=--platform=":              "--platform needs a value",
		"DOCKER=":                              "not a command",
		"DOCKER=false":                         "needs a running Docker engine",
	} {
		if output, err := makeImage(t, variable); err == nil || !strings.Contains(output, want) {
			t.Errorf("with %s, got %v, want a failure that mentions %q:\n%s", variable, err, want, output)
		}
	}
}

// makeImage runs make image with the stubs, under a umask that would hide the files from the image's user.
func makeImage(t *testing.T, variable string) (string, error) {
	t.Helper()
	bin, temp := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(bin, "go"), []byte(goStub), 0o700))
	check(t, os.WriteFile(filepath.Join(bin, "docker"), []byte(engineStub), 0o700))
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `umask 077 && exec make --silent image IMAGE=a:1 "$1"`, "sh", variable)
	cmd.Dir = root
	cmd.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "TMPDIR=" + temp}
	output, err := cmd.CombinedOutput()
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
	return string(output), err
}

func TestImageHasNoBase(t *testing.T) {
	bases := regexp.MustCompile(`(?m)^FROM .*`).FindAllString(read(t, root+"deploy/Dockerfile"), -1)
	if diff := cmp.Diff([]string{"FROM scratch"}, bases); diff != "" {
		t.Errorf("the Dockerfile's stages (-want +got):\n%s", diff)
	}
}
