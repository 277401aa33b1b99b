// Package v1alpha1 holds the types of the API group federation.atoll.dev.
//
// +kubebuilder:object:generate=true
// +groupName=federation.atoll.dev
// +groupGoName=Federation
package v1alpha1
