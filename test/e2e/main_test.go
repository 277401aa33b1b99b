// Package e2e drives the built controller-manager on the local fleet, as an operator would.
//
// The tests share one fleet and run one after another. Each starts its own controller-manager and leaves
// the host empty. They wait for conditions; where one must show that nothing happens, it counts probes.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/client/clientset"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/internal/localfleet"
)

const systemNamespace = "atoll-system"

var (
	fleet            *localfleet.Fleet
	host, eu, us, ap *localfleet.Cluster
	clusters         typed.ClusterInterface
	sources          typed.FederatedNamespaceInterface
	profiles         typed.NamespaceProfileInterface
	repoRoot, binary string
	atollctlBinary   string
	// federation is the default name of the host's federation.
	federation string
)

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if fleet, err = localfleet.Start(ctx, localfleet.Options{Members: []string{"eu", "us", "ap"}, Progress: os.Stderr}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Close()) }()
	host, eu, us, ap = fleet.Host, fleet.Members[0], fleet.Members[1], fleet.Members[2]
	if err := errors.Join(build(ctx), prepareHost(ctx)); err != nil {
		return err
	}

	done := make(chan struct{})
	go func() {
		defer close(done)
		m.Run() // sets the exit status
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return errors.New("interrupted")
	}
}

// build turns the race detector on, since only here do all the controllers run together.
func build(ctx context.Context) (err error) {
	if repoRoot, err = localfleet.RepoRoot(); err != nil {
		return err
	}
	binary, atollctlBinary = filepath.Join(fleet.Dir, "controller-manager"), filepath.Join(fleet.Dir, "atollctl")
	for _, args := range [][]string{{"-race", "-o", binary, "./cmd/controller-manager"}, {"-o", atollctlBinary, "./cmd/atollctl"}} {
		cmd := exec.CommandContext(ctx, "go", append([]string{"build"}, args...)...)
		cmd.Dir = repoRoot
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	return nil
}

func prepareHost(ctx context.Context) error {
	if err := fleet.InstallCRDs(ctx); err != nil {
		return err
	}
	client, err := clientset.NewForConfig(host.Config)
	if err != nil {
		return err
	}
	api := client.FederationV1alpha1()
	clusters, sources, profiles = api.Clusters(), api.FederatedNamespaces(), api.NamespaceProfiles()

	namespaces := host.Client.CoreV1().Namespaces()
	if _, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: systemNamespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	system, err := namespaces.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	federation = string(system.UID)
	return err
}
