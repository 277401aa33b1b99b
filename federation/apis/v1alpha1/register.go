package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the name of Atoll's API group.
const GroupName = "federation.atoll.dev"

// SchemeGroupVersion is the group and version of the types in this package.
var SchemeGroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}

// AddToScheme registers the types of this package with a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion,
		&Cluster{}, &ClusterList{},
		&FederatedAddon{}, &FederatedAddonList{},
		&FederatedNamespace{}, &FederatedNamespaceList{},
		&FederatedWorkload{}, &FederatedWorkloadList{},
		&NamespaceProfile{}, &NamespaceProfileList{},
		&RolloutStrategy{}, &RolloutStrategyList{},
		&MemberClusterAnnounce{}, &MemberClusterAnnounceList{},
		&Work{}, &WorkList{},
	)
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}

// Resource returns the given resource name, qualified with Atoll's API group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}
