package e2e

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func TestHungRenewalKeepsTheLeadership(t *testing.T) {
	e := framework.NewEnv(t)
	toHost, toMember := e.NewGateway(host), e.NewGateway(eu)
	const retry = "--leader-elect-retry-period=200ms"
	m := e.StartManager(retry, "--kubeconfig", e.WriteFile("kubeconfig", e.KubeconfigThrough(toHost), 0o600))
	r := e.RegisterPull(eu.Name, "--member-context", eu.Name)
	e.InstallAgentRBAC(eu, r)
	a := e.LaunchAgent(eu, eu.Name, []string{r.HostKubeconfig}, retry, e.AsAgent(eu, eu.Name, toMember.Route))
	a.AwaitMetric("atoll_leader", 1, 1)

	hangOneRenewal := func(p *framework.Process, g *framework.Gateway) framework.Scenario {
		return func(e *framework.Env, _ func()) {
			var renewals atomic.Int32
			g.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				isRenewal := r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/leases/")
				if !isRenewal || renewals.Add(1) > 1 {
					return false
				}
				// The server notices a closed connection only after the body was read.
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
				return true
			})
			e.Eventually("more renewals", func() error {
				if strings.Contains(p.Log(), "Failed to renew lease") {
					e.Fatalf("%s lost the Lease", p.Title)
				}
				return framework.ErrorUnless(renewals.Load() > 3, "there were %d", renewals.Load())
			})
			e.WantEqual("atoll_leader", 1.0, p.MustMetric("atoll_leader"))
		}
	}
	e.RunScenarios(map[string]framework.Scenario{
		"controller-manager": hangOneRenewal(m, toHost),
		"agent":              hangOneRenewal(a.Process, toMember),
	})
}
