package describe

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// Eviction returns the state of an instance's eviction, or when one is due. It is empty if there is none.
func Eviction(d report.Detail) string {
	switch {
	case d.Eviction != nil:
		return fmt.Sprintf("%s (%s)", d.Eviction.State, d.Eviction.Reason)
	case !d.Due.IsZero():
		return "due at " + report.Timestamp(d.Due.Time)
	}
	return ""
}

// Step is one step of a failover.
type Step struct {
	Name, Meaning string
	Done, Current bool
}

// evictionStates has the states that an eviction goes through, in order.
var evictionStates = map[v1alpha1.PurgeMode][]v1alpha1.EvictionState{
	v1alpha1.PurgeGracefully:  {v1alpha1.EvictionWaiting, v1alpha1.EvictionReplacing, v1alpha1.EvictionPurging, v1alpha1.EvictionPurged},
	v1alpha1.PurgeImmediately: {v1alpha1.EvictionWaiting, v1alpha1.EvictionPurging, v1alpha1.EvictionPurged},
	v1alpha1.PurgeNever:       {v1alpha1.EvictionWaiting, v1alpha1.EvictionMarking, v1alpha1.EvictionKept},
}

var stepMeanings = map[v1alpha1.EvictionState]string{
	v1alpha1.EvictionWaiting:   "until the move can begin",
	v1alpha1.EvictionReplacing: "until the new instance is Healthy",
	v1alpha1.EvictionPurging:   "until the old pods are gone",
	v1alpha1.EvictionPurged:    "no old pod is left",
	v1alpha1.EvictionMarking:   "until the old instance is annotated",
	v1alpha1.EvictionKept:      "the old instance stays",
}

// FailoverSteps returns the steps by which an instance leaves its member. It returns nil if the instance has no eviction,
// and no timer runs for one.
func FailoverSteps(d report.Detail) []Step {
	workload, isWorkload := d.SourceView.Object.(*v1alpha1.FederatedWorkload)
	if !isWorkload {
		return nil
	}
	failover := cmp.Or(workload.Spec.Failover, &v1alpha1.Failover{})
	hasTimer := d.UnhealthySince != nil && failover.Application != nil || d.DownSince != nil && failover.Cluster != nil
	e := d.Eviction
	if !e.InProgress() && (hasTimer || !d.Due.IsZero()) {
		e = &report.EvictionView{} // any earlier eviction was that of another instance
	}
	if e == nil {
		return nil
	}
	states := evictionStates[cmp.Or(e.PurgeMode, failover.PurgeMode, v1alpha1.PurgeGracefully)]
	current := slices.Index(states, e.State)
	if current < 0 && e.State != "" {
		states, current = []v1alpha1.EvictionState{e.State}, 0 // the purge mode has changed on the way
	}

	first := Step{Name: "Failing", Meaning: "until the toleration ends", Done: current >= 0, Current: current < 0}
	if e.Reason == v1alpha1.EvictionManual {
		first = Step{Name: "Requested", Meaning: "by evict or drain", Done: true}
	}
	steps := []Step{first}
	for i, state := range states {
		steps = append(steps, Step{
			Name:    string(state),
			Meaning: stepMeanings[state],
			Done:    i < current || i == current && !e.InProgress(),
			Current: i == current && e.InProgress(),
		})
	}
	return steps
}
