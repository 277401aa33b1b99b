package objectset

import (
	"errors"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/atoll-federation/atoll/test/expect"
)

func newRole(edits ...func(*rbacv1.ClusterRole)) *rbacv1.ClusterRole {
	role := &rbacv1.ClusterRole{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"},
		ObjectMeta: ownedBy("parent", "new"),
		Rules:      []rbacv1.PolicyRule{{Verbs: []string{"get"}}},
	}
	role.Name = "role"
	role.Labels = map[string]string{"owner": "test"}
	for _, edit := range edits {
		edit(role)
	}
	return role
}

func ownedBy(name string, uid types.UID) metav1.ObjectMeta {
	return metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "ClusterRole", Name: name, UID: uid}}}
}

func TestEnsure(t *testing.T) {
	extraRule := func(r *rbacv1.ClusterRole) { r.Rules = append(r.Rules, rbacv1.PolicyRule{Verbs: []string{"delete"}}) }
	extraLabel := func(r *rbacv1.ClusterRole) { r.Labels["theirs"] = "yes" }
	noLabels := func(r *rbacv1.ClusterRole) { r.Labels = nil }
	noOwner := func(r *rbacv1.ClusterRole) { r.OwnerReferences = nil }
	staleOwner := func(r *rbacv1.ClusterRole) { r.OwnerReferences[0].UID = "old" }
	terminating := func(r *rbacv1.ClusterRole) { r.DeletionTimestamp = new(metav1.Now()) }
	for name, c := range map[string]struct {
		live     *rbacv1.ClusterRole
		change   Change
		err      error
		requests string
	}{
		"missing":              {change: Created, requests: "get create"},
		"in sync":              {live: newRole(extraLabel), change: Unchanged, requests: "get"},
		"a stale rule":         {live: newRole(extraRule), change: Updated, requests: "get update"},
		"no ownerReference":    {live: newRole(noOwner), change: Updated, requests: "get update"},
		"a recreated owner":    {live: newRole(staleOwner), change: Created, requests: "get delete create"},
		"owned by another one": {live: newRole(noLabels, extraRule), err: ErrNotOwned, requests: "get"},
		"being deleted":        {live: newRole(terminating, extraRule), err: ErrTerminating, requests: "get"},
	} {
		t.Run(name, func(t *testing.T) {
			var existing []runtime.Object
			if c.live != nil {
				existing = append(existing, c.live)
			}
			client := fake.NewSimpleDynamicClient(scheme.Scheme, existing...)
			owns := func(live, _ Object) bool { return live.GetLabels()["owner"] == "test" }
			set := &Set{owner: Owner{Owns: owns}, dynamic: client}

			stored, change, err := Ensure[Object](t.Context(), set, newRole(), SyncContent)
			if !errors.Is(err, c.err) {
				t.Fatalf("got the error %v, want %v", err, c.err)
			}
			var requests []string
			for _, action := range client.Actions() {
				requests = append(requests, action.GetVerb())
			}
			expect.Equal(t, "requests", c.requests, strings.Join(requests, " "))
			expect.Equal(t, "change", c.change, change)
			if err == nil {
				expect.Equal(t, "rules", newRole().Rules, stored.(*rbacv1.ClusterRole).Rules)
				expect.Equal(t, "owners", newRole().OwnerReferences, stored.GetOwnerReferences())
			}
		})
	}
}

func TestHasStaleOwner(t *testing.T) {
	desired := ownedBy("role", "new")
	for live, want := range map[*metav1.ObjectMeta]bool{
		new(ownedBy("role", "old")):   true,
		new(ownedBy("role", "new")):   false,
		new(ownedBy("theirs", "old")): false,
		{}:                            false,
	} {
		if got := hasStaleOwner(live, &desired); got != want {
			t.Errorf("%v: got %t", live.OwnerReferences, got)
		}
	}
}

func TestWithoutFieldsLeavesNoNull(t *testing.T) {
	deployment := func(spec string) *unstructured.Unstructured {
		o := &unstructured.Unstructured{}
		manifest := `{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: ` + spec + `}`
		expect.Equal(t, "error", nil, yaml.Unmarshal([]byte(manifest), o))
		return o
	}
	full := deployment(`{replicas: 2, template: {spec: {containers: [{name: c, resources: {limits: {memory: 1Gi}}}]}}}`)
	got, err := withoutFields(full, []string{
		".spec.replicas",
		`.spec.template.spec.containers[name="c"].resources.limits.memory`,
	})
	expect.Equal(t, "error", nil, err)
	expect.Equal(t, "object", deployment(`{template: {spec: {containers: [{name: c}]}}}`), got)
}
