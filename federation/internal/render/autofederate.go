package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	// maxProfiles is the schema's limit on spec.profiles.
	maxProfiles = 16
	// maxQuotedName is how many bytes of an invalid profile name a message repeats.
	maxQuotedName = 80
)

var (
	// reservedNamespaces are the names that the schema of FederatedNamespace refuses.
	reservedNamespaces = []string{"default", "kube-*", "atoll-member-*"}
	// systemNamespaces belong to distributions and add-ons, which each cluster manages for itself.
	systemNamespaces = []string{
		"*-system",
		"openshift", "openshift-*",
		"cattle-*", "fleet-default", "fleet-local", "cluster-fleet-*",
		"gke-*", "gmp-*", "amazon-*", "aks-command",
		"argocd", "cert-manager", "tigera-operator", "local-path-storage",
	}
)

// IsReservedNamespace reports whether a name can never be federated, on any host.
func IsReservedNamespace(name string) bool {
	return matchesAny(reservedNamespaces, name)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // the patterns are well-formed constants
		return matched
	})
}

// IsAutoFederated reports whether a source was generated from the host Namespace of the same name. That Namespace may
// be gone.
func IsAutoFederated(source *v1alpha1.FederatedNamespace) bool {
	owner := metav1.GetControllerOfNoCopy(source)
	return owner != nil &&
		owner.APIVersion == corev1.SchemeGroupVersion.String() &&
		owner.Kind == manifest.Namespace.Kind &&
		owner.Name == source.Name
}

// AutoFederate returns the FederatedNamespace that a host Namespace should have, given the one that it has. Both
// arguments and the result are nil for an object that doesn't exist.
//
// If nothing needs to change, the result is source itself. That includes every error, which means bad input in the
// Namespace. Only the labels, the annotations and the profiles of a source are ever changed.
func AutoFederate(
	cfg *config.Config, namespace *corev1.Namespace, source *v1alpha1.FederatedNamespace,
) (*v1alpha1.FederatedNamespace, error) {
	if source != nil && !followsNamespace(source, namespace) {
		return source, nil
	}
	federate, err := shouldFederate(cfg, namespace, source != nil)
	if err != nil {
		return source, err
	}
	if !federate {
		if source != nil && (cfg.Paused || source.Spec.Paused) {
			return source, nil
		}
		return nil, nil
	}

	profiles, err := parseProfiles(namespace.Annotations[v1alpha1.AnnotationProfiles])
	if err != nil {
		return source, fmt.Errorf("annotation %s: %w", v1alpha1.AnnotationProfiles, err)
	}
	labels := cfg.IgnoredMetadataPrefixes.Filter(namespace.Labels)
	annotations := cfg.IgnoredMetadataPrefixes.Filter(namespace.Annotations)

	var desired *v1alpha1.FederatedNamespace
	switch {
	case source == nil:
		desired = &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{
			Name:            namespace.Name,
			OwnerReferences: []metav1.OwnerReference{ownerReference(namespace)},
		}}
	case maps.Equal(labels, source.Spec.Labels) &&
		maps.Equal(annotations, source.Spec.Annotations) &&
		slices.Equal(profiles, source.Spec.Profiles):
		return source, nil
	default:
		desired = source.DeepCopy()
		desired.Generation++
	}
	desired.Spec.Labels = labels
	desired.Spec.Annotations = annotations
	desired.Spec.Profiles = profiles
	return desired, nil
}

// ownerReference doesn't set blockOwnerDeletion, which would need the permission to update the Namespace's finalizers.
func ownerReference(namespace *corev1.Namespace) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: corev1.SchemeGroupVersion.String(),
		Kind:       manifest.Namespace.Kind,
		Name:       namespace.Name,
		UID:        namespace.UID,
		Controller: new(true),
	}
}

// followsNamespace reports whether auto-federation may change or delete a source. Two cases are left to the garbage
// collector: the source of an earlier Namespace with this name, and that of a Namespace deleted with --cascade=orphan.
func followsNamespace(source *v1alpha1.FederatedNamespace, namespace *corev1.Namespace) bool {
	if !IsAutoFederated(source) || source.DeletionTimestamp != nil {
		return false
	}
	if namespace == nil {
		return true
	}
	orphaning := namespace.DeletionTimestamp != nil && slices.Contains(namespace.Finalizers, metav1.FinalizerOrphanDependents)
	return metav1.IsControlledBy(source, namespace) && !orphaning
}

// shouldFederate reports whether a Namespace, which may be nil, should have a source. It fails if the Namespace's label
// is invalid.
func shouldFederate(cfg *config.Config, namespace *corev1.Namespace, hasSource bool) (bool, error) {
	// Waiting for the garbage collector is not enough: if the host is a member, the source would recreate the Namespace.
	if namespace == nil || namespace.DeletionTimestamp != nil {
		return false, nil
	}
	name := namespace.Name
	reserved := IsReservedNamespace(name) || name == cfg.Namespace
	value, labelled := namespace.Labels[v1alpha1.LabelFederate]
	switch {
	case value == "true" && reserved:
		return false, fmt.Errorf(
			"the namespaces default, kube-*, atoll-member-* and the controller's own can't be federated; remove the label %s",
			v1alpha1.LabelFederate)
	case value == "true":
		return true, nil
	case value == "false":
		return false, nil
	case labelled:
		return false, fmt.Errorf(`label %s is %q; set it to "true" or "false", or remove it`, v1alpha1.LabelFederate, value)
	case !cfg.FederateAllNamespaces, reserved:
		return false, nil
	case matchesAny(systemNamespaces, name), slices.Contains(cfg.CredentialNamespaces, name):
		return false, nil
	}
	// If the host is a member, a Namespace that Atoll delivered there must not get a new source when its own is deleted.
	_, delivered := namespace.Labels[v1alpha1.LabelFederation]
	return hasSource || !delivered, nil
}

func parseProfiles(list string) ([]string, error) {
	var profiles []string
	for entry := range strings.SplitSeq(list, ",") {
		name := strings.TrimSpace(entry)
		switch {
		case name == "":
			continue
		case len(validation.IsDNS1123Subdomain(name)) > 0:
			return nil, fmt.Errorf("%q can't be the name of a NamespaceProfile; give lower-case DNS names, separated by commas",
				text.Line(name, maxQuotedName))
		case slices.Contains(profiles, name):
			return nil, fmt.Errorf("%q is given twice; name each profile once", name)
		case len(profiles) == maxProfiles:
			return nil, fmt.Errorf("more than %d profiles are given; merge or drop some", maxProfiles)
		}
		profiles = append(profiles, name)
	}
	return profiles, nil
}
