package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/test/e2e/framework"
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

// wantReadinessToFollow checks that a leader and a standby report each fault, stay live, and recover after it.
func wantReadinessToFollow(e *framework.Env, leader, standby *framework.Process, faults ...readinessFault) {
	e.Helper()
	replicas := []*framework.Process{leader, standby}
	for _, p := range replicas {
		p.AwaitReady()
	}
	for _, fault := range faults {
		e.Log("Fault:", fault.name)
		fault.begin()
		for _, p := range replicas {
			e.Eventually("/readyz to report "+fault.cause, func() error {
				body, err := p.Get("/readyz")
				return framework.ErrorUnless(err != nil && strings.Contains(body, fault.cause), "it answers %q (%v)", body, err)
			})
			e.Succeeds(p.Get("/healthz"))
			e.WantEqual("atoll_ready", 0.0, p.MustMetric("atoll_ready"))
		}
		fault.end()
		for _, p := range replicas {
			p.AwaitReady()
			e.WantEqual("atoll_ready", 1.0, p.MustMetric("atoll_ready"))
		}
	}
	e.WantEqual("atoll_leader of each", []float64{1, 0},
		[]float64{leader.MustMetric("atoll_leader"), standby.MustMetric("atoll_leader")})
}

// invalidToken makes the API server behind g refuse the credential of every request.
func invalidToken(g *framework.Gateway) readinessFault {
	return readinessFault{
		name: "the credential is refused", cause: "refuses the credential",
		begin: func() {
			g.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				r.Header.Set("Authorization", "Bearer expired")
				return false
			})
		},
		end: func() { g.Intercept(nil) },
	}
}

// The host is a spare cluster, which the test may break.
func TestControllerManagerReadiness(t *testing.T) {
	e := framework.NewEnv(t)
	e.ExpectForbidden()
	h := e.SpareCluster()
	e.InstallOn(h)
	g := e.NewGateway(h)
	kubeconfig := e.KubeconfigWithToken(h, e.ServiceAccountToken(h, framework.SystemNamespace, framework.ControllerName), g.Route)
	flags := slices.Concat(longLease, []string{"--kubeconfig", e.WriteFile("kubeconfig", kubeconfig, 0o600)})
	leader := e.StartManager(flags...)
	standby := e.LaunchManager(flags...)

	// A member that is never Ready must not affect the replicas.
	e.Succeeds(e.Kubectl(h, `{apiVersion: federation.atoll.dev/v1alpha1, kind: Cluster, metadata: {name: down},
		spec: {secretRef: {name: missing}}}`, "create", "-f", "-"))
	leader.AwaitMetric(`atoll_member_ready{member="down"}`, 0, 0)

	deleted := func(kind, name, cause string) readinessFault {
		return readinessFault{
			name: kind + " " + name + " is deleted", cause: cause,
			begin: func() { e.KubectlIn(h.Name, "--namespace", framework.SystemNamespace, "delete", kind, name) },
			end:   func() { e.InstallOn(h) },
		}
	}
	const crd = "federatednamespaces.federation.atoll.dev"
	wantReadinessToFollow(e, leader, standby,
		deleted("crd", crd, "lacks the CRD "+crd),
		deleted("clusterrolebinding", framework.ControllerName, "may not list clusters.federation.atoll.dev"),
		deleted("rolebinding", framework.ControllerName, `cannot get resource "leases"`),
		invalidToken(g),
		readinessFault{name: "the host is down", cause: "is unreachable", begin: func() {
			e.NoError(h.Kill())
		}, end: func() { e.Restart(h) }},
	)

	e.Succeeds(e.Kubectl(h,
		`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedNamespace, metadata: {name: team}}`, "create", "-f", "-"))
	e.KubectlIn(h.Name, "wait", crd, "team", "--for=condition=Synced=False", "--timeout", framework.Timeout.String())
}

func TestAgentReadiness(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManagerNoElection()
	r := e.RegisterPull(eu.Name, "--member-context", eu.Name)
	e.InstallAgentRBAC(eu, r)
	g := e.NewGateway(eu)
	// The agents' host never answers, which must not affect them.
	unreachable := e.KubeconfigWithToken(host, "none", func(s *server, _ *user) { s.Server = e.DeadEndpoint() })
	flags := slices.Concat(longLease, []string{e.AsAgent(eu, eu.Name, g.Route)})
	leader := e.LaunchAgent(eu, eu.Name, []string{e.WriteFile("host", unreachable, 0o600)}, flags...)
	leader.AwaitMetric("atoll_leader", 1, 1)
	standby := e.LaunchAgentReplica(leader, flags...)

	wantReadinessToFollow(e, leader.Process, standby.Process, invalidToken(g), readinessFault{
		name: "the member's API server is down", cause: "is unreachable",
		begin: func() { g.Intercept(framework.FailRequests(func(*http.Request) bool { return true })) },
		end:   func() { g.Intercept(nil) },
	})
}
