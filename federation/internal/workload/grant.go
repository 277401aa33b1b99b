package workload

import (
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// grant is what a FederatedNamespace allows the workloads in it.
type grant struct {
	// fault is set if there is no such FederatedNamespace. Then nothing else but the name is.
	fault  *synced.Fault
	name   string
	source *v1alpha1.FederatedNamespace
	// rule is nil if its placement is invalid.
	rule *placement.Rule
}

// grantOf takes nil for a FederatedNamespace that is missing.
func grantOf(name string, source *v1alpha1.FederatedNamespace) grant {
	if source == nil || source.DeletionTimestamp != nil {
		return grant{name: name, fault: &synced.Fault{
			Reason:  v1alpha1.ReasonMissingReference,
			Message: fmt.Sprintf("there is no fedns %s; until the fleet's administrators create it, nothing changes in the members", name),
		}}
	}
	g := grant{name: name, source: source}
	if rule, errs := placement.Compile(source.Spec.Placement, nil); len(errs) == 0 {
		g.rule = &rule
	}
	return g
}

func (g grant) allowsAdoption() bool {
	return g.source != nil && g.source.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt
}

// retains reports whether the namespace leaves everything as it is in a member that it no longer selects.
func (g grant) retains() bool {
	return g.source == nil || g.source.Spec.DeselectPolicy != v1alpha1.DeletionPolicyDelete && g.source.Spec.DeselectPolicy != v1alpha1.DeletionPolicyDeleteContents
}

// footing is how a workload's namespace stands in one member.
type footing struct {
	// outside is set if the namespace is not placed there, and unsure if that may be a slip.
	outside, unsure bool
	// fence is why the workload may not be written there. With none, pending says that the member has yet to
	// answer for the namespace, and the lane is best left as it is.
	fence   string
	pending bool
}

func (f footing) isFirm() bool {
	return f.fence == "" && !f.pending
}

// footingIn takes what the member's lane has of the namespace.
func (g grant) footingIn(t delivery.Target, bundle *delivery.Bundle, result delivery.Result) footing {
	if g.fault != nil {
		return footing{outside: true, unsure: true, fence: g.fault.Message}
	}
	served := bundle != nil && bundle.Removal == "" && bundle.SourceUID == g.source.UID
	verdict := placement.NotNamed
	if g.rule != nil {
		verdict = g.rule.Judge(lifecycle.Candidate(t))
	}
	reported := g.source.Status.ObservedGeneration == g.source.Generation
	// A namespace that is placed nowhere is invalid, lacks a profile, or has an empty match.
	broken := reported && g.source.Status.Placed == 0

	switch {
	case !served && verdict != placement.Placed:
		return footing{
			outside: true, unsure: !reported || broken || g.rule == nil || g.source.Spec.Paused || verdict.IsUnsure(lifecycle.Candidate(t)),
			fence: fmt.Sprintf("the member is not in the placement of fedns %s, so the copy there is frozen; evict it, or leave the member out of this placement", g.name),
		}
	case served && result.Settled && !slices.ContainsFunc(result.Problems, g.fences):
		return footing{}
	case !served && broken, served && result.Settled, t.Election.Elsewhere():
		return footing{fence: fmt.Sprintf("fedns %s is not in sync in the member, so nothing is written there; see kubectl describe fedns %[1]s", g.name)}
	}
	return footing{pending: true}
}

// fences reports whether a problem of the namespace keeps its workloads out. One that a workload causes doesn't,
// or that workload could never let the object go.
func (g grant) fences(p delivery.Problem) bool {
	return !p.IsConflictWithWorkload(g.name)
}
