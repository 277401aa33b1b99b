// Package report works out, from the objects on the host, the state of every source in every member, the causes of
// their problems, and what to do about them. atollctl status, explain and ui show what it returns.
//
// The package has no client, clock or lock, and knows nothing of terminals. It guarantees that:
//   - a source is reported as in sync in a member only if its status proves that, and otherwise as Unknown with a reason;
//   - it never modifies the host's objects.
//
// Fields with a JSON name are the output of -o json. A name may be added, but never changed. Messages, reasons and
// names come from users and members, so a caller must escape them before it shows them.
package report

import (
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// Fleet is the state of a federation. Its lists are sorted by name, and the workloads by NAMESPACE/NAME.
type Fleet struct {
	Freshness
	Members    []MemberView `json:"members"`
	Namespaces []SourceView `json:"sources"`
	Workloads  []SourceView `json:"workloads,omitempty"`
	Addons     []SourceView `json:"addons,omitempty"`
	// MembersHidden is true if the user may read only workloads.
	MembersHidden bool `json:"-"`
}

// NewFleet returns the state of the federation on a host.
func NewFleet(host *plan.Host, read ReadStatus) Fleet {
	f := Fleet{
		Freshness:     newFreshness(host, read),
		Members:       make([]MemberView, 0, len(host.Clusters)),
		Namespaces:    make([]SourceView, 0, len(host.Namespaces)),
		MembersHidden: read.FleetError != nil,
	}
	for _, name := range slices.Sorted(maps.Keys(host.Clusters)) {
		f.Members = append(f.Members, newMemberView(host.Clusters[name], host.Now))
	}
	b := builder{host: host, read: read, fleet: &f}
	for _, name := range slices.Sorted(maps.Keys(host.Namespaces)) {
		f.Namespaces = append(f.Namespaces, b.namespaceView(host.Namespaces[name]))
	}
	for _, key := range slices.Sorted(maps.Keys(host.Workloads)) {
		f.Workloads = append(f.Workloads, b.workloadView(host.Workloads[key]))
	}
	for _, name := range slices.Sorted(maps.Keys(host.Addons)) {
		f.Addons = append(f.Addons, b.addonView(host.Addons[name]))
	}
	f.countByMember()
	return f
}

// builder builds the views of sources, for a fleet that already has its members.
type builder struct {
	host  *plan.Host
	read  ReadStatus
	fleet *Fleet
}

// Member returns the member of that name, or nil.
func (f Fleet) Member(name string) *MemberView {
	return find(f.Members, name, func(m *MemberView) string { return m.Name })
}

// listOf returns the list for the sources of the same kind as a given one.
func (f *Fleet) listOf(source model.SourceRef) *[]SourceView {
	switch {
	case source.IsWorkload():
		return &f.Workloads
	case source.IsAddon():
		return &f.Addons
	}
	return &f.Namespaces
}

// Source returns a source of any kind, or nil.
func (f Fleet) Source(source model.SourceRef) *SourceView {
	return find(*f.listOf(source), source.Key(), func(s *SourceView) string { return s.Ref.Key() })
}

// Sources returns the namespaces, the add-ons and the workloads, in that order.
func (f Fleet) Sources() []SourceView {
	return slices.Concat(f.Namespaces, f.Addons, f.Workloads)
}

// PlacedByRule returns the sources that go to every member of their placement: the namespaces, and then the add-ons.
func (f Fleet) PlacedByRule() []SourceView {
	return slices.Concat(f.Namespaces, f.Addons)
}

func find[T any](sorted []T, key string, keyOf func(*T) string) *T {
	i, found := sort.Find(len(sorted), func(i int) int { return strings.Compare(key, keyOf(&sorted[i])) })
	if !found {
		return nil
	}
	return &sorted[i]
}

// Select returns a part of the fleet. keepSource sees only a source's entries for the members that are kept. A member's
// counts cover only the sources that are kept, but a source keeps the reason and the counts of the whole fleet.
func (f Fleet) Select(keepMember func(MemberView) bool, keepSource func(SourceView) bool) Fleet {
	part := Fleet{Freshness: f.Freshness, Namespaces: []SourceView{}, MembersHidden: f.MembersHidden}
	part.Members = slices.DeleteFunc(slices.Clone(f.Members), func(m MemberView) bool { return !keepMember(m) })
	for _, s := range f.Sources() {
		if len(part.Members) < len(f.Members) {
			s.Entries = slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool { return part.Member(e.Member) == nil })
			s.LeftClaims = slices.DeleteFunc(slices.Clone(s.LeftClaims), func(c v1alpha1.LeftClaim) bool {
				return part.Member(c.Cluster) == nil
			})
			s.Waits = slices.DeleteFunc(slices.Clone(s.Waits), func(w Wait) bool {
				members := w.LimitedTo()
				return members != nil && !slices.ContainsFunc(members, func(name string) bool { return part.Member(name) != nil })
			})
		}
		if keepSource(s) {
			list := part.listOf(s.Ref)
			*list = append(*list, s)
		}
	}
	part.countByMember()
	return part
}

// countByMember sets each member's Counts and Worst from the namespaces and the add-ons.
func (f Fleet) countByMember() {
	byName := make(map[string]*MemberView, len(f.Members))
	for i := range f.Members {
		m := &f.Members[i]
		m.Counts = Counts{}
		m.Worst = Synced
		byName[m.Name] = m
	}
	for _, s := range f.PlacedByRule() {
		for i := range s.Entries {
			e := &s.Entries[i]
			m := byName[e.Member]
			if m == nil {
				continue // an add-on's status can still list a member that has left the fleet
			}
			m.add(e)
			if !e.State.IsSpecError() {
				m.Worst = m.Worst.OrWorse(e.State)
			}
		}
	}
}

// Counts counts the members of a source, or the namespaces and add-ons of a member.
type Counts struct {
	Placed int `json:"placed"`
	Synced int `json:"synced"`
}

func (c *Counts) add(e *Entry) {
	if e.Selected {
		c.Placed++
	}
	if e.State.InSync() {
		c.Synced++
	}
}

// Timestamp formats a time as the API does.
func Timestamp(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}
