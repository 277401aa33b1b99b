package delivery

import (
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

var groups = map[string]string{
	"CronJob":                 "batch",
	"DaemonSet":               "apps",
	"Deployment":              "apps",
	"HorizontalPodAutoscaler": "autoscaling",
	"Ingress":                 "networking.k8s.io",
	"Job":                     "batch",
	"PodDisruptionBudget":     "policy",
	"StatefulSet":             "apps",
	"NetworkPolicy":           "networking.k8s.io",
	"Role":                    "rbac.authorization.k8s.io",
	"RoleBinding":             "rbac.authorization.k8s.io",
}

// object takes Kind/name, and the content in YAML.
func object(ref, content string) manifest.Object {
	kind, name, _ := strings.Cut(ref, "/")
	return manifest.Object{
		Ref:     manifest.Ref{GroupKind: schema.GroupKind{Group: groups[kind], Kind: kind}, Name: name},
		Version: "v1", Content: fromYAML(content),
	}
}

func namespaceObject(name string, labels map[string]string) manifest.Object {
	o := object("Namespace/"+name, "")
	o.Labels = labels
	return o
}

func configMap(name string) manifest.Object {
	return object("ConfigMap/"+name, "data: {key: value}")
}

func binding(role string) manifest.Object {
	return object("RoleBinding/it", "{roleRef: {kind: ClusterRole, name: '"+role+"'}, subjects: [{kind: Group, name: devs}]}")
}

var (
	claim   = object("PersistentVolumeClaim/data", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	quota   = object("ResourceQuota/it", "spec: {hard: {pods: 10}}")
	denyAll = object("NetworkPolicy/it", "spec: {podSelector: {}, ingress: []}")
)

// The methods below act on the member as its admin.

func (r *rig) namespace() manifest.Object {
	return namespaceObject(r.Namespace, nil)
}

func (r *rig) resource(o manifest.Object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return admin.Resource(resource).Namespace(r.NameOf(o.Ref).Namespace)
}

func (r *rig) get(o manifest.Object) *unstructured.Unstructured {
	r.t.Helper()
	u, err := r.resource(o).Get(r.t.Context(), o.Name, metav1.GetOptions{})
	check(r.t, err)
	return u
}

func (r *rig) create(o manifest.Object) {
	r.t.Helper()
	u := &unstructured.Unstructured{Object: map[string]any{}}
	maps.Copy(u.Object, o.Content)
	u.SetGroupVersionKind(o.GroupVersionKind())
	u.SetName(o.Name)
	u.SetLabels(o.Labels)
	_, err := r.resource(o).Create(r.t.Context(), u, metav1.CreateOptions{})
	check(r.t, err)
}

// patch takes a JSON patch or a merge patch.
func (r *rig) patch(o manifest.Object, patch string, subresource ...string) {
	r.t.Helper()
	kind := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		kind = types.JSONPatchType
	}
	_, err := r.resource(o).Patch(r.t.Context(), o.Name, kind, []byte(patch), metav1.PatchOptions{FieldManager: "rival"}, subresource...)
	check(r.t, err)
}

func (r *rig) delete(o manifest.Object) {
	r.t.Helper()
	check(r.t, r.resource(o).Delete(r.t.Context(), o.Name, metav1.DeleteOptions{}))
}

func (r *rig) wantPresent(objects ...manifest.Object) {
	r.t.Helper()
	for _, o := range objects {
		if r.get(o).GetDeletionTimestamp() != nil {
			r.t.Fatalf("%s is being deleted", o.Ref)
		}
	}
}

func (r *rig) awaitPresent(o manifest.Object) {
	r.t.Helper()
	eventually(r.t, func() error {
		_, err := r.resource(o).Get(r.t.Context(), o.Name, metav1.GetOptions{})
		return err
	})
}

func (r *rig) awaitGone(o manifest.Object) {
	r.t.Helper()
	eventually(r.t, func() error {
		if _, err := r.resource(o).Get(r.t.Context(), o.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is not gone (error: %w)", o.Ref, err)
		}
		return nil
	})
}

// field prints the value at a path.
func (r *rig) field(o manifest.Object, path ...string) string {
	r.t.Helper()
	value, _, err := unstructured.NestedFieldNoCopy(r.get(o).Object, path...)
	check(r.t, err)
	return fmt.Sprint(value)
}

func (r *rig) awaitField(o manifest.Object, want string, path ...string) {
	r.t.Helper()
	eventually(r.t, func() error { return differ([]string{r.field(o, path...)}, []string{want}) })
}
