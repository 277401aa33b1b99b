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

// Change is the checked patch and removals of an override. It is immutable.
type Change struct {
	patch  document
	remove []pointer
}

// ParseChange checks what can be known of an override's patch and removals without their target.
func ParseChange(override *v1alpha1.Override) (Change, error) {
	var change Change
	var faults Errors
	if override.Patch != nil {
		var err error
		if change.patch, faults, err = decode(override.Patch.Raw, maxPatchBytes); err != nil {
			faults = Errors{fmt.Errorf("patch %w", err)}
		}
		faults.AddFields(findNulls(change.patch, field.NewPath("patch")))
	}
	for i, text := range override.Remove {
		p, err := parsePointer(text)
		if err != nil {
			faults = append(faults, field.Invalid(field.NewPath("remove").Index(i), text, err.Error()))
		}
		change.remove = append(change.remove, p)
	}
	return change, faults.Err()
}

// findNulls refuses nulls because they don't reach the host reliably: kubectl apply and merge patches of
// the source take them as orders for themselves.
func findNulls(value any, path *field.Path) (errs field.ErrorList) {
	switch value := value.(type) {
	case nil:
		return field.ErrorList{field.Forbidden(path, "a patch may hold no null; use remove")}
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

// isHollow reports whether value is an object with nothing in it but such objects.
func isHollow(value any) bool {
	object, isObject := value.(map[string]any)
	for _, child := range object {
		if !isHollow(child) {
			return false
		}
	}
	return isObject
}

// Apply returns what the change makes of o, which is in the given namespace or is that Namespace. The
// result has o's type and name, passes the checks of a manifest, and shares nothing with o or the change.
func (c Change) Apply(o *Object, namespace string) (Manifest, error) {
	doc := o.Document("")
	if c.patch != nil {
		var err error
		if doc, err = merge(doc, c.patch, o.GroupVersionKind()); err != nil {
			return Manifest{}, err
		}
		if len(c.remove) == 0 && isHollow(c.patch) && reflect.DeepEqual(doc, o.Document("")) {
			return Manifest{}, errors.New("the patch sets nothing; if it held a null, kubectl apply has dropped that: use remove")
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
		return Manifest{}, fmt.Errorf("the result takes %d bytes, and may take %d KiB", len(raw), MaxBytes>>10)
	}
	m := Manifest{Size: len(raw)}
	if m.identify(doc) != nil || m.Ref != o.Ref || m.Version != o.Version {
		return Manifest{}, errors.New("an override can't change apiVersion, kind or metadata.name")
	}
	if err := checkOverridable(doc, m.Ref); err != nil {
		return Manifest{}, err
	}
	faults := m.fill(doc)
	if err := m.CheckNamespace(namespace); err != nil {
		faults = append(faults, err)
	}
	if len(faults) > 0 {
		return Manifest{}, faults.Err()
	}
	return m, nil
}

// checkOverridable refuses the fields that no member would get. In a manifest they are the remains of an
// export, but a patch that sets one means to, and would do nothing.
func checkOverridable(doc document, ref Ref) error {
	var faults Errors
	metadata, _ := doc["metadata"].(map[string]any)
	for key := range metadata {
		if key != "name" && key != "labels" && key != "annotations" && (key != "namespace" || ref.GroupKind == Namespace) {
			faults = append(faults, field.Forbidden(field.NewPath("metadata", key), "only labels and annotations can change in metadata"))
		}
	}
	for key := range doc {
		switch {
		case key == "apiVersion" || key == "kind" || key == "metadata":
		case ref.GroupKind == Namespace:
			faults = append(faults, field.Forbidden(field.NewPath(key), "only the labels and annotations of the Namespace can change; name a target to change a manifest"))
		case key == "status":
			faults = append(faults, field.Forbidden(field.NewPath(key), "each member keeps its own"))
		}
	}
	return faults.Err()
}
