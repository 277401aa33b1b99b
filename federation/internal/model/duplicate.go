package model

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Registration is the part of a Cluster that decides which cluster it represents. Of the Clusters that claim a cluster
// ID, in their status or with a pin, one is the primary. The others that have the ID in their status are duplicates.
type Registration struct {
	Name string
	// Created is the Cluster's creation time.
	Created time.Time
	Pull    bool
	// Pin is spec.clusterID.
	Pin string
	// ClusterID and Address are those of the status.
	ClusterID string
	Address   string
	// Holder is true if the Cluster has been the primary for ClusterID so far.
	Holder bool
}

// RegistrationOf returns the Registration that a Cluster's spec and status describe.
func RegistrationOf(c *v1alpha1.Cluster) Registration {
	isDuplicate := conditionReason(c.Status, v1alpha1.ConditionReady) == v1alpha1.ReasonDuplicateCluster
	return Registration{
		Name:      c.Name,
		Created:   c.CreationTimestamp.Time,
		Pull:      c.Spec.Mode == v1alpha1.ClusterModePull,
		Pin:       c.Spec.ClusterID,
		ClusterID: c.Status.ClusterID,
		Address:   c.Status.Address,
		Holder:    c.Status.ClusterID != "" && !isDuplicate,
	}
}

// PrimaryFor returns the name of the primary for a cluster ID, if r claims it too. fleet may include r.
func (r Registration) PrimaryFor(id string, fleet iter.Seq[Registration]) string {
	if id == "" {
		return r.Name
	}
	primary := r
	for other := range fleet {
		if other.Name != r.Name && (other.ClusterID == id || other.Pin == id) && other.outranks(primary, id) {
			primary = other
		}
	}
	return primary.Name
}

// outranks reports whether r rather than other should be the primary for an ID. In order of importance, it prefers:
//
//  1. the Cluster that holds the ID, so that no edit of another Cluster or its Secret can displace a member;
//  2. a Cluster that pins the ID, so that it doesn't matter which one responds first;
//  3. a Push member, because an agent can announce any ID;
//  4. the older Cluster, and then the name that sorts first.
func (r Registration) outranks(other Registration, id string) bool {
	return cmp.Or(
		TrueFirst(r.Holder && r.ClusterID == id, other.Holder && other.ClusterID == id),
		TrueFirst(r.Pin == id, other.Pin == id),
		TrueFirst(!r.Pull, !other.Pull),
		r.Created.Compare(other.Created),
		cmp.Compare(r.Name, other.Name),
	) < 0
}

// TrueFirst is a comparison that sorts true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Identify decides what follows when the cluster id responds for r at an address, which is empty if it is unknown.
//
// If accepted is true, the ID belongs in r's status, and PrimaryFor says whether that makes r a duplicate. Otherwise r
// keeps the ID that it has, and gets nothing. mismatch is then the message of IdentityMismatch, unless r remains a
// duplicate.
func (r Registration) Identify(id, address string, fleet iter.Seq[Registration]) (accepted bool, mismatch string) {
	source := "the server"
	if r.Pull {
		source = "the agent's member"
	}
	switch {
	case r.Pin != "" && r.Pin != id:
		return false, fmt.Sprintf(
			"%s is cluster %s, but spec.clusterID pins %s; if the member was rebuilt, update the pin", source, id, r.Pin)
	case r.Pin == id, r.ClusterID == id, r.ClusterID == "":
		return true, ""
	case !r.Holder:
		// If the member was rebuilt, its new ID is for the primary to take, however long that one needs to see it.
		return address != r.Address || r.PrimaryFor(r.ClusterID, fleet) == r.Name, ""
	}

	primary := r.PrimaryFor(id, fleet)
	if primary != r.Name {
		return false, fmt.Sprintf("%s is cluster %s, which is registered as %s, but this member is cluster %s; "+
			"correct this member's kubeconfig", source, id, primary, r.ClusterID)
	}
	if address == "" || address != r.Address {
		return false, fmt.Sprintf("%s is cluster %s, but this member is cluster %s and may have had another address; "+
			"correct its kubeconfig, or if it was rebuilt, set spec.clusterID to %[2]s", source, id, r.ClusterID)
	}
	return true, ""
}
