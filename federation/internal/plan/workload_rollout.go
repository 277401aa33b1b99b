package plan

import (
	"cmp"

	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
)

// totalReplicas returns the most replicas that any revision in use divides.
func (w *workloadPlanner) totalReplicas() map[string]int32 {
	total := w.revision.TotalReplicas()
	for i := range w.instances {
		if revision := w.instances[i].revision; total != nil && revision != nil && revision != w.revision {
			total = failover.Largest(total, revision.TotalReplicas())
		}
	}
	return total
}

// advanceRollout follows the scheduling decision, so that one status has both.
func (w *workloadPlanner) advanceRollout() {
	if w.staged != nil && !w.awaitsMembers {
		w.decideRollout(w.rolloutMember)
	}
}

func (w *workloadPlanner) rolloutMember(index int) rollout.Member {
	i := &w.instances[index]
	return i.rolloutMember(w.decision.Instance(i.member.Name))
}

// nextRevision returns the revision that a member gets once the plan's status is stored.
func (w *workloadPlanner) nextRevision(member model.Member) *render.Workload {
	if w.staged == nil {
		return w.revision
	}
	revision, _ := w.renderStaged(rollout.AssignmentOf(w.rollout, member).Revision)
	return cmp.Or(revision, w.revision)
}
