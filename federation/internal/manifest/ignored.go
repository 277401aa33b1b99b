package manifest

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Ignored lists the prefixes of the labels and annotations that stay on the host.
type Ignored []string

// DefaultIgnored is the bookkeeping of kubectl, Helm, Argo CD, Flux, Rancher and OpenShift. In a member,
// it would make those tools take the object for theirs.
var DefaultIgnored = Ignored{
	"kubectl.kubernetes.io/",
	"helm.sh/", "meta.helm.sh/", "app.kubernetes.io/managed-by",
	"argocd.argoproj.io/", "app.kubernetes.io/instance",
	"kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/",
	"cattle.io/", "field.cattle.io/", "lifecycle.cattle.io/", "management.cattle.io/", "objectset.rio.cattle.io/",
	"openshift.io/", "security.openshift.io/", "olm.operatorgroup.uid/",
}

// Filter returns the entries of a host object's labels or annotations that go to members, or nil if none
// does. Whatever the prefixes, Atoll's own keys don't, nor those that only describe the host's object.
func (prefixes Ignored) Filter(metadata map[string]string) map[string]string {
	var kept map[string]string
	for key, value := range metadata {
		if isReserved(key) || key == corev1.LabelMetadataName || key == corev1.LastAppliedConfigAnnotation ||
			slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[key] = value
	}
	return kept
}

func isReserved(key string) bool {
	return strings.HasPrefix(strings.ToLower(key), v1alpha1.KeyPrefix)
}
