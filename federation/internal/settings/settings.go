// Package settings is what a controller-manager tells atollctl of itself: its version, and the flags that
// its decisions rest on. They travel in an annotation of its Lease, which the leader writes anyway.
package settings

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const (
	// DefaultNamespace is the controller's namespace on the host.
	DefaultNamespace = "atoll-system"
	// Name is that of the controller-manager's Lease, Deployment and account.
	Name = "atoll-controller-manager"

	annotation = v1alpha1.KeyPrefix + "settings"
)

// Settings are named after the flags. atollctl and the controller-manager may be of different releases, so
// a field may be added, but never changed.
type Settings struct {
	Version                 string           `json:"version"`
	LeaderElect             bool             `json:"leaderElect"`
	FederationName          string           `json:"federationName"`
	Paused                  bool             `json:"paused"`
	NamespaceKinds          []string         `json:"namespaceKinds"`
	FederateAllNamespaces   bool             `json:"federateAllNamespaces"`
	IgnoredMetadataPrefixes manifest.Ignored `json:"ignoredMetadataPrefixes"`
	DeletionDelay           metav1.Duration  `json:"deletionDelay"`
	MaxPendingDeletions     int              `json:"maxPendingDeletions"`
	CredentialNamespaces    []string         `json:"credentialNamespaces"`
	ClusterHealthPath       string           `json:"clusterHealthPath"`
	AllowedExecPlugins      []string         `json:"allowedExecPlugins"`
	AllowInsecureMembers    bool             `json:"allowInsecureMembers"`

	// WorkloadKinds is nil, and the other two are their defaults, for a release that has no workloads.
	WorkloadKinds             []string `json:"workloadKinds"`
	EvictionRate              float64  `json:"evictionRate"`
	UnhealthyClusterThreshold float64  `json:"unhealthyClusterThreshold"`
}

// Defaults are the flags' defaults. FederationName is empty, since its default is the host's ID.
func Defaults() Settings {
	return Settings{
		LeaderElect:             true,
		NamespaceKinds:          slices.Clone(manifest.DefaultNamespaceKinds),
		IgnoredMetadataPrefixes: slices.Clone(manifest.DefaultIgnored),
		DeletionDelay:           metav1.Duration{Duration: time.Minute},
		MaxPendingDeletions:     10,
		ClusterHealthPath:       "/healthz",

		WorkloadKinds:             slices.Clone(manifest.DefaultWorkloadKinds),
		EvictionRate:              5,
		UnhealthyClusterThreshold: 0.55,
	}
}

// Annotations returns what the Lease is to carry.
func (s Settings) Annotations() map[string]string {
	encoded, _ := json.Marshal(s) // strings, numbers and booleans
	return map[string]string{annotation: string(encoded)}
}

// Read returns the settings in a Lease's annotations, or else the defaults.
func Read(annotations map[string]string) (s Settings, found bool, err error) {
	s = Defaults()
	encoded, found := annotations[annotation]
	if !found {
		return s, false, nil
	}
	s.WorkloadKinds = nil
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return Defaults(), false, fmt.Errorf("annotation %s: %w", annotation, err)
	}
	return s, true, nil
}
