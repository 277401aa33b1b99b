package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const maxPatchBytes = 64 << 10

// Change is the validated patch and remove list of an override. It is immutable.
type Change struct {
	patch  document
	remove []pointer
}

// ParseChange validates an override's patch and remove list, as far as that is possible without the target.
func ParseChange(override *v1alpha1.Override) (Change, error) {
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
	for i, text := range override.Remove {
		p, err := parsePointer(text)
		if err != nil {
			errs = append(errs, field.Invalid(field.NewPath("remove").Index(i), text, err.Error()))
		}
		change.remove = append(change.remove, p)
	}
	return change, errs.Err()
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

// Apply returns o with the change applied. o is in the given namespace, or is that Namespace. The result has the same
// type and name as o, is a valid manifest, and shares no memory with o or the change.
func (c Change) Apply(o *Object, namespace string) (Manifest, error) {
	doc := o.Document("")
	if c.patch != nil {
		var err error
		doc, err = merge(doc, c.patch, o.GroupVersionKind())
		if err != nil {
			return Manifest{}, err
		}
		if len(c.remove) == 0 && isEmptyTree(c.patch) && reflect.DeepEqual(doc, o.Document("")) {
			return Manifest{}, errors.New("the patch sets nothing; " +
				"if it contained null, kubectl apply has dropped it: use remove")
		}
	}
	for i, p := range c.remove {
		if _, found := p.removeFrom(doc); !found {
			return Manifest{}, field.NotFound(field.NewPath("remove").Index(i), p.String())
		}
	}

	raw, err := json.Marshal(doc)
	if err != nil {
		return Manifest{}, err
	}
	if len(raw) > MaxBytes {
		return Manifest{}, fmt.Errorf("the result is %d bytes, and the limit is %d KiB", len(raw), MaxBytes>>10)
	}
	m := Manifest{Size: len(raw)}
	if m.identify(doc) != nil || m.Ref != o.Ref || m.Version != o.Version {
		return Manifest{}, errors.New("an override can't change apiVersion, kind or metadata.name")
	}
	if err := checkOverridable(doc, m.Ref); err != nil {
		return Manifest{}, err
	}
	errs := m.populate(doc)
	if err := m.CheckNamespace(namespace); err != nil {
		errs = append(errs, err)
	}
	if len(errs) > 0 {
		return Manifest{}, errs.Err()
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
