package plan

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
)

// hearsay is what a Pull member's agent has reported, by the UID of the source.
type hearsay map[types.UID][]v1alpha1.WorkProblem

// readHearsay takes only a status that is about the Work as it is, and about the member's present cluster.
func readHearsay(ctx context.Context, host *cli.Host, member *v1alpha1.Cluster) (hearsay, error) {
	works, err := host.Atoll.Works(v1alpha1.MemberNamespace(member.Name)).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	h := hearsay{}
	for _, work := range works.Items {
		if work.Status.ObservedGeneration == work.Generation && work.Status.ClusterID == member.Status.ClusterID {
			h[work.Spec.SourceUID] = work.Status.Problems
		}
	}
	return h, nil
}

// correct mends an estimate, which takes the member to hold all that was wished, by what the agent says it
// doesn't: another's objects, and changes that a pause holds back. It is pure.
func (o *options) correct(p *changeSet, member string, j job, reported []v1alpha1.WorkProblem) {
	if len(reported) == 0 {
		return
	}
	var afresh []change
	if j.after.Removal == "" {
		afresh = o.describe(member, j, delivery.Estimate(nil, j.after), nil).Changes
	}
	for _, found := range reported {
		isIt := func(c change) bool { return c.Object == found.Object }
		wished, isNamespace := slices.ContainsFunc(afresh, isIt), found.Object == "Namespace/"+j.after.Namespace
		held := found.PendingAction
		// action is what becomes of the object instead of what was estimated. Empty, it stays as it is.
		var action string
		switch conflict := found.Reason == v1alpha1.ReasonConflict; {
		case wished && j.after.Adopt && found.Adoptable:
			action = actionAdopt
		case conflict && wished:
			p.Problems = append(p.Problems, problem{string(j.after.Source), member, found.Object, found.Reason, found.Message})
		case conflict:
		case found.Reason != v1alpha1.ReasonPaused:
			continue
		case held != "" && wished:
			action = held
		case held == actionCreate, held == actionAdopt, held == "" && wished:
			// It never became Atoll's, or is wished again before it went.
		case slices.ContainsFunc(p.Changes, isIt), isNamespace:
			continue
		default:
			action = actionDelete
		}

		switch {
		case isNamespace && action == "" && found.Reason == v1alpha1.ReasonPaused && wished:
			continue
		case isNamespace && action == "":
			p.Changes = nil // it blocks all that is inside it
			return
		case isNamespace && action != actionUpdate:
			p.Changes = slices.Clone(afresh) // and so nothing has been put into it
		}
		c := j.change(member, action, found.Object)
		if action == actionCreate {
			c = afresh[slices.IndexFunc(afresh, isIt)]
		}
		switch i := slices.IndexFunc(p.Changes, isIt); {
		case action == "":
			p.Changes = slices.DeleteFunc(p.Changes, isIt)
		case i < 0:
			p.Changes = append(p.Changes, c)
		case p.Changes[i].Action != action:
			p.Changes[i] = c
		}
	}
}
