package removal

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

const (
	retain   = v1alpha1.DeletionPolicyRetain
	contents = v1alpha1.DeletionPolicyDeleteContents
	all      = v1alpha1.DeletionPolicyDelete

	delay = time.Minute
)

// start is not a whole second, unlike the times that a status stores.
var start = time.Date(2030, 1, 1, 0, 0, 0, 400e6, time.UTC)

// fixture is a source whose policies are both Delete. It is placed in its two members: a in eu, and b in us.
type fixture struct {
	Inputs
	t            *testing.T
	now          time.Time
	processStart time.Time
	overBudget   bool
	// lanes holds the states of the lanes by member, for the next decision only.
	lanes map[string]LaneState
	// last is the latest decision. The source's status has its ledger too.
	last Decision
	// holds lists the names that the holds have had, in order.
	holds []string
}

func newFixture(t *testing.T) *fixture {
	return &fixture{t: t, now: start, lanes: map[string]LaneState{}, Inputs: Inputs{
		Source: Source{
			ObjectMeta:     &metav1.ObjectMeta{Name: "team", UID: "team-1", Finalizers: []string{v1alpha1.FinalizerCleanup}},
			DeletionPolicy: all,
			DeselectPolicy: all,
		},
		Members: []model.Member{newMember("b", "us"), newMember("a", "eu")},
		Rule:    &placement.Rule{},
	}}
}

func newMember(name, region string) model.Member {
	return model.Member{Name: name, Region: region, UID: types.UID("uid-" + name), ClusterID: "id-" + name}
}

func (f *fixture) inputs() Inputs {
	in := f.Inputs
	for _, member := range in.Members {
		in.Lanes = append(in.Lanes, f.lanes[member.Name])
	}
	return in
}

func compile(p *v1alpha1.Placement) *placement.Rule {
	if rule, errs := placement.Compile(p, nil); len(errs) == 0 {
		return &rule
	}
	return nil
}

// decide makes and stores a decision, and checks the invariants of every decision.
func (f *fixture) decide() {
	f.t.Helper()
	brake := Brake{Delay: Delay{Length: delay, ProcessStart: f.processStart}, BudgetExceeded: func() bool { return f.overBudget }}
	last := f.last.Ledger.DeepCopy()
	members := slices.Clone(f.Members)
	source := f.Source
	source.ObjectMeta = source.DeepCopy()
	source.Ledger = *source.Ledger.DeepCopy()
	d := Decide(f.last.Ledger, f.inputs(), brake, f.now)
	IsPending(f.inputs())
	if was, is := []any{last, source, members}, []any{&f.last.Ledger, f.Source, f.Members}; !reflect.DeepEqual(was, is) {
		f.t.Fatalf("an argument changed (-before +after):\n%s", cmp.Diff(was, is))
	}

	again := Decide(d.Ledger, f.inputs(), brake, f.now)
	// A released removal that is stopped takes one step to Pending, and another to Held if the budget is exceeded.
	if f.overBudget && strings.Contains(describe(d.Ledger), "stopped") {
		d = again
		again = Decide(again.Ledger, f.inputs(), brake, f.now)
	}
	if !reflect.DeepEqual(d, again) {
		f.t.Fatalf("deciding again at the same instant differs (-first +second):\n%s", cmp.Diff(d, again))
	}

	if held := strings.Contains(describe(d.Ledger), "Held"); held != (d.Ledger.Hold != "") {
		f.t.Fatalf("the ledger %q has the hold %q", describe(d.Ledger), d.Ledger.Hold)
	}
	if d.Ledger.Hold != "" && d.Ledger.Hold != last.Hold {
		f.holds = append(f.holds, d.Ledger.Hold)
	}
	f.last = d
	f.Source.Ledger = *d.Ledger.DeepCopy()
	clear(f.lanes)
}

// describe formats a ledger as "a, b Deselected Delete Pending".
func describe(ledger v1alpha1.Ledger) string {
	var entries []string
	for _, e := range ledger.Members {
		text := e.Name
		if r := e.Removal; r != nil {
			text = fmt.Sprint(text, " ", r.Cause, " ", r.Policy, " ", r.State)
			if r.State == v1alpha1.RemovalPending && r.Since == nil {
				text += " stopped"
			}
		}
		entries = append(entries, text)
	}
	return strings.Join(entries, ", ")
}

// A change modifies a fixture.
type change func(*fixture)

// apply makes a decision after each change.
func (f *fixture) apply(changes []change) {
	f.t.Helper()
	for _, c := range changes {
		c(f)
		f.decide()
	}
}

// together combines changes, with no decision between them.
func together(changes ...change) change {
	return func(f *fixture) {
		for _, c := range changes {
			c(f)
		}
	}
}

// inTurn combines changes, with a decision between each two.
func inTurn(changes ...change) change {
	return func(f *fixture) {
		f.apply(changes[:len(changes)-1])
		changes[len(changes)-1](f)
	}
}

func only(names ...string) change {
	return func(f *fixture) { f.Rule = compile(&v1alpha1.Placement{ClusterNames: names}) }
}

func regions(names ...string) change {
	return func(f *fixture) { f.Rule = compile(&v1alpha1.Placement{Regions: names}) }
}

func onDeselect(p v1alpha1.DeletionPolicy) change {
	return func(f *fixture) { f.Source.DeselectPolicy = p }
}

func onDeletion(p v1alpha1.DeletionPolicy) change {
	return func(f *fixture) { f.Source.DeletionPolicy = p }
}

func after(d time.Duration) change {
	return func(f *fixture) { f.now = f.now.Add(d) }
}

func inB(edit func(*model.Member)) change {
	return func(f *fixture) {
		edit(&f.Members[slices.IndexFunc(f.Members, func(m model.Member) bool { return m.Name == "b" })])
	}
}

func electionOfB(election model.Election) change {
	return inB(func(m *model.Member) { m.Election = election })
}

func laneOfB(state LaneState) change {
	return func(f *fixture) { f.lanes["b"] = state }
}

func annotate(value string) change {
	return func(f *fixture) { f.Source.Annotations = map[string]string{v1alpha1.AnnotationApproveDeletion: value} }
}

var (
	nothing          change = func(*fixture) {}
	everywhere       change = func(f *fixture) { f.Rule = &placement.Rule{} }
	invalidPlacement change = func(f *fixture) { f.Rule = nil }
	invalidSpec      change = func(f *fixture) { f.SpecInvalid = true }
	validSpec        change = func(f *fixture) { f.SpecInvalid = false }
	deleted          change = func(f *fixture) { f.Source.DeletionTimestamp = new(metav1.NewTime(f.now)) }
	cascade          change = func(f *fixture) { f.Source.CascadeDeleted = true }
	removeFinalizer  change = func(f *fixture) { f.Source.Finalizers = []string{"example.com/other"} }
	pause            change = func(f *fixture) { f.Source.Paused = true }
	resume           change = func(f *fixture) { f.Source.Paused = false }
	overBudget       change = func(f *fixture) { f.overBudget = true }
	restart          change = func(f *fixture) { f.processStart = f.now }
	withinBudget     change = func(f *fixture) { f.overBudget = false }
	approve          change = func(f *fixture) { annotate(f.last.Ledger.Hold)(f) }
	joinC            change = func(f *fixture) { f.Members = append(f.Members, newMember("c", "eu")) }
	unjoinB          change = func(f *fixture) {
		f.Members = slices.DeleteFunc(f.Members, func(m model.Member) bool { return m.Name == "b" })
	}

	rejoinB    = inB(func(m *model.Member) { m.UID = "uid-new" })
	rebuildB   = inB(func(m *model.Member) { m.ClusterID = "id-new" })
	loseIDOfB  = inB(func(m *model.Member) { m.ClusterID = "" })
	findIDOfB  = inB(func(m *model.Member) { m.ClusterID = "id-b" })
	loseRegion = inB(func(m *model.Member) { m.Region = "" })
	duplicateB = inB(func(m *model.Member) { m.ReadyReason = v1alpha1.ReasonDuplicateCluster })
	pauseB     = inB(func(m *model.Member) { m.Paused = true })
	resumeB    = inB(func(m *model.Member) { m.Paused = false })

	wholeDelay = after(delay + time.Second)
	halfDelay  = after(delay/2 + time.Second)

	// Each of these brings a removal from b into one state.
	pendingB     = only("a")
	releasedB    = inTurn(pendingB, wholeDelay)
	heldB        = inTurn(together(overBudget, pendingB), withinBudget)
	heldForPVCsB = inTurn(releasedB, laneOfB(FoundPVCs))
)

// scenario is a sequence of changes, each followed by a decision. before sets up the fixture for the first decision.
type scenario struct {
	before  change
	changes []change
	want    string
}

func (s scenario) run(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	if s.before != nil {
		s.before(f)
	}
	f.decide()
	f.apply(s.changes)
	if got := describe(f.last.Ledger); got != s.want {
		t.Errorf("the ledger is %q, want %q", got, s.want)
	}
	return f
}

func runScenarios(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) { s.run(t) })
	}
}

const (
	bPending     = "a, b Deselected Delete Pending"
	bStopped     = bPending + " stopped"
	bReleased    = "a, b Deselected Delete Released"
	bHeld        = "a, b Deselected Delete Held"
	bHeldForPVCs = "a, b Deselected Delete HeldForClaims"
	aGoes        = "a SourceDeleted Delete Pending"
	bothGo       = aGoes + ", b SourceDeleted Delete Pending"
)
