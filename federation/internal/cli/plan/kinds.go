package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	kjson "sigs.k8s.io/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// hostKind is a kind that the controller reads on the host.
type hostKind struct {
	resource   string
	namespaced bool
	newObject  func() metav1.Object
}

var hostKinds = map[schema.GroupVersionKind]hostKind{
	v1alpha1.SchemeGroupVersion.WithKind("Cluster"):            {cli.Clusters, false, func() metav1.Object { return &v1alpha1.Cluster{} }},
	v1alpha1.SchemeGroupVersion.WithKind("FederatedNamespace"): {cli.FederatedNamespaces, false, func() metav1.Object { return &v1alpha1.FederatedNamespace{} }},
	v1alpha1.SchemeGroupVersion.WithKind("FederatedWorkload"):  {cli.FederatedWorkloads, true, func() metav1.Object { return &v1alpha1.FederatedWorkload{} }},
	v1alpha1.SchemeGroupVersion.WithKind("NamespaceProfile"):   {cli.NamespaceProfiles, false, func() metav1.Object { return &v1alpha1.NamespaceProfile{} }},
	corev1.SchemeGroupVersion.WithKind("Namespace"):            {"namespaces", false, func() metav1.Object { return &corev1.Namespace{} }},
	corev1.SchemeGroupVersion.WithKind("Secret"):               {"secrets", true, func() metav1.Object { return &corev1.Secret{} }},
	corev1.SchemeGroupVersion.WithKind("ConfigMap"):            {"configmaps", true, func() metav1.Object { return &corev1.ConfigMap{} }},
}

// given is one of the user's objects that bears on the federation.
type given struct {
	input.Object
	hostKind
	// typed is the object as it is written, and after the dry run as the host would store it.
	typed  metav1.Object
	action string
	// toDelete is set if the user will delete it rather than write it.
	toDelete bool
}

func (g *given) isSecret() bool {
	return g.GetKind() == "Secret"
}

// pick returns the objects that bear on the federation.
func (p *changeSet) pick(objects []input.Object, defaultNamespace string) ([]*given, error) {
	var picked []*given
	var faults []error
	index, others := map[string]*given{}, sets.New[string]()
	for _, object := range objects {
		kind, known := hostKinds[object.GroupVersionKind()]
		if !known && !strings.Contains(object.GetAPIVersion(), strings.TrimSuffix(v1alpha1.KeyPrefix, "/")) {
			others.Insert(object.GetKind() + " of " + object.GetAPIVersion())
			continue
		}
		g := &given{Object: object, hostKind: kind}
		if err := g.check(defaultNamespace); err != nil {
			faults = append(faults, g.Errorf("%w", err))
			continue
		}
		key := g.GetKind() + "/" + inspect.Key(g)
		switch first := index[key]; {
		case first == nil:
			index[key], picked = g, append(picked, g)
		case !equality.Semantic.DeepEqual(first.Unstructured, g.Unstructured):
			faults = append(faults, g.Errorf("it differs from the one in %s, and each would take effect in turn: keep one", first.Place))
		}
	}
	if others.Len() > 0 {
		p.warn("passed over, since Atoll doesn't read these kinds on the host: %s", text.List(slices.Sorted(maps.Keys(others))))
	}
	return picked, joinFew(faults)
}

// check settles the object's namespace, and finds what a server would report less clearly, or with a
// Secret's values.
func (g *given) check(defaultNamespace string) error {
	switch {
	case g.newObject == nil:
		return fmt.Errorf("%s has no such kind: write Cluster, FederatedNamespace, FederatedWorkload or NamespaceProfile of %s", g.GetAPIVersion(), v1alpha1.SchemeGroupVersion)
	case !g.namespaced:
		g.SetNamespace("")
	}
	encoded, err := g.MarshalJSON()
	if err != nil {
		return err
	}
	g.typed = g.newObject()
	switch unknown, err := kjson.UnmarshalStrict(encoded, g.typed); {
	case err != nil:
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case len(unknown) > 0 && g.isSecret(): // of other kinds, the host may know more fields than this program
		return errors.Join(unknown...)
	case g.GetName() == "":
		return errors.New("metadata.name is missing")
	case g.namespaced && g.GetNamespace() == "":
		g.SetNamespace(defaultNamespace)
		g.typed.SetNamespace(defaultNamespace)
	}
	return nil
}

func sourcesAmong(objects []*given) sets.Set[model.SourceRef] {
	sources := sets.New[model.SourceRef]()
	for _, g := range objects {
		switch g.typed.(type) {
		case *v1alpha1.FederatedNamespace, *v1alpha1.FederatedWorkload:
			sources.Insert(model.NewSourceRef(g.GetKind(), inspect.Key(g)))
		}
	}
	return sources
}

// joinFew is errors.Join for what may be thousands.
func joinFew(faults []error) error {
	const shown = 10
	faults = slices.DeleteFunc(faults, func(err error) bool { return err == nil })
	if len(faults) > shown {
		faults = append(faults[:shown], fmt.Errorf("and %d more", len(faults)-shown))
	}
	return errors.Join(faults...)
}
