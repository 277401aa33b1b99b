package cluster

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/golang/glog"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Self is a Pull member as its own agent sees it, by the probes that the controller gives a Push member.
type Self struct {
	name      string
	conn      *connection
	clock     clock.WithTicker
	probeTime prometheus.Observer
	changed   func()

	// mu is never held across a request.
	mu sync.Mutex
	// options has no HealthPath until a host has named one. Probes then give an ID, and no good verdict.
	options     Options
	stopMonitor context.CancelFunc
	health      health
	id          string
	survey      survey
	session     *Session
}

// NewSelf returns a Self that calls changed, which must not block, whenever it has learnt something.
func NewSelf(name string, config *rest.Config, options Options, c clock.WithTicker, registry prometheus.Registerer, changed func()) (*Self, error) {
	conn, err := connectionFor(rest.CopyConfig(config), &credentials.Credentials{}, options)
	if err != nil {
		return nil, err
	}
	options.HealthPath = ""
	return &Self{
		name: name, conn: conn, clock: c, probeTime: newProbeTime(registry).WithLabelValues(name), changed: changed,
		options: options, stopMonitor: func() {}, health: health{verdict: neverConnected},
	}, nil
}

// Run returns once ctx has ended and the member is not dialled any more.
func (s *Self) Run(ctx context.Context) {
	defer s.conn.dialer.retire()
	for ctx.Err() == nil {
		monitoring, cancel := context.WithCancel(ctx)
		s.mu.Lock()
		m := &monitor{name: s.name, options: s.options, clock: s.clock, conn: s.conn, probeTime: s.probeTime}
		s.stopMonitor = cancel
		s.mu.Unlock()
		m.onProbe = func(o outcome, _ time.Time) { s.update(monitoring, func() bool { return s.observe(o) }) }
		m.onSurvey = func(found survey) {
			s.update(monitoring, func() bool {
				changed := !reflect.DeepEqual(found, s.survey)
				s.survey = found
				return changed
			})
		}
		m.run(monitoring)
		cancel()
	}
}

func (s *Self) update(ctx context.Context, change func() bool) {
	s.mu.Lock()
	changed := ctx.Err() == nil && change()
	s.mu.Unlock()
	if changed {
		s.changed()
	}
}

// observe needs the lock held.
func (s *Self) observe(o outcome) bool {
	before, id := s.health.verdict, s.id
	if o.ready() {
		s.id = o.id
	}
	if !o.ready() || s.options.HealthPath != "" {
		s.health = s.health.observe(o.verdict, s.options.Thresholds)
	}
	now := s.health.verdict
	if now.reason != before.reason {
		glog.Infof("This cluster is %s: %s", now.reason, now.message)
	}
	if !now.ready() {
		s.session = nil
	} else if s.session == nil || s.session.id != s.id {
		s.session = &Session{conn: s.conn, id: s.id}
	}
	return now != before || s.id != id
}

// SetHealthPath probes at once if the path is a new one.
func (s *Self) SetHealthPath(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if path != "" && path != s.options.HealthPath {
		s.options.HealthPath = path
		s.stopMonitor()
	}
}

// ID returns the UID of the cluster's kube-system namespace, which is empty until it has answered.
func (s *Self) ID() string {
	return s.Member().ClusterID
}

// Member returns the cluster as a lane needs it.
func (s *Self) Member() member.Handle {
	s.mu.Lock()
	defer s.mu.Unlock()
	handle := member.Handle{Member: model.Member{Name: s.name, ClusterID: s.id, ReadyReason: s.health.verdict.reason}}
	if s.session != nil {
		handle.Session = s.session
	}
	return handle
}

// Describe returns the cluster's part of an announce. It takes over from the last one, as the controller does
// from a status, so that a restart changes nothing by itself.
func (s *Self) Describe(last v1alpha1.MemberClusterAnnounceSpec) v1alpha1.MemberClusterAnnounceSpec {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := record{seenID: s.id, survey: s.survey, nodesProblem: last.NodesProblem, facts: v1alpha1.ClusterStatus{
		ClusterID: last.ClusterID, KubernetesVersion: last.KubernetesVersion, Region: last.Region, Zones: last.Zones, NodeCount: last.NodeCount,
	}}
	r.learn("")
	spec := v1alpha1.MemberClusterAnnounceSpec{
		ClusterID: r.id(), KubernetesVersion: r.facts.KubernetesVersion, Region: r.facts.Region, Zones: r.facts.Zones,
		NodeCount: r.facts.NodeCount, NodesProblem: r.nodesProblem,
	}
	switch v := s.health.verdict; {
	case v.status == metav1.ConditionFalse:
		spec.Failure = &v1alpha1.ProbeFailure{Reason: v.reason, Message: v.message}
	case v.status == metav1.ConditionUnknown && last.ClusterID == s.id:
		spec.Failure = last.Failure
	}
	return spec
}
