package workload

import (
	"time"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Options say what workloads may hold, how their removals are braked, and how fast they are evicted.
type Options struct {
	// Kinds are those that manifests may have.
	Kinds manifest.Kinds

	DeletionDelay       time.Duration
	MaxPendingDeletions int

	// EvictionRate is in evictions a second. A tenth of it holds while more than the share UnhealthyThreshold of
	// the members are down.
	EvictionRate, UnhealthyThreshold float64
}
