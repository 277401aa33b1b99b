package delivery

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Estimate is Rehearsal.Try for a member that can't be asked. It takes the member to hold just what the
// bundle before wishes, all of it created by Atoll. before is nil if there was none.
func Estimate(before, after *Bundle) (steps []Step) {
	if before == nil {
		before = &Bundle{}
	}
	owned := &observed{state: state{federation: after.Federation, source: after.Source, sourceUID: after.SourceUID, created: true}}
	namespace := manifest.Ref{GroupKind: manifest.Namespace, Name: after.Namespace}
	if (after.Removal == NamespaceUnlessClaims || after.Removal == NamespaceWithClaims) && !after.Wishes(namespace) {
		return []Step{{Object: namespace, Action: string(remove), Before: before.find(namespace).document()}}
	}

	for i := range after.objects {
		wished := &after.objects[i]
		switch old := before.find(wished.Ref); {
		case old == nil:
			steps = append(steps, Step{wished.Ref, string(create), nil, wished.document()})
		case old.metadataDigest != wished.metadataDigest:
			steps = append(steps, Step{wished.Ref, string(update), old.document(), wished.document()})
		}
	}
	for _, old := range slices.Backward(before.objects) {
		if act := decideUnwished(after.Owner, old.Ref, owned); act != leave && old.Ref != namespace && !after.Wishes(old.Ref) {
			steps = append(steps, Step{Object: old.Ref, Action: string(act), Before: old.document()})
		}
	}
	return steps
}

// document returns the object as JSON, and nil for no object.
func (o *markedObject) document() []byte {
	if o == nil {
		return nil
	}
	target := remote{resource: servedKind{kind: o.GroupVersionKind()}}
	body, _ := target.encode(metav1.ObjectMeta{Labels: o.Labels, Annotations: o.Annotations}, o.Content) // NewBundle has encoded it
	return body
}
