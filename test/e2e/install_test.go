package e2e

import (
	"os/exec"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// controllerName is that of the controller-manager's Deployment, account and Lease.
const controllerName = "atoll-controller-manager"

var prepared bool

// prepare installs Atoll for the first test, with no replica running, and makes its accounts in every cluster. Of
// the two ways to install, the local fleet gets atollctl's and other clusters get Helm's.
func (e *env) prepare() {
	e.Helper()
	if prepared {
		return
	}
	if fleet.Given {
		e.helm("upgrade", "--install", "--create-namespace", "--namespace", systemNamespace)
		e.awaitCRDs()
	} else {
		e.atollctl("init", "--image", placeholderImage).want(0)
	}
	e.scaleToZero()
	for _, c := range append([]*testbed.Cluster{host}, fleet.Members...) {
		e.enrol(c)
	}
	e.emptyHost()
	prepared = true
}

// reinstallCRDs undoes their deletion.
func (e *env) reinstallCRDs() {
	e.Helper()
	e.succeeds(e.kubectl(host, "", "apply", "--server-side", "-f", "deploy/crds"))
	e.awaitCRDs()
}

func (e *env) awaitCRDs() {
	e.Helper()
	e.awaitServed(host, v1alpha1.SchemeGroupVersion.String(),
		"clusters", "federatednamespaces", "federatedworkloads", "namespaceprofiles", "works", "memberclusterannounces")
}

// awaitServed asks both kinds of discovery, since clients use either and they are updated one after the other.
func (e *env) awaitServed(c *testbed.Cluster, groupVersion string, resources ...string) {
	e.Helper()
	for _, question := range [][]string{{"get", "--raw", "/apis/" + groupVersion}, {"api-resources", "--api-group", path.Dir(groupVersion)}} {
		e.eventually(c.Name+" to serve "+groupVersion, func() error {
			served, err := e.kubectl(c, "", question...)
			lacks := func(resource string) bool { return !strings.Contains(served, resource) }
			return unless(!slices.ContainsFunc(resources, lacks), "it serves %s (%v)", served, err)
		})
	}
}

// helm runs a command of the pinned Helm on the chart and the host.
func (e *env) helm(command string, flags ...string) string {
	e.Helper()
	return e.helmOn(host, append([]string{command, "atoll", "../../../deploy/chart", "--set", "image=" + placeholderImage}, flags...)...)
}

// helmOn runs the pinned Helm on c, unless a later --kube-context names another cluster.
func (e *env) helmOn(c *testbed.Cluster, args ...string) string {
	e.Helper()
	cmd := exec.CommandContext(e.ctx, "go", append([]string{
		"-C", "test/tools/helm", "tool", "helm", "--kubeconfig", fleet.Kubeconfig, "--kube-context", c.Name,
	}, args...)...)
	cmd.Dir = repoRoot
	output, err := testbed.Output(cmd)
	e.check(err)
	return output
}

// grantAsChart gives the controller-manager, until the test ends, the account and the rights of a release in
// a namespace, with some credentialNamespaces.
func (e *env) grantAsChart(namespace string, credentialNamespaces ...string) {
	e.Helper()
	grant := func(flags ...string) {
		rights := e.helm("template", append(flags, "--show-only", "templates/rbac.yaml")...)
		e.succeeds(e.kubectl(host, rights, "apply", "--server-side", "--force-conflicts", "-f", "-"))
	}
	grant("--namespace", namespace, "--set", "credentialNamespaces={"+strings.Join(credentialNamespaces, ",")+"}")
	if namespace != systemNamespace {
		e.Cleanup(func() { grant("--namespace", systemNamespace) })
	}
}

// emptyHost removes what tests make on the host, but for namespaces.
func (e *env) emptyHost() {
	all := metav1.ListOptions{}
	e.dropWorkloads()
	e.check(sources.DeleteCollection(e.ctx, metav1.DeleteOptions{}, all))
	held, err := sources.List(e.ctx, all)
	e.check(err)
	for _, source := range held.Items {
		e.patchSource(source.Name, `{"metadata":{"finalizers":null}}`)
	}
	labelled, err := host.Client.CoreV1().Namespaces().List(e.ctx, metav1.ListOptions{LabelSelector: "atoll.dev/federate"})
	e.check(err)
	for _, namespace := range labelled.Items {
		e.patchNamespace(host, namespace.Name, `{"metadata":{"labels":{"atoll.dev/federate":null}}}`)
	}
	e.check(profiles.DeleteCollection(e.ctx, metav1.DeleteOptions{}, all))
	e.check(clusters.DeleteCollection(e.ctx, metav1.DeleteOptions{}, all))
	credentials := metav1.ListOptions{FieldSelector: "type!=helm.sh/release.v1"}
	e.check(host.Client.CoreV1().Secrets(systemNamespace).DeleteCollection(e.ctx, metav1.DeleteOptions{}, credentials))
	e.check(host.Client.CoordinationV1().Leases(systemNamespace).DeleteCollection(e.ctx, metav1.DeleteOptions{}, all))
}
