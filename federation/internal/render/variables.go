package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// MemberError says why one member can't get a source that is valid for the others, for example because its Cluster lacks a
// label that a variable reads. That member keeps what it has.
type MemberError struct {
	error
}

// IsMemberError reports whether an error is a MemberError.
func IsMemberError(err error) bool {
	_, is := errors.AsType[MemberError](err)
	return is
}

func readsNamespaceLabel(name string) bool {
	return strings.HasPrefix(name, manifest.VariableNamespaceLabels)
}

// collectVariables sets c.variables. It returns an error for each entry with a variable that can never have a value there.
func (c *Contents) collectVariables() (errs manifest.Errors) {
	all := sets.New[string]()
	add := func(entry string, ref manifest.Ref, names []string) {
		all.Insert(names...)
		readsLabels := slices.ContainsFunc(names, readsNamespaceLabel)
		switch {
		case c.namespace == "" && (readsLabels || slices.Contains(names, manifest.VariableNamespaceName)):
			errs = append(errs, manifest.EntryError(entry, ref,
				errors.New("an add-on has no namespace of its own, so it can't use ${namespace.name} or ${namespace.labels.KEY}")))
		case ref == c.items[0].Ref && readsLabels:
			errs = append(errs, manifest.EntryError(entry, ref,
				errors.New("the labels and annotations of the Namespace can't use ${namespace.labels.KEY}")))
		}
	}
	for _, l := range c.layers {
		add(l.messagePrefix+specPath.String(), c.items[0].Ref, l.metadata.Variables)
	}
	for _, it := range c.items {
		add(it.entry, it.Ref, it.Variables)
	}
	for _, o := range c.overrides {
		add(o.entry, o.ref, o.change.Variables)
	}
	if all.Len() > manifest.MaxVariables {
		errs = append(errs, fmt.Errorf("%s has %d different variables, and may have %d", c.subject, all.Len(), manifest.MaxVariables))
	}

	for _, name := range sets.List(all) {
		if name != manifest.VariableNamespaceName && (!readsNamespaceLabel(name) || c.isWorkload()) {
			c.variables = append(c.variables, name)
		}
	}
	return errs
}

// isWorkload reports whether the labels of the Namespace come from another source.
func (c *Contents) isWorkload() bool {
	return len(c.layers) == 1 && c.layers[0].isWorkload
}

// HasVariables reports whether the objects depend on the value of a variable that can differ among members.
func (c *Contents) HasVariables() bool {
	return len(c.variables) > 0
}

// valueOf returns the value of any variable but namespace.name.
func valueOf(name string, member model.Member, namespaceLabels map[string]string) (value string, found bool) {
	switch name {
	case manifest.VariableClusterName:
		return member.Name, true
	case manifest.VariableClusterRegion:
		return member.Region, member.Region != ""
	}
	values := namespaceLabels
	if strings.HasPrefix(name, manifest.VariableClusterLabels) {
		values = member.Labels
	} else if strings.HasPrefix(name, manifest.VariableClusterAnnotations) {
		values = member.Annotations
	}
	value, found = values[keyOf(name)]
	return value, found
}

// keyOf returns the key of the label or the annotation that a variable reads.
func keyOf(name string) string {
	return strings.SplitN(name, ".", 3)[2]
}

// lookup implements manifest.Lookup. As in a shell, a default also replaces an empty value.
func (r *variantRenderer) lookup(name string, defaultValue *string) (string, error) {
	var value string
	var found bool
	index, isInVariant := slices.BinarySearch(r.variables, name)
	switch {
	case name == manifest.VariableNamespaceName:
		return r.namespace, nil
	case !isInVariant:
		value, found = r.NamespaceLabels[keyOf(name)]
	case !strings.Contains(string(r.variant), "\n"): // it has no values
		return manifest.Placeholder(name, defaultValue)
	default:
		value, found = r.variant.value(index)
	}

	written := "${" + name + "}"
	if defaultValue != nil {
		written = "${" + name + ":-" + *defaultValue + "}"
		value = cmp.Or(value, *defaultValue)
	} else if !found {
		return "", fmt.Errorf("%s has no value, because %s; set that, or give a default as in ${%s:-VALUE}", written, whyMissing(name), name)
	}
	r.Values = mergeInto(r.Values, map[string]string{written: value})
	return value, nil
}

// value returns the value of the variable with an index in Contents.variables.
func (v Variant) value(index int) (value string, found bool) {
	value, err := strconv.Unquote(strings.Split(string(v), "\n")[1+index])
	return value, err == nil
}

func whyMissing(name string) string {
	switch {
	case name == manifest.VariableClusterRegion:
		return "the Cluster has no region"
	case strings.HasPrefix(name, manifest.VariableClusterLabels):
		return "the Cluster has no label " + keyOf(name)
	case strings.HasPrefix(name, manifest.VariableClusterAnnotations):
		return "the Cluster has no annotation " + keyOf(name)
	}
	return "the FederatedNamespace and its profiles set no label " + keyOf(name)
}

// VariablesWarning names the variables in a revision that has not turned them on. In one that has, it names the text that
// only starts like a variable. It returns "" if there is nothing to name.
func (r *Revision) VariablesWarning() string {
	cause := "spec.variables is not true"
	written := sets.New[string]()
	if strings.Contains(r.spec.Value(), "${") && string(r.fields()["variables"]) == "true" {
		cause = "Atoll knows no such variable"
		var spec any
		_ = r.decode(&spec) // its fields could be read
		written.Insert(manifest.Lookalikes(spec)...)
	} else {
		for _, name := range manifest.Variables(r.spec.Value()) {
			written.Insert("${" + name + "}")
		}
	}
	if written.Len() == 0 {
		return ""
	}
	var prefix string
	if name, isProfile := strings.CutPrefix(r.Owner, ProfileOwner("")); isProfile {
		prefix = profilePrefix(name)
	}
	return prefix + cause + ", so the members get this as it is written: " + text.List(sets.List(written))
}
