package wrap

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const (
	helmHook        = "helm.sh/hook"
	helmReleaseType = "helm.sh/release.v1"
)

// defaultAccount is made by every member in each namespace.
var defaultAccount = manifest.Ref{GroupKind: manifest.ServiceAccount, Name: "default"}

func hookOf(o input.Object) string {
	hook, _, _ := unstructured.NestedString(o.Object, "metadata", "annotations", helmHook)
	return hook
}

// whyNot says why a workload can't hold an object however well it is written, and what to do. It is empty if
// the object need only pass the parser.
func (p *parcel) whyNot(o input.Object) string {
	r := manifest.Ref{GroupKind: o.GroupVersionKind().GroupKind(), Name: o.GetName()}
	owner, namespace := metav1.GetControllerOf(o), o.GetNamespace()
	switch hook := hookOf(o); {
	case strings.HasPrefix(hook, "test"):
		return "it is a Helm test, which would run as a part of the application; give helm template --skip-tests"
	case hook != "":
		return fmt.Sprintf("it is a Helm hook (%s), and Atoll applies everything at once and keeps it; give helm template --no-hooks, or take the annotation %s off to make it an ordinary object", hook, helmHook)
	case owner != nil && r.GroupKind != manifest.Secret:
		return fmt.Sprintf("%s/%s made it, and would make it again in each member; leave it out", owner.Kind, owner.Name)
	case !isOrigin(o) && !slices.Contains(p.kinds.Kinds, r.GroupKind):
		return p.whyNotKind(r.GroupKind)
	case namespace != "" && namespace != p.namespace && namespace != p.fromNamespace:
		return fmt.Sprintf("it is for the namespace %s, and a workload stays in its own, %s; wrap it apart, or move it with --from-namespace", namespace, p.namespace)
	case r.Name == "" && o.GetGenerateName() != "":
		return fmt.Sprintf("it has generateName %q, and an object has the same name in every member; give it metadata.name instead", o.GetGenerateName())
	case r == manifest.RootCA:
		return "each member makes its own; leave it out"
	case r == defaultAccount && !p.adopts:
		return "each member makes its own; leave it out, or take that over with --adopt"
	case r.GroupKind != manifest.Secret:
	case o.Object["type"] == string(corev1.SecretTypeServiceAccountToken):
		return "it is a service-account token, which holds in one cluster only and is never copied; pods get theirs by serviceAccountName"
	case o.Object["type"] == helmReleaseType:
		return "it is Helm's record of a release, and no part of the application; leave it out"
	}
	return ""
}

func (p *parcel) whyNotKind(kind schema.GroupKind) string {
	const intoBaseline = "have an administrator put it in the manifests of the FederatedNamespace, or of a profile"
	switch {
	case kind == manifest.Namespace:
		return "a FederatedNamespace makes the namespace; create that with federate"
	case manifest.IsClusterScoped(kind):
		return "it is cluster-scoped, and a workload stays in its namespace; install it in the members in another way"
	case kind.Group == "" && strings.EqualFold(kind.Kind, manifest.Secret.Kind):
		return "write kind: Secret"
	case kind.Group == v1alpha1.GroupName:
		return "it is an object of Atoll's; apply it to the host as it is"
	case kind.Group == rbacv1.GroupName:
		return "a workload may not grant rights; " + intoBaseline
	case slices.Contains(manifest.DefaultNamespaceKinds, kind) && kind != manifest.ConfigMap && kind != manifest.ServiceAccount:
		return "a workload may not set its namespace's limits; " + intoBaseline
	case slices.ContainsFunc(p.kinds.Kinds, func(k schema.GroupKind) bool { return strings.EqualFold(k.Kind, kind.Kind) }):
		return "" // the parser names the kind that may be meant
	case p.kinds.areAssumed:
		return fmt.Sprintf("the kind %s is not in the default --workload-kinds; have an administrator add it to the controller's, and give wrap the same flag", kind)
	}
	return fmt.Sprintf("the kind %s is not in the controller's --workload-kinds; have an administrator add it", kind)
}
