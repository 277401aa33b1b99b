package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// firstSchedulingWait is how long a new workload waits for members that have not responded yet, before it is scheduled
// without them.
const firstSchedulingWait = 10 * time.Second

var workloadKind = &kind{
	newPlanner: func(p *Plan) planner {
		workload := p.source.Object.(*v1alpha1.FederatedWorkload)
		w := &workloadPlanner{
			instancePlanner: instancePlanner{Plan: p},
			workload:        workload,
			namespace:       newParentNamespace(workload.Namespace, p.in.Namespace(workload.Namespace)),
			stored:          failover.StateOf(workload.Status),
			copies:          map[*render.Manifests]*render.WorkloadCopies{},
		}
		w.withContent = func(inForce *render.Workload, content *render.Revision) (*render.Workload, error) {
			return inForce.WithContent(workload, content, w.allowedKinds())
		}
		return w
	},
	expectedRemovals: expectedWorkloadRemovals,
	isPlacedIn: func(s Source, member model.Member) bool {
		return failover.StateOf(s.Object.(*v1alpha1.FederatedWorkload).Status).Instance(member.Name) != nil
	},

	noun:          "workload",
	removes:       map[v1alpha1.DeletionPolicy]string{v1alpha1.DeletionPolicyDelete: "the instance there"},
	deselectField: "deletionPolicy",
	commandNames: func(s Source) (kubectl, atollctl string) {
		return "-n " + s.Namespace + " fedwl " + s.Name, "fedwl/" + s.Ref.Key()
	},
}

// WorkloadSource returns the Source for a FederatedWorkload.
func WorkloadSource(w *v1alpha1.FederatedWorkload) Source {
	return Source{
		Source: removal.Source{
			ObjectMeta:     &w.ObjectMeta,
			DeletionPolicy: w.Spec.DeletionPolicy,
			DeselectPolicy: w.Spec.DeletionPolicy, // a workload has one policy for both
			Paused:         w.Spec.Paused,
			Ledger:         w.Status.Ledger,
		},
		Ref:                model.WorkloadRef(w.Namespace, w.Name),
		Object:             w,
		Strategy:           w.Spec.RolloutStrategy,
		Placement:          w.Spec.Placement,
		Manifests:          w.Spec.Manifests,
		Overrides:          w.Spec.Overrides,
		ObservedGeneration: max(0, w.Status.ObservedGeneration),
		Rollout:            w.Status.Rollout,
		Conditions:         w.Status.Conditions,
		Revision:           w.Status.Revision,
		Inventory:          w.Status.Inventory,
		kind:               workloadKind,
	}
}

// workloadState is a workload's part of State. Every decision is in the workload's status, so losing this loses none.
type workloadState struct {
	revisions revisions[render.Workload]
	contents  contentCache[render.Workload]
	// waitingSince is when the first scheduling began to wait for members, or zero.
	waitingSince time.Time
	// dependencyWarning is the last warning about dependencies that was reported.
	dependencyWarning string
}

// workloadPlanner plans a FederatedWorkload. Package failover decides which members get it. Those decisions are stored
// in the status, and the lanes only ever get what the stored status asks for.
type workloadPlanner struct {
	instancePlanner
	workload  *v1alpha1.FederatedWorkload
	namespace parentNamespace
	// stored is the scheduling state in the workload's status.
	stored failover.State

	// kinds are those of the revision's objects, as Kind.group.
	kinds []string
	// extraKinds are the kinds that only the workload's namespace allows. deletableKinds adds those that it has allowed.
	extraKinds, deletableKinds manifest.Kinds
	copies                     map[*render.Manifests]*render.WorkloadCopies
	// decision holds the next scheduling state.
	decision failover.Decision
	// sharesChange is true if the decision divides the replicas otherwise than the stored state does.
	sharesChange bool
}

// isFrozen reports whether nothing may be scheduled or moved. An invalid spec alone doesn't stop that, as long as the
// last valid revision can be delivered in full.
func (w *workloadPlanner) isFrozen() bool {
	return w.revision == nil || len(w.revision.DisallowedKinds) > 0 || w.namespace.missing != nil || w.isPaused()
}

func (w *workloadPlanner) render() *render.SpecError {
	w.owner = bundle.Owner{
		Federation: w.in.Config.FederationName,
		Source:     w.source.Ref,
		SourceUID:  w.workload.UID,
		Namespace:  w.workload.Namespace,
		Adopt:      w.workload.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt && w.namespace.allowsAdoption(),
	}
	w.loadKinds()
	state := &w.State.workload.revisions
	if w.isDeleting() {
		*state = revisions[render.Workload]{}
		return nil
	}
	specErr := state.update(renderer[render.Workload]{
		name: render.SpecVersion(w.workload) + strings.Join(w.extraKinds.Names(), ","),
		latest: func() (*render.Workload, *render.SpecError) {
			return render.NewWorkload(w.workload, w.allowedKinds())
		},
		check:     w.check,
		lastValid: w.lastValid,
	})
	w.revision = state.current
	if w.revision != nil {
		w.revisions = w.revision.Revisions
		specErr = withDisallowedKinds(specErr, w.revision.DisallowedKinds)
		// An earlier version of Atoll, which stored no revisions, may have scheduled the workload.
		w.stageRevisions(specErr, len(w.stored.Clusters) > 0)
		w.kinds = w.revision.Kinds()
	}
	return cmp.Or(specErr, w.namespace.missing)
}

func (w *workloadPlanner) lastValid(current *render.Workload) *render.Workload {
	return render.LastValidWorkload(w.workload, w.lastValidRevisions(current), w.allowedKinds())
}

// objects includes the dependencies of every instance, which can differ because of overrides.
func (w *workloadPlanner) objects() []string {
	ids := sets.New(w.revision.Contents.Inventory()...)
	for _, copies := range w.copies {
		ids.Insert(copies.IDs()...)
	}
	return sets.List(ids)
}

func (w *workloadPlanner) schedule() {
	w.loadInstances()

	waitingSince := &w.State.workload.waitingSince
	mayWait := !w.in.neverWait && (waitingSince.IsZero() || w.in.Now.Sub(*waitingSince) < firstSchedulingWait)
	w.decision = failover.Decide(w.stored, w.failoverInputs(mayWait), w.in.Now)
	w.awaitsStatus = !w.decision.HasSameRoles(w.stored)
	if w.revision != nil && w.revision.IsDivided() {
		sameShares := func(a, b v1alpha1.WorkloadCluster) bool { return maps.Equal(a.Shares, b.Shares) }
		w.sharesChange = !slices.Equal(w.stored.ReplicaHolders(), w.decision.ReplicaHolders()) ||
			!slices.EqualFunc(w.stored.Clusters, w.decision.Clusters, sameShares)
	}
	w.requeueAt(w.decision.RequeueAt)
	for _, member := range w.decision.HandledRequests {
		w.RemoveAnnotations = append(w.RemoveAnnotations, v1alpha1.AnnotationEvictPrefix+member)
	}

	if w.decision.Waiting {
		if waitingSince.IsZero() {
			*waitingSince = w.in.Now
		}
		w.requeueAt(waitingSince.Add(firstSchedulingWait))
	} else if mayWait || len(w.stored.Clusters) > 0 {
		*waitingSince = time.Time{}
	}
}

func (w *workloadPlanner) failoverInputs(mayWait bool) failover.Inputs {
	in := failover.Inputs{
		Policy:         failover.PolicyOf(w.workload.Spec.Failover),
		Members:        make([]failover.Candidate, len(w.instances)),
		Frozen:         w.isFrozen(),
		Generation:     w.source.Generation,
		Edited:         w.source.ObservedGeneration != w.source.Generation,
		SpecInvalid:    w.specErr != nil,
		Approvals:      w.moveApprovals(),
		CopiesMissing:  w.copiesErr() != nil,
		HeldObjects:    heldPodOwners(w.source.Inventory),
		WaitForMembers: mayWait,
		Fleet:          w.in.Fleet,
		Admit:          w.in.AdmitEviction,
	}
	if w.revision != nil {
		in.Policy = failover.PolicyOf(w.revision.Spec.Failover)
		in.Request = w.revision.Request
		in.Divided = w.revision.IsDivided()
		in.TotalReplicas = w.totalReplicas()
		in.HasCronJobs = w.revision.HasCronJobs()
		in.Unregistered = w.revision.Placement.Unregistered(w.in.Members)
	}
	for i := range w.instances {
		in.Members[i] = w.candidate(&w.instances[i])
	}
	return in
}

// removalInputs gives a removal to the members that the decision no longer keeps. It leaves out, and so makes the ledger
// forget, the members that an eviction has purged and those that the namespace has left under Retain.
func (w *workloadPlanner) removalInputs() (v1alpha1.Ledger, removal.Inputs) {
	in := removal.Inputs{
		Source:    w.source.Source,
		Scheduled: sets.New[string](),
		// A placement that yields no member is probably a mistake, so it also stops the removals that began earlier.
		SpecInvalid: w.specErr != nil || w.decision.Reason == v1alpha1.ReasonNoClusters,
	}
	for i, member := range w.in.Members {
		role := w.decision.Role(member.Name, member.ClusterID)
		if role == failover.Purged || role == failover.None && w.isRetainedByNamespace(&w.instances[i]) {
			continue
		}
		if role != failover.None {
			in.Scheduled.Insert(member.Name)
		}
		in.Members = append(in.Members, member)
		in.Lanes = append(in.Lanes, w.laneState(i))
	}
	return w.source.Ledger, in
}

// isRetainedByNamespace reports whether the workload still selects a member that its namespace has left under Retain.
func (w *workloadPlanner) isRetainedByNamespace(i *instance) bool {
	return !w.isFrozen() && i.namespace.notPlaced && w.namespace.retains() && w.revision.Placement.Matches(*i.member)
}

// expectedWorkloadRemovals assumes that the workload will leave the members that its placement no longer selects.
func expectedWorkloadRemovals(source Source, members []model.Member) removal.Inputs {
	workload := source.Object.(*v1alpha1.FederatedWorkload)
	state := failover.StateOf(workload.Status)
	rule, _ := render.CompilePlacement(workload.Spec.Placement) // nil if it is invalid
	placementIsCertain := rule != nil && slices.ContainsFunc(members, rule.Matches)

	in := removal.Inputs{Source: source.Source, Scheduled: sets.New[string]()}
	for _, member := range members {
		role := state.Role(member.Name, member.ClusterID)
		if role == failover.Purged {
			continue
		}
		deselected := role == failover.Run && placementIsCertain && !rule.Matches(member)
		if role != failover.None && !deselected {
			in.Scheduled.Insert(member.Name)
		}
		in.Members = append(in.Members, member)
	}
	return in
}

func (w *workloadPlanner) planMember(index int) MemberPlan {
	i := &w.instances[index]
	m := MemberPlan{
		Action: Put,
		Order:  bundle.Order{Bundle: i.desired.Bundle, Paused: w.source.Paused || i.assignment.Held, Urgent: true},
		Result: i.result,
	}
	if i.hasObjects() && i.desired.Bundle != nil {
		m.Revision = i.revision.Name
		m.isBehind = i.revision != w.revision
	}
	switch {
	case w.isDeleting():
		m.Action = Drop
	case i.role == failover.Purge:
		// Until the purge is due, a paused order deletes nothing but still reports whether the instance is gone.
		m.Order.Paused = !w.decision.Purge.Has(i.member.Name)
	case i.role == failover.None && i.desired.Bundle != nil:
		// The namespace stays until the move is complete, even if it has left the member, so the CronJobs can be suspended.
		m.Order.Previous = new(i.result)
		m.Order.Paused = m.Order.Paused || i.namespace.blockedBy != "" && !i.namespace.notPlaced
	case !i.hasObjects() && w.decision.Waiting:
		// If the status was lost, a Work is the only record that a Pull member runs the workload. Dropping deletes it.
		m.Action = Keep
	case !i.hasObjects():
		m.Action = Drop
	case i.keepsBundle && i.namespace.isSynced() && !i.excluded && i.role == failover.Run:
		m.Action = Freeze
		m.keepsBundle = true
	case i.desired.Bundle == nil:
		// The pause keeps an old copy of a Secret from competing with another source's newer copy.
		m.Action = Freeze
		m.Order.Paused = true
	case i.namespace.pending, i.assignment.Undecided && i.role == failover.Run && !i.excluded:
		m.Action = Keep
	default:
		entry := w.stored.Instance(i.member.Name)
		// An instance that waits to leave the placement stays as it is, since its overrides may have left with the member.
		isLeaving := i.excluded && !i.suspended
		awaitsReport := entry != nil && entry.Recovered && !w.in.assumeReportedHealth
		m.Order.Paused = m.Order.Paused || !i.namespace.isSynced() || isLeaving || awaitsReport
		m.Order.Urgent = entry == nil || entry.Revision != i.desired.Revision
		// For an instance that is new to the member, leaving Previous nil saves a read of each object.
		isNew := m.Order.Urgent && len(i.result.Jobs) == 0 && (entry == nil || entry.Revision == "")
		if !isNew {
			m.Order.Previous = new(i.result)
		}
	}
	return m
}

func (w *workloadPlanner) removalOrder(_ model.Member, r *v1alpha1.Removal) bundle.Order {
	withClaims := r.State == v1alpha1.RemovalReleasedWithClaims
	return bundle.Order{Bundle: w.removal(withClaims), Paused: w.source.Paused, Urgent: true}
}

func (w *workloadPlanner) withRevision(revision v1alpha1.Revision, inventory v1alpha1.Inventory, c []metav1.Condition) Object {
	updated := *w.workload
	updated.Status.Revision = revision
	updated.Status.Inventory = inventory
	updated.Status.Conditions = c
	updated.Status.Rollout = w.storedRollout()
	return &updated
}
