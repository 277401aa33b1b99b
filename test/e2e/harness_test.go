package e2e

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/atoll-federation/atoll/test/internal/kubelet"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// waitLimit only ends a test that has failed. It is no target, and allows for shards that share few cores.
const waitLimit = 3 * time.Minute

// env is one test's use of the fleet.
type env struct {
	*testing.T
	// ctx outlasts the test, for its cleanups.
	ctx context.Context
	// refusalsExpected is shared with the subtests.
	refusalsExpected *bool
	// pull is set if the test joins its members as Pull members.
	pull *pullMembers
	// kubelets are those of runPods, and are shared with the subtests.
	kubelets map[*testbed.Cluster]*kubelet.Kubelet
}

func newEnv(t *testing.T) *env {
	e := &env{T: t, ctx: context.WithoutCancel(t.Context()), refusalsExpected: new(bool), kubelets: map[*testbed.Cluster]*kubelet.Kubelet{}}
	e.prepare()
	t.Cleanup(func() {
		e.emptyHost()
		e.dropMemberNamespaces(host)
	})
	return e
}

// run runs a subtest that shares the test's objects and controller-manager.
func (e *env) run(name string, test func(*env)) {
	e.Run(name, func(t *testing.T) {
		sub := *e
		sub.T = t
		test(&sub)
	})
}

// expectRefusals keeps the test from failing when RBAC refuses Atoll's own accounts something.
func (e *env) expectRefusals() {
	*e.refusalsExpected = true
}

func (e *env) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

// succeeds is check for a call whose result is of no use.
func (e *env) succeeds(_ any, err error) {
	e.Helper()
	e.check(err)
}

// eventually polls until condition returns nil. A long wait polls less often, and leaves the processor to others.
func (e *env) eventually(what string, condition func() error) {
	e.Helper()
	for began := time.Now(); ; time.Sleep(min(25*time.Millisecond+time.Since(began)/20, 250*time.Millisecond)) {
		err := condition()
		if err == nil {
			return
		}
		if time.Since(began) > waitLimit {
			e.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}

// unless returns an error unless ok.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// unique keeps a test clear of the namespaces that earlier ones left in the members.
func unique(name string) string {
	return name + "-" + rand.String(5)
}

// kubectl runs the fleet's kubectl as an admin of c, in the repository's root.
func (e *env) kubectl(c *testbed.Cluster, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(e.ctx, fleet.Kubectl, append([]string{
		"--kubeconfig", fleet.Kubeconfig, "--context", c.Name, "--cache-dir", filepath.Join(fleet.Dir, "kubectl"),
	}, args...)...)
	cmd.Dir, cmd.Stdin = repoRoot, strings.NewReader(stdin)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("kubectl %s: %s", strings.Join(args, " "), exit.Stderr)
	}
	return string(output), err
}

// apply puts manifests into c until the test ends.
func (e *env) apply(c *testbed.Cluster, manifests string) {
	e.Helper()
	e.succeeds(e.kubectl(c, manifests, "apply", "-f", "-"))
	e.Cleanup(func() { e.succeeds(e.kubectl(c, manifests, "delete", "--ignore-not-found", "-f", "-")) })
}

// hang stops c's API server until the test ends or resumes it.
func (e *env) hang(c *testbed.Cluster) {
	e.Helper()
	e.check(c.Hang())
	e.Cleanup(func() { e.check(c.Resume()) })
}

// restart kills c if it runs, and waits for it. An API server refuses requests until it has read its roles.
func (e *env) restart(c *testbed.Cluster) {
	e.Helper()
	e.expectRefusals()
	e.check(c.Restart(e.ctx))
}

// rebuild makes c a new cluster at the same address, with a new account for Atoll.
func (e *env) rebuild(c *testbed.Cluster) {
	e.Helper()
	e.expectRefusals()
	e.pull.losingAgentsIn(c, func() { e.check(c.Rebuild(e.ctx)) })
	e.enrol(c)
}

// spareMember starts a member that the test may wreck.
func (e *env) spareMember() *testbed.Cluster {
	e.Helper()
	c, err := fleet.AddMember(e.ctx, unique("spare"))
	e.check(err)
	e.Cleanup(func() { e.check(c.Remove()) })
	e.enrol(c)
	return c
}
