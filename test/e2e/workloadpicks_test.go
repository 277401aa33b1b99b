package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Every workload here prefers ap, which joins last. A pick that was made anew would go there.
func TestWorkloadPicksAreSticky(t *testing.T) {
	e := newEnv(t)
	m := e.startAlone(noDelay)
	e.runPods(eu, us, ap)
	e.join(eu)
	pulling := e.joinPull(us, alone)
	namespace := e.teamNamespace(spec{}, 2)
	create := func(name, order, scheduling string) workload {
		return e.createWorkload(namespace, name, "placement: {clusterNames: ["+order+"]}, scheduling: {"+scheduling+"}", deploymentOf(name, 1, goodImage))
	}
	standings := map[workload]string{
		create("pushed", "ap, eu, us", "clusterCount: 1"): "eu=Healthy",
		create("pulled", "ap, us, eu", "clusterCount: 1"): "us=Healthy",
		create("both", "ap, eu, us", "clusterCount: 2"):   bothHealthy,
	}
	awaitStandings := func() {
		e.Helper()
		for w, standing := range standings {
			w.await(standing)
			w.awaitCondition("Scheduled", "Scheduled")
		}
	}
	awaitStandings()
	short := create("short", "ap, eu, us", "clusterCount: 3")
	short.awaitCondition("Scheduled", "NotEnoughClusters")
	short.await(bothHealthy)

	t.Log("A member is added, and the others are cordoned")
	a := e.audit()
	e.join(ap)
	for _, name := range []string{"eu", "us"} {
		e.patchMember(name, `{"spec":{"unschedulable":true}}`)
		e.awaitMember(name, "Healthy")
	}
	standings[short] = "ap=Healthy " + bothHealthy
	awaitStandings()
	standings[create("late", "eu, us, ap", "clusterCount: 1")] = "ap=Healthy"
	awaitStandings()
	a.wantNoWrites(eu, us)
	for _, name := range []string{"eu", "us"} {
		e.patchMember(name, `{"spec":{"unschedulable":false}}`)
	}

	for _, worksToo := range []bool{false, true} {
		t.Log("Every status is lost; the Works too:", worksToo)
		a = e.audit()
		m.Kill()
		for w := range standings {
			w.patch("{status: null}", "status")
			e.wantEqual("the status", v1alpha1.FederatedWorkloadStatus{}, w.get().Status)
		}
		if worksToo {
			pulling.Kill()
			e.check(e.object(host, v1alpha1.MemberNamespace("us"), "Work/").api.DeleteCollection(e.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
			pulling = e.reviveAgent(pulling)
		}
		m = e.startAlone(noDelay)
		awaitStandings()
		a.wantNoWrites(eu, us, ap)
	}
}
