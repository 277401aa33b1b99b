package e2e

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

const agentKinds = "deployments,secrets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings"

// site is a cluster that joins as a Pull member, under a name of its own.
type site struct {
	*testbed.Cluster
	name string
}

// newSite removes the agent when the test ends, by the command that unjoin advises.
func (e *env) newSite(c *testbed.Cluster) site {
	s := site{c, unique("edge")}
	e.Cleanup(func() { e.kubectlIn(c.Name, "delete", agentKinds, "-A", "-l", s.selector()) })
	return s
}

func (s site) selector() string {
	return "app.kubernetes.io/component=member-agent,atoll.dev/joined-as=" + s.name
}

func (e *env) joinSite(s site, flags ...string) outcome {
	e.Helper()
	return e.atollctl(append([]string{"join", s.name, "--mode", "pull"}, flags...)...)
}

// agentParts has a UID for each object that join has made or printed.
func (e *env) agentParts(s site) []string {
	e.Helper()
	return strings.Fields(e.kubectlIn(s.Name, "get", agentKinds, "-A", "-l", s.selector(), "-o", "jsonpath={.items[*].metadata.uid}"))
}

// mountedHosts returns the image of the agent's Deployment, and the kubeconfigs that its flags would find, in order.
func (e *env) mountedHosts(s site) (image string, kubeconfigs []string) {
	e.Helper()
	deployment, err := s.Client.AppsV1().Deployments(systemNamespace).Get(e.ctx, agentName(s.name), metav1.GetOptions{})
	e.check(err)
	pod, files := deployment.Spec.Template.Spec, stringMap{}
	for _, source := range pod.Volumes[0].Projected.Sources {
		secret, err := s.Client.CoreV1().Secrets(systemNamespace).Get(e.ctx, source.Secret.Name, metav1.GetOptions{})
		e.check(err)
		item := source.Secret.Items[0]
		files[pod.Containers[0].VolumeMounts[0].MountPath+"/"+item.Path] = string(secret.Data[item.Key])
	}
	for _, arg := range pod.Containers[0].Args {
		if path, is := strings.CutPrefix(arg, "--host-kubeconfig="); is {
			kubeconfigs = append(kubeconfigs, files[path])
		}
	}
	return pod.Containers[0].Image, kubeconfigs
}

// actAsHost lets the one host stand for another: join takes a host's ID from its mark on the Cluster.
func (e *env) actAsHost(s site, id string) {
	e.Helper()
	e.patchMember(s.name, `{"metadata":{"annotations":{"atoll.dev/joined-to":"`+id+`","atoll.dev/join-flags":null}}}`)
}

func (e *env) configOf(kubeconfig string) *rest.Config {
	e.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	e.check(err)
	return config
}

// wantAgentOf fails unless a credential reaches the host, as the agent of s and with nothing of the user's.
func (e *env) wantAgentOf(s site, config *rest.Config) {
	e.Helper()
	e.succeeds(kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(v1alpha1.MemberNamespace(s.name)).List(e.ctx, metav1.ListOptions{}))
	if config.BearerToken == host.Config.BearerToken || len(config.KeyData) > 0 {
		e.Error("the agent has the user's credential")
	}
}

func TestJoinPull(t *testing.T) {
	e := newEnv(t)
	edge := e.newSite(eu)
	e.joinSite(edge, "--member-context", eu.Name, "--timeout=1ms").want(1, "no controller-manager holds the lead").wantNot("created")
	e.start("--federation-name=named")
	e.run("through a context", func(e *env) { e.testInstalledAgent(edge) })
	e.run("for a site that can't be reached", func(e *env) { e.testPrintedAgent(e.newSite(us)) })
	e.run("for an agent that is run by hand", func(e *env) { e.testSavedCredential(e.newSite(ap)) })
}

func TestAgentReachesItsHostThroughAProxy(t *testing.T) {
	e := newEnv(t)
	e.start()
	proxyURL, _ := e.tunnelTo(host)
	// Nothing listens on this address, so only the proxy leads to the host.
	endpoint := e.deadEndpoint()

	e.run("from the flag, which a repeat keeps", func(e *env) {
		e.registerPull(eu.Name, "--member-context", eu.Name, "--host-endpoint", endpoint, "--host-proxy-url", proxyURL)
		repeated := e.registerPull(eu.Name, "--member-context", eu.Name)
		e.installAccount(eu, repeated)
		e.launchAgent(eu, eu.Name, []string{repeated.hostKubeconfig}, alone)
		e.awaitMember(eu.Name, "Healthy")
		e.createdIn(eu.Name)
	})
	e.run("never from the user's kubeconfig", func(e *env) {
		config, err := clientcmd.LoadFromFile(fleet.Kubeconfig)
		e.check(err)
		cluster := config.Clusters[config.Contexts[host.Name].Cluster]
		cluster.Server, cluster.ProxyURL = endpoint, proxyURL
		data, err := clientcmd.Write(*config)
		e.check(err)
		flags := []string{"--member-context", us.Name, "--kubeconfig", e.writeFile("kubeconfig", data, 0o600)}
		flags = append(flags, "-o", "yaml")
		e.joinSite(site{us, us.Name}, flags...).want(0, "which the agent doesn't get", "--host-proxy-url")
		e.joinSite(site{us, us.Name}, append(flags, "--host-proxy-url", proxyURL)...).
			want(0, "connect to "+proxyURL+", which in a pod is the pod itself").wantNot("doesn't get")
	})
}

func (e *env) testInstalledAgent(s site) {
	join := func(flags ...string) outcome {
		e.Helper()
		return e.joinSite(s, append(flags, "--member-context", s.Name)...)
	}
	join("--label=env=prod", "--lease-duration=2s").want(0, "Deployment "+systemNamespace+"/"+agentName(s.name)+" created", "in a pod is the pod itself")
	installed, first := e.mountedHosts(s)
	e.wantEqual("the image", placeholderImage, installed)
	e.wantAgentOf(s, e.configOf(first[0]))
	a := e.launchAgent(s.Cluster, s.name, []string{e.writeFile("host", []byte(first[0]), 0o600)})
	join("--wait").want(0, s.name+" is Ready").wantNot("created", "updated", e.configOf(first[0]).BearerToken)
	delivered := e.namespace(s.Cluster, e.federated(e.furnished("Delete", "Delete"), 1))

	// A repeat changes what it is told to, and keeps that.
	join("--image=mirror.invalid/atoll:v2").want(0, "Deployment "+systemNamespace+"/"+agentName(s.name)+" updated")
	join().want(0).wantNot("created", "updated")
	cluster := e.awaitMember(s.name, "Healthy")
	e.wantEqual("the Cluster", []any{stringMap{"env": "prod"}, int32(2), string(e.namespace(s.Cluster, "kube-system").UID)},
		[]any{cluster.Labels, *cluster.Spec.LeaseDurationSeconds, cluster.Spec.ClusterID})
	e.atollctl("join", s.name, "--member-context", s.Name).want(1, "is a Pull member", "--mode pull")
	e.joinSite(s, "--member-context", us.Name).want(1, "taken by another cluster")
	a.stop()

	e.actAsHost(s, "second")
	rename := func(federation string) {
		e.kubectlIn(s.Name, "-n", systemNamespace, "annotate", "--overwrite", "secret", agentName(s.name)+"-host-1", "atoll.dev/federation-name="+federation)
	}
	rename("other")
	join().want(1, "--federation-name other").wantNot("created", "updated")
	rename("named")
	join().want(0, "standby", "position 2")
	installed, both := e.mountedHosts(s)
	if installed != "mirror.invalid/atoll:v2" || len(both) != 2 || both[0] != first[0] || both[1] == first[0] {
		e.Fatalf("after the standby, the agent has the image %s and %d hosts, or they are out of order", installed, len(both))
	}

	e.atollctl("unjoin", s.name, "--member-context", s.Name).want(0, "Cluster "+s.name+" deleted", "the agent has another host")
	if _, left := e.mountedHosts(s); !slices.Equal(left, first) {
		e.Errorf("the agent has %d hosts, and not just the first", len(left))
	}
	e.atollctl("unjoin", s.name, "--member-context", s.Name).want(0, "Lease kube-system/"+agentName(s.name)+" deleted")
	e.wantEqual("the agent's objects", []string{}, e.agentParts(s))
	e.wantEqual("the agent's namespace", (*metav1.Time)(nil), e.namespace(s.Cluster, systemNamespace).DeletionTimestamp)
	e.wantUntouched(s.Cluster, delivered)
}

func (e *env) testPrintedAgent(s site) {
	apply := func(o outcome) error {
		_, err := e.kubectl(s.Cluster, o.stdout, "apply", "-f", "-")
		return err
	}
	printed := e.joinSite(s, "-o", "yaml").want(0, "is not pinned", "host 1 of 1")
	e.wantEqual("the agent's objects", []string{}, e.agentParts(s))
	e.check(apply(printed))
	_, first := e.mountedHosts(s)
	e.wantAgentOf(s, e.configOf(first[0]))

	e.actAsHost(s, "second")
	if err := apply(e.joinSite(s, "-o", "yaml").want(0)); err == nil || !strings.Contains(err.Error(), "immutable") {
		e.Error("a second host's Secret was not refused in the first one's place")
	}
	e.check(apply(e.joinSite(s, "-o", "json", "--host-position=2", "--cluster-id", string(e.namespace(s.Cluster, "kube-system").UID)).want(0).wantNot("not pinned")))
	if _, both := e.mountedHosts(s); len(both) != 2 || both[0] != first[0] || both[1] == first[0] {
		e.Errorf("the agent has %d hosts, or they are out of order", len(both))
	}
	e.joinSite(s, "-o", "yaml").want(0, "host 2 of 2").wantNot("created", "updated")

	parts := e.agentParts(s)
	var result struct{ Removed, Left []struct{ Kind string } }
	e.atollctl("unjoin", s.name, "-o", "json").want(0).decode(&result)
	e.wantEqual("what was removed and left", []struct{ Kind string }{{"Cluster"}, {"Deployment"}}, append(result.Removed, result.Left...))
	e.wantEqual("the agent's objects", parts, e.agentParts(s))
}

func (e *env) testSavedCredential(s site) {
	path := filepath.Join(e.TempDir(), "host.kubeconfig")
	save := func(flags ...string) *rest.Config {
		e.Helper()
		e.joinSite(s, append(flags, "--write-host-kubeconfig", path)...).want(0).wantNot("warning")
		saved, err := os.ReadFile(path)
		e.check(err)
		return e.configOf(string(saved))
	}
	users := e.writeFile("config", e.kubeconfig(host), 0o600)
	e.joinSite(s, "--write-host-kubeconfig", users).want(1, "holds something else")
	e.wantUnregistered(s.name)

	old := save()
	e.kubectlIn(host.Name, "-n", v1alpha1.MemberNamespace(s.name), "delete", "secrets", "-l", "atoll.dev/joined-as")
	rotated := save()
	if e.wantAgentOf(s, rotated); rotated.BearerToken == old.BearerToken {
		e.Error("the revoked token is back")
	}

	// A forwarder shows the host's own certificate, under a name that is not in it.
	forwarded := save("--host-endpoint=https://forwarder.invalid:6443")
	e.wantEqual("the address", "https://forwarder.invalid:6443", forwarded.Host)
	e.wantEqual("the name to verify", "127.0.0.1", forwarded.ServerName)
	g := e.gateway(host)
	save("--host-endpoint", g.URL+gatewayPrefix, "--host-ca-file", e.writeFile("ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw}), 0o600))
	kept := save()
	e.wantEqual("the kept address", g.URL+gatewayPrefix, kept.Host)
	e.wantAgentOf(s, kept)

	// The rights that such an agent was given stay, and so does an object that is somebody else's.
	e.succeeds(e.kubectl(s.Cluster, e.joinSite(s, "--print-rbac").want(0).stdout, "apply", "-f", "-"))
	parts := e.agentParts(s)
	e.apply(s.Cluster, `{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"`+systemNamespace+`","name":"`+agentName(s.name)+`-host-1"}}`)
	e.joinSite(s, "--member-context", s.Name).want(1, "that join didn't make").wantNot("created", "updated")
	e.atollctl("unjoin", s.name, "--member-context", s.Name).want(0, "run by hand", s.selector()).wantNot("member: Secret")
	e.wantEqual("the agent's objects", parts, e.agentParts(s))
}
