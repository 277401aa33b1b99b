package plan

import (
	"errors"
	"fmt"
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
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

// hostKind is a kind that the controller-manager reads on the host.
type hostKind struct {
	resource   string
	namespaced bool
	newObject  func() metav1.Object
}

func clusterScoped[T any](resource string) hostKind {
	return hostKind{resource: resource, newObject: func() metav1.Object { return any(new(T)).(metav1.Object) }}
}

func namespaced[T any](resource string) hostKind {
	kind := clusterScoped[T](resource)
	kind.namespaced = true
	return kind
}

var hostKinds = map[schema.GroupVersion]map[string]hostKind{
	v1alpha1.SchemeGroupVersion: {
		"Cluster":            clusterScoped[v1alpha1.Cluster](cli.Clusters),
		"FederatedAddon":     clusterScoped[v1alpha1.FederatedAddon](cli.FederatedAddons),
		"FederatedNamespace": clusterScoped[v1alpha1.FederatedNamespace](cli.FederatedNamespaces),
		"FederatedWorkload":  namespaced[v1alpha1.FederatedWorkload](cli.FederatedWorkloads),
		"NamespaceProfile":   clusterScoped[v1alpha1.NamespaceProfile](cli.NamespaceProfiles),
		"RolloutStrategy":    clusterScoped[v1alpha1.RolloutStrategy](cli.RolloutStrategies),
	},
	corev1.SchemeGroupVersion: {
		"Namespace": clusterScoped[corev1.Namespace]("namespaces"),
		"Secret":    namespaced[corev1.Secret]("secrets"),
		"ConfigMap": namespaced[corev1.ConfigMap]("configmaps"),
	},
}

// inputObject is one of the user's objects, of a kind that affects the federation.
type inputObject struct {
	input.Object
	hostKind
	// typed is the object as the user wrote it and, after the dry run, as the host would store it.
	typed metav1.Object
	// action is what would happen to it on the host. The dry run sets it.
	action string
	// toDelete is true if the user will delete the object instead of writing it.
	toDelete bool
	// unvalidated is true if the user may not send a dry run of it.
	unvalidated bool
}

func (o *inputObject) hostChange() hostChange {
	return hostChange{Action: o.action, Object: o.kindAndName(), Namespace: o.GetNamespace(), Location: o.Location}
}

func (o *inputObject) isSecret() bool {
	return o.GetKind() == "Secret"
}

func (o *inputObject) isAddon() bool {
	return o.GetKind() == model.KindAddon
}

// kindAndName returns Kind/name.
func (o *inputObject) kindAndName() string {
	return o.GetKind() + "/" + o.GetName()
}

// selectObjects returns the objects that affect the federation, each once, and warns about the other kinds.
func (cs *changeSet) selectObjects(documents []input.Object, defaultNamespace string) ([]*inputObject, error) {
	var selected []*inputObject
	var errs []error
	byKey := map[string]*inputObject{}
	skipped := sets.New[string]()
	for _, document := range documents {
		gvk := document.GroupVersionKind()
		kind, known := hostKinds[gvk.GroupVersion()][gvk.Kind]
		// An unknown kind or version in one of Atoll's groups is probably a typo, so decode reports it.
		isAtolls := strings.Contains(document.GetAPIVersion(), strings.TrimSuffix(v1alpha1.KeyPrefix, "/"))
		if !known && !isAtolls {
			skipped.Insert(document.GetKind() + " of " + document.GetAPIVersion())
			continue
		}
		object := &inputObject{Object: document, hostKind: kind}
		if err := object.decode(defaultNamespace); err != nil {
			errs = append(errs, object.Errorf("%w", err))
			continue
		}

		key := object.GetKind() + "/" + snapshot.Key(object)
		switch first := byKey[key]; {
		case first == nil:
			byKey[key] = object
			selected = append(selected, object)
		case !equality.Semantic.DeepEqual(first.Unstructured, object.Unstructured):
			const format = "it differs from the one in %s, and each would take effect in turn: keep one"
			errs = append(errs, object.Errorf(format, first.Location))
		}
	}
	if skipped.Len() > 0 {
		cs.warn("skipped, since Atoll doesn't read these kinds on the host: %s", text.List(sets.List(skipped)))
	}
	return selected, joinFirstErrors(errs)
}

// decode sets the object's namespace and its typed form. It catches the errors that an API server would report less
// clearly, or with the values of a Secret.
func (o *inputObject) decode(defaultNamespace string) error {
	if o.newObject == nil {
		return fmt.Errorf("%s has no such kind: write Cluster, FederatedAddon, FederatedNamespace, FederatedWorkload, "+
			"NamespaceProfile or RolloutStrategy of %s", o.GetAPIVersion(), v1alpha1.SchemeGroupVersion)
	}
	if !o.namespaced {
		o.SetNamespace("")
	}
	encoded, err := o.MarshalJSON()
	if err != nil {
		return err
	}
	o.typed = o.newObject()
	switch unknownFields, err := kjson.UnmarshalStrict(encoded, o.typed); {
	case err != nil:
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case len(unknownFields) > 0 && o.isSecret(): // for other kinds, the host may know more fields than atollctl does
		return errors.Join(unknownFields...)
	case o.GetName() == "":
		return errors.New("metadata.name is missing")
	case o.namespaced && o.GetNamespace() == "":
		o.SetNamespace(defaultNamespace)
		o.typed.SetNamespace(defaultNamespace)
	}
	return nil
}

// sourcesAmong returns the objects that are sources.
func sourcesAmong(objects []*inputObject) sets.Set[model.SourceRef] {
	sources := sets.New[model.SourceRef]()
	for _, object := range objects {
		switch object.typed.(type) {
		case *v1alpha1.FederatedNamespace, *v1alpha1.FederatedWorkload, *v1alpha1.FederatedAddon:
			sources.Insert(model.NewSourceRef(object.GetKind(), snapshot.Key(object)))
		}
	}
	return sources
}

// joinFirstErrors is errors.Join, but counts all errors after the first few. There may be thousands.
func joinFirstErrors(errs []error) error {
	const shown = 10
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) > shown {
		errs = append(errs[:shown], fmt.Errorf("and %d more", len(errs)-shown))
	}
	return errors.Join(errs...)
}
