package check

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// An approval allows what the status said of its hold before the approval was written, and nothing that the hold covers
// later. It lasts until the status no longer has that prune, removal or move.

// action is what an approval allows.
type action int

const (
	// release lets a held deletion proceed.
	release action = iota
	deleteClaims
	skipReplacement
)

// subject is a stale object in any member, or a source's objects in one member.
type subject struct{ kind, name, member string }

func (k key) subject() subject {
	return subject{kind: k.kind, name: k.name}
}

// subjectOf parses an object in an inventory, such as Deployment.apps/web.
func subjectOf(id string) subject {
	groupKind, name, _ := strings.Cut(id, "/")
	kind, _, _ := strings.Cut(groupKind, ".")
	return subject{kind: kind, name: name}
}

type permission struct {
	action action
	subject
}

// offers returns, by hold, what an approval would allow. It also returns every subject that has an entry in the status.
func (v *version) offers() (offers map[string][]permission, open sets.Set[subject]) {
	offers, open = map[string][]permission{}, sets.New[subject]()
	offer := func(hold string, a action, s subject) {
		if hold != "" {
			offers[hold] = append(offers[hold], permission{a, s})
		}
	}
	held := map[v1alpha1.RemovalState]action{v1alpha1.RemovalHeld: release, v1alpha1.RemovalHeldForClaims: deleteClaims}
	for _, prune := range v.inventory.Prunes {
		a, isHeld := held[prune.State]
		if !isHeld {
			a = skipReplacement
		}
		for _, id := range prune.Objects {
			open.Insert(subjectOf(id))
			offer(prune.Hold, a, subjectOf(id))
		}
	}
	for _, e := range v.ledger.Members {
		if e.Removal == nil {
			continue
		}
		open.Insert(subject{member: e.Name})
		if a, isHeld := held[e.Removal.State]; isHeld {
			offer(v.ledger.Hold, a, subject{member: e.Name})
		}
	}
	waits := map[v1alpha1.MoveWait]action{v1alpha1.WaitReplacement: skipReplacement, v1alpha1.WaitClaims: deleteClaims}
	for member, move := range v.moves {
		open.Insert(subject{member: member})
		offer(move.Hold, waits[move.WaitsFor], subject{member: member})
	}
	return offers, open
}

// approvalsAfter returns what is approved in a version, given the one that it follows from.
func (v *version) approvalsAfter(previous *version) sets.Set[permission] {
	if len(previous.approved) == 0 && v.annotation == previous.annotation {
		return nil
	}
	approved := sets.New[permission]()
	_, open := v.offers()
	for p := range previous.approved {
		if open.Has(p.subject) {
			approved.Insert(p)
		}
	}
	for hold := range strings.SplitSeq(v.annotation, ",") {
		if hold == "" || slices.Contains(strings.Split(previous.annotation, ","), hold) {
			continue
		}
		for _, e := range slices.Backward(v.lineage) {
			if offers, _ := e.value.offers(); offers[hold] != nil {
				approved.Insert(offers[hold]...)
				break
			}
		}
	}
	return approved
}

// wasApproved reports whether a source with the name of s had one of some permissions, as far as Atoll could know when
// it acted in a member at t.
func (h *history) wasApproved(s *source, m *member, t time.Time, linger time.Duration, wanted ...permission) bool {
	return slices.ContainsFunc(h.hostRevisions(h.horizon(t, linger, Host, m.name), t), func(revision int64) bool {
		current := h.namesakeAt(s, revision)
		return current != nil && current.versions.at(revision).approved.HasAny(wanted...)
	})
}

// Offers has the holds in a source's status that its annotation doesn't list yet.
type Offers struct {
	// Holds end only with an approval. Waits also end once a replacement works.
	Holds, Waits []string
	HasConflict  bool
}

// OffersOf returns what can be approved on a FederatedNamespace or a FederatedWorkload.
func OffersOf(o runtime.Object) (result Offers) {
	var v version
	switch o := o.(type) {
	case *v1alpha1.FederatedNamespace:
		v = namespaceVersion(o)
	case *v1alpha1.FederatedWorkload:
		v = workloadVersion(o)
	}
	offers, _ := v.offers()
	for _, hold := range sets.List(sets.KeySet(offers).Delete(strings.Split(v.annotation, ",")...)) {
		if offers[hold][0].action == skipReplacement {
			result.Waits = append(result.Waits, hold)
		} else {
			result.Holds = append(result.Holds, hold)
		}
	}
	result.HasConflict = slices.ContainsFunc(v.problems, func(p v1alpha1.Problem) bool { return p.Reason == v1alpha1.ReasonConflict })
	return result
}
