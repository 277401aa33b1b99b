// Package managerflags defines and checks the controller-manager's flags.
package managerflags

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/controller/autofederate"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/settings"
	"github.com/atoll-federation/atoll/federation/internal/sharedflags"
	"github.com/atoll-federation/atoll/federation/internal/version"
	"github.com/atoll-federation/atoll/federation/internal/workload"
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
	Shortway   autofederate.Options
	Workloads  workload.Options
	// namespaceKinds and workloadKinds are parsed into the Kinds of their controllers.
	namespaceKinds, workloadKinds []string

	sharedflags.Process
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
	f.StringVar(&o.Delivery.Federation, "federation-name", "", "The name that marks objects in members. Unset: the UID of the host's kube-system. Set it for standby hosts, or if the host may be rebuilt.")
	f.BoolVar(&o.Delivery.Paused, "paused", false, "Write and delete nothing in any member. Probes and status go on.")

	f.StringSliceVar(&o.namespaceKinds, "namespace-kinds", defaults.NamespaceKinds, "The kinds that a namespace's manifests may have, as Kind or Kind.group. For a namespace, Atoll touches no others, copies aside.")
	f.BoolVar(&o.Shortway.All, "federate-all-namespaces", false, "Federate every namespace of the host but platforms' own and those labelled atoll.dev/federate=false.")
	f.StringSliceVar((*[]string)(&o.Namespaces.Ignored), "ignored-metadata-prefixes", defaults.IgnoredMetadataPrefixes, "Prefixes of the labels and annotations of host Namespaces, Secrets and ConfigMaps that members don't get.")
	f.DurationVar(&o.Namespaces.DeletionDelay, "deletion-delay", defaults.DeletionDelay.Duration, "How long a removal by deletionPolicy or deselectPolicy waits, and can be cancelled.")
	f.IntVar(&o.Namespaces.MaxPendingDeletions, "max-pending-deletions", defaults.MaxPendingDeletions, "Sources whose removals may wait at once. With more, all are held until approved; 0 holds every one.")

	f.StringSliceVar(&o.workloadKinds, "workload-kinds", defaults.WorkloadKinds, "The kinds that a workload's manifests may have, as Kind or Kind.group. Whoever may write workloads can make these in members.")
	f.Float64Var(&o.Workloads.EvictionRate, "eviction-rate", defaults.EvictionRate, "Evictions that may begin in a second, in the whole fleet.")
	f.Float64Var(&o.Workloads.UnhealthyThreshold, "unhealthy-cluster-threshold", defaults.UnhealthyClusterThreshold, "While more than this share of the members are down, evictions go at a tenth of their rate.")

	f.StringVar(&o.Cluster.HealthPath, "cluster-health-path", defaults.ClusterHealthPath, "The path that a probe asks for, an agent's too.")
	sharedflags.AddMembers(f, &o.Cluster, &o.Delivery)
	f.Float32Var(&o.HostQPS, "kube-api-qps", 500, "Requests a second to the host. Statuses, Works, and the reads that confirm deletes each have that many.")
	f.IntVar(&o.HostBurst, "kube-api-burst", 1000, "Requests to the host in a burst.")

	f.StringSliceVar(&o.Cluster.CredentialNamespaces, "credential-namespaces", nil, "Further host namespaces that a secretRef may name.")
	f.StringSliceVar(&o.Cluster.Policy.AllowedExecPlugins, "allowed-exec-plugins", nil, "Commands that a member's kubeconfig may run, spelled as it spells them.")
	f.BoolVar(&o.Cluster.Policy.AllowInsecure, "allow-insecure-members", false, "Let a member's kubeconfig skip TLS verification.")

	sharedflags.AddProcess(f, &o.Process, "127.0.0.1:10253")
	return f
}

// Parse reads and checks the arguments after the program's name.
func Parse(args []string) (*Options, error) {
	o := &Options{}
	if err := sharedflags.Parse(o.flags(), args); err != nil {
		return nil, err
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
	o.Workloads.DeletionDelay, o.Workloads.MaxPendingDeletions = o.Namespaces.DeletionDelay, o.Namespaces.MaxPendingDeletions
	if o.Workloads.Kinds, err = manifest.ParseKinds(o.workloadKinds); err != nil {
		return fmt.Errorf("--workload-kinds: %w", err)
	}
	if len(o.Workloads.Kinds) > 0 {
		o.Delivery.WorkloadKinds = o.Workloads.Kinds.WithCopies()
	}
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

		WorkloadKinds:             append([]string{}, o.workloadKinds...),
		EvictionRate:              o.Workloads.EvictionRate,
		UnhealthyClusterThreshold: o.Workloads.UnhealthyThreshold,
	}
}
