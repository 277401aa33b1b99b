package failover_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestFailoverStartsOnTimeAndNeverEarlier(t *testing.T) {
	for _, toleration := range []time.Duration{0, second, 300 * second} {
		t.Run(fmt.Sprint("application, ", toleration), func(t *testing.T) {
			s := newSingleInstance(t, 2, fmt.Sprintf("application: {tolerationSeconds: %d}", toleration/second))
			s.member("a").broken = true
			s.run(toleration).expectEvictions(0) // the failure is seen a second later, and no further event follows it
			s.run(second).expect("b=Unknown a:Replacing | a")
			expect.Equal(t, "reason", v1alpha1.EvictionApplicationFailure, s.evictions[0].Reason)
		})
		t.Run(fmt.Sprint("cluster, ", toleration), func(t *testing.T) {
			s := newSingleInstance(t, 2, fmt.Sprintf("cluster: {tolerationSeconds: %d}", toleration/second))
			s.member("a").goDown()
			s.run(detectionTime + toleration - second).expectEvictions(0)
			s.run(second).expect("b=Unknown a:Replacing | a")
			expect.Equal(t, "reason", v1alpha1.EvictionClusterFailure, s.evictions[0].Reason)
		})
	}
}

func TestTimerThatStartsBetweenSecondsIsNotEarly(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	s.clock.Step(400 * time.Millisecond)
	s.member("a").broken = true
	s.run(31 * second).expectEvictions(0)
	s.run(second).expectEvictions(1)
}

func TestTolerationNeedsAnUninterruptedFailure(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	for range 5 {
		s.member("a").broken = true
		s.run(29 * second)
		s.member("a").broken = false
		s.run(second)
	}
	s.expect("a=Healthy | a").expectEvictions(0)
}

func TestStartupPeriod(t *testing.T) {
	const spec = "scheduling: {clusterCount: 1}, failover: {application: {tolerationSeconds: 30, startupSeconds: 60}}"
	t.Run("a new instance has it", func(t *testing.T) {
		s := newSimulation(t, 2, spec)
		s.member("a").broken = true
		s.run(91 * second).expect("a=Unhealthy | a").run(second).expectEvictions(1)
	})
	t.Run("a rollout has it", func(t *testing.T) {
		s := newSingleInstance(t, 2, "")
		s.edit("manifests: [" + deployment(7, "") + "]")
		s.member("a").broken = true
		s.run(90 * second).expect("a=Unhealthy | a").run(second).expectEvictions(1)
	})
	t.Run("an edit that rolls nothing out has none", func(t *testing.T) {
		s := newSingleInstance(t, 2, "")
		s.edit("failover: {cooldownSeconds: 5}")
		s.member("a").broken = true
		s.run(31 * second).expectEvictions(1)
	})
	t.Run("an outage doesn't use it up", func(t *testing.T) {
		s := newSimulation(t, 2, spec)
		s.member("a").broken = true
		s.run(5 * second).member("a").goDown()
		s.run(ages).member("a").comeUp()
		s.run(90 * second).expectEvictions(0)
		s.run(second).expectEvictions(1)
	})
}

func TestRestartInEachPhaseKeepsTheDeadlines(t *testing.T) {
	for _, mode := range purgeModes {
		want := map[string]string{"Never": "b=Healthy a:Kept | a b"}[mode]
		for _, seconds := range []int{1, 15, 30, 31, 32, 33, 34, 35, 36, 37, 38} {
			t.Run(fmt.Sprint(mode, " at ", seconds), func(t *testing.T) {
				s := newSingleInstance(t, 3, "purgeMode: "+mode)
				s.member("a").broken = true
				due := s.clock.Now().Add(31 * second)
				s.run(time.Duration(seconds) * second).restart()
				s.run(minute).expect(cmp.Or(want, "b=Healthy a:Purged | b")).expectEvictions(1)
				expect.Equal(t, "when it began", due, s.evictions[0].Since.UTC())
			})
		}
		t.Run(mode+" after every write", func(t *testing.T) {
			s := newSingleInstance(t, 3, "purgeMode: "+mode)
			s.member("a").broken = true
			s.crashes = func() bool { return true }
			s.run(2 * minute).expect(cmp.Or(want, "b=Healthy a:Purged | b")).expectEvictions(1)
		})
	}
}

func TestRestartWritesNothing(t *testing.T) {
	s := newSimulation(t, 3, "failover: {application: {}}").run(minute)
	s.member("b").goDown()
	s.member("c").broken = true
	writes := s.run(minute).expect("a=Healthy b=Unknown c=Unhealthy | a b c").statusWrites
	s.restart()
	expect.Equal(t, "writes", writes, s.run(minute).statusWrites)
}

func TestNoEvictionWithoutAReplacement(t *testing.T) {
	for _, mode := range purgeModes {
		for why, disable := range map[string]func(*fakeMember){
			"1 unschedulable":                 func(b *fakeMember) { b.Unschedulable = true },
			"1 not Ready":                     (*fakeMember).goDown,
			"1 paused":                        func(b *fakeMember) { b.Paused = true },
			"1 shared with other hosts":       func(b *fakeMember) { b.MultipleHosts = true },
			"1 without the namespace in sync": func(b *fakeMember) { b.namespaceResult.Settled = false },
		} {
			t.Run(mode+", "+why, func(t *testing.T) {
				s := newSingleInstance(t, 2, "purgeMode: "+mode)
				disable(s.member("b"))
				s.member("a").broken = true
				s.run(10*minute).expect("a=Unhealthy a:Waiting | a").expectCondition(scheduled, "NoReplacement", why).member("a").broken = false
				s.run(second).expect("a=Healthy | a").expectCondition(scheduled, "Scheduled", "placed in a").expectEvictions(0)
			})
		}
	}
	t.Run("in every member already", func(t *testing.T) {
		s := newSimulation(t, 2, "").run(10 * second)
		s.requestEviction("a", "force")
		s.run(ages).expect("a=Healthy b=Healthy a:Waiting | a b")
		s.expectCondition(scheduled, "NoReplacement", "without clusterCount")
	})
}

func TestReturnsOnceTheCooldownIsOver(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	s.member("a").broken = true
	s.run(31 * second).expectEvictions(1)
	s.run(minute).expect("b=Healthy a:Purged | b")
	s.member("a").broken = false
	s.member("b").broken = true
	s.run(9*minute - second).expect("b=Unhealthy a:Purged b:Waiting | b")
	s.expectCondition(scheduled, "NoReplacement", "1 in the cooldown")
	s.run(second).expect("a=Unknown b:Replacing | b").run(minute).expect("a=Healthy b:Purged | a")
}

func TestFallsBackOnAnOldInstanceThatHasRecovered(t *testing.T) {
	s := newSingleInstance(t, 3, "cooldownSeconds: 10")
	s.member("a").broken = true
	s.member("b").broken = true
	created := s.run(40 * second).expect("b=Unhealthy a:Replacing | a b").member("a").instance.createdAt
	s.member("a").broken = false
	s.run(5 * minute).expect("a=Healthy | a")
	expect.Equal(t, "the instance's age", created, s.member("a").instance.createdAt)
}

func TestMovesStopAtTheCap(t *testing.T) {
	for _, mode := range purgeModes {
		t.Run(mode, func(t *testing.T) {
			s := newSingleInstance(t, 7, "cooldownSeconds: 0, purgeMode: "+mode)
			for _, m := range s.members {
				m.broken = true
			}
			s.run(ages).expectCondition(scheduled, "FailoverExhausted", "3 moves").expectEvictions(3)
			s.edit("manifests: [" + deployment(5, "") + "]")
			s.run(ages).expectEvictions(6)
		})
	}
}

func TestBadRolloutWhoseOldPodsServeMovesNothing(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	s.member("a").rolloutStuck = true
	s.edit("manifests: [" + deployment(6, "hostname: new") + "]")
	s.run(ages).expect("a=Degraded | a").expectCondition("Healthy", "Degraded", "a: Deployment/web").expectEvictions(0)
}

func TestWithoutFailoverNothingMoves(t *testing.T) {
	s := newSimulation(t, 3, "scheduling: {clusterCount: 2}").run(10 * second)
	s.member("a").goDown()
	s.member("b").broken = true
	s.run(ages).expect("a=Unknown b=Unhealthy | a b").expectCondition("Synced", "Synced", "2 of 2")
}

func TestOnlyAnOutageIsAClusterFailure(t *testing.T) {
	for reason, moves := range map[string]int{
		"Unreachable": 1, "Unhealthy": 1, "LeaseUpdateStopped": 1,
		"Unauthorized": 0, "InvalidCredentials": 0, "NotAccepted": 0, "IdentityMismatch": 0, "NeverConnected": 0,
	} {
		t.Run(reason, func(t *testing.T) {
			s := newSingleInstance(t, 2, "")
			s.member("a").goDown()
			s.member("a").ReadyReason = reason
			s.run(10 * minute).expectEvictions(moves)
		})
	}
}

func TestHostThatIsCutOffEvictsNothing(t *testing.T) {
	s := newSingleInstance(t, 3, "cluster: {tolerationSeconds: 0}")
	// The probes neither fail nor recover in the same instant, and those of the scheduled member fail first and recover last.
	s.member("a").goDown()
	s.member("a").downSince = s.clock.Now().Add(-4 * second)
	s.member("b").goDown()
	s.member("c").goDown()
	s.run(ages).member("b").comeUp()
	s.member("c").comeUp()
	s.run(settlingTime - 2*second).member("a").comeUp()
	s.run(ages).expect("a=Healthy | a").expectEvictions(0)
}

func TestTimersRestartAfterAnOutageOfAll(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	s.member("a").goDown()
	s.run(30 * second).member("b").goDown()
	s.run(ages).member("b").comeUp()
	s.run(settlingTime + 30*second).expectEvictions(0)
	s.run(second).expectEvictions(1)
}

func TestPauseStopsTheTimers(t *testing.T) {
	for name, pause := range map[string]func(*simulation, bool){
		"of the workload": func(s *simulation, paused bool) { s.edit(fmt.Sprint("paused: ", paused)) },
		"of the member":   func(s *simulation, paused bool) { s.member("a").Paused = paused },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSingleInstance(t, 2, "")
			s.member("a").broken = true
			pause(s.run(29*second), true)
			pause(s.run(ages).expect("a=Unhealthy | a"), false)
			s.run(29 * second).expectEvictions(0)
			s.run(second).expectEvictions(1)
		})
	}
}

func TestRestartKeepsTheReasonOfAMoveThatWaits(t *testing.T) {
	s := newSingleInstance(t, 1, "")
	s.member("a").broken = true
	writes := s.run(minute).expectCondition(scheduled, "NoReplacement", "there is no other").statusWrites
	s.restart()
	expect.Equal(t, "writes", writes, s.run(minute).statusWrites)
}

func TestEvictionWaitsForItsTurn(t *testing.T) {
	s := newSingleInstance(t, 2, "")
	s.pacer.Rate = 0.1
	s.pacer.Admit("another", s.fleet, s.clock.Now())
	s.requestEviction("a", "true")
	s.run(9*second).expectCondition(scheduled, "Progressing", "--eviction-rate").expectEvictions(0)
	s.run(second).expectEvictions(1)
}
