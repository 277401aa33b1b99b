package e2e

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestHungRenewalKeepsTheLeadership(t *testing.T) {
	e := newEnv(t)
	toHost, toMember := e.gateway(host), e.gateway(eu)
	const retry = "--leader-elect-retry-period=200ms"
	m := e.start(retry, "--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(toHost), 0o600))
	r := e.registerPull(eu.Name, "--member-context", eu.Name)
	e.installAccount(eu, r)
	a := e.launchAgent(eu, eu.Name, []string{r.hostKubeconfig}, retry, e.asAgent(eu, eu.Name, toMember.route))
	a.awaitMetric("atoll_leader", 1, 1)

	hangOneRenewal := func(p *process, g *gateway) scenario {
		return func(e *env, _ func()) {
			var renewals atomic.Int32
			g.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				isRenewal := r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/leases/")
				if !isRenewal || renewals.Add(1) > 1 {
					return false
				}
				// The server notices a closed connection only after the body was read.
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
				return true
			})
			e.eventually("more renewals", func() error {
				if strings.Contains(p.Log(), "Failed to renew lease") {
					e.Fatalf("%s lost the Lease", p.title)
				}
				return unless(renewals.Load() > 3, "there were %d", renewals.Load())
			})
			e.wantEqual("atoll_leader", 1.0, p.mustMetric("atoll_leader"))
		}
	}
	e.sideBySide(map[string]scenario{
		"controller-manager": hangOneRenewal(m, toHost),
		"agent":              hangOneRenewal(a.process, toMember),
	})
}
