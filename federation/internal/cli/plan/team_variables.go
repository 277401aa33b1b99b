package plan

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/util/text"
)

// A team can read neither Clusters nor FederatedNamespaces, so it doesn't know the values of most variables. Its plan gives each
// a stand-in that is the same before and after the edit, and shows the variable in its place.

// standIn returns a number that is valid as a label, as a quantity and as base64.
func standIn(variable string) string {
	return fmt.Sprint(10_000_000 + crc32.ChecksumIEEE([]byte(variable))%90_000_000)
}

// hiddenVariables returns the variables of some workloads whose values a team can't see, and those among them that are
// written without a default somewhere.
func hiddenVariables(workloads ...*v1alpha1.FederatedWorkload) (all, required sets.Set[string]) {
	all, required = sets.New[string](), sets.New[string]()
	for _, w := range workloads {
		if !w.Spec.Variables {
			continue
		}
		spec, _ := json.Marshal(w.Spec) // it was decoded from JSON
		for _, name := range manifest.Variables(string(spec)) {
			if name == manifest.VariableClusterName || name == manifest.VariableNamespaceName || required.Has(name) {
				continue
			}
			all.Insert(name)
			if strings.Contains(strings.ReplaceAll(string(spec), "$${", ""), "${"+name+"}") {
				required.Insert(name)
			}
		}
	}
	return all, required
}

// defaultedVariables returns the hidden variables that have a default wherever the workloads use them.
func defaultedVariables(workloads ...*v1alpha1.FederatedWorkload) sets.Set[string] {
	all, required := hiddenVariables(workloads...)
	return all.Difference(required)
}

// withStandIns returns a member, and labels of the namespace, that give each hidden variable but the unset ones its stand-in.
func withStandIns(w *v1alpha1.FederatedWorkload, name string, unset sets.Set[string]) (model.Member, map[string]string) {
	member := model.Member{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}
	if name == "" {
		member.Name = standIn(manifest.VariableClusterName)
	}
	namespaceLabels := map[string]string{}
	byPrefix := map[string]map[string]string{
		manifest.VariableClusterLabels:      member.Labels,
		manifest.VariableClusterAnnotations: member.Annotations,
		manifest.VariableNamespaceLabels:    namespaceLabels,
	}
	all, _ := hiddenVariables(w)
	for variable := range all.Difference(unset) {
		if variable == manifest.VariableClusterRegion {
			member.Region = standIn(variable)
		}
		for prefix, values := range byPrefix {
			if key, hasPrefix := strings.CutPrefix(variable, prefix); hasPrefix {
				values[key] = standIn(variable)
			}
		}
	}
	return member, namespaceLabels
}

// standInsToNames replaces the stand-ins of some workloads with their variables.
func standInsToNames(workloads ...*v1alpha1.FederatedWorkload) *strings.Replacer {
	all, _ := hiddenVariables(workloads...)
	var pairs []string
	for _, name := range sets.List(all.Insert(manifest.VariableClusterName)) {
		pairs = append(pairs, standIn(name), "${"+name+"}")
	}
	return strings.NewReplacer(pairs...)
}

// copiesNamedByVariables returns the IDs of a bundle's dependencies whose names have a stand-in. The inventory has
// their real names.
func copiesNamedByVariables(w *v1alpha1.FederatedWorkload, b *bundle.Bundle) (ids []string) {
	names := standInsToNames(w)
	for _, copied := range slices.Concat(b.Unresolved, b.Protected) {
		if names.Replace(copied.Name) != copied.Name {
			ids = append(ids, copied.ID())
		}
	}
	return ids
}

// warnAboutVariables warns about variables that are not turned on, and about the values that a valid edit can't check.
func (c *teamComparison) warnAboutVariables(before, after *v1alpha1.FederatedWorkload) {
	name := report.ShortName(sourceOf(after))
	revision, _ := renderAlone(after)
	if warning := revision.Revisions[0].VariablesWarning(); warning != "" {
		c.cs.warn("%s: %s", name, warning)
	}
	if equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		return
	}
	_, wasRequired := hiddenVariables(before)
	_, required := hiddenVariables(after)
	if added := required.Difference(wasRequired); added.Len() > 0 {
		c.cs.warn("%s: not checked: whether each member has a value for %s; one that lacks any keeps what it has",
			name, text.List(sets.List(added)))
	}
	for _, p := range reportedRefusals(c.current, c.proposed, sourceOf(after)) {
		if p.Object == "" {
			c.cs.warn("%s gets no changes in %s now; check that this change corrects it: %s", name, p.Cluster, p.Message)
		}
	}
}
