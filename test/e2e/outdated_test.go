package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// The host is a spare cluster, whose CRDs the test may change. The agent's second host never answers.
func TestAnnounceCRDFromBeforeWorkloads(t *testing.T) {
	e := newEnv(t)
	h := e.spareMember()
	api := e.atollAPI(h.Config)
	m := e.startOn(h)
	const fields = "/spec/versions/0/schema/openAPIV3Schema/properties"
	e.kubectlIn(h.Name, "patch", "crd", "memberclusterannounces.federation.atoll.dev", "--type=json", "-p", `[
		{"op": "remove", "path": "`+fields+`/spec/properties/multipleHosts"},
		{"op": "remove", "path": "`+fields+`/status/properties/workloadKinds"}]`)
	awaitField := func(e *env, want bool) {
		e.Helper()
		e.eventually("the host to take the CRD up", func() error {
			_, err := e.kubectl(h, `{apiVersion: federation.atoll.dev/v1alpha1, kind: MemberClusterAnnounce,
				metadata: {name: a, namespace: default}, spec: {clusterID: a, multipleHosts: true}}`, "create", "--dry-run=server", "-f", "-")
			return unless(err == nil && want || err != nil && !want && strings.Contains(err.Error(), "multipleHosts"), "got %v", err)
		})
	}
	awaitField(e, false)
	edge := e.registerPull(eu.Name, "--member-context", eu.Name, "--context", h.Name)
	e.installAccount(eu, edge)
	silent := e.writeFile("host-2", e.kubeconfigWith(h, "none", func(s *server, _ *user) { s.Server = e.deadEndpoint() }), 0o600)
	agent := e.launchAgent(eu, eu.Name, []string{edge.hostKubeconfig, silent})

	e.run("the member connects, and neither side keeps writing", func(e *env) {
		e.awaitConditionOn(api.Clusters(), eu.Name, "ImportsResources", "True/ElectedLeader")
		const beats = `atoll_agent_heartbeats_total{host="1",result="ok"}`
		awaitBeats := func(n float64) {
			seen, err := agent.metric(beats)
			e.check(err)
			agent.awaitMetric(beats, seen+n, seen+1000)
		}
		awaitBeats(1)
		a := e.audit(h)
		e.kubectlIn(h.Name, "label", "member", eu.Name, "sync=again")
		awaitBeats(2)
		e.wantEqual("patches of the announce", 0, a.count(h, "patch", "memberclusterannounces"))
	})

	e.run("after an upgrade, an agent that kept running tells of its other host", func(e *env) {
		m.stop()
		e.atollctl("init", "--context", h.Name, "--crds-only").want(0, "memberclusterannounces.federation.atoll.dev updated")
		awaitField(e, true)
		e.startOn(h)
		e.kubectlIn(h.Name, "wait", "member", eu.Name, "--for=jsonpath={.status.multipleHosts}=true", "--timeout", waitLimit.String())
		announce, err := api.MemberClusterAnnounces(v1alpha1.MemberNamespace(eu.Name)).Get(e.ctx, eu.Name, metav1.GetOptions{})
		e.check(err)
		e.check(unless(strings.Contains(strings.Join(announce.Status.WorkloadKinds, " "), "Deployment.apps"), "the terms are %+v", announce.Status))
	})
}

func TestHostWithoutTheCRDOfWorkloads(t *testing.T) {
	e := newEnv(t)
	h := e.spareMember()
	flags := e.installOn(h)
	e.kubectlIn(h.Name, "delete", "crd", "federatedworkloads.federation.atoll.dev")
	e.startAlone(flags...)
	awaitReport := func(manifest, condition string) {
		e.Helper()
		e.succeeds(e.kubectl(h, manifest, "create", "-f", "-"))
		e.succeeds(e.kubectl(h, manifest, "wait", "-f", "-", "--for=condition="+condition, "--timeout", waitLimit.String()))
	}
	awaitReport(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedNamespace, metadata: {name: team}}`, "Synced=False")

	e.atollctl("init", "--context", h.Name, "--crds-only").want(0, "federatedworkloads.federation.atoll.dev created")
	awaitReport(`{apiVersion: federation.atoll.dev/v1alpha1, kind: FederatedWorkload, metadata: {name: web, namespace: default},
		spec: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}]}}`, "Scheduled=False")
}
