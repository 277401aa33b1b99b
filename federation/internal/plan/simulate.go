package plan

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// Host is the host's objects at one moment, real or hypothetical. Objects are stored by their cache key.
type Host struct {
	Config *config.Config
	// ID is the host's cluster ID.
	ID  string
	Now time.Time

	Clusters   map[string]*v1alpha1.Cluster
	Namespaces map[string]*v1alpha1.FederatedNamespace
	Profiles   map[string]*v1alpha1.NamespaceProfile
	Workloads  map[string]*v1alpha1.FederatedWorkload
	Addons     map[string]*v1alpha1.FederatedAddon
	Strategies map[string]*v1alpha1.RolloutStrategy

	// Secrets and ConfigMaps may include objects that are no origins. Missing origins are reported only if HasOrigins
	// says that these maps have all of them.
	Secrets    map[string]*corev1.Secret
	ConfigMaps map[string]*corev1.ConfigMap
	HasOrigins bool
	// Revisions holds the stored revisions by name. Without them, the last valid revision of an invalid source is unknown.
	Revisions map[string]*render.Revision
}

// Members returns the host's members, sorted by name. All are Paused if the fleet is.
func (h *Host) Members() []model.Member {
	var members []model.Member
	for _, name := range slices.Sorted(maps.Keys(h.Clusters)) {
		member := model.MemberFromCluster(h.Clusters[name])
		member.Paused = member.Paused || h.Config.Paused
		members = append(members, member)
	}
	return members
}

// Outcome is what the controller-manager would do for one source, if the members stay as the statuses describe them.
type Outcome struct {
	// Intents holds, by member, what the source would get there once its rollouts have ended. It wants nothing of any other
	// member.
	Intents map[string]Intent
	// Reason and Message say why the source can't be delivered as it is written, in whole or in part. Reason is Invalid,
	// MissingReference, NoClusters or empty.
	Reason, Message string
	// Frozen is true if the members keep the last valid revision. If RevisionUnknown is true too, they keep whatever they
	// have, and Intents doesn't show that.
	Frozen, RevisionUnknown bool
	// Warnings are about what is allowed, but is likely to be a mistake.
	Warnings []string

	// Rollouts are the changes that would reach the members in stages: the source's own, and then those of its profiles.
	Rollouts []Rollout
	// Inventory has the prunes that the source would have. Each bundle in Intents lists those of a recorded change.
	Inventory v1alpha1.Inventory
	// Preapprovals are the annotations that would approve the deletions that wait in the deletion brake.
	Preapprovals []Preapproval
	// Values holds, by member, the values of the variables in its Intent, by the way they are written.
	Values map[string]map[string]string
	// Kept says, by member, why it would keep what it has although the source is valid, as when a variable has no value there.
	// Such a member has no Intent.
	Kept map[string]string
	// Why says, for every member, why a workload is or is not scheduled there.
	Why map[string]string
	// EvictionDue says, by member, when a workload's instance will be evicted if nothing changes.
	EvictionDue map[string]time.Time

	copiesErr, schedulingErr *render.SpecError
	plan                     *Plan
	// all holds the outcomes of the same simulation.
	all Outcomes
}

// addMember records a member's values, or its problem. Both may be nil.
func (o *Outcome) addMember(name string, values map[string]string, problem *model.Problem) {
	if problem != nil {
		o.Kept[name] = problem.Message
	} else if len(values) > 0 {
		o.Values[name] = values
	}
}

// PruneOf returns the prune that lists an object for a member, or nil.
func (o Outcome) PruneOf(member string, object manifest.Ref) *v1alpha1.Prune {
	id := object.ID()
	for i, prune := range o.Inventory.Prunes {
		if slices.Contains(prune.Objects, id) && removal.AppliesTo(prune, member) {
			return &o.Inventory.Prunes[i]
		}
	}
	return nil
}

// MayTakeOver reports whether the source may take over an object that another source owns in a member.
func (o Outcome) MayTakeOver(member string, transfer v1alpha1.WorkTransfer) bool {
	p := *o.plan
	p.in.Lane = func(int) Lane { return finalLane{outcomes: o.all, member: member} }
	index, found := model.FindMember(p.in.Members, member)
	return found && p.mayTakeOver(index, transfer)
}

// Intent is what a source would get in one member.
type Intent struct {
	// Bundle is what the member's lane gets: at once, or when the Removal is released. The purge of an evicted instance
	// has a bundle that removes, and no Removal.
	Bundle  *bundle.Bundle
	Removal *v1alpha1.Removal
	// AwaitsReplacement is true if the member keeps what it runs until that is Healthy elsewhere. Then it loses all of it
	// if it has a Removal or an Eviction, and otherwise some replicas.
	AwaitsReplacement bool
	// Eviction is a workload's eviction from the member, or nil.
	Eviction *v1alpha1.Eviction
	// Paused is true if the source, the member or the fleet is paused. For a workload, it is also true while a purge is
	// not due, or while the namespace is not in sync.
	Paused bool
	// ClusterID is the member's cluster ID, if that is known.
	ClusterID string
}

// Outcomes holds the Outcome of every source.
type Outcomes map[model.SourceRef]Outcome

// Simulate plans every source on a host, without asking any member. If earlier is not nil, it simulates a
// controller-manager that has first arrived at those outcomes.
func Simulate(host *Host, earlier Outcomes) Outcomes {
	s := newSimulation(host, earlier)
	s.planAll()
	// A prune counts against the budget once its status is stored. The controller-manager then plans the others again.
	s.overBudget = s.sourcesOverPruneBudget()
	if s.overBudget.Len() > 0 {
		s.planAll()
	}
	return s.outcomes
}

func (s *simulation) planAll() {
	// Namespaces go first, because a workload's plan reads its namespace's bundles and status.
	for _, source := range s.sources {
		p := s.plan(source)
		s.outcomes[source.Ref] = s.outcomeOf(p)
		if namespace, ok := source.Object.(*v1alpha1.FederatedNamespace); ok && s.withWorkloads.Has(namespace.Name) {
			s.plannedNamespaces[namespace.Name] = p.Status().Object.(*v1alpha1.FederatedNamespace)
		}
	}
}

// sourcesOverPruneBudget returns the sources whose prunes are held once all the planned inventories are stored.
func (s *simulation) sourcesOverPruneBudget() sets.Set[model.SourceRef] {
	var waiting []Source
	for _, source := range s.sources {
		source.Inventory = s.outcomes[source.Ref].Inventory
		if removal.WaitingObjects(source.Inventory, source.Source) > 0 {
			waiting = append(waiting, source)
		}
	}
	overBudget := sets.New[model.SourceRef]()
	for _, source := range waiting {
		own := removal.WaitingObjects(source.Inventory, source.Source)
		if PruneBudgetExceeded(s.inputs.Config.MaxPendingDeletions, source, own, slices.Values(waiting)) {
			overBudget.Insert(source.Ref)
		}
	}
	return overBudget
}

type simulation struct {
	host   *Host
	inputs Inputs
	// sources has the namespaces before the workloads.
	sources       []Source
	byNamespace   map[string][]Source
	withWorkloads sets.Set[string]
	overBudget    sets.Set[model.SourceRef]

	earlier, outcomes Outcomes
	// plannedNamespaces holds the namespaces that have workloads, with the status that their plan would store.
	plannedNamespaces map[string]*v1alpha1.FederatedNamespace
}

func newSimulation(host *Host, earlier Outcomes) *simulation {
	s := &simulation{
		host:              host,
		withWorkloads:     sets.New[string](),
		byNamespace:       map[string][]Source{},
		earlier:           earlier,
		outcomes:          Outcomes{},
		plannedNamespaces: map[string]*v1alpha1.FederatedNamespace{},
	}
	for _, namespace := range host.Namespaces {
		s.sources = append(s.sources, NamespaceSource(namespace))
	}
	for _, workload := range host.Workloads {
		s.sources = append(s.sources, WorkloadSource(workload))
		s.withWorkloads.Insert(workload.Namespace)
	}
	for _, addon := range host.Addons {
		s.sources = append(s.sources, AddonSource(addon))
	}
	for _, source := range s.sources {
		for _, namespace := range source.Namespaces() {
			s.byNamespace[namespace] = append(s.byNamespace[namespace], source)
		}
	}
	profiles := map[string]*render.Profile{}
	for name, profile := range host.Profiles {
		profiles[name] = render.NewProfile(profile, host.Config.NamespaceKinds)
	}
	origins := host.origins()

	// A pause of the fleet counts as a pause of each member, so that the outcome shows what waits for it to end.
	cfg := *host.Config
	cfg.Paused = false
	members := host.Members()
	s.inputs = Inputs{
		Config:   &cfg,
		HostID:   host.ID,
		Now:      host.Now,
		Members:  members,
		LastSeen: func(member model.Member) time.Time { return host.Now.Add(heartbeatLag(&cfg, member)) },
		Fleet:    failover.Fleet{}.Next(members, 0, host.Now),
		Profile:  func(name string) *render.Profile { return profiles[name] },
		Strategy: func(name string) *v1alpha1.RolloutStrategy { return host.Strategies[name] },
		Namespace: func(name string) *v1alpha1.FederatedNamespace {
			return cmp.Or(s.plannedNamespaces[name], host.Namespaces[name])
		},
		Origin:   func(namespace string, ref manifest.Ref) *render.Origin { return origins[namespace][ref] },
		Revision: func(name string) *render.Revision { return host.Revisions[name] },
		HostNamespaceInUse: func(name string) bool {
			return len(origins[name]) > 0 || s.withWorkloads.Has(name)
		},
		AdmitEviction:        func() time.Time { return time.Time{} },
		assumeReportedHealth: true,
		neverWait:            true,
		skipStages:           true,
	}
	return s
}

// origins returns the labelled Secrets and ConfigMaps, by namespace.
func (h *Host) origins() map[string]map[manifest.Ref]*render.Origin {
	origins := map[string]map[manifest.Ref]*render.Origin{}
	add := func(object metav1.Object, kind schema.GroupKind) {
		if object.GetLabels()[v1alpha1.LabelCopy] != "true" {
			return
		}
		namespace := object.GetNamespace()
		if origins[namespace] == nil {
			origins[namespace] = map[manifest.Ref]*render.Origin{}
		}
		ref := manifest.Ref{GroupKind: kind, Name: object.GetName()}
		origins[namespace][ref] = render.NewOrigin(object, h.Config.IgnoredMetadataPrefixes)
	}
	for _, secret := range h.Secrets {
		add(secret, manifest.Secret)
	}
	for _, configMap := range h.ConfigMaps {
		add(configMap, manifest.ConfigMap)
	}
	return origins
}

// plan plans a source, and pretends to store its status until the plan can be acted on.
func (s *simulation) plan(source Source) *Plan {
	// Each step of package failover that needs no response from a member comes at most once.
	const maxRounds = 5

	earlier := s.earlier[source.Ref]
	var state State
	if earlier.plan != nil && earlier.plan.source.UID == source.UID {
		state = earlier.plan.State
	} else {
		earlier = Outcome{}
	}
	in := s.inputs
	in.Lane = func(index int) Lane {
		return simulatedLane{simulation: s, member: &in.Members[index], planning: source.Ref, earlier: earlier.Intents}
	}
	in.earlierBundle = func(index int) *bundle.Bundle {
		if intent := earlier.Intents[in.Members[index].Name]; intent.ClusterID == in.Members[index].ClusterID {
			return intent.Bundle
		}
		return nil
	}
	in.BudgetExceeded = func() bool {
		return BudgetExceeded(in.Config.MaxPendingDeletions, source.Ref, slices.Values(s.sources), in.Members)
	}

	in.PruneBudgetExceeded = func(waiting int) bool {
		return s.overBudget.Has(source.Ref) ||
			PruneBudgetExceeded(in.Config.MaxPendingDeletions, source, waiting, slices.Values(s.sources))
	}
	in.ProfileUsers = func(name string) iter.Seq[Source] {
		return slices.Values(slices.DeleteFunc(slices.Clone(s.sources), func(other Source) bool {
			namespace, ok := other.Object.(*v1alpha1.FederatedNamespace)
			return !ok || !slices.Contains(namespace.Spec.Profiles, name)
		}))
	}
	in.Siblings = func() []Source {
		return source.Siblings(func(namespace string) []Source { return s.byNamespace[namespace] })
	}
	p := Make(source, state, in)
	for round := 0; p.awaitsStatus && round < maxRounds; round++ {
		p = Make(WorkloadSource(p.Status().Object.(*v1alpha1.FederatedWorkload)), p.State, in)
	}
	return p
}

func (s *simulation) outcomeOf(p *Plan) Outcome {
	outcome := Outcome{Intents: map[string]Intent{}, Frozen: p.specErr != nil, plan: p, all: s.outcomes}
	outcome.Values = map[string]map[string]string{}
	outcome.Kept = map[string]string{}
	outcome.RevisionUnknown = outcome.Frozen && len(p.revisions) == 0
	for i, m := range p.Members {
		member := p.in.Members[i]
		intent := Intent{Paused: member.Paused || p.source.Paused, ClusterID: member.ClusterID}
		intent.Eviction, intent.AwaitsReplacement = p.moveOutOf(member.Name)
		switch {
		case m.Removal != nil:
			intent.Bundle = p.planner.removalOrder(member, m.Removal).Bundle
			intent.Removal = m.Removal
		case m.Action == Put || m.Action == Keep:
			intent.Bundle = m.Order.Bundle
			intent.Paused = intent.Paused || m.Order.Paused
		}
		if intent.Bundle != nil {
			outcome.Intents[member.Name] = intent
		}
	}

	outcome.Inventory = p.inventory
	outcome.Preapprovals = p.preapprovals()
	p.planner.describe(&outcome)
	for _, revision := range p.revisions {
		if warning := revision.VariablesWarning(); warning != "" {
			outcome.Warnings = append(outcome.Warnings, warning)
		}
	}
	if !s.host.HasOrigins {
		outcome.copiesErr = nil
	}
	if err := cmp.Or(p.specErr, outcome.copiesErr, outcome.schedulingErr); err != nil {
		outcome.Reason = err.Reason
		outcome.Message = err.Message
	}
	return outcome
}

// moveOutOf returns a member's eviction, if it has one, and whether the move out of it waits for a replacement.
func (p *Plan) moveOutOf(member string) (eviction *v1alpha1.Eviction, awaitsReplacement bool) {
	if workload, ok := p.source.Object.(*v1alpha1.FederatedWorkload); ok {
		eviction = failover.State{Evictions: workload.Status.Evictions}.Eviction(member)
	}
	if eviction != nil {
		return eviction, eviction.State == v1alpha1.EvictionReplacing
	}
	move := failover.State{PendingMoves: p.pendingMoves}.PendingMove(member)
	return nil, move != nil && move.WaitsFor == v1alpha1.WaitReplacement
}

// simulatedLane imitates a member's lane, using the simulation's outcomes and the statuses on the host.
type simulatedLane struct {
	// Lane is nil. It supplies the methods that only Dispatch calls, which a simulation never does.
	Lane
	simulation *simulation
	member     *model.Member
	// planning is the source that is being planned, and earlier holds its intents in the earlier simulation.
	planning model.SourceRef
	earlier  map[string]Intent
}

func (l simulatedLane) Get(source model.SourceRef) (*bundle.Bundle, model.Result) {
	switch {
	case source.IsWorkload():
		return nil, model.Result{} // so the workload's plan reads the result from its status
	case source == l.planning:
		if intent := l.earlier[l.member.Name]; intent.ClusterID == l.member.ClusterID {
			return intent.Bundle, model.Result{}
		}
		return nil, model.Result{}
	}

	// A workload asks for its namespace. Assume that it is in sync, unless its current status has a settled problem.
	namespace := l.simulation.host.Namespaces[source.Key()]
	if namespace == nil || source.IsAddon() {
		return nil, model.Result{}
	}
	result := StoredResult(namespace.Status.Problems, l.member.Name)
	if !result.Settled || namespace.Status.ObservedGeneration != namespace.Generation {
		result = model.Result{Settled: true}
	}
	outcome := l.simulation.outcomes[source]
	if outcome.Kept[l.member.Name] != "" {
		outcome = l.simulation.earlier[source] // the lane goes on with the bundle that it has
	}
	return outcome.Intents[l.member.Name].Bundle, result
}

func (simulatedLane) RunsWorkload(model.SourceRef) (runs, known bool) {
	return false, true
}

// finalLane is a member's lane once it has got the bundles of all outcomes. It supports only Get.
type finalLane struct {
	Lane
	outcomes Outcomes
	member   string
}

func (l finalLane) Get(source model.SourceRef) (*bundle.Bundle, model.Result) {
	intent := l.outcomes[source].Intents[l.member]
	if intent.Removal != nil && !l.outcomes[source].plan.isRemovalDue(l.member) {
		return nil, model.Result{}
	}
	return intent.Bundle, model.Result{Settled: true}
}
