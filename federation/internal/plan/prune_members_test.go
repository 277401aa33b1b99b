package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// selectiveFleet has a baseline whose object ConfigMap/KEY is only for the members that have the label KEY. Both members start
// with all of the labels.
func selectiveFleet(t *testing.T, keys ...string) *pruningFleet {
	t.Helper()
	f := newPruningFleet()
	ids := []string{"ConfigMap/always"}
	var overrides []string
	for _, key := range keys {
		ids = append(ids, "ConfigMap/"+key)
		overrides = append(overrides, fmt.Sprintf(`{omit: true, target: {kind: ConfigMap, name: %s},
			placement: {clusterSelector: {matchExpressions: [{key: %[1]s, operator: DoesNotExist}]}}}`, key))
		f.label(0, key, true)
		f.label(1, key, true)
	}
	f.list(baseline, ids...)
	f.setOverrides(overrides...)
	f.mustSettle(t)
	return f
}

func (f *pruningFleet) label(index int, key string, isSet bool) {
	labels := bundle.With(f.members[index].Labels, key, "true")
	if !isSet {
		delete(labels, key)
	}
	f.members[index].Labels = labels
}

func (f *pruningFleet) setOverrides(overrides ...string) {
	namespace := f.update(baseline).(*v1alpha1.FederatedNamespace)
	namespace.Spec.Overrides = nil
	mergeYAML("overrides: ["+strings.ReplaceAll(strings.Join(overrides, ","), "\t", " ")+"]", &namespace.Spec)
	namespace.Generation++
}

func (f *pruningFleet) wantPolicyIn(t *testing.T, want ...bool) {
	t.Helper()
	f.mustSettle(t)
	check(t, "the members that have it", want, []bool{f.lanes[0].owners["ConfigMap/policy"] != "", f.lanes[1].owners["ConfigMap/policy"] != ""})
}

func TestRelabelledMemberWaitsForTheDelay(t *testing.T) {
	for name, restarts := range map[string]bool{"while the controller runs": false, "while it is down": true} {
		t.Run(name, func(t *testing.T) {
			f := selectiveFleet(t, "policy")
			f.label(0, "policy", false)
			if restarts {
				f.restart()
			}
			f.wantPolicyIn(t, true, true)
			check(t, "the prune's members", []string{"a"}, f.onlyPrune(t, baseline).Clusters)
			check(t, "the reason", "DeletionPending", f.synced(baseline).Reason)

			f.passDeletionDelay()
			f.wantPolicyIn(t, false, true)
			check(t, "the prunes", nil, f.source(baseline).Inventory.Prunes)
		})
	}
}

func TestRestoringALabelCancelsThePrune(t *testing.T) {
	f := selectiveFleet(t, "policy")
	f.label(0, "policy", false)
	f.mustSettle(t)
	f.label(0, "policy", true)
	f.passDeletionDelay()
	f.wantPolicyIn(t, true, true)
	check(t, "the reason", "Synced", f.synced(baseline).Reason)
}

func TestReleaseForOneMemberCoversNoOther(t *testing.T) {
	f := selectiveFleet(t, "policy")
	f.label(0, "policy", false)
	f.mustSettle(t)
	f.lanes[0].down = true
	f.passDeletionDelay()
	f.mustSettle(t)
	check(t, "the state", v1alpha1.RemovalReleased, f.onlyPrune(t, baseline).State)

	f.label(1, "policy", false)
	f.wantPolicyIn(t, true, true)
	f.lanes[0].down = false
	f.wantPolicyIn(t, false, true)
}

func TestMembersDoNotMultiplyTheCount(t *testing.T) {
	f := selectiveFleet(t, "policy", "other")
	f.config.MaxPendingDeletions = 1
	for index := range 2 {
		f.label(index, "policy", false)
		f.mustSettle(t)
	}
	check(t, "the state", v1alpha1.RemovalPending, f.onlyPrune(t, baseline).State)
}

func TestApprovalCoversOnlyTheMembersOfItsHold(t *testing.T) {
	f := selectiveFleet(t, "policy")
	f.config.MaxPendingDeletions = 0
	f.label(0, "policy", false)
	f.mustSettle(t)
	f.approve(baseline, f.onlyPrune(t, baseline).Hold)
	f.label(1, "policy", false)
	f.wantPolicyIn(t, true, true)

	f.approve(baseline, f.onlyPrune(t, baseline).Hold)
	f.wantPolicyIn(t, false, false)
}

func TestOnlyAnEditRevokesAccessAtOnce(t *testing.T) {
	const access = roleBinding + "/team"
	f := settledFleet(t, "ConfigMap/always", access)
	f.label(0, "locked", true)
	f.mustSettle(t)
	f.setOverrides("{omit: true, target: {kind: RoleBinding, name: team}, placement: {clusterSelector: {matchLabels: {locked: 'true'}}}}")
	f.mustSettle(t)
	check(t, "the objects after the edit", []string{"ConfigMap/always"}, f.lanes[0].objectsOf(baseline))

	f.label(1, "locked", true)
	f.mustSettle(t)
	check(t, "the objects after a label", []string{"ConfigMap/always", access}, f.lanes[1].objectsOf(baseline))
}

func TestRenameThatAMemberMissesWaitsForTheDelay(t *testing.T) {
	f := settledFleet(t, "ConfigMap/always", "ConfigMap/policy")
	f.list(baseline, "ConfigMap/always", "ConfigMap/renamed")
	f.setOverrides("{omit: true, target: {kind: ConfigMap, name: renamed}, placement: {clusterNames: [a]}}")
	f.wantPolicyIn(t, true, true)
	f.passDeletionDelay()
	f.wantPolicyIn(t, false, false)
}

// The annotation may be left from an edit that took the same object from the same member.
func TestNoPreapprovalCoversAChangeOfALabel(t *testing.T) {
	f := selectiveFleet(t, "policy")
	f.label(0, "policy", false)
	p := f.sync(baseline, true)
	check(t, "the preapprovals", nil, p.preapprovals())

	value := p.prunePreapproval(0, f.onlyPrune(t, baseline))
	f.update(baseline).SetAnnotations(map[string]string{v1alpha1.AnnotationPreapproveDeletion: value})
	f.wantPolicyIn(t, true, true)
}

func TestHoldsThatBeginTogetherHaveDifferentNames(t *testing.T) {
	f := selectiveFleet(t, "policy", "quota")
	f.config.MaxPendingDeletions = 0
	f.label(0, "policy", false)
	f.label(1, "policy", false)
	f.label(1, "quota", false)
	f.mustSettle(t)
	f.approve(baseline, f.source(baseline).Inventory.Prunes[0].Hold)
	f.wantPolicyIn(t, false, true)
}

// The Namespace keeps its labels only while the bundle has a prune that is not released.
func TestMissingValueKeepsTheBrakedPrunes(t *testing.T) {
	f := selectiveFleet(t, "policy")
	f.label(0, "site", true)
	f.label(1, "site", true)
	namespace := f.update(baseline).(*v1alpha1.FederatedNamespace)
	mergeYAML(`variables: true, labels: {site: "${cluster.labels.site}"}`, &namespace.Spec)
	namespace.Generation++
	f.label(0, "policy", false)
	f.mustSettle(t)

	f.label(0, "site", false)
	f.mustSettle(t)
	f.passDeletionDelay()
	f.wantPolicyIn(t, true, true)
	check(t, "the prunes", []v1alpha1.WorkPrune{{Objects: []string{"ConfigMap/policy"}}}, f.lanes[0].orders[baseline].Bundle.Prunes)
}

func TestUnrelatedEditTakesNoLabelPastTheBrake(t *testing.T) {
	const access = roleBinding + "/team"
	f := settledFleet(t, "ConfigMap/always", access)
	f.setOverrides("{omit: true, target: {kind: RoleBinding, name: team}, placement: {clusterSelector: {matchLabels: {locked: team}}}}")
	f.mustSettle(t)

	f.members[0].Labels = map[string]string{"locked": "team"}
	namespace := f.update(baseline).(*v1alpha1.FederatedNamespace)
	namespace.Spec.Labels = map[string]string{"unrelated": "true"}
	namespace.Generation++
	f.mustSettle(t)
	check(t, "the owner", baseline, f.lanes[0].owners[access])
}

// Whatever the order of relabelling, syncs, attempts and restarts, a member loses an object only a whole delay after the last
// plan in which it had the label. In the end it has exactly the objects of its labels.
func TestNoLabelDeletesWithoutTheDelay(t *testing.T) {
	keys := []string{"one", "two", "three"}
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := selectiveFleet(t, keys...)
		f.config.MaxPendingDeletions = 100
		lastDesired := map[string]time.Time{}
		sync := func(model.SourceRef) {
			f.sync(baseline, true)
			for index, member := range f.members {
				for key := range member.Labels {
					lastDesired[fmt.Sprint(index, "ConfigMap/", key)] = f.now
				}
			}
		}
		sync(baseline)
		f.onDelete = func(m *pruningMember, _ *bundle.Bundle, id string) {
			index := slices.Index(f.lanes, m)
			waited := f.now.Sub(lastDesired[fmt.Sprint(index, id)])
			if waited < f.config.DeletionDelay.Duration || f.members[index].Labels[manifest.ParseID(id).Name] != "" {
				t.Fatalf("seed %d: member %d loses %s after %s", seed, index, id, waited)
			}
		}
		for range 150 {
			index := random.IntN(2)
			switch random.IntN(12) {
			case 0, 1:
				f.label(index, keys[random.IntN(len(keys))], random.IntN(2) == 0)
			case 2:
				f.now = f.now.Add(f.config.DeletionDelay.Duration * 2 / 3)
			case 3:
				f.restart()
			case 4, 5, 6:
				f.attempt(index, baseline)
			default:
				sync(baseline)
			}
		}
		for range 3 {
			f.settleWith(sync)
			f.passDeletionDelay()
		}
		for index, member := range f.members {
			what := fmt.Sprintf("seed %d: the number of objects in %s, with the prunes %+v", seed, member.Name, f.source(baseline).Inventory.Prunes)
			check(t, what, 1+len(member.Labels), len(f.lanes[index].objectsOf(baseline)))
		}
	}
}
