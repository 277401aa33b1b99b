package e2e

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	heldInACrowd = "more than --max-pending-deletions sources waited"
	heldForClaim = "holds a PersistentVolumeClaim"
)

// approval waits for a source to be held, and returns the arguments of the kubectl command that its status gives.
func (e *env) approval(name, why string) []string {
	e.Helper()
	const lead = "to approve, run kubectl "
	message := meta.FindStatusCondition(e.awaitVerdict(name, "DeletionHeld", why, lead).Status.Conditions, "Synced").Message
	_, command, _ := strings.Cut(message, lead)
	command, _, _ = strings.Cut(command, ";")
	return strings.Fields(command)
}

func (e *env) approve(name, why string) {
	e.Helper()
	e.succeeds(e.kubectl(host, "", e.approval(name, why)...))
}

// addClaim makes a claim that is the team's own.
func (e *env) addClaim(t tenancy) {
	e.Helper()
	e.succeeds(t.member.Client.CoreV1().PersistentVolumeClaims(t.name).Create(e.ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}, metav1.CreateOptions{}))
}

func (m *manager) awaitWaiting(pending, held float64) {
	m.e.Helper()
	m.awaitMetric(`atoll_deletions_waiting{state="pending"}`, pending, pending)
	m.awaitMetric(`atoll_deletions_waiting{state="held"}`, held, held)
}

func testBrake(e *env) {
	const limit = "--max-pending-deletions=2"
	m := e.start(longDelay, limit)
	e.join(eu, us)
	e.setMemberLabel("prod", "yes", "eu", "us")
	plain := e.moveIn(eu, e.federated(e.furnished("DeleteContents", "", "eu"), 1))
	cancelled := e.moveIn(eu, e.federated(e.furnished("Delete", "", "eu"), 1))
	stateful := e.moveIn(eu, e.federated(e.furnished("Delete", "", "eu"), 1))
	e.addClaim(stateful)
	var relabelled [3]tenancy
	for i := range relabelled {
		relabelled[i] = e.moveIn(us, e.federated(selecting("prod", e.furnished("", "DeleteContents")), 2))
	}
	m.awaitWaiting(0, 0)

	// As many as may wait are pending. One more holds them all.
	for _, t := range []tenancy{plain, cancelled} {
		e.requestDeletion(t.name)
		e.awaitVerdict(t.name, "DeletionPending")
	}
	m.awaitWaiting(2, 0)
	e.requestDeletion(stateful.name)
	command := e.approval(plain.name, heldInACrowd)
	e.awaitEvent(e.awaitVerdict(cancelled.name, "DeletionHeld", heldInACrowd), "Warning", "DeletionHeld")
	m.awaitWaiting(0, 3)

	m.stop()
	m = e.start(noDelay, limit)

	e.run("an approval from before a restart releases its own source alone", func(e *env) {
		e.succeeds(e.kubectl(host, "", "annotate", "fedns", cancelled.name, command[len(command)-1]))
		e.succeeds(e.kubectl(host, "", command...))
		e.awaitFinalized(plain.name)
		e.wantFate(emptied, plain)
		m.awaitWaiting(0, 2)
	})

	e.run("a namespace with a claim stays whole until that is approved too", func(e *env) {
		e.approve(stateful.name, heldInACrowd)
		e.awaitVerdict(stateful.name, "DeletionHeld", heldForClaim)
		e.settle(eu)
		e.wantFate(intact, stateful)
		e.approve(stateful.name, heldForClaim)
		e.awaitFate(razed, stateful)
	})

	e.run("a hold outlasts its crowd, until Retain cancels it", func(e *env) {
		e.awaitVerdict(cancelled.name, "DeletionHeld", heldInACrowd)
		m.awaitWaiting(0, 1)
		e.patchSource(cancelled.name, `{"spec":{"deletionPolicy":"Retain"}}`)
		e.awaitFinalized(cancelled.name)
		e.wantFate(intact, cancelled)
		m.awaitWaiting(0, 0)
	})

	first, second, third := relabelled[0], relabelled[1], relabelled[2]
	e.run("one relabelled member holds all its sources from the first on", func(e *env) {
		e.setMemberLabel("prod", "no", "us")
		for _, t := range relabelled {
			source := e.awaitVerdict(t.name, "DeletionHeld", "us: the member left the placement", heldInACrowd)
			e.awaitEvent(source, "Warning", "DeletionHeld")
			e.wantEqual("events that say DeletionPending", []string(nil), e.messagesOf(source, "DeletionPending"))
		}
		e.approve(first.name, heldInACrowd)
		e.awaitSource(first.name, "Synced", 1, 1)
		e.wantFate(emptied, first)

		e.setMemberLabel("prod", "yes", "us")
		for _, t := range relabelled {
			e.awaitSource(t.name, "Synced", 2, 2)
		}
		e.wantFate(intact, second, third)
		m.awaitWaiting(0, 0)
	})

	e.run("an approval that was left in place approves no later hold", func(e *env) {
		first.versions = e.versionsIn(first)
		e.setMemberLabel("prod", "no", "us")
		m.awaitWaiting(0, 3)
		e.approve(second.name, heldInACrowd)
		e.awaitSource(second.name, "Synced", 1, 1)
		e.awaitFinalized(stateful.name)
		m.awaitWaiting(0, 2)
		e.wantFate(emptied, second)
		e.wantFate(intact, first, third)
	})
}
