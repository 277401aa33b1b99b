// Package bundle defines the Bundle: all the objects that one source wants in one member, with their ownership labels
// and annotations. It also defines how a bundle travels to a Pull member, as a Work.
package bundle

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// NamespaceKind is the version of Namespace that is applied and watched.
var NamespaceKind = manifest.Namespace.WithVersion(corev1.SchemeGroupVersion.Version)

// Owner says on whose behalf objects are written, and in which namespace.
//
// The names and the order of its fields are hashed into a workload's status.clusters[].syncedDigest.
type Owner struct {
	Federation string
	Source     model.SourceRef
	SourceUID  types.UID
	// Namespace is empty for an add-on.
	Namespace string
	// Adopt allows taking over objects that have no ownership labels or annotations.
	Adopt bool
}

// NameOf returns the namespace and name that one of the owner's objects has in a member.
func (o Owner) NameOf(ref manifest.Ref) cache.ObjectName {
	if ref.GroupKind == manifest.Namespace {
		return cache.ObjectName{Name: ref.Name}
	}
	return cache.NewObjectName(cmp.Or(o.Namespace, ref.Namespace), ref.Name)
}

// RefTo is the inverse of NameOf.
func (o Owner) RefTo(kind schema.GroupKind, name cache.ObjectName) manifest.Ref {
	return manifest.Ref{GroupKind: kind, Namespace: name.Namespace, Name: name.Name}.Translate("", o.Namespace)
}

// Header is everything in a bundle but its objects.
type Header struct {
	Owner
	// Protected objects are neither written nor deleted. A protected Namespace counts as the owner's.
	Protected []manifest.Ref
	// Unresolved objects are copies whose origin is missing or can't be copied. They are protected, and the prune of
	// another object of their kind waits, since one of them may be its replacement.
	Unresolved []manifest.Ref
	// Withheld are the objects that a namespace gives only to other members.
	Withheld []manifest.Ref
	// Prunes are the only stale objects that may be deleted. All others are only reported.
	Prunes []v1alpha1.WorkPrune
	// Transfers are the desired objects that may be taken over from another source.
	Transfers []v1alpha1.WorkTransfer
	// Release is set if the objects are applied in steps.
	Release v1alpha1.WorkRelease
	// ExtraKinds are the kinds that may be deleted for the source, in addition to those that the member's policy allows.
	ExtraKinds manifest.Kinds
	// UsedKinds are the kinds that a removal must be permitted to list. If it is empty, all are.
	UsedKinds manifest.Kinds
	// Removal is set in a bundle that deletes the source's objects instead of applying any.
	Removal Scope
	// RemovesClaims lets a removal delete objects that own PersistentVolumeClaims, or whose kinds need approval.
	RemovesClaims bool
	// UnmanagedReplicas sets the replicas of Deployments, StatefulSets and ReplicaSets only when they are created.
	// Whatever its value, the same goes for an object that an autoscaler in the bundle scales.
	UnmanagedReplicas bool
	// Evicted annotates all objects but copies as left behind by an eviction.
	Evicted bool
	// NamespaceLabels are the labels that the variables of a namespace's workloads read. They stay on the host.
	NamespaceLabels map[string]string
}

// Scope says how much a removal deletes. Works store these values.
type Scope string

const (
	// ScopeContents deletes the owner's objects in the namespace.
	ScopeContents Scope = "Contents"
	// ScopeNamespace deletes the namespace if the owner created it, and is ScopeContents otherwise. A namespace that
	// contains a PersistentVolumeClaim is left whole and reported as DeletionHeld.
	ScopeNamespace Scope = "Namespace"
	// ScopeNamespaceAndPVCs is ScopeNamespace without the check for PersistentVolumeClaims.
	ScopeNamespaceAndPVCs Scope = "NamespaceAndClaims"
	// ScopeWorkload deletes the owner's objects except PersistentVolumeClaims. It is complete only once they and their
	// pods are gone.
	ScopeWorkload Scope = "Workload"
)

// DeletesNamespace reports whether a removal of this scope may delete the namespace itself.
func (s Scope) DeletesNamespace() bool {
	return s == ScopeNamespace || s == ScopeNamespaceAndPVCs
}

// Bundle is the desired state of one source in a member. Whatever else the source has applied in the namespace is
// stale. A Bundle is immutable, so members share it.
type Bundle struct {
	Header
	// Objects are in the order in which they are applied.
	Objects []Object
	// Hooks are the objects that run once for a release or never, instead of being kept in sync. They are sorted like Objects.
	Hooks []Object
	// Kinds are the kinds that must be watched for this bundle.
	Kinds []schema.GroupVersionKind

	// workSummary is computed when the first Pull member needs it.
	workSummary     WorkSummary
	workSummaryOnce sync.Once
}

// New returns a bundle of the given objects, to which it adds the ownership labels and annotations. It doesn't modify
// its arguments.
func New(header Header, objects ...manifest.Object) (*Bundle, error) {
	b := &Bundle{Header: header, Objects: make([]Object, 0, len(objects))}
	autoscaled := manifest.MaxReplicasByAutoscaler(objects)
	for _, o := range objects {
		if header.Evicted && o.Origin == "" {
			o.Annotations = With(o.Annotations, v1alpha1.AnnotationEvicted, "true")
		}
		enforced := o.Content
		_, isAutoscaled := autoscaled[o.Ref]
		if isAutoscaled || header.UnmanagedReplicas && manifest.IsScalable(o.GroupKind) {
			enforced = manifest.WithReplicas(enforced, nil)
		}
		object, err := NewObject(o, enforced, header.Federation, []Holder{header.Holder()})
		if err != nil {
			return nil, err
		}
		if b.IsHook(&o) {
			b.Hooks = append(b.Hooks, object)
		} else {
			b.Objects = append(b.Objects, object)
		}
		if kind := o.GroupVersionKind(); !slices.Contains(b.Kinds, kind) {
			b.Kinds = append(b.Kinds, kind)
		}
	}
	for _, list := range [][]Object{b.Objects, b.Hooks} {
		slices.SortFunc(list, func(x, y Object) int { return x.Compare(y.Ref) })
	}
	namespace := b.Find(manifest.Ref{GroupKind: manifest.Namespace, Name: b.Namespace})
	if namespace != nil {
		namespace.Guardrails = b.guardrails()
	}
	return b, nil
}

func (b *Bundle) guardrails() string {
	var names []string
	for i := range b.Objects {
		o := &b.Objects[i]
		if manifest.IsGuardrail(o.GroupKind) {
			names = append(names, o.String())
		}
	}
	return strings.Join(names, ",")
}

// WithChanges returns a bundle with the same objects, and with the given prunes and transfers.
func (b *Bundle) WithChanges(prunes []v1alpha1.WorkPrune, transfers []v1alpha1.WorkTransfer) *Bundle {
	header := b.Header
	header.Prunes = prunes
	header.Transfers = transfers
	return &Bundle{Header: header, Objects: b.Objects, Hooks: b.Hooks, Kinds: b.Kinds}
}

// NewRemoval returns a bundle that deletes what header.Removal covers. It is in sync once that is gone.
func NewRemoval(header Header) *Bundle {
	if header.Removal == ScopeWorkload {
		return &Bundle{Header: header}
	}
	return &Bundle{Header: header, Kinds: []schema.GroupVersionKind{NamespaceKind}}
}

// IsRemoval reports whether the bundle deletes the source's objects instead of applying any.
func (b *Bundle) IsRemoval() bool {
	return b.Removal != ""
}

// HasSteps reports whether the bundle is a release whose objects are applied in steps.
func (b *Bundle) HasSteps() bool {
	return b.Release.Digest != ""
}

// IsHook reports whether an object belongs in Hooks instead of Objects.
func (b *Bundle) IsHook(o *manifest.Object) bool {
	return b.HasSteps() && (o.RunsOnce() || manifest.IsIgnoredHook(o.Annotations))
}

// All returns the objects, and then the hooks.
func (b *Bundle) All() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for _, list := range [][]Object{b.Objects, b.Hooks} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// Equal reports whether two bundles ask for the same.
func (b *Bundle) Equal(other *Bundle) bool {
	return b == other ||
		b.HasSameObjects(other) && reflect.DeepEqual(b.Prunes, other.Prunes) && slices.Equal(b.Transfers, other.Transfers) &&
			slices.Equal(b.Withheld, other.Withheld) && maps.Equal(b.NamespaceLabels, other.NamespaceLabels)
}

// HasSameObjects reports whether two bundles have the same desired state. Their prunes and transfers may differ.
func (b *Bundle) HasSameObjects(other *Bundle) bool {
	if b == other {
		return true
	}
	sameObject := func(x, y Object) bool {
		if x.Ref != y.Ref || x.Version != y.Version || x.MetadataDigest != y.MetadataDigest {
			return false
		}
		// The digest covers all content but unmanaged replicas.
		return reflect.DeepEqual(manifest.ReplicasOf(x.Content), manifest.ReplicasOf(y.Content))
	}
	return b.Owner == other.Owner &&
		b.Release.Digest == other.Release.Digest &&
		(!b.HasSteps() || reflect.DeepEqual(b.Release, other.Release)) &&
		b.Removal == other.Removal &&
		b.RemovesClaims == other.RemovesClaims &&
		b.UnmanagedReplicas == other.UnmanagedReplicas &&
		b.Evicted == other.Evicted &&
		slices.Equal(b.Protected, other.Protected) &&
		slices.Equal(b.Unresolved, other.Unresolved) &&
		slices.Equal(b.ExtraKinds, other.ExtraKinds) &&
		slices.Equal(b.UsedKinds, other.UsedKinds) &&
		slices.EqualFunc(b.Objects, other.Objects, sameObject) &&
		slices.EqualFunc(b.Hooks, other.Hooks, sameObject)
}

// Includes reports whether an object is desired, protected or unresolved. Such an object is never pruned.
func (b *Bundle) Includes(ref manifest.Ref) bool {
	return b.Find(ref) != nil || slices.Contains(b.Protected, ref) || slices.Contains(b.Unresolved, ref)
}

// PruneOf returns the prune that lists an object, or nil.
func (b *Bundle) PruneOf(ref manifest.Ref) *v1alpha1.WorkPrune {
	id := ref.ID()
	for i := range b.Prunes {
		if slices.Contains(b.Prunes[i].Objects, id) {
			return &b.Prunes[i]
		}
	}
	return nil
}

// FindByName returns the desired object or the hook that a problem names as Kind/name, or nil.
func (b *Bundle) FindByName(name string) *Object {
	for o := range b.All() {
		if o.String() == name {
			return o
		}
	}
	return nil
}

// Find returns a desired object or a hook, or nil.
func (b *Bundle) Find(ref manifest.Ref) *Object {
	for _, list := range [][]Object{b.Objects, b.Hooks} {
		i, found := slices.BinarySearchFunc(list, ref, func(o Object, ref manifest.Ref) int { return o.Compare(ref) })
		if found {
			return &list[i]
		}
	}
	return nil
}

// Order asks a member's lane to deliver a bundle.
type Order struct {
	Bundle *Bundle
	// Previous is the bundle's result as an earlier process reported it, or nil for a bundle that is new to the member.
	// It is used, without its Health, until the member responds. A lane that already has the source ignores it.
	Previous *model.Result
	// Paused makes the lane report what it would write or delete, and do neither.
	Paused bool
	// Urgent puts the bundle ahead of backfills. A changed bundle also goes ahead of new ones.
	Urgent bool
	// FindWorkloads asks for Result.FoundWorkloads. A lane that already has the source ignores it.
	FindWorkloads bool
}
