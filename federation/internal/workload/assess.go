package workload

import (
	"cmp"
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/origins"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/synced"
)

// surroundings is all that a workload is assessed by, beside itself. The controller's sync, its confirmation of
// deletes and atollctl differ in nothing else.
type surroundings struct {
	Options
	federation, hostID string
	now                time.Time
	// paused is set if the whole fleet is.
	paused  bool
	targets []delivery.Target
	fleet   failover.Fleet
	grant   grant
	origins origins.Lookup
	lanes   lanes

	// incidental is set if the workload goes with its CRD or its namespace on the host.
	incidental bool
	patient    bool
	admit      func() time.Time
	crowded    func() bool
}

// lanes is what the members have said.
type lanes interface {
	has(delivery.Target, delivery.Source) (*delivery.Bundle, delivery.Result)
	holds(delivery.Target, delivery.Source) (holds, known bool)
	heard(delivery.Target) time.Time
	// recall returns how a copy stood, by its entry in the status, for a lane that doesn't have it.
	recall(entry *v1alpha1.WorkloadCluster, wished rendered, problems []v1alpha1.Problem) delivery.Result
}

// rendering is what has been made of a workload's spec.
type rendering struct {
	generation int64
	// latest and err, of which one is nil, are what became of that generation.
	latest *wish
	err    error
	// good is the last wish that held for all its members, if this process has seen one.
	good *wish
}

// update brings the good wish up to date, or returns why the last one stays. A workload that is being deleted
// wishes nothing.
func (r *rendering) update(source *v1alpha1.FederatedWorkload, options Options, members []placement.Candidate) *synced.Fault {
	if source.DeletionTimestamp != nil {
		*r = rendering{}
		return nil
	}
	if r.generation != source.Generation || r.latest == nil && r.err == nil {
		r.generation = source.Generation
		r.latest, r.err = newWish(source, options.Kinds)
	}
	err := r.err
	if err == nil {
		err = r.latest.check(members)
	}
	if err != nil {
		return synced.Invalid(err)
	}
	r.good = r.latest
	return nil
}

// assessment is what follows for one workload at one moment. Making one changes nothing in a lane or on the host.
type assessment struct {
	surroundings
	source *v1alpha1.FederatedWorkload
	name   delivery.Source
	owner  delivery.Owner
	// wish is nil if there is no good one. fault says why it is not the latest, or is of no use.
	wish  *wish
	fault *synced.Fault

	stored   failover.State
	members  []member
	copies   map[*variant]*copies
	decision failover.Decision
	removals removal.Decision
	// isStored is set if the status already wants of each member what the decision does. Until then the lanes get
	// nothing new, so that a crash can lose no pick that was acted on.
	isStored bool
	// dividesAnew is set if the decision shares the replicas among other members than the status does.
	dividesAnew bool
}

func assess(r *rendering, source *v1alpha1.FederatedWorkload, s surroundings) *assessment {
	a := &assessment{
		surroundings: s, source: source, name: delivery.NewSource(kind, keyOf(source)),
		stored: failover.StateOf(source.Status), copies: map[*variant]*copies{},
	}
	a.owner = delivery.Owner{
		Federation: s.federation, Source: a.name, SourceUID: source.UID, Namespace: source.Namespace,
		Adopt: source.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt && s.grant.allowsAdoption(),
	}
	if a.fault = r.update(source, s.Options, a.candidates()); !a.isDeleting() {
		a.fault = cmp.Or(a.fault, s.grant.fault)
	}
	a.wish = r.good
	a.takeStock()
	a.decision = failover.Decide(a.stored, a.situation(), s.now)
	a.isStored = a.decision.WantsTheSame(a.stored)
	a.dividesAnew = a.wish != nil && a.wish.totals != nil && !slices.Equal(a.stored.Sharers(), a.decision.Sharers())
	a.decideRemovals()
	return a
}

func (a *assessment) candidates() []placement.Candidate {
	candidates := make([]placement.Candidate, len(a.targets))
	for i, t := range a.targets {
		candidates[i] = lifecycle.Candidate(t)
	}
	return candidates
}

func (a *assessment) isDeleting() bool {
	return a.source.DeletionTimestamp != nil
}

func (a *assessment) isPaused() bool {
	return a.paused || a.source.Spec.Paused
}

func (a *assessment) isFrozen() bool {
	return a.fault != nil || a.isPaused() || a.isDeleting()
}

// takeStock finds out what the stored state wishes in each member, and how that stands.
func (a *assessment) takeStock() {
	a.members = make([]member, len(a.targets))
	var provided *delivery.Bundle
	var sharers []placement.Site
	sharing := a.stored.Sharers()
	for i, t := range a.targets {
		bundle, result := a.lanes.has(t, namespace.Source(a.source.Namespace))
		a.members[i] = member{Target: t, role: a.stored.Role(t.Name, t.ID), footing: a.grant.footingIn(t, bundle, result)}
		if bundle != nil && bundle.Removal == "" {
			provided = cmp.Or(provided, bundle)
		}
		if _, shares := slices.BinarySearch(sharing, t.Name); shares {
			sharers = append(sharers, placement.Site{Candidate: lifecycle.Candidate(t), Merit: a.stored.Seniority(t.Name)})
		}
	}
	var shares map[string]map[string]int32
	if a.wish != nil {
		a.wish.bundles.age()
		shares = a.wish.divide(sharers)
	}
	for i := range a.members {
		a.render(&a.members[i], shares, provided)
		a.listen(&a.members[i])
	}
	if a.wish != nil && len(a.copies) == 0 { // what is missing matters before a member is picked, too
		plain := a.wish.variant("")
		a.copies[plain] = a.wish.copiesOf(plain, a.source.Namespace, a.origins, provided)
	}
}

func (a *assessment) situation() failover.Situation {
	s := failover.Situation{
		Policy: failover.PolicyOf(a.source.Spec.Failover), Members: make([]failover.Member, len(a.members)),
		Frozen: a.isFrozen(), Generation: a.source.Generation, Edited: a.source.Status.ObservedGeneration != a.source.Generation,
		Patient: a.patient, Fleet: a.fleet, Admit: a.admit, Incomplete: a.unusableCopies() != nil,
	}
	if a.wish != nil {
		s.Policy, s.Request, s.Divided = a.wish.policy, a.wish.request, a.wish.totals != nil
	}
	for i := range a.members {
		s.Members[i] = a.describe(&a.members[i])
	}
	return s
}

// decideRemovals leaves to the ledger the members that the decision doesn't keep. It forgets one that is purged,
// and one that the namespace leaves behind.
func (a *assessment) decideRemovals() {
	kept := map[string]bool{}
	s := removal.Situation{
		Source: removal.OfWorkload(a.source), Keeps: func(name string) bool { return kept[name] }, Incidental: a.incidental,
		// A placement that yields no member is in doubt, and stops the removals that an earlier one began.
		Faulty: a.fault != nil || a.decision.Reason == v1alpha1.ReasonNoClusters,
	}
	for i, entry := range lifecycle.Members(a.targets) {
		m := &a.members[i]
		role := a.decision.Role(m.Name, m.ID)
		if kept[m.Name] = role != failover.None; role != failover.Purged && (kept[m.Name] || !a.isLeftBehind(m)) {
			entry.Lane = lifecycle.LaneState(a.lanes.has(m.Target, a.name))
			s.Members = append(s.Members, entry)
		}
	}
	a.removals = removal.Decide(a.source.Status.Ledger, s, removal.Brake{Delay: a.DeletionDelay, Crowded: a.crowded}, a.now)
}

// isLeftBehind reports whether the only thing against a member is that the namespace has left it under Retain.
func (a *assessment) isLeftBehind(m *member) bool {
	return !a.isFrozen() && m.footing.outside && a.grant.retains() && a.wish.rule.Judge(lifecycle.Candidate(m.Target)) == placement.Placed
}
