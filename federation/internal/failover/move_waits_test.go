package failover_test

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestCronJobIsSuspendedAndItsRunFinishes(t *testing.T) {
	for way, move := range waysToMove {
		running := func(t *testing.T, failover string) *simulation {
			s := newInA(t, 2, oneMember+", failover: {"+failover+"}, manifests: ["+cronJob+", "+deployment(6, "")+"]")
			s.member("a").runningJobs = true
			s.member("b").broken = true
			move(s)
			expect.Equal(t, "suspended before it is replaced", false, s.run(minute).member("a").instance.suspended)
			s.member("b").broken = false
			expect.Equal(t, "suspended", true, s.run(10*second).member("a").instance.suspended)
			expect.Equal(t, "suspended in b", false, s.member("b").instance.suspended)
			s.restart()
			return s.run(5*minute).expectReplicas(6, 6)
		}
		t.Run(way+", until it ends", func(t *testing.T) {
			s := running(t, "")
			s.member("a").runningJobs = false
			s.run(10*second).expectReplicas(0, 6)
		})
		t.Run(way+", for an hour", func(t *testing.T) {
			running(t, "").run(54*minute).expectReplicas(6, 6).run(2*minute).expectReplicas(0, 6)
		})
		t.Run(way+", for the grace period", func(t *testing.T) {
			running(t, "gracePeriodSeconds: 360").run(minute).expectReplicas(0, 6)
		})
		t.Run(way+", or until an approval", func(t *testing.T) {
			s := running(t, "")
			s.approve(s.moveOutOfA().Hold).run(10*second).expectReplicas(0, 6)
		})
	}
	t.Run("it resumes if the edit is undone", func(t *testing.T) {
		s := newInA(t, 2, "manifests: ["+cronJob+", "+deployment(6, "")+"]")
		expect.Equal(t, "suspended", true, s.place("b").run(10*second).member("a").instance.suspended)
		expect.Equal(t, "then", false, s.place("a").run(10*second).member("a").instance.suspended)
	})
	t.Run("with no replacement, only after the brake", func(t *testing.T) {
		s := newSimulation(t, 2, "manifests: ["+cronJob+", "+deployment(6, "")+"]").run(10 * second)
		s.member("a").runningJobs = true
		expect.Equal(t, "in the delay", false, s.place("b").run(deletionDelay).member("a").instance.suspended)
		expect.Equal(t, "after it", true, s.run(10*second).member("a").instance.suspended)
	})
}

func TestCompletedJobsDoNotMove(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	s.member("a").completed = true
	s.run(second).member("a").goDown()
	s.run(ages).expect("a=Unknown | a").restart()
	s.requestEviction("a", "true")
	s.run(minute).expect("a=Unknown a:Waiting | a").expectCondition(scheduled, "NoReplacement", "Jobs have completed")
	clear(s.workload.Annotations)
	s.member("a").comeUp()
	s.place("b").run(ages).expect("a=Healthy | a").expectCondition(scheduled, "Scheduled", "doesn't leave a")
	s.edit("manifests: [" + deployment(5, "") + "]")
	s.run(10*second).expectReplicas(6, 5)
}

func TestCustomResourceNeedsAStatusIfTheOldOneHadOne(t *testing.T) {
	for way, move := range waysToMove {
		t.Run(way, func(t *testing.T) {
			s := newInA(t, 2, oneMember)
			s.member("a").reported = map[string]bool{"Database/db": true, "Monitor/db": false}
			s.member("b").reported = map[string]bool{"Database/db": false, "Monitor/db": false}
			move(s.run(second))
			s.run(ages).expectReplicas(6, 6).member("b").reported = s.member("a").reported
			s.run(10*second).expectReplicas(0, 6)
		})
	}
}

func TestDeletingClaimsNeedsItsOwnApproval(t *testing.T) {
	for way, move := range waysToMove {
		t.Run(way, func(t *testing.T) {
			s := newInA(t, 2, oneMember)
			s.member("a").ownsClaims = true
			s.member("b").broken = true
			move(s)
			s.run(minute).approve(s.moveOutOfA().Hold).run(ages).expectReplicas(6, 6).expectCondition("Synced", "DeletionHeld", "")
			hold := s.workload.Status.Ledger.Hold + s.moveOutOfA().Hold // one of them is empty
			s.restart()
			s.run(minute).approve(hold).run(10*second).expectReplicas(0, 6)
		})
	}
}

func TestMemberThatRecoveredDuringARestartIsNotEvicted(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	s.member("a").goDown()
	s.run(20 * second).clock.Step(ages)
	s.restart()
	s.member("a").goDown() // it is up, but its first response takes longer than that of b
	s.run(5 * second).member("a").comeUp()
	s.run(ages).expect("a=Healthy | a").expectEvictions(0)
}

func TestMemberThatLacksAKindIsNotPicked(t *testing.T) {
	s := newSimulation(t, 2, oneMember)
	s.member("a").UnavailableKinds = []string{"Deployment.apps"}
	s.member("b").UnavailableKinds = []string{"CronJob.batch"}
	s.run(10 * second).expect("b=Healthy | b")
	s.expectCondition("Synced", "Synced", "not scheduled to a: without the API or the permissions for Deployment.apps")
}

func TestUncordonEndsOnlyTheCooldownOfADrain(t *testing.T) {
	for request, want := range map[string][]int32{v1alpha1.EvictForDrain: {3, 3}, v1alpha1.EvictPlainly: {0, 6}} {
		s := newSimulation(t, 2, divided).run(10 * second)
		s.member("a").Unschedulable = true
		s.requestEviction("a", request)
		message := s.run(minute).expectReplicas(0, 6).moveOutOfA().Message
		const wantMessage = "the cooldown lasts until 2030-01-01T00:10:10Z"
		expect.Equal(t, "the message", wantMessage, message[:len(wantMessage)])
		s.member("a").Unschedulable = false
		s.run(minute).expectReplicas(want...)
	}
}

// removesNamespace plans the namespace, and reports whether its removal from a is ordered.
func (s *simulation) removesNamespace() bool {
	in := s.inputs()
	in.Siblings = func() []plan.Source { return []plan.Source{plan.WorkloadSource(s.workload)} }
	p := plan.Make(plan.NamespaceSource(s.namespace), plan.State{}, in)
	s.namespace.Status.PendingMoves = p.Status().Object.(*v1alpha1.FederatedNamespace).Status.PendingMoves
	return p.Members[0].Action == plan.Put
}

func TestNamespaceLeavesAMemberAfterItsWorkloads(t *testing.T) {
	leaving := func(t *testing.T, spec string) *simulation {
		s := newSimulation(t, 2, oneMember+", "+spec).run(10 * second)
		s.namespace.Spec.Placement = &v1alpha1.Placement{ClusterNames: []string{"b"}}
		s.namespace.Spec.DeselectPolicy = v1alpha1.DeletionPolicyDelete
		s.namespace.Status.Ledger.Members = []v1alpha1.LedgerEntry{{
			Name: "a", UID: "a", ClusterID: "id-a",
			Removal: &v1alpha1.Removal{Cause: "Deselected", Policy: "Delete", State: v1alpha1.RemovalReleased},
		}}
		s.member("a").noNamespace = true
		s.member("b").broken = true
		expect.Equal(t, "before the workload is planned", false, s.removesNamespace())
		expect.Equal(t, "while it waits", false, s.run(ages).expectReplicas(6, 6).removesNamespace())
		return s
	}
	for _, policy := range []string{"Delete", "Retain"} {
		t.Run("deletionPolicy: "+policy, func(t *testing.T) {
			s := leaving(t, "deletionPolicy: "+policy)
			s.member("b").broken = false
			expect.Equal(t, "once it has moved", true, s.run(10*second).removesNamespace())
		})
	}
	t.Run("a workload can't block it for ever", func(t *testing.T) {
		s := leaving(t, "paused: false")
		s.edit("paused: true")
		s.namespace.Annotations = map[string]string{v1alpha1.AnnotationApproveDeletion: s.namespace.Status.PendingMoves[0].Hold}
		expect.Equal(t, "after an approval", true, s.run(second).removesNamespace())
	})
}

func TestInstanceThatCannotLeaveKeepsItsOverrides(t *testing.T) {
	overrideFor := func(member string) string {
		return "overrides: [{placement: {clusterNames: [" + member + "]}, target: {kind: Deployment, name: web}, " +
			"patch: {spec: {replicas: 20}}}]"
	}
	s := newInA(t, 2, oneMember+", "+overrideFor("a"))
	s.member("b").Unschedulable = true
	s.place("b").edit(overrideFor("b"))
	s.run(ages).expectReplicas(20, 0).expectCondition("Synced", "Progressing", "gets no change")
	s.member("b").Unschedulable = false
	s.run(2*minute).expectReplicas(0, 20)
}

func TestMoveWaitsForNoMoreThanTheNewAutoscalerAllows(t *testing.T) {
	s := newInA(t, 2, "manifests: ["+scaler+", "+deployment(2, "")+"], overrides: [{placement: {clusterNames: [b]}, "+
		"target: {kind: HorizontalPodAutoscaler, name: h}, patch: {spec: {maxReplicas: 10}}}]")
	s.member("a").instance.replicas = 20
	s.run(5*second).place("b").run(2*minute).expectReplicas(0, 10)
}

func TestAutoscaledShareIsReplacedInFull(t *testing.T) {
	s := newSimulation(t, 2, divided+", manifests: ["+scaler+", "+deployment(4, "")+"]").run(10 * second)
	s.member("a").instance.replicas = 20
	s.run(5*second).place("b").run(ages).expectReplicas(20, 2)
	s.member("b").instance.replicas = 20
	s.run(minute).expectReplicas(0, 20)
}

func TestInstancesThatBothShrinkDoNotWaitForEachOther(t *testing.T) {
	s := newSimulation(t, 3, divided).run(10 * second)
	s.member("a").rolloutStuck = true
	s.member("b").rolloutStuck = true
	s.place("a, b").run(minute).expectReplicas(3, 3, 2).edit("manifests: [" + deployment(4, "") + "]")
	s.run(minute).expectReplicas(2, 2, 2)
}

func TestNarrowingNeedsOnlyAnInstanceThatServes(t *testing.T) {
	s := newSimulation(t, 2, "").run(10 * second)
	s.member("b").rolloutStuck = true
	s.run(10*second).place("b").run(deletionDelay+10*second).expectReplicas(0, 6)
}

func TestMoveDeletesNothingThatTheBrakeHolds(t *testing.T) {
	for way, move := range waysToMove {
		t.Run(way, func(t *testing.T) {
			s := newInA(t, 2, oneMember)
			s.run(second).workload.Status.Inventory.Prunes = []v1alpha1.Prune{{
				Cause: v1alpha1.PruneCauseDropped, State: v1alpha1.RemovalHeld, Objects: []string{"Deployment.apps/worker"},
			}}
			s.member("a").stale = []v1alpha1.StaleObject{{Object: "Deployment.apps/worker"}}
			s.restart()
			move(s)
			s.run(ages).expectReplicas(6, 6)
			s.approve(s.workload.Status.Inventory.Prunes[0].Hold).run(minute).expectReplicas(0, 6)
		})
	}
}

func TestCronJobIsNotCreatedAgainWhileItsNamespaceIsHeld(t *testing.T) {
	s := newSimulation(t, 2, oneMember+", manifests: ["+cronJob+", "+deployment(6, "")+"]").run(10 * second)
	s.namespace.Spec.Placement = &v1alpha1.Placement{ClusterNames: []string{"b"}}
	s.namespace.Spec.DeselectPolicy = v1alpha1.DeletionPolicyDelete
	s.namespace.Status.Ledger.Members = []v1alpha1.LedgerEntry{{
		Name: "a", UID: "a", ClusterID: "id-a",
		Removal: &v1alpha1.Removal{Cause: "Deselected", Policy: "Delete", State: v1alpha1.RemovalHeldForClaims},
	}}
	s.member("a").noNamespace = true
	writes := s.run(5 * minute).expect("b=Healthy | b").statusWrites
	expect.Equal(t, "status writes", writes, s.run(ages).expect("b=Healthy | b").statusWrites)
}

func TestLostStatusKeepsTheInstanceInACordonedMember(t *testing.T) {
	s := newSimulation(t, 2, "").run(10 * second)
	s.member("a").Unschedulable = true
	s.workload.Status = v1alpha1.FederatedWorkloadStatus{}
	s.run(minute).expect("a=Healthy b=Healthy | a b")
}
