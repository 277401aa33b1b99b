package e2e

import (
	"math"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestStartSaysWhatIsWrong(t *testing.T) {
	e := newEnv(t)
	running := e.start()
	expired := e.kubeconfig(host, func(_ *server, u *user) { u.Token = "expired" })
	limited := e.kubeconfig(host, func(_ *server, u *user) { u.Token = e.limitedToken(host) })
	for _, c := range []struct {
		name     string
		flags    []string
		code     int
		mentions []string
	}{
		{"no CRDs", []string{"--kubeconfig", fleet.Kubeconfig, "--context=eu"}, 1, []string{"lacks the CRD", "atollctl init"}},
		{"host unreachable", []string{"--master", e.deadEndpoint()}, 1, []string{"is unreachable", "--kubeconfig", "connection refused"}},
		{"credential refused", []string{"--kubeconfig", e.writeFile("kubeconfig", expired, 0o600)}, 1, []string{"refuses the credential"}},
		{"no rights", []string{"--kubeconfig", e.writeFile("kubeconfig", limited, 0o600)}, 1, []string{"lacks a right", "atollctl init", "leases"}},
		{"no namespace", []string{"--namespace=elsewhere"}, 1, []string{"kubectl create namespace elsewhere"}},
		{"no such context", []string{"--context=nowhere"}, 1, []string{"nowhere"}},
		{"address in use", []string{"--http-address", running.address}, 1, []string{"--http-address"}},
		{"wrong flags", []string{"--member-workers=0", "--federation-name=a b"}, 2, []string{"--member-workers", "--federation-name"}},
	} {
		e.run(c.name, func(e *env) { e.launch(c.flags...).wantExit(c.code, c.mentions...) })
	}
}

func TestOnlyTheLeaderWorks(t *testing.T) {
	e := newEnv(t)
	// A standby that had to wait for this lease to expire would outwait the test.
	flags := []string{"--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30m", "--leader-elect-retry-period=200ms"}
	first := e.start(flags...)
	second := e.launch(flags...)
	e.join(eu)
	name := e.federated(spec{}, 1)

	e.eventually("the standby to be ready", func() error { _, err := second.get("/readyz"); return err })
	e.wantEqual("atoll_leader of each", []float64{1, 0}, []float64{first.mustMetric("atoll_leader"), second.mustMetric("atoll_leader")})
	if _, err := second.metric(`atoll_member_ready{member="eu"}`); err == nil {
		t.Error("the standby probes members")
	}
	e.run("a standby stops cleanly", func(e *env) {
		third := e.launch(flags...)
		third.awaitLog("Attempting to acquire")
		third.stop()
		e.wantEqual("atoll_leader of the second", 0.0, second.mustMetric("atoll_leader"))
	})

	first.stop()
	e.patchSource(name, `{"spec":{"labels":{"team":"a"}}}`)
	e.awaitLabels(eu, name, stringMap{"team": "a"})
	second.awaitMetric("atoll_leader", 1, 1)
}

func TestLeaderThatCannotRenewExits(t *testing.T) {
	e := newEnv(t)
	g := e.gateway(host)
	flags := []string{"--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=200ms"}
	first := e.start(append(flags, "--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(g), 0o600))...)
	e.launch(flags...)
	e.join(eu)

	g.intercept(failing(func(*http.Request) bool { return true }))
	name := unique("team")
	e.federate(name, spec{})
	first.wantExit(1, "lost the Lease")
	e.awaitSource(name, "Synced", 1, 1)
}

func TestMetrics(t *testing.T) {
	e := newEnv(t)
	m := e.start("--federation-name=named")
	e.join(eu)
	name, taken := e.federated(spec{}, 1), unique("taken")
	e.awaitLabels(eu, name, stringMap{"atoll.dev/federation": "named"})
	e.createNamespace(eu, metav1.ObjectMeta{Name: taken})
	e.federate(taken, spec{})

	many := math.Inf(1)
	for series, want := range map[string][2]float64{
		`atoll_member_ready{member="eu"}`:                               {1, 1},
		`atoll_member_probe_duration_seconds_count{member="eu"}`:        {2, many},
		`atoll_queue_depth{kind="Cluster"}`:                             {0, 0},
		`atoll_queue_depth{kind="FederatedNamespace"}`:                  {0, 0},
		`atoll_lane_queue_depth{member="eu"}`:                           {0, 0},
		`atoll_delivery_duration_seconds_count{member="eu"}`:            {1, 1},
		`atoll_delivery_writes_total{action="create",member="eu"}`:      {1, 1},
		`atoll_delivery_errors_total{member="eu",reason="Conflict"}`:    {1, many},
		`atoll_delivery_errors_total{member="eu",reason="ApplyFailed"}`: {0, 0},
	} {
		m.awaitMetric(series, want[0], want[1])
	}
	if _, err := m.get("/debug/pprof/"); err == nil {
		t.Error("profiles are served without --profiling")
	}
}
