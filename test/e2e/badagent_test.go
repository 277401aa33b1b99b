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
)

// garbage would clear a terminal, and forge a line of a log.
const garbage = "\x1b[2J\x00\r\nforged\u009b"

func (e *env) inJSON(value any) string {
	e.Helper()
	data, err := json.Marshal(value)
	e.check(err)
	return string(data)
}

// wantPrintable looks at every string in a value.
func (e *env) wantPrintable(what string, value any) {
	e.Helper()
	for decoder := json.NewDecoder(strings.NewReader(e.inJSON(value))); ; {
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
	e := newEnv(t)
	m := e.startAlone()
	e.joinPull(eu)
	e.slowDown(eu.Name)
	// Its name sorts before eu.
	bad := e.readyActor("bad")
	source, taken := unique("team"), unique("taken")
	e.createNamespace(eu, metav1.ObjectMeta{Name: taken})
	e.federate(source, spec{})
	e.federate(taken, spec{})
	generation := e.awaitWork(host, bad.name, source, nil).Generation
	e.awaitWork(host, bad.name, taken, nil)
	e.awaitTopology(eu, `0 nodes in "" []`)
	wantUntouched := e.rememberMembers(eu.Name)
	long := func(n int) string { return strings.Repeat("𝄞", n) }

	e.run("the schemas refuse what can't be decoded or is too large", func(e *env) {
		list := func(n int, item string) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
		for _, field := range []string{
			`"nodeCount":4294967296`, `"nodeCount":-1`, `"nodeCount":1.5`, `"nodeCount":1e30`, `"nodeCount":"3"`, `"standby":"yes"`,
			`"zones":` + list(129, `"a"`), `"zones":[null]`, `"zones":{}`, `"region":"` + long(64) + `"`,
			`"clusterID":null`, `"clusterID":""`, `"clusterID":` + e.inJSON(garbage), `"leaderClusterID":` + e.inJSON(garbage),
			`"failure":{"reason":"Healthy","message":"x"}`, `"failure":{"reason":"Unhealthy","message":"` + long(1025) + `"}`,
		} {
			if err := bad.patchAnnounce(`{"spec":{` + field + `}}`); !apierrors.IsInvalid(err) {
				e.Errorf("announcing %.60s gave %.200v, want it invalid", field, err)
			}
		}
		for _, field := range []string{
			`"observedGeneration":9223372036854775808`, `"observedGeneration":-1`, `"observedGeneration":1.5`, `"settled":1`,
			`"problems":` + list(21, `{"object":"a","reason":"Conflict","message":"x"}`), `"problems":[{"object":"a","reason":"Synced","message":"x"}]`,
			`"acts":` + list(21, `{"serial":1,"action":"Deleted","object":"a"}`), `"acts":[{"serial":1e19,"action":"Deleted","object":"a"}]`,
			`"question":` + e.inJSON(garbage),
		} {
			if err := bad.patchWorkStatus(source, `{"status":{`+field+`}}`); !apierrors.IsInvalid(err) {
				e.Errorf("reporting %.60s gave %.200v, want it invalid", field, err)
			}
		}
	})

	e.run("a status counts only for its generation and cluster", func(e *env) {
		for what, status := range map[string]v1alpha1.WorkStatus{
			"no generation":      {ClusterID: bad.id, Settled: true},
			"a later generation": {ClusterID: bad.id, Settled: true, ObservedGeneration: 1_000_000_000_000},
			"another cluster":    {ClusterID: e.idOf(eu), Settled: true, ObservedGeneration: generation},
		} {
			e.run(what, func(e *env) {
				name := unique("team")
				e.federate(name, spec{})
				e.awaitWork(host, bad.name, name, nil)
				e.check(bad.report(name, status))
				e.awaitSource(name, "Progressing", 1, 2)
				e.Cleanup(func() { e.awaitSource(name, "Progressing", 1, 2) })
				// The host sees the Works' changes in order.
				marker := v1alpha1.WorkProblem{Object: "Namespace/" + source, Reason: "ApplyFailed", Message: what}
				e.check(bad.report(source, v1alpha1.WorkStatus{ClusterID: bad.id, Settled: true, ObservedGeneration: generation, Problems: []v1alpha1.WorkProblem{marker}}))
				e.awaitSource(source, "ApplyFailed", 1, 2, what)
			})
		}
		e.check(bad.report(source, v1alpha1.WorkStatus{ClusterID: bad.id, Settled: true, ObservedGeneration: generation}))
		e.awaitSource(source, "Synced", 2, 2)
	})

	e.run("its problems hide nobody else's", func(e *env) {
		status := v1alpha1.WorkStatus{ClusterID: bad.id, Settled: true, ObservedGeneration: generation}
		for i := range 20 {
			object := fmt.Sprint(garbage, i, long(300))
			status.Problems = append(status.Problems, v1alpha1.WorkProblem{Object: object, Reason: "Conflict", Message: garbage + long(1000)})
			status.Acts = append(status.Acts, v1alpha1.WorkAct{Serial: 1_000_000_000_000 - int64(i), Action: "Deleted", Object: object})
		}
		e.check(bad.report(taken, status))
		var now *v1alpha1.FederatedNamespace
		e.eventually("problems of both members", func() error {
			now = e.storedSource(taken)
			of := func(member string) bool {
				return slices.ContainsFunc(now.Status.Problems, func(p v1alpha1.Problem) bool { return p.Cluster == member })
			}
			return unless(of(bad.name) && of(eu.Name), "of %d, some are its own: %t, and eu's: %t", len(now.Status.Problems), of(bad.name), of(eu.Name))
		})
		e.wantPrintable("the source's status", now.Status)
	})

	e.run("the worst that the schemas let in", func(e *env) {
		ballast := fmt.Sprintf(`"metadata":{"annotations":{"ballast":%q}}`, strings.Repeat("x", 250<<10))
		announced := v1alpha1.MemberClusterAnnounceSpec{
			ClusterID: bad.id, LeaderClusterID: strings.Repeat("x", 128), Objection: garbage + long(1000), NodesProblem: garbage + long(1000),
			AgentVersion: garbage + long(100), KubernetesVersion: garbage + long(100), Region: garbage + long(40),
			Zones: slices.Repeat([]string{garbage + long(40)}, 128), NodeCount: new(int32(1_000_000)),
			Failure: &v1alpha1.ProbeFailure{Reason: "Unhealthy", Message: garbage + long(1000)},
		}
		e.check(bad.patchAnnounce(`{` + ballast + `,"spec":` + e.inJSON(announced) + `}`))
		e.wantPrintable("the Cluster's status", e.awaitMember(bad.name, "Unhealthy").Status)
		e.check(bad.patchLease(`{"metadata":{"finalizers":["example.com/stay"]}}`))
		// In UTC that is a year of five digits, which no client can read back from JSON.
		e.check(bad.patchLease(`{` + ballast + `,"spec":{"renewTime":"9999-12-31T23:59:59.000000-23:00","leaseTransitions":2147483647}}`))
		e.check(bad.patchAnnounce(`{"metadata":{"finalizers":["example.com/stay"]}}`))
		e.check(bad.patchAnnounce(`{"metadata":{"managedFields":[{"manager":"late","operation":"Update","apiVersion":"federation.atoll.dev/v1alpha1",
			"time":"9999-12-31T23:59:59-23:00","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:region":{}}}}]}}`))
		e.createdIn(eu.Name)
	})

	m.stop()
	m = e.startAlone()
	e.createdIn(eu.Name)
	wantUntouched(e)
	newcomer := e.readyActor("newcomer")
	e.check(newcomer.beat(time.Now()))
	m.awaitMetric(heartbeatsOf(newcomer.name), 2, 2)
	e.wantPrintable("what atollctl shows", strings.Split(e.atollctl("status", "--all").stdout, "\n"))

	e.check(clusters.Delete(e.ctx, bad.name, metav1.DeleteOptions{}))
	e.eventually("its namespace to go, finalizers or not", func() error {
		_, err := host.Client.CoreV1().Namespaces().Get(e.ctx, v1alpha1.MemberNamespace(bad.name), metav1.GetOptions{})
		return unless(apierrors.IsNotFound(err), "reading it gives %v", err)
	})
}
