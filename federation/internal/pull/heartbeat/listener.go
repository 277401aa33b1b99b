package heartbeat

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// minSlack is the least that a read of the Lease may take without counting as an outage of the host.
const minSlack = time.Second

// Pulse is what a Listener has found.
type Pulse int

const (
	// Beating is a beat.
	Beating Pulse = iota + 1
	// Late is LateAfter silent durations.
	Late
	// Stopped is StoppedAfter silent durations.
	Stopped
)

// ListenerConfig is what a Listener works with.
type ListenerConfig struct {
	Duration time.Duration
	Clock    clock.Clock
	// Silent says that the member is known not to beat, so that there is nothing to time until it does.
	Silent bool
	// Read returns the Lease as it is now, and the zero Lease if there is none.
	Read func(context.Context) (Lease, error)
	// Found is called for every beat, and once for each of Late and Stopped in a silence.
	Found func(Pulse)
}

// Listener times the beats of one member. A member that beats on time costs it no request.
//
// A watch that brings nothing can't tell a silent member from a host that is hung, or a process that was
// paused. So once a beat is overdue, the Listener reads the Lease every half duration. A read that fails or
// comes late is an outage, at whose end the member gets its whole grace anew.
type Listener struct {
	ListenerConfig
	beats chan struct{}

	mu   sync.Mutex
	last Lease
}

// NewListener returns a Listener that has seen no Lease.
func NewListener(config ListenerConfig) *Listener {
	return &Listener{ListenerConfig: config, beats: make(chan struct{}, 1)}
}

// See takes in a version of the Lease. The first of a Lease is no beat. It doesn't block.
func (l *Listener) See(lease Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lease.UID == "" || lease.predates(l.last) {
		return
	}
	if lease.renews(l.last) {
		signal(l.beats)
	}
	l.last = lease
}

// Run gives the member a whole grace from now, and returns once ctx has ended.
func (l *Listener) Run(ctx context.Context) {
	s := l.silenceFrom(l.Clock.Now(), Beating)
	if l.Silent {
		s.pulse = Stopped
	}
	timer := l.Clock.NewTimer(s.check.Sub(s.since))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.beats:
			s = l.silenceFrom(l.Clock.Now(), Beating)
			l.Found(Beating)
		case <-timer.C():
			if s.pulse != Stopped && !l.Clock.Now().Before(s.check) {
				s = l.check(ctx, s)
			}
		}
		if s.pulse != Stopped {
			timer.Reset(s.check.Sub(l.Clock.Now()))
		}
	}
}

// silence is the time since the last beat, or since the host's last outage.
type silence struct {
	since time.Time
	pulse Pulse
	// check is when the Lease is read next.
	check time.Time
	// outage is set while the host is not known to work.
	outage bool
}

func (l *Listener) silenceFrom(now time.Time, pulse Pulse) silence {
	return silence{since: now, pulse: pulse, check: now.Add(l.Duration * 3 / 2)}
}

func (l *Listener) check(ctx context.Context, s silence) silence {
	step := l.Duration / 2
	slack := max(step, minSlack)
	ctx, cancel := context.WithTimeout(ctx, slack)
	defer cancel()
	lease, err := l.Read(ctx)
	l.See(lease)

	now := l.Clock.Now()
	switch {
	case len(l.beats) > 0:
	case err != nil:
		s.outage, s.check = true, now
	case s.outage, now.Sub(s.check) > slack:
		return l.silenceFrom(now, s.pulse)
	case s.pulse == Beating && s.check.Sub(s.since) >= LateAfter*l.Duration:
		s.pulse = Late
		l.Found(Late)
	case s.check.Sub(s.since) >= StoppedAfter*l.Duration:
		s.pulse = Stopped
		l.Found(Stopped)
	}
	s.check = s.check.Add(step)
	return s
}

// signal wakes whoever reads c, which has room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
