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

func allowWorkloads(r *rig) {
	kinds, err := manifest.ParseKinds(strings.Fields(
		"Deployment StatefulSet DaemonSet Job CronJob Service Ingress HorizontalPodAutoscaler PodDisruptionBudget ServiceAccount PersistentVolumeClaim"))
	check(r.t, err)
	r.options.WorkloadKinds = kinds.WithCopies()
}

// newWorkloadRig returns a rig whose source is the workload web, in a namespace that exists.
func newWorkloadRig(t *testing.T, edits ...func(*rig)) *rig {
	t.Helper()
	r := newRig(t, append([]func(*rig){allowWorkloads}, edits...)...)
	r.create(r.namespace())
	return r.as("web")
}

// as makes a workload the rig's source.
func (r *rig) as(name string) *rig {
	r.Source, r.SourceUID, r.Protected = model.WorkloadRef(r.Namespace, name), types.UID(name+"-1"), []manifest.Ref{r.namespace().Ref}
	return r
}

// asNamespace makes the namespace the rig's source.
func (r *rig) asNamespace() *rig {
	r.Source, r.SourceUID = model.NewSourceRef(model.KindNamespace, r.Namespace), "source-1"
	return r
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

// runPods gives a Deployment the status of one whose pods are all up to date.
func (r *rig) runPods(o manifest.Object, ready int) {
	r.t.Helper()
	r.patch(o, fmt.Sprintf(`{"status": {"observedGeneration": %d, "replicas": %[2]s, "updatedReplicas": %[2]s, "readyReplicas": %[3]d, "availableReplicas": %[3]d}}`,
		r.get(o).GetGeneration(), r.field(o, "spec", "replicas"), ready), "status")
}

func wordHealth(h *v1alpha1.WorkHealth) string {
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

func (r *rig) result() model.Result {
	_, result := r.lane.Get(r.Source)
	return result
}

func (r *rig) awaitHealth(want string) {
	r.t.Helper()
	eventually(r.t, func() error { return differ([]string{wordHealth(r.result().Health)}, []string{want}) })
}

// lookAgain returns once the lane has made a whole attempt for the source, in a new session.
func (r *rig) lookAgain() {
	r.t.Helper()
	r.lane.connect(r.wire)
	eventually(r.t, func() error {
		r.lane.mu.Lock()
		defer r.lane.mu.Unlock()
		for _, e := range r.lane.bySource {
			if !e.looked {
				return errors.New("the lane has yet to look at " + string(e.bundle.Source))
			}
		}
		return nil
	})
}

func (r *rig) annotation(o manifest.Object, key string) string {
	r.t.Helper()
	return r.short([]string{r.get(o).GetAnnotations()[key]})[0]
}
