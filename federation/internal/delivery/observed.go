package delivery

import (
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// observed is all that is kept of an object in a member. Its size doesn't depend on the object's. Nobody
// changes one that is in a store.
type observed struct {
	version string
	// others names the other field managers, for messages.
	others string
	state
}

// state is the part of an object that decisions rest on.
type state struct {
	uid         types.UID
	terminating bool

	federation string
	source     Source
	// hasAdoptedMark is what the object says. adopted also remembers a mark that was taken off.
	hasAdoptedMark, adopted bool

	// applied is whether Atoll's field manager owns any field.
	applied bool
	// metadataDigest covers the labels and annotations that Atoll owns, less the adopted mark.
	metadataDigest digest
	// fields is what Atoll owns. Objects of one shape share it.
	fields unique.Handle[string]
}

func observe(object *metav1.PartialObjectMetadata) *observed {
	var raw string
	var others []string
	for _, entry := range object.ManagedFields {
		if entry.Manager == v1alpha1.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" {
			raw = entry.FieldsV1.GetRawString()
		} else if entry.Subresource == "" {
			others = append(others, entry.Manager)
		}
	}
	slices.Sort(others)
	owned := parseFieldSet(raw)["f:metadata"]
	annotations := owned["f:annotations"].pick(object.Annotations)
	delete(annotations, v1alpha1.AnnotationAdopted)
	adopted := object.Annotations[v1alpha1.AnnotationAdopted] == "true"
	return &observed{
		version: object.ResourceVersion,
		others:  text.List(slices.Compact(others)),
		state: state{
			uid:            object.UID,
			terminating:    object.DeletionTimestamp != nil,
			federation:     object.Labels[v1alpha1.LabelFederation],
			source:         Source(object.Annotations[v1alpha1.AnnotationSource]),
			hasAdoptedMark: adopted,
			adopted:        adopted,
			applied:        raw != "",
			metadataDigest: digestMetadata(owned["f:labels"].pick(object.Labels), annotations),
			fields:         unique.Make(raw),
		},
	}
}

// matches reports whether applying wished would change nothing.
func (s *state) matches(wished *markedObject) bool {
	return s.metadataDigest == wished.metadataDigest && s.adopted == s.hasAdoptedMark &&
		(len(wished.Content) == 0 || parseFieldSet(s.fields.Value()).ownsFields(wished.Content))
}

// isNewer reports whether resource version a is known to come after b.
func isNewer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}
