package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// addedNode labels the Nodes that tests make. Those that a cluster has of its own are in no zone or region.
const addedNode = "example.com/added"

func (e *env) addNode(c *testbed.Cluster, labels stringMap) string {
	e.Helper()
	node := corev1apply.Node(unique("node")).WithLabels(labels).WithLabels(stringMap{addedNode: "true"})
	e.succeeds(c.Client.CoreV1().Nodes().Apply(e.ctx, node, metav1.ApplyOptions{FieldManager: "e2e"}))
	e.Cleanup(func() {
		e.check(c.Client.CoreV1().Nodes().DeleteCollection(e.ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: addedNode}))
	})
	return *node.Name
}

// awaitTopology counts only the nodes that tests have added.
func (e *env) awaitTopology(c *testbed.Cluster, want string) {
	e.Helper()
	e.eventually(c.Name+" to have "+want, func() error {
		status := e.awaitMember(c.Name, "Healthy").Status
		if status.NodeCount == nil {
			return errors.New("it has no node count")
		}
		own, err := c.Client.CoreV1().Nodes().List(e.ctx, metav1.ListOptions{LabelSelector: "!" + addedNode})
		if err != nil {
			return err
		}
		got := fmt.Sprintf("%d nodes in %q %v", int(*status.NodeCount)-len(own.Items), status.Region, status.Zones)
		return unless(got == want, "it has %s", got)
	})
}

func TestStatusDescribesTheMember(t *testing.T) {
	e := newEnv(t)
	current := e.addNode(eu, stringMap{"topology.kubernetes.io/zone": "west-b", "topology.kubernetes.io/region": "west"})
	e.addNode(eu, stringMap{"failure-domain.beta.kubernetes.io/zone": "west-a", "failure-domain.beta.kubernetes.io/region": "west"})
	e.addNode(eu, stringMap{"topology.kubernetes.io/zone": "east-a", "failure-domain.beta.kubernetes.io/zone": "ignored", "topology.kubernetes.io/region": "east"})
	e.addNode(eu, nil)
	e.start()
	e.join(eu, us)

	e.awaitTopology(eu, `4 nodes in "west" [east-a west-a west-b]`)
	e.awaitTopology(us, `0 nodes in "" []`)
	version, err := eu.Client.Discovery().ServerVersion()
	e.check(err)
	t.Log("The fleet runs Kubernetes", version.GitVersion)
	member := e.awaitMember("eu", "Healthy")
	e.wantEqual("version", version.GitVersion, member.Status.KubernetesVersion)
	e.wantEqual("cluster ID", string(e.namespace(eu, "kube-system").UID), member.Status.ClusterID)
	e.awaitEvent(member, "Normal", "Healthy")

	e.addNode(eu, stringMap{"topology.kubernetes.io/zone": "east-a", "topology.kubernetes.io/region": "east"})
	e.check(eu.Client.CoreV1().Nodes().Delete(e.ctx, current, metav1.DeleteOptions{}))
	e.awaitTopology(eu, `4 nodes in "west" [east-a west-a]`)
}

// scriptProbes answers g's next health checks by a script of '+' and '-', and returns once the probe
// after them has begun. That one is held until the next script, so that the test alone moves the member.
func (e *env) scriptProbes(g *gateway) func(script string) {
	arrived, answers := make(chan struct{}), make(chan rune)
	g.intercept(func(w http.ResponseWriter, r *http.Request) bool {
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
	e := newEnv(t)
	g := e.gateway(eu)
	m := e.start("--cluster-health-timeout=10m", "--cluster-failure-threshold=3", "--cluster-success-threshold=2")
	e.joinThrough(g)
	e.join(us)
	e.settle(eu)
	probe := e.scriptProbes(g)

	a := e.audit()
	probe("--+" + "-+-+-+" + "--")
	e.awaitProbes(us, 3)
	a.wantNoWrites()

	probe("-")
	down := e.awaitMember("eu", "Unhealthy", "500", "etcd failed")
	e.awaitEvent(down, "Warning", "Unhealthy")
	m.awaitMetric(`atoll_member_ready{member="eu"}`, 0, 0)

	a = e.audit()
	probe("-+-+-+")
	e.awaitProbes(us, 3)
	a.wantNoWrites()

	probe("+")
	e.awaitMember("eu", "Healthy")
	m.awaitMetric(`atoll_member_ready{member="eu"}`, 1, 1)
}

func TestSecretComesBackWithinTheThreshold(t *testing.T) {
	e := newEnv(t)
	m := e.start("--cluster-failure-threshold=100000")
	e.join(eu, us)
	e.federated(spec{}, 2)
	e.settle(eu)

	a := e.audit()
	e.deleteSecret("eu")
	e.awaitProbes(us, 3)
	e.setSecret("eu", tokenOf(eu))
	e.awaitProbes(eu, 5)
	a.wantNoWrites()
	e.wantEqual("new watches", 0, a.count(eu, "watch", "namespaces"))

	m.stop()
	e.start()
	e.deleteSecret("eu")
	e.awaitMember("eu", "InvalidCredentials", "atoll-system/eu", "not found")
}

func TestRestartIsNotHeldUpByBrokenMembers(t *testing.T) {
	e := newEnv(t)
	m := e.start()
	e.join(eu, us, ap)
	old := e.federated(spec{}, 3)
	m.stop()

	e.hang(us)
	e.deleteSecret("ap")
	e.patchSource(old, `{"spec":{"labels":{"edited":"meanwhile"}}}`)
	// With these flags, whatever waited for either of them would wait for longer than the test does.
	e.start("--cluster-health-timeout=1h", "--cluster-failure-threshold=100000")
	e.awaitLabels(eu, old, stringMap{"edited": "meanwhile"})
	e.awaitSource(old, "Progressing", 1, 3)
	for range 20 {
		name := unique("new")
		e.federate(name, spec{})
		e.awaitLabels(eu, name, nil)
	}
	e.awaitMember("us", "Healthy")
	e.awaitMember("ap", "Healthy")
}

func TestMemberWithBrokenAPIAndForbiddenNodesIsServed(t *testing.T) {
	e := newEnv(t)
	e.apply(eu, `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.broken.example.com}
spec: {group: broken.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: default, name: missing}}`)
	e.apply(eu, limitedRights("namespaces", "namespaces", "get, list, watch, create, patch"))
	e.addNode(eu, stringMap{"topology.kubernetes.io/zone": "a"})
	e.start()
	e.register("eu", eu.Endpoint, e.limitedCredential(eu))

	e.awaitLabels(eu, e.federated(spec{}, 1), nil)
	awaitRefusal := func(want bool) {
		t.Helper()
		e.eventually("NodesListed", func() error {
			conditions := e.awaitMember("eu", "Healthy").Status.Conditions
			return unless(meta.IsStatusConditionFalse(conditions, "NodesListed") == want, "the conditions are %v", conditions)
		})
	}
	awaitRefusal(true)

	e.run("once it may list nodes", func(e *env) {
		e.apply(eu, limitedRights("nodes", "nodes", "list"))
		e.awaitTopology(eu, `1 nodes in "" [a]`)
		awaitRefusal(false)
	})
	awaitRefusal(true)
	e.awaitTopology(eu, `1 nodes in "" [a]`)
}

func TestFailedNodeListingIsExplainedAndRetried(t *testing.T) {
	e := newEnv(t)
	e.addNode(eu, stringMap{"topology.kubernetes.io/region": "west"})
	g := e.gateway(eu)
	g.intercept(failing(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/nodes") }))
	e.start("--zone-refresh-period=1h")
	e.joinThrough(g)
	e.eventually("NodesListed", func() error {
		member := e.awaitMember("eu", "Healthy")
		return hasReason(member.Status.Conditions, member.Generation, "NodesListed", "", "ListFailed", []string{"listing nodes"})
	})
	g.intercept(nil)
	e.awaitTopology(eu, `1 nodes in "west" []`)
}

// limitedRights returns manifests that give the limited account some verbs on a core resource.
func limitedRights(name, resource, verbs string) string {
	return fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: limited-%[1]s}
rules: [{apiGroups: [""], resources: [%[2]s], verbs: [%[3]s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: limited-%[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: limited-%[1]s}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %[4]s}]`, name, resource, verbs, limitedUser)
}

func TestClusterIsDeletedDuringAProbe(t *testing.T) {
	e := newEnv(t)
	g := e.gateway(eu)
	m := e.start("--cluster-health-timeout=1h")
	e.joinThrough(g)
	name := e.federated(spec{}, 1)

	probing := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(probing) })
	g.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/healthz" {
			arrive()
			<-r.Context().Done()
		}
		return r.URL.Path == "/healthz"
	})
	<-probing
	e.unjoin("eu")
	e.awaitSource(name, "NoClusters", 0, 0, "no member is registered")
	e.awaitForgotten(m, g)
}

// awaitForgotten waits until nothing is left of the member behind g.
func (e *env) awaitForgotten(m *manager, g *gateway) {
	e.Helper()
	e.eventually("its connections to close", func() error { return unless(g.connections.Load() == 0, "%d are open", g.connections.Load()) })
	e.eventually("its metrics to go", func() error {
		page, err := m.get("/metrics")
		e.check(err)
		return unless(!strings.Contains(page, fmt.Sprintf("member=%q", g.cluster.Name)), "some are left")
	})
}

func TestDeletionThatTheWatchMissed(t *testing.T) {
	e := newEnv(t)
	toHost, toMember := e.gateway(host), e.gateway(eu)
	m := e.start("--kubeconfig", e.writeFile("kubeconfig", e.kubeconfigThrough(toHost), 0o600), "--leader-elect=false")
	e.joinThrough(toMember)

	// The informer can learn of the deletion only from a new list, which gives it a tombstone.
	var deleted atomic.Bool
	toHost.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		resumes := r.URL.Query().Has("watch") && !r.URL.Query().Has("sendInitialEvents")
		if !strings.HasSuffix(r.URL.Path, "/clusters") || deleted.Load() && !resumes {
			return false
		}
		http.Error(w, "too old", http.StatusGone)
		return true
	})
	toHost.CloseClientConnections()
	e.unjoin("eu")
	deleted.Store(true)
	e.awaitForgotten(m, toMember)
}

func TestOldStatusHasOtherConditions(t *testing.T) {
	e := newEnv(t)
	e.register("eu", eu.Endpoint, tokenOf(eu))
	member, err := clusters.Get(e.ctx, "eu", metav1.GetOptions{})
	e.check(err)
	foreign := metav1.Condition{Type: "Audited", Status: "True", Reason: "ByOthers", LastTransitionTime: metav1.Unix(1e9, 0)}
	member.Status = v1alpha1.ClusterStatus{Conditions: []metav1.Condition{
		foreign, {Type: "NodesListed", Status: "False", Reason: "ListFailed", Message: "once", LastTransitionTime: metav1.Unix(1e9, 0)},
	}}
	e.succeeds(clusters.UpdateStatus(e.ctx, member, metav1.UpdateOptions{}))

	e.start()
	e.awaitTopology(eu, `0 nodes in "" []`)
	conditions := e.awaitMember("eu", "Healthy").Status.Conditions
	e.wantEqual("number of conditions", 2, len(conditions))
	e.wantEqual("the foreign condition", &foreign, meta.FindStatusCondition(conditions, "Audited"))
}

func TestJoiningAndUnjoiningLeaksNothing(t *testing.T) {
	e := newEnv(t)
	g := e.gateway(eu)
	m := e.start()
	name := unique("team")
	e.federate(name, spec{})
	cycle := func() {
		e.joinThrough(g)
		e.awaitSource(name, "Synced", 1, 1)
		e.unjoin("eu")
		e.awaitSource(name, "NoClusters", 0, 0)
	}
	cycle()
	e.awaitForgotten(m, g)
	goroutines := m.mustMetric("go_goroutines")

	for range 100 {
		cycle()
	}
	e.awaitForgotten(m, g)
	// The HTTP server's own goroutines come and go. A leak would leave a hundred.
	m.awaitMetric("go_goroutines", 1, goroutines+5)
}
