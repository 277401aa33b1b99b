package report

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// WorkloadTotals sums up the instances of a workload or an add-on in the members that it is placed in.
type WorkloadTotals struct {
	// Healthy counts the Healthy instances.
	Healthy int `json:"healthy"`
	Replicas
	// OldReplicas counts the desired pods of the instances that stay until their replacements are Healthy. The status
	// doesn't say how many of them are ready.
	OldReplicas int `json:"oldReplicas,omitempty"`
}

// Replicas counts an application's desired pods, and those of them that are ready.
type Replicas struct {
	Desired int `json:"replicas"`
	Ready   int `json:"readyReplicas"`
}

// Instance is the part of an Entry that a namespace lacks.
type Instance struct {
	// Health is set only if the source is placed in the member.
	Health Condition `json:"health,omitzero"`
	// Replicas is nil for a namespace, and never for another source.
	*Replicas
	// The timers and Replaces come from the workload's status.clusters.
	StartingSince  *metav1.Time  `json:"startingSince,omitempty"`
	UnhealthySince *metav1.Time  `json:"unhealthySince,omitempty"`
	DownSince      *metav1.Time  `json:"downSince,omitempty"`
	Replaces       string        `json:"replaces,omitempty"`
	Eviction       *EvictionView `json:"eviction,omitempty"`
}

// HasReplicas reports whether a source's replicas are worth showing. Many add-ons run no pods.
func HasReplicas(source model.SourceRef, r Replicas) bool {
	return source.IsWorkload() || r.Desired > 0
}

// EvictionView is an entry of a workload's status.evictions.
type EvictionView struct {
	Reason     v1alpha1.EvictionReason `json:"reason"`
	State      v1alpha1.EvictionState  `json:"state"`
	Since      metav1.Time             `json:"since"`
	Message    string                  `json:"message,omitempty"`
	PurgeMode  v1alpha1.PurgeMode      `json:"purgeMode,omitempty"`
	Forced     bool                    `json:"forced,omitempty"`
	GraceSince *metav1.Time            `json:"graceSince,omitempty"`

	// blocks is true if no new instance may start before the eviction has ended.
	blocks bool
	// held is true while the purge needs approval.
	held bool
}

func newEvictionView(e *v1alpha1.Eviction) *EvictionView {
	return &EvictionView{
		Reason:     e.Reason,
		State:      e.State,
		Since:      e.Since,
		Message:    e.Message,
		PurgeMode:  e.PurgeMode,
		Forced:     e.Forced,
		GraceSince: e.GraceSince,
		blocks:     failover.Blocks(e),
		held:       e.WaitsFor == v1alpha1.WaitClaims,
	}
}

// InProgress reports whether there is an eviction that has not ended. It may be called on nil.
func (e *EvictionView) InProgress() bool {
	return e != nil && e.State != v1alpha1.EvictionPurged && e.State != v1alpha1.EvictionKept
}

// state returns the state under which an eviction in progress is listed.
func (e *EvictionView) state() State {
	if e.held {
		return DeletionHeld
	}
	return Evicting
}

var evictionStateMeanings = map[v1alpha1.EvictionState]string{
	v1alpha1.EvictionWaiting:   "the move has not begun",
	v1alpha1.EvictionReplacing: "the old instance stays until the new one is Healthy",
	v1alpha1.EvictionPurging:   "the old instance is being deleted",
	v1alpha1.EvictionPurged:    "the old instance is gone",
	v1alpha1.EvictionMarking:   "the old instance has yet to be annotated as evicted",
	v1alpha1.EvictionKept:      "the old instance stays, and Atoll no longer manages it",
}

// Describe returns the eviction's message or, if it has none, what its state means.
func (e *EvictionView) Describe() string {
	return cmp.Or(e.Message, evictionStateMeanings[e.State])
}

// workloadView needs only the workload's status, which lists its members. So it also works for a user who may not read
// the Clusters.
func (b builder) workloadView(workload *v1alpha1.FederatedWorkload) SourceView {
	s := newSourceView(plan.WorkloadSource(workload))
	s.Scheduled = currentCondition(s.Source, v1alpha1.ConditionScheduled)
	s.specInvalid = s.Scheduled.Reason.IsSpecError()
	return b.withInstances(s, workload.Status)
}

// withInstances completes the view of a source that HasInstances.
func (b builder) withInstances(s SourceView, status v1alpha1.FederatedWorkloadStatus) SourceView {
	s.Health = currentCondition(s.Source, v1alpha1.ConditionHealthy)
	s.WorkloadTotals = &WorkloadTotals{OldReplicas: oldReplicas(status)}
	s.fleetHidden = b.fleet.MembersHidden

	entries := map[string]*Entry{}
	entryFor := func(member string) *Entry {
		if entries[member] == nil {
			entries[member] = new(s.In(member))
		}
		return entries[member]
	}
	// A removal takes precedence over a problem, and a problem over status.clusters.
	for _, instance := range status.Clusters {
		s.addInstance(entryFor(instance.Name), instance, status.Synced >= status.Placed, b.fleet.Member(instance.Name))
	}
	for _, leaving := range s.Source.Ledger.Members {
		m := b.fleet.Member(leaving.Name)
		isRegistered := b.fleet.MembersHidden || m != nil && m.Model.UID == leaving.UID
		if leaving.Removal != nil && isRegistered {
			entryFor(leaving.Name).setRemoval(b.removalView(&s, leaving.Name, leaving.Removal))
		}
	}
	for member, problems := range problemsByMember(status.Problems) {
		e := entryFor(member)
		e.setProblems(problems)
		if s.Reason != Unknown && e.Removal == nil {
			e.setStateFromProblem(problems[0], b.fleet.Member(member))
		}
	}
	for _, eviction := range status.Evictions {
		entryFor(eviction.Cluster).Eviction = newEvictionView(&eviction)
	}

	for _, member := range slices.Sorted(maps.Keys(entries)) {
		s.add(entries[member])
		s.Entries = append(s.Entries, *entries[member])
	}
	if s.Reason != Unknown && !s.Reason.IsSpecError() {
		s.Synced = int(status.Synced)
	}
	s.setWaits(b.waits(&s))
	s.Rollouts = b.rollouts(&s)
	s.State = s.stateOfInstances()
	return s
}

func oldReplicas(status v1alpha1.FederatedWorkloadStatus) int {
	var replicas int32
	for _, eviction := range status.Evictions {
		if eviction.State == v1alpha1.EvictionReplacing {
			replicas += eviction.Replicas
		}
	}
	for _, move := range status.PendingMoves {
		if !move.Replaced && failover.StateOf(status).Instance(move.Cluster) == nil {
			replicas += move.Replicas
		}
	}
	return int(replicas)
}

// addInstance fills in an entry from status.clusters, and adds it to the totals. m is nil if the member is not known.
func (s *SourceView) addInstance(e *Entry, c v1alpha1.WorkloadCluster, allInSync bool, m *MemberView) {
	e.Selected = true
	e.Instance = Instance{
		Health:         Condition{State(c.Health), c.Message},
		Replicas:       &Replicas{Desired: int(c.Replicas), Ready: int(c.ReadyReplicas)},
		StartingSince:  c.StartingSince,
		UnhealthySince: c.UnhealthySince,
		DownSince:      c.DownSince,
		Replaces:       c.Replaces,
	}
	if s.Source.ObservedGeneration != s.Source.Generation {
		e.Health = s.Health
	}
	switch {
	case s.Reason == Unknown, s.Reason.IsSpecError():
		e.setState(s.Reason, s.Message)
	case c.SyncedDigest == "" && !allInSync:
		e.setState(Unknown, "it is not in sync, and its status has no room to say why")
	default:
		e.setSynced(m)
	}

	s.Desired += e.Desired
	s.Ready += e.Ready
	if e.Health.Reason == Healthy {
		s.Healthy++
	}
}

// stateOfInstances returns the most urgent of the source's problems, or else Healthy or Standby.
func (s *SourceView) stateOfInstances() State {
	scheduled := cmp.Or(s.Scheduled.Reason, Scheduled)
	worst := Healthy.OrWorse(scheduled, s.Reason, s.Health.Reason)
	// A standby host gets no reports from the member, so Synced and Healthy say nothing about it.
	if s.Reason == NotElectedLeader && slices.ContainsFunc(s.Entries, func(e Entry) bool { return e.State == Standby }) {
		worst = Standby.OrWorse(scheduled)
	}
	if s.Paused {
		worst = worst.OrWorse(Paused)
	}
	for _, e := range s.Entries {
		if e.State != Standby {
			worst = worst.OrWorse(e.Worst())
		}
	}
	return worst.OrWorse(s.RolloutState())
}
