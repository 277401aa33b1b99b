package failover

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// State is the part of a workload's status that one decision passes on to the next. Its lists are sorted by member.
type State struct {
	Clusters     []v1alpha1.WorkloadCluster
	Evictions    []v1alpha1.Eviction
	PendingMoves []v1alpha1.PendingMove
	// Moves counts the failovers since the workload was last edited or had a Healthy instance.
	Moves int32
}

// StateOf returns the State in a status. It sorts the lists, since someone may have edited them. The entries are
// shallow copies.
func StateOf(status v1alpha1.FederatedWorkloadStatus) State {
	s := State{
		Clusters:     slices.Clone(status.Clusters),
		Evictions:    slices.Clone(status.Evictions),
		PendingMoves: slices.Clone(status.PendingMoves),
		Moves:        status.Moves,
	}
	slices.SortFunc(s.Clusters, func(a, b v1alpha1.WorkloadCluster) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(s.Evictions, func(a, b v1alpha1.Eviction) int { return strings.Compare(a.Cluster, b.Cluster) })
	slices.SortFunc(s.PendingMoves, func(a, b v1alpha1.PendingMove) int { return strings.Compare(a.Cluster, b.Cluster) })
	return s
}

// Instance returns the entry of a member that the workload is scheduled to, or nil.
func (s State) Instance(member string) *v1alpha1.WorkloadCluster {
	return find(s.Clusters, member, func(c v1alpha1.WorkloadCluster) string { return c.Name })
}

// Eviction returns the eviction from a member, or nil.
func (s State) Eviction(member string) *v1alpha1.Eviction {
	return find(s.Evictions, member, func(e v1alpha1.Eviction) string { return e.Cluster })
}

// PendingMove returns the pending move out of a member, or nil.
func (s State) PendingMove(member string) *v1alpha1.PendingMove {
	return find(s.PendingMoves, member, func(m v1alpha1.PendingMove) string { return m.Cluster })
}

func find[T any](sorted []T, member string, memberOf func(T) string) *T {
	i, found := slices.BinarySearchFunc(sorted, member, func(entry T, name string) int {
		return strings.Compare(memberOf(entry), name)
	})
	if !found {
		return nil
	}
	return &sorted[i]
}

// NeedsInstance reports whether the workload has an instance in a member that nothing has replaced yet.
func (s State) NeedsInstance(member string) bool {
	instance := s.Instance(member)
	if instance != nil {
		return !instance.Completed
	}
	e := s.Eviction(member)
	if e != nil {
		return e.State == v1alpha1.EvictionReplacing || e.WaitsFor == v1alpha1.WaitReplacement
	}
	m := s.PendingMove(member)
	return m != nil && !m.Replaced
}

// Role is what a State asks of one member.
type Role int

const (
	// None means that the State has no instance in the member.
	None Role = iota
	// Run means that the workload is scheduled to the member.
	Run
	// AwaitReplacement keeps an evicted instance running until it is replaced.
	AwaitReplacement
	// Annotate adds the evicted annotation to an evicted instance.
	Annotate
	// Leave stops managing an evicted instance, once it is annotated.
	Leave
	// Purge deletes an evicted instance.
	Purge
	// Purged means that the evicted instance is gone.
	Purged
)

var roleByEvictionState = map[v1alpha1.EvictionState]Role{
	v1alpha1.EvictionReplacing: AwaitReplacement,
	v1alpha1.EvictionMarking:   Annotate,
	v1alpha1.EvictionKept:      Leave,
	v1alpha1.EvictionPurging:   Purge,
	v1alpha1.EvictionPurged:    Purged,
}

// Role returns what the State asks of a member. If the member's cluster has been replaced since an eviction, that
// eviction counts as Purged, so it never touches the new cluster.
func (s State) Role(member, clusterID string) Role {
	e := s.Eviction(member)
	switch {
	case s.Instance(member) != nil:
		return Run
	case e == nil:
		return None
	case e.ClusterID != "" && clusterID != "" && e.ClusterID != clusterID:
		return Purged
	}
	return roleByEvictionState[e.State]
}

// ReplicaHolders returns, sorted, the members among which the replicas are divided. A member that is being purged under
// purgeMode Immediately keeps its share until its pods are gone.
func (s State) ReplicaHolders() []string {
	var members []string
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

// Seniority returns a score that is higher for a member that was scheduled earlier. It breaks ties when replicas are
// divided. If a new member won a tie, a replica that serves would be stopped before its replacement has started.
func (s State) Seniority(member string) int {
	var scheduledAt *metav1.Time
	if c := s.Instance(member); c != nil {
		scheduledAt = c.PickedAt
	} else if e := s.Eviction(member); e != nil {
		scheduledAt = e.PickedAt
	}
	if scheduledAt == nil {
		return 0
	}
	return -int(scheduledAt.Unix())
}

// Blocks reports whether an eviction must finish before any new instance may start.
func Blocks(e *v1alpha1.Eviction) bool {
	return e.State == v1alpha1.EvictionPurging && e.PurgeMode == v1alpha1.PurgeImmediately && !e.Forced
}

// HasSameRoles reports whether two states ask the same of every member.
func (s State) HasSameRoles(other State) bool {
	sameInstance := func(a, b v1alpha1.WorkloadCluster) bool { return a.Name == b.Name && maps.Equal(a.Shares, b.Shares) }
	sameMove := func(a, b v1alpha1.Move) bool {
		return a.SuspendedSince.Equal(b.SuspendedSince) && slices.Equal(a.Approved, b.Approved)
	}
	sameEviction := func(a, b v1alpha1.Eviction) bool {
		return a.Cluster == b.Cluster && a.State == b.State && a.Forced == b.Forced && sameMove(a.Move, b.Move)
	}
	samePendingMove := func(a, b v1alpha1.PendingMove) bool {
		return a.Cluster == b.Cluster && a.Replaced == b.Replaced && sameMove(a.Move, b.Move)
	}
	return slices.EqualFunc(s.Clusters, other.Clusters, sameInstance) &&
		slices.EqualFunc(s.begunEvictions(), other.begunEvictions(), sameEviction) &&
		slices.EqualFunc(s.PendingMoves, other.PendingMoves, samePendingMove)
}

func (s State) begunEvictions() []v1alpha1.Eviction {
	return slices.DeleteFunc(slices.Clone(s.Evictions), func(e v1alpha1.Eviction) bool {
		return e.State == v1alpha1.EvictionWaiting
	})
}
