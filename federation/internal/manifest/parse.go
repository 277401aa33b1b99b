package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/atoll-federation/atoll/util/jsondepth"
)

// MaxBytes is the maximum size of one manifest as JSON.
const MaxBytes = 256 << 10

// MaxAddonBytes takes its place for an add-on, since some CustomResourceDefinitions are larger.
const MaxAddonBytes = 1 << 20

// MaxDepth is how many levels of objects and lists a manifest or a patch can have. The manifest itself is level 1.
const MaxDepth = 200

// ErrTooDeep is the error for a manifest or a patch that exceeds MaxDepth.
var ErrTooDeep = fmt.Errorf("is nested more than %d levels deep, which is the limit", MaxDepth)

// Manifest is a validated manifest.
type Manifest struct {
	Object
	// WrittenNamespace is its metadata.namespace, which is usually empty. See CheckNamespace and SetScope.
	WrittenNamespace string
	// Size is the size of the manifest as JSON, in bytes.
	Size int
	// Variables names the manifest's variables, if they are turned on. The Object then has placeholders: see Expand.
	Variables []string
	// Template is the manifest as it was written, if it has variables or escapes.
	Template map[string]any
	// IsAddon is true for the manifest of an add-on.
	IsAddon bool
}

// CheckNamespace returns an error if the manifest sets a different namespace. Parse can't check that, because a
// profile's manifest is used in many namespaces.
func (m *Manifest) CheckNamespace(namespace string) error {
	if m.WrittenNamespace == "" || m.WrittenNamespace == namespace {
		return nil
	}
	return field.Invalid(field.NewPath("metadata", "namespace"), m.WrittenNamespace,
		fmt.Sprintf("must be left out, or be %q", namespace))
}

// Parser parses the manifests of one kind of source.
type Parser struct {
	Kinds Kinds
	// Flag names what sets Kinds, starting with the controller-manager's flag. Error messages mention it.
	Flag string
	// Addon allows every kind that an add-on can have, instead of Kinds. Each manifest's Ref then has its namespace.
	Addon bool
	// Variables turns variables on.
	Variables bool
}

// Parse validates a JSON manifest, and drops the fields that a server has set. An error starts with entry, is the same
// for the same input, and quotes only the name of a Secret.
func (p Parser) Parse(entry string, raw []byte) (Manifest, error) {
	m := Manifest{Size: len(raw), IsAddon: p.Addon}
	doc, errs, err := decode(raw, m.maxBytes())
	if err != nil {
		return Manifest{}, EntryError(entry, Ref{}, err)
	}
	if err := m.identify(doc); err != nil {
		return Manifest{}, EntryError(entry, m.Ref, err)
	}
	if err := p.checkKind(m.GroupVersionKind()); err != nil {
		return Manifest{}, EntryError(entry, m.Ref, err)
	}
	if p.Variables {
		if err := checkIdentity(doc); err != nil {
			return Manifest{}, EntryError(entry, m.Ref, err)
		}
		expanded, err := expand(doc, recordingPlaceholder(&m.Variables))
		if err != nil {
			return Manifest{}, EntryError(entry, m.Ref, err)
		}
		if expanded != nil {
			m.Template = doc
			doc = expanded
		}
	}
	errs = append(errs, m.populate(doc)...)
	if p.Addon {
		if err := m.SetScope(IsNamespaced(m.GroupKind, m.WrittenNamespace)); err != nil {
			errs = append(errs, err)
		}
	}
	if len(errs) > 0 {
		return Manifest{}, EntryError(entry, m.Ref, errs.Err())
	}
	return m, nil
}

func (m *Manifest) maxBytes() int {
	if m.IsAddon {
		return MaxAddonBytes
	}
	return MaxBytes
}

// withDocument validates another version of the manifest, which has the same type and name. It modifies doc.
func (m *Manifest) withDocument(doc document) (Manifest, error) {
	raw, err := json.Marshal(doc)
	if err != nil {
		return Manifest{}, err
	}
	if jsondepth.Exceeds(raw, MaxDepth) {
		return Manifest{}, fmt.Errorf("the result %w", ErrTooDeep)
	}
	if len(raw) > m.maxBytes() {
		return Manifest{}, fmt.Errorf("the result is %d bytes, and the limit is %d KiB", len(raw), m.maxBytes()>>10)
	}
	changed := Manifest{Object: Object{Ref: m.Ref, Version: m.Version}, Size: len(raw), IsAddon: m.IsAddon}
	changed.Name = (&unstructured.Unstructured{Object: doc}).GetName()
	errs := changed.populate(doc)
	return changed, errs.Err()
}

// identify sets m's type and name, as far as doc contains them. It does not report a missing name. populate does that
// later, so that a List, which has no name, gets the more helpful error of checkKind.
func (m *Manifest) identify(doc document) error {
	u := unstructured.Unstructured{Object: doc}
	m.Kind = u.GetKind()
	m.Name = u.GetName()
	version, err := schema.ParseGroupVersion(u.GetAPIVersion())
	m.Group, m.Version = version.Group, version.Version

	var errs Errors
	switch path := field.NewPath("apiVersion"); {
	case u.GetAPIVersion() == "":
		errs = append(errs, field.Required(path, ""))
	case err != nil || version.Version == "":
		errs = append(errs, field.Invalid(path, u.GetAPIVersion(), "must be a version or group/version"))
	}
	if m.Kind == "" {
		errs = append(errs, field.Required(field.NewPath("kind"), ""))
	}
	return errs.Err()
}

func (p Parser) checkKind(gvk schema.GroupVersionKind) error {
	kind := gvk.GroupKind()
	check := checkKindSupported
	if p.Addon {
		check = checkAddonKind
	}
	if err := check(kind); err != nil {
		return err
	}
	if strings.HasSuffix(kind.Kind, "List") && scheme.Scheme.Recognizes(gvk) {
		return errors.New("a list can't be a manifest; list its items one by one")
	}
	if p.Addon && !kindPattern.MatchString(kind.Kind) {
		return field.Invalid(field.NewPath("kind"), kind.Kind, "must start with a capital letter, and have only letters and digits")
	}
	if p.Addon || slices.Contains(p.Kinds, kind) {
		if isBuiltIn(kind) && !scheme.Scheme.Recognizes(gvk) {
			return field.NotSupported(field.NewPath("apiVersion"), gvk.GroupVersion().String(), versionsOf(kind))
		}
		return nil
	}
	hasSameName := func(other schema.GroupKind) bool { return strings.EqualFold(other.Kind, kind.Kind) }
	if i := slices.IndexFunc(p.Kinds, hasSameName); i >= 0 {
		return fmt.Errorf("the kind %s is not in the controller-manager's %s, but %s is; check apiVersion and kind",
			kind, p.Flag, p.Kinds[i])
	}
	return fmt.Errorf("the kind %s is not in the controller-manager's %s", kind, p.Flag)
}

// populate validates doc, and moves the parts that members receive into m. identify must be called first.
func (m *Manifest) populate(doc document) Errors {
	// The status is dropped before validation, because a newer server may have written fields that are unknown here.
	delete(doc, "status")
	errs := checkFields(doc, m.GroupVersionKind())
	if m.GroupKind == Namespace {
		delete(doc, "spec") // it has only finalizers, which an apply can't change
	}
	if m.GroupKind == ConfigMap {
		fillBlanks(doc["data"])
		fillBlanks(doc["binaryData"])
	}
	if isBuiltIn(m.GroupKind) {
		dropNulls(doc)
	} else {
		dropNulls(doc["metadata"])
	}
	u := unstructured.Unstructured{Object: doc}
	DropAllocated(&u)
	unstructured.RemoveNestedField(doc, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	m.WrittenNamespace = u.GetNamespace()
	m.Labels = nilIfEmpty(u.GetLabels())
	m.Annotations = nilIfEmpty(u.GetAnnotations())

	if m.Name == "" && u.GetGenerateName() != "" && m.RunsOnce() {
		m.Name = m.generatedName(u.GetGenerateName())
	}
	switch metadata := field.NewPath("metadata"); {
	case m.Name == "" && u.GetGenerateName() != "":
		errs = append(errs, field.Forbidden(metadata.Child("generateName"),
			"only a Job or a Pod that is a hook may have it; set metadata.name"))
	case m.Name == "":
		errs = append(errs, field.Required(metadata.Child("name"), ""))
	default:
		errs.AddFields(validateName(m.Ref, metadata.Child("name")))
	}
	errs.AddFields(ValidateMetadata(m.Labels, m.Annotations, field.NewPath("metadata")))

	delete(doc, "apiVersion")
	delete(doc, "kind")
	delete(doc, "metadata")
	m.Content = nilIfEmpty(doc)
	return errs
}

// fillBlanks replaces the null values of a map with empty strings, as an API server does. In YAML, a key with nothing
// after it is null.
func fillBlanks(data any) {
	entries, _ := data.(map[string]any)
	for key, value := range entries {
		if value == nil {
			entries[key] = ""
		}
	}
}

func nilIfEmpty[V any](m map[string]V) map[string]V {
	if len(m) == 0 {
		return nil
	}
	return m
}
