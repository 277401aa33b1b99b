package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

const (
	module = "github.com/atoll-federation/atoll"
	// release is constant, because Go's build cache depends on a module's version as well as on its files.
	release = "v0.0.1-snapshot"
)

// snapshot is a git repository outside the checkout, whose one commit has the checkout's files as they are now,
// and the tag release.
type snapshot struct {
	dir string
}

func TestReleasedBinariesRunAFederation(t *testing.T) {
	e := framework.NewEnv(t)
	s := newSnapshot(e)
	emptyHost := e.SpareCluster()

	e.Run("from go install", func(e *framework.Env) { runFederation(e, emptyHost, goInstall(e, s), "atollctl") })
	e.Run("from an archive, as kubectl's plugin", func(e *framework.Env) {
		runFederation(e, emptyHost, unpackDist(e, s), "kubectl-atoll")
	})
}

// runIn runs a binary in dir and returns its output. Git reads no settings but those in extra, and can reach only local
// repositories.
func runIn(e *framework.Env, dir string, extra []string, binary string, args ...string) string {
	e.Helper()
	cmd := exec.CommandContext(e.Ctx, binary, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") || strings.HasPrefix(v, "MAKEFLAGS=") || strings.HasPrefix(v, "VERSION=")
	})
	cmd.Dir = dir
	cmd.Env = slices.Concat(inherited,
		[]string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}, extra)
	o := e.RunCommand(cmd)
	if o.Status != 0 {
		e.Fatalf("%s: status %d\n%s%s", cmd, o.Status, o.Stdout, o.Stderr)
	}
	return strings.TrimSpace(o.Stdout)
}

func newSnapshot(e *framework.Env) snapshot {
	e.Helper()
	dir := e.TempDir()
	var identity []string
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		identity = append(identity, who+"_NAME=test", who+"_EMAIL=test@example.com")
	}
	git := func(args ...string) { runIn(e, dir, identity, "git", args...) }
	git("init")
	git("--work-tree", framework.RepoRoot(), "add", "--all")
	git("commit", "--message", "Snapshot")
	git("reset", "--hard")
	git("tag", release)
	return snapshot{dir}
}

// quickBuild turns off optimizations in Atoll's own packages, which the two builds can't share, and debug information.
const quickBuild = "'-gcflags=" + module + "/...=-N -l -dwarf=false' -ldflags=-w"

// goInstall runs go install, and returns the directory with the binaries. It uses its own module cache, so it leaves no
// test version behind, and it makes no network request. It has the flags of make dist, so the two builds share their
// compiled dependencies.
func goInstall(e *framework.Env, s snapshot) string {
	e.Helper()
	bin, usersCache := e.TempDir(), runIn(e, s.dir, nil, "go", "env", "GOMODCACHE")
	runIn(e, bin, []string{
		"GOBIN=" + bin, "GOMODCACHE=" + borrowModules(e, s, usersCache), "GOFLAGS=-modcacherw -trimpath " + quickBuild,
		"CGO_ENABLED=0",
		"GOPROXY=file://" + usersCache + "/cache/download", "GOSUMDB=off", "GODEBUG=goindex=0",
		"GOPRIVATE=" + module, "GONOPROXY=" + module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + s.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/...@"+release)
	return bin
}

// borrowModules returns a module cache with links to the dependencies in another, which saves unpacking them.
func borrowModules(e *framework.Env, s snapshot, from string) string {
	e.Helper()
	cache := e.TempDir()
	link := func(original string) {
		relative, err := filepath.Rel(from, original)
		e.NoError(err)
		e.NoError(os.MkdirAll(filepath.Dir(filepath.Join(cache, relative)), 0o700))
		e.NoError(os.Symlink(original, filepath.Join(cache, relative)))
	}
	for modules := json.NewDecoder(strings.NewReader(runIn(e, s.dir, nil, "go", "mod", "download", "-json"))); modules.More(); {
		var m struct{ Dir, Zip string }
		e.NoError(modules.Decode(&m))
		link(m.Dir)
		link(m.Zip)
		link(m.Zip + "hash")
	}
	return cache
}

// unpackDist returns the folder that this platform's archive unpacks into.
func unpackDist(e *framework.Env, s snapshot) string {
	e.Helper()
	dist, unpacked := e.TempDir(), e.TempDir()
	runIn(e, s.dir, []string{"GOFLAGS=" + quickBuild}, "make", "dist", "DIST="+dist, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	name := fmt.Sprintf("atoll_%s_%s_%s", release, runtime.GOOS, runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(dist, name+".tar.gz"))
	e.NoError(err)
	sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
	e.NoError(err)
	e.WantEqual("SHA256SUMS", fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name), string(sums))
	runIn(e, dist, nil, "tar", "-xzf", name+".tar.gz", "-C", unpacked)
	e.Succeeds(os.Stat(filepath.Join(unpacked, name, "README.md")))
	return filepath.Join(unpacked, name)
}

// runFederation installs Atoll on an empty host, federates a namespace and uninstalls, using only the binaries in bin.
func runFederation(e *framework.Env, emptyHost *testbed.Cluster, bin, binary string) {
	e.Helper()
	ctl := func(args ...string) framework.Result {
		e.Helper()
		cmd := e.AtollctlCommand(append(args, "--context", emptyHost.Name)...)
		cmd.Path = filepath.Join(bin, binary)
		cmd.Args[0] = binary
		cmd.Dir = e.TempDir()
		return e.RunCommand(cmd)
	}
	ctl("init", "--image", "registry.example.com/atoll:never-pulled", "--federation-name", "released").Want(0)
	defer func() { ctl("uninstall", "--yes").Want(0) }()

	// This stands in for the Deployment's pods.
	kubeconfig := e.Kubeconfig(emptyHost, func(_ *server, u *user) {
		u.Token = e.ServiceAccountToken(emptyHost, framework.SystemNamespace, framework.ControllerName)
	})
	controller, err := localfleet.StartProcess(filepath.Join(e.TempDir(), "log"), filepath.Join(bin, "controller-manager"),
		"--kubeconfig", e.WriteFile("kubeconfig", kubeconfig, 0o600), "--federation-name=released", "--http-address=")
	e.NoError(err)
	defer func() {
		controller.Kill()
		e.CheckLog("the controller-manager", controller.Log())
	}()

	ctl("join", "eu", "--member-context", eu.Name).Want(0)
	defer func() { ctl("unjoin", "eu").Want(0) }()
	name := framework.UniqueName("team")
	ctl("federate", name, "--label", "team=a").Want(0)
	e.AwaitLabels(eu, name, stringMap{"team": "a", "atoll.dev/federation": "released"})
	ctl("status", "--all").Want(0, "eu", name)
	if versions := ctl("version").Want(0).Stdout; strings.Count(versions, release) != 2 {
		e.Errorf("want %s in the versions of both binaries, got:\n%s", release, versions)
	}
}
