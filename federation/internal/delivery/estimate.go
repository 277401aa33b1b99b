package delivery

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Estimate is Rehearsal.Try for a member that can't be asked. It takes the member to hold just what the
// bundle before wishes, all of it created by Atoll. before is nil if there was none.
func Estimate(before, after *bundle.Bundle) (steps []Step) {
	if before == nil {
		before = &bundle.Bundle{}
	}
	owned := &observed{state: state{federation: after.Federation, source: after.Source, sourceUID: after.SourceUID, created: true}}
	namespace := manifest.Ref{GroupKind: manifest.Namespace, Name: after.Namespace}
	if (after.Removal == bundle.ScopeNamespace || after.Removal == bundle.ScopeNamespaceAndPVCs) && !after.Includes(namespace) {
		return []Step{{Object: namespace, Action: string(remove), Before: document(before.Find(namespace))}}
	}

	for i := range after.Objects {
		wished := &after.Objects[i]
		switch old := before.Find(wished.Ref); {
		case old == nil:
			steps = append(steps, Step{wished.Ref, string(create), nil, document(wished)})
		case old.MetadataDigest != wished.MetadataDigest:
			steps = append(steps, Step{wished.Ref, string(update), document(old), document(wished)})
		}
	}
	for _, old := range slices.Backward(before.Objects) {
		if act := decideUnwished(after.Owner, old.Ref, owned); act != leave && old.Ref != namespace && !after.Includes(old.Ref) {
			steps = append(steps, Step{Object: old.Ref, Action: string(act), Before: document(&old)})
		}
	}
	return steps
}

// document returns the object as JSON, and nil for no object.
func document(o *bundle.Object) []byte {
	if o == nil {
		return nil
	}
	target := remote{resource: servedKind{kind: o.GroupVersionKind()}}
	body, _ := target.encode(metav1.ObjectMeta{Labels: o.Labels, Annotations: o.Annotations}, o.Content) // NewBundle has encoded it
	return body
}
