package failover

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/test/expect"
)

// Decide is tested with its controller's observations and simulated members, in package workload.

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestFleet(t *testing.T) {
	var f Fleet
	for i, step := range []struct {
		reasons string
		want    Fleet
	}{
		{"", Fleet{}},
		{"NeverConnected", Fleet{}},
		{"Healthy Unreachable Unauthorized LeaseUpdateStopped", Fleet{DownShare: 0.5}},
		{"Unhealthy Unauthorized", Fleet{AllDown: true, DownShare: 0.5}},
		{"Unhealthy Healthy", Fleet{SettledAt: epoch.Add(4*time.Second + time.Minute), DownShare: 0.5}},
		{"Healthy Healthy", Fleet{SettledAt: epoch.Add(4*time.Second + time.Minute)}},
	} {
		f = f.Next(strings.Fields(step.reasons), time.Minute, epoch.Add(time.Duration(i)*time.Second))
		expect.Equal(t, step.reasons, step.want, f)
	}
}

// admitAll has workloads ask at once, and again at their turns. It returns when each was admitted.
func admitAll(t *testing.T, p *Pacer, f Fleet, workloads int, start time.Time) (after []time.Duration) {
	t.Helper()
	turns := make([]time.Time, workloads)
	for i := range turns {
		turns[i] = p.Admit(fmt.Sprint(i), f, start)
	}
	for i, turn := range turns {
		if turn.IsZero() {
			turn = start
		} else if p.Admit(fmt.Sprint(i), f, turn.Add(-time.Nanosecond)) != turn || !p.Admit(fmt.Sprint(i), f, turn).IsZero() {
			t.Fatalf("workload %d is not admitted at its turn, and no sooner", i)
		}
		after = append(after, turn.Sub(start))
	}
	return after
}

func TestPacer(t *testing.T) {
	const ms = time.Millisecond
	p := &Pacer{Rate: 5, Threshold: 0.5}
	expect.Equal(t, "at the threshold", []time.Duration{0, 200 * ms, 400 * ms}, admitAll(t, p, Fleet{DownShare: 0.5}, 3, epoch))
	expect.Equal(t, "a lull saves up nothing", []time.Duration{0, 200 * ms}, admitAll(t, p, Fleet{}, 2, epoch.Add(time.Hour)))
	expect.Equal(t, "over the threshold", []time.Duration{0, 2000 * ms, 4000 * ms}, admitAll(t, p, Fleet{DownShare: 0.6}, 3, epoch.Add(2*time.Hour)))
}

func TestSlowTurnsEndWithTheOutage(t *testing.T) {
	p := &Pacer{Rate: 5, Threshold: 0.5}
	for i := range 100 {
		p.Admit(fmt.Sprint(i), Fleet{DownShare: 1}, epoch)
	}
	expect.Equal(t, "the last one's turn", epoch.Add(200*time.Millisecond), p.Admit("99", Fleet{}, epoch))
}

func TestMissedTurnsAreNotMadeUpForAtOnce(t *testing.T) {
	p, admitted := &Pacer{Rate: 5, Threshold: 1}, 0
	for _, now := range []time.Time{epoch, epoch.Add(10 * time.Second)} {
		for i := range 100 {
			if p.Admit(fmt.Sprint(i), Fleet{}, now).IsZero() {
				admitted++
			}
		}
	}
	expect.Equal(t, "the first, and those of the last second", 1+6, admitted)
}
