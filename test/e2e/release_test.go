package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/internal/localfleet"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const module = "github.com/atoll-federation/atoll"

// snapshot is a git repository outside the checkout, whose one commit has the checkout's files as they are now.
type snapshot struct {
	dir, commit string
}

func TestReleasedProgramsRunAFederation(t *testing.T) {
	e := newEnv(t)
	s := e.snapshot()
	emptyHost := e.spareMember()

	e.run("from go install", func(e *env) { e.runFederation(emptyHost, e.goInstall(s), "atollctl", s) })
	e.run("from an archive, as kubectl's plugin", func(e *env) { e.runFederation(emptyHost, e.unpackDist(s), "kubectl-atoll", s) })
}

// runIn returns what a program prints. Its git reads no settings but those in extra, and can reach only local folders.
func (e *env) runIn(dir string, extra []string, program string, args ...string) string {
	e.Helper()
	cmd := exec.CommandContext(e.ctx, program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") || strings.HasPrefix(v, "MAKEFLAGS=") || strings.HasPrefix(v, "VERSION=")
	})
	cmd.Dir, cmd.Env = dir, slices.Concat(inherited, []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}, extra)
	o := e.outcomeOf(cmd)
	if o.status != 0 {
		e.Fatalf("%s: status %d\n%s%s", cmd, o.status, o.stdout, o.stderr)
	}
	return strings.TrimSpace(o.stdout)
}

func (e *env) snapshot() snapshot {
	e.Helper()
	dir := e.TempDir()
	// The same files give the same commit, and so the same version, which the build cache goes by.
	var identity []string
	for _, who := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		identity = append(identity, who+"_NAME=test", who+"_EMAIL=test@example.com", who+"_DATE=2026-01-01T00:00:00Z")
	}
	git := func(args ...string) string { return e.runIn(dir, identity, "git", args...) }
	git("init")
	git("--work-tree", repoRoot, "add", "--all")
	git("commit", "--message", "Snapshot")
	git("reset", "--hard")
	return snapshot{dir, git("rev-parse", "HEAD")}
}

// goInstall returns the folder with the programs. It fills a module cache of its own from the user's, so it dials
// nothing and leaves no made-up version behind. With the flags of make dist, the two share their compiled dependencies.
func (e *env) goInstall(s snapshot) string {
	e.Helper()
	e.runIn(s.dir, nil, "go", "mod", "download")
	bin := e.TempDir()
	e.runIn(bin, []string{
		"GOBIN=" + bin, "GOMODCACHE=" + e.TempDir(), "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
		"GOPROXY=file://" + e.runIn(s.dir, nil, "go", "env", "GOMODCACHE") + "/cache/download", "GOSUMDB=off",
		"GOPRIVATE=" + module, "GONOPROXY=" + module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + s.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/...@"+s.commit)
	return bin
}

// unpackDist returns the folder that this platform's archive unpacks into.
func (e *env) unpackDist(s snapshot) string {
	e.Helper()
	dist, unpacked := e.TempDir(), e.TempDir()
	e.runIn(s.dir, nil, "make", "dist", "DIST="+dist, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	name := fmt.Sprintf("atoll_%s_%s_%s", s.commit[:7], runtime.GOOS, runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(dist, name+".tar.gz"))
	e.check(err)
	sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
	e.check(err)
	e.wantEqual("SHA256SUMS", fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name), string(sums))
	e.runIn(dist, nil, "tar", "-xzf", name+".tar.gz", "-C", unpacked)
	e.succeeds(os.Stat(filepath.Join(unpacked, name, "README.md")))
	return filepath.Join(unpacked, name)
}

// runFederation takes an empty host to a federated namespace and back, with no programs but those in bin.
func (e *env) runFederation(emptyHost *testbed.Cluster, bin, program string, s snapshot) {
	e.Helper()
	ctl := func(args ...string) outcome {
		e.Helper()
		cmd := e.ctlCommand(append(args, "--context", emptyHost.Name)...)
		cmd.Path, cmd.Args[0], cmd.Dir = filepath.Join(bin, program), program, e.TempDir()
		return e.outcomeOf(cmd)
	}
	ctl("init", "--image", "registry.example.com/atoll:never-pulled", "--federation-name", "released").want(0)
	defer func() { ctl("uninstall", "--yes").want(0) }()

	// This stands in for the Deployment's pods.
	kubeconfig := e.kubeconfig(emptyHost, func(_ *server, u *user) { u.Token = e.accountToken(emptyHost, systemNamespace, controllerName) })
	controller, err := localfleet.StartProcess(filepath.Join(e.TempDir(), "log"), filepath.Join(bin, "controller-manager"),
		"--kubeconfig", e.writeFile("kubeconfig", kubeconfig, 0o600), "--federation-name=released", "--http-address=")
	e.check(err)
	defer func() {
		controller.Kill()
		e.inspectLog(controller.Log())
	}()

	ctl("join", "eu", "--member-context", eu.Name).want(0)
	defer func() { ctl("unjoin", "eu").want(0) }()
	name := unique("team")
	ctl("federate", name, "--label", "team=a").want(0)
	e.awaitLabels(eu, name, stringMap{"team": "a", "atoll.dev/federation": "released"})
	ctl("status", "--all").want(0, "eu", name)
	if versions := ctl("version").want(0).stdout; strings.Count(versions, s.commit[:7]) != 2 {
		e.Errorf("want the commit %s in the versions of both programs, got:\n%s", s.commit[:7], versions)
	}
}
