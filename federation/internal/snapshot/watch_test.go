package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// fakeHost serves empty lists, except for one workload, and watches that send the events which a test gives them.
type fakeHost struct {
	// forbidden holds requests such as "list clusters" and "watch clusters".
	forbidden []string
	// unserved is a resource whose CRD the host lacks.
	unserved string
	down     atomic.Bool
	// events holds the channel of a watch by its resource.
	events map[string]chan watch.Event
}

func (f *fakeHost) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w)
	resource := filepath.Base(r.URL.Path)
	verb := "list"
	if r.URL.Query().Get("watch") == "true" {
		verb = "watch"
	}
	switch {
	case f.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case slices.Contains(f.forbidden, verb+" "+resource):
		w.WriteHeader(http.StatusForbidden)
	case resource == config.ManagerName, resource == f.unserved:
		w.WriteHeader(http.StatusNotFound)
	case verb == "watch":
		f.serveWatch(w, r, resource)
	case resource == cli.FederatedWorkloads:
		_ = out.Encode(v1alpha1.FederatedWorkloadList{
			ListMeta: metav1.ListMeta{ResourceVersion: "1"},
			Items:    []v1alpha1.FederatedWorkload{*fixtures.Workload("team/web", "Scheduled", nil)},
		})
	default:
		_ = out.Encode(map[string]any{"metadata": metav1.ListMeta{ResourceVersion: "1"}})
	}
}

func (f *fakeHost) serveWatch(w http.ResponseWriter, r *http.Request, resource string) {
	for {
		w.(http.Flusher).Flush()
		select {
		case <-r.Context().Done():
			return
		case event := <-f.events[resource]:
			_ = json.NewEncoder(w).Encode(map[string]any{"type": event.Type, "object": event.Object})
		}
	}
}

// watchThrough runs Watch against the host until each of the conditions has been true in turn.
func (f *fakeHost) watchThrough(t *testing.T, scope Scope, conditions ...func(*Snapshot) bool) error {
	t.Helper()
	server := httptest.NewServer(f)
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	content := fmt.Appendf(nil, `{current-context: host, contexts: [{name: host, context: {cluster: host}}],
  clusters: [{name: host, cluster: {server: %q}}]}`, server.URL)
	expect.Equal(t, "writing the kubeconfig", nil, os.WriteFile(kubeconfig, content, 0o600))

	env, root := &cli.Env{}, &cobra.Command{}
	env.AddFlags(root)
	expect.Equal(t, "setting the flag", nil, root.PersistentFlags().Set("kubeconfig", kubeconfig))
	host, err := env.Connect()
	if err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return Watch(ctx, host, scope, func(s *Snapshot) bool {
		if conditions[0](s) {
			conditions = conditions[1:]
		}
		return len(conditions) == 0
	})
}

// when returns a condition that calls then once it is true.
func when(condition func(*Snapshot) bool, then func()) func(*Snapshot) bool {
	return func(s *Snapshot) bool {
		if !condition(s) {
			return false
		}
		then()
		return true
	}
}

func TestWatchFollowsChangesAndSurvivesAnOutage(t *testing.T) {
	events := make(chan watch.Event, 1)
	f := &fakeHost{events: map[string]chan watch.Event{cli.Clusters: events}}
	eu := fixtures.Cluster("eu", "Healthy", `{apiVersion: federation.atoll.dev/v1alpha1, kind: Cluster}`,
		`metadata: {resourceVersion: "2"}`)
	hasEU := func(s *Snapshot) bool { return s.Clusters["eu"] != nil }
	lacksEU := func(s *Snapshot) bool { return !hasEU(s) }

	expect.Equal(t, "error", nil, f.watchThrough(t, ScopeOf(),
		when(lacksEU, func() { events <- watch.Event{Type: watch.Added, Object: eu} }),
		when(hasEU, func() { events <- watch.Event{Type: watch.Deleted, Object: eu} }),
		when(lacksEU, func() { f.down.Store(true) }),
		when(func(s *Snapshot) bool { return s.HostError != nil && len(s.Workloads) == 1 }, func() { f.down.Store(false) }),
		func(s *Snapshot) bool { return s.HostError == nil },
	))
}

func TestWatchFollowsTheRevisions(t *testing.T) {
	events := make(chan watch.Event, 1)
	f := &fakeHost{events: map[string]chan watch.Event{controllerRevisions: events}}
	revision := &appsv1.ControllerRevision{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ControllerRevision"},
		ObjectMeta: metav1.ObjectMeta{Name: "first", ResourceVersion: "2"},
	}
	events <- watch.Event{Type: watch.Added, Object: revision}
	expect.Equal(t, "error", nil, f.watchThrough(t, ScopeOf().WithRevisions(),
		when(func(s *Snapshot) bool { return s.Revisions["first"] != nil }, func() {
			events <- watch.Event{Type: watch.Deleted, Object: revision}
		}),
		func(s *Snapshot) bool { return len(s.Revisions) == 0 },
	))
}

func TestWatchWorksOnAHostThatLacksStrategies(t *testing.T) {
	f := &fakeHost{unserved: cli.RolloutStrategies}
	expect.Equal(t, "error", nil, f.watchThrough(t, ScopeOf().WithRollouts(), func(s *Snapshot) bool {
		return s.HostError == nil && s.StrategiesError == nil
	}))
}

func TestWatchWithPartialPermissions(t *testing.T) {
	web := ScopeOf(ref.Workload.In("team", "web"))
	never := func(*Snapshot) bool { return false }
	check := func(name string, scope Scope, forbidden []string, wantErr string, condition func(*Snapshot) bool) {
		t.Run(name, func(t *testing.T) {
			err := (&fakeHost{forbidden: forbidden}).watchThrough(t, scope, condition)
			if !strings.HasPrefix(fmt.Sprint(err), cmp.Or(wantErr, "<nil>")) {
				t.Errorf("got the error %v, want %q", err, wantErr)
			}
		})
	}
	fleet := []string{"list clusters", "watch clusters", "list federatednamespaces", "watch federatednamespaces"}
	listWorkloads, watchWorkloads := []string{"list federatedworkloads"}, []string{"watch federatedworkloads"}

	check("a tenant needs no fleet", web, fleet, "", func(s *Snapshot) bool {
		return s.FleetError != nil && len(s.Workloads) == 1
	})
	check("workloads that can't be listed are left out", ScopeOf(), listWorkloads, "", func(s *Snapshot) bool {
		return s.WorkloadsError != nil && s.WorkloadsWatchError == nil
	})
	check("workloads that can't be watched are dropped", ScopeOf(), watchWorkloads, "", func(s *Snapshot) bool {
		return s.WorkloadsWatchError != nil && len(s.Workloads) == 0 && s.HostError == nil
	})
	check("strategies that can't be listed are left out", web.WithRollouts(), []string{"list rolloutstrategies"}, "",
		func(s *Snapshot) bool { return s.StrategiesError != nil && s.ProfilesError == nil })
	check("profiles that can't be watched are dropped", web.WithRollouts(), []string{"watch namespaceprofiles"}, "",
		func(s *Snapshot) bool { return s.ProfilesError != nil && s.HostError == nil })
	for _, verb := range []string{"list", "watch"} {
		check("revisions are left out without "+verb, web.WithRevisions(), []string{verb + " controllerrevisions"}, "",
			func(s *Snapshot) bool { return s.RevisionsError != nil && s.HostError == nil })
	}
	check("the fleet can't be listed", ScopeOf(), fleet, "listing the members", never)
	check("the fleet can't be watched", ScopeOf(), []string{"watch clusters"}, "watching the members", never)
	check("a named workload can't be listed", web, listWorkloads, "listing the workloads", never)
	check("a named workload can't be watched", web, watchWorkloads, "watching the members", never)
}
