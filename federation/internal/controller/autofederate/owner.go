package autofederate

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Owns reports whether a host Namespace of the source's name is its controller. That Namespace may be gone.
func Owns(source *v1alpha1.FederatedNamespace) bool {
	owner := metav1.GetControllerOfNoCopy(source)
	return owner != nil && owner.APIVersion == corev1.SchemeGroupVersion.String() && owner.Kind == kind && owner.Name == source.Name
}

// ownerReference doesn't block the owner's deletion, which would take the right to update its finalizers.
func ownerReference(namespace *corev1.Namespace) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: corev1.SchemeGroupVersion.String(),
		Kind:       kind,
		Name:       namespace.Name,
		UID:        namespace.UID,
		Controller: new(true),
	}
}
