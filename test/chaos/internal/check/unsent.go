package check

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// checkUnsent checks the rule RetriesWrites. A write that never arrived must be followed by one that does, unless the
// object ends in sync without it. No status may report the object as in sync in between.
func (h *history) checkUnsent(r *Report, unsettled sets.Set[memberKey], untrue map[memberKey]time.Time) {
	for _, lost := range h.Unsent {
		p := memberKey{lost.Member, lost.key()}
		retry := slices.IndexFunc(h.Writes, func(w Write) bool {
			return w.Member == p.member && w.key() == p.key && w.Time.After(lost.Time)
		})
		reported := untrue[p]
		switch {
		case reported.After(lost.Time) && (retry < 0 || reported.Before(h.Writes[retry].Time)):
			r.violate(RetriesWrites, "the %s of %s at %s never reached %s, and was counted as done at %s", lost.Verb,
				p.key, clock(lost.Time), p.member, clock(reported))
		case retry >= 0:
			r.Retried++
		case unsettled.Has(p):
			r.violate(RetriesWrites, "the %s of %s at %s never reached %s, and was not tried again", lost.Verb, p.key,
				clock(lost.Time), p.member)
		default:
			r.Overtaken++
		}
	}
}
