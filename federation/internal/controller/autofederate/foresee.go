package autofederate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Foresee returns the source as the controller would leave it, given the Namespace of its name. Either may
// be nil, and so may the result. With an error, which means bad input in the Namespace, the source is as it
// was. ownNamespace is the controller's.
func Foresee(options Options, ownNamespace string, namespace *corev1.Namespace, source *v1alpha1.FederatedNamespace) (*v1alpha1.FederatedNamespace, error) {
	d, err := policy{options, ownNamespace}.decide(pair{namespace, source})
	switch d.action {
	case create:
		return newSource(namespace, d.wish), nil
	case update:
		source = source.DeepCopy()
		source.Generation++
		source.Spec.Labels, source.Spec.Annotations, source.Spec.Profiles = d.wish.labels, d.wish.annotations, d.wish.profiles
	case remove:
		return nil, nil
	case leave:
	}
	return source, err
}
