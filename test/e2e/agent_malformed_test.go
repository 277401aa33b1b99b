package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// garbage would clear a terminal, and forge a line of a log.
const garbage = "\x1b[2J\x00\r\nforged\u009b"

// wantPrintable fails the test if any string in value contains a control character.
func wantPrintable(e *framework.Env, what string, value any) {
	e.Helper()
	for decoder := json.NewDecoder(strings.NewReader(e.ToJSON(value))); ; {
		token, err := decoder.Token()
		if err != nil {
			return
		}
		if text, ok := token.(string); ok && strings.ContainsFunc(text, unicode.IsControl) {
			e.Errorf("%s has control characters: %.100q", what, text)
		}
	}
}

func TestBadAgentAffectsItsMemberAlone(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection()
	e.JoinPull(eu)
	extendLease(e, eu.Name)
	// Its name sorts before eu.
	bad := e.ReadyFakeAgent("bad")
	source, taken := framework.UniqueName("team"), framework.UniqueName("taken")
	e.CreateNamespace(eu, metav1.ObjectMeta{Name: taken})
	e.Federate(source, spec{})
	e.Federate(taken, spec{})
	generation := e.AwaitWork(host, bad.Name, source, nil).Generation
	e.AwaitWork(host, bad.Name, taken, nil)
	e.AwaitTopology(eu, `0 nodes in "" []`)
	wantUnchanged := e.SnapshotMembers(eu.Name)
	long := func(n int) string { return strings.Repeat("𝄞", n) }

	e.Run("the schemas refuse what can't be decoded or is too large", func(e *framework.Env) {
		list := func(n int, item string) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
		for _, field := range []string{
			`"nodeCount":4294967296`, `"nodeCount":-1`, `"nodeCount":1.5`, `"nodeCount":1e30`, `"nodeCount":"3"`,
			`"standby":"yes"`,
			`"zones":` + list(129, `"a"`), `"zones":[null]`, `"zones":{}`, `"region":"` + long(64) + `"`,
			`"clusterID":null`, `"clusterID":""`, `"clusterID":` + e.ToJSON(garbage), `"leaderClusterID":` + e.ToJSON(garbage),
			`"failure":{"reason":"Healthy","message":"x"}`, `"failure":{"reason":"Unhealthy","message":"` + long(1025) + `"}`,
		} {
			if err := bad.PatchAnnounce(`{"spec":{` + field + `}}`); !apierrors.IsInvalid(err) {
				e.Errorf("announcing %.60s gave %.200v, want it invalid", field, err)
			}
		}
		for _, field := range []string{
			`"observedGeneration":9223372036854775808`, `"observedGeneration":-1`, `"observedGeneration":1.5`, `"settled":1`,
			`"problems":` + list(21, `{"object":"a","reason":"Conflict","message":"x"}`),
			`"problems":[{"object":"a","reason":"Synced","message":"x"}]`,
			`"acts":` + list(21, `{"serial":1,"action":"Deleted","object":"a"}`),
			`"acts":[{"serial":1e19,"action":"Deleted","object":"a"}]`,
			`"question":` + e.ToJSON(garbage),
		} {
			if err := bad.PatchWorkStatus(source, `{"status":{`+field+`}}`); !apierrors.IsInvalid(err) {
				e.Errorf("reporting %.60s gave %.200v, want it invalid", field, err)
			}
		}
	})

	e.Run("a status counts only for its generation and cluster", func(e *framework.Env) {
		for what, status := range map[string]v1alpha1.WorkStatus{
			"no generation":      {ClusterID: bad.ClusterID, Settled: true},
			"a later generation": {ClusterID: bad.ClusterID, Settled: true, ObservedGeneration: 1_000_000_000_000},
			"another cluster":    {ClusterID: e.ClusterID(eu), Settled: true, ObservedGeneration: generation},
		} {
			e.Run(what, func(e *framework.Env) {
				name := framework.UniqueName("team")
				e.Federate(name, spec{})
				e.AwaitWork(host, bad.Name, name, nil)
				e.NoError(bad.SetWorkStatus(name, status))
				e.AwaitSource(name, "Progressing", 1, 2)
				e.Cleanup(func() { e.AwaitSource(name, "Progressing", 1, 2) })
				// The host processes changes of Works in order, so this marker shows that it has seen the status above.
				marker := v1alpha1.WorkProblem{Object: "Namespace/" + source, Reason: "ApplyFailed", Message: what}
				e.NoError(bad.SetWorkStatus(source, v1alpha1.WorkStatus{
					ClusterID: bad.ClusterID, Settled: true, ObservedGeneration: generation,
					Problems: []v1alpha1.WorkProblem{marker},
				}))
				e.AwaitSource(source, "ApplyFailed", 1, 2, what)
			})
		}
		e.NoError(bad.SetWorkStatus(source,
			v1alpha1.WorkStatus{ClusterID: bad.ClusterID, Settled: true, ObservedGeneration: generation}))
		e.AwaitSource(source, "Synced", 2, 2)
	})

	e.Run("its problems hide nobody else's", func(e *framework.Env) {
		status := v1alpha1.WorkStatus{ClusterID: bad.ClusterID, Settled: true, ObservedGeneration: generation}
		for i := range 20 {
			object := fmt.Sprint(garbage, i, long(300))
			status.Problems = append(status.Problems,
				v1alpha1.WorkProblem{Object: object, Reason: "Conflict", Message: garbage + long(1000)})
			status.Acts = append(status.Acts,
				v1alpha1.WorkAct{Serial: 1_000_000_000_000 - int64(i), Action: "Deleted", Object: object})
		}
		e.NoError(bad.SetWorkStatus(taken, status))
		var now *v1alpha1.FederatedNamespace
		e.Eventually("problems of both members", func() error {
			now = e.GetSource(taken)
			of := func(member string) bool {
				return slices.ContainsFunc(now.Status.Problems, func(p v1alpha1.Problem) bool { return p.Cluster == member })
			}
			return framework.ErrorUnless(of(bad.Name) && of(eu.Name), "of %d, some are its own: %t, and eu's: %t",
				len(now.Status.Problems), of(bad.Name), of(eu.Name))
		})
		wantPrintable(e, "the source's status", now.Status)
	})

	e.Run("the worst that the schemas let in", func(e *framework.Env) {
		ballast := fmt.Sprintf(`"metadata":{"annotations":{"ballast":%q}}`, strings.Repeat("x", 250<<10))
		announced := v1alpha1.MemberClusterAnnounceSpec{
			ClusterID: bad.ClusterID, LeaderClusterID: strings.Repeat("x", 128), Objection: garbage + long(1000),
			NodesProblem: garbage + long(1000),
			AgentVersion: garbage + long(100), KubernetesVersion: garbage + long(100), Region: garbage + long(40),
			Zones: slices.Repeat([]string{garbage + long(40)}, 128), NodeCount: new(int32(1_000_000)),
			Failure: &v1alpha1.ProbeFailure{Reason: "Unhealthy", Message: garbage + long(1000)},
		}
		e.NoError(bad.PatchAnnounce(`{` + ballast + `,"spec":` + e.ToJSON(announced) + `}`))
		wantPrintable(e, "the Cluster's status", e.AwaitMember(bad.Name, "Unhealthy").Status)
		e.NoError(bad.PatchLease(`{"metadata":{"finalizers":["example.com/stay"]}}`))
		// In UTC that is a year of five digits, which no client can read back from JSON.
		e.NoError(bad.PatchLease(`{` + ballast + `,"spec":{"renewTime":"9999-12-31T23:59:59.000000-23:00","leaseTransitions":2147483647}}`))
		e.NoError(bad.PatchAnnounce(`{"metadata":{"finalizers":["example.com/stay"]}}`))
		e.NoError(bad.PatchAnnounce(`{"metadata":{"managedFields":[{"manager":"late","operation":"Update","apiVersion":"federation.atoll.dev/v1alpha1",
			"time":"9999-12-31T23:59:59-23:00","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:region":{}}}}]}}`))
		e.FederateTo(eu.Name)
	})

	m.Stop()
	m = e.StartManagerNoElection()
	e.FederateTo(eu.Name)
	wantUnchanged(e)
	newcomer := e.ReadyFakeAgent("newcomer")
	e.NoError(newcomer.Heartbeat(time.Now()))
	m.AwaitMetric(framework.HeartbeatSeries(newcomer.Name), 2, 2)
	wantPrintable(e, "what atollctl shows", strings.Split(e.Atollctl("status", "--all").Stdout, "\n"))

	e.NoError(e.Clusters.Delete(e.Ctx, bad.Name, metav1.DeleteOptions{}))
	e.Eventually("its namespace to go, finalizers or not", func() error {
		_, err := host.Client.CoreV1().Namespaces().Get(e.Ctx, v1alpha1.MemberNamespace(bad.Name), metav1.GetOptions{})
		return framework.ErrorUnless(apierrors.IsNotFound(err), "reading it gives %v", err)
	})
}
