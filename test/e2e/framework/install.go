package framework

import (
	"os/exec"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const (
	// SystemNamespace is the namespace in which Atoll is installed.
	SystemNamespace = "atoll-system"
	// ControllerName is the name of the controller-manager's Deployment, ServiceAccount and Lease.
	ControllerName = "atoll-controller-manager"
	// PlaceholderImage is an image that no cluster has, so no pod competes with the processes that a test starts. A
	// kubelet that tries to pull it contacts only its own node.
	PlaceholderImage = "localhost/atoll:e2e"
)

// installed records that the fleet's host has the installation that the tests share.
var installed bool

// EnsureInstalled installs Atoll on the fleet's host with zero replicas, and creates its ServiceAccount in every
// cluster. It uses atollctl on the local fleet and Helm on other clusters, so that both are tested.
func (e *Env) EnsureInstalled() {
	e.Helper()
	if installed {
		return
	}
	if fleet.External {
		e.Helm("upgrade", "--install", "--create-namespace", "--namespace", SystemNamespace)
		e.awaitCRDs()
	} else {
		e.Atollctl("init", "--image", PlaceholderImage).Want(0)
	}
	e.scaleToZero()
	for _, c := range append([]*testbed.Cluster{e.host}, fleet.Members...) {
		e.createMemberServiceAccount(c)
	}
	e.EmptyHost()
	installed = true
}

// Uninstall leaves the host as if it had never had Atoll. The next EnsureInstalled installs it again.
func (e *Env) Uninstall() {
	e.Helper()
	installed = false
	e.HelmOn(e.host, "uninstall", "atoll", "--namespace", SystemNamespace, "--ignore-not-found")
	e.Atollctl("uninstall", "--yes").Want(0)
	e.Succeeds(e.Kubectl(e.host, "", "delete", "namespace", SystemNamespace))
}

// InstallOn installs Atoll on a spare cluster with zero replicas, and returns the flags of a controller-manager for
// it. The federation has the same name as that of the test's host.
func (e *Env) InstallOn(h *testbed.Cluster) []string {
	e.Helper()
	e.Atollctl("init", "--context", h.Name, "--image", PlaceholderImage, "--federation-name", e.Federation).Want(0)
	e.Succeeds(e.Kubectl(h, "", "--namespace", SystemNamespace, "scale", "deployment", ControllerName, "--replicas=0"))
	kubeconfig := e.WriteFile("kubeconfig",
		e.KubeconfigWithToken(h, e.ServiceAccountToken(h, SystemNamespace, ControllerName)), 0o600)
	return []string{"--kubeconfig", kubeconfig, "--federation-name", e.Federation}
}

// ReinstallCRDs installs the CRDs again after a test has deleted them.
func (e *Env) ReinstallCRDs() {
	e.Helper()
	e.Succeeds(e.Kubectl(e.host, "", "apply", "--server-side", "-f", "deploy/crds"))
	e.awaitCRDs()
}

func (e *Env) awaitCRDs() {
	e.Helper()
	e.AwaitServed(e.host, v1alpha1.SchemeGroupVersion.String(),
		"clusters", "federatedaddons", "federatednamespaces", "federatedworkloads", "namespaceprofiles", "rolloutstrategies",
		"works", "memberclusterannounces")
}

// ManagerDeployment returns the controller-manager's Deployment.
func (e *Env) ManagerDeployment() *appsv1.Deployment {
	e.Helper()
	deployment, err := e.host.Client.AppsV1().Deployments(SystemNamespace).Get(e.Ctx, ControllerName, metav1.GetOptions{})
	e.NoError(err)
	return deployment
}

// ManagerPods returns the pods of the controller-manager's Deployment.
func (e *Env) ManagerPods() []corev1.Pod {
	e.Helper()
	return e.ListPods(e.host, SystemNamespace, metav1.FormatLabelSelector(e.ManagerDeployment().Spec.Selector))
}

// Leader returns the holder of the controller-manager's Lease.
func (e *Env) Leader() string {
	e.Helper()
	lease, err := e.host.Client.CoordinationV1().Leases(SystemNamespace).Get(e.Ctx, ControllerName, metav1.GetOptions{})
	e.NoError(err)
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// scaleToZero leaves the host to the controller-managers that tests start as local processes.
func (e *Env) scaleToZero() {
	e.Helper()
	patch := []byte(`{"spec":{"replicas":0}}`)
	e.Succeeds(e.host.Client.AppsV1().Deployments(SystemNamespace).
		Patch(e.Ctx, ControllerName, types.MergePatchType, patch, metav1.PatchOptions{}, "scale"))
	e.Eventually("the Deployment's pods to go", func() error {
		d, left := e.ManagerDeployment(), len(e.ManagerPods())
		seen := !fleet.RunsPods || d.Status.ObservedGeneration == d.Generation
		return ErrorUnless(seen && left == 0, "%d are left, and its status is %+v", left, d.Status)
	})
}

// Helm runs a Helm command, such as template or upgrade, with Atoll's chart on the host.
func (e *Env) Helm(command string, flags ...string) string {
	e.Helper()
	return e.HelmOn(e.host,
		append([]string{command, "atoll", "../../../deploy/chart", "--set", "image=" + PlaceholderImage}, flags...)...)
}

// HelmOn runs the pinned version of Helm on c, unless a later --kube-context names another cluster.
func (e *Env) HelmOn(c *testbed.Cluster, args ...string) string {
	e.Helper()
	cmd := exec.CommandContext(e.Ctx, "go", append([]string{
		"-C", "test/tools/helm", "tool", "helm", "--kubeconfig", fleet.Kubeconfig, "--kube-context", c.Name,
	}, args...)...)
	cmd.Dir = repoRoot
	output, err := testbed.Output(cmd)
	e.NoError(err)
	return output
}

// ApplyChartRBAC applies the chart's ServiceAccount and roles for a release in namespace, with the value
// credentialNamespaces. The suite's own bindings are restored when the test ends.
func (e *Env) ApplyChartRBAC(namespace string, credentialNamespaces ...string) {
	e.Helper()
	grant := func(flags ...string) {
		rbac := e.Helm("template", append(flags, "--show-only", "templates/rbac.yaml")...)
		e.Succeeds(e.Kubectl(e.host, rbac, "apply", "--server-side", "--force-conflicts", "-f", "-"))
	}
	grant("--namespace", namespace, "--set", "credentialNamespaces={"+strings.Join(credentialNamespaces, ",")+"}")
	if namespace != SystemNamespace {
		e.Cleanup(func() { grant("--namespace", SystemNamespace) })
	}
}
