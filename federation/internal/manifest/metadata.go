package manifest

import (
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// ValidateMetadata checks the labels and annotations that a user wrote under parent. The faults come in no
// particular order.
func ValidateMetadata(labels, annotations map[string]string, parent *field.Path) field.ErrorList {
	var errs field.ErrorList
	// One entry at a time, so that an invalid value is reported under its key.
	for key, value := range labels {
		path := parent.Child("labels").Key(key)
		errs = append(errs, metav1validation.ValidateLabels(map[string]string{key: value}, path)...)
		errs = append(errs, validateUnreserved(key, path)...)
	}
	for key := range annotations {
		path := parent.Child("annotations").Key(key)
		errs = append(errs, apivalidation.ValidateAnnotations(map[string]string{key: ""}, path)...)
		errs = append(errs, validateUnreserved(key, path)...)
	}
	return errs
}

func validateUnreserved(key string, path *field.Path) field.ErrorList {
	if !isReserved(key) {
		return nil
	}
	return field.ErrorList{field.Forbidden(path, fmt.Sprintf("keys under %s are Atoll's own", v1alpha1.KeyPrefix))}
}

func validateName(ref Ref, path *field.Path) field.ErrorList {
	var causes []string
	switch {
	case ref.Group == rbacv1.GroupName:
		causes = content.IsPathSegmentName(ref.Name)
	case ref.GroupKind == service:
		causes = content.IsDNS1123Label(ref.Name)
	default:
		causes = content.IsDNS1123Subdomain(ref.Name)
	}
	var errs field.ErrorList
	for _, cause := range causes {
		errs = append(errs, field.Invalid(path, ref.Name, cause))
	}
	return errs
}
