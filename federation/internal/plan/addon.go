package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
	"github.com/atoll-federation/atoll/util/text"
)

var addonKind = &kind{
	newPlanner: func(p *Plan) planner {
		addon := p.source.Object.(*v1alpha1.FederatedAddon)
		a := &addonPlanner{instancePlanner: instancePlanner{Plan: p}, addon: addon, stored: failover.State{Clusters: addon.Status.Clusters}}
		a.withContent = func(inForce *render.Workload, content *render.Revision) (*render.Workload, error) {
			return inForce.AddonWithContent(addon, content, p.in.Config)
		}
		return a
	},
	expectedRemovals: removalsByPlacement,
	isPlacedIn:       selects,
	noun:             "add-on",
	removes:          map[v1alpha1.DeletionPolicy]string{v1alpha1.DeletionPolicyDelete: "the instance there"},
	deselectField:    "deletionPolicy",
	commandNames:     func(s Source) (kubectl, atollctl string) { return "fedaddon " + s.Name, "fedaddon/" + s.Name },
}

// AddonSource returns the Source for a FederatedAddon.
func AddonSource(a *v1alpha1.FederatedAddon) Source {
	return Source{
		Source: removal.Source{
			ObjectMeta:     &a.ObjectMeta,
			DeletionPolicy: a.Spec.DeletionPolicy,
			DeselectPolicy: a.Spec.DeletionPolicy, // an add-on has one policy for both
			Paused:         a.Spec.Paused,
			Ledger:         a.Status.Ledger,
		},
		Ref:                model.AddonRef(a.Name),
		Object:             a,
		Strategy:           a.Spec.RolloutStrategy,
		Placement:          a.Spec.Placement,
		Manifests:          a.Spec.Manifests,
		Overrides:          a.Spec.Overrides,
		ObservedGeneration: max(0, a.Status.ObservedGeneration),
		Rollout:            a.Status.Rollout,
		Conditions:         a.Status.Conditions,
		Revision:           a.Status.Revision,
		Inventory:          a.Status.Inventory,
		kind:               addonKind,
	}
}

// addonPlanner plans a FederatedAddon. Every member that the placement selects gets an instance, and none ever moves.
type addonPlanner struct {
	instancePlanner
	addon *v1alpha1.FederatedAddon
	// stored has the instances in the stored status, and next those for the next one.
	stored, next failover.State
	// notPlaced counts the other members, by the reason.
	notPlaced map[placement.Reason]int
}

func (a *addonPlanner) render() *render.SpecError {
	a.owner = bundle.Owner{
		Federation: a.in.Config.FederationName,
		Source:     a.source.Ref,
		SourceUID:  a.addon.UID,
		Adopt:      a.addon.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt,
	}
	state := &a.State.workload.revisions
	if a.isDeleting() {
		*state = revisions[render.Workload]{}
		return a.checkPlacementOfDeleted(a.source.Ledger)
	}

	specErr := state.update(renderer[render.Workload]{
		name:   render.SpecVersion(a.addon),
		latest: func() (*render.Workload, *render.SpecError) { return render.NewAddon(a.addon, a.in.Config) },
		check:  a.check,
		lastValid: func(current *render.Workload) *render.Workload {
			return render.LastValidAddon(a.addon, a.lastValidRevisions(current), a.in.Config)
		},
	})
	a.revision = state.current
	if a.revision != nil {
		a.revisions = a.revision.Revisions
		a.stageRevisions(specErr, false)
	}
	return specErr
}

func (a *addonPlanner) objects() []string {
	return a.revision.Contents.Inventory()
}

// schedule renders the instance of each selected member, and reads its result and its health.
func (a *addonPlanner) schedule() {
	a.instances = make([]instance, len(a.in.Members))
	a.notPlaced = map[placement.Reason]int{}
	// copies holds what this plan has resolved, for each revision.
	copies := map[*render.Workload]map[*render.Manifests]*render.WorkloadCopies{}
	for index := range a.instances {
		i := &a.instances[index]
		*i = instance{member: &a.in.Members[index], lane: a.in.Lane(index)}
		if a.revision == nil {
			continue
		}
		if reason := a.revision.Placement.Evaluate(*i.member); reason != placement.Placed {
			a.notPlaced[reason]++
			continue
		}
		i.role = failover.Run
		a.assignRevision(i)
		if i.revision != nil {
			if copies[i.revision] == nil {
				copies[i.revision] = map[*render.Manifests]*render.WorkloadCopies{}
				i.revision.ExpireInstances()
			}
			a.renderInstance(i, copies[i.revision])
		}
		i.result = a.resultOf(i, a.stored, a.addon.Status.Problems)
		a.next.Clusters = append(a.next.Clusters, a.nextEntry(i))
	}
}

func (a *addonPlanner) renderInstance(i *instance, copies map[*render.Manifests]*render.WorkloadCopies) {
	manifests := i.revision.ManifestsFor(*i.member, nil)
	err := manifests.Err
	if err == nil && a.in.isHost(*i.member) {
		err = manifests.CheckOnHost(a.in.Config)
	}
	if err == nil {
		if copies[manifests] == nil {
			copies[manifests] = i.revision.ResolveCopies(manifests, a.in.Origin, nil)
		}
		i.desired, err = i.revision.Instance(render.InstanceOptions{
			Owner:             a.owner,
			Manifests:         manifests,
			Copies:            copies[manifests],
			IsHost:            a.in.isHost(*i.member),
			CompletedReleases: a.addon.Status.CompletedReleases,
		})
	}
	i.values = manifests.Values
	if err != nil {
		i.problem = memberProblem(err)
	}
}

// nextEntry returns an instance's entry for the next status, apart from its syncedDigest.
func (a *addonPlanner) nextEntry(i *instance) v1alpha1.WorkloadCluster {
	entry := v1alpha1.WorkloadCluster{Name: i.member.Name, ClusterID: i.member.ClusterID, Health: v1alpha1.HealthUnknown}
	if stored := a.stored.Instance(entry.Name); stored != nil && stored.ClusterID == entry.ClusterID {
		entry = *stored
	}
	failover.ObserveHealth(&entry, a.observe(i), a.isPaused() || i.member.Paused, a.in.Now)
	entry.Message = text.Shorten(entry.Message, health.MaxMessage)
	return entry
}

func (a *addonPlanner) advanceRollout() {
	if a.staged != nil && !a.awaitsMembers {
		a.decideRollout(a.rolloutMember)
	}
}

func (a *addonPlanner) rolloutMember(index int) rollout.Member {
	i := &a.instances[index]
	return i.rolloutMember(a.next.Instance(i.member.Name))
}

func (a *addonPlanner) removalInputs() (v1alpha1.Ledger, removal.Inputs) {
	return a.source.Ledger, a.removalInputsByPlacement()
}

func (*addonPlanner) decideMoves() {}

func (*addonPlanner) isMoveComplete(string) bool {
	return true
}

func (a *addonPlanner) planMember(index int) MemberPlan {
	i := &a.instances[index]
	order := bundle.Order{Bundle: i.desired.Bundle, Paused: a.source.Paused || i.assignment.Held}
	switch {
	case a.revision == nil && !a.isDeleting() && a.removals.Of(i.member.Name) == nil:
		return MemberPlan{Action: Freeze, Order: order}
	case i.role != failover.Run:
		return MemberPlan{Action: Drop}
	case i.problem != nil:
		return MemberPlan{Action: Freeze, Order: order, Result: problemResult(i.problem), keepsBundle: true}
	}

	m := MemberPlan{Action: Put, Order: order, Revision: i.revision.Name, Result: i.result, isBehind: i.revision != a.revision}
	if i.assignment.Undecided {
		m.Action = Keep
	}
	entry := a.stored.Instance(i.member.Name)
	m.Order.Urgent = entry == nil || entry.Revision != i.desired.Revision
	if entry != nil {
		m.Order.Previous = new(i.result)
	}
	return m
}

func (a *addonPlanner) removalOrder(member model.Member, r *v1alpha1.Removal) bundle.Order {
	isApproved := r.State == v1alpha1.RemovalReleasedWithClaims
	b := render.WorkloadRemoval(a.owner, isApproved, nil, a.usedKinds())
	for _, id := range listedAndPruned(a.source.Inventory) {
		if a.in.isNeededNamespace(member, id) {
			b.Protected = append(b.Protected, manifest.ParseID(id))
		}
	}
	return bundle.Order{Bundle: b, Paused: a.source.Paused, Urgent: true}
}

func (a *addonPlanner) withRevision(revision v1alpha1.Revision, inventory v1alpha1.Inventory, c []metav1.Condition) Object {
	updated := *a.addon
	updated.Status.Revision = revision
	updated.Status.Inventory = inventory
	updated.Status.Conditions = c
	updated.Status.Rollout = a.storedRollout()
	return &updated
}
