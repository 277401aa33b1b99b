package wrap

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// dataFields says, for each kind of origin, which fields hold data, and whether that is in base64.
var dataFields = map[string]map[string]bool{
	manifest.Secret.Kind:    {"data": true, "stringData": false},
	manifest.ConfigMap.Kind: {"data": false, "binaryData": true},
}

// isOrigin reports whether an object stays on the host, to be copied from there.
func isOrigin(o input.Object) bool {
	kind := o.GroupVersionKind().GroupKind()
	label, _, _ := unstructured.NestedString(o.Object, "metadata", "labels", v1alpha1.LabelCopy)
	return kind == manifest.Secret || kind == manifest.ConfigMap && label == "true"
}

// parseOrigin returns an object as the host is to have it. No decoder sees its data, since their errors quote it.
func parseOrigin(o input.Object) (manifest.Object, error) {
	u := o.DeepCopy()
	dropBookkeeping(u)
	// The parser refuses Secrets, and a ConfigMap's metadata has the same rules.
	shell, err := json.Marshal(map[string]any{"apiVersion": u.GetAPIVersion(), "kind": manifest.ConfigMap.Kind, "metadata": u.Object["metadata"]})
	if err != nil {
		return manifest.Object{}, o.Errorf("%w", err)
	}
	m, err := manifest.Parser{Kinds: manifest.Kinds{manifest.ConfigMap}}.Parse("", shell)
	if err != nil {
		return manifest.Object{}, o.Errorf("%w", errors.Unwrap(err))
	}
	m.Kind, m.Labels, m.Content = o.GetKind(), labels.Merge(m.Labels, labels.Set{v1alpha1.LabelCopy: "true"}), u.Object
	maps.DeleteFunc(m.Content, func(field string, value any) bool {
		return value == nil || field == "apiVersion" || field == "kind" || field == "metadata"
	})
	if err := checkContent(&m.Object); err != nil {
		return manifest.Object{}, o.Errorf("%w", err)
	}
	return m.Object, nil
}

// checkContent also makes a null value the empty string, as the API server would.
func checkContent(o *manifest.Object) error {
	var faults manifest.Errors
	size := 0
	for field, value := range o.Content {
		_, isText := value.(string)
		_, isBool := value.(bool)
		entries, isMap := value.(map[string]any)
		switch isEncoded, isData := dataFields[o.Kind][field]; {
		case field == "type" && o.GroupKind == manifest.Secret && isText, field == "immutable" && isBool:
		case !isData || !isMap:
			faults = append(faults, fmt.Errorf("%s is no field of a %s, or has the wrong type; check the indentation", mention(field, value), o.Kind))
		default:
			for key, value := range entries {
				length, err := checkEntry(key, value, isEncoded)
				if size += length; err != nil {
					faults = append(faults, fmt.Errorf("%s: %s %w", field, mention(key, value), err))
				} else if value == nil {
					entries[key] = ""
				}
			}
		}
	}
	if size > corev1.MaxSecretSize {
		faults = append(faults, fmt.Errorf("its data takes %d bytes, and may take %d MiB; split it", size, corev1.MaxSecretSize>>20))
	}
	return faults.Err()
}

func checkEntry(key string, value any, isEncoded bool) (size int, err error) {
	text, isText := value.(string)
	switch {
	case len(validation.IsConfigMapKey(key)) > 0:
		return 0, errors.New("is not valid: write key: value, with only letters, digits, dashes, underscores and dots in the key")
	case !isText && value != nil:
		return 0, errors.New("has a value that is not a string; put it in quotes")
	case !isEncoded:
		return len(text), nil
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return 0, errors.New("has a value that is not base64; encode it, or in a Secret use stringData")
	}
	return len(decoded), nil
}

// mention names a key, unless it may be a value that a slip in the YAML has made one.
func mention(key string, value any) string {
	if value == nil || len(validation.IsConfigMapKey(key)) > 0 {
		return "a key"
	}
	return "the key " + key
}
