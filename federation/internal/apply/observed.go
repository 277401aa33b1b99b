package apply

import (
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// observed is what Atoll knows about an object in a member. It has none of the object's content, except its summary.
type observed struct {
	state
	resourceVersion string
	// summary is nil unless the object was read in full.
	summary *statusSummary
	// otherManagers names the field managers other than Atoll, for messages.
	otherManagers string
	// pristine is true for a default ServiceAccount that is exactly as Kubernetes created it.
	pristine bool
	// discarded is true for a cached object that Atoll has deleted or released.
	discarded bool
}

// state is the part of an object that decisions depend on.
type state struct {
	uid         types.UID
	terminating bool

	federation string
	source     model.SourceRef
	// sourceUID and created are set only if Atoll's field manager owns their annotations. On a clone, or on an object
	// that was exported and applied again, the annotations belong to someone else and don't permit a delete.
	sourceUID types.UID
	created   bool
	// initialGuardrails is the value of a Namespace's annotation.
	initialGuardrails string
	// adopted is true if the object has the adopted annotation, or if the cache remembers that it had it.
	adopted              bool
	hasAdoptedAnnotation bool
	// isOrigin is true for an object that is labelled to be copied.
	isOrigin bool
	evicted  bool
	// isAtollsOwn is true for an object that the federation depends on.
	isAtollsOwn bool
	// copiedFrom is set on a copy, and sharedWith on a copy that has more than one holder.
	copiedFrom string
	sharedWith string
	// jobs is the value of the annotation on a workload's Job record.
	jobs string

	// releases is the value of the annotation on a workload's release record, and hookRun that of the one on a hook.
	releases string
	hookRun  string
	isHook   bool

	// memberValues is set only if the object was read in full.
	memberValues
	// recordedPullSecrets is the value of a ServiceAccount's annotation, and recordsPullSecrets is true if it has that.
	recordedPullSecrets string
	recordsPullSecrets  bool

	// applied is true if Atoll's field manager owns any field.
	applied bool
	// metadataDigest covers the labels and annotations that Atoll owns, except those about how the object came to Atoll.
	metadataDigest bundle.Digest
	// ownedFields is Atoll's field set. otherFields has those of the other managers, one on each line, and is kept only
	// for an object with content. Both are interned, so objects of the same shape share them.
	ownedFields unique.Handle[string]
	otherFields unique.Handle[string]
}

// observe extracts what Atoll needs from an object's metadata.
func observe(object *metav1.PartialObjectMetadata) *observed {
	var ownedFields string
	var otherManagers, otherFields []string
	for _, entry := range object.ManagedFields {
		if entry.Subresource != "" {
			continue
		}
		if isAtollsEntry(entry) {
			ownedFields = entry.FieldsV1.GetRawString()
			continue
		}
		otherManagers = append(otherManagers, entry.Manager)
		if object.Annotations[bundle.AnnotationDigest] != "" {
			otherFields = append(otherFields, entry.FieldsV1.GetRawString())
		}
	}
	slices.Sort(otherManagers)

	ownedMetadata := parseFieldSet(ownedFields)["f:metadata"]
	ownedLabels := ownedMetadata["f:labels"].filter(object.Labels)
	ownedAnnotations := ownedMetadata["f:annotations"].filter(object.Annotations)
	created := ownedAnnotations[v1alpha1.AnnotationCreated] == "true"
	adopted := object.Annotations[v1alpha1.AnnotationAdopted] == "true"
	initialGuardrails := ownedAnnotations[v1alpha1.AnnotationInitialGuardrails]
	pullSecrets, recordsPullSecrets := ownedAnnotations[v1alpha1.AnnotationImagePullSecrets]

	return &observed{
		resourceVersion: object.ResourceVersion,
		otherManagers:   text.List(slices.Compact(otherManagers)),
		state: state{
			uid:                  object.UID,
			terminating:          object.DeletionTimestamp != nil,
			federation:           object.Labels[v1alpha1.LabelFederation],
			source:               model.SourceRef(object.Annotations[v1alpha1.AnnotationSource]),
			sourceUID:            types.UID(ownedAnnotations[v1alpha1.AnnotationSourceUID]),
			created:              created,
			initialGuardrails:    initialGuardrails,
			adopted:              adopted,
			hasAdoptedAnnotation: adopted,
			isOrigin:             object.Labels[v1alpha1.LabelCopy] == "true",
			isAtollsOwn:          isAtollsOwn(object.Labels),
			evicted:              object.Annotations[v1alpha1.AnnotationEvicted] == "true",
			copiedFrom:           object.Annotations[v1alpha1.AnnotationCopiedFrom],
			sharedWith:           object.Annotations[v1alpha1.AnnotationSharedWith],
			jobs:                 object.Annotations[annotationJobs],
			releases:             object.Annotations[annotationReleases],
			isHook:               manifest.HookTypes(object.Annotations) != "",
			hookRun:              object.Annotations[bundle.AnnotationHookRun],
			recordedPullSecrets:  pullSecrets,
			recordsPullSecrets:   recordsPullSecrets,
			applied:              ownedFields != "",
			metadataDigest:       digestOwnedMetadata(ownedLabels, ownedAnnotations),
			ownedFields:          unique.Make(ownedFields),
			otherFields:          unique.Make(strings.Join(otherFields, "\n")),
		},
	}
}

// digestOwnedMetadata leaves out the annotations that depend on the object in the member, which no bundle has. It
// deletes them from annotations.
func digestOwnedMetadata(labels, annotations map[string]string) bundle.Digest {
	delete(annotations, v1alpha1.AnnotationImagePullSecrets)
	delete(annotations, v1alpha1.AnnotationInitialGuardrails)
	delete(annotations, v1alpha1.AnnotationCreated)
	delete(annotations, v1alpha1.AnnotationAdopted)
	return bundle.DigestMetadata(labels, annotations)
}

func isAtollsEntry(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == v1alpha1.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// isOwnedBy reports whether the object belongs to an owner. It tolerates the removal of either the federation label
// or the source annotation. The label alone counts only on an object that Atoll has applied, since people copy labels.
func (s *state) isOwnedBy(owner bundle.Owner) bool {
	if s.federation != "" && s.federation != owner.Federation {
		return false
	}
	return s.source == owner.Source || s.source == "" && s.federation != "" && s.applied
}

// matches reports whether applying the desired object would change nothing.
func (s *state) matches(desired *bundle.Object) bool {
	if s.metadataDigest != desired.MetadataDigest || s.adopted != s.hasAdoptedAnnotation {
		return false
	}
	enforced, inSync := s.compareValues(desired)
	if !inSync || len(enforced) == 0 {
		return inSync
	}
	owned := parseFieldSet(s.ownedFields.Value())
	for others := range strings.Lines(s.otherFields.Value()) {
		if parseFieldSet(others).showsDrift(enforced, owned) {
			return false
		}
	}
	return owned.ownsFields(enforced)
}

// sameVersion reports whether two objects are both absent, or have the same resource version.
func sameVersion(a, b *observed) bool {
	return a == b || a != nil && b != nil && a.resourceVersion == b.resourceVersion
}
