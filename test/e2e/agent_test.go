package e2e

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// shortLease leaves a busy machine 6 s before a member counts as disconnected.
const shortLease = 2 * time.Second

// agent is a running member-agent.
type agent struct {
	*process
	cluster *testbed.Cluster
	// name is that of its Cluster.
	name string
	// hostKubeconfigs are the paths of its credentials, in order of preference.
	hostKubeconfigs []string
}

// agentName is that of an agent's account, roles and Lease in its own cluster.
func agentName(member string) string {
	return "atoll-agent-" + member
}

// joinPull registers c under its own name, pinned, runs its agent with some flags until the test ends, and waits for
// the member to be Ready. Like registerPull, it needs a running controller-manager.
func (e *env) joinPull(c *testbed.Cluster, flags ...string) *agent {
	e.Helper()
	r := e.registerPull(c.Name, "--member-context", c.Name)
	e.installAccount(c, r)
	a := e.launchAgent(c, c.Name, []string{r.hostKubeconfig}, flags...)
	a.awaitServing()
	e.awaitMember(c.Name, "Healthy")
	return a
}

// registration is what `atollctl join` prints for a Pull member.
type registration struct {
	name string
	// hostKubeconfig is the path of a file with the credential for the host.
	hostKubeconfig string
	// account is the agent's namespace, account, roles and bindings.
	account []*unstructured.Unstructured
}

// registerPull has atollctl register a Pull Cluster with shortLease, and changes nothing in a member. The flags are
// join's, and later ones win: --member-context pins the Cluster, and --context chooses another host.
func (e *env) registerPull(name string, flags ...string) registration {
	e.Helper()
	printed := e.atollctl(append([]string{
		"join", name, "--mode", "pull", "--image", placeholderImage, "--lease-duration", shortLease.String(), "-o", "yaml",
	}, flags...)...).want(0).stdout
	r := registration{name: name}
	for _, o := range e.decodeObjects(printed) {
		switch o.GetKind() {
		case "Deployment": // a local process stands in for its pods
		case "Secret":
			var secret corev1.Secret
			e.check(runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &secret))
			r.hostKubeconfig = e.writeFile("host-1", secret.Data["kubeconfig"], 0o600)
		default:
			r.account = append(r.account, o)
		}
	}
	return r
}

// decodeObjects takes YAML documents, of which any may be a List.
func (e *env) decodeObjects(documents string) (objects []*unstructured.Unstructured) {
	e.Helper()
	add := func(o runtime.Object) error {
		objects = append(objects, o.(*unstructured.Unstructured))
		return nil
	}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(documents)); ; {
		var o *unstructured.Unstructured
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if e.check(err); o != nil && o.IsList() {
			e.check(o.EachListItem(add))
		} else if o != nil {
			objects = append(objects, o)
		}
	}
}

// installAccount gives c the agent's account and rights until the test ends. Their namespace stays.
func (e *env) installAccount(c *testbed.Cluster, r registration) {
	e.Helper()
	client, err := dynamic.NewForConfig(c.Config)
	e.check(err)
	apiOf := func(o *unstructured.Unstructured) dynamic.ResourceInterface {
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		return client.Resource(resource).Namespace(o.GetNamespace())
	}
	// An earlier test may have left the namespace terminating.
	e.eventually("the agent's account in "+c.Name, func() error {
		for _, o := range r.account {
			live, err := apiOf(o).Apply(e.ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: "e2e", Force: true})
			if err != nil {
				return err
			}
			if live.GetDeletionTimestamp() != nil {
				return errors.New(o.GetName() + " is being deleted")
			}
		}
		return nil
	})
	e.Cleanup(func() {
		// These fail only in a cluster that the test has wrecked. A killed agent's Lease would hold up the next.
		ctx, cancel := context.WithTimeout(e.ctx, waitLimit)
		defer cancel()
		_ = c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(ctx, agentName(r.name), metav1.DeleteOptions{})
		for _, o := range r.account {
			if o.GetKind() != "Namespace" {
				_ = apiOf(o).Delete(ctx, o.GetName(), metav1.DeleteOptions{})
			}
		}
	})
}

// hostKubeconfig returns the path of a further credential of a Pull member's agent for the host h, after edits such as
// a gateway's route. It waits for the controller-manager to make the account.
func (e *env) hostKubeconfig(h *testbed.Cluster, name string, edits ...func(*server, *user)) string {
	e.Helper()
	namespace := v1alpha1.MemberNamespace(name)
	e.eventually("the agent's account and rights in "+namespace, func() error {
		live, err := h.Client.CoreV1().Namespaces().Get(e.ctx, namespace, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !e.isOwnedByItsCluster(h, live, name) {
			return errors.New("the namespace is that of an earlier Cluster")
		}
		_, noAccount := h.Client.CoreV1().ServiceAccounts(namespace).Get(e.ctx, v1alpha1.AgentAccount, metav1.GetOptions{})
		_, noRights := h.Client.RbacV1().RoleBindings(namespace).Get(e.ctx, v1alpha1.AgentAccount, metav1.GetOptions{})
		return errors.Join(noAccount, noRights)
	})
	return e.writeFile("host", e.kubeconfigWith(h, e.accountToken(h, namespace, v1alpha1.AgentAccount), edits...), 0o600)
}

func (e *env) isOwnedByItsCluster(h *testbed.Cluster, namespace *corev1.Namespace, name string) bool {
	e.Helper()
	owner, err := clientset.NewForConfigOrDie(h.Config).FederationV1alpha1().Clusters().Get(e.ctx, name, metav1.GetOptions{})
	e.check(err)
	return slices.ContainsFunc(namespace.OwnerReferences, func(r metav1.OwnerReference) bool { return r.UID == owner.UID })
}

// asAgent returns the flag that runs an agent under the account of installAccount, after edits.
func (e *env) asAgent(c *testbed.Cluster, name string, edits ...func(*server, *user)) string {
	e.Helper()
	return "--kubeconfig=" + e.writeFile("kubeconfig", e.kubeconfigWith(c, e.accountToken(c, systemNamespace, agentName(name)), edits...), 0o600)
}

// launchAgent starts an agent in c, under the account of installAccount, and waits for nothing. Later flags win. One that
// is to be killed needs --leader-elect=false, or the next waits for its Lease.
func (e *env) launchAgent(c *testbed.Cluster, name string, hostKubeconfigs []string, flags ...string) *agent {
	e.Helper()
	defaults := slices.Concat([]string{e.asAgent(c, name), "--cluster-name", name}, briskProbes)
	for _, path := range hostKubeconfigs {
		defaults = append(defaults, "--host-kubeconfig", path)
	}
	return &agent{e.launchProgram("the agent of "+name+" in "+c.Name, agentBinary, defaults, flags), c, name, hostKubeconfigs}
}

// relaunch starts another agent with the cluster, name and hosts of a, but not its flags. It leaves a as it is.
func (e *env) relaunch(a *agent, flags ...string) *agent {
	e.Helper()
	return e.launchAgent(a.cluster, a.name, a.hostKubeconfigs, flags...)
}

func (a *agent) awaitServing() {
	a.e.Helper()
	a.awaitLog("Serving /healthz")
}

// expectRefusals keeps the test from failing when RBAC refuses this agent something.
func (a *agent) expectRefusals() {
	a.refusalsExpected = true
}

// dropMemberNamespaces ends the namespaces of the Pull members that h has had. The namespace controller would take over
// 5 s, during which no Cluster of the same name could be set up.
func (e *env) dropMemberNamespaces(h *testbed.Cluster) {
	e.Helper()
	list, err := h.Client.CoreV1().Namespaces().List(e.ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelMember})
	e.check(err)
	for _, namespace := range list.Items {
		e.dropNamespace(h, namespace.Name)
	}
}

// memberResources are all that Atoll keeps in a Pull member's namespace.
var memberResources = []schema.GroupVersionResource{
	resources["RoleBinding"], resources["Role"], resources["Secret"], resources["ServiceAccount"],
	{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
	v1alpha1.SchemeGroupVersion.WithResource("works"),
	v1alpha1.SchemeGroupVersion.WithResource("memberclusterannounces"),
}

// dropNamespace does the namespace controller's work on a namespace that holds nothing but memberResources.
func (e *env) dropNamespace(h *testbed.Cluster, name string) {
	e.Helper()
	checkUnlessGone := func(err error) {
		e.Helper()
		if !apierrors.IsNotFound(err) {
			e.check(err)
		}
	}
	client, err := dynamic.NewForConfig(h.Config)
	e.check(err)
	namespaces := h.Client.CoreV1().Namespaces()
	checkUnlessGone(namespaces.Delete(e.ctx, name, metav1.DeleteOptions{}))
	for _, resource := range memberResources {
		checkUnlessGone(client.Resource(resource).Namespace(name).DeleteCollection(e.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	checkUnlessGone(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		namespace, err := namespaces.Get(e.ctx, name, metav1.GetOptions{})
		if err == nil && namespace.DeletionTimestamp != nil {
			namespace.Spec.Finalizers = nil
			_, err = namespaces.Finalize(e.ctx, namespace, metav1.UpdateOptions{})
		}
		return err
	}))
}
