package render

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// maxAnnotationBytes is half of what the API server allows, which leaves room for the marks and for the
	// annotations of others.
	maxAnnotationBytes = 128 << 10

	// The schemas bound each layer. These bound their sum.
	maxItems         = 250
	maxManifestBytes = 1 << 20
)

func (b *Contents) checkSize(size int) error {
	if size <= maxManifestBytes {
		return nil
	}
	return fmt.Errorf("%s has %d bytes of manifests, and may have %d MiB", b.whole, size, maxManifestBytes>>20)
}

func validateAnnotationSize(annotations map[string]string, parent *field.Path) field.ErrorList {
	size := 0
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	if size <= maxAnnotationBytes {
		return nil
	}
	return field.ErrorList{field.TooLong(parent.Child("annotations"), nil, maxAnnotationBytes)}
}

func validateNameLabel(labels map[string]string, namespace string, parent *field.Path) field.ErrorList {
	value, set := labels[corev1.LabelMetadataName]
	if !set || value == namespace {
		return nil
	}
	path := parent.Child("labels").Key(corev1.LabelMetadataName)
	return field.ErrorList{field.Invalid(path, value, "the API server sets this label to the namespace's name")}
}
