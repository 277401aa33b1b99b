package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// These tests install on ap, since the suite's host has Atoll already.

const (
	installKinds = "deployments,services,poddisruptionbudgets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,leases"
	// noImage can't be pulled, so that no pod runs where there are nodes.
	noImage = "registry.example.com/atoll"
)

// secondHost returns a namespace of ap for an install that is removed when the test ends, and atollctl for it.
func (e *env) secondHost() (namespace string, atollctl func(*env, ...string) outcome) {
	namespace = unique("atoll")
	atollctl = func(e *env, args ...string) outcome {
		e.Helper()
		return e.atollctl(append([]string{"--context", ap.Name, "--atoll-namespace", namespace}, args...)...)
	}
	e.Cleanup(func() {
		atollctl(e, "uninstall", "--yes").want(0)
		e.kubectlIn(ap.Name, "delete", "namespace", namespace, "--ignore-not-found", "--wait=false")
	})
	return namespace, atollctl
}

func (e *env) wantNoInstall() {
	e.Helper()
	e.wantEqual("what is left", "", e.kubectlIn(ap.Name, "get", installKinds, "-A", "--field-selector", "metadata.name="+controllerName, "-o", "name"))
	e.wantEqual("the teams' roles", "", e.kubectlIn(ap.Name, "get", "clusterroles", "atoll-workload-editor", "atoll-workload-viewer", "--ignore-not-found", "-o", "name"))
	e.wantEqual("what is left for Pull members", "", e.pullParts())
	if left := e.kubectlIn(ap.Name, "get", "crds", "-o", "name"); strings.Contains(left, "atoll.dev") {
		e.Errorf("CRDs are left: %s", left)
	}
}

// pullParts returns the kinds of what an install has for Pull members.
func (e *env) pullParts() string {
	e.Helper()
	return e.kubectlIn(ap.Name, "get", "clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings",
		"--field-selector", "metadata.name="+controllerName+"-pull", "-o", "jsonpath={.items[*].kind}")
}

func TestInit(t *testing.T) {
	e := newEnv(t)
	namespace, atollctl := e.secondHost()
	kubectl := func(e *env, args ...string) string {
		e.Helper()
		return e.kubectlIn(ap.Name, append([]string{"-n", namespace}, args...)...)
	}
	deployment := func(e *env, path string) string {
		e.Helper()
		return kubectl(e, "get", "deployment", controllerName, "-o", "jsonpath="+strings.ReplaceAll(path, "MANAGER", ".spec.template.spec.containers[0]"))
	}

	e.run("refusals come before any write", func(e *env) {
		atollctl(e, "init").want(1, "--image", "make image")
		atollctl(e, "init", "--image", noImage, "--controller-arg=--credential-namespaces=nowhere").want(1, "no namespace nowhere")
		e.run("somebody else's object", func(e *env) {
			e.apply(ap, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: `+controllerName+`}}`)
			atollctl(e, "init", "--image", noImage).want(1, "no part of an install")
			atollctl(e, "uninstall").want(0, "stays", "has no Atoll")
		})
		e.wantNoInstall()
	})
	e.run("it installs, and a repeat changes nothing", func(e *env) {
		atollctl(e, "init", "--crds-only").want(0, "clusters.federation.atoll.dev created").wantNot("Deployment")
		atollctl(e, "init", "--image", noImage+":1", "--federation-name", "prod", "--controller-arg=--credential-namespaces=default").
			want(0, "clusters.federation.atoll.dev unchanged", "Deployment "+namespace+"/"+controllerName+" created", "RoleBinding default/", "join NAME").wantNot(systemNamespace)
		e.wantEqual("the right to a credential", "yes", kubectl(e, "auth", "can-i", "get", "secrets", "-n", "default", "--as", "system:serviceaccount:"+namespace+":"+controllerName))
		atollctl(e, "init").want(0).wantNot("created", "updated", "deleted", "warning")
	})
	e.run("the rights for Pull members are confined, or left out for good", func(e *env) {
		e.eventually("the policy to be in force", func() error {
			_, err := e.kubectl(ap, "", "create", "secret", "generic", "a", "--dry-run=server", "--as", "system:serviceaccount:"+namespace+":"+controllerName)
			return unless(strings.Contains(fmt.Sprint(err), "only in the namespaces atoll-member-*"), "got %v", err)
		})
		atollctl(e, "init", "--pull-rights=None").want(0, "ClusterRole "+controllerName+"-pull deleted")
		atollctl(e, "init").want(0).wantNot("created", "updated", "deleted", "warning")
		e.wantEqual("the parts", "", e.pullParts())
		atollctl(e, "init", "--pull-rights=Confined").want(0)
		e.wantEqual("the parts", "ClusterRole ClusterRoleBinding ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", e.pullParts())
	})
	e.run("an upgrade keeps what was set, with init or with kubectl", func(e *env) {
		kubectl(e, "scale", "deployment", controllerName, "--replicas=3")
		kubectl(e, "set", "resources", "deployment", controllerName, "--limits=memory=2Gi")
		kubectl(e, "set", "image", "deployment", controllerName, "manager="+noImage+":edited")
		kubectl(e, "patch", "deployment", controllerName, "--type=json", "-p", `[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--paused"}]`)
		kubectl(e, "patch", "clusterrole", controllerName, "-p", `{"rules":[]}`)
		atollctl(e, "init", "--image", noImage+":2", "--controller-arg=--deletion-delay=5m", "--drop-controller-arg", "credential-namespaces").
			want(0, "keeping", ".spec.replicas", "replacing what others have set in .rules", "Role default/"+controllerName+" deleted")
		want := fmt.Sprintf("3 2Gi 128Mi %s:2 --namespace=%s --http-address=:10253 --federation-name=prod --paused --deletion-delay=5m", noImage, namespace)
		e.wantEqual("the Deployment", want, deployment(e, "{.spec.replicas} {MANAGER.resources.limits.memory} {MANAGER.resources.requests.memory} {MANAGER.image} {MANAGER.args[*]}"))
		atollctl(e, "init").want(0).wantNot("created", "updated", "deleted", "warning")
	})
	e.run("it doesn't rename the federation unasked, or fight another install", func(e *env) {
		atollctl(e, "init", "--federation-name", "other").want(1, "is prod", "Conflict", "--allow-rename")
		atollctl(e, "init", "--atoll-namespace", "second", "--image", noImage).want(1, "--atoll-namespace "+namespace)
		atollctl(e, "uninstall", "--atoll-namespace", "second").want(1, "--atoll-namespace "+namespace)

		kubectl(e, "annotate", "deployment", controllerName, "meta.helm.sh/release-name=atoll", "meta.helm.sh/release-namespace="+namespace)
		e.Cleanup(func() { kubectl(e, "annotate", "deployment", controllerName, "meta.helm.sh/release-name-") })
		atollctl(e, "init").want(1, "helm upgrade atoll -n "+namespace)
		atollctl(e, "uninstall", "--yes").want(1, "helm uninstall atoll -n "+namespace)
	})
	e.run("the namespace is found without the flag", func(e *env) {
		name := e.newcomer(us.Name)
		e.atollctl("--context", ap.Name, "init").want(0, "Deployment "+namespace+"/").wantNot("created")
		e.atollctl("--context", ap.Name, "join", name, "--member-context", us.Name, "--wait=false").want(0, "Secret "+namespace+"/"+name+" created")
		e.atollctl("--context", ap.Name, "unjoin", name).want(0, "Secret "+namespace+"/"+name+" deleted")
	})
	e.run("a deleted Deployment comes back with the settings on the Lease", func(e *env) {
		e.succeeds(e.kubectl(ap, fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s, namespace: %s,
			annotations: {atoll.dev/settings: '{"federationName":"prod","paused":true}'}}}`, controllerName, namespace), "create", "-f", "-"))
		kubectl(e, "delete", "deployment,clusterrolebinding", controllerName)
		// A Lease alone could be anybody's, so it stops a join, and doesn't steer it.
		e.atollctl("--context", ap.Name, "join", e.newcomer(us.Name), "--member-context", us.Name).want(1, "give --atoll-namespace "+namespace)
		atollctl(e, "init", "--image", noImage).want(0, "Lease: --paused=true\n")
		e.wantEqual("the flags", "--paused=true --federation-name=prod", deployment(e, "{MANAGER.args[2:]}"))
	})
	e.run("a rollout that doesn't finish fails --wait", func(e *env) {
		atollctl(e, "init", "--wait", "--timeout=1ms").want(1, "gave up waiting for the controller-manager")
	})
	e.run("with nothing to lose, uninstall doesn't ask", func(e *env) {
		atollctl(e, "uninstall").want(0, "--federation-name prod")
		e.wantNoInstall()
		atollctl(e, "uninstall").want(0, "has no Atoll")
	})
	e.run("the printed manifests apply, and init takes them over", func(e *env) {
		printed := atollctl(e, "init", "--image", noImage+":1", "-o", "yaml", "--kubeconfig", "/no/such/file").want(0)
		e.succeeds(e.kubectl(ap, printed.stdout, "apply", "-f", "-"))
		atollctl(e, "init", "--image", noImage+":2").want(0).wantNot("created", "warning", "keeping")
		e.wantEqual("the image", noImage+":2", deployment(e, "{MANAGER.image}"))
	})
}

func TestUninstallLeavesMembersAsTheyAre(t *testing.T) {
	e := newEnv(t)
	namespace, atollctl := e.secondHost()
	kubectl := func(args ...string) string {
		e.Helper()
		return e.kubectlIn(ap.Name, append([]string{"-n", namespace}, args...)...)
	}
	atollctl(e, "init", "--image", noImage).want(0)
	kubeconfig := e.kubeconfig(ap, func(_ *server, u *user) { *u = user{Token: e.accountToken(ap, namespace, controllerName)} })
	flags := []string{"--kubeconfig", e.writeFile("kubeconfig", kubeconfig, 0o600), "--namespace", namespace, "--federation-name=kept"}
	m := e.start(append(flags, "--deletion-delay=1h")...)
	member := e.newcomer(eu.Name)
	atollctl(e, "join", member, "--member-context", eu.Name).want(0, "is Ready")
	kubectl("create", "secret", "generic", "theirs")
	edge := e.registerPull(unique("edge"), "--context", ap.Name, "--atoll-namespace", namespace, "--member-context", us.Name)
	e.installAccount(us, edge)
	agent := e.launchAgent(us, edge.name, []string{edge.hostKubeconfig})
	e.expectRefusals()
	kubectl("wait", "member", edge.name, "--for=condition=Ready", "--timeout", waitLimit.String())

	var pulled []tenancy
	deliver := func(finalizers string) tenancy {
		name := unique("team")
		e.succeeds(e.kubectl(ap, fmt.Sprintf(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedNamespace, metadata: {name: %s, finalizers: [%s]},
			spec: {deletionPolicy: Delete, deselectPolicy: Delete, manifests: [%s, %s]}}`, name, finalizers, settings, denyAll), "create", "-f", "-"))
		kubectl("wait", "fedns", name, "--for=condition=Synced", "--timeout", waitLimit.String())
		pulled = append(pulled, e.moveIn(us, name))
		return e.moveIn(eu, name)
	}
	plain, held := deliver(""), deliver("example.com/theirs")
	kubectl("create", "namespace", plain.name)
	e.Cleanup(func() { e.dropNamespace(ap, plain.name) })
	e.succeeds(e.kubectl(ap, fmt.Sprintf(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedWorkload, metadata: {name: web, namespace: %s},
		spec: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}]}}`, plain.name), "create", "-f", "-"))
	kubectl("-n", plain.name, "wait", "fedwl", "web", "--for=condition=Synced", "--timeout", waitLimit.String())
	e.wantEqual("the workload's finalizers", "atoll.dev/cleanup", kubectl("-n", plain.name, "get", "fedwl", "web", "-o", "jsonpath={.metadata.finalizers[*]}"))
	release := []string{"patch", "fedns", held.name, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`}
	e.Cleanup(func() { _, _ = e.kubectl(ap, "", release...) }) // it is gone, unless the test has failed
	waiting := deliver("")
	kubectl("delete", "fedns", waiting.name, "--wait=false")
	m.awaitWaiting(1, 0)

	atollctl(e, "uninstall").want(1, "federatednamespaces: 3", "federatedworkloads: 1", "agents' credentials: 1", "--yes").wantNot(" deleted\n", "works", "announces")
	a := e.audit()
	atollctl(e, "uninstall", "--yes", "--timeout=500ms").want(1, held.name+" has the finalizer example.com/theirs", "kubectl delete clusterrole atoll-"+member)
	atollctl(e, "init", "--image", noImage).want(1, "is being deleted", "uninstall")
	// A controller that would delete at once finds no cause in what is half uninstalled.
	m.stop()
	m = e.start(append(flags, "--deletion-delay=0")...)
	e.settle(eu)
	m.stop()

	kubectl(release...)
	atollctl(e, "uninstall", "--yes").want(0, "--federation-name kept", "Secret "+namespace+"/"+member+" deleted", "unjoin "+edge.name)
	e.wantEqual("the Pull member's namespace", "", kubectl("get", "namespace", "atoll-member-"+edge.name, "--ignore-not-found", "-o", "name"))
	agent.awaitMetric(`atoll_agent_host_connected{host="1"}`, 0, 0)
	e.wantNoInstall()
	e.wantEqual("the Secrets", "secret/theirs", kubectl("get", "secrets", "-o", "name"))
	a.wantNoWrites(eu, us)
	e.wantFate(intact, plain, held, waiting)
	e.wantFate(intact, pulled...)
	e.object(eu, plain.name, "ConfigMap/web").get()
	e.object(us, plain.name, "ConfigMap/web").get()

	atollctl(e, "unjoin", member, "--member-context", eu.Name).want(0)
	e.wantEqual("the account", []string{}, e.accountParts(eu.Name, member))
}

func TestUninstallFindsTheNamespacesOfClustersThatAreGone(t *testing.T) {
	e := newEnv(t)
	_, atollctl := e.secondHost()
	orphan, alike := unique("edge"), unique("edge")
	for name, owners := range map[string]string{orphan: "{apiVersion: federation.atoll.dev/v1alpha1, kind: Cluster, name: " + orphan + ", uid: gone}", alike: ""} {
		e.succeeds(e.kubectl(ap, fmt.Sprintf(`{apiVersion: v1, kind: Namespace,
			metadata: {name: atoll-member-%s, labels: {atoll.dev/member: %[1]s}, ownerReferences: [%s]}}`, name, owners), "create", "-f", "-"))
	}
	e.Cleanup(func() { e.dropMemberNamespaces(ap) })

	atollctl(e, "uninstall", "--yes", "--timeout=1ms").want(1, "atoll-member-"+orphan, "safe to repeat").wantNot(alike)
	e.wantEqual("the phase of the one that no Cluster owned", "Active", string(e.namespace(ap, "atoll-member-"+alike).Status.Phase))
	phase := e.kubectlIn(ap.Name, "get", "namespace", "atoll-member-"+orphan, "--ignore-not-found", "-o", "jsonpath={.status.phase}")
	e.check(unless(phase != "Active", "the orphan was not deleted"))
}
