package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const accountKinds = "clusterroles,clusterrolebindings,serviceaccounts,secrets"

// kubectlIn runs kubectl in a context, and ends the test if it fails.
func (e *env) kubectlIn(context string, args ...string) string {
	e.Helper()
	output, err := e.kubectl(host, "", append([]string{"--context", context}, args...)...)
	e.check(err)
	return strings.TrimSpace(output)
}

// newcomer returns a name to join under, whose account in a context is removed when the test ends.
func (e *env) newcomer(context string) string {
	name := unique("new")
	e.Cleanup(func() {
		e.kubectlIn(context, "-n", "kube-system", "delete", accountKinds, "-l", "atoll.dev/joined-as="+name)
	})
	return name
}

// accountParts names what join has made in a context for a member.
func (e *env) accountParts(context, name string) []string {
	e.Helper()
	return strings.Fields(e.kubectlIn(context, "-n", "kube-system", "get", accountKinds, "-l", "atoll.dev/joined-as="+name, "-o", "name"))
}

func (e *env) awaitNoAccount(context, name string) {
	e.Helper()
	e.eventually("the account of "+name+" to go", func() error {
		parts := e.accountParts(context, name)
		return unless(len(parts) == 0, "there is still %v", parts)
	})
}

func (e *env) hostSecret(name string) *corev1.Secret {
	e.Helper()
	secret, err := host.Client.CoreV1().Secrets(systemNamespace).Get(e.ctx, name, metav1.GetOptions{})
	e.check(err)
	return secret
}

// storedUser returns the user in the kubeconfig that join has stored.
func (e *env) storedUser(name string) *user {
	e.Helper()
	config, err := clientcmd.Load(e.hostSecret(name).Data["kubeconfig"])
	e.check(err)
	return config.AuthInfos[name]
}

func (e *env) wantUnregistered(name string) {
	e.Helper()
	e.wantEqual("the host's objects", "", e.kubectlIn(host.Name, "-n", systemNamespace, "get", "members,secrets", name, "--ignore-not-found", "-o", "name"))
}

// administrator returns a token with all rights in a context, which a gateway can pass on.
func (e *env) administrator(context string) string {
	e.Helper()
	name := unique("admin")
	e.kubectlIn(context, "-n", "default", "create", "serviceaccount", name)
	e.kubectlIn(context, "create", "clusterrolebinding", name, "--clusterrole=cluster-admin", "--serviceaccount=default:"+name)
	e.Cleanup(func() { e.kubectlIn(context, "-n", "default", "delete", "serviceaccount,clusterrolebinding", name) })
	return e.kubectlIn(context, "-n", "default", "create", "token", name)
}

// fileThrough returns a kubeconfig file for the cluster behind g, which names its authority by a path.
func (e *env) fileThrough(g *gateway, edit func(*server, *user)) string {
	e.Helper()
	authority := e.writeFile("ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw}), 0o600)
	return e.writeFile("kubeconfig", e.kubeconfig(g.cluster, func(s *server, u *user) {
		*s, *u = server{Server: g.URL + gatewayPrefix, CertificateAuthority: authority}, user{}
		edit(s, u)
	}), 0o600)
}

func TestJoinAndUnjoin(t *testing.T) {
	e := newEnv(t)
	name := e.newcomer(eu.Name)
	join := []string{"join", name, "--member-context", eu.Name}
	var account, delivered string

	e.run("without a controller it joins, and says why the member isn't Ready", func(e *env) {
		e.atollctl(append(join, "--label", "env=prod", "--wait=false")...).want(0, "host: Cluster "+name+" created")
		e.atollctl(append(join, "--timeout=1ms")...).want(1, "has joined", "no controller-manager holds the lead").wantNot("created", "updated")
		account = e.hostSecret(name).Annotations["atoll.dev/account"]
	})
	e.run("workload rights go by what the controller has published", func(e *env) {
		for settings, want := range map[string]string{
			`{}`: "", // a release without workloads
			`{"workloadKinds":["Job.batch","Service"]}`: "jobs services",
		} {
			e.run(settings, func(e *env) {
				e.apply(host, fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease,
					metadata: {name: %s, namespace: %s, annotations: {atoll.dev/settings: '%s'}}}`, controllerName, systemNamespace, settings))
				printed := e.atollctl(append(join, "--print-rbac")...).want(0).stdout
				granted := slices.DeleteFunc([]string{"deployments", "jobs", "services"}, func(r string) bool { return !strings.Contains(printed, r) })
				e.wantEqual("the resources", want, strings.Join(granted, " "))
			})
		}
	})
	e.start("--federation-name=named", "--namespace-kinds=ConfigMap,NetworkPolicy,Service,Sprocket.example.com", "--workload-kinds=")

	e.run("a repeat finds the account, and fits its role to the kinds", func(e *env) {
		u := e.storedUser(name)
		e.atollctl(join...).want(0, "ClusterRole "+account+" updated", "serves no namespaced kind Sprocket.example.com", name+" is Ready").wantNot("created", u.Token)
		role := e.kubectlIn(eu.Name, "get", "clusterrole", account, "-o", "jsonpath={.rules}")
		if !strings.Contains(role, `"services"`) || strings.Contains(role, "escalate") || strings.Contains(role, "apps") || strings.Contains(role, "*") {
			e.Errorf("the role has the rules %s", role)
		}
		e.wantEqual("the pin", string(e.namespace(eu, "kube-system").UID), e.awaitMember(name, "Healthy").Spec.ClusterID)
		delivered = e.federated(e.furnished("Delete", "Delete"), 1)
	})
	e.run("labels are merged", func(e *env) {
		e.setMemberLabel("theirs", "yes", name)
		e.atollctl(append(join, "--label", "env=test,tier=1")...).want(0, "Cluster "+name+" updated")
		e.wantEqual("the labels", stringMap{"env": "test", "tier": "1", "theirs": "yes"}, e.awaitMember(name, "Healthy").Labels)
	})
	e.run("an address that the controller can't reach is explained, kept and dropped", func(e *env) {
		e.atollctl(append(join, "--member-endpoint", e.deadEndpoint(), "--wait=false")...).want(0)
		e.awaitMember(name, "Unreachable")
		e.atollctl(append(join, "--timeout=1ms")...).want(1, "Unreachable", "connection refused", "--member-endpoint")
		e.atollctl(append(join, "--member-endpoint=")...).want(0, "is Ready")
	})
	e.run("a deleted token is replaced by another", func(e *env) {
		before := e.storedUser(name)
		e.kubectlIn(eu.Name, "-n", "kube-system", "delete", "secrets", "-l", "atoll.dev/joined-as="+name)
		e.atollctl(join...).want(0, "host: Secret "+systemNamespace+"/"+name+" updated", "is Ready")
		if after := e.storedUser(name); after.Token == before.Token {
			e.Error("the revoked token is back")
		}
	})
	e.run("the account can remove no other role", func(e *env) {
		config, err := clientcmd.RESTConfigFromKubeConfig(e.hostSecret(name).Data["kubeconfig"])
		e.check(err)
		err = kubernetes.NewForConfigOrDie(config).RbacV1().ClusterRoles().Delete(e.ctx, "view", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsForbidden(err) {
			e.Errorf("got %v, want it forbidden", err)
		}
	})

	e.run("refusals come before any write", func(e *env) {
		second, handMade := e.newcomer(eu.Name), e.newcomer(us.Name)
		e.atollctl("join", second, "--member-context", eu.Name).want(1, "already the member "+name)
		e.atollctl("join", name, "--member-context", us.Name).want(1, "taken by another cluster", "unjoin "+name)
		e.atollctl("unjoin", name, "--member-context", us.Name).want(1, "nothing was changed")
		e.atollctl("join", handMade, "--member-context", us.Name, "--atoll-namespace=default").want(1, "namespace "+systemNamespace+", not default")
		e.atollctl("unjoin", name, "--atoll-namespace=default").want(1, "nothing was changed").wantNot("deleted")
		e.setSecret(handMade, secretData{"theirs": []byte("yes")})
		e.atollctl("join", handMade, "--member-context", us.Name).want(1, "Secret", "that join didn't make")
		e.deleteSecret(handMade)

		theirs := strings.Replace(account, name, handMade, 1)
		e.apply(us, fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: kube-system}}`, theirs))
		e.atollctl("join", handMade, "--member-context", us.Name).want(1, "ServiceAccount kube-system/"+theirs+" that join didn't make")
		e.atollctl("unjoin", handMade, "--member-context", us.Name).want(1, theirs+" stays").wantNot("deleted")
		if made := slices.Concat(e.accountParts(eu.Name, second), e.accountParts(us.Name, name), e.accountParts(us.Name, handMade)); len(made) > 0 {
			e.Errorf("the members got %v", made)
		}
	})

	e.run("an account that another Cluster uses stays", func(e *env) {
		e.register("copy", "", e.hostSecret(name).Data)
		e.patchMember("copy", `{"spec":{"accepted":false}}`)
		e.atollctl("unjoin", name).want(0, "stays, since the member copy uses it")
		e.atollctl("join", "copy", "--member-context", eu.Name).want(1, "Cluster copy that join didn't make")
		e.atollctl("unjoin", "copy").want(0, "Secret "+systemNamespace+"/copy stays")
		e.atollctl(join...).want(0, "ServiceAccount kube-system/"+account+" unchanged", "is Ready")
		e.awaitSource(delivered, "Synced", 1, 1)
	})
	e.run("the account removes itself, and what was delivered stays", func(e *env) {
		tenancy := e.moveIn(eu, delivered)
		e.atollctl("unjoin", name).want(0, "ClusterRole "+account+" deleted", "stay").wantNot("warning")
		e.wantUnregistered(name)
		e.awaitNoAccount(eu.Name, name)
		e.atollctl("unjoin", name).want(1, "there is no Cluster", "--ignore-not-found")
		e.atollctl("unjoin", name, "--ignore-not-found").want(0)
		e.wantFate(intact, tenancy)
	})
	e.run("a hung member is unjoined, and its account removed later", func(e *env) {
		e.atollctl(join...).want(0, "is Ready")
		e.run("hung", func(e *env) {
			e.hang(eu)
			type entry struct{ In, Kind, Name string }
			var got struct{ Removed, Left []entry }
			e.atollctl("unjoin", name, "--member-timeout=100ms", "-o", "json").want(0, account+" stays", "unjoin "+name+" --member-context").decode(&got)
			e.wantEqual("what was removed", []entry{{"host", "Cluster", name}, {"host", "Secret", name}}, got.Removed)
			e.wantEqual("what was left", []entry{{"member", "ClusterRole", account}}, got.Left)
			e.atollctl("unjoin", name, "--member-timeout=100ms", "--member-context", eu.Name).want(1, "can't be reached")
		})
		e.wantUnregistered(name)
		e.atollctl("unjoin", name, "--member-context", us.Name).want(1, "there is no account", "--ignore-not-found")
		e.atollctl("unjoin", name, "--member-context", eu.Name).want(0, "ClusterRole "+account+" deleted")
		e.wantEqual("what is left", []string{}, e.accountParts(eu.Name, name))
	})
}

func TestJoinTakesAnyKubeconfig(t *testing.T) {
	e := newEnv(t)
	token := e.administrator(us.Name)

	// The controller-manager starts while a join waits for it, as it does right after init.
	early := e.newcomer(us.Name)
	var output strings.Builder
	join := e.ctlCommand("join", early, "--member-context", us.Name)
	join.Stdout, join.Stderr = &output, &output
	e.check(join.Start())
	e.Cleanup(func() { _ = join.Process.Kill() }) // it has ended, unless the test has failed
	e.eventually("the Cluster", func() error { _, err := clusters.Get(e.ctx, early, metav1.GetOptions{}); return err })
	e.start("--namespace-kinds=ConfigMap,Service")
	if err := join.Wait(); err != nil || !strings.Contains(output.String(), e.hostSecret(early).Annotations["atoll.dev/account"]+" updated") {
		e.Errorf("join ended with %v, and is to fit the role to the kinds:\n%s", err, &output)
	}
	e.atollctl("unjoin", early).want(0)

	e.run("an exec plugin, a file path and a prefix; and a repeat writes nothing", func(e *env) {
		name, g := e.newcomer(us.Name), e.gateway(us)
		join := []string{"join", name, "--member-kubeconfig", e.fileThrough(g, execPlugin(e.tokenPlugin(token)))}
		e.atollctl(append(join, "--use-existing-credentials")...).want(1, "--allowed-exec-plugins")
		e.atollctl(join...).want(0, "is Ready")
		if u := e.storedUser(name); u.Exec != nil || u.Token == token {
			e.Error("the user's own credential was stored")
		}
		g.intercept(failing(func(r *http.Request) bool { return r.Method != http.MethodGet }))
		secret := e.hostSecret(name)
		e.atollctl(join...).want(0, "is Ready").wantNot("created", "updated")
		e.wantEqual("the Secret's version", secret.ResourceVersion, e.hostSecret(name).ResourceVersion)
		g.intercept(nil)

		// Unjoin would run the plugin and get an administrator's token, if it trusted the Secret.
		secret.Data["kubeconfig"] = e.kubeconfig(us, execPlugin(e.tokenPlugin(token)))
		e.succeeds(host.Client.CoreV1().Secrets(systemNamespace).Update(e.ctx, secret, metav1.UpdateOptions{}))
		e.atollctl("unjoin", name).want(0, "no longer holds the account's token", "stays in the member")
	})
	e.run("a gateway that accepts only its own tokens", func(e *env) {
		name, g := e.newcomer(us.Name), e.gateway(us)
		g.intercept(func(w http.ResponseWriter, r *http.Request) bool {
			refused := r.Header.Get("Authorization") != "Bearer the-gateways-own"
			if r.Header.Set("Authorization", "Bearer "+token); refused {
				w.WriteHeader(http.StatusUnauthorized)
			}
			return refused
		})
		file := e.fileThrough(g, func(_ *server, u *user) { u.TokenFile = e.writeFile("token", []byte("the-gateways-own\n"), 0o600) })
		e.atollctl("join", name, "--member-kubeconfig", file, "--timeout=500ms").want(1, "--use-existing-credentials", "unjoin "+name)
		e.wantUnregistered(name)
		e.atollctl("unjoin", name, "--member-kubeconfig", file).want(0, "deleted")
		e.atollctl("join", name, "--member-kubeconfig", file, "--use-existing-credentials").want(0, "is Ready").wantNot("member:", "warning")
		e.atollctl("unjoin", name).want(0).wantNot("member:", "warning")
		e.wantUnregistered(name)
	})
	e.run("an existing credential's missing rights are named", func(e *env) {
		name, limited := unique("new"), unique("limited")
		e.kubectlIn(us.Name, "-n", "default", "create", "serviceaccount", limited)
		e.kubectlIn(us.Name, "create", "clusterrolebinding", limited, "--clusterrole=system:kube-scheduler", "--serviceaccount=default:"+limited)
		e.Cleanup(func() { e.kubectlIn(us.Name, "-n", "default", "delete", "serviceaccount,clusterrolebinding", limited) })
		file := e.fileThrough(e.gateway(us), func(_ *server, u *user) { u.Token = e.kubectlIn(us.Name, "-n", "default", "create", "token", limited) })
		e.atollctl("join", name, "--member-kubeconfig", file).want(1, "takes an administrator")
		e.atollctl("join", name, "--member-kubeconfig", file, "--use-existing-credentials", "-o", "json").want(0, "lacks", "create namespaces").wantNot("get namespaces")
	})
	e.run("skipped verification gives way to the member's own authority, or is refused", func(e *env) {
		name := e.newcomer(us.Name)
		behind := e.fileThrough(e.gateway(us), func(s *server, u *user) { s.InsecureSkipTLSVerify, s.CertificateAuthority, u.Token = true, "", token })
		e.atollctl("join", name, "--member-kubeconfig", behind).want(1, "--allow-insecure-members")
		direct := e.kubeconfig(us, skipVerification, func(_ *server, u *user) { *u = user{Token: token} })
		e.atollctl("join", name, "--member-kubeconfig", e.writeFile("kubeconfig", direct, 0o600)).want(0, "is Ready")
		e.atollctl("unjoin", name).want(0).wantNot("warning")
	})
	e.run("the host is its own member, by way of manifests", func(e *env) {
		name := e.newcomer(host.Name)
		join := []string{"join", name, "--member-context", host.Name}
		rbac := e.atollctl(append(join, "--print-rbac")...).want(0, "kind: ClusterRoleBinding")
		e.wantEqual("the account", []string{}, e.accountParts(host.Name, name))
		e.succeeds(e.kubectl(host, rbac.stdout, "apply", "-f", "-"))

		printed := e.atollctl(append(join, "-o", "yaml")...).want(0, "holds a credential")
		e.wantUnregistered(name)
		e.succeeds(e.kubectl(host, printed.stdout, "apply", "-f", "-"))
		e.atollctl(join...).want(0, "is Ready").wantNot("created", "updated")
		e.atollctl("unjoin", name).want(0)
		e.awaitNoAccount(host.Name, name)
	})
	e.run("manifests need no Atoll on the host", func(e *env) {
		e.atollctl("--context", ap.Name, "join", e.newcomer(us.Name), "--member-context", us.Name, "-o", "json").want(0, `"kind": "Cluster"`)
	})
}
