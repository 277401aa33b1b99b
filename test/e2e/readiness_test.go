package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// longLease keeps a leader in its role throughout a fault.
var longLease = []string{"--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30m"}

// readinessFault is a reason for replicas not to be ready.
type readinessFault struct {
	name       string
	begin, end func()
	// cause is what /readyz must say meanwhile.
	cause string
}

func (p *process) awaitReady() {
	p.e.Helper()
	p.e.eventually(p.title+" to be ready", func() error {
		_, err := p.get("/readyz")
		return err
	})
}

// wantReadinessToFollow checks that a leader and a standby report each fault, stay live, and recover after it.
func (e *env) wantReadinessToFollow(leader, standby *process, faults ...readinessFault) {
	e.Helper()
	replicas := []*process{leader, standby}
	for _, p := range replicas {
		p.awaitReady()
	}
	for _, fault := range faults {
		e.Log("Fault:", fault.name)
		fault.begin()
		for _, p := range replicas {
			e.eventually("/readyz to report "+fault.cause, func() error {
				body, err := p.get("/readyz")
				return unless(err != nil && strings.Contains(body, fault.cause), "it answers %q (%v)", body, err)
			})
			e.succeeds(p.get("/healthz"))
			e.wantEqual("atoll_ready", 0.0, p.mustMetric("atoll_ready"))
		}
		fault.end()
		for _, p := range replicas {
			p.awaitReady()
			e.wantEqual("atoll_ready", 1.0, p.mustMetric("atoll_ready"))
		}
	}
	e.wantEqual("atoll_leader of each", []float64{1, 0}, []float64{leader.mustMetric("atoll_leader"), standby.mustMetric("atoll_leader")})
}

// invalidToken makes the API server behind g refuse the credential of every request.
func invalidToken(g *gateway) readinessFault {
	return readinessFault{
		name: "the credential is refused", cause: "refuses the credential",
		begin: func() {
			g.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				r.Header.Set("Authorization", "Bearer expired")
				return false
			})
		},
		end: func() { g.intercept(nil) },
	}
}

// The host is a spare cluster, which the test may break.
func TestControllerManagerReadiness(t *testing.T) {
	e := newEnv(t)
	e.expectRefusals()
	h := e.spareMember()
	e.installOn(h)
	g := e.gateway(h)
	kubeconfig := e.kubeconfigWith(h, e.accountToken(h, systemNamespace, controllerName), g.route)
	flags := slices.Concat(longLease, []string{"--kubeconfig", e.writeFile("kubeconfig", kubeconfig, 0o600)})
	leader := e.start(flags...)
	standby := e.launch(flags...)

	// A member that is never Ready must not affect the replicas.
	e.succeeds(e.kubectl(h, `{apiVersion: federation.atoll.dev/v1alpha1, kind: Cluster, metadata: {name: down},
		spec: {secretRef: {name: missing}}}`, "create", "-f", "-"))
	leader.awaitMetric(`atoll_member_ready{member="down"}`, 0, 0)

	deleted := func(kind, name, cause string) readinessFault {
		return readinessFault{
			name: kind + " " + name + " is deleted", cause: cause,
			begin: func() { e.kubectlIn(h.Name, "--namespace", systemNamespace, "delete", kind, name) },
			end:   func() { e.installOn(h) },
		}
	}
	const crd = "federatednamespaces.federation.atoll.dev"
	e.wantReadinessToFollow(leader, standby,
		deleted("crd", crd, "lacks the CRD "+crd),
		deleted("clusterrolebinding", controllerName, "may not list clusters.federation.atoll.dev"),
		deleted("rolebinding", controllerName, `cannot get resource "leases"`),
		invalidToken(g),
		readinessFault{name: "the host is down", cause: "is unreachable", begin: func() { e.check(h.Kill()) }, end: func() { e.restart(h) }},
	)

	e.succeeds(e.kubectl(h, `{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedNamespace, metadata: {name: team}}`, "create", "-f", "-"))
	e.kubectlIn(h.Name, "wait", crd, "team", "--for=condition=Synced=False", "--timeout", waitLimit.String())
}

func TestAgentReadiness(t *testing.T) {
	e := newEnv(t)
	e.startAlone()
	r := e.registerPull(eu.Name, "--member-context", eu.Name)
	e.installAccount(eu, r)
	g := e.gateway(eu)
	// The agents' host never answers, which must not affect them.
	unreachable := e.kubeconfigWith(host, "none", func(s *server, _ *user) { s.Server = e.deadEndpoint() })
	flags := slices.Concat(longLease, []string{e.asAgent(eu, eu.Name, g.route)})
	leader := e.launchAgent(eu, eu.Name, []string{e.writeFile("host", unreachable, 0o600)}, flags...)
	leader.awaitMetric("atoll_leader", 1, 1)
	standby := e.relaunch(leader, flags...)

	e.wantReadinessToFollow(leader.process, standby.process, invalidToken(g), readinessFault{
		name: "the member's API server is down", cause: "is unreachable",
		begin: func() { g.intercept(failing(func(*http.Request) bool { return true })) },
		end:   func() { g.intercept(nil) },
	})
}
