package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// When a CRD changes, the API server serves the open watches with the old schema for a moment, and then closes them.
// The host is a spare cluster, whose CRDs the test may change.
func TestAgentKeepsWorkingThroughAHostUpgrade(t *testing.T) {
	e := framework.NewEnv(t)
	h := e.SpareCluster()
	api, flags := e.AtollClient(h.Config), e.InstallOn(h)
	m := e.StartManagerNoElection(flags...)
	r := e.RegisterPull(eu.Name, "--member-context", eu.Name, "--context", h.Name)
	e.InstallAgentRBAC(eu, r)
	e.LaunchAgent(eu, eu.Name, []string{r.HostKubeconfig}, framework.NoLeaderElection)
	wantDelivery := func() {
		e.Helper()
		source := &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: framework.UniqueName("team")}}
		e.Succeeds(api.FederatedNamespaces().Create(e.Ctx, source, metav1.CreateOptions{}))
		e.AwaitWork(h, eu.Name, source.Name, framework.WorkInSync)
	}
	wantDelivery()

	m.Stop()
	a := e.StartAudit(h)
	e.KubectlIn(h.Name, "patch", "crd", "memberclusterannounces.federation.atoll.dev", "works.federation.atoll.dev",
		"--type=json", "-p",
		`[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/added", "value": {"type": "string"}}]`)
	const healthPath = "/healthz?verbose"
	e.StartManagerNoElection(append(flags, "--cluster-health-path", healthPath)...)

	e.Eventually("the agent to watch again, and to use the new health path", func() error {
		watches := a.Requests(h, func(r localfleet.Request) bool {
			return r.Verb == "watch" && r.Resource == "works" && r.Namespace == v1alpha1.MemberNamespace(eu.Name)
		})
		probes := a.Requests(eu, func(r localfleet.Request) bool { return r.URI == healthPath })
		return framework.ErrorUnless(len(watches) > 0 && len(probes) > 0, "%d watches and %d probes", len(watches), len(probes))
	})
	wantDelivery()
}
