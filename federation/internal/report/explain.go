package report

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/plan"
)

// Explanation gives the reasons behind the state of one object. Exactly one of Namespace, Workload, Addon, Member and
// Profile is set.
type Explanation struct {
	Freshness
	// The sources have no Entries, since the details replace them.
	Namespace *SourceView   `json:"source,omitempty"`
	Workload  *SourceView   `json:"workload,omitempty"`
	Addon     *SourceView   `json:"addon,omitempty"`
	Member    *MemberView   `json:"member,omitempty"`
	Profile   *ProfileUsage `json:"profile,omitempty"`
	// NamespaceDetails has every member for a namespace, and every namespace for a member.
	NamespaceDetails []Detail `json:"standings"`
	// WorkloadDetails has every member for a workload. For a member, it has the workloads that have an entry for it.
	WorkloadDetails []Detail `json:"workloadStandings,omitempty"`
	// AddonDetails has every member for an add-on, and every add-on for a member.
	AddonDetails []Detail `json:"addonStandings,omitempty"`
	// SpecWarnings are about what the spec of a workload or an add-on allows, but is likely to be a mistake.
	SpecWarnings []string `json:"remarks,omitempty"`

	// MessageMatters is true if a namespace's Message may say something that its details don't: a problem of the whole
	// namespace, or a warning about its spec.
	MessageMatters bool `json:"-"`
	// Now is the host's time.
	Now time.Time `json:"-"`
}

// Detail is an Entry with the reasons for it.
type Detail struct {
	Entry
	// Placement says why the source is or is not placed in the member. It is empty if the member is not known.
	Placement string `json:"placement,omitempty"`
	// Overrides are those that apply in the member, in order.
	Overrides []OverrideView `json:"overrides,omitempty"`
	// SkippedProfiles are those of a namespace's profiles whose placement doesn't select the member.
	SkippedProfiles []SkippedProfile `json:"skippedProfiles,omitempty"`
	// Kept says why the member can't get the latest spec although that is valid, as when a variable has no value there.
	Kept string `json:"kept,omitempty"`
	// Due is when a workload's instance will be evicted if nothing changes.
	Due metav1.Time `json:"due,omitzero"`

	// AboutToBePlaced is true if a workload will be scheduled to the member, but its status doesn't say so yet.
	AboutToBePlaced bool        `json:"-"`
	SourceView      *SourceView `json:"-"`
	// MemberView is nil if the member is not known.
	MemberView *MemberView `json:"-"`
}

// Waits returns the source's waits that concern only this member.
func (d Detail) Waits() []Wait {
	return d.SourceView.WaitsIn(d.Member)
}

// ProfileUsage lists the namespaces that use a profile.
type ProfileUsage struct {
	Name string `json:"name"`
	// Exists is false if the host has no such profile.
	Exists bool `json:"exists"`
	// Ready is the profile's Ready condition. It is set only if the profile exists.
	Ready Condition `json:"ready,omitzero"`
	// Rollout is set unless the profile has no strategy, or its rollout is complete.
	Rollout *RolloutView `json:"rollout,omitempty"`
	// HasPlacement is true if the profile is limited to some members. Members are those that its placement selects.
	HasPlacement bool     `json:"hasPlacement,omitempty"`
	Members      []string `json:"members,omitempty"`
	// UsedBy has the namespaces that name the profile, without their Entries.
	UsedBy []SourceView `json:"usedBy"`
}

// Explainer explains the objects on one host.
type Explainer struct {
	host  *plan.Host
	read  ReadStatus
	fleet Fleet
}

// NewExplainer returns the Explainer for a host. If the host lacks its profiles, their overrides are left out.
func NewExplainer(host *plan.Host, read ReadStatus) Explainer {
	return Explainer{host: host, read: read, fleet: NewFleet(host, read)}
}

// Fleet returns the state of the federation on the host.
func (x Explainer) Fleet() Fleet {
	return x.fleet
}

func (x Explainer) newExplanation() Explanation {
	return Explanation{Freshness: x.fleet.Freshness, NamespaceDetails: []Detail{}, Now: x.host.Now}
}

// Source explains a source of any kind. The host must have it.
func (x Explainer) Source(source model.SourceRef) Explanation {
	e := x.newExplanation()
	s := x.fleet.Source(source)
	switch {
	case source.IsWorkload():
		outcome := x.simulateWorkloads(sets.New(s.Namespace), &e)[source]
		e.Workload = withoutEntries(*s)
		e.SpecWarnings = outcome.Warnings
		e.WorkloadDetails = x.allDetails(s, outcome)
	case source.IsAddon():
		outcome := x.simulateAlone(s)
		e.Addon = withoutEntries(*s)
		e.SpecWarnings = outcome.Warnings
		e.AddonDetails = x.allDetails(s, outcome)
	default:
		outcome := x.simulateAlone(s)
		e.Namespace = withoutEntries(*s)
		e.NamespaceDetails = append(e.NamespaceDetails, x.allDetails(s, outcome)...)
		e.MessageMatters = s.OwnProblem() != "" || s.Reason == Synced && (outcome.Frozen || len(outcome.Warnings) > 0)
	}
	return e
}

// allDetails returns a source's Detail for every member, including those that only its status names.
func (x Explainer) allDetails(s *SourceView, outcome plan.Outcome) []Detail {
	details := x.details(s, x.fleet.Members, outcome)
	for _, entry := range s.Entries {
		if x.fleet.Member(entry.Member) == nil {
			details = append(details, Detail{Entry: entry, SourceView: s})
		}
	}
	return details
}

// Member explains a member. The host must have it.
func (x Explainer) Member(name string) Explanation {
	e := x.newExplanation()
	e.Member = x.fleet.Member(name)
	members := []MemberView{*e.Member}
	var workloads []SourceView
	namespaces := sets.New[string]()
	for _, s := range x.fleet.Workloads {
		if entry := s.In(name); entry.State != NotPlaced || entry.Eviction != nil {
			workloads = append(workloads, s)
			namespaces.Insert(s.Namespace)
		}
	}
	outcomes := x.simulateWorkloads(namespaces, &e)
	for _, s := range workloads {
		e.WorkloadDetails = append(e.WorkloadDetails, x.details(&s, members, outcomes[s.Ref])...)
	}

	// What a namespace or an add-on gives to one member doesn't depend on the others.
	host := *x.host
	host.Clusters = map[string]*v1alpha1.Cluster{name: e.Member.Cluster}
	host.Workloads = nil
	if x.read.KindsError == nil {
		outcomes = plan.Simulate(&host, nil)
	}
	for _, s := range x.fleet.Namespaces {
		e.NamespaceDetails = append(e.NamespaceDetails, x.details(&s, members, outcomes[s.Ref])...)
	}
	for _, s := range x.fleet.Addons {
		e.AddonDetails = append(e.AddonDetails, x.details(&s, members, outcomes[s.Ref])...)
	}
	return e
}

// Profile explains a profile, which need not exist.
func (x Explainer) Profile(name string) Explanation {
	e := x.newExplanation()
	e.Profile = &ProfileUsage{Name: name, Exists: x.host.Profiles[name] != nil, UsedBy: []SourceView{}}
	if e.Profile.Exists {
		subject := ProfileSubject(x.host.Profiles[name])
		e.Profile.Ready = subject.ready()
		e.Profile.Rollout = subject.openRollout()
		e.Profile.Members, e.Profile.HasPlacement = x.selectedBy(x.host.Profiles[name].Spec.Placement)
	}
	for _, s := range x.fleet.Namespaces {
		if slices.Contains(x.host.Namespaces[s.Name].Spec.Profiles, name) {
			e.Profile.UsedBy = append(e.Profile.UsedBy, *withoutEntries(s))
		}
	}
	return e
}

// selectedBy returns the members that a placement selects. isSet is false if there is no valid placement.
func (x Explainer) selectedBy(p *v1alpha1.Placement) (members []string, isSet bool) {
	rule := compilePlacement(p)
	if p == nil || rule == nil {
		return nil, false
	}
	for _, m := range x.fleet.Members {
		if rule.Matches(m.Model) {
			members = append(members, m.Name)
		}
	}
	return members, true
}

func withoutEntries(s SourceView) *SourceView {
	s.Entries = nil
	return &s
}

// details returns a source's Detail for each of the members. The outcome is zero if it is not known.
func (x Explainer) details(s *SourceView, members []MemberView, outcome plan.Outcome) []Detail {
	layers := x.layersOf(s)
	var details []Detail
	for i := range members {
		m := &members[i]
		d := Detail{Entry: s.In(m.Name), SourceView: s, MemberView: m}
		switch {
		case s.Ref.IsWorkload():
			d.Placement = outcome.Why[m.Name]
			d.Due = metav1.NewTime(outcome.EvictionDue[m.Name])
			// An instance that is being replaced still gets a bundle, although the workload is not scheduled there.
			b := outcome.Intents[m.Name].Bundle
			d.AboutToBePlaced = !d.Selected && !d.Eviction.InProgress() && b != nil && !b.IsRemoval()
		case s.Deleting:
			d.Placement = "the source is being deleted"
		case s.rule == nil:
			d.Placement = "the placement is invalid, so the last valid one stays in force"
		default:
			d.Placement = s.rule.Explain(m.Model)
		}
		if d.Selected {
			d.Kept = outcome.Kept[m.Name]
			d.addLayers(layers, outcome)
		}
		details = append(details, d)
	}
	return details
}

// simulateWorkloads returns what the controller-manager would decide for the workloads in some namespaces. It returns nil
// if the user may not read the members. If the kinds are unknown, it returns nil, and adds a warning to e if that matters.
func (x Explainer) simulateWorkloads(namespaces sets.Set[string], e *Explanation) plan.Outcomes {
	if x.fleet.MembersHidden || len(namespaces) == 0 {
		return nil
	}
	if err := x.read.KindsError; err != nil {
		e.Warn("the reasons for scheduling and the times of moves are left out: %v", err)
		return nil
	}
	host := *x.host
	host.Namespaces = maps.Clone(host.Namespaces)
	host.Workloads = maps.Clone(host.Workloads)
	maps.DeleteFunc(host.Namespaces, func(name string, _ *v1alpha1.FederatedNamespace) bool { return !namespaces.Has(name) })
	maps.DeleteFunc(host.Workloads, func(_ string, w *v1alpha1.FederatedWorkload) bool { return !namespaces.Has(w.Namespace) })
	return plan.Simulate(&host, nil)
}

// simulateAlone returns what the controller-manager would decide for a namespace or an add-on, if it were the only source.
// The outcome is Frozen if the user may not read the namespace's profiles.
func (x Explainer) simulateAlone(s *SourceView) plan.Outcome {
	host := *x.host
	host.Namespaces = nil
	host.Workloads = nil
	host.Addons = nil
	switch object := s.Object.(type) {
	case *v1alpha1.FederatedNamespace:
		host.Namespaces = map[string]*v1alpha1.FederatedNamespace{s.Name: object}
	case *v1alpha1.FederatedAddon:
		host.Addons = map[string]*v1alpha1.FederatedAddon{s.Name: object}
	}
	return plan.Simulate(&host, nil)[s.Ref]
}
