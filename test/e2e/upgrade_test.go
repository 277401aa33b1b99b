package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// When a CRD changes, the API server serves the open watches with the old schema for a moment, and then closes them.
// The host is a spare cluster, whose CRDs the test may change.
func TestAgentKeepsWorkingThroughAHostUpgrade(t *testing.T) {
	e := newEnv(t)
	h := e.spareMember()
	api, flags := e.atollAPI(h.Config), e.installOn(h)
	m := e.startAlone(flags...)
	r := e.registerPull(eu.Name, "--member-context", eu.Name, "--context", h.Name)
	e.installAccount(eu, r)
	e.launchAgent(eu, eu.Name, []string{r.hostKubeconfig}, alone)
	wantDelivery := func() {
		e.Helper()
		source := &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: unique("team")}}
		e.succeeds(api.FederatedNamespaces().Create(e.ctx, source, metav1.CreateOptions{}))
		e.awaitWork(h, eu.Name, source.Name, inSync)
	}
	wantDelivery()

	m.stop()
	a := e.audit(h)
	e.kubectlIn(h.Name, "patch", "crd", "memberclusterannounces.federation.atoll.dev", "works.federation.atoll.dev", "--type=json", "-p",
		`[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/added", "value": {"type": "string"}}]`)
	const healthPath = "/healthz?verbose"
	e.startAlone(append(flags, "--cluster-health-path", healthPath)...)

	e.eventually("the agent to watch again, and to use the new health path", func() error {
		watches := a.requests(h, func(r localfleet.Request) bool {
			return r.Verb == "watch" && r.Resource == "works" && r.Namespace == v1alpha1.MemberNamespace(eu.Name)
		})
		probes := a.requests(eu, func(r localfleet.Request) bool { return r.URI == healthPath })
		return unless(len(watches) > 0 && len(probes) > 0, "%d watches and %d probes", len(watches), len(probes))
	})
	wantDelivery()
}
