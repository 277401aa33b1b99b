package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// ErrCopiesOutdated says that a Work and its Secret are not of one revision yet.
var ErrCopiesOutdated = errors.New("the Secret beside the Work has another revision")

// FromWork returns the bundle that a Work and the Secret beside it, which may be nil, have for a cluster. It
// is all of the bundle or an error, since what a bundle lacks is pruned. The error quotes nothing of a copy.
func FromWork(spec v1alpha1.WorkSpec, secret *corev1.Secret, federation, clusterID string) (*Bundle, error) {
	h := Header{
		Owner:     Owner{Federation: federation, Source: model.SourceRef(spec.Source), SourceUID: spec.SourceUID, Namespace: spec.Namespace, Adopt: spec.Adopt},
		Protected: refsOf(spec.Spared), Unresolved: refsOf(spec.Lacking),
		UnmanagedReplicas: spec.UnmanagedReplicas, Evicted: spec.Evicted,
	}
	if order := spec.Removal; order != nil {
		switch h.Removal = Scope(order.Scope); {
		case order.ClusterID != clusterID:
			return nil, fmt.Errorf("its removal is for cluster %s, and this is cluster %s", order.ClusterID, clusterID)
		case !slices.Contains([]Scope{ScopeContents, ScopeNamespace, ScopeNamespaceAndPVCs, ScopeWorkload}, h.Removal):
			return nil, fmt.Errorf("the agent knows no removal of scope %q; upgrade it", order.Scope)
		}
		return NewRemoval(h), nil
	}

	manifests := slices.Clip(spec.Manifests)
	if spec.CopiesRevision != "" {
		if secret == nil || secret.Annotations[AnnotationCopiesRevision] != spec.CopiesRevision {
			return nil, ErrCopiesOutdated
		}
		var copies []runtime.RawExtension
		if json.Unmarshal(secret.Data[CopiesKey], &copies) != nil {
			return nil, fmt.Errorf("the key %s of its Secret is not a list of manifests", CopiesKey)
		}
		manifests = append(manifests, copies...)
	}
	objects := make([]manifest.Object, len(manifests))
	for i, m := range manifests {
		var ok bool
		if objects[i], ok = objectOf(m.Raw); !ok {
			return nil, fmt.Errorf("its object %d is not a manifest with an apiVersion, a kind and a name", i+1)
		}
	}
	return New(h, objects...)
}

func objectOf(raw []byte) (o manifest.Object, ok bool) {
	var head metav1.PartialObjectMetadata
	if kjson.Unmarshal(raw, &head) != nil || kjson.Unmarshal(raw, &o.Content) != nil {
		return o, false
	}
	delete(o.Content, "apiVersion")
	delete(o.Content, "kind")
	delete(o.Content, "metadata")
	kind := schema.FromAPIVersionAndKind(head.APIVersion, head.Kind)
	o.Ref, o.Version = manifest.Ref{GroupKind: kind.GroupKind(), Name: head.Name}, kind.Version
	o.Labels, o.Annotations, o.Origin = head.Labels, head.Annotations, head.Annotations[v1alpha1.AnnotationCopiedFrom]
	return o, o.Version != "" && o.Kind != "" && o.Name != ""
}
