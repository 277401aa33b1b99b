package delivery

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// removeWorkload carries out a removal of the scope Workload, on live reads alone. What pods use goes only once
// they have, since they may need it to end well.
func (a *applier) removeWorkload(ctx context.Context) {
	var owners, used []unwished
	for _, kind := range a.watches.WorkloadKinds {
		resource, objects, err := a.list(ctx, kind, metav1.ListOptions{LabelSelector: a.watches.selector()})
		if err != nil && !lacksKind(err) {
			namespace := manifest.Ref{GroupKind: manifest.Namespace, Name: a.bundle.Namespace}
			a.problem(namespace, reasonFor(err), fmt.Sprintf("its objects of kind %s can't be listed: %s", kind.Kind, a.watches.member.Describe(err)))
		}
		for i := range objects {
			ref := manifest.Ref{GroupKind: kind, Name: objects[i].Name}
			switch object := (unwished{a.remote(resource, ref), observe(&objects[i])}); {
			case !a.remains(ref, object.live):
			case isUsedByPods(ref):
				used = append(used, object)
			default:
				object.foreground = true
				owners = append(owners, object)
			}
		}
	}
	for _, objects := range [][]unwished{owners, used} {
		if len(a.problems) == 0 {
			a.purge(ctx, inReverse(objects))
		}
	}
}

// isUsedByPods reports whether an object is of a kind that is applied ahead of all that can own pods.
func isUsedByPods(ref manifest.Ref) bool {
	return ref.GroupKind == manifest.RoleBinding || ref.Compare(manifest.Ref{GroupKind: manifest.RoleBinding}) < 0
}

// remains reports whether an object is yet to be taken away, or is the source's and yet to go.
func (a *applier) remains(ref manifest.Ref, live *observed) bool {
	if live != nil && live.terminating {
		return live.federation == a.bundle.Federation && live.source == a.bundle.Source && ref.GroupKind != manifest.PersistentVolumeClaim && !a.bundle.Includes(ref)
	}
	return a.isUnwished(ref, live)
}

// purge takes objects away, and reports those that are not gone yet.
func (a *applier) purge(ctx context.Context, objects []unwished) {
	for _, object := range objects {
		a.watches.of(object.resource.kind) // tells when it is gone
	}
	objects = slices.DeleteFunc(objects, func(object unwished) bool { return !object.live.terminating && !a.takeAway(ctx, object) })
	for _, object := range objects {
		ref := object.ref()
		switch live, err := a.afterwards(ctx, object); {
		case err != nil:
			a.problem(ref, reasonFor(err), describe(object.member, err, object.live.copiedFrom != ""))
		case a.remains(ref, live):
			a.problem(ref, v1alpha1.ReasonTerminating, "it is being deleted; if that lasts, look at its pods and its finalizers in the member")
		}
	}
}

func (a *applier) afterwards(ctx context.Context, object unwished) (*observed, error) {
	if object.live.terminating {
		return object.live, nil
	}
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	return a.writer.remnant(ctx, object.remote)
}
