package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// startOn installs Atoll in a spare cluster, and runs its controller-manager for the federation of the fleet's host.
func (e *env) startOn(h *testbed.Cluster, flags ...string) *manager {
	e.Helper()
	return e.startAlone(append(flags, e.installOn(h)...)...)
}

// installOn returns the flags of a controller-manager for the installation.
func (e *env) installOn(h *testbed.Cluster) []string {
	e.Helper()
	e.atollctl("init", "--context", h.Name, "--image", placeholderImage, "--federation-name", federation).want(0)
	e.succeeds(e.kubectl(h, "", "--namespace", systemNamespace, "scale", "deployment", controllerName, "--replicas=0"))
	kubeconfig := e.writeFile("kubeconfig", e.kubeconfigWith(h, e.accountToken(h, systemNamespace, controllerName)), 0o600)
	return []string{"--kubeconfig", kubeconfig, "--federation-name", federation}
}

// The preferred host is a spare cluster, which the test may kill. The fleet's host is the standby.
func TestStandbyHost(t *testing.T) {
	e := newEnv(t)
	first := e.spareMember()
	onFirst := e.atollAPI(first.Config)
	e.startOn(first, noDelay)
	standby := e.startAlone(noDelay)
	preferred := e.registerPull(eu.Name, "--member-context", eu.Name, "--context", first.Name)
	second := e.registerPull(eu.Name, "--member-context", eu.Name)
	e.installAccount(eu, preferred)
	agent := e.launchAgent(eu, eu.Name, []string{preferred.hostKubeconfig, second.hostKubeconfig})

	furnished := e.furnished(v1alpha1.DeletionPolicyDelete, v1alpha1.DeletionPolicyDelete)
	federateOnFirst := func(e *env, name string, s spec) {
		e.Helper()
		source := &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s}
		e.succeeds(onFirst.FederatedNamespaces().Create(e.ctx, source, metav1.CreateOptions{}))
		e.awaitWork(first, eu.Name, name, inSync)
	}
	awaitFirstElected := func(e *env) {
		e.Helper()
		e.awaitConditionOn(onFirst.Clusters(), eu.Name, "ImportsResources", "True/ElectedLeader")
		e.wantEqual("status.standby", true, e.awaitCondition(eu.Name, "ImportsResources", "False/NotElectedLeader").Status.Standby)
	}
	awaitFirstElected(e)

	// The standby lists all of one namespace, half of another, and nothing of a third.
	shared, half, unlisted, dropped := unique("shared"), unique("half"), unique("unlisted"), unique("dropped")
	var tenants []tenancy
	for _, name := range []string{shared, half, unlisted, dropped} {
		federateOnFirst(e, name, furnished)
		tenants = append(tenants, e.moveIn(eu, name))
	}
	whole := e.audit()
	wantSameObjects := func(e *env) {
		e.Helper()
		whole.wantNoDeletes(eu)
		for _, tenant := range tenants {
			now := e.versionsIn(tenant)
			for key, was := range tenant.versions {
				if uid, _, _ := strings.Cut(was, "@"); !strings.HasPrefix(now[key], uid+"@") {
					e.Errorf("%s of %s was %s, and is %q", key, tenant.name, was, now[key])
				}
			}
		}
	}

	e.run("a standby keeps its Works current and orders no removal", func(e *env) {
		for _, name := range []string{shared, half, dropped} {
			e.federate(name, furnished)
			e.awaitSource(name, "NotElectedLeader", 0, 1)
		}
		e.setManifests(half, settings)
		e.awaitWork(host, eu.Name, half, func(w *v1alpha1.Work) bool { return !strings.Contains(e.inJSON(w.Spec), "NetworkPolicy") })
		e.requestDeletion(dropped)
		e.awaitFinalized(dropped)
		e.object(host, v1alpha1.MemberNamespace(eu.Name), "Work/"+workOf(dropped)).awaitGone()
		e.wantFate(intact, tenants...)
	})

	// From here to the kill, the agent reaches the first host through a gateway.
	g := e.gateway(first)
	e.run("two failed beats cause no switch", func(e *env) {
		e.replaceFile(preferred.hostKubeconfig, e.hostKubeconfig(first, eu.Name, g.route))
		agent.awaitLog("Using the changed")
		var a *audit
		// A beat that a busy machine delays is a third failure, and then the attempt shows nothing.
		e.eventually("exactly two failed beats", func() error {
			agent.awaitMore(agentBeats("1", "ok"), 1)
			awaitFirstElected(e)
			failedBefore := agent.mustMetric(agentBeats("1", "failed"))
			a = e.audit()
			var beats atomic.Int32
			g.intercept(func(w http.ResponseWriter, r *http.Request) bool {
				fails := r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/leases/") && beats.Add(1) <= 2
				return failing(func(*http.Request) bool { return fails })(w, r)
			})
			e.eventually("a beat after the two", func() error { return unless(beats.Load() > 3, "there were %d", beats.Load()) })
			failed := agent.mustMetric(agentBeats("1", "failed")) - failedBefore
			return unless(failed == 2, "there were %v", failed)
		})
		e.wantEqual("changes of the announce on the standby", 0, len(a.requests(host, func(r localfleet.Request) bool {
			return r.IsWrite() && r.Resource == "memberclusterannounces"
		})))
		a.wantNoWrites(eu)
	})

	e.replaceFile(preferred.hostKubeconfig, e.hostKubeconfig(first, eu.Name))
	e.expectRefusals()
	e.check(first.Kill())
	e.run("the first is killed", func(e *env) {
		e.wantEqual("status.standby", false, e.awaitCondition(eu.Name, "ImportsResources", "True/ElectedLeader").Status.Standby)
		e.awaitSource(half, "Synced", 1, 1)
		e.patchSource(shared, `{"spec":{"labels":{"from":"standby"}}}`)
		e.awaitLabels(eu, shared, stringMap{"from": "standby"})
		e.federated(spec{}, 1)
		agent.awaitMore(agentBeats("2", "ok"), 1)
		for position, want := range []float64{0, 1} {
			agent.awaitMetric(fmt.Sprintf(`atoll_agent_host_elected{host="%d"}`, position+1), want, want)
		}
		wantSameObjects(e)
	})

	e.restart(first)
	e.run("the first returns", func(e *env) {
		federateOnFirst(e, unique("team"), spec{})
		awaitFirstElected(e)
		e.awaitLabels(eu, shared, nil)
		e.awaitSource(shared, "NotElectedLeader", 0, 1)
		wantSameObjects(e)
	})

	standby.stop()
	e.run("a host of another federation is never elected", func(e *env) {
		e.startAlone(noDelay, "--federation-name=another")
		name := unique("foreign")
		e.federate(name, spec{})
		e.awaitWork(host, eu.Name, name, nil)
		e.awaitCondition(eu.Name, "ImportsResources", "False/NotElectedLeader", "another")
		a := e.audit()
		e.check(first.Kill())
		agent.awaitMore(agentBeats("1", "failed"), 4)
		e.wantEqual("elected", 0.0, agent.mustMetric(`atoll_agent_host_elected{host="2"}`))
		a.wantNoWrites(eu)
	})
}
