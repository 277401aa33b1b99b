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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/text"
)

const helmReleaseType = "helm.sh/release.v1"

// defaultServiceAccount is the ServiceAccount that Kubernetes creates in every namespace.
var defaultServiceAccount = manifest.Ref{GroupKind: manifest.ServiceAccount, Name: "default"}

// withoutUnused removes the objects that have no place in the source and need no decision, and prints a note for each: the
// hooks that Atoll never runs, and a workload's own Namespace, which has one of the given names.
func (o *options) withoutUnused(objects []input.Object, ownNamespaces ...string) []input.Object {
	return slices.DeleteFunc(objects, func(object input.Object) bool {
		isOwnNamespace := isNamespace(object) && slices.Contains(ownNamespaces, object.GetName())
		switch {
		case manifest.IsIgnoredHook(object.GetAnnotations()):
			hook := text.Message(manifest.HookTypes(object.GetAnnotations()))
			o.env.Note("%v", object.Errorf("left out, since Atoll runs hooks only for installs and upgrades, and this is for %s", hook))
		case isOwnNamespace && len(object.GetLabels())+len(object.GetAnnotations()) > 0:
			o.env.Warn("%v", object.Errorf("left out, since its FederatedNamespace provides it; "+
				"its labels and annotations apply only if an administrator sets them there"))
		case isOwnNamespace:
			o.env.Note("%v", object.Errorf("left out, since its FederatedNamespace provides it"))
		default:
			return false
		}
		return true
	})
}

func isNamespace(o input.Object) bool {
	return o.GroupVersionKind().GroupKind() == manifest.Namespace
}

// rejectionReason explains why the source can't contain an object even if it is well-formed, and what the user can do.
// It returns "" if the object only has to pass the parser.
func (b *builder) rejectionReason(o input.Object) string {
	r := manifest.Ref{GroupKind: o.GroupVersionKind().GroupKind(), Name: o.GetName()}
	isSecret := r.GroupKind == manifest.Secret
	isWorkload := b.kind == workloadKind
	owner := metav1.GetControllerOf(o)
	namespace := o.GetNamespace()
	switch {
	case owner != nil && !isSecret:
		return fmt.Sprintf("%s/%s created it, and would create it again in each member; leave it out",
			owner.Kind, owner.Name)
	case isWorkload && !isOrigin(o) && !slices.Contains(b.kinds.Kinds, r.GroupKind):
		return b.kindRejectionReason(r.GroupKind)
	case isWorkload && namespace != "" && namespace != b.namespace && namespace != b.fromNamespace:
		return fmt.Sprintf("it is for the namespace %s, but the workload is in %s; "+
			"wrap it separately, or move it with --from-namespace", namespace, b.namespace)
	case r.Name == "" && o.GetGenerateName() != "" && !(&manifest.Object{Ref: r, Annotations: o.GetAnnotations()}).RunsOnce():
		return fmt.Sprintf("it has generateName %q, which only a Job or a Pod that is a hook may have; "+
			"set metadata.name instead", o.GetGenerateName())
	case r.GroupKind == manifest.CRD && !hasValidScope(o):
		return "spec.scope must be Cluster or Namespaced"
	case r == manifest.RootCA:
		return "each member creates its own; leave it out"
	case r == defaultServiceAccount && !b.adopt:
		return "Kubernetes creates it in each member; leave it out, or give --adopt to take it over"
	case isSecret && o.Object["type"] == string(corev1.SecretTypeServiceAccountToken):
		return "it is a ServiceAccount token, which is valid in only one cluster and is never copied; " +
			"set serviceAccountName to give pods their own token"
	case isSecret && o.Object["type"] == helmReleaseType:
		return "it is Helm's record of a release, and not part of the application; leave it out"
	}
	return ""
}

func hasValidScope(crd input.Object) bool {
	scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope")
	return scope == "Cluster" || scope == "Namespaced"
}

// kindRejectionReason is rejectionReason for an object whose kind is not allowed.
func (b *builder) kindRejectionReason(kind schema.GroupKind) string {
	const useBaseline = "ask an administrator to add it to the manifests of the FederatedNamespace or of a profile"
	allowKind := "to add " + kind.String() + " to the workloadKinds of the FederatedNamespace"
	hasSameName := func(other schema.GroupKind) bool { return strings.EqualFold(other.Kind, kind.Kind) }
	isGuardrail := slices.Contains(manifest.DefaultNamespaceKinds, kind) &&
		kind != manifest.ConfigMap && kind != manifest.ServiceAccount
	switch {
	case kind == manifest.Namespace:
		return "a workload has only one namespace, and this is another; create it with federate, or give --addon"
	case manifest.IsClusterScoped(kind):
		return "it is cluster-scoped, and a workload contains only namespaced objects; " +
			"an administrator can install it with wrap --addon"
	case kind.Group == "" && hasSameName(manifest.Secret):
		return "write kind: Secret"
	case kind.Group == v1alpha1.GroupName:
		return "it is one of Atoll's API objects; apply it to the host as it is"
	case kind.Group == rbacv1.GroupName:
		return "the namespace doesn't allow its workloads to grant permissions; " + useBaseline + ", or " + allowKind
	case isGuardrail:
		return "a workload may not set the guardrails of its namespace; " + useBaseline
	case slices.ContainsFunc(b.kinds.Kinds, hasSameName):
		return "" // the parser's error suggests the allowed kind
	case b.kinds.isDefault:
		return fmt.Sprintf("the kind %s is not in the default --workload-kinds; "+
			"ask an administrator %s, and give wrap --extra-kinds %[1]s", kind, allowKind)
	}
	return fmt.Sprintf("the kind %s is not in the controller-manager's --workload-kinds; ask an administrator %s", kind, allowKind)
}

// checkNamespaceName returns an error if no namespace can have the name. An empty name is valid.
func checkNamespaceName(name string) error {
	if name == "" {
		return nil
	}
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid namespace name: %s", name, problems[0])
	}
	return nil
}

// checkNamespace returns an error if no workload can run in the namespace. An empty name is valid.
func checkNamespace(name string) error {
	if render.IsReservedNamespace(name) {
		return fmt.Errorf("the namespace %s can't be federated, so no workload can run in it", name)
	}
	return checkNamespaceName(name)
}

// namespaceOf returns the workload's namespace, or "" if neither the flag nor the manifests set one. It does not use
// the namespace of the kubeconfig context, so that the output is the same on every machine.
func (o *options) namespaceOf(objects []input.Object) (string, error) {
	if o.namespace != "" {
		return o.namespace, nil
	}
	named := sets.New[string]()
	for _, object := range objects {
		namespace := object.GetNamespace()
		isUsed := !manifest.IsClusterScoped(object.GroupVersionKind().GroupKind()) && !manifest.IsIgnoredHook(object.GetAnnotations())
		if namespace != "" && isUsed {
			named.Insert(namespace)
		}
	}
	i := slices.IndexFunc(objects, isNamespace)
	if named.Len() == 0 && i >= 0 {
		named.Insert(objects[i].GetName())
	}
	if named.Len() > 1 {
		return "", fmt.Errorf("the manifests are in the namespaces %s, but a workload has only one: "+
			"choose it with --namespace, or give --addon", text.List(sets.List(named)))
	}
	namespace, _ := named.PopAny()
	if err := checkNamespace(namespace); err != nil {
		return "", fmt.Errorf("%w; render the manifests for another namespace (helm template --namespace), "+
			"or move them with --namespace and --from-namespace, or give --addon", err)
	}
	return namespace, nil
}
