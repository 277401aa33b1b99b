//go:build pods

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// TestPodsInMembers has eu and ap as Push members, and us as a Pull member.
func TestPodsInMembers(t *testing.T) {
	e := framework.NewEnv(t)
	installAsPods(e, installByAtollctl)
	labelNodes(e, eu)
	labelNodes(e, us)
	joinPushForPods(e, eu, ap)
	joinPullAsPods(e, us)
	controllers, agents := restartsIn(e, host), restartsIn(e, us)

	e.Run("the region and the zone come from the nodes", func(e *framework.Env) {
		for _, c := range []*testbed.Cluster{eu, us} {
			e.Eventually(c.Name+" to have its region and zone", func() error {
				status := e.AwaitMember(c.Name, "Healthy").Status
				return framework.ErrorUnless(status.Region == c.Name+"-west" &&
					slices.Equal(status.Zones, []string{c.Name + "-west-a"}), "its status is %+v", status)
			})
		}
	})
	e.Run("the agent takes up a replaced Secret", testAgentSecretIsReplaced)

	applications := map[string]func(*framework.Env){"guardrails stop pods": testGuardrailsStopPods}
	for from, to := range map[*testbed.Cluster]*testbed.Cluster{eu: us, us: eu} {
		route := fmt.Sprintf(" from %s to %s", from.Name, to.Name)
		applications["Gracefully"+route] = func(e *framework.Env) { testGracefulMove(e, from, to) }
		applications["Immediately"+route] = func(e *framework.Env) { testImmediateMove(e, from, to) }
	}
	e.RunConcurrently(applications)

	e.Run("paused members", func(e *framework.Env) {
		testOutage(e, (*testbed.Cluster).Hang, (*testbed.Cluster).Resume, func(framework.Workload, *testbed.Cluster) {})
	})
	e.Run("disconnected members", func(e *framework.Env) {
		testOutage(e, (*testbed.Cluster).Disconnect, (*testbed.Cluster).Reconnect,
			func(w framework.Workload, c *testbed.Cluster) {
				e.Succeeds(requestService(w, c)) // The old instance runs on, since nothing can reach it to delete it.
			})
	})

	e.WantEqual("the controller-manager's pods and their restarts", controllers, restartsIn(e, host))
	e.WantEqual("the agent's pods and their restarts", agents, restartsIn(e, us))
}

// labelNodes puts c's nodes in a region and a zone until the test ends.
func labelNodes(e *framework.Env, c *testbed.Cluster) {
	e.Helper()
	label := func(region, zone string) {
		e.Succeeds(e.Kubectl(c, "", "label", "nodes", "--all", corev1.LabelTopologyRegion+region, corev1.LabelTopologyZone+zone))
	}
	label("="+c.Name+"-west", "="+c.Name+"-west-a")
	e.Cleanup(func() { label("-", "-") })
}

// testAgentSecretIsReplaced rotates the token as docs/tasks/pull-members.md says.
func testAgentSecretIsReplaced(e *framework.Env) {
	before := restartsIn(e, us)
	secret, err := us.Client.CoreV1().Secrets(framework.SystemNamespace).
		Get(e.Ctx, framework.AgentName(us.Name)+"-host-1", metav1.GetOptions{})
	e.NoError(err)
	stored, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["kubeconfig"])
	e.NoError(err)
	config := rest.AnonymousClientConfig(host.Config)
	config.BearerToken = stored.BearerToken
	withOldToken, err := kubernetes.NewForConfig(config)
	e.NoError(err)

	namespace := v1alpha1.MemberNamespace(us.Name)
	e.Succeeds(e.Kubectl(host, "", "--namespace", namespace, "delete", "secret", "--field-selector",
		"type=kubernetes.io/service-account-token"))
	e.Atollctl("join", us.Name, "--mode", "pull", "--member-context", us.Name).Want(0)
	e.Eventually("the host to refuse the old token", func() error {
		_, err := withOldToken.CoreV1().Secrets(namespace).List(e.Ctx, metav1.ListOptions{})
		return framework.ErrorUnless(apierrors.IsUnauthorized(err), "it answered %v", err)
	})

	// Only an agent with the new token can report this.
	e.GetNamespace(us, e.FederateAndWait(spec{}, 3))
	e.WantEqual("the agent's pods and their restarts", before, restartsIn(e, us))
}

func testGuardrailsStopPods(e *framework.Env) {
	namespace := e.NewWorkloadNamespace(spec{
		Labels: stringMap{podSecurityLabel: "restricted"}, Manifests: e.Manifests(framework.QuotaYAML(1)),
	}, 3)
	awaitRefusal := func(c *testbed.Cluster, deployment, words string) {
		e.Helper()
		e.Eventually(fmt.Sprintf("%s to refuse a pod of %s with %q", c.Name, deployment, words), func() error {
			live, err := c.Client.AppsV1().Deployments(namespace).Get(e.Ctx, deployment, metav1.GetOptions{})
			if err != nil {
				return err
			}
			refused := slices.ContainsFunc(live.Status.Conditions, func(condition appsv1.DeploymentCondition) bool {
				return condition.Type == appsv1.DeploymentReplicaFailure && strings.Contains(condition.Message, words)
			})
			return framework.ErrorUnless(refused, "its conditions are %+v", live.Status.Conditions)
		})
	}

	unrestricted := e.CreateWorkload(namespace, "unrestricted", inBoth, framework.DeploymentYAML("unrestricted", 1, images.App()))
	for _, c := range []*testbed.Cluster{eu, us} {
		awaitRefusal(c, "unrestricted", `violates PodSecurity "restricted`)
	}
	unrestricted.AwaitReplicas("eu=0/1 us=0/1")

	w := e.CreateWorkload(namespace, "web", inBoth, appManifests(2)...)
	w.AwaitReplicas("eu=1/2 us=1/2")
	for _, c := range []*testbed.Cluster{eu, us} {
		awaitRefusal(c, "web", "exceeded quota")
		e.WantEqual("pods in "+c.Name, 1, len(w.Pods(c)))
		awaitService(w, c)
	}
}

// testOutage takes a Push member and a Pull member away, each with a workload that can move to ap.
func testOutage(e *framework.Env, begin, end func(*testbed.Cluster) error, whileAway func(framework.Workload, *testbed.Cluster)) {
	notReady := map[*testbed.Cluster]string{eu: "False/Unreachable", us: "Unknown/LeaseUpdateStopped"}
	running := map[*testbed.Cluster]framework.Workload{}
	for c := range notReady {
		running[c] = runApp(e, c, ap, 1, "cluster: {tolerationSeconds: 1}")
	}
	for c := range running {
		e.NoError(begin(c))
		e.Cleanup(func() { e.NoError(end(c)) })
	}
	added := framework.UniqueName("added")
	e.Federate(added, spec{})

	for c, w := range running {
		e.AwaitMemberCondition(c.Name, "Ready", notReady[c])
		w.AwaitStatus("a Healthy instance in ap", func(live *v1alpha1.FederatedWorkload) bool { return isHealthyIn(live, ap) })
		awaitService(w, ap)
		whileAway(w, c)
	}
	e.AwaitSource(added, "ClusterNotReady", 1, 3)

	for c := range running {
		e.NoError(end(c))
	}
	e.AwaitSource(added, "Synced", 3, 3)
	for c, w := range running {
		e.AwaitMember(c.Name, "Healthy")
		e.GetNamespace(c, added)
		awaitPurge(w, c, ap)
		w.AwaitEvents(1, "Evicted")
	}
}
