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
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// TestPodsInMembers has eu and ap as Push members, and us as a Pull member.
func TestPodsInMembers(t *testing.T) {
	e := newEnv(t)
	e.installAsPods(installByAtollctl)
	e.labelNodes(eu)
	e.labelNodes(us)
	e.joinPushForPods(eu, ap)
	e.joinPullAsPods(us)
	controllers, agents := e.restartsIn(host), e.restartsIn(us)

	e.run("the region and the zone come from the nodes", func(e *env) {
		for _, c := range []*testbed.Cluster{eu, us} {
			e.eventually(c.Name+" to have its region and zone", func() error {
				status := e.awaitMember(c.Name, "Healthy").Status
				return unless(status.Region == c.Name+"-west" && slices.Equal(status.Zones, []string{c.Name + "-west-a"}), "its status is %+v", status)
			})
		}
	})
	e.run("the agent takes up a replaced Secret", testAgentSecretIsReplaced)

	applications := map[string]func(*env){"guardrails stop pods": testGuardrailsStopPods}
	for from, to := range map[*testbed.Cluster]*testbed.Cluster{eu: us, us: eu} {
		route := fmt.Sprintf(" from %s to %s", from.Name, to.Name)
		applications["Gracefully"+route] = func(e *env) { testGracefulMove(e, from, to) }
		applications["Immediately"+route] = func(e *env) { testImmediateMove(e, from, to) }
	}
	e.together(applications)

	e.run("paused members", func(e *env) {
		testOutage(e, (*testbed.Cluster).Hang, (*testbed.Cluster).Resume, func(workload, *testbed.Cluster) {})
	})
	e.run("disconnected members", func(e *env) {
		testOutage(e, (*testbed.Cluster).Disconnect, (*testbed.Cluster).Reconnect, func(w workload, c *testbed.Cluster) {
			e.succeeds(w.askService(c)) // The old instance runs on, since nothing can reach it to delete it.
		})
	})

	e.wantEqual("the controller-manager's pods and their restarts", controllers, e.restartsIn(host))
	e.wantEqual("the agent's pods and their restarts", agents, e.restartsIn(us))
}

// labelNodes puts c's nodes in a region and a zone until the test ends.
func (e *env) labelNodes(c *testbed.Cluster) {
	e.Helper()
	label := func(region, zone string) {
		e.succeeds(e.kubectl(c, "", "label", "nodes", "--all", corev1.LabelTopologyRegion+region, corev1.LabelTopologyZone+zone))
	}
	label("="+c.Name+"-west", "="+c.Name+"-west-a")
	e.Cleanup(func() { label("-", "-") })
}

// testAgentSecretIsReplaced rotates the token as docs/pull.md says.
func testAgentSecretIsReplaced(e *env) {
	before := e.restartsIn(us)
	secret, err := us.Client.CoreV1().Secrets(systemNamespace).Get(e.ctx, agentName(us.Name)+"-host-1", metav1.GetOptions{})
	e.check(err)
	stored, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["kubeconfig"])
	e.check(err)
	config := rest.AnonymousClientConfig(host.Config)
	config.BearerToken = stored.BearerToken
	withOldToken, err := kubernetes.NewForConfig(config)
	e.check(err)

	namespace := v1alpha1.MemberNamespace(us.Name)
	e.succeeds(e.kubectl(host, "", "--namespace", namespace, "delete", "secret", "--field-selector", "type=kubernetes.io/service-account-token"))
	e.atollctl("join", us.Name, "--mode", "pull", "--member-context", us.Name).want(0)
	e.eventually("the host to refuse the old token", func() error {
		_, err := withOldToken.CoreV1().Secrets(namespace).List(e.ctx, metav1.ListOptions{})
		return unless(apierrors.IsUnauthorized(err), "it answered %v", err)
	})

	// Only an agent with the new token can report this.
	e.namespace(us, e.federated(spec{}, 3))
	e.wantEqual("the agent's pods and their restarts", before, e.restartsIn(us))
}

func testGuardrailsStopPods(e *env) {
	namespace := e.teamNamespace(spec{Labels: stringMap{podSecurityLabel: "restricted"}, Manifests: e.manifests(quotaOfPods(1))}, 3)
	awaitRefusal := func(c *testbed.Cluster, deployment, words string) {
		e.Helper()
		e.eventually(fmt.Sprintf("%s to refuse a pod of %s with %q", c.Name, deployment, words), func() error {
			live, err := c.Client.AppsV1().Deployments(namespace).Get(e.ctx, deployment, metav1.GetOptions{})
			if err != nil {
				return err
			}
			refused := slices.ContainsFunc(live.Status.Conditions, func(condition appsv1.DeploymentCondition) bool {
				return condition.Type == appsv1.DeploymentReplicaFailure && strings.Contains(condition.Message, words)
			})
			return unless(refused, "its conditions are %+v", live.Status.Conditions)
		})
	}

	unrestricted := e.createWorkload(namespace, "unrestricted", inBoth, deploymentOf("unrestricted", 1, images.App()))
	for _, c := range []*testbed.Cluster{eu, us} {
		awaitRefusal(c, "unrestricted", `violates PodSecurity "restricted`)
	}
	unrestricted.awaitReplicas("eu=0/1 us=0/1")

	w := e.createWorkload(namespace, "web", inBoth, appManifests(2)...)
	w.awaitReplicas("eu=1/2 us=1/2")
	for _, c := range []*testbed.Cluster{eu, us} {
		awaitRefusal(c, "web", "exceeded quota")
		e.wantEqual("pods in "+c.Name, 1, len(w.podsIn(c)))
		w.awaitService(c)
	}
}

// testOutage takes a Push member and a Pull member away, each with a workload that can move to ap.
func testOutage(e *env, begin, end func(*testbed.Cluster) error, whileAway func(workload, *testbed.Cluster)) {
	notReady := map[*testbed.Cluster]string{eu: "False/Unreachable", us: "Unknown/LeaseUpdateStopped"}
	running := map[*testbed.Cluster]workload{}
	for c := range notReady {
		running[c] = e.runApp(c, ap, 1, "cluster: {tolerationSeconds: 1}")
	}
	for c := range running {
		e.check(begin(c))
		e.Cleanup(func() { e.check(end(c)) })
	}
	added := unique("added")
	e.federate(added, spec{})

	for c, w := range running {
		e.awaitCondition(c.Name, "Ready", notReady[c])
		w.awaitStatus("a Healthy instance in ap", func(live *v1alpha1.FederatedWorkload) bool { return isHealthyIn(live, ap) })
		w.awaitService(ap)
		whileAway(w, c)
	}
	e.awaitSource(added, "ClusterNotReady", 1, 3)

	for c := range running {
		e.check(end(c))
	}
	e.awaitSource(added, "Synced", 3, 3)
	for c, w := range running {
		e.awaitMember(c.Name, "Healthy")
		e.namespace(c, added)
		w.awaitPurge(c, ap)
		w.awaitEvents(1, "Evicted")
	}
}
