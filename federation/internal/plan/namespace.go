package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

var namespaceKind = &kind{
	newPlanner: func(p *Plan) planner {
		return &namespacePlanner{Plan: p, namespace: p.source.Object.(*v1alpha1.FederatedNamespace)}
	},
	expectedRemovals: removalsByPlacement,
	isPlacedIn:       selects,
	remembersLedger:  true,

	noun: "namespace",
	removes: map[v1alpha1.DeletionPolicy]string{
		v1alpha1.DeletionPolicyDeleteContents: "what Atoll put in the namespace",
		v1alpha1.DeletionPolicyDelete:         "the namespace (or, unless Atoll created it, what Atoll put in it)",
	},
	deselectField: "deselectPolicy",
	commandNames:  func(s Source) (kubectl, atollctl string) { return "fedns " + s.Name, s.Name },
}

// NamespaceSource returns the Source for a FederatedNamespace.
func NamespaceSource(n *v1alpha1.FederatedNamespace) Source {
	return Source{
		Source: removal.Source{
			ObjectMeta:     &n.ObjectMeta,
			DeletionPolicy: n.Spec.DeletionPolicy,
			DeselectPolicy: n.Spec.DeselectPolicy,
			Paused:         n.Spec.Paused,
			Ledger:         n.Status.Ledger,
			// A generated source disappears with a label or with the host's Namespace. Neither asks for a deletion.
			CascadeDeleted: render.IsAutoFederated(n),
		},
		Ref:                model.NamespaceRef(n.Name),
		Object:             n,
		Strategy:           n.Spec.RolloutStrategy,
		Placement:          n.Spec.Placement,
		Manifests:          n.Spec.Manifests,
		Overrides:          n.Spec.Overrides,
		ObservedGeneration: max(0, n.Status.ObservedGeneration),
		Rollout:            n.Status.Rollout,
		Conditions:         n.Status.Conditions,
		Revision:           n.Status.Revision,
		Inventory:          n.Status.Inventory,
		kind:               namespaceKind,
	}
}

// namespacePlanner plans a FederatedNamespace. Every member that the placement selects gets it.
type namespacePlanner struct {
	*Plan
	namespace *v1alpha1.FederatedNamespace

	// revision is nil if no valid one is known, or the namespace is being deleted.
	revision *render.Namespace
	// intended is the revision that all members are to end up with. It differs from revision after a rollback.
	intended *render.Namespace
	// isValid is true if revision is that of the latest spec and profiles.
	isValid bool
	// profileRollouts holds, by name, the profiles that have a strategy.
	profileRollouts map[string]*stagedRevisions
	// lostProfiles names the profiles that were deleted during their rollouts.
	lostProfiles []string
	contents     contentRenderer[render.Namespace]
	// members[i] is the namespace in Inputs.Members[i].
	members []namespaceMember
	// notPlaced counts the other members, by the reason.
	notPlaced map[placement.Reason]int
	// digest is the value for status.placementDigest.
	digest string
}

// namespaceMember is what a namespace has in one member.
type namespaceMember struct {
	isPlaced bool
	// revision is the one that the member gets, and bundle its bundle. Both are nil if it gets nothing.
	revision *render.Namespace
	bundle   *bundle.Bundle
	// problem is set if the member can't get the revisions that are assigned to it.
	problem *model.Problem
	// isHeld and isUndecided are true if the Assignment of one of the rollouts says so.
	isHeld, isUndecided bool
}

func (n *namespacePlanner) render() *render.SpecError {
	n.owner = render.NamespaceOwner(n.namespace, n.in.Config.FederationName)
	state := &n.State.namespace

	// A namespace that is being deleted needs only its placement, so it can go even if its profiles went first.
	if n.isDeleting() {
		*state = revisions[render.Namespace]{}
		return n.checkPlacementOfDeleted(n.lastLedger())
	}

	profiles := n.profiles(n.namespace.Spec.Profiles)
	specErr := state.update(renderer[render.Namespace]{
		name: render.NamespaceRevisionName(n.namespace, profiles),
		latest: func() (*render.Namespace, *render.SpecError) {
			return render.NewNamespace(n.namespace, profiles, n.in.Config)
		},
		check:     n.check,
		lastValid: n.lastValid,
		// The invalid spec may no longer name the profiles that are in force.
		revokers: func(current *render.Namespace) string {
			return render.NamespaceRevisionName(n.namespace, n.profiles(current.Revisions.ProfileNames()))
		},
	})
	n.revision = state.current
	if n.revision == nil {
		n.stagedProfiles = n.namespace.Status.StagedProfiles
		return specErr
	}
	n.revisions = n.revision.Revisions
	if !n.in.confirming {
		n.revision.TrimCache(len(n.in.Members))
	}
	if specErr != nil {
		n.revision.ResolveCopies(n.in.Origin) // a rotated Secret still reaches the members
	}
	n.stageRevisions(specErr)
	return withDisallowedKinds(specErr, n.revision.DisallowedKinds)
}

// profiles returns nil in place of a missing profile.
func (n *namespacePlanner) profiles(names []string) []*render.Profile {
	profiles := make([]*render.Profile, len(names))
	for i, name := range names {
		profiles[i] = n.in.Profile(name)
	}
	return profiles
}

func (n *namespacePlanner) lastValid(current *render.Namespace) *render.Namespace {
	last := n.storedRevisions()
	if current != nil {
		last = current.Revisions
	}
	if stable := n.withStableProfiles(last); !slices.Equal(stable, last) {
		if revision := render.LastValidNamespace(n.namespace, stable, n.in.Profile, n.in.Config); revision != nil {
			return revision
		}
	}
	return render.LastValidNamespace(n.namespace, last, n.in.Profile, n.in.Config)
}

func (n *namespacePlanner) objects() []string {
	return n.intended.Contents.Inventory()
}

func (n *namespacePlanner) check(revision *render.Namespace) error {
	if err := render.CheckAppliedSelector(n.namespace, n.namespace.Spec.Placement); err != nil {
		return err
	}
	for _, profile := range n.profiles(n.namespace.Spec.Profiles) {
		if err := profile.CheckAppliedSelector(); err != nil {
			return err
		}
	}
	revision.ResolveCopies(n.in.Origin)
	return checkMembers(n.in.Members, revision.Placement, func(member model.Member) error {
		if _, err := revision.Bundle(member, n.in.isHost(member)); !render.IsMemberError(err) {
			return err
		}
		return nil
	})
}

// schedule also computes the placement digest, which covers everything but the spec that the members' bundles depend
// on. After a restart, it shows whether the stored status is still about these bundles.
func (n *namespacePlanner) schedule() {
	n.members = make([]namespaceMember, len(n.in.Members))
	n.notPlaced = map[placement.Reason]int{}
	hash := sha256.New()
	if n.revision != nil {
		line := []byte(n.revision.ReferenceVersions())
		hash.Write(line)
		for i, member := range n.in.Members {
			if reason := n.revision.Placement.Evaluate(member); reason != placement.Placed {
				n.notPlaced[reason]++
				continue
			}
			n.members[i] = n.renderMember(member)
			if !n.members[i].isPlaced {
				continue
			}
			line = line[:0]
			variant := n.revision.Contents.Variant(member, nil)
			for _, part := range [...]string{member.Name, " ", member.ClusterID, string(variant), "\n"} {
				line = append(line, part...)
			}
			hash.Write(line)
		}
	}
	// The digest doesn't cover which member has which revision, so that it need not change with every step of a rollout.
	if !slices.ContainsFunc(n.members, func(m namespaceMember) bool { return m.isPlaced && m.revision != n.revision }) {
		n.digest = hex.EncodeToString(hash.Sum(nil)[:8])
	}
}

// lastLedger prefers the ledger in memory. A namespace's status may be delayed, and a write of it may fail, and neither
// must lose a decision.
func (n *namespacePlanner) lastLedger() v1alpha1.Ledger {
	return ptr.Deref(n.State.ledger, n.source.Ledger)
}

func (n *namespacePlanner) removalInputs() (v1alpha1.Ledger, removal.Inputs) {
	return n.lastLedger(), n.removalInputsByPlacement()
}

// isResumed reports whether this is the first plan for a namespace that an earlier process has written a status for.
func (n *namespacePlanner) isResumed() bool {
	return n.previousGeneration == 0 && n.source.ObservedGeneration != 0
}

// isEdited reports whether the namespace was created or edited since the last plan.
func (n *namespacePlanner) isEdited() bool {
	return n.previousGeneration != n.source.Generation && !n.isResumed()
}

func (n *namespacePlanner) planMember(index int) MemberPlan {
	member := n.in.Members[index]
	m := n.members[index]
	order := bundle.Order{Bundle: m.bundle, Paused: n.source.Paused || m.isHeld, Urgent: n.isEdited()}
	switch {
	case m.isUndecided:
		return MemberPlan{Action: Keep, Order: order, isBehind: true}
	case m.isPlaced && m.bundle == nil:
		return MemberPlan{Action: Freeze, Order: order, Result: problemResult(m.problem), keepsBundle: true}
	case m.bundle != nil:
		if n.isResumed() {
			order.Previous = new(storedNamespaceResult(n.namespace, member.Name, n.digest))
		}
		return MemberPlan{Action: Put, Order: order, Revision: m.revision.Name, isBehind: m.revision != n.intended}
	case n.revision == nil && !n.isDeleting() && n.removals.Of(member.Name) == nil:
		return MemberPlan{Action: Freeze, Order: order}
	}
	return MemberPlan{Action: Drop}
}

// storedNamespaceResult reads a member's result back from a namespace's status. The result is pending unless that status
// was written for the current spec and placement digest, and is known to cover the member. So after a restart, a member
// that is down still counts as in sync, unless one of those has changed or status.problems was truncated. Then it is
// reported as ClusterNotReady.
func storedNamespaceResult(namespace *v1alpha1.FederatedNamespace, member, digest string) model.Result {
	status := namespace.Status
	if status.ObservedGeneration != namespace.Generation || status.PlacementDigest != digest || digest == "" {
		return model.Result{}
	}
	if len(status.Inventory.Prunes) > 0 {
		// The status doesn't say which stale objects the member has.
		return model.Result{}
	}
	stored := removal.Decision{Ledger: status.Ledger}
	withProblems := sets.New[string]()
	for _, p := range status.Problems {
		if stored.Of(p.Cluster) == nil {
			withProblems.Insert(p.Cluster)
		}
	}
	// While the spec is invalid, the status counts no member.
	truncated := status.Placed == 0 || int(status.Synced)+withProblems.Len() != int(status.Placed)
	if truncated && !withProblems.Has(member) {
		return model.Result{}
	}
	return StoredResult(status.Problems, member)
}

func (n *namespacePlanner) removalOrder(member model.Member, r *v1alpha1.Removal) bundle.Order {
	header := bundle.Header{Owner: n.owner, Removal: n.removalScope(member, r), UsedKinds: n.usedKinds()}
	header.RemovesClaims = r.State == v1alpha1.RemovalReleasedWithClaims
	if n.in.isHost(member) && render.IsAutoFederated(n.namespace) {
		header.Protected = []manifest.Ref{{GroupKind: manifest.Namespace, Name: n.namespace.Name}}
	}
	return bundle.Order{Bundle: bundle.NewRemoval(header), Paused: n.source.Paused, Urgent: n.isEdited()}
}

func (n *namespacePlanner) removalScope(member model.Member, r *v1alpha1.Removal) bundle.Scope {
	switch {
	case r.Policy != v1alpha1.DeletionPolicyDelete, n.in.isHost(member) && n.isNeededOnHost():
		return bundle.ScopeContents
	case r.State == v1alpha1.RemovalReleasedWithClaims:
		return bundle.ScopeNamespaceAndPVCs
	}
	return bundle.ScopeNamespace
}

// isNeededOnHost reports whether the federation itself depends on the host's Namespace of this name.
func (n *namespacePlanner) isNeededOnHost() bool {
	return render.IsAutoFederated(n.namespace) || n.in.hostNeedsNamespace(n.namespace.Name)
}
