package e2e

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	web = "Deployment/web"
	// inBoth places a workload in a Push member and a Pull member, and bothHealthy is then its standing.
	inBoth      = "placement: {clusterNames: [eu, us]}"
	bothHealthy = "eu=Healthy us=Healthy"
)

// webIn creates a workload named web in a new namespace that every member has. With no manifests, it has a
// Deployment of that name with two replicas.
func (e *env) webIn(fields string, manifests ...string) workload {
	e.Helper()
	if len(manifests) == 0 {
		manifests = []string{deploymentOf("web", 2, goodImage)}
	}
	return e.createWorkload(e.teamNamespace(spec{}, 3), "web", fields, manifests...)
}

func (w workload) delete() {
	w.e.Helper()
	w.e.check(workloads(w.namespace).Delete(w.e.ctx, w.name, metav1.DeleteOptions{}))
}

// remember returns a check that an object in some members is as it is now, but for its status.
func (w workload) remember(kindAndName string, members ...*testbed.Cluster) (wantUntouched func()) {
	w.e.Helper()
	var checks []func(*env)
	for _, c := range members {
		checks = append(checks, w.e.remember(c, w.namespace, kindAndName))
	}
	return func() {
		w.e.Helper()
		for _, check := range checks {
			check(w.e)
		}
	}
}

func (w workload) wantAbsent(kindAndName string, members ...*testbed.Cluster) {
	w.e.Helper()
	for _, c := range members {
		o := w.object(c, kindAndName)
		if _, err := o.api.Get(w.e.ctx, o.name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			w.e.Errorf("reading %s: got %v, want it not found", o.what, err)
		}
	}
}

// awaitReplicas waits for the ready and the wanted replicas of each copy: "eu=2/2 us=0/1".
func (w workload) awaitReplicas(want string) {
	w.e.Helper()
	w.awaitStatus("the replicas "+want, func(live *v1alpha1.FederatedWorkload) bool {
		var words []string
		for _, c := range live.Status.Clusters {
			words = append(words, fmt.Sprintf("%s=%d/%d", c.Name, c.ReadyReplicas, c.Replicas))
		}
		return strings.Join(words, " ") == want
	})
}

// awaitProblem waits for an object to have a problem in each of some members, whose message mentions some words.
func (w workload) awaitProblem(reason, kindAndName, mentions string, members ...*testbed.Cluster) {
	w.e.Helper()
	for _, c := range members {
		w.awaitStatus(fmt.Sprintf("a %s of %s in %s that mentions %q", reason, kindAndName, c.Name, mentions), func(live *v1alpha1.FederatedWorkload) bool {
			return slices.ContainsFunc(live.Status.Problems, func(p v1alpha1.Problem) bool {
				return p.Cluster == c.Name && p.Reason == reason && p.Object == kindAndName && strings.Contains(p.Message, mentions)
			})
		})
	}
}

// events returns the messages of the workload's events with a reason, each as often as it has happened.
func (w workload) events(reason string) (messages []string) {
	w.e.Helper()
	selector := fmt.Sprintf("involvedObject.kind=FederatedWorkload,involvedObject.name=%s,reason=%s", w.name, reason)
	events, err := host.Client.CoreV1().Events(w.namespace).List(w.e.ctx, metav1.ListOptions{FieldSelector: selector})
	w.e.check(err)
	for _, event := range events.Items {
		messages = append(messages, slices.Repeat([]string{event.Message}, max(1, int(event.Count)))...)
	}
	return messages
}

// awaitEvents waits for the workload to have had so many events with a reason, each of which mentions some words.
func (w workload) awaitEvents(count int, reason string, mentions ...string) {
	w.e.Helper()
	w.e.eventually(fmt.Sprintf("%d events %s %q", count, reason, mentions), func() error {
		messages := w.events(reason)
		return unless(len(messages) == count && !slices.ContainsFunc(messages, func(message string) bool {
			return slices.ContainsFunc(mentions, func(words string) bool { return !strings.Contains(message, words) })
		}), "they are %q", messages)
	})
}

// wantNoWritesFor checks the workload's namespace in some members.
func (a *audit) wantNoWritesFor(w workload, members ...*testbed.Cluster) {
	a.e.Helper()
	for _, c := range members {
		a.e.wantEqual("writes to "+w.namespace+" in "+c.Name, []string(nil), a.writesInside(c, w.namespace))
	}
}

// reviveAgent starts another in the place of an agent that has ended.
func (e *env) reviveAgent(a *agent) *agent {
	e.Helper()
	a = e.relaunch(a, alone)
	a.awaitServing()
	return a
}
