package removal

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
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
	Situation
	t       *testing.T
	now     time.Time
	crowded bool
	// last is the latest decision, which the source's status has too.
	last Decision
	// holds are the names that holds have had, in order.
	holds []string
}

func newScene(t *testing.T) *scene {
	return &scene{t: t, now: start, Situation: Situation{
		Source: &v1alpha1.FederatedNamespace{
			ObjectMeta: metav1.ObjectMeta{Name: "team", UID: "team-1", Finalizers: []string{v1alpha1.FinalizerCleanup}},
			Spec:       v1alpha1.FederatedNamespaceSpec{DeletionPolicy: all, DeselectPolicy: all},
		},
		Members: []Member{newMember("b", "us"), newMember("a", "eu")},
		Rule:    &placement.Rule{},
	}}
}

func newMember(name, region string) Member {
	return Member{Candidate: placement.Candidate{Name: name, Region: region}, UID: types.UID("uid-" + name), ClusterID: "id-" + name}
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
	brake := Brake{Delay: delay, Crowded: func() bool { return s.crowded }}
	last, source, members := s.last.Ledger.DeepCopy(), s.Source.DeepCopy(), slices.Clone(s.Members)
	d := Decide(s.last.Ledger, s.Situation, brake, s.now)
	Waits(s.Situation)
	if was, is := []any{last, source, members}, []any{&s.last.Ledger, s.Source, s.Members}; !reflect.DeepEqual(was, is) {
		s.t.Fatalf("an argument changed (-before +after):\n%s", cmp.Diff(was, is))
	}

	again := Decide(d.Ledger, s.Situation, brake, s.now)
	// A released removal that is stopped takes one step to Pending, and in a crowd another to Held.
	if s.crowded && strings.Contains(describe(d.Ledger), "stopped") {
		d, again = again, Decide(again.Ledger, s.Situation, brake, s.now)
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
	s.last, s.Source.Status.Ledger = d, *d.Ledger.DeepCopy()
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
	return func(s *scene) { s.Source.Spec.DeselectPolicy = p }
}

func onDeletion(p v1alpha1.DeletionPolicy) act {
	return func(s *scene) { s.Source.Spec.DeletionPolicy = p }
}

func after(d time.Duration) act {
	return func(s *scene) { s.now = s.now.Add(d) }
}

func inB(change func(*Member)) act {
	return func(s *scene) {
		change(&s.Members[slices.IndexFunc(s.Members, func(m Member) bool { return m.Name == "b" })])
	}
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
	faulty     act = func(s *scene) { s.Faulty = true }
	mended     act = func(s *scene) { s.Faulty = false }
	deleted    act = func(s *scene) { s.Source.DeletionTimestamp = new(metav1.NewTime(s.now)) }
	incidental act = func(s *scene) { s.Incidental = true }
	letGo      act = func(s *scene) { s.Source.Finalizers = []string{"example.com/other"} }
	pause      act = func(s *scene) { s.Source.Spec.Paused = true }
	resume     act = func(s *scene) { s.Source.Spec.Paused = false }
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
	claimsB   = inTurn(releasedB, laneOfB(FoundClaims))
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

func TestDeselection(t *testing.T) {
	tellAll(t, map[string]story{
		"placed members are listed by name":     {want: "a, b"},
		"a member that leaves gets a removal":   {acts: []act{only("a")}, want: bPending},
		"so does one in another region":         {acts: []act{regions("eu")}, want: bPending},
		"the removal has deselectPolicy":        {before: onDeselect(contents), acts: []act{only("a")}, want: "a, b Deselected DeleteContents Pending"},
		"deletionPolicy has no say":             {before: together(onDeletion(retain), incidental), acts: []act{only("a")}, want: bPending},
		"a member never placed gets no removal": {before: only("a"), acts: []act{wholeDelay}, want: "a"},

		"Retain lists nobody":                     {before: onDeselect(retain), acts: []act{only("a")}},
		"an unset policy is Retain":               {before: onDeselect(""), acts: []act{only("a")}},
		"an unknown policy is Retain":             {before: onDeselect("Purge"), acts: []act{only("a")}},
		"a later policy spares what was retained": {before: onDeselect(retain), acts: []act{only("a"), onDeselect(all)}, want: "a"},
		"a deletion spares what was retained":     {before: onDeselect(retain), acts: []act{only("a"), onDeselect(all), deleted}, want: aGoes},
		"one edit ends Retain and deselects a member that is served": {
			before: onDeselect(retain), acts: []act{together(onDeselect(all), only("a"), laneOfB(Serving))}, want: bPending,
		},
		"one edit ends Retain and deselects a member that is not known to be served": {
			before: onDeselect(retain), acts: []act{together(onDeselect(all), only("a"))}, want: "a",
		},
		"one edit starts Retain and deselects": {acts: []act{together(onDeselect(retain), only("a"), laneOfB(Serving)), onDeselect(all)}, want: "a"},

		"an empty match removes nothing":                {acts: []act{only("typo"), wholeDelay}, want: "a, b"},
		"a match of a duplicate alone is empty":         {acts: []act{together(duplicateB, only("b"))}, want: "a"},
		"an empty match stops a removal":                {acts: []act{releasedB, only("typo")}, want: bStopped},
		"an empty match that is put right deselects":    {acts: []act{only("typo"), only("a")}, want: bPending},
		"an unknown region removes nothing":             {before: regions("eu", "us"), acts: []act{loseRegion}, want: "a, b"},
		"an unknown region stops a removal":             {acts: []act{regions("eu"), loseRegion}, want: bStopped},
		"an unknown region is no excuse against a name": {acts: []act{loseRegion, only("a")}, want: bPending},
		"an invalid placement removes nothing":          {acts: []act{invalid}, want: "a, b"},
		"an invalid placement stops a removal":          {acts: []act{releasedB, invalid}, want: bStopped},
		"a faulty source removes nothing":               {acts: []act{together(faulty, only("a"))}, want: "a, b"},
		"a fault stops a removal":                       {acts: []act{releasedB, faulty}, want: bStopped},
		"a source that is mended deselects":             {acts: []act{together(faulty, only("a")), mended}, want: bPending},
		"a faulty source takes in no member by its placement": {
			before: only("a"), acts: []act{together(faulty, everywhere), together(mended, only("a"))}, want: "a",
		},
		"a faulty source takes in a member that it serves": {before: together(faulty, laneOfB(Serving)), want: "b"},

		"an unjoin ends a removal":                   {acts: []act{releasedB, unjoinB}, want: "a"},
		"a rejoin ends a removal":                    {acts: []act{releasedB, rejoinB}, want: "a"},
		"a rebuild ends a removal":                   {acts: []act{releasedB, rebuildB}, want: "a"},
		"a duplicate loses its removal":              {acts: []act{releasedB, duplicateB}, want: "a"},
		"a duplicate is not listed, even if served":  {before: together(duplicateB, laneOfB(Serving)), want: "a"},
		"a member without an ID is not listed":       {before: together(loseIDOfB, laneOfB(Serving)), want: "a"},
		"a lost ID stops a removal":                  {acts: []act{releasedB, loseIDOfB}, want: bStopped},
		"an ID that returns starts the wait anew":    {acts: []act{releasedB, loseIDOfB, findIDOfB}, want: bPending},
		"another ID after a lost one ends a removal": {acts: []act{releasedB, loseIDOfB, rebuildB}, want: "a"},
	})
}

func TestCancelling(t *testing.T) {
	for state, reach := range map[string]act{"pending": pendingB, "held": heldB, "released": releasedB, "held for claims": claimsB} {
		tellAll(t, map[string]story{
			"reselecting cancels when " + state:                 {acts: []act{reach, everywhere}, want: "a, b"},
			"reselecting in a faulty source does when " + state: {acts: []act{reach, together(faulty, pause, everywhere)}, want: "a, b"},
			"a second deselection waits anew after " + state:    {acts: []act{reach, everywhere, only("a")}, want: bPending},
			"Retain cancels for good when " + state:             {acts: []act{reach, onDeselect(retain), onDeselect(all)}, want: "a"},
		})
	}
}

func TestDeletion(t *testing.T) {
	bothReleased := inTurn(deleted, wholeDelay)
	for name, test := range map[string]struct {
		before            act
		acts              []act
		want              string
		sealed, finalizer bool
	}{
		"a source that would remove has a finalizer": {before: together(letGo, onDeselect(retain)), finalizer: true},
		"Retain needs none":                          {before: onDeletion(retain), want: "a, b"},
		"nor does one that a host Namespace owns":    {before: incidental, want: "a, b"},

		"every placed member gets deletionPolicy": {before: onDeselect(retain), acts: []act{deleted}, want: bothGo, sealed: true, finalizer: true},
		"DeleteContents is not exceeded": {
			before: together(only("a"), onDeletion(contents)), acts: []act{deleted}, want: "a SourceDeleted DeleteContents Pending", sealed: true, finalizer: true,
		},
		"a faulty source can go":                      {before: faulty, acts: []act{deleted}, want: bothGo, sealed: true, finalizer: true},
		"Retain removes nothing":                      {acts: []act{releasedB, onDeletion(retain), deleted}, sealed: true},
		"Retain needs no valid placement":             {acts: []act{together(invalid, onDeletion(retain), deleted)}, sealed: true},
		"Retain cancels for good":                     {acts: []act{bothReleased, onDeletion(retain), onDeletion(all)}, sealed: true},
		"going with its CRD or Namespace retains":     {acts: []act{together(incidental, deleted)}, sealed: true},
		"a CRD that goes later cancels":               {acts: []act{bothReleased, incidental}, sealed: true},
		"taking the finalizer off cancels":            {acts: []act{bothReleased, letGo}, sealed: true},
		"an invalid placement holds the deletion":     {acts: []act{together(invalid, deleted), wholeDelay}, want: "a, b", finalizer: true},
		"it does so with nobody listed too":           {before: onDeselect(retain), acts: []act{together(invalid, deleted)}, finalizer: true},
		"the deletion starts once it is valid":        {acts: []act{together(invalid, deleted), everywhere}, want: bothGo, sealed: true, finalizer: true},
		"an invalid placement after the seal is moot": {acts: []act{deleted, invalid}, want: bothGo, sealed: true, finalizer: true},

		"a sealed ledger takes no member that joins":     {acts: []act{deleted, joinC}, want: bothGo, sealed: true, finalizer: true},
		"a sealed ledger takes no member that is placed": {before: only("a"), acts: []act{deleted, together(everywhere, laneOfB(Serving))}, want: aGoes, sealed: true, finalizer: true},
		"a sealed ledger takes no member that rejoins":   {acts: []act{deleted, rejoinB}, want: aGoes, sealed: true, finalizer: true},
		"a sealed ledger takes no rebuilt member":        {acts: []act{deleted, rebuildB}, want: aGoes, sealed: true, finalizer: true},
		"a seal that is restored to a living source is void": {
			acts: []act{bothReleased, func(s *scene) { s.Source.DeletionTimestamp = nil }}, want: "a, b", finalizer: true,
		},

		"a deselected member keeps within deselectPolicy": {
			before: onDeselect(contents), acts: []act{only("a"), deleted}, want: aGoes + ", b Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"a deselected member keeps within deletionPolicy": {
			before: onDeletion(contents), acts: []act{releasedB, deleted},
			want: "a SourceDeleted DeleteContents Pending, b Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"a member that is reselected as the source goes waits anew": {
			acts: []act{releasedB, together(everywhere, deleted)}, want: bothGo, sealed: true, finalizer: true,
		},
		"a member that is seen to leave only after the seal is retained": {
			before: onDeselect(retain), acts: []act{bothReleased, only("a"), everywhere}, want: "a SourceDeleted Delete Released", sealed: true, finalizer: true,
		},
		"reselecting after the seal removes no more": {
			before: onDeselect(contents), acts: []act{only("a"), deleted, everywhere}, want: aGoes + ", b Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"with an empty match the milder policy holds": {
			before: together(only("a"), onDeselect(contents)), acts: []act{only("typo"), deleted}, want: "a Deselected DeleteContents Pending", sealed: true, finalizer: true,
		},
		"with an empty match Retain holds": {before: onDeselect(retain), acts: []act{together(only("typo"), laneOfB(Serving), deleted)}, sealed: true},

		"a member that is down holds the finalizer": {
			before: only("b"), acts: []act{bothReleased, after(24 * time.Hour)}, want: "b SourceDeleted Delete Released", sealed: true, finalizer: true,
		},
		"until it has done its removal": {before: only("b"), acts: []act{bothReleased, laneOfB(Removed)}, sealed: true},
		"or is unjoined":                {before: only("b"), acts: []act{bothReleased, unjoinB}, sealed: true},
	} {
		t.Run(name, func(t *testing.T) {
			d := story{test.before, test.acts, test.want}.tell(t).last
			if d.Ledger.Sealed != test.sealed || d.Finalizer != test.finalizer {
				t.Errorf("sealed is %t and finalizer %t, want %t and %t", d.Ledger.Sealed, d.Finalizer, test.sealed, test.finalizer)
			}
		})
	}
}

func TestBrake(t *testing.T) {
	tellAll(t, map[string]story{
		"the delay is never early":             {acts: []act{pendingB, after(delay - time.Nanosecond)}, want: bPending},
		"it is at most a second late":          {acts: []act{pendingB, wholeDelay}, want: bReleased},
		"decisions meanwhile don't prolong it": {acts: []act{pendingB, halfDelay, halfDelay}, want: bReleased},
		"a harsher policy waits anew":          {before: onDeselect(contents), acts: []act{releasedB, onDeselect(all), halfDelay}, want: bPending},
		"a milder policy waits anew":           {acts: []act{pendingB, halfDelay, onDeselect(contents), halfDelay}, want: "a, b Deselected DeleteContents Pending"},

		"a paused source stops the delay":          {acts: []act{pendingB, pause, wholeDelay}, want: bStopped},
		"a paused member stops the delay":          {acts: []act{pendingB, pauseB, wholeDelay}, want: bStopped},
		"a pause stops a deletion":                 {before: only("a"), acts: []act{deleted, pause, wholeDelay}, want: aGoes + " stopped"},
		"the delay starts anew after a pause":      {acts: []act{pendingB, halfDelay, pause, resume, halfDelay}, want: bPending},
		"and then ends":                            {acts: []act{pendingB, pauseB, resumeB, wholeDelay}, want: bReleased},
		"a pause takes a release back":             {acts: []act{releasedB, pause, resume}, want: bPending},
		"a removal that is complete is dropped":    {acts: []act{releasedB, laneOfB(Removed)}, want: "a"},
		"even in a pause":                          {acts: []act{releasedB, together(pause, laneOfB(Removed))}, want: "a"},
		"an earlier removal's end is not this one": {before: onDeselect(contents), acts: []act{releasedB, together(onDeselect(all), laneOfB(Removed))}, want: bPending},

		"a crowd holds":                        {acts: []act{crowd, pendingB}, want: bHeld},
		"a crowd holds at the last moment":     {acts: []act{pendingB, together(wholeDelay, crowd)}, want: bHeld},
		"a crowd holds in a pause":             {acts: []act{pause, pendingB, crowd}, want: bHeld},
		"a crowd leaves a released one alone":  {acts: []act{releasedB, crowd}, want: bReleased},
		"the hold outlasts the crowd":          {acts: []act{heldB, wholeDelay, wholeDelay}, want: bHeld},
		"the hold outlasts a pause and doubt":  {acts: []act{heldB, together(pause, invalid), together(resume, pendingB), wholeDelay}, want: bHeld},
		"the hold outlasts a change of policy": {acts: []act{heldB, onDeselect(contents), wholeDelay}, want: "a, b Deselected DeleteContents Held"},
		"claims hold":                          {acts: []act{claimsB, wholeDelay, wholeDelay}, want: bClaims},
		"claims don't cut a delay short":       {acts: []act{pendingB, laneOfB(FoundClaims)}, want: bPending},
		"DeleteContents ends a hold for claims": {
			acts: []act{claimsB, onDeselect(contents), wholeDelay}, want: "a, b Deselected DeleteContents Released",
		},

		"an approval releases, whatever the crowd":   {acts: []act{heldB, crowd, approve}, want: bReleased},
		"an approval of claims releases them":        {acts: []act{claimsB, approve, laneOfB(FoundClaims)}, want: bReleased + "WithClaims"},
		"an approval of a crowd is none of claims":   {acts: []act{heldB, approve, laneOfB(FoundClaims), wholeDelay}, want: bClaims},
		"an approval waits for the end of a pause":   {acts: []act{heldB, pauseB, approve}, want: bHeld},
		"and counts then":                            {acts: []act{heldB, pauseB, approve, resumeB}, want: bReleased},
		"a pause takes an approval of claims back":   {acts: []act{claimsB, approve, pause, resume, wholeDelay}, want: bReleased},
		"a guessed approval releases nothing":        {acts: []act{heldB, annotate("true")}, want: bHeld},
		"an approval left in place releases nothing": {acts: []act{heldB, approve, everywhere, heldB}, want: bHeld},
		"an approval is not for a policy set with it": {
			before: onDeselect(contents), acts: []act{heldB, together(approve, onDeselect(all))}, want: bHeld,
		},
		"an approval is not for a member held since": {
			before: joinC, acts: []act{crowd, only("a", "c"), together(approve, only("a"))}, want: bReleased + ", c Deselected Delete Held",
		},
		"an approval of a hold that has grown releases nothing": {
			before: joinC, acts: []act{crowd, only("a", "c"), only("a"), func(s *scene) { annotate(s.holds[0])(s) }}, want: bHeld + ", c Deselected Delete Held",
		},
		"an approval is not for a member that only waits": {
			before: joinC, acts: []act{crowd, only("a", "c"), together(noCrowd, only("a")), approve}, want: bReleased + ", c Deselected Delete Pending",
		},
		"an approval is not for claims found since": {
			before: joinC, acts: []act{only("a", "c"), wholeDelay, together(crowd, only("a")), together(approve, laneOfB(FoundClaims))},
			want: bClaims + ", c Deselected Delete Released",
		},
		"a hold that lost its name is not approved by no annotation": {
			acts: []act{heldB, func(s *scene) { s.last.Ledger.Hold = "" }}, want: bHeld,
		},
	})
}

func TestHoldSurvivesARestart(t *testing.T) {
	s := story{acts: []act{heldB}, want: bHeld}.tell(t)
	stored := s.Source.Status.Ledger
	s.Source.ResourceVersion = "later"
	d := Decide(stored, s.Situation, Brake{Crowded: func() bool { return false }}, s.now.Add(time.Hour))
	if diff := cmp.Diff(Decision{Ledger: stored, Finalizer: true}, d); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestHoldsHaveTheirOwnNames(t *testing.T) {
	names := map[string]bool{}
	for _, differ := range []act{nothing, after(time.Nanosecond), func(s *scene) { s.Source.UID = "team-2" }, func(s *scene) { s.Source.ResourceVersion = "2" }} {
		names[story{before: differ, acts: []act{heldB}, want: bHeld}.tell(t).last.Ledger.Hold] = true
	}
	if len(names) != 4 {
		t.Errorf("four holds have the names %v", slices.Collect(maps.Keys(names)))
	}
}

func TestWholeDecision(t *testing.T) {
	s := newScene(t)
	s.play([]act{joinC, only("a", "b"), together(after(10*time.Second), only("a")), together(rebuildB, only("a", "b")), together(after(10*time.Second), only("a"))})
	since := func(second int) *v1alpha1.Removal {
		return &v1alpha1.Removal{
			Cause: v1alpha1.RemovalCauseDeselected, Policy: all, State: v1alpha1.RemovalPending,
			Since: new(metav1.Date(2030, 1, 1, 0, 0, second, 0, time.UTC)),
		}
	}
	want := Decision{Finalizer: true, Wake: time.Date(2030, 1, 1, 0, 1, 1, 0, time.UTC), Ledger: v1alpha1.Ledger{Members: []v1alpha1.LedgerEntry{
		{Name: "a", UID: "uid-a", ClusterID: "id-a"},
		{Name: "b", UID: "uid-b", ClusterID: "id-new", Removal: since(21)},
		{Name: "c", UID: "uid-c", ClusterID: "id-c", Removal: since(1)},
	}}}
	if diff := cmp.Diff(want, s.last); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	s.play([]act{func(s *scene) { s.now = want.Wake }})
	if got, want := describe(s.last.Ledger), bPending+", c Deselected Delete Released"; got != want {
		t.Errorf("at the time to wake, the ledger is %q, want %q", got, want)
	}
}

func TestCrowdIsCountedOnlyIfNeeded(t *testing.T) {
	for name, test := range map[string]struct {
		act  act
		want int
	}{
		"without a removal": {nothing, 0},
		"when released":     {releasedB, 0},
		"when held":         {heldB, 0},
		"when two wait":     {deleted, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, asked := newScene(t), 0
			s.play([]act{nothing, test.act})
			Decide(s.last.Ledger, s.Situation, Brake{Delay: delay, Crowded: func() bool { asked++; return false }}, s.now)
			if asked != test.want {
				t.Errorf("it was counted %d times, want %d", asked, test.want)
			}
		})
	}
}

func TestLedgerFitsItsSchema(t *testing.T) {
	s := newScene(t)
	for i := range 2000 {
		s.Members = append(s.Members, newMember(fmt.Sprint("m", i), "eu"))
	}
	if got := len(Decide(v1alpha1.Ledger{}, s.Situation, Brake{}, start).Ledger.Members); got != 2000 {
		t.Errorf("it lists %d members, want 2000", got)
	}
}

func TestIsDue(t *testing.T) {
	for name, test := range map[string]struct {
		// The decision after stored is stored. The one after unstored is not.
		stored, unstored act
		want             bool
	}{
		"released and stored":                {releasedB, nothing, true},
		"released with claims and stored":    {inTurn(claimsB, approve), nothing, true},
		"not listed":                         {unjoinB, nothing, false},
		"no removal":                         {nothing, nothing, false},
		"pending":                            {pendingB, nothing, false},
		"held":                               {heldB, nothing, false},
		"held for claims":                    {claimsB, nothing, false},
		"a release that is not stored":       {pendingB, wholeDelay, false},
		"an approval that is not stored":     {claimsB, approve, false},
		"a stored release that is cancelled": {releasedB, everywhere, false},
		"a stored release that is paused":    {releasedB, pause, false},
		"a stored release of another policy": {releasedB, inTurn(onDeselect(contents), wholeDelay), false},
		"a stored release of another ID":     {releasedB, inTurn(together(rebuildB, everywhere), releasedB), false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.play([]act{nothing, test.stored})
			stored := s.Source.Status.Ledger
			s.play([]act{test.unstored})
			if got := s.last.IsDue("b", stored); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}

func TestWaits(t *testing.T) {
	for name, test := range map[string]struct {
		// The status knows of decided, and not of since.
		decided, since act
		want           bool
	}{
		"no removal":                        {nothing, nothing, false},
		"pending":                           {pendingB, nothing, true},
		"pending in a pause":                {pendingB, pause, true},
		"held":                              {heldB, nothing, true},
		"held for claims":                   {claimsB, nothing, true},
		"released":                          {releasedB, nothing, false},
		"about to be deselected":            {nothing, pendingB, true},
		"about to be deleted":               {onDeselect(retain), deleted, true},
		"about to be retained":              {pendingB, onDeselect(retain), false},
		"about to be reselected":            {heldB, everywhere, false},
		"about to be released by approval":  {heldB, approve, false},
		"approved wrongly":                  {heldB, annotate("true"), true},
		"about to wait anew for its policy": {releasedB, onDeselect(contents), true},
		"about to wait anew for a pause":    {releasedB, pause, true},
		"about to be held for claims":       {releasedB, laneOfB(FoundClaims), true},
		"complete, although paused":         {releasedB, together(pause, laneOfB(Removed)), false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.play([]act{nothing, test.decided})
			test.since(s)
			if got := Waits(s.Situation); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}

func TestMayRemove(t *testing.T) {
	for name, test := range map[string]struct {
		act  act
		want bool
	}{
		"a living source goes by deselectPolicy":  {onDeletion(retain), true},
		"and not by deletionPolicy":               {onDeselect(retain), false},
		"a deleted source goes by deletionPolicy": {together(deleted, onDeselect(retain)), true},
		"and not by deselectPolicy":               {together(deleted, onDeletion(retain)), false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			test.act(s)
			if got := s.MayRemove(); got != test.want {
				t.Errorf("got %t, want %t", got, test.want)
			}
		})
	}
}
