package origins

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Lookup is what decisions read of the origins.
type Lookup interface {
	// Get returns nil if there is no such object, or it lacks the label.
	Get(namespace string, ref manifest.Ref) *Origin
	// AnyIn reports whether a namespace of the host holds an Origin.
	AnyIn(namespace string) bool
}

// Set is a Lookup over objects that were read once, by namespace.
type Set map[string]map[manifest.Ref]*Origin

// NewSet passes over the objects that lack the label.
func NewSet(secrets []*corev1.Secret, configMaps []*corev1.ConfigMap, ignored manifest.Ignored) Set {
	s := Set{}
	add := func(object metav1.Object, kind schema.GroupKind) {
		if object.GetLabels()[v1alpha1.LabelCopy] != "true" {
			return
		}
		if s[object.GetNamespace()] == nil {
			s[object.GetNamespace()] = map[manifest.Ref]*Origin{}
		}
		s[object.GetNamespace()][manifest.Ref{GroupKind: kind, Name: object.GetName()}] = convert(object, ignored).(*Origin)
	}
	for _, secret := range secrets {
		add(secret, manifest.Secret)
	}
	for _, configMap := range configMaps {
		add(configMap, manifest.ConfigMap)
	}
	return s
}

// Get implements Lookup.
func (s Set) Get(namespace string, ref manifest.Ref) *Origin {
	return s[namespace][ref]
}

// AnyIn implements Lookup.
func (s Set) AnyIn(namespace string) bool {
	return len(s[namespace]) > 0
}
