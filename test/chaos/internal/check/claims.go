package check

import (
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// claim is a status with Synced=True, as it is written.
type claim struct {
	Moment
	source *source
	// wishes are those of the claimed generation, with each state of its profiles and origins that Atoll may have known.
	wishes []wish
	// superseded is the revision of the next generation, from which on Atoll may be writing that one.
	superseded int64
}

// checkClaims judges by TellsTheTruth, and returns when each object was last vouched for wrongly.
func (h *history) checkClaims(r *Report) map[place]time.Time {
	untrue := map[place]time.Time{}
	for _, s := range h.sources {
		var before any
		for _, e := range s.versions {
			written := !reflect.DeepEqual(before, e.value.status)
			if before = e.value.status; written && e.value.synced.Status == metav1.ConditionTrue {
				r.Claims++
				h.checkClaim(r, s, e, untrue)
			}
		}
	}
	return untrue
}

func (h *history) checkClaim(r *Report, s *source, status entry[*version], untrue map[place]time.Time) {
	generation := status.value.synced.ObservedGeneration
	c, claimed := claim{Moment: status.Moment, source: s, superseded: end}, version{}
	for _, e := range s.versions {
		if e.value.generation == generation {
			claimed = *e.value
		} else if e.value.generation > generation {
			c.superseded = min(c.superseded, e.Revision)
		}
	}
	claimed.picked = status.value.picked
	c.wishes = h.wishesAt(s, &claimed, h.hostRevisions(h.horizon(c.Time, backoff, Host), c.Time))
	if claimed.generation == 0 || len(c.wishes) == 0 || !slices.ContainsFunc(h.members, claimed.places) {
		r.violate(TellsTheTruth, "%s was Synced for generation %d at %s, which had no member, or lacked a profile", s, generation, c.Moment)
		return
	}
	for _, m := range h.members {
		if !claimed.places(m) {
			continue
		}
		in := m.storeAt(c.Revision)
		for _, k := range concerned(s, in, c.wishes...) {
			r.Claimed++
			switch holds, excused := h.holds(c, m, in, k); {
			case holds && !excused:
			case holds || h.heldBeforeRebuild(c, m, k):
				r.Excused++
			default:
				untrue[place{m.name, k}] = c.Time
				r.violate(TellsTheTruth, "%s was Synced for generation %d at %s, when %s in %s was %s and wished %s",
					s, generation, c.Moment, k, m.name, in.objects[k].at(c.Revision).object, c.wishes[len(c.wishes)-1].describe(k))
			}
		}
	}
}

// wishesAt returns what a version wishes at some revisions, once for each state of its profiles and origins.
func (h *history) wishesAt(s *source, v *version, revisions []int64) (wishes []wish) {
	seen := -1
	for _, revision := range revisions {
		edits := 0
		for _, name := range v.profiles {
			edits += len(h.profiles[name].until(revision))
		}
		for _, c := range v.copies {
			edits += len(h.origins[key{c.Kind, c.Namespace, c.Name}].until(revision))
		}
		if edits == seen {
			continue
		}
		seen = edits
		if w := h.wishOf(s, v, revision); w != nil {
			wishes = append(wishes, w)
		}
	}
	return wishes
}

// holds reports whether an object is as claimed. It looks back past Atoll's writes for a later generation, and, as an
// excuse, past what others have done while Atoll could not have seen it. Any other write of Atoll's has the last word.
func (h *history) holds(c claim, m *member, in *store, k key) (holds, excused bool) {
	fulfils := func(o object) bool {
		return slices.ContainsFunc(c.wishes, func(w wish) bool { return o.fulfils(c.source, w, k) })
	}
	unseenSince := h.horizon(c.Time, backoff, Host, m.name)
	for _, e := range slices.Backward(in.objects[k].until(c.Revision)) {
		switch {
		case fulfils(e.value.object):
			return true, excused
		case e.Revision > c.superseded:
		case e.value.foreign && e.Time.After(unseenSince) && (!e.value.bystander || !c.knewOfConflict(m, k, e.Revision)):
			excused = true
		default:
			return false, false
		}
	}
	return fulfils(object{}), excused
}

// knewOfConflict reports whether a status between a revision and the claim has named the object as someone else's.
func (c claim) knewOfConflict(m *member, k key, since int64) bool {
	names := func(v *version) bool {
		return v != nil && slices.ContainsFunc(v.problems, func(p v1alpha1.Problem) bool {
			return p.Cluster == m.name && p.Reason == v1alpha1.ReasonConflict && p.Object == k.kind+"/"+k.name
		})
	}
	return !names(c.source.versions.at(since)) &&
		slices.ContainsFunc(c.source.versions.until(c.Revision), func(e entry[*version]) bool { return e.Revision > since && names(e.value) })
}

// heldBeforeRebuild reports whether the claim holds for an earlier cluster that the host still took the member for.
func (h *history) heldBeforeRebuild(c claim, m *member, k key) bool {
	believed := m.reports.at(h.hostRevisions(c.Time.Add(-slack), c.Time)[0]).ClusterID
	first := max(0, slices.IndexFunc(m.stores, func(s *store) bool { return s.clusterID == believed }))
	return slices.ContainsFunc(m.stores[first:], func(in *store) bool {
		holds, _ := h.holds(c, m, in, k)
		return holds && in.since <= c.Revision
	})
}
