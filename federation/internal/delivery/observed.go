package delivery

import (
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// observed is all that is kept of an object in a member. It holds none of the object's values but its gist.
type observed struct {
	version string
	// others names the other field managers, for messages.
	others string
	// pristine is set, by a live read alone, for a default account that is as Kubernetes made it.
	pristine bool
	// discarded is set in a store for an object that Atoll has taken away.
	discarded bool
	// gist is nil unless the object was read whole.
	gist *gist
	state
}

// state is the part of an object that decisions rest on.
type state struct {
	uid         types.UID
	terminating bool

	federation string
	source     model.SourceRef
	// sourceUID and created count only as Atoll's field manager set them. On a clone of an object, or in a
	// manifest that was exported and applied, the marks are somebody else's.
	sourceUID types.UID
	created   bool
	// hasAdoptedMark is what the object says. adopted also remembers a mark that was taken off.
	hasAdoptedMark, adopted bool
	// origin marks an object that is labelled for being copied.
	origin, evicted bool
	// copiedFrom is set on a copy, and sharedWith on one that has further holders.
	copiedFrom, sharedWith string

	// applied is whether Atoll's field manager owns any field.
	applied bool
	// metadataDigest covers the labels and annotations that Atoll owns, less those that say how the
	// object came to be Atoll's.
	metadataDigest bundle.Digest
	// fields is what Atoll owns. otherFields is what the others do, a line each, and is kept only for an
	// object with content. Objects of one shape share them.
	fields, otherFields unique.Handle[string]
}

func observe(object *metav1.PartialObjectMetadata) *observed {
	var raw string
	var others, otherFields []string
	for _, entry := range object.ManagedFields {
		if entry.Manager == v1alpha1.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" {
			raw = entry.FieldsV1.GetRawString()
		} else if entry.Subresource == "" {
			others = append(others, entry.Manager)
			if object.Annotations[bundle.AnnotationDigest] != "" {
				otherFields = append(otherFields, entry.FieldsV1.GetRawString())
			}
		}
	}
	slices.Sort(others)
	owned := parseFieldSet(raw)["f:metadata"]
	annotations := owned["f:annotations"].pick(object.Annotations)
	created := annotations[v1alpha1.AnnotationCreated] == "true"
	delete(annotations, v1alpha1.AnnotationCreated)
	delete(annotations, v1alpha1.AnnotationAdopted)
	adopted := object.Annotations[v1alpha1.AnnotationAdopted] == "true"
	return &observed{
		version: object.ResourceVersion,
		others:  text.List(slices.Compact(others)),
		state: state{
			uid:            object.UID,
			terminating:    object.DeletionTimestamp != nil,
			federation:     object.Labels[v1alpha1.LabelFederation],
			source:         model.SourceRef(object.Annotations[v1alpha1.AnnotationSource]),
			sourceUID:      types.UID(annotations[v1alpha1.AnnotationSourceUID]),
			created:        created,
			hasAdoptedMark: adopted,
			adopted:        adopted,
			evicted:        object.Annotations[v1alpha1.AnnotationEvicted] == "true",
			copiedFrom:     object.Annotations[v1alpha1.AnnotationCopiedFrom],
			sharedWith:     object.Annotations[v1alpha1.AnnotationSharedWith],
			origin:         object.Labels[v1alpha1.LabelCopy] == "true",
			applied:        raw != "",
			metadataDigest: bundle.DigestMetadata(owned["f:labels"].pick(object.Labels), annotations),
			fields:         unique.Make(raw),
			otherFields:    unique.Make(strings.Join(otherFields, "\n")),
		},
	}
}

// matches reports whether applying wished would change nothing.
func (s *state) matches(wished *bundle.Object) bool {
	if s.metadataDigest != wished.MetadataDigest || s.adopted != s.hasAdoptedMark {
		return false
	}
	if len(wished.Enforced) == 0 {
		return true
	}
	owned := parseFieldSet(s.fields.Value())
	for others := range strings.Lines(s.otherFields.Value()) {
		if parseFieldSet(others).hasTaken(wished.Enforced, owned) {
			return false
		}
	}
	return owned.ownsFields(wished.Enforced)
}

// isNewer reports whether resource version a is known to come after b.
func isNewer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}
