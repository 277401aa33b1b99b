package plan

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// The schedules draw their objects from these. A manifest of the kind Typo makes a spec invalid.
var (
	anyObjects = []string{
		"ConfigMap/a", "ConfigMap/b", "ConfigMap/c", "ConfigMap/db1", "ConfigMap/db2", "ServiceAccount/a", "ServiceAccount/b",
	}
	baselineObjects = append([]string{roleBinding + "/a", roleBinding + "/b"}, anyObjects...)
)

const invalidObject = "Typo/x"

// permit is what the rules allow for one stale object. The checker derives it from edits and approvals alone.
type permit struct {
	// from is when a recorded change's prune passes the brake. It is zero if that takes an approval.
	from time.Time
	// added are the objects that must exist first.
	added                            []string
	revoked, approved, forced, claim bool
}

// knowledge is what the controller-manager can know about a source, in memory or from its status.
type knowledge struct {
	objects []string
	permits map[string]permit
}

func (k knowledge) clone() knowledge {
	permits := map[string]permit{}
	maps.Copy(permits, k.permits)
	return knowledge{objects: k.objects, permits: permits}
}

// hostBackup is everything that a restore brings back.
type hostBackup struct {
	sources map[model.SourceRef]Object
	stored  map[model.SourceRef]knowledge
}

// pruneSchedule takes random steps in a fleet, and checks every delete.
type pruneSchedule struct {
	*pruningFleet
	t                *testing.T
	random           *rand.Rand
	inMemory, stored map[model.SourceRef]knowledge
	backups          []hostBackup
	steps            []string
	// seen counts the kinds of delete over all schedules, to show that each rule was put to the test.
	seen map[string]int
}

func TestPrunesKeepTheirPromises(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(150) {
		s := &pruneSchedule{
			pruningFleet: newPruningFleet(), t: t, random: rand.New(rand.NewPCG(seed, 0)), seen: seen,
			inMemory: map[model.SourceRef]knowledge{}, stored: map[model.SourceRef]knowledge{},
			steps: []string{fmt.Sprint("seed ", seed)},
		}
		s.config.MaxPendingDeletions = 3
		s.onDelete = s.checkDelete
		if seed%2 == 0 {
			s.allowAdoption()
		}
		s.create(workloadOne, "ConfigMap/a")
		s.create(workloadTwo, "ConfigMap/b")
		for range 150 {
			s.step()
		}
		s.checkConvergence()
	}
	for _, kind := range []string{"by itself", "approved", "revoked", "forced", "claim"} {
		if seen[kind] == 0 {
			t.Errorf("no schedule had a delete that was %s", kind)
		}
	}
}

func pick[T any](random *rand.Rand, items []T) T {
	return items[random.IntN(len(items))]
}

func (s *pruneSchedule) log(format string, args ...any) {
	s.steps = append(s.steps, fmt.Sprintf(format, args...))
}

func (s *pruneSchedule) fail(format string, args ...any) {
	s.t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(s.steps, "\n"))
}

func (s *pruneSchedule) listed(ref model.SourceRef) []string {
	if workload, ok := s.sources[ref].(*v1alpha1.FederatedWorkload); ok {
		return render.ListedObjects(ref, workload.Spec.Manifests)
	}
	return render.ListedObjects(ref, s.sources[ref].(*v1alpha1.FederatedNamespace).Spec.Manifests)
}

func (s *pruneSchedule) step() {
	ref := pick(s.random, s.refs())
	index := s.random.IntN(len(s.lanes))
	switch n := s.random.IntN(100); {
	case n < 30:
		store := s.random.IntN(4) > 0
		s.log("sync %s, store: %t", ref, store)
		s.checkedSync(ref, store)
	case n < 52:
		s.log("attempt %s in member %d", ref, index)
		s.attempt(index, ref)
	case n < 60:
		s.settleOrFail()
	case n < 76:
		s.edit(ref)
	case n < 84:
		if prunes := s.source(ref).Inventory.Prunes; len(prunes) > 0 {
			s.approvePrune(ref, pick(s.random, prunes))
		}
	case n < 88:
		s.now = s.now.Add(time.Duration(s.random.IntN(90)) * time.Second)
		s.log("the time is %s", s.now)
	case n < 92:
		id := pick(s.random, baselineObjects)
		s.lanes[index].refused[id] = !s.lanes[index].refused[id]
		s.log("member %d refuses %v", index, s.lanes[index].refused)
	case n < 94:
		s.lanes[index].down = !s.lanes[index].down
		s.log("member %d is down: %t", index, s.lanes[index].down)
	case n < 96:
		s.restartManager()
	case n < 98:
		s.log("backup")
		s.backups = append(s.backups, hostBackup{sources: maps.Clone(s.sources), stored: maps.Clone(s.stored)})
	case n < 99 && len(s.backups) > 0:
		s.log("restore")
		backup := pick(s.random, s.backups)
		s.sources = maps.Clone(backup.sources)
		s.stored = maps.Clone(backup.stored)
		s.restartManager()
	default:
		s.log("create %s again", ref)
		s.create(ref, pick(s.random, anyObjects))
		delete(s.stored, ref)
		delete(s.inMemory, ref)
	}
}

func (s *pruneSchedule) restartManager() {
	s.log("restart")
	s.restart()
	s.inMemory = maps.Clone(s.stored)
}

func (s *pruneSchedule) edit(ref model.SourceRef) {
	pool := anyObjects
	if ref == baseline {
		pool = baselineObjects
	}
	ids := slices.DeleteFunc(s.listed(ref), func(id string) bool { return id == invalidObject })
	switch n := s.random.IntN(10); {
	case n == 0:
		ids = nil // the file was emptied
	case n == 1:
		ids = ids[:len(ids)/2] // the file was cut off
	case n == 2:
		ids = append(ids[:len(ids)/2], invalidObject)
	case n < 6 && len(ids) > 0:
		ids[s.random.IntN(len(ids))] = pick(s.random, pool)
	case n < 7 && len(ids) > 0:
		ids = ids[1:]
	default:
		ids = append(ids, pick(s.random, pool), pick(s.random, pool))
	}
	ids = sets.List(sets.New(ids...))
	s.log("%s lists %v", ref, ids)
	s.list(ref, ids...)
}

// approvePrune approves a prune as the status shows it.
func (s *pruneSchedule) approvePrune(ref model.SourceRef, prune v1alpha1.Prune) {
	if prune.Hold == "" {
		return
	}
	s.log("approve %+v of %s", prune, ref)
	s.approve(ref, prune.Hold)
	for _, known := range []map[model.SourceRef]knowledge{s.inMemory, s.stored} {
		k := known[ref].clone()
		for _, id := range prune.Objects {
			p := k.permits[id]
			switch prune.State {
			case v1alpha1.RemovalHeld:
				p.approved = true
			case v1alpha1.RemovalHeldForClaims:
				p.claim = true
			default:
				p.forced = true
			}
			k.permits[id] = p
		}
		known[ref] = k
	}
}

func (s *pruneSchedule) checkedSync(ref model.SourceRef, store bool) {
	p := s.sync(ref, store)
	if p == nil {
		return
	}
	k := s.inMemory[ref].clone()
	if p.specErr == nil {
		k.change(s.listed(ref), s.config.MaxPendingDeletions, s.now, s.config.DeletionDelay.Duration)
	} else {
		// An invalid edit can only revoke access.
		k.change(slices.DeleteFunc(slices.Clone(k.objects), func(id string) bool {
			return strings.HasPrefix(id, roleBinding) && !slices.Contains(p.inventory.Objects, id)
		}), 0, s.now, 0)
	}
	s.inMemory[ref] = k
	if store {
		s.stored[ref] = k
	}
}

// change gives a permit to each object that a change drops.
func (k *knowledge) change(objects []string, budget int, now time.Time, delay time.Duration) {
	dropped := sets.New(k.objects...).Delete(objects...)
	added := sets.New(objects...).Delete(k.objects...)
	k.objects = objects
	for id, p := range k.permits {
		p.added = slices.DeleteFunc(slices.Clone(p.added), dropped.Has)
		k.permits[id] = p
	}
	balance := map[string]int{}
	for id := range added {
		balance[manifest.ParseID(id).GroupKind.String()]++
		delete(k.permits, id)
	}
	for id := range dropped {
		balance[manifest.ParseID(id).GroupKind.String()]--
	}

	p := permit{from: now, added: sets.List(added)}
	switch shrinks := slices.Min(append(slices.Collect(maps.Values(balance)), 0)) < 0; {
	case added.Len() == 0 && -balance[roleBinding] == dropped.Len():
		p.revoked = true
	case shrinks && (dropped.Len() > budget || len(objects) == 0 && dropped.Len() > 1):
		p.from = time.Time{}
	case shrinks:
		p.from = now.Add(delay)
	}
	for id := range dropped {
		k.permits[id] = p
	}
}

// checkDelete holds the promises. Only what the host has stored can justify a delete.
func (s *pruneSchedule) checkDelete(member *pruningMember, b *bundle.Bundle, id string) {
	ref := b.Source
	p := s.stored[ref].permits[id]
	s.log("%s deletes %s with %+v", ref, id, p)
	p.added = sets.List(sets.New(p.added...).Intersection(sets.New(s.listed(ref)...)))
	unconditional := p.forced || p.revoked
	switch {
	case slices.Contains(s.listed(ref), id):
		s.fail("%s is deleted while its source lists it", id)
	case !p.approved && p.from.IsZero():
		s.fail("%s is deleted without an approval, though no recorded change allows that", id)
	case !p.approved && s.now.Before(p.from):
		s.fail("%s is deleted before the deletion delay has passed", id)
	case ownsClaims(id) && !p.claim:
		s.fail("%s owns a claim, and is deleted without an approval for that", id)
	case !unconditional && member.lacksAny(b, p.added):
		s.fail("%s is deleted before %v are applied", id, p.added)
	}
	for _, other := range s.refs() {
		if other != ref && slices.Contains(s.listed(other), id) && !slices.Contains(s.listed(other), invalidObject) &&
			(ref != baseline || !unconditional) {
			s.fail("%s is deleted while %s lists it", id, other)
		}
	}
	for kind, applies := range map[string]bool{
		"by itself": !p.approved, "approved": p.approved, "revoked": p.revoked, "forced": p.forced, "claim": p.claim,
	} {
		if applies {
			s.seen[kind]++
		}
	}
}

func (s *pruneSchedule) settleOrFail() {
	s.log("settle")
	if !s.settleWith(func(ref model.SourceRef) { s.checkedSync(ref, true) }) {
		s.fail("the fleet never becomes quiet")
	}
}

// checkConvergence ends all faults, and approves whatever is left. Every member must then have exactly what is listed.
func (s *pruneSchedule) checkConvergence() {
	desired := map[model.SourceRef][]string{
		baseline: {"ConfigMap/b", roleBinding + "/a"}, workloadOne: {"ConfigMap/db1"}, workloadTwo: {"ConfigMap/a"},
	}
	for _, ref := range s.refs() {
		s.list(ref, desired[ref]...)
	}
	for _, lane := range s.lanes {
		lane.down = false
		clear(lane.refused)
	}
	for range 8 {
		s.settleOrFail()
		s.passDeletionDelay()
		for _, ref := range s.refs() {
			for _, prune := range s.source(ref).Inventory.Prunes {
				s.approvePrune(ref, prune)
			}
		}
	}
	for _, ref := range s.refs() {
		if prunes := s.source(ref).Inventory.Prunes; len(prunes) > 0 {
			s.fail("%s still has the prunes %+v", ref, prunes)
		}
		for index, lane := range s.lanes {
			if got := lane.objectsOf(ref); !slices.Equal(got, desired[ref]) {
				s.fail("%s has %v in member %d", ref, got, index)
			}
		}
	}
}
