package removal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// This file is a host, its members, and a controller that uses the package as the namespace controller does.

const fleetSize, sourceCount = 3, 4

// cluster is a Cluster object. Its uid is empty while the member is not joined.
type cluster struct {
	name, id, env, region string
	uid                   types.UID
	paused, duplicate     bool
}

// version is one version of a source. It is replaced, never changed.
type version struct {
	v1alpha1.FederatedNamespace
	// owned is set if a Namespace of the host owns it.
	owned bool

	// These are the oracle's: the sightings that the status rests on, and the approvals so far.
	history   []*sighting
	approvals []approval
}

func (v *version) invalid() bool {
	p := v.Spec.Placement
	return p != nil && p.ClusterSelector != nil && len(p.ClusterSelector.MatchExpressions) > 0
}

// faulty takes every profile for missing.
func (v *version) faulty() bool {
	return v.invalid() || len(v.Spec.Profiles) > 0
}

// view is the host, or a cache of it.
type view struct {
	sources      [sourceCount]*version
	fleet        [fleetSize]cluster
	uninstalling bool
}

func (v *view) members() (members []identity) {
	for slot, c := range v.fleet {
		if c.uid != "" && c.id != "" {
			members = append(members, identity{slot, c.uid, c.id})
		}
	}
	return members
}

// server is a member as it really is.
type server struct {
	id         string
	down       bool
	namespaces [sourceCount]namespace
}

type namespace struct {
	// owner is empty if there is no namespace.
	owner           types.UID
	contents, claim bool
}

// order is what a lane holds for a source.
type order struct {
	bundle
	generation int64
	paused     bool
	state      LaneState
}

type bundle struct {
	owner types.UID
	// removes is empty for a bundle of wished objects.
	removes    v1alpha1.DeletionPolicy
	withClaims bool
}

func removalOf(source *version, r *v1alpha1.Removal) bundle {
	return bundle{source.UID, r.Policy, r.State == v1alpha1.RemovalReleasedWithClaims}
}

// record is the controller's memory of a source.
type record struct {
	uid    types.UID
	ledger v1alpha1.Ledger
	// good is the last placement of a version without a fault.
	good *placement.Rule
	// history is the oracle's.
	history []*sighting
}

type world struct {
	*rand.Rand
	t      *testing.T
	seed   uint64
	steps  []string
	tally  map[string]int
	now    time.Time
	serial int
	// limit is how many sources may wait.
	limit int

	host    view
	servers [fleetSize]server
	// holds are all the names of holds that a status has shown.
	holds      []string
	writesFail bool

	// A restart loses these.
	cache   view
	records [sourceCount]record
	lanes   [fleetSize][sourceCount]order
}

func (w *world) log(format string, args ...any) {
	w.steps = append(w.steps, fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Fatalf("%s\n%s\nto repeat: go test -run %s -seed %d", strings.Join(w.steps, "\n"), fmt.Sprintf(format, args...), w.t.Name(), w.seed)
}

func (w *world) unique(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

// update stores a new version of a source, if there is one, and lets it go if nothing holds it.
func (w *world) update(i int, change func(*version)) {
	if w.host.sources[i] == nil {
		return
	}
	v := *w.host.sources[i]
	change(&v)
	v.ResourceVersion = w.unique("")
	w.host.sources[i] = &v
	if v.DeletionTimestamp != nil && len(v.Finalizers) == 0 {
		w.host.sources[i] = nil
	}
}

func (w *world) refreshFleet() {
	for slot, c := range w.host.fleet {
		if old := w.cache.fleet[slot]; old.uid != c.uid || old.id != c.id {
			w.lanes[slot] = [sourceCount]order{}
		}
	}
	w.cache.fleet = w.host.fleet
}

func (w *world) refresh() {
	w.refreshFleet()
	w.cache = w.host
}

func (w *world) restart() {
	w.records, w.lanes, w.cache = [sourceCount]record{}, [fleetSize][sourceCount]order{}, w.host
}

func (c cluster) candidate() model.Member {
	return model.Member{Name: c.name, Labels: labelsOf[c.env], Region: c.region, Duplicate: c.duplicate}
}

var labelsOf = map[string]map[string]string{"prod": {"env": "prod"}, "test": {"env": "test"}}

func (v *view) situation(source *version, lanes [fleetSize]LaneState) Inputs {
	s := Inputs{Source: OfNamespace(&source.FederatedNamespace), Incidental: source.owned || v.uninstalling && source.DeletionTimestamp != nil}
	if s.MayRemove() {
		s.Rule = rules[source.Spec.Placement]
		for slot, c := range v.fleet {
			if c.uid != "" {
				s.Members = append(s.Members, Member{Member: c.candidate(), UID: c.uid, ClusterID: c.id, Paused: c.paused, Lane: lanes[slot]})
			}
		}
	}
	return s
}

func (w *world) crowded(i int) bool {
	waiting := 1
	for j, other := range w.cache.sources {
		if j != i && other != nil && IsPending(w.cache.situation(other, [fleetSize]LaneState{})) {
			waiting++
		}
	}
	return waiting > w.limit
}

func (w *world) sync(i int) {
	source, r := w.cache.sources[i], &w.records[i]
	if source == nil || source.UID != r.uid {
		*r = record{}
		for slot := range w.lanes {
			w.lanes[slot][i] = order{}
		}
		if source == nil {
			return
		}
		*r = record{uid: source.UID, ledger: source.Status.Ledger, history: slices.Clip(source.history)}
	}

	seen := &sighting{at: w.now, source: source, view: w.cache}
	var lanes [fleetSize]LaneState
	for slot := range lanes {
		lanes[slot] = w.lanes[slot][i].state
		seen.serving[slot], seen.done[slot] = lanes[slot] == Serving, lanes[slot] == Removed
	}
	r.history = append(r.history, seen)

	s := w.cache.situation(source, lanes)
	if source.DeletionTimestamp != nil {
		r.good, s.SpecInvalid = nil, source.invalid() && !r.ledger.Sealed
	} else if s.SpecInvalid = source.faulty(); !s.SpecInvalid {
		r.good = rules[source.Spec.Placement]
	}
	d := Decide(r.ledger, s, Brake{Delay: delay, BudgetExceeded: func() bool { return w.crowded(i) }}, w.now)
	r.ledger = d.Ledger
	w.place(i, d)
	w.store(i, d)
}

func (w *world) place(i int, d Decision) {
	source, good := w.cache.sources[i], w.records[i].good
	for slot, c := range w.cache.fleet {
		o := order{generation: source.Generation, paused: source.Spec.Paused}
		switch {
		case c.uid == "":
		case good != nil && good.Evaluate(c.candidate()) == placement.Placed:
			o.owner, o.state = source.UID, Serving
		case d.IsDue(c.name, source.Status.Ledger):
			if o.bundle = removalOf(source, d.Of(c.name)); o.bundle == w.lanes[slot][i].bundle {
				o.state = w.lanes[slot][i].state
			}
		}
		w.lanes[slot][i] = o
	}
}

// store writes the finalizer or else the status. Either needs the latest version.
func (w *world) store(i int, d Decision) {
	source, live, history := w.cache.sources[i], w.host.sources[i], w.records[i].history
	switch {
	case live == nil || live.ResourceVersion != source.ResourceVersion || w.writesFail:
	case d.Finalizer != slices.Contains(live.Finalizers, v1alpha1.FinalizerCleanup):
		if live.DeletionTimestamp != nil {
			w.checkNothingOwed(i, "its finalizer went")
			w.tally["finalizers taken off"]++
		}
		w.update(i, func(v *version) { v.setFinalizer(v1alpha1.FinalizerCleanup, d.Finalizer) })
	case live.DeletionTimestamp != nil && !d.Finalizer:
	case sameLedger(d.Ledger, live.Status.Ledger):
		same := *live
		same.history = history
		w.host.sources[i] = &same
	default:
		ledger := *d.Ledger.DeepCopy()
		for _, e := range ledger.Members {
			if e.Removal != nil && e.Removal.Since != nil {
				*e.Removal.Since = e.Removal.Since.Rfc3339Copy()
			}
		}
		if ledger.Hold != "" {
			w.holds = append(w.holds, ledger.Hold)
		}
		w.update(i, func(v *version) { v.Status.Ledger, v.history = ledger, history })
		w.log("    status of s%d: %s %s", i, describe(ledger), ledger.Hold)
	}
}

// sameLedger is a deep comparison that is fast enough for the race detector.
func sameLedger(a, b v1alpha1.Ledger) bool {
	return a.Sealed == b.Sealed && a.Hold == b.Hold && slices.EqualFunc(a.Members, b.Members, func(x, y v1alpha1.LedgerEntry) bool {
		r, s := x.Removal, y.Removal
		return x.Name == y.Name && x.UID == y.UID && x.ClusterID == y.ClusterID &&
			(r == s || r != nil && s != nil && r.Cause == s.Cause && r.Policy == s.Policy && r.State == s.State && r.Since.Equal(s.Since))
	})
}

func (v *version) setFinalizer(name string, wanted bool) {
	v.Finalizers = slices.DeleteFunc(slices.Clone(v.Finalizers), func(f string) bool { return f == name })
	if wanted {
		v.Finalizers = append(v.Finalizers, name)
	}
}

// work has a member's lane attempt its order for a source.
func (w *world) work(slot, i int) {
	o, c, server := &w.lanes[slot][i], w.cache.fleet[slot], &w.servers[slot]
	ns := &server.namespaces[i]
	switch {
	case o.owner == "" || o.paused || c.paused || c.duplicate || server.down || server.id != c.id:
	case o.removes == "":
		ns.owner, ns.contents = o.owner, true
	case ns.owner != o.owner || o.removes == contents && !ns.contents:
		o.state = Removed
	case o.removes == all && ns.claim && !o.withClaims:
		o.state = FoundPVCs
	default:
		if live := w.confirm(slot, i); live != nil {
			w.checkDelete(slot, i, live)
			if ns.contents = false; o.removes == all {
				*ns = namespace{}
			}
		}
	}
}

// confirm decides again on the live source, CRD and Cluster, and returns them if the removal is still due.
// The other members are those of the cache.
func (w *world) confirm(slot, i int) *sighting {
	o, source, c := w.lanes[slot][i], w.host.sources[i], w.host.fleet[slot]
	live := &sighting{at: w.now, source: source, view: view{fleet: w.cache.fleet, uninstalling: w.host.uninstalling}}
	target := &live.fleet[slot]
	if source == nil || source.UID != o.owner || source.Generation != o.generation || c.uid != target.uid {
		return nil
	}
	target.env, target.region, target.paused = c.env, c.region, c.paused
	stored := source.Status.Ledger
	d := Decide(stored, live.situation(source, [fleetSize]LaneState{}), Brake{BudgetExceeded: func() bool { return true }}, w.now)
	if !d.IsDue(c.name, stored) || removalOf(source, d.Of(c.name)) != o.bundle {
		w.tally["deletes called off by a live read"]++
		return nil
	}
	return live
}

func (w *world) checkDelete(slot, i int, live *sighting) {
	what, server := w.lanes[slot][i].removes, w.servers[slot]
	w.log("    %s of s%d in %s", what, i, live.fleet[slot].name)
	m := identity{slot, w.host.fleet[slot].uid, server.id}
	title, err := judge(append(slices.Clip(w.records[i].history), live), m, what, what == all && server.namespaces[i].claim, w.limit)
	if err != nil {
		w.fail("that delete was wrong: %v", err)
	}
	w.tally["deletes after "+title]++
	w.tally["deletes under "+string(what)]++
	if live.source.DeletionTimestamp != nil {
		w.tally["deletes for a deletion"]++
	} else {
		w.tally["deletes for a deselection"]++
	}
}

func (w *world) checkNothingOwed(i int, when string) {
	for _, m := range w.cache.members() {
		a := accountOf(w.records[i].history, m)
		if a.owed() || a.ours && !a.done && w.cache.sources[i].DeletionTimestamp != nil {
			w.fail("s%d has not been removed from %s, although %s", i, w.cache.fleet[m.slot].name, when)
		}
	}
}
