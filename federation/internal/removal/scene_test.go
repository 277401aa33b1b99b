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

// start is not a whole second, as a stored time is.
var start = time.Date(2030, 1, 1, 0, 0, 0, 400e6, time.UTC)

// scene is a source whose policies are both Delete, placed in its two members: a in eu, and b in us.
type scene struct {
	Inputs
	t       *testing.T
	now     time.Time
	crowded bool
	// last is the latest decision, which the source's status has too.
	last Decision
	// holds are the names that holds have had, in order.
	holds []string
}

func newScene(t *testing.T) *scene {
	return &scene{t: t, now: start, Inputs: Inputs{
		Source: Source{
			ObjectMeta:     &metav1.ObjectMeta{Name: "team", UID: "team-1", Finalizers: []string{v1alpha1.FinalizerCleanup}},
			DeletionPolicy: all, DeselectPolicy: all,
		},
		Members: []Member{newMember("b", "us"), newMember("a", "eu")},
		Rule:    &placement.Rule{},
	}}
}

func newMember(name, region string) Member {
	return Member{Member: model.Member{Name: name, Region: region}, UID: types.UID("uid-" + name), ClusterID: "id-" + name}
}

func compile(p *v1alpha1.Placement) *placement.Rule {
	if rule, errs := placement.Compile(p, nil); len(errs) == 0 {
		return &rule
	}
	return nil
}

// decide also checks what holds for every decision.
func (s *scene) decide() {
	s.t.Helper()
	brake := Brake{Delay: delay, BudgetExceeded: func() bool { return s.crowded }}
	last, source, members := s.last.Ledger.DeepCopy(), s.Source, slices.Clone(s.Members)
	source.ObjectMeta, source.Ledger = source.DeepCopy(), *source.Ledger.DeepCopy()
	d := Decide(s.last.Ledger, s.Inputs, brake, s.now)
	IsPending(s.Inputs)
	if was, is := []any{last, source, members}, []any{&s.last.Ledger, s.Source, s.Members}; !reflect.DeepEqual(was, is) {
		s.t.Fatalf("an argument changed (-before +after):\n%s", cmp.Diff(was, is))
	}

	again := Decide(d.Ledger, s.Inputs, brake, s.now)
	// A released removal that is stopped takes one step to Pending, and in a crowd another to Held.
	if s.crowded && strings.Contains(describe(d.Ledger), "stopped") {
		d, again = again, Decide(again.Ledger, s.Inputs, brake, s.now)
	}
	if !reflect.DeepEqual(d, again) {
		s.t.Fatalf("deciding again at the same instant differs (-first +second):\n%s", cmp.Diff(d, again))
	}

	if held := strings.Contains(describe(d.Ledger), "Held"); held != (d.Ledger.Hold != "") {
		s.t.Fatalf("the ledger %q has the hold %q", describe(d.Ledger), d.Ledger.Hold)
	}
	if d.Ledger.Hold != "" && d.Ledger.Hold != last.Hold {
		s.holds = append(s.holds, d.Ledger.Hold)
	}
	s.last, s.Source.Ledger = d, *d.Ledger.DeepCopy()
	for i := range s.Members {
		s.Members[i].Lane = Nothing
	}
}

// describe words a ledger as "a, b Deselected Delete Pending".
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

// An act changes a scene.
type act func(*scene)

func (s *scene) play(acts []act) {
	s.t.Helper()
	for _, a := range acts {
		a(s)
		s.decide()
	}
}

// together does its acts with no decision between them.
func together(acts ...act) act {
	return func(s *scene) {
		for _, a := range acts {
			a(s)
		}
	}
}

// inTurn decides between its acts.
func inTurn(acts ...act) act {
	return func(s *scene) {
		s.play(acts[:len(acts)-1])
		acts[len(acts)-1](s)
	}
}

func only(names ...string) act {
	return func(s *scene) { s.Rule = compile(&v1alpha1.Placement{ClusterNames: names}) }
}

func regions(names ...string) act {
	return func(s *scene) { s.Rule = compile(&v1alpha1.Placement{Regions: names}) }
}

func onDeselect(p v1alpha1.DeletionPolicy) act {
	return func(s *scene) { s.Source.DeselectPolicy = p }
}

func onDeletion(p v1alpha1.DeletionPolicy) act {
	return func(s *scene) { s.Source.DeletionPolicy = p }
}

func after(d time.Duration) act {
	return func(s *scene) { s.now = s.now.Add(d) }
}

func inB(change func(*Member)) act {
	return func(s *scene) {
		change(&s.Members[slices.IndexFunc(s.Members, func(m Member) bool { return m.Name == "b" })])
	}
}

func standByB(standby bool) act {
	return inB(func(m *Member) { m.Standby = standby })
}

func laneOfB(state LaneState) act {
	return inB(func(m *Member) { m.Lane = state })
}

func annotate(value string) act {
	return func(s *scene) { s.Source.Annotations = map[string]string{v1alpha1.AnnotationApproveDeletion: value} }
}

var (
	nothing    act = func(*scene) {}
	everywhere act = func(s *scene) { s.Rule = &placement.Rule{} }
	invalid    act = func(s *scene) { s.Rule = nil }
	faulty     act = func(s *scene) { s.SpecInvalid = true }
	mended     act = func(s *scene) { s.SpecInvalid = false }
	deleted    act = func(s *scene) { s.Source.DeletionTimestamp = new(metav1.NewTime(s.now)) }
	incidental act = func(s *scene) { s.Incidental = true }
	letGo      act = func(s *scene) { s.Source.Finalizers = []string{"example.com/other"} }
	pause      act = func(s *scene) { s.Source.Paused = true }
	resume     act = func(s *scene) { s.Source.Paused = false }
	crowd      act = func(s *scene) { s.crowded = true }
	noCrowd    act = func(s *scene) { s.crowded = false }
	approve    act = func(s *scene) { annotate(s.last.Ledger.Hold)(s) }
	joinC      act = func(s *scene) { s.Members = append(s.Members, newMember("c", "eu")) }
	unjoinB    act = func(s *scene) {
		s.Members = slices.DeleteFunc(s.Members, func(m Member) bool { return m.Name == "b" })
	}

	rejoinB    = inB(func(m *Member) { m.UID = "uid-new" })
	rebuildB   = inB(func(m *Member) { m.ClusterID = "id-new" })
	loseIDOfB  = inB(func(m *Member) { m.ClusterID = "" })
	findIDOfB  = inB(func(m *Member) { m.ClusterID = "id-b" })
	loseRegion = inB(func(m *Member) { m.Region = "" })
	duplicateB = inB(func(m *Member) { m.Duplicate = true })
	pauseB     = inB(func(m *Member) { m.Paused = true })
	resumeB    = inB(func(m *Member) { m.Paused = false })

	wholeDelay = after(delay + time.Second)
	halfDelay  = after(delay/2 + time.Second)

	// Each of these takes a removal from b to a state.
	pendingB  = only("a")
	releasedB = inTurn(pendingB, wholeDelay)
	heldB     = inTurn(together(crowd, pendingB), noCrowd)
	claimsB   = inTurn(releasedB, laneOfB(FoundPVCs))
)

// A story's acts each end with a decision. So does before, which sets the scene.
type story struct {
	before act
	acts   []act
	want   string
}

func (st story) tell(t *testing.T) *scene {
	t.Helper()
	s := newScene(t)
	if st.before != nil {
		st.before(s)
	}
	s.decide()
	s.play(st.acts)
	if got := describe(s.last.Ledger); got != st.want {
		t.Errorf("the ledger is %q, want %q", got, st.want)
	}
	return s
}

func tellAll(t *testing.T, stories map[string]story) {
	for name, st := range stories {
		t.Run(name, func(t *testing.T) { st.tell(t) })
	}
}

const (
	bPending  = "a, b Deselected Delete Pending"
	bStopped  = bPending + " stopped"
	bReleased = "a, b Deselected Delete Released"
	bHeld     = "a, b Deselected Delete Held"
	bClaims   = "a, b Deselected Delete HeldForClaims"
	aGoes     = "a SourceDeleted Delete Pending"
	bothGo    = aGoes + ", b SourceDeleted Delete Pending"
)
