package harness

import (
	"slices"

	"github.com/atoll-federation/atoll/test/localfleet"
)

// leaderLease is renewed every 2 s whatever happens, so its cost depends on time and not on work.
const leaderLease = "atoll-controller-manager"

// WritesNote is for a result that has counts from Writes.
const WritesNote = "Writes to real servers are Atoll's requests in the audit logs, events and refused ones included. " +
	"Renewals of the leader's Lease, one every 2 s whatever happens, are left out."

// Writes returns how many write requests a cluster has had from Atoll so far, according to its audit log. Events and
// rejected requests count. Updates of the leader's Lease do not, nor do writes to objects with a name in except.
func Writes(c *localfleet.Cluster, except ...string) (int, error) {
	requests, err := c.Requests()
	count := 0
	for _, r := range requests {
		renewal := r.Verb == "update" && r.Resource == "leases" && r.Namespace == Namespace && r.Name == leaderLease
		if r.IsWrite() && !renewal && !slices.Contains(except, r.Name) {
			count++
		}
	}
	return count, err
}
