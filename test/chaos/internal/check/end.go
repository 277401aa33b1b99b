package check

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// place is an object in a member.
type place struct {
	member string
	key    key
}

// checkEnd judges the last state by Converges, and returns the objects that are amiss.
func (h *history) checkEnd(r *Report) sets.Set[place] {
	amiss := sets.New[place]()
	for _, m := range h.members {
		status := m.reports.at(end)
		if !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) || status.ClusterID != m.storeAt(end).clusterID {
			r.violate(Converges, "member %s is not Ready as cluster %s: its status has %s and %v", m.name, m.storeAt(end).clusterID, status.ClusterID, status.Conditions)
		}
	}
	for _, s := range h.sources {
		last := s.versions.at(end)
		if last.deleting && !last.gone {
			r.violate(Converges, "%s is deleted but still there: %s", s, last.synced.Message)
			continue
		}
		conflict := false
		for _, m := range h.members {
			if last.gone || !last.places(m) {
				h.checkRemoved(r, s, m, amiss)
			} else if h.checkDelivered(r, s, m, amiss) {
				conflict = true
			}
		}
		if !last.gone {
			h.checkLastStatus(r, s, conflict)
		}
	}
	return amiss
}

// checkDelivered reports whether a bystander is in the way.
func (h *history) checkDelivered(r *Report, s *source, m *member, amiss sets.Set[place]) (conflict bool) {
	in, w := m.storeAt(end), h.wishOf(s, s.versions.at(end), end)
	if in.objects[namespaceKey(s.namespace)].at(end).bystander {
		return true
	}
	for _, k := range concerned(s, in, w) {
		o := in.objects[k].at(end)
		_, wished := w[k]
		switch {
		case wished && o.bystander:
			conflict = true
		case !o.fulfils(s, w, k):
			amiss.Insert(place{m.name, k})
			r.violate(Converges, "%s in %s is %s, and %s wishes it %s", k, m.name, o.object, s, w.describe(k))
		case wished:
			r.Settled++
		}
	}
	return conflict
}

func (h *history) checkLastStatus(r *Report, s *source, conflict bool) {
	last, want := s.versions.at(end), v1alpha1.ReasonSynced
	switch {
	case !h.selectsAny(last):
		want = v1alpha1.ReasonNoClusters
	case conflict:
		want = v1alpha1.ReasonConflict
	}
	if !last.reported() || last.synced.Reason != want {
		r.violate(Converges, "%s should be %s at generation %d, and is %q at %d: %s", s, want, last.generation, last.synced.Reason, last.synced.ObservedGeneration, last.synced.Message)
	}
	if last.count > 0 && (len(last.picked) != last.count || len(last.purging) > 0) {
		r.violate(Converges, "%s should be in %d members, and is in %v while it purges %v", s, last.count, last.picked, last.purging)
	}
}

func (h *history) checkRemoved(r *Report, s *source, m *member, amiss sets.Set[place]) {
	owed, in := h.owed(s, m), m.storeAt(end)
	if owed == nothing {
		return
	}
	r.Removals++
	for _, k := range concerned(s, in) {
		if o := in.objects[k].at(end); o.belongsTo(s) && owed.covers(k, o.object) {
			amiss.Insert(place{m.name, k})
			r.violate(Converges, "%s is still in %s, which %s has left under a policy that deletes it", k, m.name, s)
		}
	}
}

// owed returns what must have gone from a member that a source has left. Atoll promises a removal only where it has
// had the chance to note the member, so this is the mildest policy since a status last showed that it had.
func (h *history) owed(s *source, m *member) reach {
	onDelete, onDeselect, deselected := everything, everything, false
	for _, e := range slices.Backward(s.versions) {
		v := e.value
		if !h.selectsAny(v) {
			return nothing
		}
		onDelete, onDeselect, deselected = min(onDelete, v.onDelete), min(onDeselect, v.onDeselect), deselected || !v.places(m)
		if v.deleting || v.gone || !v.places(m) || !v.reported() || !v.settled() {
			continue
		}
		if m.reports.at(e.Revision).ClusterID != m.storeAt(end).clusterID {
			return nothing
		}
		if !s.versions.at(end).gone {
			return onDeselect
		}
		if deselected {
			return min(onDelete, onDeselect)
		}
		return onDelete
	}
	return nothing
}
