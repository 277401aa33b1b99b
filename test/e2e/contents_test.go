package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

type profileSpec = v1alpha1.NamespaceProfileSpec

// Manifests that many tests use.
const (
	quota    = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: default}, spec: {hard: {pods: "10", cpu: 2000m}}}`
	denyAll  = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, policyTypes: [Ingress]}}`
	settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: info}}`
	editors  = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: editors},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: Group, name: team}]}`
)

// resources are those that tests read in members, by kind.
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
	"NetworkPolicy":         {Group: "networking.k8s.io", Version: "v1", Resource: "networkpolicies"},
	"Role":                  {Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"},
	"RoleBinding":           {Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"},
	"Lease":                 {Group: "coordination.k8s.io", Version: "v1", Resource: "leases"},
	"MemberClusterAnnounce": v1alpha1.SchemeGroupVersion.WithResource("memberclusterannounces"),
	"Work":                  v1alpha1.SchemeGroupVersion.WithResource("works"),
	"FederatedWorkload":     v1alpha1.SchemeGroupVersion.WithResource("federatedworkloads"),
	"Gadget":                {Group: "example.com", Version: "v1", Resource: "gadgets"},
}

// manifests takes YAML.
func (e *env) manifests(documents ...string) (raw []runtime.RawExtension) {
	e.Helper()
	for _, document := range documents {
		data, err := yaml.ToJSON([]byte("---\n" + document))
		e.check(err)
		raw = append(raw, runtime.RawExtension{Raw: data})
	}
	return raw
}

// setManifests replaces the manifests of a source.
func (e *env) setManifests(name string, documents ...string) {
	e.Helper()
	list, err := json.Marshal(e.manifests(documents...))
	e.check(err)
	e.patchSource(name, fmt.Sprintf(`{"spec":{"manifests":%s}}`, list))
}

// setProfile creates or replaces a profile.
func (e *env) setProfile(name string, s profileSpec) {
	e.Helper()
	profile, err := profiles.Get(e.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		e.succeeds(profiles.Create(e.ctx, &v1alpha1.NamespaceProfile{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s}, metav1.CreateOptions{}))
		return
	}
	e.check(err)
	profile.Spec = s
	e.succeeds(profiles.Update(e.ctx, profile, metav1.UpdateOptions{}))
}

// setOrigin creates or replaces a Secret on the host that is labelled for being copied.
func (e *env) setOrigin(namespace, name string, data secretData) v1alpha1.Copy {
	e.Helper()
	secret := corev1apply.Secret(name, namespace).WithLabels(stringMap{"atoll.dev/copy": "true"}).WithData(data)
	e.succeeds(host.Client.CoreV1().Secrets(namespace).Apply(e.ctx, secret, metav1.ApplyOptions{FieldManager: "e2e", Force: true}))
	return v1alpha1.Copy{Kind: "Secret", Namespace: namespace, Name: name}
}

// object is Kind/name in a namespace of a cluster.
type object struct {
	e    *env
	api  dynamic.ResourceInterface
	name string
	what string
}

func (e *env) object(c *testbed.Cluster, namespace, kindAndName string) object {
	e.Helper()
	client, err := dynamic.NewForConfig(c.Config)
	e.check(err)
	kind, name, _ := strings.Cut(kindAndName, "/")
	return object{e, client.Resource(resources[kind]).Namespace(namespace), name, fmt.Sprintf("%s in %s of %s", kindAndName, namespace, c.Name)}
}

func (o object) get() *unstructured.Unstructured {
	o.e.Helper()
	live, err := o.api.Get(o.e.ctx, o.name, metav1.GetOptions{})
	o.e.check(err)
	return live
}

// await waits for the field at a dotted path to print as want. A field that is absent prints as <nil>.
func (o object) await(path, want string) (live *unstructured.Unstructured) {
	o.e.Helper()
	o.e.eventually(fmt.Sprintf("%s of %s to be %s", path, o.what, want), func() (err error) {
		if live, err = o.api.Get(o.e.ctx, o.name, metav1.GetOptions{}); err != nil {
			return err
		}
		value, _, err := unstructured.NestedFieldNoCopy(live.Object, strings.Split(path, ".")...)
		return unless(err == nil && fmt.Sprint(value) == want, "it is %v (%v)", value, err)
	})
	return live
}

func (o object) awaitGone() {
	o.e.Helper()
	o.e.eventually(o.what+" to go", func() error {
		_, err := o.api.Get(o.e.ctx, o.name, metav1.GetOptions{})
		return unless(apierrors.IsNotFound(err), "reading it gave %v", err)
	})
}

// patch writes as the field manager "intruder".
func (o object) patch(patch string) {
	o.e.Helper()
	o.e.succeeds(o.api.Patch(o.e.ctx, o.name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "intruder"}))
}

// wantUntouched fails the test if the object is not as it was, down to its field managers.
func (o object) wantUntouched(was *unstructured.Unstructured) {
	o.e.Helper()
	o.e.wantEqual(o.what, withoutStatus(was), withoutStatus(o.get()))
}

// withoutStatus leaves out every trace of a status, which the cluster's own controllers write at any time.
func withoutStatus(u *unstructured.Unstructured) *unstructured.Unstructured {
	if _, has := u.Object["status"]; !has {
		return u
	}
	u = u.DeepCopy()
	delete(u.Object, "status")
	u.SetResourceVersion("")
	u.SetManagedFields(slices.DeleteFunc(u.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.Subresource == "status" }))
	return u
}

// deletes lists what Atoll has asked c to delete, as "resource namespace/name". It leaves aside what the host keeps for
// Pull members, whose end removes nothing.
func (a *audit) deletes(c *testbed.Cluster) (deleted []string) {
	a.e.Helper()
	for _, r := range a.requests(c, func(r localfleet.Request) bool {
		return slices.Contains([]string{"delete", "deletecollection"}, r.Verb) && !strings.HasPrefix(r.Namespace, v1alpha1.MemberNamespacePrefix)
	}) {
		deleted = append(deleted, fmt.Sprintf("%s %s/%s", r.Resource, r.Namespace, r.Name))
	}
	return deleted
}
