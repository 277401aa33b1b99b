package removal

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// The oracle judges by what users did. It reads no ledger, and calls neither this package nor placement.
//
// Nobody can act on an edit that was undone before they saw it, or remember across a restart what they
// could not store. So a source's history is what its syncs were shown, and a restart cuts it back to the last
// one whose status was stored. The state of the host at the moment of a delete is always the last word.

// sighting is what one sync was shown.
type sighting struct {
	at     time.Time
	source *version
	view
	// serving and done are the members whose lanes were delivering the source, or had finished removing it.
	serving, done [fleetSize]bool
}

// approval is a user's consent to one removal that the status showed as held.
type approval struct {
	member identity
	claims bool
	// seen is the length of the history that the status rested on.
	seen int
}

// identity is one registration of one cluster.
type identity struct {
	slot int
	uid  types.UID
	id   string
}

var severity = map[v1alpha1.DeletionPolicy]int{retain: 0, contents: 1, all: 2}

// matches reports whether the placement selects a cluster, and whether that can be known.
func (s *sighting) matches(c cluster) (matches, known bool) {
	p := s.source.Spec.Placement
	switch {
	case s.source.invalid():
		return false, false
	case c.uid == "" || c.duplicate:
		return false, true
	case p == nil:
		return true, true
	case p.ClusterNames != nil && !slices.Contains(p.ClusterNames, c.name), p.ClusterSelector != nil && p.ClusterSelector.MatchLabels["env"] != c.env:
		return false, true
	case p.Regions != nil:
		return slices.Contains(p.Regions, c.region), c.region != ""
	}
	return true, true
}

func (s *sighting) matchesAny() bool {
	return slices.ContainsFunc(s.fleet[:], func(c cluster) bool {
		matches, _ := s.matches(c)
		return matches
	})
}

// onDeletion returns the severity of what the source's deletion asks for.
func (s *sighting) onDeletion() int {
	if s.source.owned || s.uninstalling || !slices.Contains(s.source.Finalizers, v1alpha1.FinalizerCleanup) {
		return 0
	}
	return severity[s.source.Spec.DeletionPolicy]
}

// account is what a history says of one member.
type account struct {
	// ours is set if the source served the member, and has not left it behind or lost it since.
	ours bool
	// done is set if a removal has ended since it was last served.
	done bool
	// left is set if the member was seen outside the placement of the deleted source.
	left bool
	wait
}

// wait is the story of one request to remove.
type wait struct {
	severity int
	// began is the index in the history before which nothing counts for this request.
	began int
	// since is when the request last became certain and unpaused, or zero if it is not.
	since time.Time
	ripe  bool
	// during holds the sightings in which the delay had not yet run.
	during []*sighting
}

func accountOf(history []*sighting, m identity) (a account) {
	settled := false // whether the reach of the deletion is
	for i, s := range history {
		c, source := s.fleet[m.slot], s.source
		placed, known := s.matches(c)
		deleted := source.DeletionTimestamp != nil
		if !settled && c.id != "" && (s.serving[m.slot] || placed && (deleted || !source.faulty())) {
			a.ours, a.done = true, false
		}
		a.done = a.done || s.done[m.slot]
		settled = settled || deleted && (!source.invalid() || s.onDeletion() == 0)
		a.left = a.left || settled && !placed && !source.invalid()

		allowed := severity[source.Spec.DeselectPolicy]
		if settled && !a.left {
			allowed = s.onDeletion()
		} else if deleted {
			allowed = min(allowed, s.onDeletion())
		}
		if !a.ours || allowed == 0 || c.uid != m.uid || c.id != m.id && c.id != "" || c.duplicate {
			a = account{}
			continue
		}
		if allowed != a.severity || placed && !settled {
			a.wait = wait{severity: allowed, began: i}
		}

		asked := settled || !placed && known && s.matchesAny() && !source.faulty()
		if !asked || c.id == "" || c.paused || source.Spec.Paused {
			a.since, a.ripe = time.Time{}, false
			continue
		}
		if a.since.IsZero() {
			a.since = s.at
		}
		if !a.ripe {
			a.during, a.ripe = append(a.during, s), s.at.Sub(a.since) >= delay
		}
	}
	return a
}

// owed reports whether a removal is asked for and has not ended.
func (a account) owed() bool {
	return !a.since.IsZero() && !a.done
}

func (a account) approved(source *version, m identity, claims bool) bool {
	return slices.ContainsFunc(source.approvals, func(ok approval) bool { return ok.member == m && ok.seen > a.began && (ok.claims || !claims) })
}

// crowded reports whether it was beyond doubt that too many sources waited.
func (s *sighting) crowded(limit int) bool {
	waiting := 1
	for _, other := range s.sources {
		if other == nil || other.UID == s.source.UID {
			continue
		}
		history := append(slices.Clip(other.history), &sighting{at: s.at, source: other, view: s.view})
		if slices.ContainsFunc(s.members(), func(m identity) bool {
			a := accountOf(history, m)
			return a.owed() && !a.ripe && !a.approved(other, m, false)
		}) {
			waiting++
		}
	}
	return waiting > limit
}

// judge returns what entitles a delete, or why nothing does. The history ends with the state of the host.
func judge(history []*sighting, m identity, what v1alpha1.DeletionPolicy, claims bool, limit int) (string, error) {
	live := history[len(history)-1]
	a := accountOf(history, m)
	switch {
	case live.source.Spec.Paused || live.fleet[m.slot].paused:
		return "", errors.New("it is paused")
	case !a.ours:
		return "", errors.New("this member was never served, or was left behind")
	case a.since.IsZero():
		return "", errors.New("no cause stands")
	case severity[what] > a.severity:
		return "", errors.New("that exceeds the policy")
	case claims && !a.approved(live.source, m, true):
		return "", errors.New("nobody approved the loss of its claim")
	case claims:
		return "an approval of claims", nil
	case a.approved(live.source, m, false):
		return "an approval", nil
	case !a.ripe:
		return "", fmt.Errorf("it has waited only %s", live.at.Sub(a.since))
	case slices.ContainsFunc(a.during, func(s *sighting) bool { return s != live && s.crowded(limit) }):
		return "", errors.New("it waited in a crowd, and nobody approved")
	}
	return "the delay", nil
}
