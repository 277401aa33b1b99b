package delivery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-federation/atoll/federation/internal/bundle/bundletest"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// waitLimit is reached only by a test that fails.
const waitLimit = 30 * time.Second

var (
	// server is the real API server that acts as the member.
	server *localfleet.Cluster
	// admin acts as the member's own users and controllers.
	admin dynamic.Interface
)

func TestMain(m *testing.M) {
	fleet, err := localfleet.Start(context.Background(), localfleet.Options{Progress: os.Stderr})
	if err == nil {
		server = fleet.Host
		admin = dynamic.NewForConfigOrDie(server.Config)
		m.Run()
		err = fleet.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	var last error
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, waitLimit, true,
		func(context.Context) (bool, error) {
			last = condition()
			return last == nil, nil
		})
	check(t, errors.Join(err, last))
}

func differ(got, want []string) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}

func wantStrings(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if err := differ(got, want); err != nil {
		t.Fatal(what, err)
	}
}

// install creates a cluster-scoped object. resource is resource.version.group.
func install(t *testing.T, resource, content string) {
	t.Helper()
	gvr, _ := schema.ParseResourceArg(resource)
	u := &unstructured.Unstructured{Object: bundletest.FromYAML(strings.TrimSpace(content))}
	u.SetAPIVersion(gvr.GroupVersion().String())
	_, err := admin.Resource(*gvr).Create(t.Context(), u, metav1.CreateOptions{})
	check(t, err)
}
