package wrap

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// addedLocation is the location of the Namespaces that wrap adds to the input.
const addedLocation = "added by wrap"

// withNamespaces gives each namespaced object a namespace, and takes it from each cluster-scoped one. It returns the objects
// after the Namespaces that they need and lack. saved has manifests only with --update.
func (o *options) withNamespaces(
	objects []input.Object, saved *v1alpha1.FederatedAddon,
) (all []input.Object, warnings []string, err error) {
	savedRefs := manifestRefs(saved)
	scopes, warnings := o.knownScopes(objects, savedRefs)
	namespace := o.namespace
	if namespace == "" {
		namespace = savedNamespace(objects, slices.Concat(savedRefs, copyTargets(saved)))
	}

	used, guessed := sets.New[string](), sets.New[string]()
	for _, target := range copyTargets(saved) {
		used.Insert(target.Namespace)
	}
	for _, object := range objects {
		kind := object.GroupVersionKind().GroupKind()
		namespaced, isKnown := scopes[kind]
		switch {
		case isKnown && !namespaced:
			object.SetNamespace("")
		case object.GetNamespace() == "" && namespace != "":
			object.SetNamespace(namespace)
		}
		if o.isExcluded(object) || manifest.IsIgnoredHook(object.GetAnnotations()) {
			continue
		}
		if namespaced && object.GetNamespace() == "" {
			return nil, nil, object.Errorf("it has no namespace, and an add-on has none of its own; give --namespace")
		}
		if err := checkNamespaceName(object.GetNamespace()); err != nil {
			return nil, nil, object.Errorf("%w", err)
		}
		if !isKnown {
			guessed.Insert(text.Message(kind.String()))
		}
		used.Insert(object.GetNamespace())
	}
	if guessed.Len() > 0 {
		warnings = append(warnings, guessWarning(sets.List(guessed), namespace))
	}
	leftOut := namespacesLeftOut(slices.Concat(savedRefs, copyTargets(saved)))
	missing := slices.DeleteFunc(missingNamespaces(objects, used), func(object input.Object) bool {
		return leftOut.Has(object.GetName()) && !o.isExcluded(object) // a repeated --exclude must still match something
	})
	return slices.Concat(missing, objects), warnings, nil
}

// namespacesLeftOut returns the namespaces in which a saved add-on has objects, but for which it has no Namespace. The
// members get those in another way, so adding one could cause a conflict.
func namespacesLeftOut(saved []manifest.Ref) sets.Set[string] {
	used, listed := sets.New[string](), sets.New[string]()
	for _, ref := range saved {
		used.Insert(ref.Namespace)
		if ref.GroupKind == manifest.Namespace {
			listed.Insert(ref.Name)
		}
	}
	return used.Difference(listed)
}

// knownScopes returns whether each kind of the input is namespaced, if anything says so. From the weakest to the strongest,
// that is: the file of --update, an object that has a namespace, --cluster-scoped, a CRD, and the built-in kinds.
func (o *options) knownScopes(objects []input.Object, saved []manifest.Ref) (scopes map[schema.GroupKind]bool, warnings []string) {
	scopes = map[schema.GroupKind]bool{}
	for _, ref := range saved {
		scopes[ref.GroupKind] = ref.Namespace != ""
	}
	kinds := sets.New[schema.GroupKind]()
	for _, object := range objects {
		kind := object.GroupVersionKind().GroupKind()
		kinds.Insert(kind)
		if object.GetNamespace() != "" {
			scopes[kind] = true
		}
	}
	for _, name := range o.addon.clusterKinds {
		isUsed := false
		for kind := range kinds {
			if strings.EqualFold(name, kind.Kind) || strings.EqualFold(name, kind.String()) {
				scopes[kind] = false
				isUsed = true
			}
		}
		if !isUsed {
			warnings = append(warnings, fmt.Sprintf("--cluster-scoped %q matches nothing in the input", name))
		}
	}
	for _, object := range objects {
		definition := manifest.Object{Ref: refOf(object.Unstructured), Content: object.Object}
		if kind, namespaced := definition.DefinedKind(); !kind.Empty() {
			scopes[kind] = namespaced
		}
	}
	for kind := range kinds {
		if manifest.IsClusterScoped(kind) || manifest.IsNamespaced(kind, "") {
			scopes[kind] = !manifest.IsClusterScoped(kind)
		}
	}
	return scopes, warnings
}

func guessWarning(kinds []string, namespace string) string {
	unknown := "the input has no CustomResourceDefinition for " + text.List(kinds)
	if namespace == "" {
		return unknown + ", so those objects are taken to be cluster-scoped; if they are not, give --namespace"
	}
	return fmt.Sprintf("%s, so those objects are put into the namespace %s; name the kinds that have none with --cluster-scoped",
		unknown, namespace)
}

// savedNamespace returns the namespace that an earlier run gave to the objects without one, or "" if that is not clear.
func savedNamespace(objects []input.Object, saved []manifest.Ref) string {
	inInput := sets.New[manifest.Ref]()
	for _, object := range objects {
		inInput.Insert(refOf(object.Unstructured))
	}
	namespaces := sets.New[string]()
	for _, ref := range saved {
		if !inInput.Has(ref) && inInput.Has(manifest.Ref{GroupKind: ref.GroupKind, Name: ref.Name}) {
			namespaces.Insert(ref.Namespace)
		}
	}
	if namespaces.Len() != 1 {
		return ""
	}
	return sets.List(namespaces)[0]
}

// missingNamespaces returns a Namespace for each used name that is neither in the input nor in every cluster.
func missingNamespaces(objects []input.Object, used sets.Set[string]) (missing []input.Object) {
	for _, name := range sets.List(used) {
		isInInput := slices.ContainsFunc(objects, func(o input.Object) bool { return isNamespace(o) && o.GetName() == name })
		if name == "" || name == metav1.NamespaceDefault || strings.HasPrefix(name, "kube-") || isInInput {
			continue
		}
		u := &unstructured.Unstructured{}
		u.SetGroupVersionKind(manifest.Namespace.WithVersion(corev1.SchemeGroupVersion.Version))
		u.SetName(name)
		missing = append(missing, input.Object{Unstructured: u, Location: addedLocation})
	}
	return missing
}

// addedNamespaceNotes names the Namespaces among objects that wrap has added.
func addedNamespaceNotes(objects []input.Object) (notes []string) {
	for _, object := range objects {
		if object.Location == addedLocation {
			notes = append(notes, fmt.Sprintf("added Namespace/%s, which the input lacks; "+
				"if the members get it in another way, give --exclude Namespace/%[1]s", object.GetName()))
		}
	}
	return notes
}

func refOf(u *unstructured.Unstructured) manifest.Ref {
	return manifest.Ref{GroupKind: u.GroupVersionKind().GroupKind(), Namespace: u.GetNamespace(), Name: u.GetName()}
}

// manifestRefs returns the objects that an add-on's manifests name.
func manifestRefs(addon *v1alpha1.FederatedAddon) (refs []manifest.Ref) {
	for _, m := range addon.Spec.Manifests {
		var u unstructured.Unstructured
		_ = json.Unmarshal(m.Raw, &u.Object) // a malformed manifest names nothing, and is replaced
		refs = append(refs, refOf(&u))
	}
	return refs
}
