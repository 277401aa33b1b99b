package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// TestFakeKubelet checks the behaviour that the tests of workloads rely on. It runs no controller-manager.
func TestFakeKubelet(t *testing.T) {
	e := framework.NewEnv(t)
	c := e.SpareCluster()
	e.RunFakeKubelets(c)
	w := framework.Workload{Env: e, Namespace: "shop"}
	create := func(manifests ...string) {
		e.Succeeds(e.Kubectl(c, "---\n"+strings.Join(manifests, "\n---\n"), "apply", "-n", w.Namespace, "-f", "-"))
	}
	e.CreateNamespace(c, metav1.ObjectMeta{Name: w.Namespace})
	create(framework.DeploymentYAML("web", 2, framework.GoodImage), framework.StatefulSetYAML("db", 2,
		framework.GoodImage), framework.JobYAML("good", framework.GoodImage), framework.JobYAML("bad", framework.BrokenImage))
	web := w.Object(c, "Deployment/web")
	web.AwaitField("status.readyReplicas", "2")
	w.Object(c, "StatefulSet/db").AwaitField("status.readyReplicas", "2")
	w.Object(c, "Job/good").AwaitField("status.succeeded", "1")
	w.Object(c, "Job/bad").AwaitField("status.failed", "1")

	w.HoldPods(c)
	e.NoError(web.API.Delete(e.Ctx, web.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}))
	e.Eventually("a pod to be terminating", func() error {
		return framework.ErrorUnless(slices.ContainsFunc(w.Pods(c), func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil
		}), "none is")
	})
	web.AwaitField("metadata.finalizers", "[foregroundDeletion]")
	w.ReleasePods(c)
	web.AwaitGone()

	e.NoError(c.Kill())
	w.BreakPods(c)
	e.Rebuild(c)
	e.CreateNamespace(c, metav1.ObjectMeta{Name: w.Namespace})
	create(framework.DeploymentYAML("web", 1, framework.GoodImage))
	e.Eventually("a pod to crash", func() error {
		pods := w.Pods(c)
		return framework.ErrorUnless(len(pods) == 1 && len(pods[0].Status.ContainerStatuses) == 1 &&
			!pods[0].Status.ContainerStatuses[0].Ready, "the pods are %v", pods)
	})
	w.FixPods(c)
	web.AwaitField("status.readyReplicas", "1")
}
