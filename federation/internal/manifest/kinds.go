package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Kinds lists the kinds that are allowed in manifests.
type Kinds []schema.GroupKind

// DefaultNamespaceKinds is the default of --namespace-kinds: the usual kinds of a namespace's baseline.
var DefaultNamespaceKinds = Kinds{
	{Kind: "ConfigMap"},
	{Kind: "LimitRange"},
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"},
	{Kind: "ResourceQuota"},
	{Group: "rbac.authorization.k8s.io", Kind: "Role"},
	{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"},
	{Kind: "ServiceAccount"},
}

// DefaultWorkloadKinds is the default of --workload-kinds: the usual kinds of an application. Tenants write workloads,
// so it omits the kinds that are guardrails or that grant permissions.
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
	{Group: "apps", Kind: "ReplicaSet"},
	{Kind: "Service"},
	{Kind: "ServiceAccount"},
	{Group: "apps", Kind: "StatefulSet"},
}

var kindPattern = regexp.MustCompile(`^[A-Z][-A-Za-z0-9]*$`)

// ParseKinds parses names of the form Kind or Kind.group, and removes duplicates. A name without a group means the core
// kind with that name or, if there is none, the built-in kind with that name.
func ParseKinds(names []string) (Kinds, error) {
	var kinds Kinds
	for _, name := range names {
		kind, err := resolveKind(strings.TrimSpace(name))
		if err == nil {
			err = checkKindSupported(kind)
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

// ValidKinds is like ParseKinds, but leaves out the invalid names. It sorts the result.
func ValidKinds(names []string) (kinds Kinds) {
	for _, name := range names {
		parsed, _ := ParseKinds([]string{name})
		kinds = kinds.Union(parsed)
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	return kinds
}

// Union returns the kinds, followed by those of others that they don't contain. It modifies neither.
func (kinds Kinds) Union(others Kinds) Kinds {
	all := slices.Clip(kinds)
	for _, kind := range others {
		if !slices.Contains(all, kind) {
			all = append(all, kind)
		}
	}
	return all
}

// Without returns the kinds that are not among others. It modifies neither.
func (kinds Kinds) Without(others Kinds) Kinds {
	return slices.DeleteFunc(slices.Clone(kinds), func(kind schema.GroupKind) bool { return slices.Contains(others, kind) })
}

// Names returns the kinds in the form that ParseKinds accepts. It never returns nil.
func (kinds Kinds) Names() []string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.String()
	}
	return names
}

// MarshalJSON encodes the kinds as a list of names. An empty list is encoded as [], never as null.
func (kinds Kinds) MarshalJSON() ([]byte, error) {
	return json.Marshal(kinds.Names())
}

// WithCopies returns the kinds together with those of copies, Secret and ConfigMap.
func (kinds Kinds) WithCopies() Kinds {
	return kinds.Union(Kinds{Secret, ConfigMap})
}

// resolveKind parses the name of one kind. For a misspelled built-in kind, the error gives the correct name.
func resolveKind(name string) (schema.GroupKind, error) {
	kind := schema.ParseGroupKind(name)
	// The group of a custom resource always contains a dot.
	custom := strings.Contains(kind.Group, ".") && !scheme.Scheme.IsGroupRegistered(kind.Group)
	known, found := findBuiltIn(kind)
	switch {
	case name == "":
		return kind, errors.New("an entry is empty")
	case custom && !kindPattern.MatchString(kind.Kind):
		return kind, errors.New("write the Kind as it appears in a manifest, not the resource's name")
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
		return kind, fmt.Errorf("write the Kind as it appears in a manifest: %s", known)
	}
	return known, nil
}

// findBuiltIn returns the built-in kind whose name matches kind in any case, in the singular or the plural. It prefers
// a match in the same group.
func findBuiltIn(kind schema.GroupKind) (match schema.GroupKind, found bool) {
	name := strings.ToLower(kind.Kind)
	for _, known := range builtInKinds() {
		plural, singular := meta.UnsafeGuessKindToResource(known.WithVersion(""))
		if (name == plural.Resource || name == singular.Resource) && (!found || known.Group == kind.Group) {
			match, found = known, true
		}
	}
	return match, found
}

// checkKindSupported returns an error for the kinds that only an add-on can have, or no source, whatever the flags allow.
func checkKindSupported(kind schema.GroupKind) error {
	if IsClusterScoped(kind) {
		return fmt.Errorf("%s is cluster-scoped, and only a FederatedAddon can have such a manifest", kind.Kind)
	}
	return checkAddonKind(kind)
}

// checkAddonKind returns an error for the kinds that no source can have as manifests.
func checkAddonKind(kind schema.GroupKind) error {
	switch {
	case kind == Secret:
		return errors.New("a Secret can't be a manifest, because anyone who can read the source would see it; " +
			"keep it on the host and name it in copies")
	case kind.Group == v1alpha1.GroupName:
		return errors.New("the kinds of Atoll itself can't be manifests")
	}
	return nil
}

// builtInKinds returns the kinds that client-go has types for, sorted by group, so that core kinds come first. It omits
// the extensions group, whose kinds have all moved to other groups.
var builtInKinds = sync.OnceValue(func() []schema.GroupKind {
	var kinds []schema.GroupKind
	for gvk := range scheme.Scheme.AllKnownTypes() {
		typed, _ := scheme.Scheme.New(gvk)
		if _, isObject := typed.(metav1.Object); isObject && gvk.Group != extensionsv1beta1.GroupName {
			kinds = append(kinds, gvk.GroupKind())
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.Compact(kinds)
})

func isBuiltIn(kind schema.GroupKind) bool {
	return slices.Contains(builtInKinds(), kind)
}

// versionsOf returns the sorted apiVersions of a built-in kind.
func versionsOf(kind schema.GroupKind) []string {
	var versions []string
	for _, version := range scheme.Scheme.VersionsForGroupKind(kind) {
		versions = append(versions, version.String())
	}
	slices.Sort(versions)
	return versions
}
