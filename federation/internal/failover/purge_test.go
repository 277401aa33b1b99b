package failover_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestPurgeModes(t *testing.T) {
	evicted := func(t *testing.T, failover string) *simulation {
		s := newSingleInstance(t, 2, failover)
		s.member("a").broken = true
		return s.run(31 * second)
	}
	for _, spelling := range []string{"Gracefully", "Graciously"} {
		t.Run(spelling, func(t *testing.T) {
			s := evicted(t, "purgeMode: "+spelling)
			s.member("b").rolloutStuck = true
			s.run(ages).expect("b=Degraded a:Replacing | a b").member("b").rolloutStuck = false
			s.run(10 * second).expect("b=Healthy | b").expectEvictions(1)
		})
	}
	t.Run("Gracefully with a grace period", func(t *testing.T) {
		s := evicted(t, "gracePeriodSeconds: 100")
		s.member("b").rolloutStuck = true
		s.run(99 * second).expect("b=Degraded a:Replacing | a b").run(second).expect("b=Degraded a:Purging | a b")
		s.run(5 * second).expect("b=Degraded a:Purged | b")
	})
	t.Run("Immediately", func(t *testing.T) {
		s := evicted(t, "purgeMode: Immediately").expect("a:Purging | a")
		s.expectCondition(scheduled, "AwaitingPurge", "being deleted")
		s.run(shutdownTime).expect("a:Purging | a").run(second).expect("b=Unknown a:Purged |")
		s.run(5 * second).expect("b=Healthy a:Purged | b")
	})
	t.Run("Never", func(t *testing.T) {
		s := evicted(t, "purgeMode: Never").run(ages).expect("b=Healthy a:Kept | a b")
		expect.Equal(t, "annotated as evicted", true, s.member("a").instance.bundle.Evicted)
		expect.Equal(t, "still managed", false, s.member("a").order.Bundle != nil)
	})
}

func TestImmediatelyWaitsForAnUnreachableMember(t *testing.T) {
	waiting := func(t *testing.T) *simulation {
		s := newSingleInstance(t, 2, "purgeMode: Immediately")
		s.member("a").goDown()
		return s.run(ages).expect("a=Unknown a:Waiting | a").expectCondition(scheduled, "AwaitingPurge", "evict --force")
	}
	t.Run("until it recovers", func(t *testing.T) {
		s := waiting(t)
		s.member("a").comeUp()
		s.run(5 * second).expect("a=Healthy | a").expectEvictions(0)
	})
	t.Run("unless forced", func(t *testing.T) {
		s := waiting(t)
		s.requestEviction("a", "force")
		s.run(10 * second).expect("b=Healthy a:Purging | a b").member("a").comeUp()
		s.run(10 * second).expect("b=Healthy a:Purged | b")
		expect.Equal(t, "annotations", 0, len(s.workload.Annotations))
	})
	t.Run("also one that dies during the purge", func(t *testing.T) {
		s := newSingleInstance(t, 2, "purgeMode: Immediately")
		s.requestEviction("a", "true")
		s.member("a").goDown()
		s.run(ages).expect("a:Purging | a").requestEviction("a", "force")
		s.run(10 * second).expect("b=Healthy a:Purging | a b")
	})
}

func TestPurgeThatOutlastsTheCooldownStillMoves(t *testing.T) {
	s := newSingleInstance(t, 2, "purgeMode: Immediately, cooldownSeconds: 0")
	s.requestEviction("a", "true")
	s.run(ages).expect("b=Healthy | b")
}

func TestStaleHealthOfADownMemberCausesNoPurge(t *testing.T) {
	for _, gap := range []time.Duration{0, detectionTime / 2, ages} {
		t.Run(fmt.Sprint("the old member returns ", gap, " after the new one died"), func(t *testing.T) {
			s := newSingleInstance(t, 3, "")
			s.member("c").Unschedulable = true
			s.edit("failover: {cooldownSeconds: 100000}")
			s.member("a").goDown()
			s.run(2 * minute).expect("b=Healthy a:Purging | a b").member("b").goDown()
			s.run(gap).member("a").comeUp()
			s.run(ages).expect("b=Unknown a:Purging b:Waiting | a b").member("b").comeUp()
			s.run(10 * second).expect("b=Healthy a:Purged | b")
		})
	}
}

func TestPurgeWaitsUntilAnAgentCouldHaveNoticedAnOutage(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	s.member("b").Pull = true
	s.requestEviction("a", "true")
	s.run(startupTime + detectionTime).expect("b=Healthy a:Replacing | a b").run(10 * second).expect("b=Healthy a:Purged | b")
}

func TestImmediatelyDoesNotReturnToTheMemberThatItHasPurged(t *testing.T) {
	s := newSingleInstance(t, 2, "purgeMode: Immediately, cooldownSeconds: 0")
	s.member("a").broken = true
	s.run(ages).expect("b=Healthy | b").expectEvictions(1)
}

func TestImmediatelyGoesBackIfItLosesItsReplacement(t *testing.T) {
	s := newSingleInstance(t, 2, "purgeMode: Immediately")
	s.requestEviction("a", "true")
	s.run(second).expect("a:Purging | a").member("b").Unschedulable = true
	s.run(minute).expect("a=Healthy a:Waiting | a")
}

func TestImmediatelyWaitsWhileTheNewInstanceWouldLackASecret(t *testing.T) {
	s := newSingleInstance(t, 2, "purgeMode: Immediately")
	s.edit("copies: [{kind: Secret, name: gone}]")
	s.requestEviction("a", "drain")
	s.run(ages).expect("a=Healthy a:Waiting | a").expectCondition(scheduled, "NoReplacement", "would lack")
}

func TestImmediatelyPurgesNothingForAReplacementThatIsDown(t *testing.T) {
	s := newSingleInstance(t, 2, "purgeMode: Immediately")
	s.member("b").goDown()
	s.run(5*second).requestEviction("a", "true")
	s.run(ages).expect("a=Healthy a:Waiting | a").expectEvictions(0)
}

func TestRequestOutlivesACancelledMove(t *testing.T) {
	s := newSingleInstance(t, 2, "purgeMode: Immediately")
	s.requestEviction("a", "drain")
	s.run(second).member("b").Paused = true
	s.run(minute).expect("a=Healthy a:Waiting | a").member("b").Paused = false
	s.run(minute).expect("b=Healthy a:Purged | b")
	expect.Equal(t, "annotations", 0, len(s.workload.Annotations))
}

func TestReplacementThatHasNotRespondedIsWaitedFor(t *testing.T) {
	s := newSingleInstance(t, 2, "purgeMode: Immediately")
	s.requestEviction("a", "true")
	s.run(shutdownTime).member("b").namespaceResult.Settled = false
	s.run(5 * second).expect("a:Purged |").member("b").namespaceResult.Settled = true
	s.run(minute).expect("b=Healthy a:Purged | b")
}
