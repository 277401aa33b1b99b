package failover

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// rebalance moves each instance's divided replicas towards its share by weight. An instance grows at once. It shrinks only
// when the incoming instances are Healthy, so the sum may exceed the total meanwhile.
func (d *decider) rebalance() {
	previous := map[string]map[string]int32{}
	shrinking := sets.New[string]()
	for name, instance := range d.instances {
		previous[name] = d.previousShares(instance)
		instance.Recovered = instance.Recovered && d.Divided && d.members[name].Instance.Health == nil
		for object, share := range d.members[name].Instance.Target {
			if share < previous[name][object] {
				shrinking.Insert(object)
			}
		}
	}
	hasOpenMove := d.hasOpenMove()
	for name, instance := range d.instances {
		for object, share := range d.members[name].Instance.Target {
			if share > previous[name][object] && (shrinking.Has(object) || hasOpenMove) {
				instance.Incoming = true
			}
		}
	}

	for name, instance := range d.instances {
		if instance.Recovered {
			continue
		}
		member := d.members[name]
		target := member.Instance.Target
		kept := maps.Clone(target)
		for object, share := range target {
			kept[object] = max(share, min(previous[name][object], d.TotalReplicas[object]))
		}
		m := d.pendingMoves[name]
		if m == nil {
			m = &v1alpha1.PendingMove{Cluster: name, Reason: v1alpha1.MoveRebalanced}
			m.Message = messageAwaitsReplacement
		}
		if maps.Equal(kept, target) || d.mayShrink(m, member) {
			instance.Shares = target
			delete(d.pendingMoves, name)
		} else {
			instance.Shares = kept
			d.pendingMoves[name] = m
		}
	}
}

// previousShares returns the replicas that an instance was last given. If none are recorded, as when the status was
// lost or the replica mode has just become Divided, it estimates them from the pods that the instance has.
func (d *decider) previousShares(instance *v1alpha1.WorkloadCluster) map[string]int32 {
	target := d.members[instance.Name].Instance.Target
	replicas := instance.Replicas
	switch {
	case instance.Shares != nil:
		return instance.Shares
	case replicas < sum(target):
		return nil
	case replicas == sum(target):
		return target
	}
	estimate := map[string]int32{}
	for object := range target {
		estimate[object] = replicas
	}
	return estimate
}

func (d *decider) mayShrink(m *v1alpha1.PendingMove, member *Candidate) bool {
	successors := slices.DeleteFunc(d.incomingFor(m), d.awaitsScaleDown)
	if len(successors) == 0 || d.Policy.PurgeMode == v1alpha1.PurgeImmediately {
		return true
	}
	if !d.checkReplaced(&m.Move, member, successors) || !d.confirmReplaced(&m.Move, member, successors) {
		return false
	}
	// No live check precedes a scale-down, so it is not ordered while it could be carried out much later.
	m.Message = "the old instance is scaled down once its member is Ready and not paused"
	return member.isWritable()
}

// awaitsScaleDown reports whether an instance has more replicas than its share, and all of that share is ready. Waiting for
// the rest could make two instances wait for each other.
func (d *decider) awaitsScaleDown(name string) bool {
	observed := d.members[name].Instance
	share := sum(observed.Target)
	return observed.Health != nil && observed.Health.Replicas > share && observed.Health.ReadyReplicas >= share &&
		sum(d.last.Instance(name).Shares) > share
}

func sum(shares map[string]int32) (total int32) {
	for _, share := range shares {
		total += share
	}
	return total
}
