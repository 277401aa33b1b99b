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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/atoll-federation/atoll/internal/localfleet"
)

// waitLimit only ends a test that has failed. It is no target.
const waitLimit = 90 * time.Second

// env is one test's use of the fleet.
type env struct {
	*testing.T
	// ctx outlasts the test, for its cleanups.
	ctx context.Context
}

func newEnv(t *testing.T) *env {
	e := &env{T: t, ctx: context.WithoutCancel(t.Context())}
	t.Cleanup(func() {
		all := metav1.ListOptions{}
		e.check(sources.DeleteCollection(e.ctx, metav1.DeleteOptions{}, all))
		held, err := sources.List(e.ctx, all)
		e.check(err)
		for _, source := range held.Items {
			e.patchSource(source.Name, `{"metadata":{"finalizers":null}}`)
		}
		labelled, err := host.Client.CoreV1().Namespaces().List(e.ctx, metav1.ListOptions{LabelSelector: "atoll.dev/federate"})
		e.check(err)
		for _, namespace := range labelled.Items {
			e.patchNamespace(host, namespace.Name, `{"metadata":{"labels":{"atoll.dev/federate":null}}}`)
		}
		e.check(profiles.DeleteCollection(e.ctx, metav1.DeleteOptions{}, all))
		e.check(clusters.DeleteCollection(e.ctx, metav1.DeleteOptions{}, all))
		e.check(host.Client.CoreV1().Secrets(systemNamespace).DeleteCollection(e.ctx, metav1.DeleteOptions{}, all))
		e.check(host.Client.CoordinationV1().Leases(systemNamespace).DeleteCollection(e.ctx, metav1.DeleteOptions{}, all))
	})
	return e
}

// run runs a subtest that shares the test's objects and controller-manager.
func (e *env) run(name string, test func(*env)) {
	e.Run(name, func(t *testing.T) { test(&env{T: t, ctx: e.ctx}) })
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

// eventually polls until condition returns nil.
func (e *env) eventually(what string, condition func() error) {
	e.Helper()
	for deadline := time.Now().Add(waitLimit); ; time.Sleep(25 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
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
func (e *env) kubectl(c *localfleet.Cluster, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(e.ctx, fleet.Programs.Kubectl, append([]string{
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
func (e *env) apply(c *localfleet.Cluster, manifests string) {
	e.Helper()
	e.succeeds(e.kubectl(c, manifests, "apply", "-f", "-"))
	e.Cleanup(func() { e.succeeds(e.kubectl(c, manifests, "delete", "--ignore-not-found", "-f", "-")) })
}

// hang stops c's API server until the test ends or resumes it.
func (e *env) hang(c *localfleet.Cluster) {
	e.Helper()
	e.check(c.Hang())
	e.Cleanup(func() { e.check(c.Resume()) })
}

// spareMember starts a member that the test may wreck.
func (e *env) spareMember() *localfleet.Cluster {
	e.Helper()
	c, err := fleet.AddMember(e.ctx, unique("spare"))
	e.check(err)
	e.Cleanup(func() { e.check(c.Kill()) })
	return c
}
