// Package standing works out from the host's objects how each source stands in each member. It is pure.
//
// It calls a source in sync in a member only if the source's status vouches for that, and otherwise says
// Unknown and why. Its exported fields are the output of -o json: one may be added, but never changed.
package standing

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// Snapshot is what was read from the host.
type Snapshot struct {
	Clusters   []v1alpha1.Cluster
	Sources    []v1alpha1.FederatedNamespace
	Workloads  []v1alpha1.FederatedWorkload
	Controller cli.Controller
	// Namespace is the controller's, and Now is when the host last answered, by its own clock.
	Namespace string
	Now       time.Time
	// LeaseError is why Controller holds only the defaults, and HostError why the host has stopped answering.
	LeaseError, HostError error
	// FleetError is why there are no Clusters and Sources, and WorkloadsError why Workloads were given up.
	FleetError, WorkloadsError error
}

// Fleet is how a federation stands. Its members and sources are sorted by name, and its workloads by key.
type Fleet struct {
	Outlook
	Members   []Member   `json:"members"`
	Sources   []Source   `json:"sources"`
	Workloads []Workload `json:"workloads,omitempty"`
	// MembersHidden is set if the user may read only workloads.
	MembersHidden bool `json:"-"`
}

// Outlook says how far a report can be trusted.
type Outlook struct {
	// Stale is set if no controller-manager leads, or the host has stopped answering.
	Stale      bool       `json:"stale"`
	Warnings   []string   `json:"warnings"`
	Controller Controller `json:"controller"`
}

// Controller is what is known of the controller-manager.
type Controller struct {
	// State is Leading, Absent, or Unknown if the Lease can't be read or leader election is off.
	State   string `json:"state"`
	Leader  string `json:"leader,omitempty"`
	Version string `json:"version,omitempty"`
	// Paused is its flag --paused.
	Paused bool `json:"paused"`
	// LastSeen is set only while it is absent, so that a renewal of the Lease is no change.
	LastSeen metav1.Time `json:"lastSeen,omitzero"`
}

// Assess returns how the fleet stands. It changes nothing in the snapshot.
func Assess(s Snapshot) Fleet {
	f := Fleet{Outlook: s.outlook(), Members: make([]Member, len(s.Clusters)), Sources: make([]Source, len(s.Sources))}
	for i := range s.Clusters {
		f.Members[i] = newMember(&s.Clusters[i], s.Now)
	}
	slices.SortFunc(f.Members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	for i := range s.Sources {
		f.Sources[i] = s.newSource(&s.Sources[i], f.Members)
	}
	slices.SortFunc(f.Sources, func(a, b Source) int { return strings.Compare(a.Name, b.Name) })
	for i := range s.Workloads {
		f.Workloads = append(f.Workloads, s.newWorkload(&s.Workloads[i], f))
	}
	slices.SortFunc(f.Workloads, func(a, b Workload) int { return strings.Compare(a.Ref().Key(), b.Ref().Key()) })
	f.MembersHidden = s.FleetError != nil
	f.count()
	return f
}

func (s Snapshot) outlook() Outlook {
	c := s.Controller
	o := Outlook{Warnings: []string{}, Controller: Controller{State: "Unknown", Leader: c.Leader, Version: c.Version, Paused: c.Paused}}
	warn := func(format string, args ...any) { o.Warnings = append(o.Warnings, fmt.Sprintf(format, args...)) }
	switch {
	case s.HostError != nil:
		o.Stale = true
		warn("this is stale: it is what the host said at %s, and since then %v", Timestamp(s.Now), s.HostError)
	case s.FleetError != nil && s.LeaseError != nil:
		warn("you may not read the members or the Lease, so this is the workload's own status alone, and it is stale if no controller-manager leads")
	case s.LeaseError != nil:
		warn("whether a controller-manager leads is unknown, so status may be stale: %v", s.LeaseError)
	case c.Absent():
		o.Stale, o.Controller.State, o.Controller.LastSeen = true, "Absent", metav1.NewTime(c.LastSeen)
		since := "the last was seen at " + Timestamp(c.LastSeen)
		if c.LastSeen.IsZero() {
			since = fmt.Sprintf("none has taken the Lease %s/%s, so check --atoll-namespace too", s.Namespace, config.ManagerName)
		}
		warn("no controller-manager holds the lead, so status is stale and nothing reaches the members; %s; see kubectl -n %s get pods", since, s.Namespace)
	case c.Leader != "":
		o.Controller.State = "Leading"
	}
	if s.FleetError != nil && s.LeaseError == nil {
		warn("the members are left out: %v", s.FleetError)
	}
	if s.WorkloadsError != nil {
		warn("the workloads are left out: %v", s.WorkloadsError)
	}
	if c.Paused {
		warn("the fleet is paused: the controller-manager has the flag --paused, so nothing is written or deleted in any member")
	}
	return o
}

// Timestamp spells a time as the API does.
func Timestamp(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}

// Member returns nil if there is none of that name.
func (f Fleet) Member(name string) *Member {
	return find(f.Members, name, func(m *Member) string { return m.Name })
}

// Source returns nil if there is none of that name.
func (f Fleet) Source(name string) *Source {
	return find(f.Sources, name, func(s *Source) string { return s.Name })
}

// Workload returns nil if there is none of that key, which is NAMESPACE/NAME.
func (f Fleet) Workload(key string) *Workload {
	return find(f.Workloads, key, func(w *Workload) string { return w.Ref().Key() })
}

// Lacks returns an error if the fleet has no such member, source or workload.
func (f Fleet) Lacks(r ref.Ref) error {
	var names []string
	switch r.Kind {
	case ref.Member:
		for _, m := range f.Members {
			names = append(names, m.Name)
		}
	case ref.Workload:
		for _, w := range f.Workloads {
			names = append(names, w.Ref().Key())
		}
		if names == nil { // only its namespace may have been read
			return fmt.Errorf("the host has no %s, nor any other in the namespace %s", r, r.Namespace)
		}
	default:
		for _, s := range f.Sources {
			names = append(names, s.Name)
		}
	}
	if slices.Contains(names, r.Key()) {
		return nil
	}
	return r.NotFound(names)
}

func find[T any](sorted []T, name string, nameOf func(*T) string) *T {
	if i, found := sort.Find(len(sorted), func(i int) int { return strings.Compare(name, nameOf(&sorted[i])) }); found {
		return &sorted[i]
	}
	return nil
}

// Select returns a part of the fleet. A member's counts are of the sources in it, while a source's reason
// and counts remain those of the whole.
func (f Fleet) Select(keepMember func(Member) bool, keepSource func(Source) bool, keepWorkload func(Workload) bool) Fleet {
	part := Fleet{Outlook: f.Outlook, Sources: []Source{}, MembersHidden: f.MembersHidden}
	part.Members = slices.DeleteFunc(slices.Clone(f.Members), func(m Member) bool { return !keepMember(m) })
	for _, s := range f.Sources {
		if len(part.Members) < len(f.Members) {
			s.Standings = slices.DeleteFunc(slices.Clone(s.Standings), func(in Standing) bool { return part.Member(in.Member) == nil })
		}
		if keepSource(s) {
			part.Sources = append(part.Sources, s)
		}
	}
	for _, w := range f.Workloads {
		if len(part.Members) < len(f.Members) {
			w.Standings = slices.DeleteFunc(slices.Clone(w.Standings), func(c Copy) bool { return part.Member(c.Member) == nil })
		}
		if keepWorkload(w) {
			part.Workloads = append(part.Workloads, w)
		}
	}
	part.count()
	return part
}

func (f Fleet) count() {
	byName := make(map[string]*Member, len(f.Members))
	for i := range f.Members {
		m := &f.Members[i]
		m.Counts, m.Worst, byName[m.Name] = Counts{}, Synced, m
	}
	for _, s := range f.Sources {
		for _, in := range s.Standings {
			m := byName[in.Member]
			if m.add(in); in.State.IsProblem() && !in.State.IsFault() && in.State.Compare(m.Worst) < 0 {
				m.Worst = in.State
			}
		}
	}
}

// Counts are of a source's members, or of a member's sources.
type Counts struct {
	Placed int `json:"placed"`
	Synced int `json:"synced"`
}

func (c *Counts) add(in Standing) {
	if in.Selected {
		c.Placed++
	}
	if in.State.InSync() {
		c.Synced++
	}
}
