package apply

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// A completed removal lets the host forget its source for good. So removals use live reads instead of the cache, and
// a failed read is always a problem, never an empty result.

// removeNamespace carries out the removal of a namespace or of its contents.
func (a *attempt) removeNamespace(ctx context.Context) {
	a.cache.ensureWatch(bundle.NamespaceKind) // the watch reports when a terminating namespace is gone
	ref := namespaceRef(a.Bundle.Namespace)
	namespace, err := a.readNamespace(ctx)
	if err != nil {
		a.addProblem(ref, ReasonFor(err), a.cache.describe(err))
		return
	}
	live := namespace.live
	if live == nil {
		return
	}
	owned := live.isOwnedBy(a.Bundle.Owner)
	if !owned && !a.Bundle.Includes(ref) {
		return // nothing is deleted inside a namespace that belongs to someone else
	}

	switch {
	case live.terminating:
		a.addNamespaceTerminating()
	case a.Bundle.Removal != bundle.ScopeContents && isStale(a.Bundle, ref, live):
		if a.deleteStale(ctx, namespace) {
			a.addNamespaceTerminating()
		}
	default:
		a.removeContents(ctx)
		a.reportLeftClaims(ctx)
		if owned && live.sourceUID != "" && live.sourceUID != a.Bundle.SourceUID && len(a.report.Problems) == 0 {
			a.report.Acts = append(a.report.Acts, v1alpha1.WorkAct{Action: bundle.ActLeftBehind, Object: ref.String()})
		}
	}
}

func namespaceRef(name string) manifest.Ref {
	return manifest.Ref{GroupKind: manifest.Namespace, Name: name}
}

func (a *attempt) readNamespace(ctx context.Context) (liveObject, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	resource, err := resolveKind(ctx, a.cache.Session, bundle.NamespaceKind)
	if err != nil {
		return liveObject{}, err
	}
	target := a.remote(resource, namespaceRef(a.Bundle.Namespace))
	live, err := target.read(ctx)
	return liveObject{remote: target, live: live}, err
}

func (a *attempt) addNamespaceTerminating() {
	a.addProblem(namespaceRef(a.Bundle.Namespace), v1alpha1.ReasonTerminating,
		"it is being deleted; if that lasts, look at its conditions in the member")
}

// removeContents deletes the source's objects in the namespace. After the first problem it only revokes access, so that
// guardrails such as NetworkPolicies are never deleted while a RoleBinding or a pod is left.
func (a *attempt) removeContents(ctx context.Context) {
	managed, complete := a.listManaged(ctx)
	if !complete {
		return
	}
	for _, object := range inDeletionOrder(managed) {
		mayDelete := len(a.report.Problems) == 0 || manifest.GrantsAccess(object.ref().GroupKind)
		if mayDelete && isStale(a.Bundle, object.ref(), object.live) {
			a.deleteStale(ctx, object)
		}
	}
}

// removeWorkload purges a workload or an add-on. The objects that pods use are deleted only after the pods are gone, since the pods
// may need them to shut down cleanly. In an add-on, the custom resources go first, since they may have finalizers that only
// its own controller removes.
func (a *attempt) removeWorkload(ctx context.Context) {
	managed, _ := a.listManaged(ctx)
	var custom, podOwners, usedByPods, last []liveObject
	for _, object := range managed {
		if !a.remains(object.ref(), object.live) {
			continue
		}
		ref := object.ref()
		if !isUsedByPods(ref) {
			object.propagation = metav1.DeletePropagationForeground
		}
		switch {
		case manifest.NeedsApproval(ref.GroupKind):
			last = append(last, object)
		case isUsedByPods(ref):
			usedByPods = append(usedByPods, object)
		case a.Bundle.Source.IsAddon() && needsController(ref.GroupKind):
			custom = append(custom, object)
		default:
			podOwners = append(podOwners, object)
		}
	}
	for _, objects := range [][]liveObject{custom, podOwners, usedByPods, last} {
		if len(a.report.Problems) == 0 {
			a.purge(ctx, inDeletionOrder(objects))
		}
	}
	a.reportLeftClaims(ctx)
}

// isUsedByPods reports whether an object's kind is applied before all the kinds that can own pods.
func isUsedByPods(ref manifest.Ref) bool {
	return ref.GroupKind == manifest.RoleBinding || ref.Compare(manifest.Ref{GroupKind: manifest.RoleBinding}) < 0
}

// remains reports whether a purge still has to delete an object, or to wait for its deletion.
func (a *attempt) remains(ref manifest.Ref, live *observed) bool {
	if live == nil || !live.terminating {
		return isStale(a.Bundle, ref, live)
	}
	return live.federation == a.Bundle.Federation && live.source == a.Bundle.Source &&
		ref.GroupKind != manifest.PersistentVolumeClaim && !a.Bundle.Includes(ref)
}

// purge deletes objects, and reports a problem for each one that is not gone yet.
func (a *attempt) purge(ctx context.Context, objects []liveObject) {
	for _, object := range objects {
		a.cache.ensureWatch(object.resource.kind) // the watch reports when the object is gone
	}
	var deleted []liveObject
	for _, object := range objects {
		if object.live.terminating || a.deleteStale(ctx, object) {
			deleted = append(deleted, object)
		}
	}
	for _, object := range deleted {
		ref := object.ref()
		live, err := a.readAfterDelete(ctx, object)
		if err != nil {
			a.addProblem(ref, ReasonFor(err), a.describe(err, object.live.copiedFrom != ""))
		} else if a.remains(ref, live) {
			a.addProblem(ref, v1alpha1.ReasonTerminating,
				"it is being deleted; if that lasts, look at its pods and its finalizers in the member")
		}
	}
}

func (a *attempt) readAfterDelete(ctx context.Context, object liveObject) (*observed, error) {
	if object.live.terminating {
		return object.live, nil
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return a.writer.readDiscarded(ctx, object.remote)
}

// listManaged lists the federation's objects in the bundle's namespace that may be deleted for the source. It reports a
// problem for each kind that the member has but fails to list, unless only the permission for an unused kind is missing.
func (a *attempt) listManaged(ctx context.Context) (managed []liveObject, complete bool) {
	options := metav1.ListOptions{LabelSelector: managedSelector(a.cache.Policy.Federation)}
	complete = true
	for _, kind := range a.deletableKinds() {
		objects, err := a.list(ctx, kind, options)
		isUnused := len(a.Bundle.UsedKinds) > 0 && !slices.Contains(a.Bundle.UsedKinds, kind)
		if err != nil && !isNotServed(err) && (!isUnused || !apierrors.IsForbidden(err)) {
			a.addProblem(a.subjectOfList(kind), ReasonFor(err), a.cache.describeListError(kind, err))
			complete = false
		}
		managed = append(managed, objects...)
	}
	return managed, complete
}

// subjectOfList returns the object to report a failed list for: the namespace, or else all objects of the kind.
func (a *attempt) subjectOfList(kind schema.GroupKind) manifest.Ref {
	if a.Bundle.Source.IsAddon() {
		return manifest.Ref{GroupKind: kind, Name: "*"}
	}
	return namespaceRef(a.Bundle.Namespace)
}

// list reads the objects of one kind in the bundle's namespace, or for an add-on in all, from the member.
func (a *attempt) list(ctx context.Context, kind schema.GroupKind, options metav1.ListOptions) ([]liveObject, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	resource, err := resolveAnyVersion(ctx, a.cache.Session, kind)
	if err != nil {
		return nil, err
	}
	client := a.cache.Session.Client().Resource(resource.GroupVersionResource).Namespace(a.Bundle.Namespace)
	items, err := listAll(ctx, client, options)
	objects := make([]liveObject, len(items))
	for i, item := range items {
		ref := a.Bundle.RefTo(kind, cache.MetaObjectToName(item))
		objects[i] = liveObject{remote: a.remote(resource, ref), live: observe(item)}
	}
	return objects, err
}
