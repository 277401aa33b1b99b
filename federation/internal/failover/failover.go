// Package failover decides where a workload runs from one moment to the next: which members are picked, how each
// copy is, which must go, and when the old one may be purged. Decide is pure, and all its state is the workload's
// status. The package imports no client.
//
// It guarantees that:
//   - no eviction begins before its toleration has run without a break, nor without a replacement;
//   - a graceful purge is due only while the replacement is Healthy by a present answer of a member that has been
//     heard from since, or after the grace period;
//   - under Immediately, no member is picked while an old copy may have pods, unless that was forced;
//   - after maxMoves failovers of one generation with no Healthy copy, no other begins;
//   - an answer that is merely outstanding, as after a restart, moves no timer and begins nothing.
package failover

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

const (
	maxMoves = 3
	// recheck is how soon to look again for a sign of life, which no event announces.
	recheck = time.Second
)

// Candidate is what is known of one registered member, for one workload.
type Candidate struct {
	model.Member

	// Excluded is why the workload may not be in the member. If that is Unsure, a copy there stays all the same.
	Excluded  placement.Reason
	Uncertain bool
	// Refused is why the member takes no new copy, and Unready why it could not start one now.
	Refused, Unavailable placement.Reason
	// Pending is set if an answer that bears on picking the member is about to come.
	Pending bool

	// Ready is true if the member is Ready and doesn't follow another host.
	Ready bool
	// Blocked is set while the workload may not be written in the member.
	Blocked bool
	// LastSeen is when the member last gave a sign of life.
	LastSeen time.Time

	// RunsWorkload is set if the member runs the workload, whatever the state says. It counts only in an empty state.
	RunsWorkload bool
	// InLedger is set if the member is in the workload's ledger, so that a copy there is removed once it is not kept.
	// Released is set once that removal may have begun.
	InLedger, RemovalReleased bool
	// EvictionRequest is the value of the annotation that asks to evict the copy here, if there is one.
	EvictionRequest string
	Instance        Observation
}

// Observation is how a member has answered for what the last state wishes in it.
type Observation struct {
	// Revision and Shares say what that is.
	Revision string
	Shares   map[string]int32

	// Health is nil if it is not known. Silence then says why, or is empty if the answer is merely outstanding.
	Health     *v1alpha1.WorkHealth
	WhyUnknown string
	// Jobs is nil if the member has not answered, or has none.
	Jobs []v1alpha1.JobRun
	// Done is set once an eviction's marking or purge is complete.
	Done bool
}

// Inputs is all that a decision rests on, beside the last state.
type Inputs struct {
	Policy  Policy
	Request placement.Request
	Divided bool
	// Members are sorted by name.
	Members []Candidate

	// Frozen keeps the picks and the evictions as they are, and stops the timers.
	Frozen bool
	// Generation is the workload's. Edited is set if the last state was decided for another.
	Generation int64
	Edited     bool
	// CopiesMissing is set while a new copy would lack a ConfigMap or a Secret.
	CopiesMissing bool
	// WaitForMembers lets the first picks wait for members that are Undecided.
	WaitForMembers bool
	Fleet          Fleet
	// Admit is asked last, before an eviction begins. It returns the zero time if that may be now, and else
	// when to ask again.
	Admit func() time.Time
}

// Decision is the next state, and what goes with it. Nothing should be done for a state before it is stored.
type Decision struct {
	State
	// Purge has the members whose purge may be carried out now.
	Purge sets.Set[string]
	// Begun are the evictions that this decision begins.
	Begun []v1alpha1.Eviction
	// HandledRequests are the members whose Request the last state has dealt with.
	HandledRequests []string

	// NotScheduled say, by member, why it is not picked.
	NotScheduled map[string]placement.Reason
	// EvictionDue says, by member, when its copy is to be evicted if nothing changes.
	EvictionDue map[string]time.Time
	// Reason and Message are those of the condition Scheduled, unless the situation is Frozen.
	Reason, Message string
	// Waiting is set if the first picks wait.
	Waiting bool
	// RequeueAt is when to decide again although nothing has changed, or zero.
	RequeueAt time.Time
}

// machine is one decision in the making.
type machine struct {
	Inputs
	Decision
	last State
	now  time.Time

	members   map[string]*Candidate
	copies    map[string]*v1alpha1.WorkloadCluster
	evictions map[string]*v1alpha1.Eviction
	// stuck holds, by member, the reason for Scheduled of an eviction that can't go on.
	stuck map[string]string
	// marooned is set if no member that matches has a copy, or can take one.
	marooned bool
	// vacated is the member whose purge has just ended, if its place was kept free until then.
	vacated string
}

// Decide returns what follows from the last state. It changes none of its arguments.
func Decide(last State, s Inputs, now time.Time) Decision {
	m := newMachine(last, s, now)
	m.answerRequests()
	m.observe()
	if !m.Frozen {
		m.carryOn()
		m.pick()
		m.evict()
		m.forgetReplaced()
		m.conclude()
	}
	m.State = m.state()
	return m.Decision
}

func (m *machine) state() State {
	s := State{Moves: m.Moves}
	for _, name := range slices.Sorted(maps.Keys(m.copies)) {
		s.Clusters = append(s.Clusters, *m.copies[name])
	}
	for _, name := range slices.Sorted(maps.Keys(m.evictions)) {
		s.Evictions = append(s.Evictions, *m.evictions[name])
	}
	return s
}

// newMachine forgets what was in a member that is unjoined, and what was in a rebuilt one but the pick.
func newMachine(last State, s Inputs, now time.Time) *machine {
	m := &machine{
		Inputs: s, last: last, now: now,
		Decision:  Decision{Purge: sets.New[string](), NotScheduled: map[string]placement.Reason{}, EvictionDue: map[string]time.Time{}},
		members:   make(map[string]*Candidate, len(s.Members)),
		copies:    map[string]*v1alpha1.WorkloadCluster{},
		evictions: map[string]*v1alpha1.Eviction{},
		stuck:     map[string]string{},
	}
	if !s.Edited {
		m.Moves = last.Moves
	}
	for i := range s.Members {
		m.members[s.Members[i].Name] = &s.Members[i]
	}
	for _, c := range last.Clusters {
		if member := m.members[c.Name]; member != nil && member.is(c.ClusterID) {
			m.copies[c.Name] = &c
		} else if member != nil {
			m.add(member, c.Replaces)
			m.copies[c.Name].PickedAt = c.PickedAt
		}
	}
	for _, e := range last.Evictions {
		if member := m.members[e.Cluster]; member != nil && member.is(e.ClusterID) {
			m.evictions[e.Cluster] = &e
		} else if member != nil && e.State != v1alpha1.EvictionWaiting {
			m.evictions[e.Cluster] = ended(&e, v1alpha1.EvictionPurged)
		}
	}
	return m
}

// is reports whether the member may still be the cluster that something was recorded for.
func (m *Candidate) is(clusterID string) bool {
	return clusterID == "" || m.ClusterID == "" || clusterID == m.ClusterID
}

// stamp returns the time for a timer to start from. A stored time has whole seconds, and must not be early.
func (m *machine) stamp() *metav1.Time {
	return new(metav1.NewTime(m.now.Add(time.Second - 1).Truncate(time.Second)))
}

// keepSince returns since, or a new time, while a timer runs.
func (m *machine) keepSince(since *metav1.Time, runs bool) *metav1.Time {
	switch {
	case !runs:
		return nil
	case since == nil:
		return m.stamp()
	}
	return since
}

// reached reports whether a time has come, and otherwise asks for another decision then.
func (m *machine) reached(t time.Time) bool {
	if !m.now.Before(t) {
		return true
	}
	if m.RequeueAt.IsZero() || t.Before(m.RequeueAt) {
		m.RequeueAt = t
	}
	return false
}

// heardSince reports whether a member has given a sign of life since t, and otherwise asks to look again.
func (m *machine) heardSince(member *Candidate, t time.Time) bool {
	return !member.LastSeen.Before(t) || m.reached(m.now.Add(recheck))
}
