package framework

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

// resources maps each kind that an Object can have to its resource.
var resources = map[string]schema.GroupVersionResource{
	"ConfigMap":             {Version: "v1", Resource: "configmaps"},
	"LimitRange":            {Version: "v1", Resource: "limitranges"},
	"Namespace":             {Version: "v1", Resource: "namespaces"},
	"PersistentVolumeClaim": {Version: "v1", Resource: "persistentvolumeclaims"},
	"ResourceQuota":         {Version: "v1", Resource: "resourcequotas"},
	"Secret":                {Version: "v1", Resource: "secrets"},
	"ServiceAccount":        {Version: "v1", Resource: "serviceaccounts"},
	"Service":               {Version: "v1", Resource: "services"},
	"DaemonSet":             {Group: "apps", Version: "v1", Resource: "daemonsets"},
	"Deployment":            {Group: "apps", Version: "v1", Resource: "deployments"},
	"StatefulSet":           {Group: "apps", Version: "v1", Resource: "statefulsets"},
	"Job":                   {Group: "batch", Version: "v1", Resource: "jobs"},
	"CronJob":               {Group: "batch", Version: "v1", Resource: "cronjobs"},
	"NetworkPolicy":         {Group: "networking.k8s.io", Version: "v1", Resource: "networkpolicies"},
	"Role":                  {Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"},
	"RoleBinding":           {Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"},
	"Lease":                 {Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
	"MemberClusterAnnounce": v1alpha1.SchemeGroupVersion.WithResource("memberclusterannounces"),
	"Work":                  v1alpha1.SchemeGroupVersion.WithResource("works"),
	"FederatedWorkload":     v1alpha1.SchemeGroupVersion.WithResource("federatedworkloads"),
	"FederatedNamespace":    v1alpha1.SchemeGroupVersion.WithResource("federatednamespaces"),
	"NamespaceProfile":      v1alpha1.SchemeGroupVersion.WithResource("namespaceprofiles"),
	"FederatedAddon":        v1alpha1.SchemeGroupVersion.WithResource("federatedaddons"),
	"ClusterRole":           {Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"},
	"CRD":                   {Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
	"PriorityClass":         {Group: "scheduling.k8s.io", Version: "v1", Resource: "priorityclasses"},
	"Webhooks":              {Group: "admissionregistration.k8s.io", Version: "v1", Resource: "validatingwebhookconfigurations"},
	"Gadget":                {Group: "example.com", Version: "v1", Resource: "gadgets"},
}

// Object is a handle for an object in one cluster. The object need not exist.
type Object struct {
	Env         *Env
	API         dynamic.ResourceInterface
	Name        string
	Description string
}

// Object returns a handle for "Kind/name" in a namespace of c.
func (e *Env) Object(c *testbed.Cluster, namespace, kindAndName string) Object {
	e.Helper()
	client, err := dynamic.NewForConfig(c.Config)
	e.NoError(err)
	kind, name, _ := strings.Cut(kindAndName, "/")
	return Object{
		Env:         e,
		API:         client.Resource(resources[kind]).Namespace(namespace),
		Name:        name,
		Description: fmt.Sprintf("%s in %s of %s", kindAndName, namespace, c.Name),
	}
}

// Get reads the object.
func (o Object) Get() *unstructured.Unstructured {
	o.Env.Helper()
	live, err := o.API.Get(o.Env.Ctx, o.Name, metav1.GetOptions{})
	o.Env.NoError(err)
	return live
}

// AwaitField waits until the field at a dotted path prints as want. An absent field prints as <nil>.
func (o Object) AwaitField(path, want string) (live *unstructured.Unstructured) {
	o.Env.Helper()
	o.Env.Eventually(fmt.Sprintf("%s of %s to be %s", path, o.Description, want), func() (err error) {
		live, err = o.API.Get(o.Env.Ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		value, _, err := unstructured.NestedFieldNoCopy(live.Object, strings.Split(path, ".")...)
		return ErrorUnless(err == nil && fmt.Sprint(value) == want, "it is %v (%v)", value, err)
	})
	return live
}

// AwaitGone waits until the object no longer exists.
func (o Object) AwaitGone() {
	o.Env.Helper()
	o.Env.Eventually(o.Description+" to go", func() error {
		_, err := o.API.Get(o.Env.Ctx, o.Name, metav1.GetOptions{})
		return ErrorUnless(apierrors.IsNotFound(err), "reading it gave %v", err)
	})
}

// Patch sends a merge patch as the field manager "intruder".
func (o Object) Patch(patch string) {
	o.Env.Helper()
	o.Env.Succeeds(o.API.Patch(o.Env.Ctx, o.Name, types.MergePatchType, []byte(patch),
		metav1.PatchOptions{FieldManager: "intruder"}))
}

// WantUnchanged fails the test if the object differs from was in anything but its status.
func (o Object) WantUnchanged(was *unstructured.Unstructured) {
	o.Env.Helper()
	o.Env.WantEqual(o.Description, WithoutStatus(was), WithoutStatus(o.Get()))
}

// WithoutStatus returns u without its status and without the metadata that a status update changes. The cluster's own
// controllers write the status at any time.
func WithoutStatus(u *unstructured.Unstructured) *unstructured.Unstructured {
	if _, has := u.Object["status"]; !has {
		return u
	}
	u = u.DeepCopy()
	delete(u.Object, "status")
	u.SetResourceVersion("")
	u.SetManagedFields(slices.DeleteFunc(u.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool {
		return f.Subresource == "status"
	}))
	return u
}

// SnapshotObjects returns a check that a namespace and some objects in it haven't changed since the call.
func (e *Env) SnapshotObjects(c *testbed.Cluster, namespace string, objects ...string) (wantUntouched func(*Env)) {
	e.Helper()
	self := e.GetNamespace(c, namespace)
	was := map[string]*unstructured.Unstructured{}
	for _, name := range objects {
		was[name] = e.Object(c, namespace, name).Get()
	}
	return func(e *Env) {
		e.Helper()
		e.WantNamespaceUnchanged(c, self)
		for name := range was {
			e.Object(c, namespace, name).WantUnchanged(was[name])
		}
	}
}

// GetNamespace reads a Namespace of c.
func (e *Env) GetNamespace(c *testbed.Cluster, name string) *corev1.Namespace {
	e.Helper()
	namespace, err := c.Client.CoreV1().Namespaces().Get(e.Ctx, name, metav1.GetOptions{})
	e.NoError(err)
	return namespace
}

// CreateNamespace creates a Namespace in c.
func (e *Env) CreateNamespace(c *testbed.Cluster, object metav1.ObjectMeta) *corev1.Namespace {
	e.Helper()
	namespace, err := c.Client.CoreV1().Namespaces().Create(e.Ctx, &corev1.Namespace{ObjectMeta: object}, metav1.CreateOptions{})
	e.NoError(err)
	return namespace
}

// PatchNamespace sends a merge patch for a Namespace as the field manager "intruder".
func (e *Env) PatchNamespace(c *testbed.Cluster, name, patch string) {
	e.Helper()
	e.Succeeds(c.Client.CoreV1().Namespaces().
		Patch(e.Ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "intruder"}))
}

// AwaitLabels waits until a Namespace has exactly these labels, besides those with its name and the federation's.
func (e *Env) AwaitLabels(c *testbed.Cluster, name string, labels map[string]string) (namespace *corev1.Namespace) {
	e.Helper()
	want := map[string]string{"kubernetes.io/metadata.name": name, "atoll.dev/federation": e.Federation}
	maps.Copy(want, labels)
	e.Eventually(fmt.Sprintf("the labels of %s in %s", name, c.Name), func() (err error) {
		namespace, err = c.Client.CoreV1().Namespaces().Get(e.Ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return ErrorUnless(maps.Equal(want, namespace.Labels), "(-want +got):\n%s", cmp.Diff(want, namespace.Labels))
	})
	return namespace
}

// WantNoNamespace fails the test if c has the Namespace.
func (e *Env) WantNoNamespace(c *testbed.Cluster, name string) {
	e.Helper()
	if _, err := c.Client.CoreV1().Namespaces().Get(e.Ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		e.Errorf("reading namespace %s in %s: got %v, want it not found", name, c.Name, err)
	}
}

// WantNamespaceUnchanged fails the test if a Namespace differs from was, even in its resource version.
func (e *Env) WantNamespaceUnchanged(c *testbed.Cluster, was *corev1.Namespace) {
	e.Helper()
	e.WantEqual("namespace "+was.Name+" in "+c.Name, was, e.GetNamespace(c, was.Name))
}
