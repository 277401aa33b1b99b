package framework

import (
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/client/clientset"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// Kubectl runs kubectl as an admin of c, in the repository's root, and returns its standard output.
func (e *Env) Kubectl(c *testbed.Cluster, stdin string, args ...string) (string, error) {
	cmd := exec.CommandContext(e.Ctx, fleet.Kubectl, append([]string{
		"--kubeconfig", fleet.Kubeconfig, "--context", c.Name, "--cache-dir", filepath.Join(fleet.Dir, "kubectl"),
	}, args...)...)
	cmd.Dir = repoRoot
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("kubectl %s: %s", strings.Join(args, " "), exit.Stderr)
	}
	return string(output), err
}

// KubectlIn runs kubectl in a kubeconfig context and returns its trimmed output. It ends the test if kubectl fails.
func (e *Env) KubectlIn(context string, args ...string) string {
	e.Helper()
	output, err := e.Kubectl(e.host, "", append([]string{"--context", context}, args...)...)
	e.NoError(err)
	return strings.TrimSpace(output)
}

// Apply applies manifests to c, and deletes their objects when the test ends.
func (e *Env) Apply(c *testbed.Cluster, manifests string) {
	e.Helper()
	e.Succeeds(e.Kubectl(c, manifests, "apply", "-f", "-"))
	e.Cleanup(func() { e.Succeeds(e.Kubectl(c, manifests, "delete", "--ignore-not-found", "-f", "-")) })
}

// Hang makes c's API server stop responding, until the test resumes it or ends.
func (e *Env) Hang(c *testbed.Cluster) {
	e.Helper()
	e.NoError(c.Hang())
	e.Cleanup(func() { e.NoError(c.Resume()) })
}

// Restart kills c if it is running, starts it again with its data, and waits until it is ready. An API server denies
// requests until it has loaded its roles, so this implies ExpectForbidden.
func (e *Env) Restart(c *testbed.Cluster) {
	e.Helper()
	e.ExpectForbidden()
	e.NoError(c.Restart(e.Ctx))
}

// Rebuild replaces c with an empty cluster at the same address, and creates Atoll's ServiceAccount there.
func (e *Env) Rebuild(c *testbed.Cluster) {
	e.Helper()
	e.ExpectForbidden()
	e.pull.reinstallAround(c, func() { e.NoError(c.Rebuild(e.Ctx)) })
	e.createMemberServiceAccount(c)
}

// SpareCluster starts an additional cluster that the test may break. It is removed when the test ends.
func (e *Env) SpareCluster() *testbed.Cluster {
	e.Helper()
	c, err := fleet.AddMember(e.Ctx, UniqueName("spare"))
	e.NoError(err)
	e.Cleanup(func() { e.NoError(c.Remove()) })
	e.createMemberServiceAccount(c)
	return c
}

// ClusterID returns the ID by which Atoll identifies c: the UID of its kube-system namespace.
func (e *Env) ClusterID(c *testbed.Cluster) string {
	e.Helper()
	return string(e.GetNamespace(c, metav1.NamespaceSystem).UID)
}

// AtollClient returns a client for Atoll's API.
func (e *Env) AtollClient(config *rest.Config) typed.FederationV1alpha1Interface {
	e.Helper()
	client, err := clientset.NewForConfig(config)
	e.NoError(err)
	return client.FederationV1alpha1()
}

// AwaitServed waits until c serves some resources. It checks both legacy and aggregated discovery, because clients
// use either, and the API server updates them one after the other.
func (e *Env) AwaitServed(c *testbed.Cluster, groupVersion string, resources ...string) {
	e.Helper()
	for _, question := range [][]string{
		{"get", "--raw", "/apis/" + groupVersion}, {"api-resources", "--api-group", path.Dir(groupVersion)},
	} {
		e.Eventually(c.Name+" to serve "+groupVersion, func() error {
			served, err := e.Kubectl(c, "", question...)
			lacks := func(resource string) bool { return !strings.Contains(served, resource) }
			return ErrorUnless(!slices.ContainsFunc(resources, lacks), "it serves %s (%v)", served, err)
		})
	}
}

// ListPods returns the pods of a namespace that match a label selector, including terminating pods.
func (e *Env) ListPods(c *testbed.Cluster, namespace, selector string) []corev1.Pod {
	e.Helper()
	list, err := c.Client.CoreV1().Pods(namespace).List(e.Ctx, metav1.ListOptions{LabelSelector: selector})
	e.NoError(err)
	return list.Items
}

// AddedNodeLabel is on the Nodes that AddNode creates. A cluster's own Nodes have no zone or region.
const AddedNodeLabel = "example.com/added"

// AddNode creates a Node with some labels, and returns its name. The Node is deleted when the test ends.
func (e *Env) AddNode(c *testbed.Cluster, labels map[string]string) string {
	e.Helper()
	node := corev1apply.Node(UniqueName("node")).WithLabels(labels).WithLabels(map[string]string{AddedNodeLabel: "true"})
	e.Succeeds(c.Client.CoreV1().Nodes().Apply(e.Ctx, node, metav1.ApplyOptions{FieldManager: "e2e"}))
	e.Cleanup(func() {
		e.NoError(c.Client.CoreV1().Nodes().
			DeleteCollection(e.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: AddedNodeLabel}))
	})
	return *node.Name
}
