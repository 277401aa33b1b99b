package plan

import (
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/util/text"
)

// moveApprovals implements failover.Approvals for one source.
type moveApprovals struct {
	Source
	now time.Time
}

func (p *Plan) moveApprovals() moveApprovals {
	return moveApprovals{Source: p.source, now: p.in.Now}
}

func (a moveApprovals) NewHold(seed string) string {
	return removal.NewHold(seed, a.Source.Source, a.now)
}

// OpenMoves returns, by member, the moves in the source's stored status that wait. An eviction counts only while an
// approval can end its wait.
func (s Source) OpenMoves() map[string]v1alpha1.Move {
	moves := map[string]v1alpha1.Move{}
	var pending []v1alpha1.PendingMove
	switch object := s.Object.(type) {
	case *v1alpha1.FederatedNamespace:
		pending = object.Status.PendingMoves
	case *v1alpha1.FederatedWorkload:
		pending = object.Status.PendingMoves
		for _, eviction := range object.Status.Evictions {
			if eviction.Hold != "" {
				moves[eviction.Cluster] = eviction.Move
			}
		}
	}
	for _, move := range pending {
		if !move.Replaced {
			moves[move.Cluster] = move.Move
		}
	}
	return moves
}

// decideMoves holds a namespace's removal from a member that it has left, until its workloads have moved out of there. The
// hold is on the namespace, so no workload's owner can keep the administrators from ending the wait.
func (n *namespacePlanner) decideMoves() {
	if n.isDeleting() {
		return
	}
	stored := failover.State{PendingMoves: n.namespace.Status.PendingMoves}
	for _, entry := range n.removals.Ledger.Members {
		if entry.Removal == nil {
			continue
		}
		workloads := n.workloadsThatNeed(entry.Name)
		if len(workloads) == 0 {
			continue
		}
		m := v1alpha1.PendingMove{Cluster: entry.Name, Reason: v1alpha1.MoveDeselected}
		last := stored.PendingMove(entry.Name)
		if last != nil {
			m = *last
		}
		message := "the namespace stays until these workloads are Healthy in another member: " + text.List(workloads)
		m.Replaced = failover.Await(&m.Move, entry.Name, v1alpha1.WaitReplacement, message, n.moveApprovals())
		if m.Replaced {
			m.Message = ""
		}
		n.pendingMoves = append(n.pendingMoves, m)
	}
}

func (n *namespacePlanner) isMoveComplete(member string) bool {
	m := failover.State{PendingMoves: n.pendingMoves}.PendingMove(member)
	return m == nil || m.Replaced
}

// workloadsThatNeed returns the names of the namespace's workloads whose instance in a member is not replaced yet.
func (n *namespacePlanner) workloadsThatNeed(member string) (names []string) {
	for _, sibling := range n.readSiblings() {
		workload, ok := sibling.Object.(*v1alpha1.FederatedWorkload)
		if ok && workload.DeletionTimestamp == nil && failover.StateOf(workload.Status).NeedsInstance(member) {
			names = append(names, workload.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (w *workloadPlanner) decideMoves() {
	if !w.isDeleting() {
		w.pendingMoves = w.decision.PendingMoves
	}
}

func (w *workloadPlanner) isMoveComplete(member string) bool {
	return w.isDeleting() || w.decision.Removable.Has(member)
}
