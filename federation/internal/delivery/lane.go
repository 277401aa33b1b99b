package delivery

import (
	"time"

	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
)

// Lane holds every bundle for one member, and gets them there. Bundles and results outlast the member's
// outages; a member that is rebuilt gets a new Lane. No method blocks.
type Lane interface {
	// Put makes the order's bundle the wish of its source, and returns how it stands. It does nothing for an
	// order that the lane already has.
	Put(Order) Result
	// Drop forgets a source. What it delivered stays in the member.
	Drop(Source)
	// Freeze is Drop for a source that is still there, and whose last good bundle is not known, as after a
	// restart. A Work that has that bundle stays in force, and follows the source's pause.
	Freeze(owner Owner, paused bool)
	// Has returns the bundle of a source and how it stands, or nil.
	Has(Source) (*Bundle, Result)
	// Holds reports whether the member runs objects of a workload of that name, whatever its UID. Copies, claims,
	// and objects that are terminating or marked as evicted don't count. Once that becomes known, the listener of
	// workloads gets TargetsChanged.
	Holds(Source) (holds, known bool)
	// Retry looks at a source again now, whatever its backoff.
	Retry(Source)
	// LastAnswer returns when the member last settled a bundle. It tells a lane that is busy from one that
	// is stuck.
	LastAnswer() time.Time

	// follow takes in a change of the member. One that can't be worked on stops the lane, without waiting for it.
	follow(was, is cluster.Member)
	queueDepth() int
}

// Order is a bundle for a lane, with what its controller knows beside it.
type Order struct {
	Bundle *Bundle
	// Paused has the lane report what it would write or delete, and do neither.
	Paused bool
	// Urgent lets a new bundle overtake backfills, and a changed one overtake both.
	Urgent bool
	// Before is how the bundle stood when the last process ended, if that one had it. It stands until the
	// member says otherwise, and is ignored if the lane already has the source. Its Health never stands.
	Before *Result
	// Survey asks which workloads ran in the bundle's namespace, if that exists already. Like Before, it is
	// ignored if the lane already has the source.
	Survey bool
}
