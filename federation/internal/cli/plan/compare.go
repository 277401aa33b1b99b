package plan

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/util/text"
)

// Everything in this file is pure.

// job is a bundle that a member's lane would get because of the objects, or would be free to work on.
type job struct {
	// before is nil if the lane has none of the source now.
	before, after *bundle.Bundle
	waitsFor      []string
	// neighbours are all the bundles that the lane would have for that namespace.
	neighbours []*bundle.Bundle
	// ran are the Jobs of a workload that are not created again.
	ran []v1alpha1.JobRun
}

// compare returns the jobs by member, and notes in p what needs no member to be seen.
func (p *changeSet) compare(now, next *inspect.State, objects []*given) map[string][]job {
	before := plan.Simulate(&now.Host, nil)
	after := plan.Simulate(&next.Host, before)
	p.findMidwayDeletions(now, next, objects, before, after)
	p.warnOfPolicies(now, next)
	members, neighbours := slices.Sorted(maps.Keys(next.Clusters)), bundlesByPlace(after)
	jobs, named, unknown := map[string][]job{}, sourcesAmong(objects), []string(nil)
	for _, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		was, is, source, name := before[key], after[key], string(key), namespaceOf(key)
		if is.Reason != "" && (named.Has(key) || is.Message != was.Message) {
			p.Problems = append(p.Problems, problem{Source: source, Reason: is.Reason, Message: is.Message})
			p.refused = p.refused || is.Frozen || is.Reason == v1alpha1.ReasonInvalid
		} else if was.Frozen && is.Frozen {
			unknown = append(unknown, nameOf(key))
		}
		for _, remark := range is.Warnings {
			if !slices.Contains(was.Warnings, remark) {
				p.warn("%s: %s", source, remark)
			}
		}

		for _, member := range members {
			old, intent := was.Intents[member], is.Intents[member]
			if old.ClusterID != next.Clusters[member].Status.ClusterID {
				old = plan.Intent{}
			}
			switch {
			case old.Removal != nil && intent.Removal == nil:
				p.Changes = append(p.Changes, change{Action: actionCancel, Member: member, Source: source, Namespace: name})
			case old.Bundle != nil && intent.Bundle == nil && (!key.IsWorkload() || !is.Frozen):
				p.Changes = append(p.Changes, change{Action: actionRetain, Member: member, Source: source, Namespace: name})
			}
			if intent.Bundle == nil {
				continue
			}
			j := job{before: old.Bundle, after: intent.Bundle, waitsFor: waitsOf(intent, next, member), neighbours: neighbours[place{member, name}]}
			waited := waitsOf(old, now, member)
			isNews := old.Bundle == nil || !old.Bundle.Equal(intent.Bundle) || !sets.New(j.waitsFor...).HasAll(waited...)
			if old.Bundle != nil && !is.Frozen && slices.Contains(j.waitsFor, waitNamespace) && !slices.Contains(waited, waitNamespace) {
				p.warn("%s would stay in %s, but no longer be written there, since its namespace would not be in sync there", nameOf(key), member)
			}
			if isNews && p.fits(intent.Bundle, next.Clusters[member]) {
				j.ran = jobsRun(next.Workloads[key.Key()], member)
				jobs[member] = append(jobs[member], j)
			}
		}
	}
	if len(unknown) > 0 {
		p.warn("left out, since only the controller knows the last good state of a source that is invalid or lacks a profile: %s", text.List(unknown))
	}
	return jobs
}

// place is a namespace in a member.
type place struct{ member, namespace string }

func bundlesByPlace(outlooks map[model.SourceRef]plan.Outcome) map[place][]*bundle.Bundle {
	bundles := map[place][]*bundle.Bundle{}
	for _, outlook := range outlooks {
		for member, intent := range outlook.Intents {
			if intent.Bundle != nil {
				at := place{member, intent.Bundle.Namespace}
				bundles[at] = append(bundles[at], intent.Bundle)
			}
		}
	}
	return bundles
}

func namespaceOf(source model.SourceRef) string {
	namespace, _, _ := strings.Cut(source.Key(), "/")
	return namespace
}

// nameOf spells a source for people: a namespace by its name, and a workload as an argument.
func nameOf(source model.SourceRef) string {
	if source.IsWorkload() {
		return ref.Workload.In(source.Workload()).String()
	}
	return source.Key()
}

// jobsRun returns the records of a workload's Jobs in a member, and none for no workload.
func jobsRun(w *v1alpha1.FederatedWorkload, member string) []v1alpha1.JobRun {
	if w == nil {
		return nil
	}
	state := failover.StateOf(w.Status)
	if c := state.Instance(member); c != nil {
		return c.Jobs
	}
	if e := state.Eviction(member); e != nil {
		return e.Jobs
	}
	return nil
}

// fits notes a bundle that is too large for a Pull member, which then keeps what it has.
func (p *changeSet) fits(b *bundle.Bundle, member *v1alpha1.Cluster) bool {
	if member.Spec.Mode != v1alpha1.ClusterModePull {
		return true
	}
	err := bundle.CheckWork(b)
	if err != nil {
		p.Problems = append(p.Problems, problem{string(b.Source), member.Name, "Work/" + bundle.WorkName(b.Source), v1alpha1.ReasonApplyFailed, err.Error()})
	}
	return err == nil
}

// warnOfPolicies tells of edits that delete nothing now, and let a later one delete more.
func (p *changeSet) warnOfPolicies(now, next *inspect.State) {
	armed := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(next.Namespaces)) {
		if old := now.Namespaces[name]; old != nil {
			was, is := old.Spec, next.Namespaces[name].Spec
			for field, change := range map[string][2]v1alpha1.DeletionPolicy{
				"deletionPolicy": {was.DeletionPolicy, is.DeletionPolicy}, "deselectPolicy": {was.DeselectPolicy, is.DeselectPolicy},
			} {
				if removal.DeletesMore(change[1], change[0]) {
					key := field + " would become " + string(change[1])
					armed[key] = append(armed[key], name)
				}
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(next.Workloads)) {
		if old, w := now.Workloads[key], next.Workloads[key]; old != nil && removal.DeletesMore(w.Spec.DeletionPolicy, old.Spec.DeletionPolicy) {
			change := "deletionPolicy would become " + string(w.Spec.DeletionPolicy)
			armed[change] = append(armed[change], ref.Workload.In(w.Namespace, w.Name).String())
		}
	}
	for _, change := range slices.Sorted(maps.Keys(armed)) {
		p.warn("%s, which lets more be deleted from then on: %s", change, text.List(armed[change]))
	}
}

func waitsOf(intent plan.Intent, s *inspect.State, name string) (waits []string) {
	if intent.Bundle == nil {
		return nil
	}
	// A workload's lane is also paused while the controller holds it back.
	member := s.Clusters[name]
	switch w := s.Workloads[intent.Bundle.Source.Key()]; {
	case !intent.Paused:
	case w == nil, w.Spec.Paused, member.Spec.Paused, s.Controller.Paused:
		waits = append(waits, waitPause)
	case intent.Bundle.Removal == "":
		waits = append(waits, waitNamespace)
	default:
		waits = append(waits, waitEviction)
	}
	if !ptr.Deref(member.Spec.Accepted, true) {
		waits = append(waits, waitAcceptance)
	}
	if standing.AgentOf(member).FollowsAnother() {
		waits = append(waits, waitElection)
	}
	switch r := intent.Removal; {
	case r == nil:
	case removal.IsHeld(r):
		waits = append(waits, waitApproval)
	case r.State == v1alpha1.RemovalPending:
		waits = append(waits, waitDelay)
	}
	return waits
}
