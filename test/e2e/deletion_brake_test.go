package e2e

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/test/e2e/framework"
)

const (
	heldForBudget = "more than --max-pending-deletions sources waited"
	heldForPVC    = "holds a PersistentVolumeClaim"
)

// awaitApprovalCommand waits until a source's deletion is held, and returns the arguments of the kubectl command that
// its status suggests.
func awaitApprovalCommand(e *framework.Env, name, why string) []string {
	e.Helper()
	const lead = "to approve, run kubectl "
	message := meta.FindStatusCondition(e.AwaitSourceReason(name, "DeletionHeld", why, lead).Status.Conditions, "Synced").Message
	_, command, _ := strings.Cut(message, lead)
	command, _, _ = strings.Cut(command, ";")
	return strings.Fields(command)
}

func approve(e *framework.Env, name, why string) {
	e.Helper()
	e.Succeeds(e.Kubectl(host, "", awaitApprovalCommand(e, name, why)...))
}

// addPVC creates a PersistentVolumeClaim that Atoll doesn't manage.
func addPVC(e *framework.Env, t framework.TeamNamespace) {
	e.Helper()
	e.Succeeds(t.Member.Client.CoreV1().PersistentVolumeClaims(t.Name).Create(e.Ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			},
		},
	}, metav1.CreateOptions{}))
}

func awaitWaitingDeletions(m *framework.Process, pending, held float64) {
	m.Env.Helper()
	m.AwaitMetric(`atoll_deletions_waiting{state="pending"}`, pending, pending)
	m.AwaitMetric(`atoll_deletions_waiting{state="held"}`, held, held)
}

func testBrake(e *framework.Env) {
	const limit = "--max-pending-deletions=2"
	m := e.StartManager(framework.LongDeletionDelay, limit)
	e.Join(eu, us)
	e.SetMemberLabel("prod", "yes", "eu", "us")
	plain := e.AddTeamObject(eu, e.FederateAndWait(e.SampleSpec("DeleteContents", "", "eu"), 1))
	cancelled := e.AddTeamObject(eu, e.FederateAndWait(e.SampleSpec("Delete", "", "eu"), 1))
	stateful := e.AddTeamObject(eu, e.FederateAndWait(e.SampleSpec("Delete", "", "eu"), 1))
	addPVC(e, stateful)
	var relabelled [3]framework.TeamNamespace
	for i := range relabelled {
		relabelled[i] = e.AddTeamObject(us,
			e.FederateAndWait(framework.SelectingLabel("prod", e.SampleSpec("", "DeleteContents")), 2))
	}
	awaitWaitingDeletions(m, 0, 0)

	// Deletions within the budget are pending. One more holds them all.
	for _, t := range []framework.TeamNamespace{plain, cancelled} {
		e.DeleteSource(t.Name)
		e.AwaitSourceReason(t.Name, "DeletionPending")
	}
	awaitWaitingDeletions(m, 2, 0)
	e.DeleteSource(stateful.Name)
	command := awaitApprovalCommand(e, plain.Name, heldForBudget)
	e.AwaitEvent(e.AwaitSourceReason(cancelled.Name, "DeletionHeld", heldForBudget), "Warning", "DeletionHeld")
	awaitWaitingDeletions(m, 0, 3)

	m.Stop()
	m = e.StartManager(framework.NoDeletionDelay, limit)

	e.Run("an approval from before a restart releases its own source alone", func(e *framework.Env) {
		e.Succeeds(e.Kubectl(host, "", "annotate", "fedns", cancelled.Name, command[len(command)-1]))
		e.Succeeds(e.Kubectl(host, "", command...))
		e.AwaitSourceGone(plain.Name)
		e.WantState(framework.Emptied, plain)
		awaitWaitingDeletions(m, 0, 2)
	})

	e.Run("a namespace with a PVC stays whole until that is approved too", func(e *framework.Env) {
		approve(e, stateful.Name, heldForBudget)
		e.AwaitSourceReason(stateful.Name, "DeletionHeld", heldForPVC)
		e.Settle(eu)
		e.WantState(framework.Intact, stateful)
		approve(e, stateful.Name, heldForPVC)
		e.AwaitState(framework.Deleted, stateful)
	})

	e.Run("a hold outlasts the bulk deletion, until Retain cancels it", func(e *framework.Env) {
		e.AwaitSourceReason(cancelled.Name, "DeletionHeld", heldForBudget)
		awaitWaitingDeletions(m, 0, 1)
		e.PatchSource(cancelled.Name, `{"spec":{"deletionPolicy":"Retain"}}`)
		e.AwaitSourceGone(cancelled.Name)
		e.WantState(framework.Intact, cancelled)
		awaitWaitingDeletions(m, 0, 0)
	})

	first, second, third := relabelled[0], relabelled[1], relabelled[2]
	e.Run("one relabelled member holds all its sources from the first on", func(e *framework.Env) {
		e.SetMemberLabel("prod", "no", "us")
		for _, t := range relabelled {
			source := e.AwaitSourceReason(t.Name, "DeletionHeld", "us: the member left the placement", heldForBudget)
			e.AwaitEvent(source, "Warning", "DeletionHeld")
			e.WantEqual("events that say DeletionPending", []string(nil), e.EventMessages(source, "DeletionPending"))
		}
		approve(e, first.Name, heldForBudget)
		e.AwaitSource(first.Name, "Synced", 1, 1)
		e.WantState(framework.Emptied, first)

		e.SetMemberLabel("prod", "yes", "us")
		for _, t := range relabelled {
			e.AwaitSource(t.Name, "Synced", 2, 2)
		}
		e.WantState(framework.Intact, second, third)
		awaitWaitingDeletions(m, 0, 0)
	})

	e.Run("an approval that was left in place approves no later hold", func(e *framework.Env) {
		first.Versions = e.CurrentVersions(first)
		e.SetMemberLabel("prod", "no", "us")
		awaitWaitingDeletions(m, 0, 3)
		approve(e, second.Name, heldForBudget)
		e.AwaitSource(second.Name, "Synced", 1, 1)
		e.AwaitSourceGone(stateful.Name)
		awaitWaitingDeletions(m, 0, 2)
		e.WantState(framework.Emptied, second)
		e.WantState(framework.Intact, first, third)
	})
}
