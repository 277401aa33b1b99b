package workload

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

const (
	s, minute = time.Second, time.Minute
	// ages is past every timeout.
	ages      = 15 * time.Minute
	scheduled = v1alpha1.ConditionScheduled
)

var purgeModes = []string{"Gracefully", "Immediately", "Never"}

// single runs in a, tolerates either failure for 30 s, and has 60 s to start.
func single(t *testing.T, members int, failover string) *world {
	t.Helper()
	w := newWorld(t, members, "scheduling: {clusterCount: 1}, failover: {application: {tolerationSeconds: 30, startupSeconds: 60}, cluster: {tolerationSeconds: 30}}")
	w.edit("failover: {" + failover + "}")
	return w.run(10 * s).expect("a=Healthy | a")
}

func TestFailoverStartsOnTimeAndNeverEarlier(t *testing.T) {
	for _, toleration := range []time.Duration{0, s, 300 * s} {
		t.Run(fmt.Sprint("application, ", toleration), func(t *testing.T) {
			w := single(t, 2, fmt.Sprintf("application: {tolerationSeconds: %d}", toleration/s))
			w.in("a").broken = true
			w.run(toleration).expectMoves(0) // it shows a second later, and no event follows
			w.run(s).expect("b=Unknown a:Replacing | a")
			expect.Equal(t, "reason", v1alpha1.EvictionApplicationFailure, w.begun[0].Reason)
		})
		t.Run(fmt.Sprint("cluster, ", toleration), func(t *testing.T) {
			w := single(t, 2, fmt.Sprintf("cluster: {tolerationSeconds: %d}", toleration/s))
			w.in("a").die()
			w.run(noticing + toleration - s).expectMoves(0)
			w.run(s).expect("b=Unknown a:Replacing | a")
			expect.Equal(t, "reason", v1alpha1.EvictionClusterFailure, w.begun[0].Reason)
		})
	}
}

func TestTimerThatStartsBetweenSecondsIsNotEarly(t *testing.T) {
	w := single(t, 2, "")
	w.clock.Step(400 * time.Millisecond)
	w.in("a").broken = true
	w.run(31 * s).expectMoves(0)
	w.run(s).expectMoves(1)
}

func TestTolerationNeedsAnUnbrokenFailure(t *testing.T) {
	w := single(t, 2, "")
	for range 5 {
		w.in("a").broken = true
		w.run(29 * s)
		w.in("a").broken = false
		w.run(s)
	}
	w.expect("a=Healthy | a").expectMoves(0)
}

func TestStartUpAllowance(t *testing.T) {
	const spec = "scheduling: {clusterCount: 1}, failover: {application: {tolerationSeconds: 30, startupSeconds: 60}}"
	t.Run("a new copy has it", func(t *testing.T) {
		w := newWorld(t, 2, spec)
		w.in("a").broken = true
		w.run(91 * s).expect("a=Unhealthy | a").run(s).expectMoves(1)
	})
	t.Run("a rollout has it", func(t *testing.T) {
		w := single(t, 2, "")
		w.edit("manifests: [" + deployment(7, "") + "]")
		w.in("a").broken = true
		w.run(90 * s).expect("a=Unhealthy | a").run(s).expectMoves(1)
	})
	t.Run("an edit that rolls nothing out has none", func(t *testing.T) {
		w := single(t, 2, "")
		w.edit("failover: {cooldownSeconds: 5}")
		w.in("a").broken = true
		w.run(31 * s).expectMoves(1)
	})
	t.Run("an outage doesn't use it up", func(t *testing.T) {
		w := newWorld(t, 2, spec)
		w.in("a").broken = true
		w.run(5 * s).in("a").die()
		w.run(ages).in("a").revive()
		w.run(90 * s).expectMoves(0)
		w.run(s).expectMoves(1)
	})
}

func TestPurgeModes(t *testing.T) {
	evicted := func(t *testing.T, failover string) *world {
		w := single(t, 2, failover)
		w.in("a").broken = true
		return w.run(31 * s)
	}
	for _, spelling := range []string{"Gracefully", "Graciously"} {
		t.Run(spelling, func(t *testing.T) {
			w := evicted(t, "purgeMode: "+spelling)
			w.in("b").stuck = true
			w.run(ages).expect("b=Degraded a:Replacing | a b").in("b").stuck = false
			w.run(10 * s).expect("b=Healthy | b").expectMoves(1)
		})
	}
	t.Run("Gracefully with a grace period", func(t *testing.T) {
		w := evicted(t, "gracePeriodSeconds: 100")
		w.in("b").stuck = true
		w.run(99 * s).expect("b=Degraded a:Replacing | a b").run(s).expect("b=Degraded a:Purging | a b").run(5 * s).expect("b=Degraded a:Purged | b")
	})
	t.Run("Immediately", func(t *testing.T) {
		w := evicted(t, "purgeMode: Immediately").expect("a:Purging | a").expectCondition(scheduled, "AwaitingPurge", "being deleted")
		w.run(shutdown).expect("a:Purging | a").run(s).expect("b=Unknown a:Purged |").run(5 * s).expect("b=Healthy a:Purged | b")
	})
	t.Run("Never", func(t *testing.T) {
		w := evicted(t, "purgeMode: Never").run(ages).expect("b=Healthy a:Kept | a b")
		expect.Equal(t, "marked", true, w.in("a").copy.bundle.Evicted)
		expect.Equal(t, "still tended", false, w.in("a").order.Bundle != nil)
	})
}

func TestImmediatelyWaitsForAnUnreachableMember(t *testing.T) {
	waiting := func(t *testing.T) *world {
		w := single(t, 2, "purgeMode: Immediately")
		w.in("a").die()
		return w.run(ages).expect("a=Unknown a:Waiting | a").expectCondition(scheduled, "AwaitingPurge", "evict --force")
	}
	t.Run("until it recovers", func(t *testing.T) {
		w := waiting(t)
		w.in("a").revive()
		w.run(5 * s).expect("a=Healthy | a").expectMoves(0)
	})
	t.Run("unless forced", func(t *testing.T) {
		w := waiting(t)
		w.request("a", "force")
		w.run(10 * s).expect("b=Healthy a:Purging | a b").in("a").revive()
		w.run(10 * s).expect("b=Healthy a:Purged | b")
		expect.Equal(t, "annotations", 0, len(w.source.Annotations))
	})
	t.Run("also one that dies during the purge", func(t *testing.T) {
		w := single(t, 2, "purgeMode: Immediately")
		w.request("a", "true")
		w.in("a").die()
		w.run(ages).expect("a:Purging | a").request("a", "force")
		w.run(10 * s).expect("b=Healthy a:Purging | a b")
	})
}

func TestPurgeThatOutlastsTheCooldownStillMoves(t *testing.T) {
	w := single(t, 2, "purgeMode: Immediately, cooldownSeconds: 0")
	w.request("a", "true")
	w.run(ages).expect("b=Healthy | b")
}

func TestRestartInEachPhaseKeepsTheDeadlines(t *testing.T) {
	for _, mode := range purgeModes {
		want := map[string]string{"Never": "b=Healthy a:Kept | a b"}[mode]
		for _, second := range []int{1, 15, 30, 31, 32, 33, 34, 35, 36, 37, 38} {
			t.Run(fmt.Sprint(mode, " at ", second), func(t *testing.T) {
				w := single(t, 3, "purgeMode: "+mode)
				w.in("a").broken = true
				due := w.clock.Now().Add(31 * s)
				w.run(time.Duration(second) * s).restart()
				w.run(minute).expect(cmp.Or(want, "b=Healthy a:Purged | b")).expectMoves(1)
				expect.Equal(t, "when it began", due, w.begun[0].Since.UTC())
			})
		}
		t.Run(mode+" after every write", func(t *testing.T) {
			w := single(t, 3, "purgeMode: "+mode)
			w.in("a").broken, w.crashes = true, func() bool { return true }
			w.run(2 * minute).expect(cmp.Or(want, "b=Healthy a:Purged | b")).expectMoves(1)
		})
	}
}

func TestRestartWritesNothing(t *testing.T) {
	w := newWorld(t, 3, "failover: {application: {}}").run(minute)
	w.in("b").die()
	w.in("c").broken = true
	writes := w.run(minute).expect("a=Healthy b=Unknown c=Unhealthy | a b c").writes
	w.restart()
	expect.Equal(t, "writes", writes, w.run(minute).writes)
}

func TestNoEvictionWithoutAReplacement(t *testing.T) {
	for _, mode := range purgeModes {
		for why, spoil := range map[string]func(*site){
			"1 unschedulable":                 func(b *site) { b.Unschedulable = true },
			"1 not Ready":                     (*site).die,
			"1 paused":                        func(b *site) { b.Paused = true },
			"1 shared with other hosts":       func(b *site) { b.MultipleHosts = true },
			"1 without the namespace in sync": func(b *site) { b.namespace.Settled = false },
		} {
			t.Run(mode+", "+why, func(t *testing.T) {
				w := single(t, 2, "purgeMode: "+mode)
				spoil(w.in("b"))
				w.in("a").broken = true
				w.run(10*minute).expect("a=Unhealthy a:Waiting | a").expectCondition(scheduled, "NoReplacement", why).in("a").broken = false
				w.run(s).expect("a=Healthy | a").expectCondition(scheduled, "Scheduled", "placed in a").expectMoves(0)
			})
		}
	}
	t.Run("in every member already", func(t *testing.T) {
		w := newWorld(t, 2, "").run(10 * s)
		w.request("a", "force")
		w.run(ages).expect("a=Healthy b=Healthy a:Waiting | a b").expectCondition(scheduled, "NoReplacement", "without clusterCount")
	})
}

func TestReturnsOnceTheCooldownIsOver(t *testing.T) {
	w := single(t, 2, "")
	w.in("a").broken = true
	w.run(31 * s).expectMoves(1)
	w.run(minute).expect("b=Healthy a:Purged | b")
	w.in("a").broken, w.in("b").broken = false, true
	w.run(9*minute-s).expect("b=Unhealthy a:Purged b:Waiting | b").expectCondition(scheduled, "NoReplacement", "1 in the cooldown")
	w.run(s).expect("a=Unknown b:Replacing | b").run(minute).expect("a=Healthy b:Purged | a")
}

func TestFallsBackOnAnOldCopyThatHasRecovered(t *testing.T) {
	w := single(t, 3, "cooldownSeconds: 10")
	w.in("a").broken, w.in("b").broken = true, true
	created := w.run(40 * s).expect("b=Unhealthy a:Replacing | a b").in("a").copy.createdAt
	w.in("a").broken = false
	w.run(5 * minute).expect("a=Healthy | a")
	expect.Equal(t, "the copy's age", created, w.in("a").copy.createdAt)
}

func TestMovesStopAtTheCap(t *testing.T) {
	for _, mode := range purgeModes {
		t.Run(mode, func(t *testing.T) {
			w := single(t, 7, "cooldownSeconds: 0, purgeMode: "+mode)
			for _, site := range w.sites {
				site.broken = true
			}
			w.run(ages).expectCondition(scheduled, "FailoverExhausted", "3 moves").expectMoves(3)
			w.edit("manifests: [" + deployment(5, "") + "]")
			w.run(ages).expectMoves(6)
		})
	}
}

func TestBadRolloutWhoseOldPodsServeMovesNothing(t *testing.T) {
	w := single(t, 2, "")
	w.in("a").stuck = true
	w.edit("manifests: [" + deployment(6, "hostname: new") + "]")
	w.run(ages).expect("a=Degraded | a").expectCondition("Healthy", "Degraded", "a: Deployment/web").expectMoves(0)
}

func TestWithoutFailoverNothingMoves(t *testing.T) {
	w := newWorld(t, 3, "scheduling: {clusterCount: 2}").run(10 * s)
	w.in("a").die()
	w.in("b").broken = true
	w.run(ages).expect("a=Unknown b=Unhealthy | a b").expectCondition("Synced", "Synced", "2 of 2")
}

func TestOnlyAnOutageIsAClusterFailure(t *testing.T) {
	for reason, moves := range map[string]int{
		"Unreachable": 1, "Unhealthy": 1, "LeaseUpdateStopped": 1,
		"Unauthorized": 0, "InvalidCredentials": 0, "NotAccepted": 0, "IdentityMismatch": 0, "NeverConnected": 0,
	} {
		t.Run(reason, func(t *testing.T) {
			w := single(t, 2, "")
			w.in("a").die()
			w.in("a").Reason = reason
			w.run(10 * minute).expectMoves(moves)
		})
	}
}

func TestHostThatIsCutOffEvictsNothing(t *testing.T) {
	w := single(t, 3, "cluster: {tolerationSeconds: 0}")
	// The probes neither fail nor recover in the same instant, and those of the picked member come out worst.
	w.in("a").die()
	w.in("a").deadSince = w.clock.Now().Add(-4 * s)
	w.in("b").die()
	w.in("c").die()
	w.run(ages).in("b").revive()
	w.in("c").revive()
	w.run(settling - 2*s).in("a").revive()
	w.run(ages).expect("a=Healthy | a").expectMoves(0)
}

func TestTimersStartAnewAfterAnOutageOfAll(t *testing.T) {
	w := single(t, 2, "")
	w.in("a").die()
	w.run(30 * s).in("b").die()
	w.run(ages).in("b").revive()
	w.run(settling + 30*s).expectMoves(0)
	w.run(s).expectMoves(1)
}

func TestDeadMembersLastHealthyJustifiesNoPurge(t *testing.T) {
	for _, gap := range []time.Duration{0, noticing / 2, ages} {
		t.Run(fmt.Sprint("the old member returns ", gap, " after the new one died"), func(t *testing.T) {
			w := single(t, 3, "")
			w.in("c").Unschedulable = true
			w.edit("failover: {cooldownSeconds: 100000}")
			w.in("a").die()
			w.run(2 * minute).expect("b=Healthy a:Purging | a b").in("b").die()
			w.run(gap).in("a").revive()
			w.run(ages).expect("b=Unknown a:Purging b:Waiting | a b").in("b").revive()
			w.run(10 * s).expect("b=Healthy a:Purged | b")
		})
	}
}

func TestPauseStopsTheTimers(t *testing.T) {
	for name, pause := range map[string]func(*world, bool){
		"of the workload": func(w *world, paused bool) { w.edit(fmt.Sprint("paused: ", paused)) },
		"of the member":   func(w *world, paused bool) { w.in("a").Paused = paused },
	} {
		t.Run(name, func(t *testing.T) {
			w := single(t, 2, "")
			w.in("a").broken = true
			pause(w.run(29*s), true)
			pause(w.run(ages).expect("a=Unhealthy | a"), false)
			w.run(29 * s).expectMoves(0)
			w.run(s).expectMoves(1)
		})
	}
}

func TestRestartKeepsTheReasonOfAMoveThatWaits(t *testing.T) {
	w := single(t, 1, "")
	w.in("a").broken = true
	writes := w.run(minute).expectCondition(scheduled, "NoReplacement", "there is no other").writes
	w.restart()
	expect.Equal(t, "writes", writes, w.run(minute).writes)
}

func TestPullMemberMustOutlastItsAgentsProbes(t *testing.T) {
	w := single(t, 2, "")
	w.in("b").Pull = true
	w.request("a", "true")
	w.run(startup + noticing).expect("b=Healthy a:Replacing | a b").run(10 * s).expect("b=Healthy a:Purged | b")
}

func TestImmediatelyDoesNotPickTheMemberThatItHasPurged(t *testing.T) {
	w := single(t, 2, "purgeMode: Immediately, cooldownSeconds: 0")
	w.in("a").broken = true
	w.run(ages).expect("b=Healthy | b").expectMoves(1)
}

func TestImmediatelyGoesBackIfItLosesItsReplacement(t *testing.T) {
	w := single(t, 2, "purgeMode: Immediately")
	w.request("a", "true")
	w.run(s).expect("a:Purging | a").in("b").Unschedulable = true
	w.run(minute).expect("a=Healthy a:Waiting | a")
}

func TestImmediatelyWaitsWhileTheNewCopyWouldLackASecret(t *testing.T) {
	w := single(t, 2, "purgeMode: Immediately")
	w.edit("copies: [{kind: Secret, name: gone}]")
	w.request("a", "drain")
	w.run(ages).expect("a=Healthy a:Waiting | a").expectCondition(scheduled, "NoReplacement", "would lack")
}

func TestImmediatelyPurgesNothingOnADeadMembersWord(t *testing.T) {
	w := single(t, 2, "purgeMode: Immediately")
	w.in("b").die()
	w.run(5*s).request("a", "true")
	w.run(ages).expect("a=Healthy a:Waiting | a").expectMoves(0)
}

func TestRequestOutlastsAMoveThatIsTakenBack(t *testing.T) {
	w := single(t, 2, "purgeMode: Immediately")
	w.request("a", "drain")
	w.run(s).in("b").Paused = true
	w.run(minute).expect("a=Healthy a:Waiting | a").in("b").Paused = false
	w.run(minute).expect("b=Healthy a:Purged | b")
	expect.Equal(t, "annotations", 0, len(w.source.Annotations))
}

func TestReplacementThatHasYetToAnswerIsWaitedFor(t *testing.T) {
	w := single(t, 2, "purgeMode: Immediately")
	w.request("a", "true")
	w.run(shutdown).in("b").namespace.Settled = false
	w.run(5 * s).expect("a:Purged |").in("b").namespace.Settled = true
	w.run(minute).expect("b=Healthy a:Purged | b")
}

func TestEvictionWaitsForItsTurn(t *testing.T) {
	w := single(t, 2, "")
	w.pacer.Rate = 0.1
	w.pacer.Admit("another", w.fleet, w.clock.Now())
	w.request("a", "true")
	w.run(9*s).expectCondition(scheduled, "Progressing", "--eviction-rate").expectMoves(0)
	w.run(s).expectMoves(1)
}
