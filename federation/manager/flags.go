package manager

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/atoll-federation/atoll/federation/internal/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/leader"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/settings"
	"github.com/atoll-federation/atoll/federation/internal/shortway"
	"github.com/atoll-federation/atoll/federation/internal/version"
)

const maxMemberWorkers = 1000

type options struct {
	kubeconfig, context, master string
	hostQPS                     float32
	hostBurst                   int
	namespace                   string

	cluster    cluster.Options
	delivery   delivery.Options
	namespaces namespace.Options
	shortway   shortway.Options
	// namespaceKinds is parsed into namespaces.Kinds.
	namespaceKinds []string

	leaderElect bool
	election    leader.Timings

	httpAddress string
	profiling   bool
	verbosity   int
	version     bool
	help        bool
}

func (o *options) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet(program, pflag.ContinueOnError)
	f.SortFlags = false
	defaults := settings.Defaults()

	f.StringVar(&o.kubeconfig, "kubeconfig", "", "The host's kubeconfig. Unset: in-cluster, else KUBECONFIG, else ~/.kube/config.")
	f.StringVar(&o.context, "context", "", "The host's context in the kubeconfig. Unset: the current one.")
	f.StringVar(&o.master, "master", "", "The address of the host's API server, in place of the kubeconfig's.")
	f.StringVar(&o.namespace, "namespace", settings.DefaultNamespace, "The host namespace that holds members' Secrets and the leader's Lease.")
	f.StringVar(&o.delivery.Federation, "federation-name", "", "The name that marks objects in members. Unset: the UID of the host's kube-system. Set it if the host may be rebuilt.")
	f.BoolVar(&o.delivery.Paused, "paused", false, "Write and delete nothing in any member. Probes and status go on.")

	f.StringSliceVar(&o.namespaceKinds, "namespace-kinds", defaults.NamespaceKinds, "The kinds that a namespace's manifests may have, as Kind or Kind.group. Atoll touches no others, copies aside.")
	f.BoolVar(&o.shortway.All, "federate-all-namespaces", false, "Federate every namespace of the host but platforms' own and those labelled atoll.dev/federate=false.")
	f.StringSliceVar((*[]string)(&o.namespaces.Ignored), "ignored-metadata-prefixes", defaults.IgnoredMetadataPrefixes, "Prefixes of the labels and annotations of host Namespaces, Secrets and ConfigMaps that members don't get.")
	f.DurationVar(&o.namespaces.DeletionDelay, "deletion-delay", defaults.DeletionDelay.Duration, "How long a removal by deletionPolicy or deselectPolicy waits, and can be cancelled.")
	f.IntVar(&o.namespaces.MaxPendingDeletions, "max-pending-deletions", defaults.MaxPendingDeletions, "Sources whose removals may wait at once. With more, all are held until approved; 0 holds every one.")

	f.DurationVar(&o.cluster.MonitorPeriod, "cluster-monitor-period", 5*time.Second, "How often each member is probed.")
	f.DurationVar(&o.cluster.HealthTimeout, "cluster-health-timeout", 3*time.Second, "How long a probe may take. One that outlasts the period delays the next.")
	f.StringVar(&o.cluster.HealthPath, "cluster-health-path", "/healthz", "The path that a probe asks for.")
	f.IntVar(&o.cluster.Thresholds.Failure, "cluster-failure-threshold", 3, "Failed probes in a row that end a member's readiness.")
	f.IntVar(&o.cluster.Thresholds.Success, "cluster-success-threshold", 1, "Passed probes in a row that make a member Ready.")
	f.DurationVar(&o.cluster.ZoneRefreshPeriod, "zone-refresh-period", time.Minute, "How often a member's version and nodes are read.")

	f.Float32Var(&o.hostQPS, "kube-api-qps", 500, "Requests a second to the host.")
	f.IntVar(&o.hostBurst, "kube-api-burst", 1000, "Requests to the host in a burst.")
	f.Float32Var(&o.cluster.QPS, "member-qps", 200, "Requests a second to each member, probes aside.")
	f.IntVar(&o.cluster.Burst, "member-burst", 400, "Requests to each member in a burst.")
	f.IntVar(&o.delivery.Workers, "member-workers", 8, "Bundles that are applied to each member at once.")

	f.StringSliceVar(&o.cluster.CredentialNamespaces, "credential-namespaces", nil, "Further host namespaces that a secretRef may name.")
	f.StringSliceVar(&o.cluster.Policy.AllowedExecPlugins, "allowed-exec-plugins", nil, "Commands that a member's kubeconfig may run, spelled as it spells them.")
	f.BoolVar(&o.cluster.Policy.AllowInsecure, "allow-insecure-members", false, "Let a member's kubeconfig skip TLS verification.")

	f.BoolVar(&o.leaderElect, "leader-elect", defaults.LeaderElect, "Work only while holding the Lease. Turn it off only for a single replica.")
	f.DurationVar(&o.election.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long a standby waits for a silent leader, in whole seconds.")
	f.DurationVar(&o.election.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew the Lease before it exits.")
	f.DurationVar(&o.election.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "How often the Lease is renewed or tried for.")

	f.StringVar(&o.httpAddress, "http-address", "127.0.0.1:10253", "Where /healthz, /readyz and /metrics are served, without authentication. Empty: nowhere.")
	f.BoolVar(&o.profiling, "profiling", false, "Also serve /debug/pprof/.")
	f.IntVarP(&o.verbosity, "v", "v", 0, "Log level: 1 adds sources' transitions, 2 every write and failure, 6 every request.")
	f.BoolVar(&o.version, "version", false, "Print the version and exit.")
	f.BoolVarP(&o.help, "help", "h", false, "Print this help and exit.")
	return f
}

func parseFlags(args []string) (*options, error) {
	o := &options{}
	f := o.flags()
	if err := f.Parse(args); err != nil {
		return nil, err
	}
	if f.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q: there are only flags, and a boolean one is set as --flag=false", f.Arg(0))
	}
	return o, errors.Join(o.check(), o.share())
}

// share hands the flags that several controllers need to each.
func (o *options) share() error {
	o.namespaces.CredentialNamespaces, o.shortway.CredentialNamespaces = o.cluster.CredentialNamespaces, o.cluster.CredentialNamespaces
	o.shortway.Ignored, o.shortway.Paused = o.namespaces.Ignored, o.delivery.Paused
	kinds, err := manifest.ParseKinds(o.namespaceKinds)
	if err != nil {
		return fmt.Errorf("--namespace-kinds: %w", err)
	}
	o.namespaces.Kinds, o.delivery.Kinds = kinds, kinds.WithCopies()
	return nil
}

// settings returns the flags that atollctl needs, to decide as this controller-manager does.
func (o *options) settings() settings.Settings {
	return settings.Settings{
		Version:                 version.String(),
		LeaderElect:             o.leaderElect,
		FederationName:          o.delivery.Federation,
		Paused:                  o.delivery.Paused,
		NamespaceKinds:          o.namespaceKinds,
		FederateAllNamespaces:   o.shortway.All,
		IgnoredMetadataPrefixes: o.namespaces.Ignored,
		DeletionDelay:           metav1.Duration{Duration: o.namespaces.DeletionDelay},
		MaxPendingDeletions:     o.namespaces.MaxPendingDeletions,
		CredentialNamespaces:    o.cluster.CredentialNamespaces,
		AllowedExecPlugins:      o.cluster.Policy.AllowedExecPlugins,
		AllowInsecureMembers:    o.cluster.Policy.AllowInsecure,
	}
}

// check reports every flag that is wrong, not only the first.
func (o *options) check() error {
	var errs []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	requireValid := func(flag, value string, faults []string) {
		require(len(faults) == 0, "--%s=%q: %s", flag, value, strings.Join(faults, "; "))
	}

	requireValid("namespace", o.namespace, validation.IsDNS1123Label(o.namespace))
	requireValid("federation-name", o.delivery.Federation, validation.IsValidLabelValue(o.delivery.Federation))
	for _, namespace := range o.cluster.CredentialNamespaces {
		requireValid("credential-namespaces", namespace, validation.IsDNS1123Label(namespace))
	}
	require(!slices.Contains(o.cluster.Policy.AllowedExecPlugins, ""), "--allowed-exec-plugins has an empty entry")
	require(!slices.Contains(o.namespaces.Ignored, ""), "--ignored-metadata-prefixes has an empty entry, which would match every key")
	_, err := url.ParseRequestURI(o.cluster.HealthPath)
	require(err == nil && strings.HasPrefix(o.cluster.HealthPath, "/"), "--cluster-health-path=%q must be a path that starts with /", o.cluster.HealthPath)

	for _, number := range []struct {
		flag  string
		value float64
	}{
		{"cluster-monitor-period", o.cluster.MonitorPeriod.Seconds()},
		{"cluster-health-timeout", o.cluster.HealthTimeout.Seconds()},
		{"cluster-failure-threshold", float64(o.cluster.Thresholds.Failure)},
		{"cluster-success-threshold", float64(o.cluster.Thresholds.Success)},
		{"zone-refresh-period", o.cluster.ZoneRefreshPeriod.Seconds()},
		{"kube-api-qps", float64(o.hostQPS)},
		{"kube-api-burst", float64(o.hostBurst)},
		{"member-qps", float64(o.cluster.QPS)},
		{"member-burst", float64(o.cluster.Burst)},
		{"member-workers", float64(o.delivery.Workers)},
		{"leader-elect-retry-period", o.election.RetryPeriod.Seconds()},
	} {
		require(number.value > 0, "--%s must be more than 0", number.flag)
	}
	require(o.delivery.Workers <= maxMemberWorkers, "--member-workers must be at most %d", maxMemberWorkers)
	require(o.namespaces.DeletionDelay >= 0, "--deletion-delay must be 0 or more")
	require(o.namespaces.MaxPendingDeletions >= 0, "--max-pending-deletions must be 0 or more")
	require(o.verbosity >= 0, "-v must be 0 or more")

	if e := o.election; o.leaderElect {
		// A Lease holds whole seconds, so the standbys would wait less than the leader thinks.
		require(e.LeaseDuration%time.Second == 0, "--leader-elect-lease-duration (%s) must be whole seconds", e.LeaseDuration)
		require(e.LeaseDuration > e.RenewDeadline, "--leader-elect-lease-duration (%s) must be longer than --leader-elect-renew-deadline (%s)", e.LeaseDuration, e.RenewDeadline)
		require(e.RenewDeadline.Seconds() > leaderelection.JitterFactor*e.RetryPeriod.Seconds(),
			"--leader-elect-renew-deadline (%s) must be more than %v times --leader-elect-retry-period (%s)", e.RenewDeadline, leaderelection.JitterFactor, e.RetryPeriod)
	}

	if o.httpAddress == "" {
		require(!o.profiling, "--profiling needs --http-address")
	} else {
		_, _, err := net.SplitHostPort(o.httpAddress)
		require(err == nil, "--http-address=%q must be host:port, such as 127.0.0.1:10253 or :10253", o.httpAddress)
	}
	return errors.Join(errs...)
}
