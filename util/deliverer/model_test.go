package deliverer

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// promise is what the package comment promises about one key.
type promise struct {
	// If asked, the key may begin from notBefore, and must by notAfter unless it or every worker for bulk is busy.
	asked               bool
	notBefore, notAfter time.Duration
	// If changed, any worker will do from changedAt.
	changed   bool
	changedAt time.Duration
	running   bool
	backoff   time.Duration
}

func (p *promise) change(at time.Duration) {
	p.ask(at, at)
	if !p.changed || at < p.changedAt {
		p.changed, p.changedAt = true, at
	}
}

func (p *promise) ask(notBefore, notAfter time.Duration) {
	if p.asked {
		notBefore, notAfter = min(notBefore, p.notBefore), min(notAfter, p.notAfter)
	}
	p.asked, p.notBefore, p.notAfter = true, notBefore, notAfter
}

// model follows a rig through random operations.
type model struct {
	workers int
	now     time.Duration
	keys    map[string]*promise
}

// act does one operation to both, and describes it.
func (m *model) act(r *rig, random *rand.Rand) string {
	key := string(rune('a' + random.IntN(len(m.keys))))
	span := []time.Duration{0, 1, 100 * time.Millisecond, 250 * time.Millisecond, time.Second, 5 * time.Second, time.Minute}[random.IntN(7)]
	p := m.keys[key]
	switch n := random.IntN(20); {
	case n < 1:
		r.Deliver(key)
		p.change(m.now)
		p.backoff = 0
		return "deliver " + key
	case n < 2:
		r.Backfill(key)
		p.ask(m.now, m.now)
		return "backfill " + key
	case n < 5:
		r.DeliverAfter(key, span)
		p.change(m.now + span)
		return fmt.Sprint("deliver ", key, " after ", span)
	case n < 8 && p.running:
		r.finish(key, nil)
		p.running, p.backoff = false, 0
		return "succeed " + key
	case n < 17 && p.running:
		r.finish(key, errFailed)
		p.running, p.backoff = false, min(max(2*p.backoff, 250*time.Millisecond), time.Minute)
		p.ask(m.now+p.backoff*3/4, m.now+p.backoff)
		return "fail " + key
	}
	r.clock.Step(span)
	m.now += span
	return fmt.Sprint("step ", span)
}

// check returns the first promise that is broken once the given keys have begun.
func (m *model) check(begun []string) error {
	for _, key := range begun {
		p := m.keys[key]
		if p.running || !p.asked || m.now < p.notBefore {
			return fmt.Errorf("%s began out of turn: %+v", key, *p)
		}
		p.asked, p.changed, p.running = false, false, true
	}
	idle := m.workers
	for _, p := range m.keys {
		if p.running {
			idle--
		}
	}
	if idle < 0 {
		return fmt.Errorf("more than %d keys are being handled", m.workers)
	}
	for key, p := range m.keys {
		asBulk := idle > m.workers/4 && p.asked && m.now >= p.notAfter
		asChange := idle > 0 && p.changed && m.now >= p.changedAt
		if !p.running && (asBulk || asChange) {
			return fmt.Errorf("%s is overdue beside an idle worker: %+v", key, *p)
		}
	}
	return nil
}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(50) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withRig(t, func(r *rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				m := &model{workers: 1 + random.IntN(4), keys: map[string]*promise{"a": {}, "b": {}, "c": {}, "d": {}}}
				r.start(m.workers)
				var history []string
				for range 300 {
					history = append(history, m.act(r, random))
					if err := m.check(r.take()); err != nil {
						r.t.Fatalf("seed %d, at %s: %v\nafter: %s", seed, m.now, err, strings.Join(history, "; "))
					}
				}
			})
		})
	}
}
