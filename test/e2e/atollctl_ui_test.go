package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

func TestUIFollowsTheFleet(t *testing.T) {
	e := framework.NewEnv(t)
	e.StartManagerNoElection(framework.NoDeletionDelay, fastEvictions)
	e.RunFakeKubelets(eu, us)
	ui := e.StartUI()
	e.Run("the first members", func(e *framework.Env) {
		overview := e.OpenPage(ui, "")
		overview.Await("#notice", "No members yet", "atollctl join")
		e.Join(eu, us, ap)
		overview.Await("#totals", "3 of 3 Ready")
	})
	e.Run("a rollout", func(e *framework.Env) { testUIRollout(e, ui) })
	e.Run("a held deletion", func(e *framework.Env) { testUIHeldDeletion(e, ui) })
	e.Run("an outage", func(e *framework.Env) { testUIOutage(e, ui) })
}

func testUIRollout(e *framework.Env, ui *framework.UI) {
	strategy := e.NewStrategy("stages: [{name: canary, placement: {clusterNames: [eu]}, approval: true}]")
	w := e.CreateWebWorkload("placement: {clusterNames: [eu, us]}, rolloutStrategy: " + strategy)
	w.Rollout().Promote("canary")
	w.Rollout().Await("Complete")
	overview, page := e.OpenPage(ui, ""), e.OpenPage(ui, w.Ref())
	canary, rest := framework.ID("stage/canary"), framework.ID("stage/rest")

	w.BreakImage(eu, framework.NextImage)
	w.SetManifests(framework.DeploymentYAML("web", 2, framework.NextImage))
	page.Await(canary, "eu", "Updating")
	page.Await(rest, "Pending", "us", "stable revision")

	w.FixImage(eu, framework.NextImage)
	page.Await(canary, "AwaitingApproval")
	page.Await("#rollout", "1 of 2 members updated")
	overview.Await("#approvals", w.Namespace+"/web")
	w.AwaitImage(framework.GoodImage, us)

	e.RunPasted(page.Command("#approvals", "rollout promote")).Want(0, "promoted")
	page.Await("#rollout", "2 of 2 members updated")
	page.Await(canary, "Passed")
	page.Await(rest, "Passed")
	overview.AwaitNot("#approvals", w.Namespace)
	w.AwaitImage(framework.NextImage, us)
}

func testUIHeldDeletion(e *framework.Env, ui *framework.UI) {
	team := e.AddTeamObject(eu, e.FederateTo(eu.Name))
	addPVC(e, team)
	overview := e.OpenPage(ui, "")
	overview.Await("#grid", team.Name)

	e.DeleteSource(team.Name)
	overview.Await("#approvals", team.Name, "PersistentVolumeClaim")
	overview.Await(framework.ID("fedns/"+team.Name), "DeletionHeld")
	e.WantEqual("the deletion timestamp", (*metav1.Time)(nil), e.GetNamespace(eu, team.Name).DeletionTimestamp)

	// The shell has no terminal at which to confirm.
	e.RunPasted(overview.Command("#approvals", "approve ")+" --yes").Want(0, "PersistentVolumeClaims included")
	overview.AwaitNot("#approvals", team.Name)
	e.Eventually("the namespace to be deleted", func() error {
		left, err := eu.Client.CoreV1().Namespaces().List(e.Ctx, metav1.ListOptions{
			FieldSelector: "status.phase=Active,metadata.name=" + team.Name,
		})
		e.NoError(err)
		return framework.ErrorUnless(len(left.Items) == 0, "it is active")
	})
}

func testUIOutage(e *framework.Env, ui *framework.UI) {
	w := newFailoverWorkload(e, route{eu, us}, "FROM, TO", "cluster: {tolerationSeconds: 3600}")
	overview, page := e.OpenPage(ui, ""), e.OpenPage(ui, w.Ref())
	const currentStep = "#groups [aria-current=step]"
	member := framework.ID("member/eu")

	e.Hang(eu)
	overview.Await(member, "NotReady", "Unreachable")
	overview.Await("#totals", "2 of 3 Ready")
	overview.Await("#problems", "Unreachable", "explain member/eu")
	page.Await(currentStep, "Failing")
	down := w.Get().Status.Clusters[0].DownSince.UTC()
	page.Await("#groups", down.Format(time.RFC3339), "Moves, if nothing changes, at "+down.Add(time.Hour).Format(time.RFC3339))
	// Nothing on the host changes, and the timers run on.
	const timers = `document.querySelector("#groups").innerText`
	page.AwaitValue(timers+" === "+e.ToJSON(page.Strings("[" + timers + "]")[0]), "false")

	w.BreakPods(us)
	w.Patch("{spec: {failover: {cluster: {tolerationSeconds: 1}}}}")
	page.Await(currentStep, "Replacing")
	w.FixPods(us)
	page.Await(currentStep, "Purging")
	page.Await(framework.ID("group/Healthy"), "us")

	e.NoError(eu.Resume())
	overview.Await("#totals", "3 of 3 Ready")
	overview.AwaitNot(member+", #problems", "NotReady", "Unreachable")
	page.Await("#table", "Eviction Purged")
	page.AwaitValue(fmt.Sprintf("document.querySelector(%q)", currentStep), "null")
}

func TestUISaysWhenItIsStale(t *testing.T) {
	e := framework.NewEnv(t)
	m := e.StartManager()
	e.Join(eu)
	ui := e.StartUI()
	page := e.OpenPage(ui, "")
	awaitLive := func() {
		e.Helper()
		page.Await("#liveness", "Live")
		page.AwaitNot("#warnings", "stale")
	}
	awaitLive()

	m.Stop()
	page.Await("#liveness", "No leader")
	page.Await("#warnings", "no controller-manager is the leader", "get pods")

	for _, outage := range []struct{ begin, end func() }{
		{func() { e.Hang(host) }, func() { e.NoError(host.Resume()) }},
		{func() { e.NoError(host.Kill()) }, func() { e.Restart(host) }},
	} {
		func() {
			outage.begin()
			defer outage.end()
			page.Await("#liveness", "Host unreachable")
			page.Await("#warnings", "stale: it is what the host reported at")
			page.Await(framework.ID("member/eu"), "Ready")
		}()
		page.Await("#liveness", "No leader")
	}

	e.StartManager()
	awaitLive()
	e.Join(us)
	page.Await("#totals", "2 of 2 Ready")

	page.ExpectFailedRequests = true
	e.NoError(ui.Signal(syscall.SIGINT))
	page.Await("#liveness", "Disconnected")
	page.AwaitNot("#liveness", "Live")
	page.Await("#warnings", "atollctl ui doesn't respond")
	e.NoError(ui.Wait())
}
