package failover

import (
	"time"

	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Policy is a workload's failover, with its defaults filled in.
type Policy struct {
	// ApplicationToleration and ClusterToleration are nil if that failure moves nothing.
	ApplicationToleration, ClusterToleration *time.Duration
	Startup                                  time.Duration
	MinReadyPercent                          int32

	// PurgeMode is never PurgeGraciously.
	PurgeMode v1alpha1.PurgeMode
	// Grace is nil if a graceful purge waits for as long as it takes.
	Grace    *time.Duration
	Cooldown time.Duration
}

// PolicyOf takes nil too: health is still judged, and copies are still evicted by hand.
func PolicyOf(spec *v1alpha1.Failover) Policy {
	seconds := func(given *int32, otherwise int32) time.Duration {
		return time.Duration(ptr.Deref(given, otherwise)) * time.Second
	}
	f := ptr.Deref(spec, v1alpha1.Failover{})
	application := ptr.Deref(f.Application, v1alpha1.ApplicationFailover{})
	p := Policy{
		Startup: seconds(application.StartupSeconds, 600), MinReadyPercent: ptr.Deref(application.MinReadyPercent, 50),
		PurgeMode: v1alpha1.PurgeGracefully, Cooldown: seconds(f.CooldownSeconds, 600),
	}
	if f.Application != nil {
		p.ApplicationToleration = new(seconds(application.TolerationSeconds, 300))
	}
	if f.Cluster != nil {
		p.ClusterToleration = new(seconds(f.Cluster.TolerationSeconds, 300))
	}
	if f.PurgeMode == v1alpha1.PurgeImmediately || f.PurgeMode == v1alpha1.PurgeNever {
		p.PurgeMode = f.PurgeMode
	}
	if f.GracePeriodSeconds != nil {
		p.Grace = new(seconds(f.GracePeriodSeconds, 0))
	}
	return p
}

// judge returns Unknown for nil.
func (p Policy) judge(h *v1alpha1.WorkHealth) v1alpha1.Health {
	switch {
	case h == nil:
		return v1alpha1.HealthUnknown
	case h.Failed, h.ReadyPercent < p.MinReadyPercent:
		return v1alpha1.HealthUnhealthy
	case h.RolledOut:
		return v1alpha1.HealthHealthy
	}
	return v1alpha1.HealthDegraded
}
