package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestKubeletStandIn has no controller-manager. It checks what the tests of workloads take for granted.
func TestKubeletStandIn(t *testing.T) {
	e := newEnv(t)
	c := e.spareMember()
	e.runPods(c)
	w := workload{e: e, namespace: "shop"}
	create := func(manifests ...string) {
		e.succeeds(e.kubectl(c, "---\n"+strings.Join(manifests, "\n---\n"), "apply", "-n", w.namespace, "-f", "-"))
	}
	e.createNamespace(c, metav1.ObjectMeta{Name: w.namespace})
	create(deploymentOf("web", 2, goodImage), statefulSetOf("db", 2, goodImage), jobOf("good", goodImage), jobOf("bad", brokenImage))
	web := w.object(c, "Deployment/web")
	web.await("status.readyReplicas", "2")
	w.object(c, "StatefulSet/db").await("status.readyReplicas", "2")
	w.object(c, "Job/good").await("status.succeeded", "1")
	w.object(c, "Job/bad").await("status.failed", "1")

	w.holdPodsIn(c)
	e.check(web.api.Delete(e.ctx, web.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}))
	e.eventually("a pod to be terminating", func() error {
		return unless(slices.ContainsFunc(w.podsIn(c), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }), "none is")
	})
	web.await("metadata.finalizers", "[foregroundDeletion]")
	w.releasePodsIn(c)
	web.awaitGone()

	e.check(c.Kill())
	w.breakIn(c)
	e.rebuild(c)
	e.createNamespace(c, metav1.ObjectMeta{Name: w.namespace})
	create(deploymentOf("web", 1, goodImage))
	e.eventually("a pod to crash", func() error {
		pods := w.podsIn(c)
		return unless(len(pods) == 1 && len(pods[0].Status.ContainerStatuses) == 1 && !pods[0].Status.ContainerStatuses[0].Ready, "the pods are %v", pods)
	})
	w.mendIn(c)
	web.await("status.readyReplicas", "1")
}
