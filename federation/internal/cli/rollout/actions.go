package rollout

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

// action is what one subcommand asks of the controller-manager. Its methods get only subjects with a current status.
type action interface {
	// edit returns what to set on the object, or why the action makes no sense now.
	edit(s report.RolloutSubject, now time.Time) (edit, error)
	// isReflected reports whether the controller-manager has acted on the edit that was made to before.
	isReflected(before, after report.RolloutSubject) bool
}

// edit sets either an annotation or spec.restartedAt.
type edit struct {
	Annotation string `json:"annotation,omitempty"`
	Field      string `json:"field,omitempty"`
	Value      string `json:"value"`

	// done says what has then happened, as in "promoted".
	done string
}

// request is an action that sets an annotation.
type request struct {
	annotation, done string
}

func (r request) edit(s report.RolloutSubject, _ time.Time) (edit, error) {
	switch {
	case s.Strategy == "" && len(stagedProfiles(s)) > 0:
		return edit{}, fmt.Errorf("it has no rollout of its own; it waits for that of nsprofile/%s", stagedProfiles(s)[0])
	case s.Strategy == "":
		return edit{}, errors.New("it has no spec.rolloutStrategy, so all members get a change at once")
	case s.Rollout == nil:
		return edit{}, errors.New("it has no rollout yet; its Ready condition says why")
	}
	value, err := rollout.Request(r.annotation, s.Rollout)
	return edit{Annotation: r.annotation, Value: value, done: r.done}, err
}

func stagedProfiles(s report.RolloutSubject) []string {
	if namespace, ok := s.Object.(*v1alpha1.FederatedNamespace); ok {
		return namespace.Status.StagedProfiles
	}
	return nil
}

// isReflected reports whether the same request would no longer apply. A promoted stage may also go on to another wait.
func (r request) isReflected(before, after report.RolloutSubject) bool {
	made, _ := r.edit(before, time.Time{})
	next, err := r.edit(after, time.Time{})
	if err != nil || next != made {
		return true
	}
	return r.annotation == v1alpha1.AnnotationPromote && after.Rollout.Reason != before.Rollout.Reason
}

// restart is the action that sets the spec.restartedAt of a workload or an add-on.
type restart struct{}

func (restart) edit(s report.RolloutSubject, now time.Time) (edit, error) {
	var manifests []runtime.RawExtension
	var last *metav1.Time
	switch object := s.Object.(type) {
	case *v1alpha1.FederatedWorkload:
		manifests, last = object.Spec.Manifests, object.Spec.RestartedAt
	case *v1alpha1.FederatedAddon:
		manifests, last = object.Spec.Manifests, object.Spec.RestartedAt
	}
	switch {
	case rollout.HasFailed(s.Rollout):
		return edit{}, errors.New("its rollout has failed, and a restart would roll out the same change again; " +
			"correct the spec first, or retry the rollout")
	case !slices.ContainsFunc(manifests, isInAppsGroup):
		return edit{}, errors.New("it has no Deployment, StatefulSet or DaemonSet")
	}
	// The field has whole seconds, and only a change of it restarts the pods.
	if last != nil && last.Unix() == now.Unix() {
		now = now.Add(time.Second)
	}
	return edit{Field: "spec.restartedAt", Value: report.Timestamp(now), done: "restarted"}, nil
}

func (restart) isReflected(before, after report.RolloutSubject) bool {
	return after.GetGeneration() > before.GetGeneration()
}

func isInAppsGroup(manifest runtime.RawExtension) bool {
	var typeMeta metav1.TypeMeta
	_ = json.Unmarshal(manifest.Raw, &typeMeta) // the status reports a malformed manifest
	return typeMeta.GroupVersionKind().Group == appsv1.GroupName
}
