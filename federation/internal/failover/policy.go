package failover

import (
	"time"

	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// The defaults for the fields of spec.failover.
const (
	defaultTolerationSeconds = 300
	defaultStartupSeconds    = 600
	defaultCooldownSeconds   = 600
	defaultMinReadyPercent   = 50
)

// Policy is a workload's spec.failover with the defaults filled in.
type Policy struct {
	// ApplicationToleration and ClusterToleration are nil if that kind of failure causes no eviction.
	ApplicationToleration, ClusterToleration *time.Duration
	// Startup is how long a new revision may be Unhealthy before its toleration begins.
	Startup         time.Duration
	MinReadyPercent int32

	// PurgeMode is never PurgeGraciously, which is another spelling of PurgeGracefully.
	PurgeMode v1alpha1.PurgeMode
	// GracePeriod is nil if a graceful purge waits for the replacement without a time limit.
	GracePeriod *time.Duration
	// Cooldown is how long the workload stays away from a member that it was evicted from.
	Cooldown time.Duration
}

// PolicyOf returns the Policy for a spec.failover. Even if that is nil, health is evaluated and users can request
// evictions.
func PolicyOf(spec *v1alpha1.Failover) Policy {
	seconds := func(value *int32, fallback int32) time.Duration {
		return time.Duration(ptr.Deref(value, fallback)) * time.Second
	}
	f := ptr.Deref(spec, v1alpha1.Failover{})
	application := ptr.Deref(f.Application, v1alpha1.ApplicationFailover{})
	p := Policy{
		Startup:         seconds(application.StartupSeconds, defaultStartupSeconds),
		MinReadyPercent: ptr.Deref(application.MinReadyPercent, defaultMinReadyPercent),
		PurgeMode:       v1alpha1.PurgeGracefully,
		Cooldown:        seconds(f.CooldownSeconds, defaultCooldownSeconds),
	}
	if f.Application != nil {
		p.ApplicationToleration = new(seconds(application.TolerationSeconds, defaultTolerationSeconds))
	}
	if f.Cluster != nil {
		p.ClusterToleration = new(seconds(f.Cluster.TolerationSeconds, defaultTolerationSeconds))
	}
	if f.PurgeMode == v1alpha1.PurgeImmediately || f.PurgeMode == v1alpha1.PurgeNever {
		p.PurgeMode = f.PurgeMode
	}
	if f.GracePeriodSeconds != nil {
		p.GracePeriod = new(seconds(f.GracePeriodSeconds, 0))
	}
	return p
}

// evaluate returns the health of an instance with the given report, which may be nil.
func (p Policy) evaluate(report *v1alpha1.WorkHealth) v1alpha1.Health {
	switch {
	case report == nil:
		return v1alpha1.HealthUnknown
	case report.Failed, report.ReadyPercent < p.MinReadyPercent:
		return v1alpha1.HealthUnhealthy
	case report.RolledOut:
		return v1alpha1.HealthHealthy
	}
	return v1alpha1.HealthDegraded
}

// evictionDue returns why and when an instance must be evicted if it doesn't recover. The reason is empty if the
// instance has no failure that the policy acts on.
func (p Policy) evictionDue(instance *v1alpha1.WorkloadCluster) (v1alpha1.EvictionReason, time.Time) {
	if instance.Completed {
		return "", time.Time{}
	}
	if instance.DownSince != nil && p.ClusterToleration != nil {
		return v1alpha1.EvictionClusterFailure, instance.DownSince.Add(*p.ClusterToleration)
	}
	if instance.UnhealthySince != nil && p.ApplicationToleration != nil {
		from := instance.UnhealthySince.Time
		if instance.StartingSince != nil && instance.StartingSince.Add(p.Startup).After(from) {
			from = instance.StartingSince.Add(p.Startup)
		}
		return v1alpha1.EvictionApplicationFailure, from.Add(*p.ApplicationToleration)
	}
	return "", time.Time{}
}
