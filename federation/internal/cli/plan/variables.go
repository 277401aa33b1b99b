package plan

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// This file shows what variables stand for in the members, and which members lack a value.

// These limit only the text for people.
const (
	maxShownValues     = 50
	maxShownValueBytes = 100
)

// valueView is the value that a variable has in each of some sources, in each of some members.
type valueView struct {
	// Variable is as it is written, with any default.
	Variable string `json:"variable"`
	Value    string `json:"value"`
	// Previous is set if the variable has another value there now.
	Previous *string           `json:"previous,omitempty"`
	Sources  []model.SourceRef `json:"sources"`
	Members  []string          `json:"members"`
}

// assignment is a valueView without its locations.
type assignment struct {
	variable, value, previous string
	isChange                  bool
}

// addValues adds all values of the covered sources, and the new ones of the others.
func (c *comparison) addValues(covered sets.Set[model.SourceRef]) {
	type group struct {
		assignment
		members string
	}
	views := map[group]*valueView{}
	for _, source := range slices.Sorted(maps.Keys(c.after)) {
		for a, members := range c.assignmentsOf(source, covered.Has(source)) {
			key := group{a, strings.Join(members, " ")}
			if views[key] == nil {
				views[key] = &valueView{Variable: a.variable, Value: a.value, Members: members}
			}
			if a.isChange {
				views[key].Previous = &a.previous
			}
			views[key].Sources = append(views[key].Sources, source)
		}
	}
	for _, v := range views {
		c.cs.Values = append(c.cs.Values, *v)
	}
	slices.SortFunc(c.cs.Values, func(a, b valueView) int {
		return cmp.Or(
			cmp.Compare(a.Variable, b.Variable),
			slices.Compare(a.Members, b.Members),
			slices.Compare(a.Sources, b.Sources),
		)
	})
}

// assignmentsOf returns the sorted members that get each of a source's values.
func (c *comparison) assignmentsOf(source model.SourceRef, withUnchanged bool) map[assignment][]string {
	members := map[assignment][]string{}
	values := c.after[source].Values
	for _, member := range slices.Sorted(maps.Keys(values)) {
		for variable, value := range values[member] {
			a := assignment{variable: variable, value: value}
			previous, hadValue := c.before[source].Values[member][variable]
			if hadValue && previous != value {
				a.previous = previous
				a.isChange = true
			}
			if withUnchanged || a.isChange || !hadValue {
				members[a] = append(members[a], member)
			}
		}
	}
	return members
}

// addKeptMembers adds a refusal for each member that would keep what it has of a source. It leaves out those that do so
// already, unless the objects cover the source or have the member's Cluster.
func (c *comparison) addKeptMembers(objects []*inputObject, covered sets.Set[model.SourceRef]) {
	given := sets.New[string]()
	for _, object := range objects {
		if object.resource == cli.Clusters {
			given.Insert(object.GetName())
		}
	}
	for source, outcome := range c.after {
		for member, why := range outcome.Kept {
			if covered.Has(source) || given.Has(member) || why != c.before[source].Kept[member] {
				c.cs.addProblem(source, model.Problem{Cluster: member, Reason: v1alpha1.ReasonApplyFailed, Message: why})
			}
		}
	}
}

// variablesWarningOf returns the warning about variables that any namespace would get for a profile, or "".
func variablesWarningOf(profile *v1alpha1.NamespaceProfile, cfg *config.Config) string {
	user := &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: "any"}}
	user.Spec.Profiles = []string{profile.Name}
	rendered, specErr := render.NewNamespace(user, []*render.Profile{render.NewProfile(profile, cfg.NamespaceKinds)}, cfg)
	if specErr != nil {
		return ""
	}
	return rendered.Revisions[1].VariablesWarning()
}

// writeValues writes the values of each variable, those that change first.
func (cs *changeSet) writeValues(w io.Writer, painter cli.Painter) {
	variables, byVariable := cli.GroupBy(cs.Values, func(v valueView) string { return v.Variable })
	for _, variable := range variables {
		fmt.Fprintln(w, painter.Paint(cli.Cyan, "Values of "+text.Shorten(variable, 4*maxShownValueBytes)))
		_, byChange := cli.GroupBy(byVariable[variable], func(v valueView) bool { return v.Previous != nil })
		views := slices.Concat(byChange[true], byChange[false])
		if slices.Equal(manifest.Variables(variable), []string{manifest.VariableClusterName}) && len(views) > 1 {
			fmt.Fprint(w, "  each member's own name\n\n")
			continue
		}
		for _, v := range views[:min(len(views), maxShownValues)] {
			fmt.Fprintln(w, "  "+v.describe())
		}
		if len(views) > maxShownValues {
			fmt.Fprintf(w, "  and %d more, which -o json lists\n", len(views)-maxShownValues)
		}
		fmt.Fprintln(w)
	}
}

func (v valueView) describe() string {
	value := quoteValue(v.Value)
	if v.Previous != nil {
		value += " (was " + quoteValue(*v.Previous) + ")"
	}
	names := make([]string, len(v.Sources))
	for i, source := range v.Sources {
		names[i] = report.DisplayName(source)
	}
	return fmt.Sprintf("%s for %s in %s", value, text.List(names), text.List(v.Members))
}

// quoteValue returns untrusted text on one line, with escapes in place of what can't be printed.
func quoteValue(value string) string {
	if len(value) <= maxShownValueBytes {
		return strconv.Quote(value)
	}
	return fmt.Sprintf("%q... (%d bytes)", strings.ToValidUTF8(value[:maxShownValueBytes], ""), len(value))
}
