package simulator

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// shape is an object without its stamp. Members share it, so an object costs each of them only a few words of memory.
type shape struct {
	target
	manager string
	// content is never changed.
	content apiObject
	// digest covers what was applied, except the preconditions.
	digest [sha256.Size]byte

	mu       sync.Mutex
	stencils map[stencilKey]stencil
}

func newShape(k *kind, manager string, content apiObject) *shape {
	content.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	fillDefaults(content)
	return &shape{
		target: target{k, cache.MetaObjectToName(metaOf(content))}, manager: manager, content: content,
		stencils: map[stencilKey]stencil{},
	}
}

// shapes parses each distinct apply once, and caches the result forever.
type shapes struct {
	schemas managedfields.TypeConverter
	// seeds are the objects that the members of the default site begin with.
	seeds []*shape

	mu    sync.Mutex
	known map[applyKey]*shape
}

// applyKey identifies an apply, without the values of its preconditions.
type applyKey struct {
	target
	manager, body string
}

func newShapes() *shapes {
	return &shapes{schemas: applyconfigurations.NewTypeConverter(scheme.Scheme), seeds: seeds(defaultSite), known: map[applyKey]*shape{}}
}

// preconditions are those of an apply. An empty one always passes.
type preconditions struct {
	uid, version string
}

// of returns the shape and the preconditions of an apply.
func (ss *shapes) of(t target, manager string, body []byte) (*shape, preconditions, error) {
	var required preconditions
	rest := bytes.Clone(body)
	rest, required.uid = cutValue(rest, `"uid":"`)
	rest, required.version = cutValue(rest, `"resourceVersion":"`)
	key := applyKey{t, manager, string(rest)}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.known[key] == nil {
		s, err := ss.parse(t, manager, body, required)
		if err != nil {
			return nil, required, err
		}
		ss.known[key] = s
	}
	return ss.known[key], required, nil
}

// cutValue removes from body, in place, the string value that follows the first occurrence of opening.
func cutValue(body []byte, opening string) (rest []byte, value string) {
	_, after, _ := bytes.Cut(body, []byte(opening))
	end := bytes.IndexByte(after, '"')
	if end < 0 {
		return body, ""
	}
	value = string(after[:end])
	return append(body[:len(body)-len(after)], after[end:]...), value
}

func (ss *shapes) parse(t target, manager string, body []byte, cut preconditions) (*shape, error) {
	k := t.kind
	if k != namespaces && k != deployments {
		return nil, unknownCall("it applies only Namespaces and Deployments")
	}
	if !json.Valid(body) {
		return nil, unknownCall("it applies only JSON")
	}
	applied := &unstructured.Unstructured{}
	if err := applied.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	applied.SetNamespace(cmp.Or(applied.GetNamespace(), t.name.Namespace))
	if manager == "" || applied.GroupVersionKind() != k.GroupVersionKind || cache.MetaObjectToName(applied) != t.name {
		return nil, apierrors.NewBadRequest("an apply needs a fieldManager, and a body with the kind, the namespace and the name in the path")
	}
	if cut != (preconditions{string(applied.GetUID()), applied.GetResourceVersion()}) {
		return nil, unknownCall("it takes the first uid and the first resourceVersion in compact JSON for the object's own, and here they are not")
	}
	applied.SetUID("")
	applied.SetResourceVersion("")
	canonical, canonicalErr := applied.MarshalJSON()
	fields, fieldsErr := ss.fieldsOf(applied)
	content, contentErr := scheme.Scheme.New(k.GroupVersionKind)
	if err := errors.Join(canonicalErr, fieldsErr, contentErr); err != nil {
		return nil, err
	}
	applied.SetManagedFields([]metav1.ManagedFieldsEntry{managed(manager, metav1.ManagedFieldsOperationApply, k, fields)})
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(applied.Object, content); err != nil {
		return nil, err
	}
	s := newShape(k, manager, content.(apiObject))
	s.digest = sha256.Sum256(canonical)
	return s, nil
}

// unowned are the fields that a server records for no manager.
var unowned = fieldpath.NewSet(
	fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"), fieldpath.MakePathOrDie("metadata"),
	fieldpath.MakePathOrDie("metadata", "name"), fieldpath.MakePathOrDie("metadata", "namespace"),
	fieldpath.MakePathOrDie("metadata", "creationTimestamp"),
)

// fieldsOf returns what the manager of an apply owns, by the schema and the code that a server uses.
func (ss *shapes) fieldsOf(applied *unstructured.Unstructured) (string, error) {
	typed, err := ss.schemas.ObjectToTyped(applied)
	if err != nil {
		return "", err
	}
	fields, err := typed.ToFieldSet()
	if err != nil {
		return "", err
	}
	encoded, err := fields.Difference(unowned).ToJSON()
	return string(encoded), err
}

func managed(manager string, operation metav1.ManagedFieldsOperationType, k *kind, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: operation, APIVersion: k.GroupVersion().String(), Time: new(metav1.Now()),
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields),
	}
}
