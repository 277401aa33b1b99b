package status

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// workloadDetail is a workload's standing in a member, with its reasons.
type workloadDetail struct {
	standing.Copy
	// Placement says why the member is picked, or why not. It is unset for a user who may not read the members.
	Placement string     `json:"placement,omitempty"`
	Overrides []override `json:"overrides,omitempty"`
	// Due is when the copy will be evicted if nothing changes.
	Due metav1.Time `json:"due,omitzero"`

	workload *standing.Workload
	// member is nil if it is not known.
	member *standing.Member
}

// explainWorkload has each member or, if those are hidden, each that the workload's status names.
func (e *explanation) explainWorkload(f standing.Fleet, w *standing.Workload, outlook plan.Outcome) {
	e.Workload, e.Remarks = new(*w), outlook.Warnings
	e.Workload.Standings = nil
	for i := range f.Members {
		e.WorkloadStandings = append(e.WorkloadStandings, newWorkloadDetail(w, w.In(f.Members[i].Name), &f.Members[i], outlook))
	}
	for _, c := range w.Standings {
		if f.Member(c.Member) == nil {
			e.WorkloadStandings = append(e.WorkloadStandings, newWorkloadDetail(w, c, nil, outlook))
		}
	}
}

// addWorkloadsOf adds those that run in a member, are leaving it or have lately left it.
func (e *explanation) addWorkloadsOf(f standing.Fleet, m *standing.Member, outlooks map[string]plan.Outcome) {
	for i := range f.Workloads {
		w := &f.Workloads[i]
		if c := w.In(m.Name); c.State != standing.NotPlaced || c.Eviction != nil {
			e.WorkloadStandings = append(e.WorkloadStandings, newWorkloadDetail(w, c, m, outlooks[w.Ref().Key()]))
		}
	}
}

func newWorkloadDetail(w *standing.Workload, c standing.Copy, m *standing.Member, outlook plan.Outcome) workloadDetail {
	d := workloadDetail{Copy: c, Placement: outlook.Why[c.Member], Due: metav1.NewTime(outlook.EvictionDue[c.Member]), workload: w, member: m}
	if c.Selected && m != nil {
		for _, o := range compileOverrides("", w.Object.Spec.Overrides) {
			if o.rule.Evaluate(m.Candidate()) == placement.Placed {
				d.Overrides = append(d.Overrides, o)
			}
		}
	}
	return d
}

// heading is the state that the detail is listed under.
func (d workloadDetail) heading() standing.State {
	switch worst := d.Worst(); {
	case d.State == standing.Standby:
		return d.State
	case worst.IsProblem():
		return worst
	}
	return cmp.Or(d.Health.Reason, d.State)
}

// foresee returns what the controller's own code makes of each workload, or nothing if that can't be known.
func (e *explanation) foresee(s standing.Snapshot, profiles []v1alpha1.NamespaceProfile) map[string]plan.Outcome {
	if len(s.Workloads) == 0 || s.FleetError != nil {
		return nil
	}
	outcomes := map[string]plan.Outcome{}
	for source, outcome := range plan.Simulate(&inspect.FromSnapshot(s, profiles).Host, nil) {
		if source.IsWorkload() {
			outcomes[source.Key()] = outcome
		}
	}
	return outcomes
}
