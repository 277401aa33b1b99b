package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// podSecurityPrefix starts the labels that configure Pod Security admission.
const podSecurityPrefix = "pod-security.kubernetes.io/"

// podSecurityLevels are ordered from the weakest to the strictest.
var podSecurityLevels = []string{"privileged", "baseline", "restricted"}

// isStricter reports whether a label sets a Pod Security level, and a stricter one than another value does.
func isStricter(key, value, other string) bool {
	return IsPodSecurityLabel(key) && slices.Index(podSecurityLevels, value) > slices.Index(podSecurityLevels, other)
}

// keepPodSecurity returns a Namespace's labels, with the Pod Security labels of its source in place of its own.
func keepPodSecurity(ofNamespace, ofSource map[string]string) map[string]string {
	labels := manifest.IgnoredPrefixes{podSecurityPrefix}.Filter(ofNamespace)
	for key, value := range ofSource {
		if IsPodSecurityLabel(key) {
			labels = mergeInto(labels, map[string]string{key: value})
		}
	}
	return labels
}

// IsPodSecurityLabel reports whether a label configures Pod Security admission.
func IsPodSecurityLabel(key string) bool {
	return strings.HasPrefix(key, podSecurityPrefix)
}

// PodSecurityWarning names the Pod Security labels of a Namespace that its generated source and the profiles don't
// give to the members. It is empty if there are none. The arguments are as for AutoFederate.
func PodSecurityWarning(namespace *corev1.Namespace, source *v1alpha1.FederatedNamespace, lookup ProfileLookup) string {
	if namespace == nil || source == nil || !metav1.IsControlledBy(source, namespace) {
		return ""
	}
	var missing []string
	for _, key := range slices.Sorted(maps.Keys(namespace.Labels)) {
		if !IsPodSecurityLabel(key) {
			continue
		}
		// inMembers holds every value that some member may get.
		inMembers := []string{source.Spec.Labels[key]}
		for _, name := range source.Spec.Profiles {
			profile := lookup(name)
			if profile == nil || profile.Spec.Labels[key] == "" {
				continue
			}
			if profile.Spec.Placement == nil {
				inMembers = nil
			}
			inMembers = append(inMembers, profile.Spec.Labels[key])
		}
		differs := func(value string) bool {
			if isStricter(key, source.Spec.Labels[key], value) {
				value = source.Spec.Labels[key]
			}
			return value != namespace.Labels[key]
		}
		if slices.ContainsFunc(inMembers, differs) {
			missing = append(missing, key+"="+namespace.Labels[key])
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("Pod Security labels are not copied to the members (%s); "+
		"ask an administrator to set them in a profile or in the FederatedNamespace", text.List(missing))
}
