package wrap

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const turnOnVariables = "give --variables, or with --update set spec.variables in the file"

// parseWithVariables validates the manifest written, whose JSON is raw. Its variables and escapes stay as they are written.
func (b *builder) parseWithVariables(
	parser manifest.Parser, location string, raw []byte, written *unstructured.Unstructured,
) (manifest.Object, error) {
	parser.Variables = b.variables
	m, err := parser.Parse(location, raw)
	if err != nil && !b.variables {
		parser.Variables = true
		if _, withVariables := parser.Parse(location, raw); withVariables == nil {
			err = fmt.Errorf("%w; to have its variables replaced, %s", err, turnOnVariables)
		}
	}
	if err != nil || !b.variables {
		return m.Object, err
	}
	// The parser has put placeholders into the strings.
	for key := range m.Labels {
		m.Labels[key], _, _ = unstructured.NestedString(written.Object, "metadata", "labels", key)
	}
	for key := range m.Annotations {
		m.Annotations[key], _, _ = unstructured.NestedString(written.Object, "metadata", "annotations", key)
	}
	restoreStrings(m.Content, written.Object)
	return m.Object, nil
}

// restoreStrings gives each string in parsed the value that written has in the same place. It modifies and returns parsed.
func restoreStrings(parsed, written any) any {
	switch parsed := parsed.(type) {
	case string:
		if text, isText := written.(string); isText {
			return text
		}
	case map[string]any:
		fields, _ := written.(map[string]any)
		for key, value := range parsed {
			parsed[key] = restoreStrings(value, fields[key])
		}
	case []any:
		items, _ := written.([]any)
		for i := range min(len(parsed), len(items)) {
			parsed[i] = restoreStrings(parsed[i], items[i])
		}
	}
	return parsed
}

// firstVariable returns the name of the first variable in decoded JSON, or "".
func firstVariable(value any) string {
	raw, _ := json.Marshal(value) // it was decoded from JSON
	names := manifest.Variables(string(raw))
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

// variableWarnings warns if an object has a variable that will not be replaced.
func (b *builder) variableWarnings(o input.Object) []string {
	name := firstVariable(o.Object)
	switch {
	case name != "" && isOrigin(o):
		return []string{o.Errorf("it has a variable, which stays text, because a copy is never changed").Error()}
	case name != "" && !b.variables:
		return []string{o.Errorf("${%s} stays text; to have it replaced, %s", name, turnOnVariables).Error()}
	}
	return nil
}
