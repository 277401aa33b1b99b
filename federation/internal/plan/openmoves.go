package plan

import "github.com/atoll-federation/atoll/federation/apis/v1alpha1"

// OpenMoves returns, by member, the evictions and the pending moves in the source's stored status that wait for something
// that an approval can skip.
func (s Source) OpenMoves() map[string]v1alpha1.Move {
	moves := map[string]v1alpha1.Move{}
	add := func(member string, move v1alpha1.Move) {
		if move.Hold != "" {
			moves[member] = move
		}
	}
	var pending []v1alpha1.PendingMove
	switch object := s.Object.(type) {
	case *v1alpha1.FederatedNamespace:
		pending = object.Status.PendingMoves
	case *v1alpha1.FederatedWorkload:
		pending = object.Status.PendingMoves
		for _, eviction := range object.Status.Evictions {
			add(eviction.Cluster, eviction.Move)
		}
	}
	for _, move := range pending {
		add(move.Cluster, move.Move)
	}
	return moves
}
