package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// maxPatchBytes limits an override's patch, and also its set.
const maxPatchBytes = 64 << 10

const maxSetEntries = 32

// Change is the validated patch, set and remove list of an override. It is immutable.
type Change struct {
	// Variables names the change's variables, if they are turned on.
	Variables []string

	// set has valid JSON pointers as its keys.
	patch, set document
	remove     []pointer
	// isTemplate is true if patch or set has variables or escapes.
	isTemplate bool
}

// ParseChange validates an override's change, as far as that is possible without the target. variables turns variables on.
func ParseChange(override *v1alpha1.Override, variables bool) (Change, error) {
	var change Change
	var errs Errors
	if override.Patch != nil {
		var err error
		change.patch, errs, err = decode(override.Patch.Raw, maxPatchBytes)
		if err != nil {
			errs = Errors{fmt.Errorf("patch %w", err)}
		}
		errs.AddFields(findNulls(change.patch, field.NewPath("patch")))
	}
	if override.Set != nil {
		var setErrs Errors
		change.set, setErrs = parseSet(override.Set)
		errs = append(errs, setErrs...)
	}
	if variables {
		expanded, err := expand(change.document(), recordingPlaceholder(&change.Variables))
		if err != nil {
			errs = append(errs, err)
		}
		change.isTemplate = expanded != nil
	}
	for i, text := range override.Remove {
		p, err := parsePointer(text)
		if err != nil {
			errs = append(errs, field.Invalid(field.NewPath("remove").Index(i), text, err.Error()))
		}
		change.remove = append(change.remove, p)
	}
	return change, errs.Err()
}

func parseSet(values map[string]runtime.RawExtension) (document, Errors) {
	path := field.NewPath("set")
	switch {
	case len(values) == 0:
		return nil, Errors{field.Required(path, "it sets nothing; if it contained null, kubectl apply has dropped it: use remove")}
	case len(values) > maxSetEntries:
		return nil, Errors{field.TooMany(path, len(values), maxSetEntries)}
	}
	raw, _ := json.Marshal(values) // they were decoded from JSON
	set, errs, err := decode(raw, maxPatchBytes)
	if err != nil {
		return nil, Errors{fmt.Errorf("set %w", err)}
	}
	for text, value := range set {
		if _, err := parsePointer(text); err != nil {
			errs = append(errs, field.Invalid(path, text, err.Error()))
		}
		errs.AddFields(findNulls(value, path.Key(text)))
	}
	return set, errs
}

func (c Change) document() document {
	return document{"patch": c.patch, "set": c.set}
}

// Expand returns the change with the values of its variables.
func (c Change) Expand(lookup Lookup) (Change, error) {
	if !c.isTemplate {
		return c, nil
	}
	expanded, err := expand(c.document(), lookup)
	if c.patch != nil {
		c.patch = expanded["patch"].(document)
	}
	c.set = expanded["set"].(document)
	c.isTemplate = false
	return c, err
}

// findNulls returns an error for each null in a patch. A null does not reach the host reliably, because kubectl apply
// and merge patches of the source treat it as a request to delete that field from the source.
func findNulls(value any, path *field.Path) (errs field.ErrorList) {
	switch value := value.(type) {
	case nil:
		return field.ErrorList{field.Forbidden(path, "a patch must not contain null; use remove")}
	case map[string]any:
		for key, child := range value {
			errs = append(errs, findNulls(child, path.Child(key))...)
		}
	case []any:
		for i, item := range value {
			errs = append(errs, findNulls(item, path.Index(i))...)
		}
	}
	return errs
}

// isEmptyTree reports whether value is an object that contains nothing but nested empty objects.
func isEmptyTree(value any) bool {
	object, isObject := value.(map[string]any)
	for _, child := range object {
		if !isEmptyTree(child) {
			return false
		}
	}
	return isObject
}

// Apply returns o with the change applied. Call Expand on both first. The result has the same type and name as o, is a
// valid manifest, and shares no memory with o or the change. namespace is that of o's source.
func (c Change) Apply(o *Manifest, namespace string) (Manifest, error) {
	doc := o.Document("")
	if c.patch != nil {
		var err error
		doc, err = merge(doc, c.patch, o.GroupVersionKind())
		if err != nil {
			return Manifest{}, err
		}
		if len(c.set)+len(c.remove) == 0 && isEmptyTree(c.patch) && reflect.DeepEqual(doc, o.Document("")) {
			return Manifest{}, errors.New("the patch sets nothing; " +
				"if it contained null, kubectl apply has dropped it: use remove")
		}
	}
	for _, text := range slices.Sorted(maps.Keys(c.set)) {
		p, _ := parsePointer(text) // ParseChange has checked it
		if _, err := p.setIn(doc, runtime.DeepCopyJSONValue(c.set[text])); err != nil {
			return Manifest{}, fmt.Errorf("set[%s]: %w", text, err)
		}
	}
	for i, p := range c.remove {
		if _, found := p.removeFrom(doc); !found {
			return Manifest{}, field.NotFound(field.NewPath("remove").Index(i), p.String())
		}
	}

	var identity Manifest
	if identity.identify(doc) != nil || identity.GroupVersionKind() != o.GroupVersionKind() || identity.Name != o.Name {
		return Manifest{}, errors.New("an override can't change apiVersion, kind or metadata.name")
	}
	if err := checkOverridable(doc, o.Ref); err != nil {
		return Manifest{}, err
	}
	m, err := o.withDocument(doc)
	if err := cmp.Or(err, m.CheckNamespace(cmp.Or(namespace, o.Namespace))); err != nil {
		return Manifest{}, err
	}
	return m, nil
}

// checkOverridable rejects the fields that are never sent to a member. Parse drops them silently, because they are
// usually left over from an export. In a patch they are deliberate, so the user must learn that they have no effect.
func checkOverridable(doc document, ref Ref) error {
	var errs Errors
	isNamespace := ref.GroupKind == Namespace
	metadata, _ := doc["metadata"].(map[string]any)
	for key := range metadata {
		allowed := key == "name" || key == "labels" || key == "annotations" || key == "namespace" && !isNamespace
		if !allowed {
			errs = append(errs, field.Forbidden(field.NewPath("metadata", key),
				"only labels and annotations can change in metadata"))
		}
	}
	for key := range doc {
		if key == "apiVersion" || key == "kind" || key == "metadata" {
			continue
		}
		if isNamespace {
			errs = append(errs, field.Forbidden(field.NewPath(key),
				"only the labels and annotations of the Namespace can change; name a target to change a manifest"))
		} else if key == "status" {
			errs = append(errs, field.Forbidden(field.NewPath(key), "each member maintains its own status"))
		}
	}
	return errs.Err()
}
