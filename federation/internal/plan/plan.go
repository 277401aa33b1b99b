// Package plan decides what a source should have in each member, and what its status should say.
//
// Make is the one function that decides. It has three callers, which differ only in where their Inputs come from: the
// source reconciler uses its caches, ConfirmDelete uses live reads, and Simulate uses atollctl's snapshot of the host.
// Each kind of source adds its own rules through a planner; see namespace.go, workload.go and addon.go.
//
// The package has no client, clock or lock. It guarantees that:
//   - while a spec is invalid, members keep the last valid revision, after a restart too;
//   - nothing is deleted while another source lists it for that member, and the object changes owner instead;
//   - a member that a source has left loses nothing until the workloads there have moved;
//   - a removal or a prune is ordered only once the source's stored status shows it as released;
//   - a workload's members get new orders only once the stored status has the scheduling decision, so that a crash
//     can't lose a decision that was acted on;
//   - in a rollout, a member gets only the revision that the stored status assigns to it, and is pruned against that.
package plan

import (
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// Inputs is everything that a plan depends on, apart from the source and its State.
type Inputs struct {
	Config *config.Config
	// HostID is the host's cluster ID. A member with this ID is the host itself.
	HostID string
	Now    time.Time
	// ProcessStart is when the controller started.
	ProcessStart time.Time

	// Members are sorted by name. All are Paused if the fleet is.
	Members []model.Member
	// Lane returns the lane of Members[index].
	Lane func(index int) Lane
	// LastSeen returns when a member last passed a probe or sent a heartbeat.
	LastSeen func(member model.Member) time.Time
	// Fleet says how many members are down.
	Fleet failover.Fleet

	// Profile, Strategy and Namespace return nil for an object that doesn't exist.
	Strategy  func(name string) *v1alpha1.RolloutStrategy
	Profile   func(name string) *render.Profile
	Namespace func(name string) *v1alpha1.FederatedNamespace
	Origin    render.OriginLookup
	// ProfileUsers returns the FederatedNamespaces that name a profile.
	ProfileUsers func(name string) iter.Seq[Source]
	// Revision returns a revision that the host has stored, or nil.
	Revision func(name string) *render.Revision
	// Siblings returns the other sources that share one of this source's Namespaces, in a stable order.
	Siblings func() []Source
	// HostNamespaceInUse reports whether a namespace of the host contains an origin or a FederatedWorkload.
	HostNamespaceInUse func(name string) bool

	// BudgetExceeded reports whether too many sources have a pending removal. It is called only if this one has.
	BudgetExceeded func() bool
	// PruneBudgetExceeded reports whether too many objects wait to be pruned, given how many of this source's do.
	PruneBudgetExceeded func(waiting int) bool
	// AdmitEviction returns the zero time if an eviction may begin now, and otherwise the time to ask again.
	AdmitEviction func() time.Time

	// assumeReportedHealth takes each instance's health from the stored status, where a controller would ask its lane.
	assumeReportedHealth bool
	// neverWait schedules a new workload at once, even if some members have not responded yet.
	neverWait bool
	// skipStages gives every member the revision that its rollouts would end with.
	skipStages bool
	// earlierBundle, if set, takes the place of the lanes in saying what a member had before this plan.
	earlierBundle func(index int) *bundle.Bundle
	// confirming is set for the plan that confirms a delete. It may cover only one member, and is never stored.
	confirming bool
}

func (in *Inputs) isHost(member model.Member) bool {
	return member.ClusterID == in.HostID
}

// hostNeedsNamespace reports whether the federation itself depends on a namespace of the host.
func (in *Inputs) hostNeedsNamespace(name string) bool {
	return name == in.Config.Namespace || slices.Contains(in.Config.CredentialNamespaces, name) || in.HostNamespaceInUse(name)
}

// isNeededNamespace reports whether a member is the host, and an object is a Namespace that the federation depends on there.
func (in *Inputs) isNeededNamespace(member model.Member, id string) bool {
	ref := manifest.ParseID(id)
	return in.isHost(member) && ref.GroupKind == manifest.Namespace && in.hostNeedsNamespace(ref.Name)
}

func (in *Inputs) deletionDelay() removal.Delay {
	return removal.Delay{Length: in.Config.DeletionDelay.Duration, ProcessStart: in.ProcessStart}
}

// Lane is the part of a member's delivery.Lane that a plan uses. Make calls only Get and RunsWorkload.
type Lane interface {
	Get(model.SourceRef) (*bundle.Bundle, model.Result)
	RunsWorkload(model.SourceRef) (runs, known bool)

	Put(bundle.Order) model.Result
	Drop(model.SourceRef)
	Freeze(owner bundle.Owner, paused bool)
}

// State is what one plan passes on to the next plan for the same source. It lives in memory only. The zero State is for
// a source that this process has not planned yet.
//
// Copies of a State share rendering caches, so they must not be used concurrently.
type State struct {
	// generation is the source's generation in the last plan.
	generation int64
	// members is the result of hashMembers in the last plan.
	members uint64
	// ledger is the ledger of the last plan, which may not be stored yet.
	ledger *v1alpha1.Ledger
	// inventory is the inventory of the last plan, and storedInventory the one that the status had at that time.
	inventory, storedInventory v1alpha1.Inventory
	// writtenInventory is the inventory of the last status that this process has stored.
	writtenInventory v1alpha1.Inventory
	// unstoredClaims are the claims that were left behind, and that the status didn't list at that time.
	unstoredClaims []v1alpha1.LeftClaim

	namespace         revisions[render.Namespace]
	namespaceContents contentCache[render.Namespace]
	// workload is for an add-on too.
	workload workloadState
}

// Plan says what to do for one source.
type Plan struct {
	// Members[i] is the plan for Inputs.Members[i].
	Members []MemberPlan
	// Finalizer says whether the source should have Atoll's finalizer.
	Finalizer bool
	// RemoveAnnotations lists the annotations on the source whose requests have been handled.
	RemoveAnnotations []string
	// RequeueAt is when to plan again even if nothing changes, or zero.
	RequeueAt time.Time
	// ProfileUse is what a namespace contributes to the statuses of its profiles, beyond its own status. Status sets it. It is
	// nil for most namespaces.
	ProfileUse *ProfileUse
	// State is the argument for the next call of Make.
	State State

	source  Source
	in      Inputs
	planner planner
	// previousGeneration is the generation in the last plan, or 0 if there was none.
	previousGeneration int64
	owner              bundle.Owner
	// isEdit is removal.PruneInputs.IsEdit.
	isEdit bool
	// specErr is set if the members can't get the latest spec.
	specErr *render.SpecError
	// revisions are those that the members get. They are empty if no valid ones are known, or the source is being deleted.
	revisions render.Revisions
	// revisionErr says why the host doesn't store them.
	revisionErr error
	strategy    namedStrategy
	// staged is nil unless the source has a strategy and revisions. rollout is then the next value for status.rollout.
	staged  *stagedRevisions
	rollout *v1alpha1.RolloutStatus
	// awaitedProfile is set while a profile's rollout keeps a namespace from being Ready.
	awaitedProfile *readiness
	// stagedProfiles names the profiles of a namespace that have a strategy, and whose change has not reached every member.
	stagedProfiles []string
	removals       removal.Decision
	inventory      v1alpha1.Inventory
	// reportedClaims are the claims that the members report as left behind. Dispatch collects them.
	reportedClaims []v1alpha1.LeftClaim
	// pendingMoves is the value for status.pendingMoves.
	pendingMoves []v1alpha1.PendingMove
	// siblings is nil until it is first needed.
	siblings []sibling
	// awaitsStatus is set if the plan has decisions that must be stored before any lane acts on them.
	awaitsStatus bool
}

// MemberPlan says what to do in one member.
type MemberPlan struct {
	Action Action
	// Order is the order for Put. Freeze and Keep use only its Paused field.
	Order bundle.Order
	// Revision names the revision of the source that the order's bundle was rendered from. It is empty for a removal.
	Revision string
	// Removal is the member's removal in the ledger, or nil. It is ordered only when it is due.
	Removal *v1alpha1.Removal
	// Result is what the member has reported for the order's bundle. Dispatch updates it.
	Result model.Result

	// awaitedTransfer says which transfer to another source a removal waits for, if any.
	awaitedTransfer string
	// isBehind is true if a rollout keeps the member on another revision than the one that the inventory describes.
	isBehind bool
	// keepsBundle makes Freeze go on with the bundle that the lane has, if it has one.
	keepsBundle bool
}

// Action is what a member's lane must do with a source.
type Action uint8

const (
	// Drop makes the lane forget the source. Its objects stay in the member.
	Drop Action = iota
	// Put gives the lane the order.
	Put
	// Freeze is for a source whose last valid bundle is unknown, as after a restart. A Work that holds it stays.
	Freeze
	// Keep leaves the lane as it is, except that a pause takes effect.
	Keep
)

// planner holds the rules of one kind of source, for one plan. Its methods are listed in the order of their calls.
type planner interface {
	// render updates the revision that members get, and sets the plan's owner and revisions. It returns why that
	// revision is not the latest spec, or nil.
	render() *render.SpecError
	// schedule decides which members get the source.
	schedule()
	// advanceRollout decides which members get the latest revision next.
	advanceRollout()
	// removalInputs returns the last ledger, and the inputs for the next one.
	removalInputs() (v1alpha1.Ledger, removal.Inputs)
	// decideMoves sets the plan's pending moves.
	decideMoves()
	// isMoveComplete reports whether the removal from a member has no move to wait for.
	isMoveComplete(member string) bool
	// objects returns the sorted IDs of the objects that the members get. It is called only if the plan has revisions.
	objects() []string
	// planMember returns the plan for Inputs.Members[index], as long as no removal is due there.
	planMember(index int) MemberPlan
	// removalOrder returns the order that carries out a removal.
	removalOrder(member model.Member, r *v1alpha1.Removal) bundle.Order

	// withRevision returns a shallow copy of the source whose status has the given fields, and the stored rollout.
	withRevision(v1alpha1.Revision, v1alpha1.Inventory, []metav1.Condition) Object
	// status builds the status from the members' results.
	status() StatusUpdate
	// describe adds what is particular to the kind to a simulation's outcome.
	describe(outcome *Outcome)
}

// Make returns the plan for a source. It modifies neither the source nor any lane.
func Make(source Source, state State, in Inputs) *Plan {
	p := &Plan{State: state, source: source, in: in, previousGeneration: state.generation}
	p.State.generation = source.Generation
	p.strategy = in.strategy(source.Strategy)
	p.planner = source.kind.newPlanner(p)

	// 1. Render the spec. If it is invalid, the last valid revision stays in force.
	p.specErr = p.planner.render()

	// 2. Decide which members get the source, and which of them get its latest revision next.
	p.planner.schedule()
	p.planner.advanceRollout()

	// 3. Advance the removals from the members that the source has left, through the deletion brake.
	ledger, removalInputs := p.planner.removalInputs()
	removalInputs.IsPreapproved = func(member model.Member, policy v1alpha1.DeletionPolicy) bool {
		return p.isRemovalPreapproved(ledger, member, policy)
	}
	brake := removal.Brake{Delay: in.deletionDelay(), BudgetExceeded: in.BudgetExceeded}
	p.removals = removal.Decide(ledger, removalInputs, brake, in.Now)
	p.voidEarlierPreapprovals(ledger)
	p.Finalizer = p.removals.Finalizer
	p.requeueAt(p.removals.RequeueAt)
	if source.kind.remembersLedger {
		p.State.ledger = new(p.removals.Ledger)
	}
	p.planner.decideMoves()

	// 4. Give each member its order.
	p.Members = make([]MemberPlan, len(in.Members))
	for i := range in.Members {
		p.Members[i] = p.planMember(i)
	}

	// 5. Record the objects that the source has dropped, and advance their prunes through the same brake.
	p.decidePrunes()

	// 6. Update the prunes from the stale objects that the members have reported.
	p.recordStale()

	// 7. Add to the orders what may be pruned, and what changes owner.
	p.addPrunesAndTransfers()
	return p
}

func (p *Plan) planMember(index int) MemberPlan {
	member := p.in.Members[index]
	m := p.planner.planMember(index)
	m.Removal = p.removals.Of(member.Name)
	switch {
	case p.awaitsStatus:
		m.Action = Keep
		m.Order.Paused = p.source.Paused
	case p.isRemovalDue(member.Name):
		m = MemberPlan{Action: Put, Order: p.planner.removalOrder(member, m.Removal), Removal: m.Removal}
	}
	return m
}

func (p *Plan) isRemovalDue(member string) bool {
	return !p.awaitsStatus && p.removals.IsDue(member, p.source.Ledger) && p.planner.isMoveComplete(member)
}

// requeueAt asks for another plan no later than t, unless t is zero.
func (p *Plan) requeueAt(t time.Time) {
	if !t.IsZero() && (p.RequeueAt.IsZero() || t.Before(p.RequeueAt)) {
		p.RequeueAt = t
	}
}

// isPaused reports whether the source or the whole fleet is paused.
func (p *Plan) isPaused() bool {
	return p.source.Paused || p.in.Config.Paused
}

func (p *Plan) isDeleting() bool {
	return p.source.DeletionTimestamp != nil
}

// Dispatch hands each member's order to its lane, and records the lane's result in Members. It doesn't block: the lanes
// work in the background.
func (p *Plan) Dispatch() {
	for i := range p.Members {
		m := &p.Members[i]
		lane := p.in.Lane(i)
		p.collectLeftClaims(i, lane)
		switch m.Action {
		case Drop:
			lane.Drop(p.source.Ref)
		case Put:
			m.Result = lane.Put(m.Order)
		case Freeze:
			p.freeze(lane, m)
		case Keep:
			if m.Order.Paused {
				p.pause(lane)
			}
		}
	}
}

// freeze keeps a member as it is. With keepsBundle, drift is still repaired there, and the workloads of a namespace go on.
func (p *Plan) freeze(lane Lane, m *MemberPlan) {
	current, _ := lane.Get(p.source.Ref)
	if !m.keepsBundle || current == nil || current.IsRemoval() {
		lane.Freeze(p.owner, m.Order.Paused)
		return
	}
	// A prune that is not released deletes nothing, and makes the Namespace keep its labels.
	braked := slices.DeleteFunc(slices.Clone(current.Prunes), func(prune v1alpha1.WorkPrune) bool { return prune.Released })
	if len(braked) < len(current.Prunes) || len(current.Transfers) > 0 {
		current = current.WithChanges(braked, nil)
	}
	lane.Put(bundle.Order{Bundle: current, Paused: m.Order.Paused})
}

// pause pauses whatever bundle a lane has for the source.
func (p *Plan) pause(lane Lane) {
	if current, _ := lane.Get(p.source.Ref); current != nil {
		lane.Put(bundle.Order{Bundle: current, Paused: true, Urgent: true})
	} else {
		lane.Freeze(p.owner, true)
	}
}

// laneState returns what a member's lane holds for the source, as package removal needs to know it.
func (p *Plan) laneState(index int) removal.LaneState {
	b, result := p.in.Lane(index).Get(p.source.Ref)
	switch {
	case b == nil:
		return removal.Nothing
	case !b.IsRemoval():
		return removal.Serving
	case result.Synced():
		return removal.Removed
	case result.HasProblem(v1alpha1.ReasonDeletionHeld):
		return removal.FoundPVCs
	}
	return removal.Nothing
}
