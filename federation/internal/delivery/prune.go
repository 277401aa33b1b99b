package delivery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// unwished is an object that its source has applied and no longer wishes, as it was last seen.
type unwished struct {
	remote
	live *observed
}

// inReverse sorts objects in the order of deletion.
func inReverse(objects []unwished) []unwished {
	slices.SortFunc(objects, func(x, y unwished) int { return y.ref().Compare(x.ref()) })
	// A kind that is watched in two versions shows its objects twice.
	return slices.CompactFunc(objects, func(x, y unwished) bool { return x.ref() == y.ref() })
}

// prune deletes what the watches show of the source beyond its bundle. A kind is incomplete if one of its
// wished objects is missing. That may be the successor of an object that was renamed, so the old one stays.
// A Conflict doesn't count: it can last for good, and must not keep access from being revoked.
func (a *applier) prune(ctx context.Context, incomplete []schema.GroupKind) {
	watches := a.watches.all(ctx, a.bundle.Source)
	for _, object := range inReverse(a.findUnwished(watches)) {
		ref := object.ref()
		if slices.Contains(incomplete, ref.GroupKind) {
			a.problem(ref, v1alpha1.ReasonApplyFailed, fmt.Sprintf("it is no longer wished, but stays until every wished %s is in place", ref.Kind))
		} else {
			a.takeAway(ctx, object)
		}
	}
}

// findUnwished reports, instead of returning, what was last seen by a watch that has failed since.
func (a *applier) findUnwished(watches []*kindWatch) (found []unwished) {
	for _, w := range watches {
		resource, err := w.state()
		if lacksKind(err) || !slices.Contains(a.watches.kindsOf(a.bundle.Source), w.kind.GroupKind()) {
			continue
		}
		objects := w.store.in(a.bundle.Namespace)
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			switch ref := (manifest.Ref{GroupKind: w.kind.GroupKind(), Name: name}); {
			case !a.isUnwished(ref, objects[name]):
			case err != nil:
				a.problem(ref, reasonFor(err), "it can't be deleted: "+a.watches.member.Describe(err))
			default:
				found = append(found, unwished{a.remote(resource, ref), objects[name]})
			}
		}
	}
	return found
}

func (a *applier) isUnwished(ref manifest.Ref, live *observed) bool {
	return !a.bundle.Includes(ref) && decideUnwished(a.bundle.Owner, ref, live) != leave
}

// takeAway discards an object, and reports whether that went without a problem. If the object has changed
// since it was seen, it is decided on anew.
func (a *applier) takeAway(ctx context.Context, object unwished) bool {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	ref := object.ref()
	err := a.discard(ctx, object.remote, decideUnwished(a.bundle.Owner, ref, object.live), object.live)
	for reads, last := 0, object.live; mayBeMistaken(err) && reads < maxReads; reads++ {
		live, readErr := object.read(ctx)
		if readErr != nil || sameVersion(live, last) {
			err = cmp.Or(readErr, err)
			break
		}
		err, last = a.discard(ctx, object.remote, decideUnwished(a.bundle.Owner, ref, live), live), live
	}
	if err != nil {
		isCopy := ref.GroupKind == manifest.Secret || object.live.copiedFrom != ""
		a.problem(ref, reasonFor(err), "it can't be deleted: "+describe(object.member, err, isCopy))
	}
	return err == nil
}

// discard is the only way to a delete.
func (a *applier) discard(ctx context.Context, target remote, act action, live *observed) error {
	if act == leave {
		return nil
	}
	if a.isPaused() {
		return errPaused
	}
	if err := a.confirm(); err != nil {
		return fmt.Errorf("%w: %s", errUnconfirmed, err.Error()) // the host's answer must not pass for the member's
	}
	// The host can take long to answer, and the bundle may have been paused, replaced or dropped since.
	if a.isPaused() {
		return errPaused
	}
	var err error
	if act == unshare {
		err = a.unshare(ctx, target, live)
	} else {
		err = a.writer.discard(ctx, target, act, live)
	}
	if err != nil {
		return err
	}
	if act != unshare && a.writer == (forReal{}) {
		a.watches.discarded(target, live) // a Rehearsal leaves the stores as they are
	}
	a.changes = append(a.changes, change{object: target.ref(), action: act})
	return nil
}
