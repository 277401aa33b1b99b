package heartbeat

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// minReadTimeout is the shortest time that a read of the Lease is given before it counts as an outage of the host.
const minReadTimeout = time.Second

// Event is what a Listener reports.
type Event int

const (
	// Received means that a heartbeat has arrived.
	Received Event = iota + 1
	// Late means that there has been no heartbeat for LateAfter lease durations.
	Late
	// Stopped means that there has been no heartbeat for StoppedAfter lease durations.
	Stopped
)

// ListenerConfig configures a Listener.
type ListenerConfig struct {
	// Duration is the lease duration.
	Duration time.Duration
	Clock    clock.Clock
	// Silent is true if the member is known to send no heartbeats. The Listener then only waits for the first one.
	Silent bool
	// ReadLease reads the Lease from the API server. It returns the zero Lease if there is none.
	ReadLease func(context.Context) (Lease, error)
	// OnEvent is called for every heartbeat. After the last heartbeat, it is called once with Late and once with Stopped.
	OnEvent func(Event)
}

// Listener times one member's heartbeats. It sends no request while they arrive on time.
//
// A quiet watch can mean a silent member, but also a hung host or a paused controller-manager. So when a heartbeat is
// overdue, the Listener reads the Lease twice per lease duration. A read that fails or is late counts as an outage of
// the host. When the outage ends, the member's grace period starts again.
type Listener struct {
	config     ListenerConfig
	heartbeats chan struct{}

	mu   sync.Mutex
	last Lease
}

// NewListener returns a Listener that has not seen the Lease yet.
func NewListener(config ListenerConfig) *Listener {
	return &Listener{config: config, heartbeats: make(chan struct{}, 1)}
}

// Observe records a version of the Lease. The first version that it sees is not a heartbeat. It doesn't block.
func (l *Listener) Observe(lease Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lease.UID == "" || lease.isOlderThan(l.last) {
		return
	}
	if lease.isRenewalOf(l.last) {
		signal(l.heartbeats)
	}
	l.last = lease
}

// Run reports events until ctx ends. The member's grace period starts with the call.
func (l *Listener) Run(ctx context.Context) {
	clock := l.config.Clock
	s := l.newSilence(clock.Now(), Received)
	if l.config.Silent {
		s.reported = Stopped
	}
	timer := clock.NewTimer(s.nextCheck.Sub(s.since))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.heartbeats:
			s = l.newSilence(clock.Now(), Received)
			l.config.OnEvent(Received)
		case <-timer.C():
			if s.reported != Stopped && !clock.Now().Before(s.nextCheck) {
				s = l.check(ctx, s)
			}
		}
		if s.reported != Stopped {
			timer.Reset(s.nextCheck.Sub(clock.Now()))
		}
	}
}

// silence is the period since the last heartbeat, or since the end of the host's last outage.
type silence struct {
	since time.Time
	// reported is the latest event.
	reported Event
	// nextCheck is when the Lease is read next.
	nextCheck time.Time
	// hostOutage is set from a failed read until a successful one.
	hostOutage bool
}

func (l *Listener) newSilence(now time.Time, reported Event) silence {
	return silence{since: now, reported: reported, nextCheck: now.Add(l.config.Duration * 3 / 2)}
}

// check reads the Lease, and reports Late or Stopped if that is due. It returns the updated silence.
func (l *Listener) check(ctx context.Context, s silence) silence {
	interval := l.config.Duration / 2
	timeout := max(interval, minReadTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	lease, err := l.config.ReadLease(ctx)
	l.Observe(lease)

	now := l.config.Clock.Now()
	silentFor := s.nextCheck.Sub(s.since)
	s.nextCheck = s.nextCheck.Add(interval)
	if len(l.heartbeats) > 0 {
		return s // Run starts a new silence when it receives the heartbeat
	}
	wasDelayed := now.Sub(s.since)-silentFor > timeout
	switch {
	case err != nil:
		s.hostOutage = true
		s.nextCheck = now.Add(interval)
	case s.hostOutage, wasDelayed:
		return l.newSilence(now, s.reported)
	case s.reported == Received && silentFor >= LateAfter*l.config.Duration:
		s.reported = Late
		l.config.OnEvent(Late)
	case silentFor >= StoppedAfter*l.config.Duration:
		s.reported = Stopped
		l.config.OnEvent(Stopped)
	}
	return s
}

// signal wakes the reader of a channel with a buffer of one. It doesn't block.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
