package manifest

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestRefsSortInApplyOrder(t *testing.T) {
	want := []Ref{
		{Namespace, "z"},
		{networkPolicy, "deny"},
		{quota, "default"},
		{schema.GroupKind{Kind: "LimitRange"}, "default"},
		{Secret, "regcred"},
		{ConfigMap, "a"},
		{ConfigMap, "b"},
		{ServiceAccount, "ci"},
		{PersistentVolumeClaim, "data"},
		{role, "ci"},
		{RoleBinding, "ci"},
		{service, "web"},
		{deployment, "web"},
		{schema.GroupKind{Group: "example.com", Kind: "Namespace"}, "b"},
		{widget, "a"},
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, Ref.Compare)
	expect.Equal(t, "order", want, got)
}

func TestObjectNameAndType(t *testing.T) {
	o := Object{Ref: Ref{deployment, "web"}, Version: "v1"}
	expect.Equal(t, "name", "Deployment/web", o.String())
	expect.Equal(t, "type", schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}, o.GroupVersionKind())
}
