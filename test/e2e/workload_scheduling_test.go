package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

// Every workload here prefers ap, which joins last. A pick that was made anew would go there.
func TestWorkloadPicksAreSticky(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManagerNoElection(framework.NoDeletionDelay)
	e.RunFakeKubelets(eu, us, ap)
	e.Join(eu)
	pulling := e.JoinPull(us, framework.NoLeaderElection)
	namespace := e.NewWorkloadNamespace(spec{}, 2)
	create := func(name, order, scheduling string) framework.Workload {
		return e.CreateWorkload(namespace, name,
			"placement: {clusterNames: ["+order+"]}, scheduling: {"+scheduling+"}", framework.DeploymentYAML(name, 1,
				framework.GoodImage))
	}
	standings := map[framework.Workload]string{
		create("pushed", "ap, eu, us", "clusterCount: 1"): "eu=Healthy",
		create("pulled", "ap, us, eu", "clusterCount: 1"): "us=Healthy",
		create("both", "ap, eu, us", "clusterCount: 2"):   bothHealthy,
	}
	awaitStandings := func() {
		e.Helper()
		for w, standing := range standings {
			w.AwaitState(standing)
			w.AwaitCondition("Scheduled", "Scheduled")
		}
	}
	awaitStandings()
	short := create("short", "ap, eu, us", "clusterCount: 3")
	short.AwaitCondition("Scheduled", "NotEnoughClusters")
	short.AwaitState(bothHealthy)

	t.Log("A member is added, and the others are cordoned")
	a := e.StartAudit()
	e.Join(ap)
	for _, name := range []string{"eu", "us"} {
		e.PatchMember(name, `{"spec":{"unschedulable":true}}`)
		e.AwaitMember(name, "Healthy")
	}
	standings[short] = "ap=Healthy " + bothHealthy
	awaitStandings()
	standings[create("late", "eu, us, ap", "clusterCount: 1")] = "ap=Healthy"
	awaitStandings()
	a.WantNoWrites(eu, us)
	for _, name := range []string{"eu", "us"} {
		e.PatchMember(name, `{"spec":{"unschedulable":false}}`)
	}

	for _, worksToo := range []bool{false, true} {
		t.Log("Every status is lost; the Works too:", worksToo)
		a = e.StartAudit()
		m.Kill()
		for w := range standings {
			w.Patch("{status: null}", "status")
			e.WantEqual("the status", v1alpha1.FederatedWorkloadStatus{}, w.Get().Status)
		}
		if worksToo {
			pulling.Kill()
			e.NoError(e.Object(host, v1alpha1.MemberNamespace("us"), "Work/").API.DeleteCollection(e.Ctx,
				metav1.DeleteOptions{}, metav1.ListOptions{}))
			pulling = e.RestartAgent(pulling)
		}
		m = e.StartManagerNoElection(framework.NoDeletionDelay)
		awaitStandings()
		a.WantNoWrites(eu, us, ap)
	}
}
