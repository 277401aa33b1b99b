package namespace

import (
	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/origins"
)

// view is what rendering and placing read beside the source and the members: the controller's caches, or a
// Snapshot.
type view struct {
	options    Options
	federation string
	// hostID is the host's cluster ID, and ownNamespace is the controller's.
	hostID, ownNamespace string
	// profilesOf returns a source's profiles, in its order.
	profilesOf func(*v1alpha1.FederatedNamespace) []profile
	originsOf  origins.Lookup
	// holdsWorkloads reports whether a namespace of the host has a FederatedWorkload.
	holdsWorkloads func(namespace string) bool
}
