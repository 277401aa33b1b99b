package namespace

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// maxAnnotationBytes is half of what the API server allows, which leaves room for the marks and for the
// annotations of others.
const maxAnnotationBytes = 128 << 10

// wish is a valid FederatedNamespace: what it wants, and where.
type wish struct {
	bundle *delivery.Bundle
	rule   placement.Rule
}

// render is pure. ownNamespace is the controller's. The error is the same for the same source.
func render(source *v1alpha1.FederatedNamespace, federation, ownNamespace string) (wish, error) {
	spec := field.NewPath("spec")
	rule, errs := placement.Compile(source.Spec.Placement, spec.Child("placement"))
	errs = append(errs, validateMetadata(source, spec)...)
	// The schema refuses the other reserved names. It can't know this one.
	if source.Name == ownNamespace {
		errs = append(errs, field.Forbidden(field.NewPath("metadata", "name"), "the controller's own namespace can't be federated"))
	}
	if len(errs) > 0 {
		slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
		return wish{}, errs.ToAggregate()
	}

	bundle, err := delivery.NewBundle(delivery.Owner{
		Federation: federation,
		Source:     delivery.NewSource(kind, source.Name),
		SourceUID:  source.UID,
		Adopt:      source.Spec.ConflictPolicy == v1alpha1.ConflictPolicyAdopt,
	}, delivery.Object{
		Resource:    corev1.SchemeGroupVersion.WithResource("namespaces"),
		Kind:        "Namespace",
		ObjectName:  cache.ObjectName{Name: source.Name},
		Labels:      source.Spec.Labels,
		Annotations: source.Spec.Annotations,
	})
	return wish{bundle: bundle, rule: rule}, err
}

func validateMetadata(source *v1alpha1.FederatedNamespace, spec *field.Path) field.ErrorList {
	var errs field.ErrorList
	labels, annotations := spec.Child("labels"), spec.Child("annotations")
	// One entry at a time, so that an invalid value is reported under its key.
	for key, value := range source.Spec.Labels {
		errs = append(errs, metav1validation.ValidateLabels(map[string]string{key: value}, labels.Key(key))...)
		if key == corev1.LabelMetadataName && value != source.Name {
			errs = append(errs, field.Invalid(labels.Key(key), value, "the API server sets this label to the namespace's name"))
		}
	}
	size := 0
	for key, value := range source.Spec.Annotations {
		errs = append(errs, apivalidation.ValidateAnnotations(map[string]string{key: ""}, annotations.Key(key))...)
		size += len(key) + len(value)
	}
	if size > maxAnnotationBytes {
		errs = append(errs, field.TooLong(annotations, nil, maxAnnotationBytes))
	}
	return slices.Concat(errs, reservedKeys(source.Spec.Labels, labels), reservedKeys(source.Spec.Annotations, annotations))
}

func reservedKeys(m map[string]string, path *field.Path) (errs field.ErrorList) {
	for key := range m {
		if strings.HasPrefix(strings.ToLower(key), v1alpha1.KeyPrefix) {
			errs = append(errs, field.Forbidden(path.Key(key), fmt.Sprintf("keys under %s are Atoll's own", v1alpha1.KeyPrefix)))
		}
	}
	return errs
}
