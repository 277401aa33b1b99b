package cluster

import (
	"context"
	"reflect"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// update takes in a result of the monitor whose context is ctx. Monitors are stopped under the lock, so a
// stopped one's last result is always dropped.
func (c *Controller) update(ctx context.Context, r *record, change func() (changed bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() == nil && change() {
		c.queue.Deliver(r.name)
	}
}

// Everything below needs the controller's lock held.

// connect makes r's connection and monitor match a. While the credentials are unusable, the old
// connection stays: a Secret that comes back within the failure threshold disturbs nothing.
func (c *Controller) connect(r *record, a access) {
	if r.stopMonitor != nil && reflect.DeepEqual(a, r.access) {
		return
	}
	if r.stopMonitor != nil {
		r.stopMonitor()
		r.health.reconfigured = true
		if !r.holds && a.credentials != nil {
			// It may be another cluster now. Until a probe tells, the verdict stays.
			r.facts, r.seenID, r.health.verdict = v1alpha1.ClusterStatus{}, "", r.ready
		}
	}
	r.access = a

	m := &monitor{
		name: r.name, options: c.options, clock: c.host.Clock, unusable: a.unusable, knownID: r.id(),
		probeTime: c.metrics.probeTime.WithLabelValues(r.name),
	}
	if a.credentials != nil {
		var err error
		if m.conn, err = c.connection(r, a); err != nil {
			m.unusable = notReady(v1alpha1.ReasonInvalidCredentials, "%s", a.credentials.Redact(err.Error()))
		}
	}
	c.startMonitor(r, m)
}

// probeAnew probes at once. Until the answer, r has no session and keeps the verdict that it shows.
func (c *Controller) probeAnew(r *record) {
	r.stopMonitor()
	r.stopMonitor, r.seenID, r.health = nil, "", health{verdict: r.ready, reconfigured: true}
	c.connect(r, r.access)
}

func (c *Controller) connection(r *record, a access) (_ *connection, err error) {
	if r.conn == nil || !reflect.DeepEqual(r.conn.credentials, a.credentials) {
		r.closeConnection()
		r.conn, err = newConnection(a.credentials, c.options)
	}
	return r.conn, err
}

func (c *Controller) startMonitor(r *record, m *monitor) {
	ctx, cancel := context.WithCancel(context.Background())
	r.stopMonitor = cancel

	m.onProbe = func(o outcome, began time.Time) {
		c.update(ctx, r, func() bool {
			health, seenID := r.health, r.seenID
			r.health = health.observe(o.verdict, c.options.Thresholds)
			if o.ready() {
				r.seenID = o.id
				c.heard.Store(r.name, began)
			}
			return r.health != health || r.seenID != seenID
		})
	}
	m.onSurvey = func(s survey) {
		c.update(ctx, r, func() bool {
			changed := !reflect.DeepEqual(s, r.survey)
			r.survey = s
			return changed
		})
	}
	c.monitors.Go(func() { m.run(ctx) })
}

// disconnect ends all traffic to the member.
func (r *record) disconnect() {
	if r.stopMonitor != nil {
		r.stopMonitor()
		r.stopMonitor = nil
	}
	r.closeConnection()
}

// closeConnection forgets who answered, but not the verdict that followed from it.
func (r *record) closeConnection() {
	if r.conn != nil {
		r.conn.dialer.retire()
	}
	r.conn, r.seenID = nil, ""
	if r.health.verdict != r.ready {
		r.health = health{verdict: r.ready, reconfigured: true}
	}
}
