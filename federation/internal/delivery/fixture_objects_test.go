package delivery

import (
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-federation/atoll/federation/internal/bundle/bundletest"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

var (
	object          = bundletest.Object
	namespaceObject = bundletest.Namespace
	configMap       = bundletest.ConfigMap
	copyOf          = bundletest.SecretCopy
)

func binding(role string) manifest.Object {
	return object("RoleBinding/it", "{roleRef: {kind: ClusterRole, name: '"+role+"'}, subjects: [{kind: Group, name: devs}]}")
}

var (
	pvc = object("PersistentVolumeClaim/data",
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	quota   = object("ResourceQuota/it", "spec: {hard: {pods: 10}}")
	denyAll = object("NetworkPolicy/it", "spec: {podSelector: {}, ingress: []}")
)

// The methods below act on the member as its admin.

func (f *fixture) namespace() manifest.Object {
	return namespaceObject(f.Namespace, nil)
}

func (f *fixture) resource(o manifest.Object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return admin.Resource(resource).Namespace(f.NameOf(o.Ref).Namespace)
}

func (f *fixture) get(o manifest.Object) *unstructured.Unstructured {
	f.t.Helper()
	u, err := f.resource(o).Get(f.t.Context(), o.Name, metav1.GetOptions{})
	check(f.t, err)
	return u
}

func (f *fixture) create(o manifest.Object) {
	f.t.Helper()
	u := &unstructured.Unstructured{Object: map[string]any{}}
	maps.Copy(u.Object, o.Content)
	u.SetGroupVersionKind(o.GroupVersionKind())
	u.SetName(o.Name)
	u.SetLabels(o.Labels)
	_, err := f.resource(o).Create(f.t.Context(), u, metav1.CreateOptions{})
	check(f.t, err)
}

// patch changes an object as another field manager. It accepts a JSON patch or a merge patch.
func (f *fixture) patch(o manifest.Object, patch string, subresource ...string) {
	f.t.Helper()
	kind := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		kind = types.JSONPatchType
	}
	options := metav1.PatchOptions{FieldManager: "rival"}
	_, err := f.resource(o).Patch(f.t.Context(), o.Name, kind, []byte(patch), options, subresource...)
	check(f.t, err)
}

func (f *fixture) delete(o manifest.Object) {
	f.t.Helper()
	check(f.t, f.resource(o).Delete(f.t.Context(), o.Name, metav1.DeleteOptions{}))
}

func (f *fixture) wantPresent(objects ...manifest.Object) {
	f.t.Helper()
	for _, o := range objects {
		if f.get(o).GetDeletionTimestamp() != nil {
			f.t.Fatalf("%s is being deleted", o.Ref)
		}
	}
}

func (f *fixture) awaitPresent(o manifest.Object) {
	f.t.Helper()
	eventually(f.t, func() error {
		_, err := f.resource(o).Get(f.t.Context(), o.Name, metav1.GetOptions{})
		return err
	})
}

func (f *fixture) awaitGone(o manifest.Object) {
	f.t.Helper()
	eventually(f.t, func() error {
		if _, err := f.resource(o).Get(f.t.Context(), o.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is not gone (error: %w)", o.Ref, err)
		}
		return nil
	})
}

// field returns the value at a path in an object, formatted as a string.
func (f *fixture) field(o manifest.Object, path ...string) string {
	f.t.Helper()
	value, _, err := unstructured.NestedFieldNoCopy(f.get(o).Object, path...)
	check(f.t, err)
	return fmt.Sprint(value)
}

func (f *fixture) awaitField(o manifest.Object, want string, path ...string) {
	f.t.Helper()
	eventually(f.t, func() error { return differ([]string{f.field(o, path...)}, []string{want}) })
}
