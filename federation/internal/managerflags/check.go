package managerflags

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/leaderelection"
)

const maxMemberWorkers = 1000

// check reports every flag that is wrong, not only the first.
func (o *Options) check() error {
	var errs []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	requireValid := func(flag, value string, faults []string) {
		require(len(faults) == 0, "--%s=%q: %s", flag, value, strings.Join(faults, "; "))
	}

	requireValid("namespace", o.Namespace, validation.IsDNS1123Label(o.Namespace))
	requireValid("federation-name", o.Delivery.Federation, validation.IsValidLabelValue(o.Delivery.Federation))
	for _, namespace := range o.Cluster.CredentialNamespaces {
		requireValid("credential-namespaces", namespace, validation.IsDNS1123Label(namespace))
	}
	require(!slices.Contains(o.Cluster.Policy.AllowedExecPlugins, ""), "--allowed-exec-plugins has an empty entry")
	require(!slices.Contains(o.Namespaces.Ignored, ""), "--ignored-metadata-prefixes has an empty entry, which would match every key")
	_, err := url.ParseRequestURI(o.Cluster.HealthPath)
	require(err == nil && strings.HasPrefix(o.Cluster.HealthPath, "/"), "--cluster-health-path=%q must be a path that starts with /", o.Cluster.HealthPath)

	for _, number := range []struct {
		flag  string
		value float64
	}{
		{"cluster-monitor-period", o.Cluster.MonitorPeriod.Seconds()},
		{"cluster-health-timeout", o.Cluster.HealthTimeout.Seconds()},
		{"cluster-failure-threshold", float64(o.Cluster.Thresholds.Failure)},
		{"cluster-success-threshold", float64(o.Cluster.Thresholds.Success)},
		{"zone-refresh-period", o.Cluster.ZoneRefreshPeriod.Seconds()},
		{"kube-api-qps", float64(o.HostQPS)},
		{"kube-api-burst", float64(o.HostBurst)},
		{"member-qps", float64(o.Cluster.QPS)},
		{"member-burst", float64(o.Cluster.Burst)},
		{"member-workers", float64(o.Delivery.Workers)},
		{"leader-elect-retry-period", o.Election.RetryPeriod.Seconds()},
	} {
		require(number.value > 0, "--%s must be more than 0", number.flag)
	}
	require(o.Delivery.Workers <= maxMemberWorkers, "--member-workers must be at most %d", maxMemberWorkers)
	require(o.Namespaces.DeletionDelay >= 0, "--deletion-delay must be 0 or more")
	require(o.Namespaces.MaxPendingDeletions >= 0, "--max-pending-deletions must be 0 or more")
	require(o.Verbosity >= 0, "-v must be 0 or more")

	if e := o.Election; o.LeaderElect {
		// A Lease holds whole seconds, so the standbys would wait less than the leader thinks.
		require(e.LeaseDuration%time.Second == 0, "--leader-elect-lease-duration (%s) must be whole seconds", e.LeaseDuration)
		require(e.LeaseDuration > e.RenewDeadline, "--leader-elect-lease-duration (%s) must be longer than --leader-elect-renew-deadline (%s)", e.LeaseDuration, e.RenewDeadline)
		require(e.RenewDeadline.Seconds() > leaderelection.JitterFactor*e.RetryPeriod.Seconds(),
			"--leader-elect-renew-deadline (%s) must be more than %v times --leader-elect-retry-period (%s)", e.RenewDeadline, leaderelection.JitterFactor, e.RetryPeriod)
	}

	if o.HTTPAddress == "" {
		require(!o.Profiling, "--profiling needs --http-address")
	} else {
		_, _, err := net.SplitHostPort(o.HTTPAddress)
		require(err == nil, "--http-address=%q must be host:port, such as 127.0.0.1:10253 or :10253", o.HTTPAddress)
	}
	return errors.Join(errs...)
}
