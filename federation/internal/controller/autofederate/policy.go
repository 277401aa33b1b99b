package autofederate

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

var (
	// reserved holds the names that the schema of FederatedNamespace refuses.
	reserved = patterns{"default", "kube-*", "atoll-member-*"}
	// platforms holds the namespaces of distributions and add-ons, which each cluster manages for itself.
	platforms = patterns{
		"*-system",
		"openshift", "openshift-*",
		"cattle-*", "fleet-default", "fleet-local", "cluster-fleet-*",
		"gke-*", "gmp-*", "amazon-*", "aks-command",
		"argocd", "cert-manager", "tigera-operator", "local-path-storage",
	}
)

// patterns holds names in which "*" stands for any text.
type patterns []string

func (p patterns) match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // The patterns are well-formed constants.
		return matched
	})
}

// IsReserved reports whether no host can federate a namespace of that name.
func IsReserved(name string) bool {
	return reserved.match(name)
}

// policy is all that a decision depends on, apart from the objects.
type policy struct {
	Options
	ownNamespace string
}

// wants reports whether the Namespace, which may be nil, should have a source. An error means that its
// label says neither yes nor no.
func (p policy) wants(namespace *corev1.Namespace, hasSource bool) (bool, error) {
	// A source that waited for the garbage collector would bring the Namespace back in a host that is a member.
	if namespace == nil || namespace.DeletionTimestamp != nil {
		return false, nil
	}
	name := namespace.Name
	isReserved := IsReserved(name) || name == p.ownNamespace
	value, labelled := namespace.Labels[v1alpha1.LabelFederate]
	switch {
	case value == "true" && isReserved:
		return false, fmt.Errorf("the namespaces default, kube-*, atoll-member-* and the controller's own can't be federated; remove the label %s", v1alpha1.LabelFederate)
	case value == "true":
		return true, nil
	case value == "false":
		return false, nil
	case labelled:
		return false, fmt.Errorf(`label %s is %q; set it to "true" or "false", or remove it`, v1alpha1.LabelFederate, value)
	case !p.All || isReserved || platforms.match(name) || slices.Contains(p.CredentialNamespaces, name):
		return false, nil
	}
	// What Atoll delivered to a host that is a member must not come back as a source once its own is deleted.
	_, delivered := namespace.Labels[v1alpha1.LabelFederation]
	return hasSource || !delivered, nil
}
