// Package delivery carries bundles into members. Every source takes this one path: its controller
// renders a Bundle, puts it into the Lane of each placed member, and reads back a Result. The lane of a Pull member
// stores the bundle in a Work, from which that member's agent puts it into a lane of its own.
//
// It guarantees that:
//   - it writes only by server-side apply, and only an object that is absent, its source's, or being
//     adopted;
//   - it deletes only for a bundle, never for the lack of one: a bundle that is dropped is only forgotten;
//   - it deletes only what that bundle's source UID last applied, or a RoleBinding that it is replacing;
//     only once the source's controller has confirmed the bundle against the host; and only the version of
//     the object that it decided on;
//   - a copy that several sources hold is deleted only by the last of them;
//   - a change of a workload's health costs no request, and no health is reported that the session has not seen;
//   - an object that is as wished costs no request, after a restart too;
//   - lanes share no queue, watch or backoff. One waits for others only to begin a session, while many do.
package delivery

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// annotationDigest holds a digest of an object's Content, if it has any, salted with its source's UID.
// With it, a watch of metadata alone tells whether the wished content was applied, whatever the server
// has normalised or defaulted.
const annotationDigest = v1alpha1.KeyPrefix + "digest"

var namespaceKind = manifest.Namespace.WithVersion(corev1.SchemeGroupVersion.Version)

// Owner is on whose behalf objects are written, and where.
type Owner struct {
	Federation string
	Source     Source
	SourceUID  types.UID
	Namespace  string
	// Adopt allows taking over objects that nobody has marked.
	Adopt bool
}

// Header is what a bundle says beside its objects.
type Header struct {
	Owner
	// Basis names the state of the host that the bundle was made from. Only Listener.Confirm reads it.
	Basis string
	// Spared objects are neither written nor deleted. A spared Namespace counts as the owner's.
	Spared []manifest.Ref
	// Lacking objects are wished, but can't be had. They are spared, and keep others of their kind from being
	// pruned, as an object does that the member refuses.
	Lacking []manifest.Ref
	// Removal is unset in a bundle that wishes objects.
	Removal Scope
	// UnmanagedReplicas has the replicas of Deployments, StatefulSets and ReplicaSets count only at creation.
	UnmanagedReplicas bool
	// Evicted marks the objects, but for copies, as left by an eviction.
	Evicted bool
}

// Scope is how much a removal deletes. Works hold these values.
type Scope string

const (
	// Contents is the owner's objects in the namespace.
	Contents Scope = "Contents"
	// NamespaceUnlessClaims is the namespace, if the owner may delete it, and else Contents. A namespace
	// that holds a PersistentVolumeClaim is left whole and reported as DeletionHeld.
	NamespaceUnlessClaims Scope = "Namespace"
	// NamespaceWithClaims doesn't stop at claims.
	NamespaceWithClaims Scope = "NamespaceAndClaims"
	// Workload is the owner's objects but for claims. It is done only once they are gone, and their pods too.
	Workload Scope = "Workload"
)

// Bundle is all that one source wishes in a member: whatever else the source has applied in the namespace
// is pruned. It never changes, so lanes share it.
type Bundle struct {
	Header
	// objects are in the order in which they are applied.
	objects []markedObject
	// kinds are those that a lane must watch for the bundle.
	kinds []schema.GroupVersionKind

	// summary is worked out when the first Pull member needs it.
	summarise sync.Once
	summary   workSummary
}

// markedObject is an Object with its owner's marks.
type markedObject struct {
	manifest.Object
	// kept is the part of Content that is kept as wished. The rest counts only when the object is created.
	kept           map[string]any
	metadataDigest digest
}

// NewBundle marks copies of objects as the owner's.
func NewBundle(h Header, objects ...manifest.Object) (*Bundle, error) {
	b := &Bundle{Header: h, objects: make([]markedObject, len(objects))}
	for i, o := range objects {
		if h.Evicted && o.Origin == "" {
			o.Annotations = with(o.Annotations, v1alpha1.AnnotationEvicted, "true")
		}
		kept := o.Content
		if h.UnmanagedReplicas && manifest.IsScalable(o.GroupKind) {
			kept = manifest.WithReplicas(kept, nil)
		}
		var err error
		if b.objects[i], err = mark(o, kept, h.Federation, []holder{h.holder()}); err != nil {
			return nil, err
		}
		if kind := o.GroupVersionKind(); !slices.Contains(b.kinds, kind) {
			b.kinds = append(b.kinds, kind)
		}
	}
	slices.SortFunc(b.objects, func(x, y markedObject) int { return x.Compare(y.Ref) })
	return b, nil
}

// mark returns a copy of an object with the marks of its holders.
func mark(o manifest.Object, kept map[string]any, federation string, holders []holder) (markedObject, error) {
	first := holders[0]
	o.Labels = with(o.Labels, v1alpha1.LabelFederation, federation)
	o.Annotations = with(o.Annotations, v1alpha1.AnnotationSource, string(first.source))
	o.Annotations[v1alpha1.AnnotationSourceUID] = string(first.uid)
	if o.Origin != "" {
		o.Annotations[v1alpha1.AnnotationCopiedFrom] = o.Origin
	}
	if len(holders) > 1 {
		o.Annotations[v1alpha1.AnnotationSharedWith] = formatHolders(holders[1:])
	}
	if len(kept) > 0 {
		hash := sha256.New()
		fmt.Fprint(hash, first.uid)
		if err := json.NewEncoder(hash).Encode(kept); err != nil {
			return markedObject{}, fmt.Errorf("%s: %w", o.Ref, err)
		}
		o.Annotations[annotationDigest] = hex.EncodeToString(hash.Sum(nil)[:len(digest{})])
	}
	return markedObject{Object: o, kept: kept, metadataDigest: digestMetadata(o.Labels, o.Annotations)}, nil
}

// NewRemoval returns a bundle that removes from a member what h.Removal covers. It is in sync once that
// is done.
func NewRemoval(h Header) *Bundle {
	if h.Removal == Workload {
		return &Bundle{Header: h}
	}
	return &Bundle{Header: h, kinds: []schema.GroupVersionKind{namespaceKind}}
}

// Equal reports whether two bundles wish the same, on whatever basis.
func (b *Bundle) Equal(other *Bundle) bool {
	return b == other || b.Owner == other.Owner && b.Removal == other.Removal &&
		b.UnmanagedReplicas == other.UnmanagedReplicas && b.Evicted == other.Evicted &&
		slices.Equal(b.Spared, other.Spared) && slices.Equal(b.Lacking, other.Lacking) &&
		slices.EqualFunc(b.objects, other.objects, func(x, y markedObject) bool {
			return x.Ref == y.Ref && x.Version == y.Version && x.metadataDigest == y.metadataDigest &&
				(!b.UnmanagedReplicas || reflect.DeepEqual(manifest.ReplicasOf(x.Content), manifest.ReplicasOf(y.Content)))
		})
}

// Wishes reports whether the bundle wishes, spares or lacks an object.
func (b *Bundle) Wishes(ref manifest.Ref) bool {
	return b.find(ref) != nil || slices.Contains(b.Spared, ref) || slices.Contains(b.Lacking, ref)
}

// find returns a wished object, or nil.
func (b *Bundle) find(ref manifest.Ref) *markedObject {
	if i, found := slices.BinarySearchFunc(b.objects, ref, func(o markedObject, ref manifest.Ref) int { return o.Compare(ref) }); found {
		return &b.objects[i]
	}
	return nil
}

// nameOf returns where an object of the owner's is.
func (o Owner) nameOf(ref manifest.Ref) cache.ObjectName {
	if ref.GroupKind == manifest.Namespace {
		return cache.ObjectName{Name: ref.Name}
	}
	return cache.NewObjectName(o.Namespace, ref.Name)
}

// with returns a copy of m with one more entry.
func with(m map[string]string, key, value string) map[string]string {
	out := make(map[string]string, len(m)+1)
	maps.Copy(out, m)
	out[key] = value
	return out
}

type digest [16]byte

// digestMetadata is for comparing within a process, and is never stored.
func digestMetadata(labels, annotations map[string]string) digest {
	text := make([]byte, 0, 1024)
	for _, m := range []map[string]string{labels, annotations} {
		text = binary.AppendUvarint(text, uint64(len(m)))
		for _, key := range slices.Sorted(maps.Keys(m)) {
			for _, s := range []string{key, m[key]} {
				text = append(binary.AppendUvarint(text, uint64(len(s))), s...)
			}
		}
	}
	sum := sha256.Sum256(text)
	return digest(sum[:])
}
