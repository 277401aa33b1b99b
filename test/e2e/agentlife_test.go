package e2e

import (
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// alone lets an agent follow a killed one at once.
const alone = "--leader-elect=false"

// slowDown gives a Ready member a lease that never runs out, so that not even a stalled machine changes its status.
func (e *env) slowDown(name string) {
	e.Helper()
	e.patchMember(name, `{"spec":{"leaseDurationSeconds":3600}}`)
	e.awaitLease(name, 3600)
	e.awaitMember(name, "Healthy")
}

// replaceFile swaps a file's content at a stroke, as the kubelet does for a mounted Secret.
func (e *env) replaceFile(path, with string) {
	e.Helper()
	e.check(os.Rename(with, path))
}

// agentBeats is the series in which an agent counts its beats to the host at a position, with a result.
func agentBeats(position, result string) string {
	return `atoll_agent_heartbeats_total{host="` + position + `",result="` + result + `"}`
}

// awaitMore waits for a counter to grow by at least n.
func (p *process) awaitMore(series string, n float64) {
	p.e.Helper()
	p.awaitMetric(series, p.mustMetric(series)+n, math.Inf(1))
}

func TestAgentSaysWhatIsWrong(t *testing.T) {
	e := newEnv(t)
	const token = "never-to-be-printed"
	own := "--kubeconfig=" + e.writeFile("own", e.kubeconfig(eu), 0o600)
	file := func(content string) string { return e.writeFile("host", []byte(content), 0o600) }
	good := file(string(e.kubeconfigWith(host, token, func(s *server, _ *user) { s.Server = e.deadEndpoint() })))
	missing, empty := filepath.Join(e.TempDir(), "missing"), file("")
	broken := file("users:\n- user: {token: " + token + "\n")
	mistyped := file("apiVersion: v1\nkind: Config\nusers: " + token + "\n")
	hosts := func(paths ...string) (flags []string) {
		for _, path := range paths {
			flags = append(flags, "--host-kubeconfig", path)
		}
		return append(flags, "--cluster-name=eu")
	}
	launch := func(e *env, flags []string) *process {
		return e.launchProgram("the agent", agentBinary, []string{own, alone}, flags)
	}

	running := launch(e, hosts(good))
	e.run("it is live and ready while no host answers", func(e *env) {
		running.awaitLog("Serving /healthz")
		for _, path := range []string{"/healthz", "/readyz"} {
			e.eventually(path, func() error { _, err := running.get(path); return err })
		}
		running.awaitMetric(agentBeats("1", "failed"), 1, math.Inf(1))
		for _, series := range []string{agentBeats("1", "ok"), `atoll_agent_host_connected{host="1"}`, `atoll_agent_host_elected{host="1"}`} {
			e.wantEqual(series, 0.0, running.mustMetric(series))
		}
		running.awaitLog("connection refused")
		if _, err := running.get("/debug/pprof/"); err == nil {
			e.Error("profiles are served without --profiling")
		}
	})
	for _, c := range []struct {
		name     string
		flags    []string
		code     int
		mentions []string
	}{
		{"no flags", nil, 2, []string{"--cluster-name", "--host-kubeconfig"}},
		{"wrong flags", append(hosts(good), "--cluster-name=Not A Name", "--member-workers=0"), 2, []string{"--cluster-name", "--member-workers"}},
		{"nine hosts", hosts(good, good, good, good, good, good, good, good, good), 2, []string{"--host-kubeconfig", "8"}},
		{"a missing file", hosts(good, missing), 1, []string{missing, "no such file"}},
		{"an empty file", hosts(empty), 1, []string{empty, "no current context"}},
		{"broken YAML", hosts(broken), 1, []string{broken, "not a kubeconfig"}},
		{"no kubeconfig", hosts(mistyped), 1, []string{mistyped, "not a kubeconfig"}},
		{"no such context", append(hosts(good), "--context=nowhere"), 1, []string{"nowhere"}},
		{"address in use", append(hosts(good), "--http-address", running.address), 1, []string{"--http-address"}},
	} {
		e.run(c.name, func(e *env) {
			p := launch(e, c.flags)
			p.wantExit(c.code, c.mentions...)
			if strings.Contains(p.Log(), token) {
				e.Error("the credential is in the log")
			}
		})
	}
	running.stop()
}

func TestAgentIsQuiet(t *testing.T) {
	e := newEnv(t)
	m := e.startAlone()
	agent := e.joinPull(eu, alone)
	s := e.furnished(v1alpha1.DeletionPolicyDelete, v1alpha1.DeletionPolicyDelete)
	s.Copies = []v1alpha1.Copy{e.setOrigin(e.originNamespace(), "regcred", secretData{"token": []byte("x")})}
	e.federated(s, 1)

	e.run("a heartbeat is one request", func(e *env) {
		beats := agentBeats("1", "ok")
		agent.awaitMore(beats, 1)
		counted := func() int { return int(agent.mustMetric(beats) + agent.mustMetric(agentBeats("1", "failed"))) }
		before, a := counted(), e.audit()
		agent.awaitMore(beats, 3)
		requests := a.requests(host, func(r localfleet.Request) bool {
			// The agent watches anew after a beat that a busy machine has delayed.
			return strings.HasSuffix(r.User, ":"+v1alpha1.AgentAccount) && r.Verb != "watch"
		})
		// One beat may be under way at either end.
		if most := counted() - before + 1; len(requests) < 2 || len(requests) > most {
			e.Errorf("%d beats at most took %d requests", most, len(requests))
		}
		for _, r := range requests {
			e.wantEqual("a request of the agent", "patch leases", r.Verb+" "+r.Resource)
		}
	})
	e.run("metrics", func(*env) {
		many := math.Inf(1)
		for series, want := range map[string][2]float64{
			`atoll_leader`:                                             {1, 1},
			`atoll_agent_host_connected{host="1"}`:                     {1, 1},
			`atoll_agent_host_elected{host="1"}`:                       {1, 1},
			`atoll_member_probe_duration_seconds_count{member="eu"}`:   {2, many},
			`atoll_lane_queue_depth{member="eu"}`:                      {0, 0},
			`atoll_delivery_writes_total{action="create",member="eu"}`: {4, 4},
		} {
			agent.awaitMetric(series, want[0], want[1])
		}
		m.awaitMetric(heartbeatsOf(eu.Name), 3, many)
		m.awaitMetric(`atoll_work_writes_total{member="eu"}`, 2, 2)
		m.awaitMetric(`atoll_delivery_duration_seconds_count{member="eu"}`, 1, many)
	})

	e.slowDown(eu.Name)
	e.settle(eu)
	quiet := func(name string, act func()) {
		e.run(name, func(e *env) {
			a := e.audit()
			act()
			agent.awaitMetric(`atoll_agent_host_elected{host="1"}`, 1, 1)
			e.settle(eu)
			a.wantNoWrites()
		})
	}
	quiet("after the agent's restart", func() {
		agent.stop()
		agent = e.relaunch(agent, alone)
	})
	quiet("after the controller-manager's restart", func() {
		m.stop()
		m = e.startAlone()
	})
}

func TestAgentReplicas(t *testing.T) {
	e := newEnv(t)
	e.startAlone()
	// The leader holds its Lease however busy the machine is, until the test takes it away.
	flags := []string{"--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30m", "--leader-elect-retry-period=200ms"}
	first := e.joinPull(eu, flags...)
	second := e.relaunch(first, flags...)
	tenant, a := e.moveIn(eu, e.createdIn(eu.Name)), e.audit()
	e.eventually("the second to be ready", func() error { _, err := second.get("/readyz"); return err })
	e.wantEqual("atoll_leader of each", []float64{1, 0}, []float64{first.mustMetric("atoll_leader"), second.mustMetric("atoll_leader")})
	if beats, _ := second.metric(agentBeats("1", "ok")); beats > 0 {
		t.Error("the second beats too")
	}

	first.stop()
	second.awaitMetric("atoll_leader", 1, 1)
	third := e.relaunch(first, flags...)
	third.awaitLog("Attempting to acquire")
	second.Kill()
	name := unique("team")
	e.federate(name, spec{})
	e.object(eu, metav1.NamespaceSystem, "Lease/"+agentName(eu.Name)).patch(`{"spec":{"leaseDurationSeconds":1}}`)
	e.awaitSource(name, "Synced", 1, 1)
	third.awaitMetric("atoll_leader", 1, 1)
	a.wantNoDeletes(eu)
	e.wantFate(intact, tenant)
}

func TestAgentWeathersTrouble(t *testing.T) {
	e := newEnv(t)
	e.startAlone(noDelay)
	r := e.registerPull(eu.Name, "--member-context", eu.Name, secondLease)
	e.installAccount(eu, r)
	toHost, toOwn := e.gateway(host), e.gateway(eu)
	credential := e.hostKubeconfig(host, eu.Name, toHost.route)
	agent := e.launchAgent(eu, eu.Name, []string{credential}, alone, e.asAgent(eu, eu.Name, toOwn.route))
	agent.expectRefusals()
	e.awaitMember(eu.Name, "Healthy")
	tenant, whole := e.moveIn(eu, e.createdIn(eu.Name)), e.audit()

	e.run("its own API server fails", func(e *env) {
		toOwn.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "[+]ping ok\n[-]etcd failed: reason withheld\nhealthz check failed", http.StatusInternalServerError)
			return true
		})
		e.awaitMember(eu.Name, "Unhealthy", "etcd failed")
		toOwn.intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
		e.awaitMember(eu.Name, "Unreachable")
		e.awaitCondition(eu.Name, "Connected", "True/Connected")
		e.succeeds(agent.get("/healthz"))
		name := unique("team")
		e.federate(name, spec{})
		e.awaitSource(name, "ClusterNotReady", 0, 1)

		toOwn.intercept(nil)
		e.awaitMember(eu.Name, "Healthy")
		e.awaitSource(name, "Synced", 1, 1)
	})

	e.run("its credential is replaced on disk", func(e *env) {
		old, err := clientcmd.BuildConfigFromFlags("", credential)
		e.check(err)
		toHost.intercept(func(w http.ResponseWriter, r *http.Request) bool {
			revoked := strings.HasSuffix(r.Header.Get("Authorization"), old.BearerToken)
			if revoked {
				http.Error(w, "Unauthorized", http.StatusUnauthorized)
			}
			return revoked
		})
		toHost.CloseClientConnections()
		agent.awaitMetric(`atoll_agent_host_connected{host="1"}`, 0, 0)
		e.replaceFile(credential, e.writeFile("half-written", []byte("clusters: ["), 0o600))
		agent.awaitLog("Going on with the last good")
		e.replaceFile(credential, e.hostKubeconfig(host, eu.Name, toHost.route))
		e.createdIn(eu.Name)
		if strings.Contains(agent.Log(), old.BearerToken) {
			e.Error("the credential is in the log")
		}
	})

	e.run("it repairs nothing while it is suspended", func(e *env) {
		config := e.object(eu, e.createdIn(eu.Name), "ConfigMap/settings")
		e.patchMember(eu.Name, `{"spec":{"accepted":false}}`)
		e.awaitMember(eu.Name, "NotAccepted")
		agent.awaitMetric(`atoll_agent_host_elected{host="1"}`, 0, 0)
		agent.awaitMore(agentBeats("1", "failed"), 1)
		a := e.audit()
		config.patch(`{"data":{"level":"drifted"}}`)
		agent.awaitMore(agentBeats("1", "failed"), 2)
		a.wantNoWrites(eu)

		e.patchMember(eu.Name, `{"spec":{"accepted":true}}`)
		config.await("data.level", "info")
		e.awaitMember(eu.Name, "Healthy")
	})

	e.run("another cluster takes its name", func(e *env) {
		// The manifests are for eu, and leave out a namespace that it has.
		e.succeeds(us.Client.CoreV1().Namespaces().Apply(e.ctx, corev1apply.Namespace(systemNamespace), metav1.ApplyOptions{FieldManager: "e2e"}))
		e.installAccount(us, r)
		a := e.audit()
		impostor := e.launchAgent(us, eu.Name, []string{r.hostKubeconfig}, alone)
		impostor.awaitLog("is taken")
		e.createdIn(eu.Name)

		// For the real one, this is also an absence of many lease periods.
		agent.stop()
		e.awaitMember(eu.Name, "IdentityMismatch", e.idOf(us))
		name := unique("team")
		e.federate(name, spec{})
		e.awaitSource(name, "ClusterNotReady", 0, 1)
		impostor.stop()
		a.wantNoWrites(us)

		e.relaunch(agent, alone)
		e.awaitSource(name, "Synced", 1, 1)
		e.awaitMember(eu.Name, "Healthy")
	})
	whole.wantNoDeletes(eu)
	e.wantFate(intact, tenant)
}

func TestEmptyHostDeletesNothing(t *testing.T) {
	e := newEnv(t)
	m := e.startAlone(noDelay)
	agent := e.joinPull(eu, alone)
	agent.expectRefusals()
	tenant, a := e.moveIn(eu, e.createdIn(eu.Name)), e.audit()

	// The running agent sees its Works vanish, and is then given the same host with no past.
	m.stop()
	e.emptyHost()
	e.dropMemberNamespaces(host)
	e.startAlone(noDelay)
	e.replaceFile(agent.hostKubeconfigs[0], e.registerPull(eu.Name, "--member-context", eu.Name).hostKubeconfig)
	e.createdIn(eu.Name)

	agent.stop()
	e.relaunch(agent, alone)
	e.createdIn(eu.Name)
	e.awaitProbes(eu, 5)
	a.wantNoDeletes(eu)
	e.wantFate(intact, tenant)
}
