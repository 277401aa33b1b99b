package install

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/internal/settings"
)

// recovered returns the flags of a controller-manager whose Deployment is gone, as far as its Lease tells
// them. Without them, removals that were paused, delayed or held would go ahead.
func (s *site) recovered() args {
	if s.deployment != nil || !s.controller.Published {
		return nil
	}
	defaults := flagsOf(settings.Defaults())
	return parseArgs(slices.DeleteFunc(flagsOf(s.controller.Settings), func(flag string) bool { return slices.Contains(defaults, flag) }))
}

// flagsOf leaves out the federation's name, which has rules of its own, and --leader-elect, which replicas need.
func flagsOf(s settings.Settings) []string {
	flag := func(name string, value any) string { return fmt.Sprintf("--%s=%v", name, value) }
	if s.WorkloadKinds == nil {
		// A release without workloads tells none, which is not the choice of none.
		s.WorkloadKinds = settings.Defaults().WorkloadKinds
	}
	return []string{
		flag("paused", s.Paused),
		flag("deletion-delay", s.DeletionDelay.Duration),
		flag("max-pending-deletions", s.MaxPendingDeletions),
		flag(flagNamespaceKinds, list(s.NamespaceKinds)),
		flag(flagWorkloadKinds, list(s.WorkloadKinds)),
		flag("eviction-rate", s.EvictionRate),
		flag("unhealthy-cluster-threshold", s.UnhealthyClusterThreshold),
		flag("federate-all-namespaces", s.FederateAllNamespaces),
		flag("ignored-metadata-prefixes", list(s.IgnoredMetadataPrefixes)),
		flag("credential-namespaces", list(s.CredentialNamespaces)),
		flag("cluster-health-path", s.ClusterHealthPath),
		flag("allowed-exec-plugins", list(s.AllowedExecPlugins)),
		flag("allow-insecure-members", s.AllowInsecureMembers),
	}
}

// list spells values as a flag reads them.
func list(values []string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{values}) // a Builder takes anything
	return strings.TrimSuffix(line.String(), "\n")
}
