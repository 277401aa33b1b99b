package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func TestStatusDescribesTheMember(t *testing.T) {
	e := framework.NewEnv(t)
	current := e.AddNode(eu, stringMap{"topology.kubernetes.io/zone": "west-b", "topology.kubernetes.io/region": "west"})
	e.AddNode(eu,
		stringMap{"failure-domain.beta.kubernetes.io/zone": "west-a", "failure-domain.beta.kubernetes.io/region": "west"})
	e.AddNode(eu, stringMap{
		"topology.kubernetes.io/zone": "east-a", "failure-domain.beta.kubernetes.io/zone": "ignored",
		"topology.kubernetes.io/region": "east",
	})
	e.AddNode(eu, nil)
	e.StartManager()
	e.Join(eu, us)

	e.AwaitTopology(eu, `4 nodes in "west" [east-a west-a west-b]`)
	e.AwaitTopology(us, `0 nodes in "" []`)
	version, err := eu.Client.Discovery().ServerVersion()
	e.NoError(err)
	t.Log("The fleet runs Kubernetes", version.GitVersion)
	member := e.AwaitMember("eu", "Healthy")
	e.WantEqual("version", version.GitVersion, member.Status.KubernetesVersion)
	e.WantEqual("cluster ID", string(e.GetNamespace(eu, "kube-system").UID), member.Status.ClusterID)
	e.AwaitEvent(member, "Normal", "Healthy")

	e.AddNode(eu, stringMap{"topology.kubernetes.io/zone": "east-a", "topology.kubernetes.io/region": "east"})
	e.NoError(eu.Client.CoreV1().Nodes().Delete(e.Ctx, current, metav1.DeleteOptions{}))
	e.AwaitTopology(eu, `4 nodes in "west" [east-a west-a]`)
}

// scriptProbes returns a function that responds to the next health checks through g: '+' passes and '-' fails. The
// function returns once the following probe has arrived. That probe is blocked until the next call, so only the test
// changes the member's health.
func scriptProbes(e *framework.Env, g *framework.Gateway) func(script string) {
	arrived, answers := make(chan struct{}), make(chan rune)
	g.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/healthz" {
			return false
		}
		select {
		case arrived <- struct{}{}:
		case <-r.Context().Done():
			return true
		}
		if answer := <-answers; answer != '-' {
			return false
		}
		http.Error(w, "[+]ping ok\n[-]etcd failed: reason withheld\nhealthz check failed", http.StatusInternalServerError)
		return true
	})
	e.Cleanup(func() { close(answers) })
	<-arrived
	return func(script string) {
		for _, answer := range script {
			answers <- answer
			<-arrived
		}
	}
}

func TestReadyFollowsTheThresholds(t *testing.T) {
	e := framework.NewEnv(t)
	g := e.NewGateway(eu)
	m := e.StartManager("--cluster-health-timeout=10m", "--cluster-failure-threshold=3", "--cluster-success-threshold=2")
	e.JoinThrough(g)
	e.Join(us)
	e.Settle(eu)
	probe := scriptProbes(e, g)

	a := e.StartAudit()
	probe("--+" + "-+-+-+" + "--")
	e.AwaitProbes(us, 3)
	a.WantNoWrites()

	probe("-")
	down := e.AwaitMember("eu", "Unhealthy", "500", "etcd failed")
	e.AwaitEvent(down, "Warning", "Unhealthy")
	m.AwaitMetric(`atoll_member_ready{member="eu"}`, 0, 0)

	a = e.StartAudit()
	probe("-+-+-+")
	e.AwaitProbes(us, 3)
	a.WantNoWrites()

	probe("+")
	e.AwaitMember("eu", "Healthy")
	m.AwaitMetric(`atoll_member_ready{member="eu"}`, 1, 1)
}

func TestSecretComesBackWithinTheThreshold(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManager("--cluster-failure-threshold=100000")
	e.Join(eu, us)
	e.FederateAndWait(spec{}, 2)
	e.Settle(eu)

	a := e.StartAudit()
	e.DeleteSecret("eu")
	e.AwaitProbes(us, 3)
	e.SetSecret("eu", framework.TokenCredential(eu))
	e.AwaitProbes(eu, 5)
	a.WantNoWrites()
	e.WantEqual("new watches", 0, a.Count(eu, "watch", "namespaces"))

	m.Stop()
	e.StartManager()
	e.DeleteSecret("eu")
	e.AwaitMember("eu", "InvalidCredentials", "atoll-system/eu", "not found")
}

func TestRestartIsNotHeldUpByBrokenMembers(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManager()
	e.Join(eu, us, ap)
	old := e.FederateAndWait(spec{}, 3)
	m.Stop()

	e.Hang(us)
	e.DeleteSecret("ap")
	e.PatchSource(old, `{"spec":{"labels":{"edited":"meanwhile"}}}`)
	// With these flags, anything that waited for us or ap would make the test time out.
	e.StartManager("--cluster-health-timeout=1h", "--cluster-failure-threshold=100000")
	e.AwaitLabels(eu, old, stringMap{"edited": "meanwhile"})
	e.AwaitSource(old, "Progressing", 1, 3)
	for range 20 {
		name := framework.UniqueName("new")
		e.Federate(name, spec{})
		e.AwaitLabels(eu, name, nil)
	}
	e.AwaitMember("us", "Healthy")
	e.AwaitMember("ap", "Healthy")
}

func TestMemberWithBrokenAPIAndForbiddenNodesIsServed(t *testing.T) {
	e := framework.NewEnv(t)
	e.Apply(eu, `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.broken.example.com}
spec: {group: broken.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: default, name: missing}}`)
	e.Apply(eu, framework.LimitedRBAC("namespaces", "namespaces", "get, list, watch, create, patch"))
	e.AddNode(eu, stringMap{"topology.kubernetes.io/zone": "a"})
	e.StartManager()
	e.RegisterPush("eu", eu.Endpoint, e.LimitedCredential(eu))

	e.AwaitLabels(eu, e.FederateAndWait(spec{}, 1), nil)
	awaitRefusal := func(want bool) {
		t.Helper()
		e.Eventually("NodesListed", func() error {
			conditions := e.AwaitMember("eu", "Healthy").Status.Conditions
			return framework.ErrorUnless(meta.IsStatusConditionFalse(conditions, "NodesListed") == want,
				"the conditions are %v", conditions)
		})
	}
	awaitRefusal(true)

	e.Run("once it may list nodes", func(e *framework.Env) {
		e.Apply(eu, framework.LimitedRBAC("nodes", "nodes", "list"))
		e.AwaitTopology(eu, `1 nodes in "" [a]`)
		awaitRefusal(false)
	})
	awaitRefusal(true)
	e.AwaitTopology(eu, `1 nodes in "" [a]`)
}

func TestFailedNodeListingIsExplainedAndRetried(t *testing.T) {
	e := framework.NewEnv(t)
	e.AddNode(eu, stringMap{"topology.kubernetes.io/region": "west"})
	g := e.NewGateway(eu)
	g.Intercept(framework.FailRequests(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/nodes") }))
	e.StartManager("--zone-refresh-period=1h")
	e.JoinThrough(g)
	e.Eventually("NodesListed", func() error {
		member := e.AwaitMember("eu", "Healthy")
		return framework.CheckCondition(member.Status.Conditions, member.Generation, "NodesListed", "", "ListFailed",
			[]string{"listing nodes"})
	})
	g.Intercept(nil)
	e.AwaitTopology(eu, `1 nodes in "west" []`)
}

func TestClusterIsDeletedDuringAProbe(t *testing.T) {
	e := framework.NewEnv(t)
	g := e.NewGateway(eu)
	m := e.StartManager("--cluster-health-timeout=1h")
	e.JoinThrough(g)
	name := e.FederateAndWait(spec{}, 1)

	probing := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(probing) })
	g.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/healthz" {
			arrive()
			<-r.Context().Done()
		}
		return r.URL.Path == "/healthz"
	})
	<-probing
	e.Unjoin("eu")
	e.AwaitSource(name, "NoClusters", 0, 0, "no member is registered")
	awaitForgotten(e, m, g)
}

// awaitForgotten waits until the controller-manager has no connection and no metric for the member behind g.
func awaitForgotten(e *framework.Env, m *framework.Process, g *framework.Gateway) {
	e.Helper()
	e.Eventually("its connections to close", func() error {
		return framework.ErrorUnless(g.Connections.Load() == 0, "%d are open", g.Connections.Load())
	})
	e.Eventually("its metrics to go", func() error {
		page, err := m.Get("/metrics")
		e.NoError(err)
		return framework.ErrorUnless(!strings.Contains(page, fmt.Sprintf("member=%q", g.Cluster.Name)), "some are left")
	})
}

func TestDeletionThatTheWatchMissed(t *testing.T) {
	e := framework.NewEnv(t)
	toHost, toMember := e.NewGateway(host), e.NewGateway(eu)
	m := e.StartManager("--kubeconfig", e.WriteFile("kubeconfig", e.KubeconfigThrough(toHost), 0o600), "--leader-elect=false")
	e.JoinThrough(toMember)

	// The informer can learn of the deletion only from a new list, which gives it a tombstone.
	var deleted atomic.Bool
	toHost.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		resumes := r.URL.Query().Has("watch") && !r.URL.Query().Has("sendInitialEvents")
		if !strings.HasSuffix(r.URL.Path, "/clusters") || deleted.Load() && !resumes {
			return false
		}
		http.Error(w, "too old", http.StatusGone)
		return true
	})
	toHost.CloseClientConnections()
	e.Unjoin("eu")
	deleted.Store(true)
	awaitForgotten(e, m, toMember)
}

func TestOldStatusHasOtherConditions(t *testing.T) {
	e := framework.NewEnv(t)
	e.RegisterPush("eu", eu.Endpoint, framework.TokenCredential(eu))
	member, err := e.Clusters.Get(e.Ctx, "eu", metav1.GetOptions{})
	e.NoError(err)
	foreign := metav1.Condition{Type: "Audited", Status: "True", Reason: "ByOthers", LastTransitionTime: metav1.Unix(1e9, 0)}
	member.Status = v1alpha1.ClusterStatus{Conditions: []metav1.Condition{
		foreign, {
			Type: "NodesListed", Status: "False", Reason: "ListFailed", Message: "once", LastTransitionTime: metav1.Unix(1e9, 0),
		},
	}}
	e.Succeeds(e.Clusters.UpdateStatus(e.Ctx, member, metav1.UpdateOptions{}))

	e.StartManager()
	e.AwaitTopology(eu, `0 nodes in "" []`)
	conditions := e.AwaitMember("eu", "Healthy").Status.Conditions
	e.WantEqual("number of conditions", 2, len(conditions))
	e.WantEqual("the foreign condition", &foreign, meta.FindStatusCondition(conditions, "Audited"))
}

func TestJoiningAndUnjoiningLeaksNothing(t *testing.T) {
	e := framework.NewEnv(t)
	g := e.NewGateway(eu)
	m := e.StartManager()
	name := framework.UniqueName("team")
	e.Federate(name, spec{})
	cycle := func() {
		e.JoinThrough(g)
		e.AwaitSource(name, "Synced", 1, 1)
		e.Unjoin("eu")
		e.AwaitSource(name, "NoClusters", 0, 0)
	}
	cycle()
	awaitForgotten(e, m, g)
	goroutines := m.MustMetric("go_goroutines")

	for range 100 {
		cycle()
	}
	awaitForgotten(e, m, g)
	// The HTTP server's own goroutines come and go. A leak would leave a hundred.
	m.AwaitMetric("go_goroutines", 1, goroutines+5)
}
