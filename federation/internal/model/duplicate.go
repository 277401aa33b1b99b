package model

import "time"

// Registration describes one of several Clusters that have the same cluster ID. The one that outranks all others is the
// primary, and represents the member. The others are duplicates.
type Registration struct {
	Name string
	// Created is the Cluster's creation time.
	Created time.Time
	// Primary is true if the Cluster has been the primary for this ID so far.
	Primary bool
	Pull    bool
	// Pinned is true if the Cluster's spec.clusterID is this ID.
	Pinned bool
}

// Outranks reports whether r rather than other should be the primary. In order of importance, it prefers:
//
//  1. a Cluster whose ID is verified, so that an agent can't displace another member by announcing its ID;
//  2. the older Cluster;
//  3. the current primary, which matters because creation times are whole seconds;
//  4. the name that sorts first.
func (r Registration) Outranks(other Registration) bool {
	if r.isVerified() != other.isVerified() {
		return r.isVerified()
	}
	if !r.Created.Equal(other.Created) {
		return r.Created.Before(other.Created)
	}
	if r.Primary != other.Primary {
		return r.Primary
	}
	return r.Name < other.Name
}

// isVerified is false if the only evidence for the ID is an agent's announce.
func (r Registration) isVerified() bool {
	return !r.Pull || r.Pinned || r.Primary
}
