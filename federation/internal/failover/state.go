package failover

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// State is the part of a workload's status that decisions continue from. Its lists are sorted by member.
type State struct {
	Clusters  []v1alpha1.WorkloadCluster
	Evictions []v1alpha1.Eviction
	Moves     int32
}

// StateOf shares the entries of status, whose lists somebody may have put out of order.
func StateOf(status v1alpha1.FederatedWorkloadStatus) State {
	return State{
		Clusters: slices.SortedFunc(slices.Values(status.Clusters), func(a, b v1alpha1.WorkloadCluster) int { return strings.Compare(a.Name, b.Name) }),
		Evictions: slices.SortedFunc(slices.Values(status.Evictions), func(a, b v1alpha1.Eviction) int {
			return strings.Compare(a.Cluster, b.Cluster)
		}),
		Moves: status.Moves,
	}
}

// Instance returns a picked member's entry, or nil.
func (s State) Instance(member string) *v1alpha1.WorkloadCluster {
	if i, found := slices.BinarySearchFunc(s.Clusters, member, func(c v1alpha1.WorkloadCluster, name string) int { return strings.Compare(c.Name, name) }); found {
		return &s.Clusters[i]
	}
	return nil
}

// Eviction returns the eviction from a member, or nil.
func (s State) Eviction(member string) *v1alpha1.Eviction {
	if i, found := slices.BinarySearchFunc(s.Evictions, member, func(e v1alpha1.Eviction, name string) int { return strings.Compare(e.Cluster, name) }); found {
		return &s.Evictions[i]
	}
	return nil
}

// Role is what a state wants of a member.
type Role int

const (
	// None is a member that the state knows no copy in.
	None Role = iota
	// Run is a picked member.
	Run
	// AwaitReplacement keeps an evicted copy going until it is replaced.
	AwaitReplacement
	// Annotate has an evicted copy marked, and Leave has it left alone afterwards.
	Annotate
	Leave
	// Purge has an evicted copy deleted, and Purged is a member where that is done.
	Purge
	Purged
)

var roles = map[v1alpha1.EvictionState]Role{
	v1alpha1.EvictionReplacing: AwaitReplacement, v1alpha1.EvictionMarking: Annotate, v1alpha1.EvictionKept: Leave,
	v1alpha1.EvictionPurging: Purge, v1alpha1.EvictionPurged: Purged,
}

// Role returns what the state wants of a member. It wants nothing of an eviction in another cluster than the one
// that has the name now.
func (s State) Role(member, clusterID string) Role {
	e := s.Eviction(member)
	switch {
	case s.Instance(member) != nil:
		return Run
	case e == nil:
		return None
	case e.ClusterID != "" && cmp.Or(clusterID, e.ClusterID) != e.ClusterID:
		return Purged
	}
	return roles[e.State]
}

// ReplicaHolders returns the members that replicas are divided among. One that is purged Immediately keeps its share
// until its pods are gone.
func (s State) ReplicaHolders() (members []string) {
	for _, c := range s.Clusters {
		members = append(members, c.Name)
	}
	for i := range s.Evictions {
		if Blocks(&s.Evictions[i]) {
			members = append(members, s.Evictions[i].Cluster)
		}
	}
	slices.Sort(members)
	return members
}

// Seniority is higher for a sharer that was picked earlier. A newcomer that won a tie would take a replica that
// serves, before its own has started.
func (s State) Seniority(sharer string) int {
	var pickedAt *metav1.Time
	if c := s.Instance(sharer); c != nil {
		pickedAt = c.PickedAt
	} else if e := s.Eviction(sharer); e != nil {
		pickedAt = e.PickedAt
	}
	if pickedAt == nil {
		return 0
	}
	return -int(pickedAt.Unix())
}

// Blocks reports whether no new copy may start before an eviction has ended.
func Blocks(e *v1alpha1.Eviction) bool {
	return e.State == v1alpha1.EvictionPurging && e.PurgeMode == v1alpha1.PurgeImmediately && !e.Forced
}

// HasSameRoles reports whether two states give every member the same role and the same share.
func (s State) HasSameRoles(other State) bool {
	begun := func(s State) []v1alpha1.Eviction {
		return slices.DeleteFunc(slices.Clone(s.Evictions), func(e v1alpha1.Eviction) bool { return e.State == v1alpha1.EvictionWaiting })
	}
	return slices.EqualFunc(s.Clusters, other.Clusters, func(a, b v1alpha1.WorkloadCluster) bool { return a.Name == b.Name }) &&
		slices.EqualFunc(begun(s), begun(other), func(a, b v1alpha1.Eviction) bool {
			return a.Cluster == b.Cluster && a.State == b.State && a.Forced == b.Forced
		})
}
