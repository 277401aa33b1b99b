package workload

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
)

// site is a simulated member, and its lane.
type site struct {
	delivery.Lane
	cluster.Member
	w *world

	// broken keeps pods from being ready, and stuck keeps a rollout from ending while the old pods serve.
	broken, stuck bool
	// deadSince is zero while the member answers. Its pods go on.
	deadSince time.Time
	heard     time.Time
	copy      *running

	// namespace is how the namespace's bundle stands, unless the lane has none.
	namespace   delivery.Result
	noNamespace bool
	order       delivery.Order
	result      delivery.Result
	// offered is the replicas of the bundle that may be put next, and replicas those of the order's.
	offered, replicas int32
}

// running is what a member holds of the workload.
type running struct {
	bundle   *delivery.Bundle
	replicas int32
	// readyAt is when its pods are first ready, rolledOutAt when the last change is done, and goneAt is set once it
	// is deleted.
	createdAt, readyAt, rolledOutAt, goneAt time.Time
}

var baselineBundle = must(delivery.NewBundle(delivery.Header{Owner: delivery.Owner{SourceUID: "team-1"}}))

func (s *site) Has(source delivery.Source) (*delivery.Bundle, delivery.Result) {
	switch {
	case source != namespace.Source("team"):
		return s.order.Bundle, s.result
	case s.noNamespace:
		return nil, delivery.Result{}
	}
	return baselineBundle, s.namespace
}

func (s *site) Put(o delivery.Order) delivery.Result {
	switch {
	case s.order.Bundle == nil && o.Before != nil:
		s.result = *o.Before
	case s.order.Bundle == nil, !s.order.Bundle.Equal(o.Bundle):
		s.result = delivery.Result{}
	}
	if s.order.Bundle != o.Bundle {
		s.replicas = s.offered
	}
	s.order = o
	return s.result
}

func (s *site) Drop(delivery.Source)        { s.order, s.result = delivery.Order{}, delivery.Result{} }
func (s *site) Freeze(delivery.Owner, bool) { s.Drop("") }

func (s *site) Holds(delivery.Source) (holds, known bool) {
	return s.copy != nil && s.copy.goneAt.IsZero() && !s.copy.bundle.Evicted, !s.heard.IsZero()
}

func (s *site) die()    { s.deadSince = s.w.clock.Now() }
func (s *site) revive() { s.deadSince = time.Time{} }

// serves reports whether the copy has ready pods, whatever the host knows.
func (s *site) serves() bool {
	return s.copy != nil && s.copy.goneAt.IsZero() && s.copy.replicas > 0 && !s.broken && !s.w.clock.Now().Before(s.copy.readyAt)
}

// step is a probe, and an attempt at the order.
func (s *site) step() {
	now, reason, result := s.w.clock.Now(), s.Reason, s.result
	if s.copy != nil && !s.copy.goneAt.IsZero() && !now.Before(s.copy.goneAt) {
		s.copy = nil
	}
	switch {
	case s.deadSince.IsZero():
		s.w.dirty = s.w.dirty || s.heard.IsZero() // its census is done
		s.Reason, s.heard = v1alpha1.ReasonHealthy, now
		if s.order.Bundle != nil {
			s.attempt(now)
		}
	case now.Sub(s.deadSince) >= noticing && s.Reason == v1alpha1.ReasonHealthy:
		s.Reason = v1alpha1.ReasonUnreachable
	}
	s.w.dirty = s.w.dirty || reason != s.Reason || result.Settled != s.result.Settled ||
		!slices.Equal(result.Problems, s.result.Problems) || !ptr.Equal(result.Health, s.result.Health)
}

func (s *site) attempt(now time.Time) {
	bundle, paused := s.order.Bundle, s.order.Paused || s.Paused
	problem := func(reason string) []delivery.Problem {
		return []delivery.Problem{{Object: "Deployment/web", Reason: reason}}
	}
	s.result = delivery.Result{}
	switch going := s.copy != nil && !s.copy.goneAt.IsZero(); {
	case going:
		s.result.Problems = problem(v1alpha1.ReasonTerminating)
	case bundle.Removal != "" && s.copy == nil, bundle.Removal == "" && s.copy != nil && s.copy.bundle.Equal(bundle):
	case paused:
		s.result.Problems = problem(v1alpha1.ReasonPaused)
	case bundle.Removal != "" && !s.w.surroundings().asksFor(s.w.source, bundle, s.Name):
		s.result.Problems = problem(v1alpha1.ReasonProgressing)
		return
	case bundle.Removal != "":
		s.w.purging(s)
		s.copy.goneAt, s.result.Problems = now.Add(shutdown), problem(v1alpha1.ReasonTerminating)
	case s.copy == nil || s.copy.replicas == 0:
		s.copy = &running{bundle: bundle, replicas: s.replicas, createdAt: now, readyAt: now.Add(startup), rolledOutAt: now.Add(startup)}
	default:
		s.copy.bundle, s.copy.replicas, s.copy.rolledOutAt = bundle, s.replicas, now.Add(startup)
	}
	if s.result.Settled = true; bundle.Removal != "" {
		return
	}
	h := &v1alpha1.WorkHealth{Replicas: s.replicas, Message: "Deployment/web is not ready"}
	if s.serves() || s.copy != nil && s.replicas == 0 {
		h.ReadyReplicas, h.ReadyPercent = s.replicas, 100
		h.RolledOut = s.result.Synced() && !s.stuck && !now.Before(s.copy.rolledOutAt)
	}
	s.result.Health = h
}
