package workload

import (
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/failover"
)

// handling is what a lane is to do with a workload.
type handling int

const (
	// drop forgets it.
	drop handling = iota
	// put takes the order.
	put
	// freeze keeps what there is, and writes nothing.
	freeze
	// leave changes nothing, but for a pause.
	leave
)

// orderFor returns what a member's lane is to do now. The order goes with put.
func (a *assessment) orderFor(m *member) (handling, delivery.Order) {
	order := delivery.Order{Bundle: m.wished.bundle, Paused: a.source.Spec.Paused, Urgent: true}
	switch {
	case !a.isStored:
		return leave, order
	case a.removals.IsDue(m.Name, a.source.Status.Ledger):
		order.Bundle = newRemoval(a.owner)
	case a.isDeleting():
		return drop, order
	case m.role == failover.Purge:
		// Held back, it still tells whether the copy is gone.
		order.Paused = !a.decision.Purge.Has(m.Name)
	case !m.runs() && a.decision.Undecided:
		// With the status lost, a Work is all that says that a Pull member runs the workload.
		return leave, order
	case !m.runs():
		return drop, order
	case order.Bundle == nil:
		return freeze, order
	case m.footing.pending:
		return leave, order
	default:
		order.Paused, order.Before = order.Paused || !m.footing.isFirm(), new(m.result)
		entry := a.stored.Copy(m.Name)
		order.Urgent = entry == nil || entry.Revision != m.wished.revision
		if order.Urgent && len(m.result.Jobs) == 0 && (entry == nil || entry.Revision == "") {
			order.Before = nil // it is new there, which saves a read for each object
		}
	}
	return put, order
}

// deliver gives each lane its order.
func (a *assessment) deliver() {
	for i := range a.members {
		m := &a.members[i]
		switch how, order := a.orderFor(m); how {
		case drop:
			m.Lane.Drop(a.name)
		case put:
			m.result = m.Lane.Put(order)
		case freeze:
			// Paused, or an old copy of a Secret could contend with another source's.
			m.Lane.Freeze(a.owner, true)
		case leave:
			if held, _ := m.Lane.Has(a.name); held != nil && a.source.Spec.Paused {
				m.Lane.Put(delivery.Order{Bundle: held, Paused: true, Urgent: true})
			} else if a.source.Spec.Paused {
				m.Lane.Freeze(a.owner, true)
			}
		}
	}
}
