package deliverer

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// keyState is the state of one key according to the guarantees in the package comment.
type keyState struct {
	// A requested key may start at notBefore. It must start by notAfter, unless it is running or all unreserved
	// workers are busy.
	requested           bool
	notBefore, notAfter time.Duration
	// From changedAt, a changed key may also use the reserved workers.
	changed   bool
	changedAt time.Duration
	running   bool
	backoff   time.Duration
}

func (p *keyState) change(at time.Duration) {
	p.request(at, at)
	if !p.changed || at < p.changedAt {
		p.changed = true
		p.changedAt = at
	}
}

func (p *keyState) request(notBefore, notAfter time.Duration) {
	if p.requested {
		notBefore, notAfter = min(notBefore, p.notBefore), min(notAfter, p.notAfter)
	}
	p.requested = true
	p.notBefore, p.notAfter = notBefore, notAfter
}

// model predicts the behavior of a fixture under random operations.
type model struct {
	workers int
	now     time.Duration
	keys    map[string]*keyState
}

// act performs one random operation on the fixture and the model, and returns its description.
func (m *model) act(f *fixture, random *rand.Rand) string {
	key := string(rune('a' + random.IntN(len(m.keys))))
	spans := []time.Duration{
		0, 1, 100 * time.Millisecond, 250 * time.Millisecond, time.Second, 5 * time.Second, time.Minute,
	}
	span := spans[random.IntN(len(spans))]
	p := m.keys[key]
	switch n := random.IntN(20); {
	case n < 1:
		f.Deliver(key)
		p.change(m.now)
		p.backoff = 0
		return "deliver " + key
	case n < 2:
		f.Backfill(key)
		p.request(m.now, m.now)
		return "backfill " + key
	case n < 5:
		f.DeliverAfter(key, span)
		p.change(m.now + span)
		return fmt.Sprint("deliver ", key, " after ", span)
	case n < 8 && p.running:
		f.finish(key, nil)
		p.running = false
		p.backoff = 0
		return "succeed " + key
	case n < 17 && p.running:
		f.finish(key, errFailed)
		p.running = false
		p.backoff = min(max(2*p.backoff, 250*time.Millisecond), time.Minute)
		p.request(m.now+p.backoff*3/4, m.now+p.backoff)
		return "fail " + key
	}
	f.clock.Step(span)
	m.now += span
	return fmt.Sprint("step ", span)
}

// check records that the given keys have started, and returns an error if that violates a guarantee.
func (m *model) check(begun []string) error {
	for _, key := range begun {
		p := m.keys[key]
		if p.running || !p.requested || m.now < p.notBefore {
			return fmt.Errorf("%s started too early: %+v", key, *p)
		}
		p.requested = false
		p.changed = false
		p.running = true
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
		asBulk := idle > m.workers/4 && p.requested && m.now >= p.notAfter
		asChange := idle > 0 && p.changed && m.now >= p.changedAt
		if !p.running && (asBulk || asChange) {
			return fmt.Errorf("%s is overdue although a worker is idle: %+v", key, *p)
		}
	}
	return nil
}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(50) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				random := rand.New(rand.NewPCG(seed, 0))
				m := &model{workers: 1 + random.IntN(4), keys: map[string]*keyState{"a": {}, "b": {}, "c": {}, "d": {}}}
				f.start(m.workers)
				var history []string
				for range 300 {
					history = append(history, m.act(f, random))
					if err := m.check(f.takeStarted()); err != nil {
						f.t.Fatalf("seed %d, at %s: %v\nafter: %s", seed, m.now, err, strings.Join(history, "; "))
					}
				}
			})
		})
	}
}
