package delivery

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// The server runs a garbage collector and no workload controller, so tests write statuses themselves.

func allowWorkloads(f *fixture) {
	kinds, err := manifest.ParseKinds(strings.Fields(
		"Deployment StatefulSet DaemonSet Job CronJob Service Ingress " +
			"HorizontalPodAutoscaler PodDisruptionBudget ServiceAccount PersistentVolumeClaim"))
	check(f.t, err)
	f.policy.WorkloadKinds = kinds.WithCopies()
}

// newWorkloadFixture returns a fixture whose source is the workload web, in a namespace that exists.
func newWorkloadFixture(t *testing.T, edits ...func(*fixture)) *fixture {
	t.Helper()
	f := newFixture(t, append([]func(*fixture){allowWorkloads}, edits...)...)
	f.create(f.namespace())
	return f.as("web")
}

// as makes a workload the fixture's source.
func (f *fixture) as(name string) *fixture {
	f.Source = model.WorkloadRef(f.Namespace, name)
	f.SourceUID = types.UID(name + "-1")
	f.Protected = []manifest.Ref{f.namespace().Ref}
	return f
}

// asNamespace makes the namespace the fixture's source.
func (f *fixture) asNamespace() *fixture {
	f.Source = model.NamespaceRef(f.Namespace)
	f.SourceUID = "source-1"
	return f
}

func web(replicas int, version string) manifest.Object {
	return object("Deployment/web", fmt.Sprintf(`
spec:
  replicas: %d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:%s"}]}`, replicas, version))
}

// runPods sets a Deployment's status as if all its pods were up to date, and the given number were ready.
func (f *fixture) runPods(o manifest.Object, ready int) {
	f.t.Helper()
	const format = `{"status": {"observedGeneration": %d, "replicas": %[2]s, "updatedReplicas": %[2]s,
		"readyReplicas": %[3]d, "availableReplicas": %[3]d}}`
	f.patch(o, fmt.Sprintf(format, f.get(o).GetGeneration(), f.field(o, "spec", "replicas"), ready), "status")
}

func formatHealth(h *v1alpha1.WorkHealth) string {
	switch {
	case h == nil:
		return "unknown"
	case h.RolledOut:
		return fmt.Sprintf("%d/%d rolled out", h.ReadyReplicas, h.Replicas)
	case h.Failed:
		return "failed " + h.Message
	}
	return fmt.Sprintf("%d%% %s", h.ReadyPercent, h.Message)
}

func (f *fixture) result() model.Result {
	_, result := f.lane.Get(f.Source)
	return result
}

func (f *fixture) awaitHealth(want string) {
	f.t.Helper()
	eventually(f.t, func() error { return differ([]string{formatHealth(f.result().Health)}, []string{want}) })
}

// resync starts a new session, and waits until the lane has made a complete attempt for every source.
func (f *fixture) resync() {
	f.t.Helper()
	f.lane.setSession(f.session)
	eventually(f.t, func() error {
		f.lane.Mu.Lock()
		defer f.lane.Mu.Unlock()
		for _, e := range f.lane.Entries {
			if !e.attemptedInSession {
				return errors.New("the lane has not attempted " + string(e.Bundle.Source))
			}
		}
		return nil
	})
}

func (f *fixture) annotation(o manifest.Object, key string) string {
	f.t.Helper()
	return f.normalize([]string{f.get(o).GetAnnotations()[key]})[0]
}
