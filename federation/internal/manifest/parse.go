package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
)

// MaxBytes is the most that one manifest may take, as JSON.
const MaxBytes = 256 << 10

// Manifest is a checked manifest.
type Manifest struct {
	Object
	// Namespace is its metadata.namespace, which is usually empty. See CheckNamespace.
	Namespace string
	// Size is the number of bytes that it took as JSON.
	Size int
}

// CheckNamespace refuses a manifest that is written for another namespace. Parse can't, since one manifest
// may serve many.
func (m *Manifest) CheckNamespace(namespace string) error {
	if m.Namespace == "" || m.Namespace == namespace {
		return nil
	}
	return field.Invalid(field.NewPath("metadata", "namespace"), m.Namespace, fmt.Sprintf("must be left out, or be %q", namespace))
}

// Parser checks the manifests of one kind of source.
type Parser struct {
	Kinds Kinds
	// Flag names the flag that Kinds came from, for messages.
	Flag string
}

// Parse checks a manifest in JSON, and drops what a server set in it. The error starts with entry, is the
// same for the same input, and quotes nothing of a Secret but its name.
func (p Parser) Parse(entry string, raw []byte) (Manifest, error) {
	doc, duplicates, err := decode(raw, MaxBytes)
	if err != nil {
		return Manifest{}, EntryError(entry, Ref{}, err)
	}
	m := Manifest{Size: len(raw)}
	if err = m.identify(doc); err == nil {
		err = p.checkKind(m.GroupVersionKind())
	}
	if err == nil {
		err = append(duplicates, m.fill(doc)...).Err()
	}
	if err != nil {
		return Manifest{}, EntryError(entry, m.Ref, err)
	}
	return m, nil
}

// identify sets m's type and name, as far as doc has them. A missing name is left for fill to report,
// since a List has none and deserves a better hint.
func (m *Manifest) identify(doc document) error {
	u := unstructured.Unstructured{Object: doc}
	m.Kind, m.Name = u.GetKind(), u.GetName()
	version, err := schema.ParseGroupVersion(u.GetAPIVersion())
	m.Group, m.Version = version.Group, version.Version

	var faults Errors
	switch path := field.NewPath("apiVersion"); {
	case u.GetAPIVersion() == "":
		faults = append(faults, field.Required(path, ""))
	case err != nil || version.Version == "":
		faults = append(faults, field.Invalid(path, u.GetAPIVersion(), "must be a version or group/version"))
	}
	if m.Kind == "" {
		faults = append(faults, field.Required(field.NewPath("kind"), ""))
	}
	return faults.Err()
}

func (p Parser) checkKind(gvk schema.GroupVersionKind) error {
	kind := gvk.GroupKind()
	if err := checkDeliverable(kind); err != nil {
		return err
	}
	if slices.Contains(p.Kinds, kind) {
		if isBuiltIn(kind) && !scheme.Scheme.Recognizes(gvk) {
			return field.NotSupported(field.NewPath("apiVersion"), gvk.GroupVersion().String(), versionsOf(kind))
		}
		return nil
	}
	if strings.HasSuffix(kind.Kind, "List") && scheme.Scheme.Recognizes(gvk) {
		return errors.New("a list can't be a manifest; list its items one by one")
	}
	if i := slices.IndexFunc(p.Kinds, func(k schema.GroupKind) bool { return strings.EqualFold(k.Kind, kind.Kind) }); i >= 0 {
		return fmt.Errorf("the kind %s is not in the controller's %s, but %s is; check apiVersion and kind", kind, p.Flag, p.Kinds[i])
	}
	return fmt.Errorf("the kind %s is not in the controller's %s", kind, p.Flag)
}

// fill checks doc, which m was identified by, and moves what members get of it into m.
func (m *Manifest) fill(doc document) Errors {
	// Unchecked, since a newer server may have written it.
	delete(doc, "status")
	faults := checkFields(doc, m.GroupVersionKind())
	if isBuiltIn(m.GroupKind) {
		dropNulls(doc)
	} else {
		dropNulls(doc["metadata"])
	}
	u := unstructured.Unstructured{Object: doc}
	dropAllocated(&u)
	unstructured.RemoveNestedField(doc, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	m.Namespace, m.Labels, m.Annotations = u.GetNamespace(), nilIfEmpty(u.GetLabels()), nilIfEmpty(u.GetAnnotations())

	switch metadata := field.NewPath("metadata"); {
	case u.GetGenerateName() != "":
		faults = append(faults, field.Forbidden(metadata.Child("generateName"), "an object has the same name in every member; set only metadata.name"))
	case m.Name == "":
		faults = append(faults, field.Required(metadata.Child("name"), ""))
	default:
		faults.AddFields(validateName(m.Ref, metadata.Child("name")))
	}
	faults.AddFields(ValidateMetadata(m.Labels, m.Annotations, field.NewPath("metadata")))

	delete(doc, "apiVersion")
	delete(doc, "kind")
	delete(doc, "metadata")
	m.Content = nilIfEmpty(doc)
	return faults
}

func nilIfEmpty[V any](m map[string]V) map[string]V {
	if len(m) == 0 {
		return nil
	}
	return m
}
