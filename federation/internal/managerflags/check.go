package managerflags

import (
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/internal/sharedflags"
)

// check reports every flag that is wrong, not only the first.
func (o *Options) check() error {
	var f sharedflags.Faults
	f.RequireValid("namespace", o.Namespace, validation.IsDNS1123Label(o.Namespace))
	f.RequireValid("federation-name", o.Delivery.Federation, validation.IsValidLabelValue(o.Delivery.Federation))
	for _, namespace := range o.Cluster.CredentialNamespaces {
		f.RequireValid("credential-namespaces", namespace, validation.IsDNS1123Label(namespace))
	}
	f.Require(!slices.Contains(o.Cluster.Policy.AllowedExecPlugins, ""), "--allowed-exec-plugins has an empty entry")
	f.Require(!slices.Contains(o.Namespaces.Ignored, ""), "--ignored-metadata-prefixes has an empty entry, which would match every key")
	_, err := url.ParseRequestURI(o.Cluster.HealthPath)
	f.Require(err == nil && strings.HasPrefix(o.Cluster.HealthPath, "/"), "--cluster-health-path=%q must be a path that starts with /", o.Cluster.HealthPath)

	f.RequirePositive("kube-api-qps", float64(o.HostQPS))
	f.RequirePositive("kube-api-burst", float64(o.HostBurst))
	f.CheckMembers(o.Cluster, o.Delivery)
	f.Require(o.Namespaces.DeletionDelay >= 0, "--deletion-delay must be 0 or more")
	f.Require(o.Namespaces.MaxPendingDeletions >= 0, "--max-pending-deletions must be 0 or more")
	f.Require(o.Workloads.EvictionRate >= 0.001 && o.Workloads.EvictionRate <= 10000, "--eviction-rate must be from 0.001 to 10000")
	f.Require(o.Workloads.UnhealthyThreshold >= 0 && o.Workloads.UnhealthyThreshold <= 1, "--unhealthy-cluster-threshold must be from 0 to 1")
	f.CheckProcess(o.Process)
	return f.Err()
}
