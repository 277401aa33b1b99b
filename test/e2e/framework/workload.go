package framework

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// Workload is a handle for a FederatedWorkload. The workload need not exist.
type Workload struct {
	Env             *Env
	Namespace, Name string
}

// Workload returns a handle for a FederatedWorkload.
func (e *Env) Workload(namespace, name string) Workload {
	return Workload{Env: e, Namespace: namespace, Name: name}
}

// NewWorkloadNamespace creates a namespace on the host, federates it, waits until it is in sync in n members, and
// returns its name.
func (e *Env) NewWorkloadNamespace(s v1alpha1.FederatedNamespaceSpec, n int32) string {
	e.Helper()
	name := e.newHostNamespace("team")
	e.Federate(name, s)
	e.AwaitSource(name, "Synced", n, n)
	return name
}

// MakeWorkload builds a FederatedWorkload. fields is its spec without the manifests, as the inside of a YAML mapping:
// `scheduling: {clusterCount: 1}, paused: true`.
func (e *Env) MakeWorkload(name, fields string, manifests ...string) *v1alpha1.FederatedWorkload {
	e.Helper()
	w := &v1alpha1.FederatedWorkload{ObjectMeta: metav1.ObjectMeta{Name: name}}
	e.NoError(yaml.UnmarshalStrict([]byte("{"+fields+"}"), &w.Spec))
	w.Spec.Manifests = e.Manifests(manifests...)
	return w
}

// CreateWorkload creates what MakeWorkload builds, and doesn't wait for it.
func (e *Env) CreateWorkload(namespace, name, fields string, manifests ...string) Workload {
	e.Helper()
	e.Succeeds(e.Workloads(namespace).Create(e.Ctx, e.MakeWorkload(name, fields, manifests...), metav1.CreateOptions{}))
	return e.Workload(namespace, name)
}

// CreateWebWorkload creates a workload named web in a new namespace that all three members have. If no manifests are
// given, it has a Deployment named web with two replicas.
func (e *Env) CreateWebWorkload(fields string, manifests ...string) Workload {
	e.Helper()
	if len(manifests) == 0 {
		manifests = []string{DeploymentYAML("web", 2, GoodImage)}
	}
	return e.CreateWorkload(e.NewWorkloadNamespace(v1alpha1.FederatedNamespaceSpec{}, 3), "web", fields, manifests...)
}

// In returns w for use in another subtest.
func (w Workload) In(e *Env) Workload {
	w.Env = e
	return w
}

// Ref returns the name by which atollctl refers to the workload.
func (w Workload) Ref() string {
	return "fedwl/" + w.Namespace + "/" + w.Name
}

// Get reads the workload.
func (w Workload) Get() *v1alpha1.FederatedWorkload {
	w.Env.Helper()
	live, err := w.Env.Workloads(w.Namespace).Get(w.Env.Ctx, w.Name, metav1.GetOptions{})
	w.Env.NoError(err)
	return live
}

// Patch sends a merge patch that is written in YAML.
func (w Workload) Patch(patch string, subresource ...string) {
	w.Env.Helper()
	w.Env.Succeeds(w.Env.Workloads(w.Namespace).
		Patch(w.Env.Ctx, w.Name, types.MergePatchType, w.Env.Manifests(patch)[0].Raw, metav1.PatchOptions{}, subresource...))
}

// SetManifests replaces the manifests with YAML documents.
func (w Workload) SetManifests(documents ...string) {
	w.Env.Helper()
	w.Patch("{spec: {manifests: [" + strings.Join(documents, ", ") + "]}}")
}

// Delete deletes the workload, and doesn't wait for its finalizer.
func (w Workload) Delete() {
	w.Env.Helper()
	w.Env.NoError(w.Env.Workloads(w.Namespace).Delete(w.Env.Ctx, w.Name, metav1.DeleteOptions{}))
}

// Object returns a handle for "Kind/name" in the workload's namespace of a member.
func (w Workload) Object(c *testbed.Cluster, kindAndName string) Object {
	return w.Env.Object(c, w.Namespace, kindAndName)
}

// Snapshot returns a check that an object in some members hasn't changed since the call, apart from its status.
func (w Workload) Snapshot(kindAndName string, members ...*testbed.Cluster) (wantUntouched func()) {
	w.Env.Helper()
	var checks []func(*Env)
	for _, c := range members {
		checks = append(checks, w.Env.SnapshotObjects(c, w.Namespace, kindAndName))
	}
	return func() {
		w.Env.Helper()
		for _, check := range checks {
			check(w.Env)
		}
	}
}

// WantAbsent fails the test if any of the members has the object.
func (w Workload) WantAbsent(kindAndName string, members ...*testbed.Cluster) {
	w.Env.Helper()
	for _, c := range members {
		o := w.Object(c, kindAndName)
		if _, err := o.API.Get(w.Env.Ctx, o.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			w.Env.Errorf("reading %s: got %v, want it not found", o.Description, err)
		}
	}
}

// AwaitStatus waits until the status describes the latest generation and satisfies a condition.
func (w Workload) AwaitStatus(what string, matches func(*v1alpha1.FederatedWorkload) bool) (live *v1alpha1.FederatedWorkload) {
	w.Env.Helper()
	w.Env.Eventually(fmt.Sprintf("workload %s/%s to have %s", w.Namespace, w.Name, what), func() (err error) {
		live, err = w.Env.Workloads(w.Namespace).Get(w.Env.Ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if live.Status.ObservedGeneration == live.Generation && matches(live) {
			return nil
		}
		status, _ := json.Marshal(live.Status)
		return fmt.Errorf("at generation %d it has %q: %s", live.Generation, stateSummary(live), status)
	})
	return live
}

// stateSummary lists the health of each instance, and then the state of each eviction.
func stateSummary(w *v1alpha1.FederatedWorkload) string {
	var words []string
	for _, c := range w.Status.Clusters {
		words = append(words, c.Name+"="+string(c.Health))
	}
	for _, eviction := range w.Status.Evictions {
		words = append(words, eviction.Cluster+":"+string(eviction.State))
	}
	return strings.Join(words, " ")
}

// AwaitState waits until the instances have a health and the evictions have a state, written as in "ap=Healthy
// us=Degraded eu:Replacing".
func (w Workload) AwaitState(state string) *v1alpha1.FederatedWorkload {
	w.Env.Helper()
	return w.AwaitStatus(fmt.Sprintf("%q", state), func(live *v1alpha1.FederatedWorkload) bool {
		return stateSummary(live) == state
	})
}

// AwaitCondition waits until Scheduled, Synced or Healthy has a reason, and a message that mentions some words.
func (w Workload) AwaitCondition(condition, reason string, mentions ...string) *v1alpha1.FederatedWorkload {
	w.Env.Helper()
	return w.AwaitStatus(fmt.Sprintf("%s with the reason %s %q", condition, reason, mentions),
		func(live *v1alpha1.FederatedWorkload) bool {
			return slices.ContainsFunc(live.Status.Conditions, func(c metav1.Condition) bool {
				return c.Type == condition && c.Reason == reason && (c.Status == metav1.ConditionTrue) == (reason == condition) &&
					!slices.ContainsFunc(mentions, func(words string) bool { return !strings.Contains(c.Message, words) })
			})
		})
}

// AwaitReplicas waits until each instance has its ready and desired replicas, written as in "eu=2/2 us=0/1".
func (w Workload) AwaitReplicas(want string) {
	w.Env.Helper()
	w.AwaitStatus("the replicas "+want, func(live *v1alpha1.FederatedWorkload) bool {
		var words []string
		for _, c := range live.Status.Clusters {
			words = append(words, fmt.Sprintf("%s=%d/%d", c.Name, c.ReadyReplicas, c.Replicas))
		}
		return strings.Join(words, " ") == want
	})
}

// AwaitProblem waits until an object has a problem in each of some members, with a message that mentions some words.
func (w Workload) AwaitProblem(reason, kindAndName, mentions string, members ...*testbed.Cluster) {
	w.Env.Helper()
	for _, c := range members {
		w.AwaitStatus(fmt.Sprintf("a %s of %s in %s that mentions %q", reason, kindAndName, c.Name, mentions),
			func(live *v1alpha1.FederatedWorkload) bool {
				return slices.ContainsFunc(live.Status.Problems, func(p v1alpha1.Problem) bool {
					return p.Cluster == c.Name && p.Reason == reason && p.Object == kindAndName &&
						strings.Contains(p.Message, mentions)
				})
			})
	}
}

// AwaitImage waits until the Deployment with the workload's name has an image in each of some members.
func (w Workload) AwaitImage(want string, members ...*testbed.Cluster) {
	w.Env.Helper()
	for _, c := range members {
		w.Env.Eventually(fmt.Sprintf("the image %s in %s", want, c.Name), func() error {
			d, err := c.Client.AppsV1().Deployments(w.Namespace).Get(w.Env.Ctx, w.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			got := d.Spec.Template.Spec.Containers[0].Image
			return ErrorUnless(got == want, "it is %s", got)
		})
	}
}

// AwaitGone waits until the workload no longer exists.
func (w Workload) AwaitGone() {
	w.Env.Helper()
	w.Env.Object(w.Env.host, w.Namespace, "FederatedWorkload/"+w.Name).AwaitGone()
}

// Events returns the messages of the workload's events with a reason. A repeated event appears once for each time.
func (w Workload) Events(reason string) (messages []string) {
	w.Env.Helper()
	selector := fmt.Sprintf("involvedObject.kind=FederatedWorkload,involvedObject.name=%s,reason=%s", w.Name, reason)
	events, err := w.Env.host.Client.CoreV1().Events(w.Namespace).List(w.Env.Ctx, metav1.ListOptions{FieldSelector: selector})
	w.Env.NoError(err)
	for _, event := range events.Items {
		messages = append(messages, slices.Repeat([]string{event.Message}, max(1, int(event.Count)))...)
	}
	return messages
}

// AwaitEvents waits until the workload has had count events with a reason, each of which mentions some words.
func (w Workload) AwaitEvents(count int, reason string, mentions ...string) {
	w.Env.Helper()
	w.Env.Eventually(fmt.Sprintf("%d events %s %q", count, reason, mentions), func() error {
		messages := w.Events(reason)
		return ErrorUnless(len(messages) == count && !slices.ContainsFunc(messages, func(message string) bool {
			return slices.ContainsFunc(mentions, func(words string) bool { return !strings.Contains(message, words) })
		}), "they are %q", messages)
	})
}
