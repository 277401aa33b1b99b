package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

// web puts in a workload that runs in eu.
func web(overlays ...string) edit {
	const running = `{metadata: {finalizers: [atoll.dev/cleanup]}, spec: {scheduling: {clusterCount: 1}},
  status: {ledger: {members: [{name: eu, uid: eu, clusterID: eu}]}}}`
	return func(s *inspect.State) {
		s.Workloads["a/web"] = new(scene.Workload("a/web", "Scheduled", []string{"eu Healthy 1/1"}, append([]string{running}, overlays...)...))
	}
}

func webWith(spec string) edit {
	return web(`{metadata: {generation: 2}, spec: {` + spec + `}}`)
}

func deleteWeb(s *inspect.State) {
	g := given{Object: input.Object{Unstructured: &unstructured.Unstructured{}}, typed: &v1alpha1.FederatedWorkload{}, toDelete: true}
	g.SetNamespace("a")
	g.SetName("web")
	g.putInto(s)
}

func origin(value string) edit {
	return func(s *inspect.State) {
		meta := metav1.ObjectMeta{Namespace: "a", Name: "db", Labels: map[string]string{v1alpha1.LabelCopy: "true"}}
		s.Secrets = map[string]*corev1.Secret{"a/db": {ObjectMeta: meta, Data: map[string][]byte{"password": []byte(value)}}}
	}
}

func TestCompareWorkloads(t *testing.T) {
	const copies = `copies: [{kind: Secret, name: db}]`
	fresh := func(s *inspect.State) {
		web(`spec: {placement: {clusterNames: [us, eu]}}`)(s)
		s.Workloads["a/web"].Status = v1alpha1.FederatedWorkloadStatus{}
	}
	cordon := member("us", func(c *v1alpha1.Cluster) { c.Spec.Unschedulable = true })
	conflict := func(s *inspect.State) {
		s.Namespaces["a"].Status.ObservedGeneration, s.Namespaces["a"].Status.Placed = 1, 2
		s.Namespaces["a"].Status.Problems = []v1alpha1.Problem{{Cluster: "eu", Object: "Namespace/a", Reason: "Conflict"}}
	}
	shared := source("a", func(s *v1alpha1.FederatedNamespace) { s.Spec.Copies = []v1alpha1.Copy{{Kind: "Secret", Name: "db"}} })
	for name, c := range map[string]struct {
		now, next []edit
		want      []string
	}{
		"no change":                      {[]edit{web()}, nil, nil},
		"a new one":                      {nil, []edit{fresh}, []string{"us: create ConfigMap/it []"}},
		"a new one, and a cordon":        {[]edit{cordon}, []edit{fresh}, []string{"eu: create ConfigMap/it []"}},
		"a cordon moves nothing":         {[]edit{web()}, []edit{member("eu", func(c *v1alpha1.Cluster) { c.Spec.Unschedulable = true })}, nil},
		"one more member":                {[]edit{web()}, []edit{webWith(`scheduling: {clusterCount: 2}`)}, []string{"us: create ConfigMap/it []"}},
		"where its namespace is refused": {[]edit{web(), conflict}, []edit{webWith(copies), origin("new")}, []string{"eu: create Secret/db [namespace]"}},
		"deselected under Retain":        {[]edit{web()}, []edit{webWith(`placement: {clusterNames: [us]}, deletionPolicy: Retain`)}, []string{"eu: retain  []", "us: create ConfigMap/it []"}},
		"its namespace leaves a member":  {[]edit{web(), deleting("a")}, []edit{labelled("eu", "test")}, []string{"eu: delete ConfigMap/it [delay]", "us: create ConfigMap/it []"}},
		"its namespace is left behind":   {[]edit{web()}, []edit{labelled("eu", "test")}, []string{"fedwl/a/web would stay in eu"}},
		"an edit while it is paused":     {[]edit{web()}, []edit{webWith(`paused: true, ` + copies), origin("new")}, []string{"eu: create Secret/db [pause]"}},
		"an eviction":                    {[]edit{web()}, []edit{web(`metadata: {annotations: {evict.atoll.dev/eu: "true"}}`)}, []string{"us: create ConfigMap/it []"}},
		"a changed origin":               {[]edit{web(`spec: {` + copies + `}`), origin("old")}, []edit{origin("new")}, []string{"eu: update Secret/db []"}},
		"a dropped copy":                 {[]edit{web(`spec: {` + copies + `}`), origin("old")}, []edit{webWith(``)}, []string{"eu: delete Secret/db []"}},
		"a dropped copy that is shared":  {[]edit{web(`spec: {` + copies + `}`), origin("old"), shared}, []edit{webWith(``)}, nil},
		"a deletion":                     {[]edit{web()}, []edit{deleteWeb}, []string{"eu: delete ConfigMap/it [delay]"}},
		"a deletion under Retain":        {[]edit{web(`{metadata: {finalizers: []}, spec: {deletionPolicy: Retain}}`)}, []edit{deleteWeb}, []string{"eu: retain  []"}},
		"an invalid edit":                {[]edit{web()}, []edit{webWith(`manifests: [{apiVersion: v1, kind: Node, metadata: {name: a}}]`)}, []string{"Invalid"}},
		"its namespace's source goes":    {[]edit{web()}, []edit{func(s *inspect.State) { delete(s.Namespaces, "a") }}, []string{"MissingReference"}},
	} {
		t.Run(name, func(t *testing.T) {
			now := estate()
			now.Workloads, now.Config.WorkloadKinds, now.HasOrigins = map[string]*v1alpha1.FederatedWorkload{}, manifest.Kinds{manifest.ConfigMap}, true
			for _, member := range now.Clusters {
				member.Status = scene.Member(member.Name, "Healthy").Status
			}
			for _, e := range c.now {
				e(now)
			}
			next, p := now.Clone(), newPlan()
			for _, e := range c.next {
				e(next)
			}
			jobs := p.compare(now, next, nil)
			for _, member := range slices.Sorted(maps.Keys(jobs)) {
				for _, j := range jobs[member] {
					p.absorb(new(options).estimate(next.Clusters[member], j, nil))
				}
			}
			var got []string
			for _, c := range p.Changes {
				if model.SourceRef(c.Source).IsWorkload() {
					got = append(got, fmt.Sprintf("%s: %s %s %v", c.Member, c.Action, c.Object, c.WaitsFor))
				}
			}
			for _, problem := range p.Problems {
				got = append(got, problem.Reason)
			}
			for _, warning := range p.Warnings {
				gist, _, _ := strings.Cut(warning, ",")
				got = append(got, gist)
			}
			expect.Equal(t, "plan", c.want, got)
		})
	}
}

func TestACopyGoesWithItsLastHolder(t *testing.T) {
	live := []byte(`{"metadata":{"annotations":{"atoll.dev/source":"FederatedWorkload/a/x","atoll.dev/shared-with":"FederatedWorkload/a/y=1"}}}`)
	for holders, want := range map[int][]string{1: {actionUpdate}, 2: {actionUpdate, actionDelete}} {
		jobs := make([]job, holders)
		for i := range jobs {
			owner := bundle.Owner{Source: model.WorkloadRef("a", "xy"[i:i+1]), Namespace: "a"}
			jobs[i] = job{after: bundle.NewRemoval(bundle.Header{Owner: owner, Removal: bundle.ScopeWorkload}), waitsFor: []string{waitDelay}[:i]}
		}
		var got []string
		for _, tried := range tryAll(jobs, func(job) *trial {
			return &trial{steps: []delivery.Step{{Object: manifest.Ref{GroupKind: manifest.Secret, Name: "db"}, Action: actionUpdate, Before: live, After: live}}}
		}) {
			got = append(got, tried.steps[0].Action)
		}
		expect.Equal(t, fmt.Sprint(holders, " of 2 let go"), want, got)
	}
}
