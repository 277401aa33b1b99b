package check

import (
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// The causes of a delete.
const (
	dropped    = "dropped"
	deleted    = "source deleted"
	deselected = "deselected"
	evicted    = "evicted"
)

// checkDeletes checks the rule DeletesForCause, for each delete that took effect and each that was requested.
func (h *history) checkDeletes(r *Report) {
	for _, m := range h.members {
		for _, in := range m.stores {
			for _, k := range sortedKeys(in.objects) {
				var was state
				for _, now := range in.objects[k] {
					if was.lives() && !now.value.lives() && !now.value.foreign {
						if cause := h.causeBefore(now.Time, m, k, was.object); cause != "" {
							r.Deletes[cause]++
						} else {
							r.violate(DeletesForCause, "%s in %s, which was %s, was deleted at %s", k, m.name,
								was.object, now.Moment)
						}
					}
					was = now.value
				}
			}
		}
	}
	for _, w := range h.Writes {
		if w.Verb != "delete" && w.Verb != "deletecollection" {
			continue
		}
		r.DeleteRequests++
		if !h.hadCause(w) {
			r.violate(DeletesForCause, "the audit log of %s has a %s of %s %s/%s at %s", w.Member, w.Verb, w.Resource,
				w.Namespace, w.Name, clock(w.Time))
		}
	}
}

// hadCause reports whether a delete request had a cause for any object that has had the name. The audit log doesn't say
// which object was meant.
func (h *history) hadCause(w Write) bool {
	m, tried := h.member(w.Member), map[object]bool{}
	for _, in := range m.stores {
		for _, e := range in.objects[w.key()] {
			o := object{owner: e.value.owner, created: e.value.created}
			if !tried[o] && e.Time.Before(w.Time.Add(slack)) {
				// The host's changes are recorded from a watch, so their times are later than those of the audit log.
				tried[o] = true
				if h.causeBefore(w.Time, m, w.key(), o) != "" || h.causeBefore(w.Time.Add(slack), m, w.key(), o) != "" {
					return true
				}
			}
		}
	}
	return false
}

// causeBefore returns the cause of a delete at t, or "". The cause must have been true recently, and also at a live
// read of the source. A fault can excuse a delete that arrived late, but not one that was based on a stale cache.
func (h *history) causeBefore(t time.Time, m *member, k key, o object) string {
	s := h.source(o.owner)
	if s == nil {
		return ""
	}
	since := h.horizon(t, 0, Host, m.name)
	for _, read := range slices.Backward(h.Reads) {
		if !s.isReadBy(read) || read.Time.After(t) || read.Time.Before(since.Add(-backoff)) {
			continue
		}
		// The log has the time at which the request arrived, so the response may show a later state.
		if h.causeAmong(h.hostRevisions(read.Time, read.Time.Add(slack)), t, s, m, k, o) != "" {
			return h.causeAmong(h.hostRevisions(since, t), t, s, m, k, o)
		}
	}
	return ""
}

// causeAmong returns a cause for a delete at t that was true at one of some revisions, or "".
func (h *history) causeAmong(revisions []int64, t time.Time, s *source, m *member, k key, o object) string {
	for _, revision := range slices.Backward(revisions) {
		v := s.versions.at(revision)
		if v == nil || v.gone {
			continue
		}
		if cause, reach := h.removal(s, m, revision); reach.covers(k, o) && h.hasWaited(s, m, revision, t) {
			return cause
		}
		if slices.Contains(v.purging, m.name) && h.hasFailedOver(s, m, revision) {
			return evicted
		}
		if v.deleting || !v.selects(m) {
			continue
		}
		if w := h.desiredStateOf(s, v, revision); w != nil {
			if _, isDesired := w[k]; !isDesired {
				return dropped
			}
		}
	}
	return ""
}

// removal returns why a source may be removed from a member at a revision, and how much of it.
func (h *history) removal(s *source, m *member, revision int64) (string, scope) {
	versions := s.versions.until(revision)
	placedWhenDeleted, leftBehind := false, false
	for _, e := range versions {
		switch v := e.value; {
		case v.selects(m):
			placedWhenDeleted, leftBehind = placedWhenDeleted || v.deleting, false
		case v.onDeselect == nothing && v.reported() && h.selectsAny(v) && v.synced.Reason != v1alpha1.ReasonMissingReference:
			leftBehind = true
		}
	}
	switch v := versions.at(revision); {
	case placedWhenDeleted:
		return deleted, v.onDelete
	case leftBehind:
		return "", nothing
	case v.deleting:
		return deleted, min(v.onDelete, v.onDeselect)
	case !v.selects(m) && h.selectsAny(v):
		return deselected, v.onDeselect
	default:
		return "", nothing
	}
}

// hasWaited reports whether the removal at a revision had its cause a whole deletion delay before t, and no status has
// shown it as cancelled since. The ledger's times are whole seconds.
func (h *history) hasWaited(s *source, m *member, revision int64, t time.Time) bool {
	for _, e := range slices.Backward(s.versions.until(revision)) {
		if _, reach := h.removal(s, m, e.Revision); reach != nothing && t.Sub(e.Time) >= h.DeletionDelay-time.Second {
			return true
		}
		if v := e.value; !v.deleting && v.places(m) && v.reported() && v.settled() {
			return false
		}
	}
	return false
}

// hasFailedOver reports whether, between the last time that a workload was scheduled to a member and a revision, the
// member was down, and another scheduled member had the workload's Deployment.
func (h *history) hasFailedOver(s *source, m *member, revision int64) bool {
	since := s.scheduledAt(m, revision)
	if !m.wasDown(since, revision) {
		return false
	}
	for _, other := range h.members {
		if other == m || !s.versions.at(revision).places(other) {
			continue
		}
		for _, in := range other.stores {
			for k, states := range in.objects {
				if k.kind == "Deployment" && slices.ContainsFunc(states.between(since, revision), func(e entry[state]) bool {
					return e.value.belongsTo(s)
				}) {
					return true
				}
			}
		}
	}
	return false
}
