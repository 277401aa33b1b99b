package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// These tests install on ap, since the suite's host has Atoll already.

const (
	installKinds = "deployments,services,poddisruptionbudgets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,leases"
	// noImage can't be pulled, so that no pod runs where there are nodes.
	noImage = "registry.example.com/atoll"
)

// secondHost returns a namespace of ap to install Atoll in, and a function that runs atollctl for that installation.
// The installation is removed when the test ends.
func secondHost(e *framework.Env) (namespace string, atollctl func(*framework.Env, ...string) framework.Result) {
	namespace = framework.UniqueName("atoll")
	atollctl = func(e *framework.Env, args ...string) framework.Result {
		e.Helper()
		return e.Atollctl(append([]string{"--context", ap.Name, "--atoll-namespace", namespace}, args...)...)
	}
	e.Cleanup(func() {
		atollctl(e, "uninstall", "--yes").Want(0)
		e.KubectlIn(ap.Name, "delete", "namespace", namespace, "--ignore-not-found", "--wait=false")
	})
	return namespace, atollctl
}

func wantNoInstall(e *framework.Env) {
	e.Helper()
	e.WantEqual("what is left", "", e.KubectlIn(ap.Name, "get", installKinds, "-A", "--field-selector",
		"metadata.name="+framework.ControllerName, "-o", "name"))
	e.WantEqual("the teams' roles", "", e.KubectlIn(ap.Name, "get", "clusterroles", "atoll-workload-editor",
		"atoll-workload-viewer", "--ignore-not-found", "-o", "name"))
	e.WantEqual("the stored revisions", "",
		e.KubectlIn(ap.Name, "get", "controllerrevisions", "-A", "-l", "atoll.dev/revision", "-o", "name"))
	e.WantEqual("what is left for Pull members", "", pullRBACKinds(e))
	if left := e.KubectlIn(ap.Name, "get", "crds", "-o", "name"); strings.Contains(left, "atoll.dev") {
		e.Errorf("CRDs are left: %s", left)
	}
}

// pullRBACKinds returns the kinds of the objects that an installation has for Pull members.
func pullRBACKinds(e *framework.Env) string {
	e.Helper()
	return e.KubectlIn(ap.Name, "get",
		"clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings",
		"--field-selector", "metadata.name="+framework.ControllerName+"-pull", "-o", "jsonpath={.items[*].kind}")
}

func TestInit(t *testing.T) {
	e := framework.NewEnv(t)
	namespace, atollctl := secondHost(e)
	kubectl := func(e *framework.Env, args ...string) string {
		e.Helper()
		return e.KubectlIn(ap.Name, append([]string{"-n", namespace}, args...)...)
	}
	deployment := func(e *framework.Env, path string) string {
		e.Helper()
		return kubectl(e, "get", "deployment", framework.ControllerName, "-o",
			"jsonpath="+strings.ReplaceAll(path, "MANAGER", ".spec.template.spec.containers[0]"))
	}

	e.Run("refusals come before any write", func(e *framework.Env) {
		atollctl(e, "init").Want(1, "--image", "make image")
		atollctl(e, "init", "--image", noImage, "--controller-arg=--credential-namespaces=nowhere").
			Want(1, "no namespace nowhere")
		e.Run("somebody else's object", func(e *framework.Env) {
			e.Apply(ap, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: `+framework.ControllerName+`}}`)
			atollctl(e, "init", "--image", noImage).Want(1, "not part of an install")
			atollctl(e, "uninstall").Want(0, "stays", "has no Atoll")
		})
		wantNoInstall(e)
	})
	e.Run("it installs, and a repeat changes nothing", func(e *framework.Env) {
		atollctl(e, "init", "--crds-only").Want(0, "clusters.federation.atoll.dev created").WantNot("Deployment")
		atollctl(e, "init", "--image", noImage+":1", "--federation-name", "prod",
			"--controller-arg=--credential-namespaces=default").
			Want(0, "clusters.federation.atoll.dev unchanged",
				"Deployment "+namespace+"/"+framework.ControllerName+" created", "RoleBinding default/", "join NAME").
			WantNot(framework.SystemNamespace)
		e.WantEqual("the permission to a credential", "yes", kubectl(e, "auth", "can-i", "get", "secrets", "-n", "default",
			"--as", "system:serviceaccount:"+namespace+":"+framework.ControllerName))
		atollctl(e, "init").Want(0).WantNot("created", "updated", "deleted", "warning")
	})
	e.Run("the permissions for Pull members are confined, or left out for good", func(e *framework.Env) {
		e.Eventually("the policy to be in force", func() error {
			_, err := e.Kubectl(ap, "", "create", "secret", "generic", "a", "--dry-run=server", "--as",
				"system:serviceaccount:"+namespace+":"+framework.ControllerName)
			return framework.ErrorUnless(strings.Contains(fmt.Sprint(err), "only in the namespaces atoll-member-*"),
				"got %v", err)
		})
		atollctl(e, "init", "--pull-rights=None").Want(0, "ClusterRole "+framework.ControllerName+"-pull deleted")
		atollctl(e, "init").Want(0).WantNot("created", "updated", "deleted", "warning")
		e.WantEqual("the parts", "", pullRBACKinds(e))
		atollctl(e, "init", "--pull-rights=Confined").Want(0)
		e.WantEqual("the parts",
			"ClusterRole ClusterRoleBinding ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", pullRBACKinds(e))
	})
	e.Run("an upgrade keeps what was set, with init or with kubectl", func(e *framework.Env) {
		kubectl(e, "scale", "deployment", framework.ControllerName, "--replicas=3")
		kubectl(e, "set", "resources", "deployment", framework.ControllerName, "--limits=memory=2Gi")
		kubectl(e, "set", "image", "deployment", framework.ControllerName, "manager="+noImage+":edited")
		kubectl(e, "patch", "deployment", framework.ControllerName, "--type=json", "-p",
			`[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--paused"}]`)
		kubectl(e, "patch", "clusterrole", framework.ControllerName, "-p", `{"rules":[]}`)
		atollctl(e, "init", "--image", noImage+":2", "--controller-arg=--deletion-delay=5m", "--drop-controller-arg",
			"credential-namespaces").
			Want(0, "keeping", ".spec.replicas", "replacing what others have set in .rules",
				"Role default/"+framework.ControllerName+" deleted")
		want := fmt.Sprintf("3 2Gi 128Mi %s:2 --namespace=%s --http-address=:10253 --federation-name=prod --paused --deletion-delay=5m", noImage, namespace)
		e.WantEqual("the Deployment", want,
			deployment(e,
				"{.spec.replicas} {MANAGER.resources.limits.memory} {MANAGER.resources.requests.memory} {MANAGER.image} {MANAGER.args[*]}"))
		atollctl(e, "init").Want(0).WantNot("created", "updated", "deleted", "warning")
	})
	e.Run("it doesn't rename the federation unasked, or fight another install", func(e *framework.Env) {
		atollctl(e, "init", "--federation-name", "other").Want(1, "is prod", "Conflict", "--allow-rename")
		atollctl(e, "init", "--atoll-namespace", "second", "--image", noImage).Want(1, "--atoll-namespace "+namespace)
		atollctl(e, "uninstall", "--atoll-namespace", "second").Want(1, "--atoll-namespace "+namespace)

		kubectl(e, "annotate", "deployment", framework.ControllerName, "meta.helm.sh/release-name=atoll",
			"meta.helm.sh/release-namespace="+namespace)
		e.Cleanup(func() { kubectl(e, "annotate", "deployment", framework.ControllerName, "meta.helm.sh/release-name-") })
		atollctl(e, "init").Want(1, "helm upgrade atoll -n "+namespace)
		atollctl(e, "uninstall", "--yes").Want(1, "helm uninstall atoll -n "+namespace)
	})
	e.Run("the namespace is found without the flag", func(e *framework.Env) {
		name := newMemberName(e, us.Name)
		e.Atollctl("--context", ap.Name, "init").Want(0, "Deployment "+namespace+"/").WantNot("created")
		e.Atollctl("--context", ap.Name, "join", name, "--member-context", us.Name, "--wait=false").
			Want(0, "Secret "+namespace+"/"+name+" created")
		e.Atollctl("--context", ap.Name, "unjoin", name).Want(0, "Secret "+namespace+"/"+name+" deleted")
	})
	e.Run("a deleted Deployment comes back with the settings on the Lease", func(e *framework.Env) {
		e.Succeeds(e.Kubectl(ap,
			fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s, namespace: %s,
			annotations: {atoll.dev/settings: '{"federationName":"prod","paused":true}'}}}`, framework.ControllerName,
				namespace), "create", "-f", "-"))
		kubectl(e, "delete", "deployment,clusterrolebinding", framework.ControllerName)
		// Anyone could have created a Lease, so join refuses to continue, but doesn't adopt the Lease's namespace.
		e.Atollctl("--context", ap.Name, "join", newMemberName(e, us.Name), "--member-context", us.Name).
			Want(1, "give --atoll-namespace "+namespace)
		atollctl(e, "init", "--image", noImage).Want(0, "Lease: --paused=true\n")
		e.WantEqual("the flags", "--paused=true --federation-name=prod", deployment(e, "{MANAGER.args[2:]}"))
	})
	e.Run("a rollout that doesn't finish fails --wait", func(e *framework.Env) {
		atollctl(e, "init", "--wait", "--timeout=1ms").Want(1, "gave up waiting for the controller-manager")
	})
	e.Run("with nothing to lose, uninstall doesn't ask", func(e *framework.Env) {
		atollctl(e, "uninstall").Want(0, "--federation-name prod")
		wantNoInstall(e)
		atollctl(e, "uninstall").Want(0, "has no Atoll")
	})
	e.Run("the printed manifests apply, and init takes them over", func(e *framework.Env) {
		printed := atollctl(e, "init", "--image", noImage+":1", "-o", "yaml", "--kubeconfig", "/no/such/file").Want(0)
		e.Succeeds(e.Kubectl(ap, printed.Stdout, "apply", "-f", "-"))
		atollctl(e, "init", "--image", noImage+":2").Want(0).WantNot("created", "warning", "keeping")
		e.WantEqual("the image", noImage+":2", deployment(e, "{MANAGER.image}"))
	})
}

func TestUninstallLeavesMembersAsTheyAre(t *testing.T) {
	e := framework.NewEnv(t)
	namespace, atollctl := secondHost(e)
	kubectl := func(args ...string) string {
		e.Helper()
		return e.KubectlIn(ap.Name, append([]string{"-n", namespace}, args...)...)
	}
	atollctl(e, "init", "--image", noImage).Want(0)
	kubeconfig := e.Kubeconfig(ap, func(_ *server, u *user) {
		*u = user{Token: e.ServiceAccountToken(ap, namespace, framework.ControllerName)}
	})
	flags := []string{
		"--kubeconfig", e.WriteFile("kubeconfig", kubeconfig, 0o600), "--namespace", namespace, "--federation-name=kept",
	}
	m := e.StartManager(append(flags, "--deletion-delay=1h")...)
	member := newMemberName(e, eu.Name)
	atollctl(e, "join", member, "--member-context", eu.Name).Want(0, "is Ready")
	kubectl("create", "secret", "generic", "theirs")
	edge := e.RegisterPull(framework.UniqueName("edge"), "--context", ap.Name, "--atoll-namespace", namespace,
		"--member-context", us.Name)
	e.InstallAgentRBAC(us, edge)
	agent := e.LaunchAgent(us, edge.Name, []string{edge.HostKubeconfig})
	e.ExpectForbidden()
	kubectl("wait", "member", edge.Name, "--for=condition=Ready", "--timeout", framework.Timeout.String())

	var pulled []framework.TeamNamespace
	deliver := func(finalizers string) framework.TeamNamespace {
		name := framework.UniqueName("team")
		e.Succeeds(e.Kubectl(ap,
			fmt.Sprintf(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedNamespace, metadata: {name: %s, finalizers: [%s]},
			spec: {deletionPolicy: Delete, deselectPolicy: Delete, manifests: [%s, %s]}}`, name, finalizers,
				framework.SettingsConfigMap, framework.DenyAllPolicy), "create", "-f", "-"))
		kubectl("wait", "fedns", name, "--for=condition=Synced", "--timeout", framework.Timeout.String())
		pulled = append(pulled, e.AddTeamObject(us, name))
		return e.AddTeamObject(eu, name)
	}
	plain, held := deliver(""), deliver("example.com/theirs")
	kubectl("create", "namespace", plain.Name)
	e.Cleanup(func() { e.ForceDeleteNamespace(ap, plain.Name) })
	e.Succeeds(e.Kubectl(ap,
		fmt.Sprintf(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedWorkload, metadata: {name: web, namespace: %s},
		spec: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}]}}`, plain.Name), "create", "-f", "-"))
	kubectl("-n", plain.Name, "wait", "fedwl", "web", "--for=condition=Synced", "--timeout", framework.Timeout.String())
	e.WantEqual("the workload's finalizers", "atoll.dev/cleanup",
		kubectl("-n", plain.Name, "get", "fedwl", "web", "-o", "jsonpath={.metadata.finalizers[*]}"))
	e.Succeeds(e.Kubectl(ap,
		fmt.Sprintf(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedAddon, metadata: {name: tools},
		spec: {deletionPolicy: Delete, manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: tools, namespace: %s}}]}}`,
			plain.Name), "create", "-f", "-"))
	kubectl("wait", "fedaddon", "tools", "--for=condition=Synced", "--timeout", framework.Timeout.String())
	e.WantEqual("the add-on's finalizers", "atoll.dev/cleanup", kubectl("get", "fedaddon", "tools", "-o", "jsonpath={.metadata.finalizers[*]}"))
	release := []string{"patch", "fedns", held.Name, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`}
	e.Cleanup(func() { _, _ = e.Kubectl(ap, "", release...) }) // it is gone, unless the test has failed
	waiting := deliver("")
	kubectl("delete", "fedns", waiting.Name, "--wait=false")
	awaitWaitingDeletions(m, 1, 0)

	atollctl(e, "uninstall").Want(1, "federatednamespaces: 3", "federatedworkloads: 1", "federatedaddons: 1",
		"agents' credentials: 1", "--yes").WantNot(" deleted\n", "works", "announces")
	a := e.StartAudit()
	atollctl(e, "uninstall", "--yes", "--timeout=500ms").
		Want(1, held.Name+" has the finalizer example.com/theirs", "kubectl delete clusterrole atoll-"+member)
	atollctl(e, "init", "--image", noImage).Want(1, "is being deleted", "uninstall")
	// Even a controller with no deletion delay must delete nothing while the uninstall is half done.
	m.Stop()
	m = e.StartManager(append(flags, "--deletion-delay=0")...)
	e.Settle(eu)
	m.Stop()

	kubectl(release...)
	atollctl(e, "uninstall", "--yes").
		Want(0, "--federation-name kept", "Secret "+namespace+"/"+member+" deleted", "unjoin "+edge.Name)
	e.WantEqual("the Pull member's namespace", "",
		kubectl("get", "namespace", "atoll-member-"+edge.Name, "--ignore-not-found", "-o", "name"))
	agent.AwaitMetric(`atoll_agent_host_connected{host="1"}`, 0, 0)
	wantNoInstall(e)
	e.WantEqual("the Secrets", "secret/theirs", kubectl("get", "secrets", "-o", "name"))
	a.WantNoWrites(eu, us)
	e.WantState(framework.Intact, plain, held, waiting)
	e.WantState(framework.Intact, pulled...)
	for _, object := range []string{"ConfigMap/web", "ConfigMap/tools"} {
		e.Object(eu, plain.Name, object).Get()
		e.Object(us, plain.Name, object).Get()
	}

	atollctl(e, "unjoin", member, "--member-context", eu.Name).Want(0)
	e.WantEqual("the joined objects", []string{}, joinedObjects(e, eu.Name, member))
}

func TestUninstallFindsTheNamespacesOfClustersThatAreGone(t *testing.T) {
	e := framework.NewEnv(t)
	_, atollctl := secondHost(e)
	orphan, alike := framework.UniqueName("edge"), framework.UniqueName("edge")
	for name, owners := range map[string]string{
		orphan: "{apiVersion: federation.atoll.dev/v1alpha1, kind: Cluster, name: " + orphan + ", uid: gone}", alike: "",
	} {
		e.Succeeds(e.Kubectl(ap, fmt.Sprintf(`{apiVersion: v1, kind: Namespace,
			metadata: {name: atoll-member-%s, labels: {atoll.dev/member: %[1]s}, ownerReferences: [%s]}}`, name,
			owners), "create", "-f", "-"))
	}
	e.Cleanup(func() { e.DeleteMemberNamespaces(ap) })

	atollctl(e, "uninstall", "--yes", "--timeout=1ms").Want(1, "atoll-member-"+orphan, "safe to repeat").WantNot(alike)
	e.WantEqual("the phase of the one that no Cluster owned", "Active",
		string(e.GetNamespace(ap, "atoll-member-"+alike).Status.Phase))
	phase := e.KubectlIn(ap.Name, "get", "namespace", "atoll-member-"+orphan, "--ignore-not-found", "-o",
		"jsonpath={.status.phase}")
	e.NoError(framework.ErrorUnless(phase != "Active", "the orphan was not deleted"))
}
