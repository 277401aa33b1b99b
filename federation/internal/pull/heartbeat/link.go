package heartbeat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/golang/glog"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	// firstDuration is the time between beats while the host's Lease has never been read.
	firstDuration = 3 * time.Second
	// A beat may take its duration, within these bounds.
	minBeatTimeout, maxBeatTimeout = 3 * time.Second, 10 * time.Second
)

// errRefused marks a host that answers, and doesn't have this cluster as its member.
var errRefused = errors.New("refused")

// link is the agent's side of one host. Only its own goroutine uses it, wake aside.
type link struct {
	hosts    *Hosts
	position int
	path     string
	wake     chan struct{}

	kubeconfig []byte
	conn       *Connection
	stopWatch  func()
	// badFile is why the kubeconfig on disk is not the one in use.
	badFile string

	lease Lease
	// otherBeat is when another process was last known to beat.
	otherBeat time.Time
	// lastBeat is when the last beat began, and failure is why it had no answer.
	lastBeat time.Time
	failure  error
	accepted bool
}

func (l *link) run(ctx context.Context) {
	l.stopWatch = l.conn.watch(ctx)
	defer func() { l.stopWatch() }()
	clock := l.hosts.Clock
	timer := clock.NewTimer(firstDuration)
	defer timer.Stop()
	for ctx.Err() == nil {
		// Being accepted is worth a beat of its own, so that a member that joins doesn't wait a duration.
		welcomed := l.look()
		if welcomed || clock.Since(l.lastBeat) >= l.duration() {
			l.reload(ctx)
			l.beat(ctx)
		} else if l.failure == nil && !l.lastBeat.IsZero() && l.hosts.speaks() {
			l.failure = l.request(ctx, l.announce)
		}
		if l.lastBeat.IsZero() {
			timer.Reset(l.duration())
		} else {
			timer.Reset(l.duration() - clock.Since(l.lastBeat))
		}
		select {
		case <-ctx.Done():
		case <-l.wake:
		case <-timer.C():
		}
	}
}

func (l *link) duration() time.Duration {
	if l.lease.Duration > 0 {
		return l.lease.Duration
	}
	return firstDuration
}

// look takes in what the watches have seen, and reports whether the host has just accepted the agent.
func (l *link) look() bool {
	if lease := l.conn.lease(); lease.UID != "" {
		if isOthers := lease.holder != l.hosts.Identity && !lease.renewed.IsZero(); isOthers && (l.lease.UID == "" || lease.renews(l.lease)) {
			l.otherBeat = l.hosts.Clock.Now()
			l.hosts.sawOtherBeat()
		}
		l.lease = lease
	}
	was := l.accepted
	l.accepted = l.hosts.see(l.position, l.conn)
	return l.accepted && !was
}

func (l *link) beat(ctx context.Context) {
	if !l.hosts.speaks() {
		l.lastBeat = time.Time{} // the first beat is due as soon as it does
		return
	}
	l.lastBeat = l.hosts.Clock.Now()
	l.failure = l.request(ctx, func(ctx context.Context) error {
		if err := l.conn.awaitListing(ctx); err != nil {
			return err
		}
		l.look()
		if err := l.announce(ctx); err != nil {
			return err
		}
		// A clock that stands still, or was set back, must still change the time.
		at := l.lastBeat.Truncate(time.Microsecond)
		if at.Equal(l.lease.renewed) {
			at = at.Add(time.Microsecond)
		}
		return l.conn.renew(ctx, l.hosts.Identity, at)
	})
	if ctx.Err() == nil {
		l.hosts.count(l.position, l.failure)
	}
}

func (l *link) request(ctx context.Context, do func(context.Context) error) error {
	timeout := min(max(l.duration(), minBeatTimeout), maxBeatTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := do(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		l.conn.sockets.CloseAll() // the socket may be hung where the host is not
		return fmt.Errorf("it did not answer within %s", timeout)
	}
	return err
}

// announce writes the announce if it has changed. It leaves that of another cluster alone while that one
// beats, unless the host says that the name is ours: an agent with a copied credential disturbs nobody.
func (l *link) announce(ctx context.Context) error {
	var stored v1alpha1.MemberClusterAnnounce
	if a := l.conn.announce(); a != nil {
		stored = *a
	}
	spec := l.hosts.announceFor(l.position, stored.Spec)
	if other := stored.Spec.ClusterID; other != "" && other != spec.ClusterID && stored.Status.ClusterID != spec.ClusterID &&
		!l.otherBeat.IsZero() && l.hosts.Clock.Since(l.otherBeat) < LateAfter*l.duration() {
		return fmt.Errorf("%w: the name %s is taken by cluster %s, and this is cluster %s; join it under another name", errRefused, l.hosts.Member, other, spec.ClusterID)
	}
	if equality.Semantic.DeepEqual(spec, stored.Spec) {
		return nil
	}
	return l.conn.writeAnnounce(ctx, spec)
}

// load returns a connection for the kubeconfig on disk, or nil if that is the one in use.
func (l *link) load() (*Connection, error) {
	data, err := readKubeconfig(l.path)
	if err != nil || l.conn != nil && bytes.Equal(data, l.kubeconfig) {
		return nil, err
	}
	config, err := parseKubeconfig(l.path, data)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst, config.UserAgent = l.hosts.QPS, l.hosts.Burst, l.hosts.UserAgent
	conn, err := newConnection(config, l.hosts.Member, func() { signal(l.wake) })
	if err == nil {
		l.kubeconfig = data
	}
	return conn, err
}

// reload goes on with the old kubeconfig while the new one is missing or half written.
func (l *link) reload(ctx context.Context) {
	conn, err := l.load()
	if err != nil {
		if cause := text.Message(err.Error()); cause != l.badFile {
			glog.Warningf("Going on with the last good %s: %s", l.path, cause)
			l.badFile = cause
		}
		return
	}
	if l.badFile = ""; conn != nil {
		glog.Infof("Using the changed %s, for the host %s", l.path, conn.address)
		l.stopWatch()
		l.conn, l.stopWatch = conn, conn.watch(ctx)
	}
}
