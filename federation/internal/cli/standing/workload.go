package standing

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/failover"
)

// Workload is how a FederatedWorkload stands.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// State is the most urgent of its problems, in any member, or else its health.
	State State `json:"state"`
	// Verdict is that of its condition Synced.
	Verdict
	Scheduled Verdict `json:"scheduled"`
	Health    Verdict `json:"health"`
	Paused    bool    `json:"paused"`
	Deleting  bool    `json:"deleting"`
	Counts
	// Healthy counts members, and Replicas are those of the members that it is placed in.
	Healthy int `json:"healthy"`
	Replicas
	// Standings has, by name, the members that it is placed in, is leaving or has lately left.
	Standings []Copy `json:"standings,omitzero"`

	Object *v1alpha1.FederatedWorkload `json:"-"`
}

// Verdict is the reason and the message of a condition. If that is out of date, they are Unknown and why.
type Verdict struct {
	Reason  State  `json:"reason"`
	Message string `json:"message,omitempty"`
}

// Replicas are the pods that an application wants, and those of them that are ready.
type Replicas struct {
	Wanted int `json:"replicas"`
	Ready  int `json:"readyReplicas"`
}

// Copy is how one workload stands in one member.
type Copy struct {
	Standing
	// Health is unset unless the workload is placed in the member.
	Health Verdict `json:"health,omitzero"`
	Replicas
	// The timers and Replaces are as in the workload's status.clusters.
	StartingSince  *metav1.Time `json:"startingSince,omitempty"`
	UnhealthySince *metav1.Time `json:"unhealthySince,omitempty"`
	DownSince      *metav1.Time `json:"downSince,omitempty"`
	Replaces       string       `json:"replaces,omitempty"`
	Eviction       *Eviction    `json:"eviction,omitempty"`
}

// Eviction is an entry of a workload's status.evictions.
type Eviction struct {
	Reason     v1alpha1.EvictionReason `json:"reason"`
	State      v1alpha1.EvictionState  `json:"state"`
	Since      metav1.Time             `json:"since"`
	Message    string                  `json:"message,omitempty"`
	PurgeMode  v1alpha1.PurgeMode      `json:"purgeMode,omitempty"`
	Forced     bool                    `json:"forced,omitempty"`
	GraceSince *metav1.Time            `json:"graceSince,omitempty"`
	// Blocks is set if no new copy may start before it has ended.
	Blocks bool `json:"-"`
}

// IsUnderWay is false for no eviction, and for one that is over.
func (e *Eviction) IsUnderWay() bool {
	return e != nil && e.State != v1alpha1.EvictionPurged && e.State != v1alpha1.EvictionKept
}

// Worst returns the most urgent of the copy's problems, or else Synced.
func (c Copy) Worst() State {
	worst := Synced
	if c.Eviction.IsUnderWay() {
		worst = Evicting
	}
	return worst.orWorse(c.State, cmp.Or(c.Health.Reason, Healthy))
}

// Ref names the workload.
func (w *Workload) Ref() ref.Ref {
	return ref.Workload.In(w.Namespace, w.Name)
}

func (w *Workload) state() State {
	worst := Healthy.orWorse(w.Scheduled.Reason, w.Reason, w.Health.Reason)
	if w.isStandingBy() {
		worst = Standby.orWorse(w.Scheduled.Reason)
	}
	if w.Paused {
		worst = worst.orWorse(Paused)
	}
	for _, c := range w.Standings {
		if c.State != Standby {
			worst = worst.orWorse(c.Worst())
		}
	}
	return worst
}

// isStandingBy reports whether the conditions are led by a member for which this host is the standby.
func (w *Workload) isStandingBy() bool {
	return w.Reason == NotElectedLeader && slices.ContainsFunc(w.Standings, func(c Copy) bool { return c.State == Standby })
}

// In returns how the workload stands in any member.
func (w *Workload) In(member string) Copy {
	if c := find(w.Standings, member, func(c *Copy) string { return c.Member }); c != nil {
		return *c
	}
	return Copy{Standing: Standing{Source: w.Kind + "/" + w.Ref().Key(), Member: member, State: NotPlaced}}
}

// newWorkload goes by the status, in which the picks are kept. So it does without the members, if it must.
func (s Snapshot) newWorkload(object *v1alpha1.FederatedWorkload, f Fleet) Workload {
	w := Workload{
		Kind: ref.Workload.APIName(), Namespace: object.Namespace, Name: object.Name, Object: object, Standings: []Copy{},
		Paused: object.Spec.Paused, Deleting: object.DeletionTimestamp != nil, Verdict: verdictOn(object, v1alpha1.ConditionSynced),
		Scheduled: verdictOn(object, v1alpha1.ConditionScheduled), Health: verdictOn(object, v1alpha1.ConditionHealthy),
	}
	status, copies := object.Status, map[string]*Copy{}
	in := func(member string) *Copy {
		if copies[member] == nil {
			copies[member] = new(w.In(member))
		}
		return copies[member]
	}
	for _, p := range status.Problems {
		in(p.Cluster).Problems = append(in(p.Cluster).Problems, Problem{p.Object, State(p.Reason), p.Message, p.Adoptable})
	}
	for _, e := range status.Evictions {
		in(e.Cluster).Eviction = &Eviction{e.Reason, e.State, e.Since, e.Message, e.PurgeMode, e.Forced, e.GraceSince, failover.Blocks(&e)}
	}
	for _, entry := range status.Ledger.Members {
		if m := f.Member(entry.Name); entry.Removal != nil && (s.FleetError != nil || m != nil && m.Object.UID == entry.UID) {
			in(entry.Name).Removal = s.newRemoval(w.remover(), m, entry.Removal)
		}
	}
	for _, placed := range status.Clusters {
		w.place(in(placed.Name), placed, f.Member(placed.Name))
	}

	for _, member := range sets.List(sets.KeySet(copies)) {
		c := copies[member]
		w.judge(c, f.Member(member))
		w.add(c.Standing)
		w.Standings = append(w.Standings, *c)
	}
	if w.Reason != Unknown && !w.Reason.IsFault() {
		w.Synced = int(status.Synced)
	}
	w.State = w.state()
	return w
}

func verdictOn(object *v1alpha1.FederatedWorkload, kind string) Verdict {
	switch c := meta.FindStatusCondition(object.Status.Conditions, kind); {
	case c == nil:
		return Verdict{Unknown, "no controller-manager has reported on it yet"}
	case object.Status.ObservedGeneration != object.Generation:
		return Verdict{Unknown, "no controller-manager has reported on its latest change yet"}
	default:
		return Verdict{State(c.Reason), c.Message}
	}
}

// place takes in an entry of status.clusters. m may be nil.
func (w *Workload) place(c *Copy, placed v1alpha1.WorkloadCluster, m *Member) {
	c.Selected, c.Replaces, c.Health = true, placed.Replaces, Verdict{State(placed.Health), placed.Message}
	c.Replicas = Replicas{int(placed.Replicas), int(placed.ReadyReplicas)}
	c.StartingSince, c.UnhealthySince, c.DownSince = placed.StartingSince, placed.UnhealthySince, placed.DownSince
	w.Wanted, w.Ready = w.Wanted+c.Wanted, w.Ready+c.Ready
	if w.Object.Status.ObservedGeneration != w.Object.Generation {
		c.Health = w.Health
	}
	if c.Health.Reason == Healthy {
		w.Healthy++
	}
	switch status := w.Object.Status; {
	case w.Reason == Unknown, w.Reason.IsFault():
		c.State, c.Message = w.Reason, w.Message
	case placed.SyncedDigest == "" && status.Synced < status.Placed:
		c.State, c.Message = Unknown, "it is not in sync, and its status has no room to say why"
	case m != nil && !m.Ready:
		c.State, c.Message = LastSeenSynced, m.lastSeenInSync()
	default:
		c.State = Synced
	}
}

// judge lets a removal or a problem speak for the copy. m may be nil.
func (w *Workload) judge(c *Copy, m *Member) {
	switch {
	case c.Removal != nil:
		c.State, c.Message = c.Removal.state(), c.Removal.describe()
	case len(c.Problems) > 0 && w.Reason != Unknown:
		c.lead(c.Problems[0], m)
	}
	c.Problems = ofObjects(c.Problems)
}

func (w *Workload) remover() remover {
	return remover{w.Object.Status.Ledger, w.Object.Annotations, w.Paused, w.Reason, w.Object.Status.Placed, true}
}
