package status

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// explanation is the output of explain -o json. It has one of Source, Workload, Member and Profile.
type explanation struct {
	standing.Outlook
	Source   *standing.Source   `json:"source,omitempty"`
	Workload *standing.Workload `json:"workload,omitempty"`
	Member   *standing.Member   `json:"member,omitempty"`
	Profile  *usage             `json:"profile,omitempty"`
	// Standings has, for a source, each member; and for a member, each source. The others have none.
	Standings []detail `json:"standings"`
	// WorkloadStandings has, for a workload, each member; and for a member, its workloads.
	WorkloadStandings []workloadDetail `json:"workloadStandings,omitempty"`
	// Remarks are about what a workload may do, but is more likely a slip.
	Remarks []string `json:"remarks,omitempty"`

	now time.Time
}

// detail is a standing with its reasons.
type detail struct {
	standing.Standing
	// Placement says why the source is placed in the member, or why not.
	Placement string `json:"placement"`
	// Overrides are those that hold in the member, in order.
	Overrides []override `json:"overrides,omitempty"`

	source *standing.Source
	member *standing.Member
}

func (d detail) heading() standing.State {
	return d.State
}

type override struct {
	// Profile is unset for one of the source's own.
	Profile string `json:"profile,omitempty"`
	// Index is its place in spec.overrides.
	Index int `json:"index"`
	// Target is Kind/name, or Namespace.
	Target string `json:"target"`

	rule placement.Rule
}

func (o override) String() string {
	entry := fmt.Sprintf("spec.overrides[%d] on %s", o.Index, o.Target)
	if o.Profile != "" {
		return fmt.Sprint(ref.Profile.Named(o.Profile), " ", entry)
	}
	return entry
}

// usage says who uses a profile.
type usage struct {
	Name string `json:"name"`
	// Exists is false for a profile that sources name and the host lacks.
	Exists bool `json:"exists"`
	// UsedBy has the sources, less their standings.
	UsedBy []standing.Source `json:"usedBy"`
}

func explain(s standing.Snapshot, profiles []v1alpha1.NamespaceProfile, subject ref.Ref) (e explanation, err error) {
	f := standing.Assess(s)
	if e.Outlook, e.Standings, e.now = f.Outlook, []detail{}, s.Now; subject.Kind == ref.Profile {
		e.Profile, err = usageOf(f, profiles, subject)
		return e, err
	}
	if err := f.Lacks(subject); err != nil {
		return e, err
	}
	if subject.Kind == ref.Workload {
		e.explainWorkload(f, f.Workload(subject.Key()), e.foresee(s, profiles)[subject.Key()])
		return e, nil
	}
	members, sources := f.Members, f.Sources
	if subject.Kind == ref.Source {
		e.Source = new(*f.Source(subject.Name))
		sources, e.Source.Standings = []standing.Source{*e.Source}, nil
	} else {
		e.Member = f.Member(subject.Name)
		members = []standing.Member{*e.Member}
		e.addWorkloadsOf(f, e.Member, e.foresee(s, profiles))
	}
	for i := range sources {
		overrides := overridesOf(sources[i].Object, profiles)
		for j := range members {
			e.Standings = append(e.Standings, newDetail(&sources[i], &members[j], overrides))
		}
	}
	return e, nil
}

func newDetail(s *standing.Source, m *standing.Member, overrides []override) detail {
	d := detail{Standing: s.In(m.Name), Placement: s.WhyPlaced(m), source: s, member: m}
	for _, o := range overrides {
		if d.Selected && o.rule.Evaluate(m.Candidate()) == placement.Placed {
			d.Overrides = append(d.Overrides, o)
		}
	}
	return d
}

func overridesOf(source *v1alpha1.FederatedNamespace, profiles []v1alpha1.NamespaceProfile) (all []override) {
	for _, name := range source.Spec.Profiles {
		if i := slices.IndexFunc(profiles, func(p v1alpha1.NamespaceProfile) bool { return p.Name == name }); i >= 0 {
			all = append(all, compileOverrides(name, profiles[i].Spec.Overrides)...)
		}
	}
	return append(all, compileOverrides("", source.Spec.Overrides)...)
}

// compileOverrides leaves out those with an invalid placement, which the source's status reports.
func compileOverrides(profile string, overrides []v1alpha1.Override) (all []override) {
	for i, o := range overrides {
		target := "Namespace"
		if o.Target != nil {
			target = o.Target.Kind + "/" + o.Target.Name
		}
		if rule, errs := placement.Compile(o.Placement, field.NewPath("placement")); len(errs) == 0 {
			all = append(all, override{profile, i, target, rule})
		}
	}
	return all
}

func usageOf(f standing.Fleet, profiles []v1alpha1.NamespaceProfile, subject ref.Ref) (*usage, error) {
	var names []string
	for _, p := range profiles {
		names = append(names, p.Name)
	}
	u := &usage{Name: subject.Name, Exists: slices.Contains(names, subject.Name), UsedBy: []standing.Source{}}
	for _, s := range f.Sources {
		if s.Standings = nil; slices.Contains(s.Object.Spec.Profiles, subject.Name) {
			u.UsedBy = append(u.UsedBy, s)
		}
	}
	if !u.Exists && len(u.UsedBy) == 0 {
		return nil, subject.NotFound(names)
	}
	return u, nil
}
