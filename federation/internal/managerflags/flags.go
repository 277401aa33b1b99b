// Package managerflags defines and checks the controller-manager's flags.
package managerflags

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/leader"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/settings"
	"github.com/atoll-federation/atoll/federation/internal/shortway"
	"github.com/atoll-federation/atoll/federation/internal/version"
)

// Options are the flags' values, sorted by the part of the program that takes them.
type Options struct {
	Kubeconfig, Context, Master string
	HostQPS                     float32
	HostBurst                   int
	Namespace                   string

	Cluster    cluster.Options
	Delivery   delivery.Options
	Namespaces namespace.Options
	Shortway   shortway.Options
	// namespaceKinds is parsed into Namespaces.Kinds.
	namespaceKinds []string

	LeaderElect bool
	Election    leader.Timings

	HTTPAddress string
	Profiling   bool
	Verbosity   int
	Version     bool
	Help        bool
}

// All returns every flag with its default, for the help text and the reference.
func All() *pflag.FlagSet {
	return new(Options).flags()
}

func (o *Options) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("controller-manager", pflag.ContinueOnError)
	f.SortFlags = false
	defaults := settings.Defaults()

	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "The host's kubeconfig. Unset: in-cluster, else KUBECONFIG, else ~/.kube/config.")
	f.StringVar(&o.Context, "context", "", "The host's context in the kubeconfig. Unset: the current one.")
	f.StringVar(&o.Master, "master", "", "The address of the host's API server, in place of the kubeconfig's.")
	f.StringVar(&o.Namespace, "namespace", settings.DefaultNamespace, "The host namespace that holds members' Secrets and the leader's Lease.")
	f.StringVar(&o.Delivery.Federation, "federation-name", "", "The name that marks objects in members. Unset: the UID of the host's kube-system. Set it if the host may be rebuilt.")
	f.BoolVar(&o.Delivery.Paused, "paused", false, "Write and delete nothing in any member. Probes and status go on.")

	f.StringSliceVar(&o.namespaceKinds, "namespace-kinds", defaults.NamespaceKinds, "The kinds that a namespace's manifests may have, as Kind or Kind.group. Atoll touches no others, copies aside.")
	f.BoolVar(&o.Shortway.All, "federate-all-namespaces", false, "Federate every namespace of the host but platforms' own and those labelled atoll.dev/federate=false.")
	f.StringSliceVar((*[]string)(&o.Namespaces.Ignored), "ignored-metadata-prefixes", defaults.IgnoredMetadataPrefixes, "Prefixes of the labels and annotations of host Namespaces, Secrets and ConfigMaps that members don't get.")
	f.DurationVar(&o.Namespaces.DeletionDelay, "deletion-delay", defaults.DeletionDelay.Duration, "How long a removal by deletionPolicy or deselectPolicy waits, and can be cancelled.")
	f.IntVar(&o.Namespaces.MaxPendingDeletions, "max-pending-deletions", defaults.MaxPendingDeletions, "Sources whose removals may wait at once. With more, all are held until approved; 0 holds every one.")

	f.DurationVar(&o.Cluster.MonitorPeriod, "cluster-monitor-period", 5*time.Second, "How often each member is probed.")
	f.DurationVar(&o.Cluster.HealthTimeout, "cluster-health-timeout", 3*time.Second, "How long a probe may take. One that outlasts the period delays the next.")
	f.StringVar(&o.Cluster.HealthPath, "cluster-health-path", defaults.ClusterHealthPath, "The path that a probe asks for.")
	f.IntVar(&o.Cluster.Thresholds.Failure, "cluster-failure-threshold", 3, "Failed probes in a row that end a member's readiness.")
	f.IntVar(&o.Cluster.Thresholds.Success, "cluster-success-threshold", 1, "Passed probes in a row that make a member Ready.")
	f.DurationVar(&o.Cluster.ZoneRefreshPeriod, "zone-refresh-period", time.Minute, "How often a member's version and nodes are read.")

	f.Float32Var(&o.HostQPS, "kube-api-qps", 500, "Requests a second to the host. Writes, and the reads that confirm deletes, each have that many.")
	f.IntVar(&o.HostBurst, "kube-api-burst", 1000, "Requests to the host in a burst.")
	f.Float32Var(&o.Cluster.QPS, "member-qps", 200, "Requests a second to each member, probes aside.")
	f.IntVar(&o.Cluster.Burst, "member-burst", 400, "Requests to each member in a burst.")
	f.IntVar(&o.Delivery.Workers, "member-workers", 8, "Bundles that are applied to each member at once.")

	f.StringSliceVar(&o.Cluster.CredentialNamespaces, "credential-namespaces", nil, "Further host namespaces that a secretRef may name.")
	f.StringSliceVar(&o.Cluster.Policy.AllowedExecPlugins, "allowed-exec-plugins", nil, "Commands that a member's kubeconfig may run, spelled as it spells them.")
	f.BoolVar(&o.Cluster.Policy.AllowInsecure, "allow-insecure-members", false, "Let a member's kubeconfig skip TLS verification.")

	f.BoolVar(&o.LeaderElect, "leader-elect", defaults.LeaderElect, "Work only while holding the Lease. Turn it off only for a single replica.")
	f.DurationVar(&o.Election.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long a standby waits for a silent leader, in whole seconds.")
	f.DurationVar(&o.Election.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew the Lease before it exits.")
	f.DurationVar(&o.Election.RetryPeriod, "leader-elect-retry-period", 2*time.Second, "How often the Lease is renewed or tried for.")

	f.StringVar(&o.HTTPAddress, "http-address", "127.0.0.1:10253", "Where /healthz, /readyz and /metrics are served, without authentication. Empty: nowhere.")
	f.BoolVar(&o.Profiling, "profiling", false, "Also serve /debug/pprof/.")
	f.IntVarP(&o.Verbosity, "v", "v", 0, "Log level: 1 adds sources' transitions, 2 every write and failure, 6 every request.")
	f.BoolVar(&o.Version, "version", false, "Print the version and exit.")
	f.BoolVarP(&o.Help, "help", "h", false, "Print this help and exit.")
	return f
}

// Parse reads and checks the arguments after the program's name.
func Parse(args []string) (*Options, error) {
	o := &Options{}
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
func (o *Options) share() error {
	o.Namespaces.CredentialNamespaces, o.Shortway.CredentialNamespaces = o.Cluster.CredentialNamespaces, o.Cluster.CredentialNamespaces
	o.Shortway.Ignored, o.Shortway.Paused = o.Namespaces.Ignored, o.Delivery.Paused
	kinds, err := manifest.ParseKinds(o.namespaceKinds)
	if err != nil {
		return fmt.Errorf("--namespace-kinds: %w", err)
	}
	o.Namespaces.Kinds, o.Delivery.Kinds = kinds, kinds.WithCopies()
	return nil
}

// Settings returns the flags that atollctl needs, to decide as this controller-manager does.
func (o *Options) Settings() settings.Settings {
	return settings.Settings{
		Version:                 version.String(),
		LeaderElect:             o.LeaderElect,
		FederationName:          o.Delivery.Federation,
		Paused:                  o.Delivery.Paused,
		NamespaceKinds:          o.namespaceKinds,
		FederateAllNamespaces:   o.Shortway.All,
		IgnoredMetadataPrefixes: o.Namespaces.Ignored,
		DeletionDelay:           metav1.Duration{Duration: o.Namespaces.DeletionDelay},
		MaxPendingDeletions:     o.Namespaces.MaxPendingDeletions,
		CredentialNamespaces:    o.Cluster.CredentialNamespaces,
		ClusterHealthPath:       o.Cluster.HealthPath,
		AllowedExecPlugins:      o.Cluster.Policy.AllowedExecPlugins,
		AllowInsecureMembers:    o.Cluster.Policy.AllowInsecure,
	}
}
