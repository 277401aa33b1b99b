package removal

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// The oracle decides from the users' actions alone whether a delete is allowed. It reads no ledger, and calls neither this
// package nor package placement.
//
// A controller can't act on an edit that was undone before it saw it, and a restart loses what it has not stored. So a
// source's history consists of what its syncs observed, and a restart truncates it to the last sync whose status was
// stored. The state of the host at the moment of a delete always takes precedence.

// observation is what one sync observed.
type observation struct {
	at     time.Time
	source *version
	view
	// serving and done are the members whose lanes were delivering the source, or had finished removing it.
	serving, done [fleetSize]bool
}

// approval is a user's consent to one removal that the status showed as held.
type approval struct {
	member identity
	pvcs   bool
	// seen is the length of the history that the status was based on.
	seen int
}

// identity is one registration of one cluster.
type identity struct {
	slot int
	uid  types.UID
	id   string
}

var severityOf = map[v1alpha1.DeletionPolicy]int{retain: 0, contents: 1, all: 2}

// matches reports whether the placement selects a cluster, and whether that can be known.
func (s *observation) matches(c cluster) (matches, known bool) {
	p := s.source.Spec.Placement
	switch {
	case s.source.isPlacementInvalid():
		return false, false
	case c.uid == "" || c.duplicate:
		return false, true
	case p == nil:
		return true, true
	case p.ClusterNames != nil && !slices.Contains(p.ClusterNames, c.name),
		p.ClusterSelector != nil && p.ClusterSelector.MatchLabels["env"] != c.env:
		return false, true
	case p.Regions != nil:
		return slices.Contains(p.Regions, c.region), c.region != ""
	}
	return true, true
}

func (s *observation) matchesAny() bool {
	return slices.ContainsFunc(s.fleet[:], func(c cluster) bool {
		matches, _ := s.matches(c)
		return matches
	})
}

// onDeletion returns the severity of what the source's deletion asks for.
func (s *observation) onDeletion() int {
	if s.source.owned || s.uninstalling || !slices.Contains(s.source.Finalizers, v1alpha1.FinalizerCleanup) {
		return 0
	}
	return severityOf[s.source.Spec.DeletionPolicy]
}

// expectation is what a history implies for one member.
type expectation struct {
	// ours is true if the source was delivered to the member, which has not been retained or replaced since.
	ours bool
	// done is true if a removal has completed since the source was last delivered.
	done bool
	// left is true if the member was seen outside the placement of the deleted source.
	left bool
	wait
}

// wait is the progress of one requested removal.
type wait struct {
	severity int
	// began is the index in the history before which nothing counts for this request.
	began int
	// since is when the request last became certain and unpaused, or zero if it is not.
	since       time.Time
	delayPassed bool
	// during holds the observations in which the delay had not yet run.
	during []*observation
}

func expectationOf(history []*observation, m identity) (a expectation) {
	settled := false // whether the members that the deletion applies to are fixed
	for i, s := range history {
		c := s.fleet[m.slot]
		source := s.source
		placed, known := s.matches(c)
		deleted := source.DeletionTimestamp != nil
		if !settled && c.id != "" && (s.serving[m.slot] || placed && (deleted || !source.isSpecInvalid())) {
			a.ours = true
			a.done = false
		}
		a.done = a.done || s.done[m.slot]
		settled = settled || deleted && (!source.isPlacementInvalid() || s.onDeletion() == 0)
		a.left = a.left || settled && !placed && !source.isPlacementInvalid()

		allowed := severityOf[source.Spec.DeselectPolicy]
		if settled && !a.left {
			allowed = s.onDeletion()
		} else if deleted {
			allowed = min(allowed, s.onDeletion())
		}
		if !a.ours || allowed == 0 || c.uid != m.uid || c.id != m.id && c.id != "" || c.duplicate {
			a = expectation{}
			continue
		}
		if allowed != a.severity || placed && !settled {
			a.wait = wait{severity: allowed, began: i}
		}

		asked := settled || !placed && known && s.matchesAny() && !source.isSpecInvalid()
		if !asked || c.id == "" || c.paused || source.Spec.Paused {
			a.since = time.Time{}
			a.delayPassed = false
			continue
		}
		if a.since.IsZero() {
			a.since = s.at
		}
		if !a.delayPassed {
			a.during = append(a.during, s)
			a.delayPassed = s.at.Sub(a.since) >= delay
		}
	}
	return a
}

// isDue reports whether a removal is asked for and has not ended.
func (a expectation) isDue() bool {
	return !a.since.IsZero() && !a.done
}

func (a expectation) approved(source *version, m identity, pvcs bool) bool {
	return slices.ContainsFunc(source.approvals, func(ok approval) bool { return ok.member == m && ok.seen > a.began && (ok.pvcs || !pvcs) })
}

// isOverBudget reports whether the deletion budget was certainly exceeded.
func (s *observation) isOverBudget(limit int) bool {
	waiting := 1
	for _, other := range s.sources {
		if other == nil || other.UID == s.source.UID {
			continue
		}
		history := append(slices.Clip(other.history), &observation{at: s.at, source: other, view: s.view})
		if slices.ContainsFunc(s.members(), func(m identity) bool {
			a := expectationOf(history, m)
			return a.isDue() && !a.delayPassed && !a.approved(other, m, false)
		}) {
			waiting++
		}
	}
	return waiting > limit
}

// justify returns what allows a delete, or an error if nothing does. The history ends with the state of the host.
func justify(history []*observation, m identity, what v1alpha1.DeletionPolicy, pvcs bool, limit int) (string, error) {
	live := history[len(history)-1]
	a := expectationOf(history, m)
	switch {
	case live.source.Spec.Paused || live.fleet[m.slot].paused:
		return "", errors.New("it is paused")
	case !a.ours:
		return "", errors.New("this member was never served, or was left behind")
	case a.since.IsZero():
		return "", errors.New("it has no cause")
	case severityOf[what] > a.severity:
		return "", errors.New("that exceeds the policy")
	case pvcs && !a.approved(live.source, m, true):
		return "", errors.New("nobody approved the loss of its PVC")
	case pvcs:
		return "an approval of PVCs", nil
	case a.approved(live.source, m, false):
		return "an approval", nil
	case !a.delayPassed:
		return "", fmt.Errorf("it has waited only %s", live.at.Sub(a.since))
	case slices.ContainsFunc(a.during, func(s *observation) bool { return s != live && s.isOverBudget(limit) }):
		return "", errors.New("the deletion budget was exceeded, and nobody approved")
	}
	return "the delay", nil
}
