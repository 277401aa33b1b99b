package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang/glog"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// firstSurveyWait is how long a new member's first probe waits for its survey, so that one status write
// usually brings Ready together with the region that placements need.
const firstSurveyWait = 500 * time.Millisecond

// TimeToNotice returns the longest that a member can be down and still Ready, up to a day.
func (o Options) TimeToNotice() time.Duration {
	probe := max(o.MonitorPeriod, o.HealthTimeout)
	return time.Duration(min(float64(probe)*float64(o.Thresholds.Failure)+float64(o.HealthTimeout), float64(24*time.Hour)))
}

// monitor is one member's probe loop, for one set of credentials.
type monitor struct {
	name    string
	options Options
	clock   clock.WithTicker
	// conn is nil if the credentials can't be used. Every probe then ends in unusable.
	conn     *connection
	unusable verdict
	// knownID is the cluster whose facts the status holds.
	knownID   string
	probeTime prometheus.Observer
	onProbe   func(result outcome, began time.Time)
	onSurvey  func(survey)

	surveys    sync.WaitGroup
	surveyDone chan struct{}
	nextSurvey time.Time
	// unreachable says that the last probe found the member so.
	unreachable bool
	// surveyFailed asks for another survey with the next probe.
	surveyFailed atomic.Bool
}

// run probes at once and then every period. It returns once ctx has ended and its goroutines have.
func (m *monitor) run(ctx context.Context) {
	defer m.surveys.Wait()
	ticker := m.clock.NewTicker(m.options.MonitorPeriod)
	defer ticker.Stop()
	for ctx.Err() == nil {
		began := m.clock.Now()
		m.onProbe(m.probe(ctx), began)
		select {
		case <-ctx.Done():
		case <-ticker.C():
		}
	}
}

func (m *monitor) probe(ctx context.Context) outcome {
	if m.conn == nil {
		return outcome{verdict: m.unusable}
	}
	start := m.clock.Now()
	m.conn.dialer.listen()
	result := m.conn.probe(ctx, m.options.HealthPath, m.options.HealthTimeout)
	if ctx.Err() != nil {
		return result
	}
	m.probeTime.Observe(m.clock.Since(start).Seconds())
	m.dropHungSockets(result)

	if !result.ready() {
		glog.V(2).Infof("Member %s failed a probe: %s", m.name, result.message)
		m.nextSurvey = time.Time{}
		return result
	}
	isNew := result.id != m.knownID
	if due := isNew || m.surveyFailed.Load() || !start.Before(m.nextSurvey); !due || !m.startSurvey(ctx, result.id) {
		return result
	}
	// The next goes with the probe that is nearest to its time.
	m.knownID, m.nextSurvey = result.id, start.Add(m.options.ZoneRefreshPeriod-m.options.MonitorPeriod/2)
	if isNew {
		select {
		case <-m.surveyDone:
		case <-m.clock.After(firstSurveyWait):
		}
	}
	return result
}

// dropHungSockets is for a socket that is hung where the member is not, which HTTP/2 takes 45 s to notice. One that
// still brings something gets a second probe, and no more: it may lead to the one sick server behind a balancer.
func (m *monitor) dropHungSockets(result outcome) {
	again := m.unreachable
	switch m.unreachable = result.reason == v1alpha1.ReasonUnreachable; {
	case m.unreachable && again:
		m.conn.dialer.closeAll()
	case m.unreachable:
		m.conn.dialer.closeSilent()
	}
}

// startSurvey runs a survey beside the probes, which a long node list must not delay. It does nothing
// and returns false while the last one runs.
func (m *monitor) startSurvey(ctx context.Context, id string) bool {
	if m.surveyDone != nil {
		select {
		case <-m.surveyDone:
		default:
			return false
		}
	}
	done := make(chan struct{})
	m.surveyDone = done
	m.surveys.Go(func() {
		defer close(done)
		result, err := m.conn.survey(ctx, id)
		if again := m.surveyFailed.Swap(err != nil); err != nil && !again && ctx.Err() == nil {
			glog.Warningf("Member %s keeps its last version and zones: %s", m.name, m.conn.describe(err))
		}
		m.onSurvey(result)
	})
	return true
}
