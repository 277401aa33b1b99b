package manifest

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestRefsSortInApplyOrder(t *testing.T) {
	want := []Ref{
		{GroupKind: Namespace, Name: "z"},
		{GroupKind: networkPolicy, Name: "deny"},
		{GroupKind: quota, Name: "default"},
		{GroupKind: schema.GroupKind{Kind: "LimitRange"}, Name: "default"},
		{GroupKind: Secret, Name: "regcred"},
		{GroupKind: ConfigMap, Name: "a"},
		{GroupKind: ConfigMap, Name: "b"},
		{GroupKind: ServiceAccount, Name: "ci"},
		{GroupKind: PersistentVolumeClaim, Name: "data"},
		{GroupKind: role, Name: "ci"},
		{GroupKind: RoleBinding, Name: "ci"},
		{GroupKind: service, Name: "web"},
		{GroupKind: deployment, Name: "web"},
		{GroupKind: schema.GroupKind{Group: "example.com", Kind: "Namespace"}, Name: "b"},
		{GroupKind: widget, Name: "a"},
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, Ref.Compare)
	expect.Equal(t, "order", want, got)
}

func TestObjectNameAndType(t *testing.T) {
	o := Object{Ref: Ref{GroupKind: deployment, Name: "web"}, Version: "v1"}
	expect.Equal(t, "name", "Deployment/web", o.String())
	expect.Equal(t, "type", schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}, o.GroupVersionKind())
}
