package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Kinds lists the kinds that manifests may have.
type Kinds []schema.GroupKind

// DefaultNamespaceKinds are the kinds that a namespace's baseline usually has.
var DefaultNamespaceKinds = Kinds{
	{Kind: "ConfigMap"},
	{Kind: "LimitRange"},
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"},
	{Kind: "ResourceQuota"},
	{Group: "rbac.authorization.k8s.io", Kind: "Role"},
	{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"},
	{Kind: "ServiceAccount"},
}

// DefaultWorkloadKinds are the kinds that an application usually has. Teams write workloads, so the kinds that
// fence a team in, or grant rights, are left out.
var DefaultWorkloadKinds = Kinds{
	{Kind: "ConfigMap"},
	{Group: "batch", Kind: "CronJob"},
	{Group: "apps", Kind: "DaemonSet"},
	{Group: "apps", Kind: "Deployment"},
	{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"},
	{Group: "networking.k8s.io", Kind: "Ingress"},
	{Group: "batch", Kind: "Job"},
	{Kind: "PersistentVolumeClaim"},
	{Group: "policy", Kind: "PodDisruptionBudget"},
	{Kind: "Service"},
	{Kind: "ServiceAccount"},
	{Group: "apps", Kind: "StatefulSet"},
}

var kindPattern = regexp.MustCompile(`^[A-Z][-A-Za-z0-9]*$`)

// ParseKinds reads names of the form Kind or Kind.group, and keeps the first of equal ones. A bare name is
// a core kind, or else the built-in kind of that name.
func ParseKinds(names []string) (Kinds, error) {
	var kinds Kinds
	for _, name := range names {
		kind, err := resolveKind(strings.TrimSpace(name))
		if err == nil {
			err = checkDeliverable(kind)
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}

// Names returns the kinds as ParseKinds reads them. It never returns nil.
func (kinds Kinds) Names() []string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.String()
	}
	return names
}

// MarshalJSON encodes the kinds as a list of their names.
func (kinds Kinds) MarshalJSON() ([]byte, error) {
	return json.Marshal(kinds.Names())
}

// UnmarshalJSON parses a list of names.
func (kinds *Kinds) UnmarshalJSON(data []byte) error {
	var names []string
	err := json.Unmarshal(data, &names)
	if err == nil {
		*kinds, err = ParseKinds(names)
	}
	return err
}

// WithCopies returns all the kinds that Atoll writes inside a namespace: these, and those of copies.
func (kinds Kinds) WithCopies() Kinds {
	all := slices.Clone(kinds)
	for _, copied := range []schema.GroupKind{Secret, ConfigMap} {
		if !slices.Contains(all, copied) {
			all = append(all, copied)
		}
	}
	return all
}

func resolveKind(name string) (schema.GroupKind, error) {
	kind := schema.ParseGroupKind(name)
	// The groups of custom resources have a dot.
	custom := strings.Contains(kind.Group, ".") && !scheme.Scheme.IsGroupRegistered(kind.Group)
	known, found := builtInLike(kind)
	switch {
	case name == "":
		return kind, errors.New("an entry is empty")
	case custom && !kindPattern.MatchString(kind.Kind):
		return kind, errors.New("write the Kind as a manifest spells it, not the resource's name")
	case custom && len(validation.IsDNS1123Subdomain(kind.Group)) > 0:
		return kind, errors.New("write Kind.group, with a group in lower case and no version")
	case custom:
		return kind, nil
	case !found && kind.Group == "":
		return kind, errors.New("no built-in kind has this name; write a custom kind as Kind.group")
	case !found:
		return kind, fmt.Errorf("the group %s has no such kind", kind.Group)
	case kind.Group != "" && kind.Group != known.Group:
		return kind, fmt.Errorf("the group %s has no such kind; write %s", kind.Group, known)
	case kind.Kind != known.Kind:
		return kind, fmt.Errorf("write the Kind as a manifest spells it: %s", known)
	}
	return known, nil
}

// builtInLike finds the built-in kind that is meant, in any case and number, and by preference in the
// given group.
func builtInLike(kind schema.GroupKind) (like schema.GroupKind, found bool) {
	name := strings.ToLower(kind.Kind)
	for _, known := range builtInKinds() {
		plural, singular := meta.UnsafeGuessKindToResource(known.WithVersion(""))
		if (name == plural.Resource || name == singular.Resource) && (!found || known.Group == kind.Group) {
			like, found = known, true
		}
	}
	return like, found
}

// checkDeliverable refuses the kinds that no flag can allow.
func checkDeliverable(kind schema.GroupKind) error {
	switch {
	case kind == Secret:
		return errors.New("a Secret can't be a manifest, where all who read the source would see it; keep it on the host and name it in copies")
	case clusterScoped[kind.Group].Has(kind.Kind):
		return fmt.Errorf("%s is cluster-scoped, and manifests must be of namespaced kinds", kind.Kind)
	case kind.Group == v1alpha1.GroupName:
		return errors.New("the kinds of Atoll itself can't be manifests")
	}
	return nil
}
