package e2e

import (
	"math"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func TestStartSaysWhatIsWrong(t *testing.T) {
	e := framework.NewEnv(t)
	running := e.StartManager()
	expired := e.Kubeconfig(host, func(_ *server, u *user) { u.Token = "expired" })
	limited := e.Kubeconfig(host, func(_ *server, u *user) { u.Token = e.LimitedToken(host) })
	for _, c := range []struct {
		name     string
		flags    []string
		code     int
		mentions []string
	}{
		{"no CRDs", []string{"--kubeconfig", fleet.Kubeconfig, "--context=eu"}, 1, []string{"lacks the CRD", "atollctl init"}},
		{
			"host unreachable", []string{"--master", e.DeadEndpoint()}, 1,
			[]string{"is unreachable", "--kubeconfig", "connection refused"},
		},
		{
			"credential refused", []string{"--kubeconfig", e.WriteFile("kubeconfig", expired, 0o600)}, 1,
			[]string{"refuses the credential"},
		},
		{
			"no permissions", []string{"--kubeconfig", e.WriteFile("kubeconfig", limited, 0o600)}, 1,
			[]string{"lacks a permission", "atollctl init", "leases"},
		},
		{"no namespace", []string{"--namespace=elsewhere"}, 1, []string{"kubectl create namespace elsewhere"}},
		{"no such context", []string{"--context=nowhere"}, 1, []string{"nowhere"}},
		{"address in use", []string{"--http-address", running.Address}, 1, []string{"--http-address"}},
		{
			"wrong flags", []string{"--member-workers=0", "--federation-name=a b"}, 2,
			[]string{"--member-workers", "--federation-name"},
		},
	} {
		e.Run(c.name, func(e *framework.Env) { e.LaunchManager(c.flags...).WantExit(c.code, c.mentions...) })
	}
}

func TestOnlyTheLeaderWorks(t *testing.T) {
	e := framework.NewEnv(t)
	// A standby that had to wait for this Lease to expire would make the test time out.
	flags := []string{
		"--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30m", "--leader-elect-retry-period=200ms",
	}
	first := e.StartManager(flags...)
	second := e.LaunchManager(flags...)
	e.Join(eu)
	name := e.FederateAndWait(spec{}, 1)

	e.Eventually("the standby to be ready", func() error {
		_, err := second.Get("/readyz")
		return err
	})
	e.WantEqual("atoll_leader of each", []float64{1, 0},
		[]float64{first.MustMetric("atoll_leader"), second.MustMetric("atoll_leader")})
	if _, err := second.Metric(`atoll_member_ready{member="eu"}`); err == nil {
		t.Error("the standby probes members")
	}
	e.Run("a standby stops cleanly", func(e *framework.Env) {
		third := e.LaunchManager(flags...)
		third.AwaitLog("Attempting to acquire")
		third.Stop()
		e.WantEqual("atoll_leader of the second", 0.0, second.MustMetric("atoll_leader"))
	})

	first.Stop()
	e.PatchSource(name, `{"spec":{"labels":{"team":"a"}}}`)
	e.AwaitLabels(eu, name, stringMap{"team": "a"})
	second.AwaitMetric("atoll_leader", 1, 1)
}

func TestLeaderThatCannotRenewExits(t *testing.T) {
	e := framework.NewEnv(t)
	g := e.NewGateway(host)
	flags := []string{"--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=200ms"}
	first := e.StartManager(append(flags, "--kubeconfig", e.WriteFile("kubeconfig", e.KubeconfigThrough(g), 0o600))...)
	e.LaunchManager(flags...)
	e.Join(eu)

	g.Intercept(framework.FailRequests(func(*http.Request) bool { return true }))
	name := framework.UniqueName("team")
	e.Federate(name, spec{})
	first.WantExit(1, "lost the Lease")
	e.AwaitSource(name, "Synced", 1, 1)
}

func TestMetrics(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManager("--federation-name=named")
	e.Join(eu)
	name, taken := e.FederateAndWait(spec{}, 1), framework.UniqueName("taken")
	e.AwaitLabels(eu, name, stringMap{"atoll.dev/federation": "named"})
	e.CreateNamespace(eu, metav1.ObjectMeta{Name: taken})
	e.Federate(taken, spec{})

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
		m.AwaitMetric(series, want[0], want[1])
	}
	if _, err := m.Get("/debug/pprof/"); err == nil {
		t.Error("profiles are served without --profiling")
	}
}
