package delivery

import (
	"time"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Lane holds every bundle for one member, and gets them there. Bundles and results outlast the member's
// outages; a member that is rebuilt gets a new Lane. No method blocks.
type Lane interface {
	// Put makes the order's bundle the wish of its source, and returns how it stands. It does nothing for an
	// order that the lane already has.
	Put(bundle.Order) model.Result
	// Drop forgets a source. What it delivered stays in the member.
	Drop(model.SourceRef)
	// Freeze is Drop for a source that is still there, and whose last good bundle is not known, as after a
	// restart. A Work that has that bundle stays in force, and follows the source's pause.
	Freeze(owner bundle.Owner, paused bool)
	// Get returns the bundle of a source and how it stands, or nil.
	Get(model.SourceRef) (*bundle.Bundle, model.Result)
	// RunsWorkload reports whether the member runs objects of a workload of that name, whatever its UID. Copies, claims,
	// and objects that are terminating or marked as evicted don't count. Once that becomes known, the listener of
	// workloads gets TargetsChanged.
	RunsWorkload(model.SourceRef) (holds, known bool)
	// Retry looks at a source again now, whatever its backoff.
	Retry(model.SourceRef)
	// LastResponse returns when the member last settled a bundle. It tells a lane that is busy from one that
	// is stuck.
	LastResponse() time.Time

	// follow takes in a change of the member. One that can't be worked on stops the lane, without waiting for it.
	follow(was, is member.Handle)
	queueDepth() int
}
