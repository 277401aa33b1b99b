package check

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// checkUnsent judges by RetriesWrites. A write that never arrived is followed by one that does, unless the object ends
// as wished without it, and no status vouches for it in between.
func (h *history) checkUnsent(r *Report, unsettled sets.Set[place], untrue map[place]time.Time) {
	for _, lost := range h.Unsent {
		p := place{lost.Member, lost.key()}
		retry := slices.IndexFunc(h.Writes, func(w Write) bool { return w.Member == p.member && w.key() == p.key && w.Time.After(lost.Time) })
		claimed := untrue[p]
		switch {
		case claimed.After(lost.Time) && (retry < 0 || claimed.Before(h.Writes[retry].Time)):
			r.violate(RetriesWrites, "the %s of %s at %s never reached %s, and was counted as done at %s", lost.Verb, p.key, clock(lost.Time), p.member, clock(claimed))
		case retry >= 0:
			r.Retried++
		case unsettled.Has(p):
			r.violate(RetriesWrites, "the %s of %s at %s never reached %s, and was not tried again", lost.Verb, p.key, clock(lost.Time), p.member)
		default:
			r.Overtaken++
		}
	}
}
