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

// This file simulates a host, its members, and a reconciler that uses this package as the one for namespaces does.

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
	// owned is true if the source is auto-federated.
	owned bool

	// Only the oracle uses these: the observations that the status is based on, and the approvals so far.
	history   []*observation
	approvals []approval
}

func (v *version) isPlacementInvalid() bool {
	p := v.Spec.Placement
	return p != nil && p.ClusterSelector != nil && len(p.ClusterSelector.MatchExpressions) > 0
}

// isSpecInvalid treats every profile as missing.
func (v *version) isSpecInvalid() bool {
	return v.isPlacementInvalid() || len(v.Spec.Profiles) > 0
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
			members = append(members, identity{slot: slot, uid: c.uid, id: c.id})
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
	owner            types.UID
	contents, hasPVC bool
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
	// removes is empty for a bundle that applies objects.
	removes  v1alpha1.DeletionPolicy
	withPVCs bool
}

func removalOf(source *version, r *v1alpha1.Removal) bundle {
	return bundle{owner: source.UID, removes: r.Policy, withPVCs: r.State == v1alpha1.RemovalReleasedWithClaims}
}

// record is the controller's memory of a source.
type record struct {
	uid    types.UID
	ledger v1alpha1.Ledger
	// lastValid is the placement of the last valid version.
	lastValid *placement.Rule
	// Only the oracle uses history.
	history []*observation
}

type simulation struct {
	*rand.Rand
	t      *testing.T
	seed   uint64
	steps  []string
	counts map[string]int
	now    time.Time
	serial int
	// limit is the deletion budget.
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

func (sim *simulation) log(format string, args ...any) {
	sim.steps = append(sim.steps, fmt.Sprintf(format, args...))
}

func (sim *simulation) fail(format string, args ...any) {
	sim.t.Fatalf("%s\n%s\nto repeat: go test -run %s -seed %d", strings.Join(sim.steps, "\n"), fmt.Sprintf(format, args...), sim.t.Name(),
		sim.seed)
}

func (sim *simulation) unique(prefix string) string {
	sim.serial++
	return fmt.Sprint(prefix, sim.serial)
}

// update stores a new version of a source, if there is one, and completes its deletion if it has no finalizer.
func (sim *simulation) update(i int, change func(*version)) {
	if sim.host.sources[i] == nil {
		return
	}
	v := *sim.host.sources[i]
	change(&v)
	v.ResourceVersion = sim.unique("")
	sim.host.sources[i] = &v
	if v.DeletionTimestamp != nil && len(v.Finalizers) == 0 {
		sim.host.sources[i] = nil
	}
}

func (sim *simulation) refreshFleet() {
	for slot, c := range sim.host.fleet {
		if old := sim.cache.fleet[slot]; old.uid != c.uid || old.id != c.id {
			sim.lanes[slot] = [sourceCount]order{}
		}
	}
	sim.cache.fleet = sim.host.fleet
}

func (sim *simulation) refresh() {
	sim.refreshFleet()
	sim.cache = sim.host
}

func (sim *simulation) restart() {
	sim.records = [sourceCount]record{}
	sim.lanes = [fleetSize][sourceCount]order{}
	sim.cache = sim.host
}

func (c cluster) member() model.Member {
	member := model.Member{Name: c.name, UID: c.uid, ClusterID: c.id, Labels: labelsOf[c.env], Region: c.region, Paused: c.paused}
	if c.duplicate {
		member.ReadyReason = v1alpha1.ReasonDuplicateCluster
	}
	return member
}

var labelsOf = map[string]map[string]string{"prod": {"env": "prod"}, "test": {"env": "test"}}

func (v *view) inputs(source *version, lanes [fleetSize]LaneState) Inputs {
	s := Inputs{Source: Source{
		ObjectMeta:     &source.ObjectMeta,
		DeletionPolicy: source.Spec.DeletionPolicy,
		DeselectPolicy: source.Spec.DeselectPolicy,
		Paused:         source.Spec.Paused,
		CascadeDeleted: source.owned || v.uninstalling && source.DeletionTimestamp != nil,
		Ledger:         source.Status.Ledger,
	}}
	if s.MayRemove() {
		s.Rule = rules[source.Spec.Placement]
		for slot, c := range v.fleet {
			if c.uid != "" {
				s.Members = append(s.Members, c.member())
				s.Lanes = append(s.Lanes, lanes[slot])
			}
		}
	}
	return s
}

func (sim *simulation) isOverBudget(i int) bool {
	waiting := 1
	for j, other := range sim.cache.sources {
		if j != i && other != nil && IsPending(sim.cache.inputs(other, [fleetSize]LaneState{})) {
			waiting++
		}
	}
	return waiting > sim.limit
}

func (sim *simulation) sync(i int) {
	source := sim.cache.sources[i]
	r := &sim.records[i]
	if source == nil || source.UID != r.uid {
		*r = record{}
		for slot := range sim.lanes {
			sim.lanes[slot][i] = order{}
		}
		if source == nil {
			return
		}
		*r = record{uid: source.UID, ledger: source.Status.Ledger, history: slices.Clip(source.history)}
	}

	seen := &observation{at: sim.now, source: source, view: sim.cache}
	var lanes [fleetSize]LaneState
	for slot := range lanes {
		lanes[slot] = sim.lanes[slot][i].state
		seen.serving[slot] = lanes[slot] == Serving
		seen.done[slot] = lanes[slot] == Removed
	}
	r.history = append(r.history, seen)

	s := sim.cache.inputs(source, lanes)
	switch {
	case source.DeletionTimestamp != nil:
		r.lastValid = nil
		s.SpecInvalid = source.isPlacementInvalid() && !r.ledger.Sealed
	case source.isSpecInvalid():
		s.SpecInvalid = true
	default:
		r.lastValid = rules[source.Spec.Placement]
	}
	brake := Brake{Delay: Delay{Length: delay}, BudgetExceeded: func() bool { return sim.isOverBudget(i) }}
	d := Decide(r.ledger, s, brake, sim.now)
	r.ledger = d.Ledger
	sim.place(i, d)
	sim.store(i, d)
}

func (sim *simulation) place(i int, d Decision) {
	source := sim.cache.sources[i]
	lastValid := sim.records[i].lastValid
	for slot, c := range sim.cache.fleet {
		o := order{generation: source.Generation, paused: source.Spec.Paused}
		joined := c.uid != ""
		switch {
		case joined && lastValid != nil && lastValid.Matches(c.member()):
			o.owner = source.UID
			o.state = Serving
		case joined && d.IsDue(c.name, source.Status.Ledger):
			o.bundle = removalOf(source, d.Of(c.name))
			if o.bundle == sim.lanes[slot][i].bundle {
				o.state = sim.lanes[slot][i].state
			}
		}
		sim.lanes[slot][i] = o
	}
}

// store writes the finalizer or else the status. Either write fails unless the cache is current.
func (sim *simulation) store(i int, d Decision) {
	source := sim.cache.sources[i]
	live := sim.host.sources[i]
	history := sim.records[i].history
	if live == nil || live.ResourceVersion != source.ResourceVersion || sim.writesFail {
		return
	}
	switch {
	case d.Finalizer != slices.Contains(live.Finalizers, v1alpha1.FinalizerCleanup):
		if live.DeletionTimestamp != nil {
			sim.checkNothingDue(i, "its finalizer was removed")
			sim.counts["finalizers removed"]++
		}
		sim.update(i, func(v *version) { v.setFinalizer(v1alpha1.FinalizerCleanup, d.Finalizer) })
	case live.DeletionTimestamp != nil && !d.Finalizer:
		return // only other finalizers keep the source
	case sameLedger(d.Ledger, live.Status.Ledger):
		same := *live
		same.history = history
		sim.host.sources[i] = &same
	default:
		ledger := *d.Ledger.DeepCopy()
		for _, e := range ledger.Members {
			if e.Removal != nil && e.Removal.Since != nil {
				*e.Removal.Since = e.Removal.Since.Rfc3339Copy()
			}
		}
		if ledger.Hold != "" {
			sim.holds = append(sim.holds, ledger.Hold)
		}
		sim.update(i, func(v *version) { v.Status.Ledger, v.history = ledger, history })
		sim.log("    status of s%d: %s %s", i, describe(ledger), ledger.Hold)
	}
}

// sameLedger is a deep comparison that is fast enough for the race detector.
func sameLedger(a, b v1alpha1.Ledger) bool {
	return a.Sealed == b.Sealed && a.Hold == b.Hold && slices.EqualFunc(a.Members, b.Members, func(x, y v1alpha1.LedgerEntry) bool {
		r := x.Removal
		s := y.Removal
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

// work makes one attempt at a lane's order for a source.
func (sim *simulation) work(slot, i int) {
	o := &sim.lanes[slot][i]
	c := sim.cache.fleet[slot]
	server := &sim.servers[slot]
	ns := &server.namespaces[i]
	if o.owner == "" || o.paused || c.paused || c.duplicate || server.down || server.id != c.id {
		return
	}
	switch {
	case o.removes == "":
		ns.owner = o.owner
		ns.contents = true
	case ns.owner != o.owner || o.removes == contents && !ns.contents:
		o.state = Removed
	case o.removes == all && ns.hasPVC && !o.withPVCs:
		o.state = FoundPVCs
	default:
		if live := sim.confirm(slot, i); live != nil {
			sim.checkDelete(slot, i, live)
			ns.contents = false
			if o.removes == all {
				*ns = namespace{}
			}
		}
	}
}

// confirm decides again on the live source, CRD and Cluster, and returns them if the removal is still due.
// The other members are those of the cache.
func (sim *simulation) confirm(slot, i int) *observation {
	o := sim.lanes[slot][i]
	source := sim.host.sources[i]
	c := sim.host.fleet[slot]
	live := &observation{at: sim.now, source: source, view: view{fleet: sim.cache.fleet, uninstalling: sim.host.uninstalling}}
	target := &live.fleet[slot]
	if source == nil || source.UID != o.owner || source.Generation != o.generation || c.uid != target.uid {
		return nil
	}
	target.env = c.env
	target.region = c.region
	target.paused = c.paused
	stored := source.Status.Ledger
	d := Decide(stored, live.inputs(source, [fleetSize]LaneState{}), Brake{BudgetExceeded: func() bool { return true }}, sim.now)
	if !d.IsDue(c.name, stored) || removalOf(source, d.Of(c.name)) != o.bundle {
		sim.counts["deletes cancelled by a live read"]++
		return nil
	}
	return live
}

func (sim *simulation) checkDelete(slot, i int, live *observation) {
	what := sim.lanes[slot][i].removes
	server := sim.servers[slot]
	sim.log("    %s of s%d in %s", what, i, live.fleet[slot].name)
	m := identity{slot: slot, uid: sim.host.fleet[slot].uid, id: server.id}
	history := append(slices.Clip(sim.records[i].history), live)
	justification, err := justify(history, m, what, what == all && server.namespaces[i].hasPVC, sim.limit)
	if err != nil {
		sim.fail("that delete was wrong: %v", err)
	}
	sim.counts["deletes after "+justification]++
	sim.counts["deletes under "+string(what)]++
	if live.source.DeletionTimestamp != nil {
		sim.counts["deletes for a deletion"]++
	} else {
		sim.counts["deletes for a deselection"]++
	}
}

func (sim *simulation) checkNothingDue(i int, when string) {
	for _, m := range sim.cache.members() {
		a := expectationOf(sim.records[i].history, m)
		if a.isDue() || a.ours && !a.done && sim.cache.sources[i].DeletionTimestamp != nil {
			sim.fail("s%d has not been removed from %s, although %s", i, sim.cache.fleet[m.slot].name, when)
		}
	}
}
