package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The limits of variables.
const (
	// MaxVariables is how many different variables a source can have, together with its profiles.
	MaxVariables = 100
	// MaxValueBytes is the maximum size of one value.
	MaxValueBytes = 16 << 10
)

// The variables, and the prefixes of those that end with a key.
const (
	VariableClusterName        = "cluster.name"
	VariableClusterRegion      = "cluster.region"
	VariableClusterLabels      = "cluster.labels."
	VariableClusterAnnotations = "cluster.annotations."
	VariableNamespaceName      = "namespace.name"
	VariableNamespaceLabels    = "namespace.labels."
)

// variablePattern matches the escape $${, or a variable with an optional default. Anything else, such as ${HOME} or
// ${cluster.uuid}, is text.
var variablePattern = regexp.MustCompile(`\$\$\{|\$\{(cluster\.(?:name|region)|namespace\.name|` +
	`(?:cluster\.labels|cluster\.annotations|namespace\.labels)\.[-\w./]+)(:-[^}]*)?\}`)

// Lookup returns the text that replaces a variable. defaultValue is nil if the variable has no default.
type Lookup func(name string, defaultValue *string) (string, error)

// Placeholder is the Lookup for validating a manifest before the values are known. Its value is valid as a label, as a
// quantity, as a port and as base64.
func Placeholder(string, *string) (string, error) {
	return "1000", nil
}

// Variables returns the variables in a text, in order.
func Variables(text string) (names []string) {
	for _, match := range variablePattern.FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			names = append(names, match[1])
		}
	}
	return names
}

// lookalikePattern also matches text that only starts like a variable.
var lookalikePattern = regexp.MustCompile(variablePattern.String() + `|(\$\{(?:cluster|namespace)\.[^\s$}]{0,100}\}?)`)

// Lookalikes returns the text in the strings of decoded JSON that starts like a variable but is none, in no particular order.
func Lookalikes(value any) (found []string) {
	switch value := value.(type) {
	case string:
		for _, match := range lookalikePattern.FindAllStringSubmatch(value, -1) {
			if lookalike := match[len(match)-1]; lookalike != "" {
				found = append(found, lookalike)
			}
		}
	case map[string]any:
		for _, child := range value {
			found = append(found, Lookalikes(child)...)
		}
	case []any:
		for _, item := range value {
			found = append(found, Lookalikes(item)...)
		}
	}
	return found
}

// expander replaces the variables in decoded JSON. It makes one pass, so a value is never expanded itself.
type expander struct {
	lookup Lookup
	// added is how many bytes the values have added so far.
	added int
	errs  Errors
	// matched is true if the input had a variable or an escape.
	matched bool
}

// value returns a deep copy of a value, with its strings expanded. The keys of maps stay as they are.
func (e *expander) value(value any) any {
	switch value := value.(type) {
	case string:
		return variablePattern.ReplaceAllStringFunc(value, e.replace)
	case map[string]any:
		expanded := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			expanded[key] = e.value(value[key])
		}
		return expanded
	case []any:
		expanded := make([]any, len(value))
		for i, item := range value {
			expanded[i] = e.value(item)
		}
		return expanded
	}
	return value
}

func (e *expander) replace(match string) string {
	e.matched = true
	if match == "$${" {
		return "${"
	}
	if len(e.errs) > 0 {
		return ""
	}
	name, text, hasDefault := strings.Cut(match[len("${"):len(match)-len("}")], ":-")
	var defaultValue *string
	if hasDefault {
		defaultValue = &text
	}
	value, err := e.lookup(name, defaultValue)
	e.added += len(value)
	switch {
	case err != nil:
		e.errs = append(e.errs, err)
	case strings.Contains(text, "${"):
		e.errs = append(e.errs, fmt.Errorf("the default of ${%s} contains ${, but it is text that ends at the first }", name))
	case len(value) > MaxValueBytes:
		e.errs = append(e.errs, fmt.Errorf("the value of ${%s} is longer than %d KiB, which is the limit", name, MaxValueBytes>>10))
	case e.added > MaxAddonBytes:
		e.errs = append(e.errs, fmt.Errorf("the values of its variables take more than %d MiB", MaxAddonBytes>>20))
	}
	return value
}

// expand returns a deep copy of a document in which the variables are replaced. It fails at the first that has no usable value.
// It returns nil if there is nothing to replace.
func expand(doc document, lookup Lookup) (document, error) {
	e := expander{lookup: lookup}
	expanded := e.value(doc).(document)
	if !e.matched {
		return nil, nil
	}
	return expanded, e.errs.Err()
}

// recordingPlaceholder returns Placeholder, which also appends the name of each variable to names.
func recordingPlaceholder(names *[]string) Lookup {
	return func(name string, defaultValue *string) (string, error) {
		*names = append(*names, name)
		return Placeholder(name, defaultValue)
	}
}

// checkIdentity returns an error if a variable is in one of the fields that identify an object.
func checkIdentity(doc document) error {
	u := unstructured.Unstructured{Object: doc}
	for _, text := range []string{u.GetAPIVersion(), u.GetKind(), u.GetName(), u.GetGenerateName(), u.GetNamespace()} {
		if variablePattern.MatchString(text) {
			return fmt.Errorf("%q: an object's type, name and namespace can't have variables", text)
		}
	}
	return nil
}

// NamespaceManifest returns a Namespace that has no name yet, with the labels and annotations of a spec. With variables, they
// are validated as far as that is possible without the values. The errors name the fields under parent.
func NamespaceManifest(labels, annotations map[string]string, variables bool, parent *field.Path) (Manifest, field.ErrorList) {
	m := Manifest{Object: Object{Ref: Ref{GroupKind: Namespace}, Version: corev1.SchemeGroupVersion.Version}}
	m.Labels = maps.Clone(labels)
	m.Annotations = maps.Clone(annotations)
	if variables {
		doc := m.Document("")
		expanded, err := expand(doc, recordingPlaceholder(&m.Variables))
		if err != nil {
			return m, field.ErrorList{field.Forbidden(parent, err.Error())}
		}
		if expanded != nil {
			m.Template = doc
			u := unstructured.Unstructured{Object: expanded}
			m.Labels = u.GetLabels()
			m.Annotations = u.GetAnnotations()
		}
	}
	return m, ValidateMetadata(m.Labels, m.Annotations, parent)
}

// Expand returns the manifest with the values of its variables. The result has the same Ref, and is valid. A manifest without
// variables is returned as it is.
func (m *Manifest) Expand(lookup Lookup) (*Manifest, error) {
	if m.Template == nil {
		return m, nil
	}
	doc, err := expand(m.Template, lookup)
	if err != nil {
		return nil, err
	}
	// The Namespace of a layer has no name, and a generated name must not depend on a value.
	(&unstructured.Unstructured{Object: doc}).SetName(cmp.Or(m.Name, "any"))
	expanded, err := m.withDocument(doc)
	expanded.Ref = m.Ref
	return &expanded, err
}
