package steer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing/scene"
	"github.com/atoll-federation/atoll/test/expect"
)

func asking(value string) string {
	return `metadata: {annotations: {evict.atoll.dev/a: "` + value + `"}}`
}

// leavingA returns the move of a workload with clusterCount: 1, which is placed in one member.
func leavingA(placedIn, scheduled string, overlays ...string) *move {
	w := scene.Workload("team/web", scheduled, []string{placedIn + " Healthy 2/2"}, append([]string{`spec: {scheduling: {clusterCount: 1}}`}, overlays...)...)
	return newMove(&w, "a")
}

func TestHowFarAMoveHasCome(t *testing.T) {
	asked, down := asking("true"), new(scene.Member("a", "Unreachable"))
	in := func(state string) string { return scene.Eviction("a", "message: why, state: "+state) }
	forcing := func(m *move) *move { m.forces = true; return m }
	remade := leavingA("a", "Scheduled", asked)
	remade.see(leavingA("a", "Scheduled", `metadata: {uid: other}`).w)
	for name, test := range map[string]struct {
		move   *move
		member *v1alpha1.Cluster
		phase  phase
		words  string
	}{
		"not yet seen":             {leavingA("a", "Scheduled", asked), nil, underWay, "is still in a: no controller-manager has taken up the request yet"},
		"paced":                    {leavingA("a", "Progressing", asked, in("Waiting")), down, underWay, "is still in a: why"},
		"with no replacement":      {leavingA("a", "NoReplacement", asked, in("Waiting")), nil, stuck, "is still in a: why"},
		"so, for an older spec":    {leavingA("a", "NoReplacement", asked, in("Waiting"), `metadata: {generation: 2}`), nil, underWay, "is still in a: why"},
		"in every member":          {leavingA("a", "Scheduled", asked, `spec: {scheduling: {clusterCount: null}}`), nil, stuck, "is still in a: it runs in every member"},
		"paused":                   {leavingA("a", "Scheduled", asked, paused), nil, stuck, "is still in a: it is paused"},
		"invalid":                  {leavingA("a", "Invalid", asked), nil, stuck, "is still in a: Invalid: the message of Invalid"},
		"withdrawn":                {leavingA("a", "Scheduled"), nil, stuck, "is still in a: the request was withdrawn"},
		"awaiting a dead member":   {leavingA("a", "AwaitingPurge", asked, in("Waiting")), down, stuck, "is still in a: why"},
		"replacing a dead member":  {leavingA("b", "Scheduled", in("Replacing")), down, underWay, "still has its old copy in a: why"},
		"beside another, stuck":    {leavingA("b", "NoReplacement", in("Replacing")), nil, underWay, "still has its old copy in a: why"},
		"purging":                  {leavingA("b", "Scheduled", in("Purging")), new(scene.Member("a", "Healthy")), underWay, "still has its old copy in a: why"},
		"purging a dead member":    {leavingA("b", "Scheduled", in("Purging")), down, stuck, "still has its old copy in a: why"},
		"forced, but not yet":      {forcing(leavingA("b", "AwaitingPurge", in("Purging"))), nil, underWay, "still has its old copy in a: why"},
		"forced":                   {forcing(leavingA("b", "Scheduled", in("Purging, forced: true"))), down, over, "has left a by force"},
		"forced, as a drain sees":  {leavingA("b", "Scheduled", in("Purging, forced: true")), down, stuck, "still has its old copy in a: why"},
		"purged":                   {leavingA("b", "Scheduled", in("Purged")), down, over, "has left a; it is placed in b (Healthy)"},
		"purged, with no cooldown": {leavingA("b", "Scheduled"), nil, over, "has left a; it is placed in b (Healthy)"},
		"kept":                     {leavingA("b", "Scheduled", in("Kept")), nil, over, "has left a, where its old copy is kept"},
		"deselected":               {leavingA("b", "Scheduled", scene.Removal("a", "state: Pending")), nil, stuck, "still has a copy in a, which goes as its deletionPolicy says"},
		"deleted and made anew":    {remade, nil, over, "was deleted meanwhile"},
	} {
		if phase, words := test.move.judge(test.member); phase != test.phase || !strings.HasPrefix(words, test.words) {
			t.Errorf("%s: got phase %d, %q; want %d, %q", name, phase, words, test.phase, test.words)
		}
	}
}

func TestNoCommandWeakensAnothersRequest(t *testing.T) {
	purging := scene.Eviction("a", "state: Purging, purgeMode: Immediately")
	// What drain, uncordon, evict and evict --force leave in the annotation.
	for want, m := range map[string]*move{
		"drain,,true,force":       leavingA("a", "Scheduled", asking("drain")),
		"true,true,true,force":    leavingA("a", "Scheduled", asking("true")),
		"force,force,force,force": leavingA("a", "Scheduled", asking("force")),
		",,,force":                leavingA("b", "AwaitingPurge", purging),
		",,,":                     leavingA("a", "Scheduled", deleted),
	} {
		got := []string{forDrain(m), withoutDrain(m), forEvict(m)}
		m.forces = true
		expect.Equal(t, "requests", want, strings.Join(append(got, forEvict(m)), ","))
	}
}

func TestForceEndsTheWaitForADeselectedMember(t *testing.T) {
	m := leavingA("b", "AwaitingPurge", scene.Removal("a", "state: Released"))
	m.forces = true
	expect.Equal(t, "the request under Gracefully", "", forEvict(m))
	m.w.Spec.Failover = &v1alpha1.Failover{PurgeMode: v1alpha1.PurgeImmediately}
	expect.Equal(t, "the request under Immediately", v1alpha1.EvictByForce, forEvict(m))
	m.w.Annotations = map[string]string{v1alpha1.AnnotationEvictPrefix + "a": v1alpha1.EvictByForce}
	phase, _ := m.judge(nil)
	expect.Equal(t, "the phase", underWay, phase)
}

func TestArguments(t *testing.T) {
	evict := &evictor{namespace: "mine"}
	for _, test := range []struct {
		parser     arguments
		args, want string
	}{
		{sourceKinds, "a fedns/b fedwl/c/d", "[fedns/a fedns/b fedwl/c/d]"},
		{sourceKinds, "fedns a b", "[fedns/a fedns/b]"},
		{sourceKinds, "workload a", "[fedns/workload fedns/a]"},
		{sourceKinds, "fedwl a/b", "[fedwl/a/b]"},
		{sourceKinds, "fedwl a", "[]"},
		{evict, "a fedwl/b c/d fedwl/e/f", "[fedwl/mine/a fedwl/mine/b fedwl/c/d fedwl/e/f]"},
		{evict, "fedwl a", "[fedwl/mine/a]"},
		{evict, "A", "[]"},
	} {
		refs, err := test.parser.Parse(strings.Fields(test.args))
		expect.Equal(t, test.args, []any{test.want, test.want == "[]"}, []any{fmt.Sprint(refs), err != nil})
	}
}

func TestResumeAndApproveCoverWorkloads(t *testing.T) {
	web := ref.Workload.In("team", "web")
	before := scene.Of([]v1alpha1.Cluster{scene.Member("a", "Healthy"), scene.Member("b", "Healthy"), scene.Member("c", "Healthy")})
	before.Workloads = append(before.Workloads, scene.Workload("team/web", "Paused", []string{"a Healthy 1/1"}, paused,
		scene.Problem("a", "Paused", "it waits"), scene.Eviction("b", "reason: Manual, state: Replacing"), scene.Removal("c", "cause: Deselected, policy: Delete, state: Held")))
	_, others := splitPaused(standing.Assess(before))
	expect.Equal(t, "left by resume --all", []string{"fedwl/team/web"}, others)

	after := standing.Assess(withoutPauses(before, []ref.Ref{web}))
	var res result
	res.sayWhatWaited(after, web)
	expect.Equal(t, "what is said", []string{
		"fedwl/team/web resumed",
		"  team/web in b: its eviction (Manual) is Replacing",
		"  team/web in c: the member left the placement, so Atoll is to delete the workload's objects, PersistentVolumeClaims aside; that needs approval, since too many sources waited at once",
		"  changes that waited go ahead now: a",
	}, res.said)

	h := holdOf(sourceIn(after, web))
	expect.Equal(t, "losses", []string{"in c: the workload's objects, PersistentVolumeClaims aside, since the member left the placement"}, h.losses())
	expect.Equal(t, "caveats", nil, h.caveats())
}
