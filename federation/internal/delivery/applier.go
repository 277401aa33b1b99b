package delivery

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// objectTimeout bounds the requests for one object. It outlasts the 30 s that a webhook may take.
const objectTimeout = 35 * time.Second

// maxReads bounds how often an attempt reads an object that keeps changing between a read and a write.
const maxReads = 4

// attempt is one try at a bundle.
type attempt struct {
	bundle *bundle.Bundle
	// first is set if the member is not known to have been offered this source before. An unknown object
	// is then created without a read, which is one request less for each object of a backfill.
	first bool
	// mayWait names the objects that are not to be repaired yet.
	mayWait []string
	// paused is asked before each write and each delete.
	paused func() bool
	// confirm is asked before each delete, which it stops by failing.
	confirm func() error
	// jobs returns the source's records of Jobs, as of now.
	jobs func() []v1alpha1.JobRun
	// newer returns the bundles of those holders of a copy whose word on it is no older than this one's.
	newer  func([]bundle.Holder) []*bundle.Bundle
	writer writer
}

// writer makes an attempt's changes, or in a Rehearsal only notes them.
type writer interface {
	// write creates, updates or adopts an object.
	write(ctx context.Context, target remote, object *bundle.Object, act action, live *observed) (*observed, error)
	// discard removes or releases one.
	discard(ctx context.Context, target remote, act action, live *observed) error
	// remnant returns what is left of one that was discarded, or nil.
	remnant(ctx context.Context, target remote) (*observed, error)
}

// change is a write that was made.
type change struct {
	object manifest.Ref
	action action
	// others names the object's other field managers.
	others string
	// routine marks the adoption of a pristine default account, which takes nothing from anybody.
	routine bool
}

// report is what an attempt did and found. A problem that may pass by itself has the reason Progressing.
type report struct {
	changes  []change
	problems []model.Problem
	// waiting names the objects in mayWait that need a repair.
	waiting []string
	// leftBehind is set if a removal found its source's namespace last applied by another source UID.
	leftBehind bool
	// found is the answer to Order.Survey, if surveyed is set.
	found    []string
	surveyed bool
}

// applier makes one attempt in one member. It knows nothing of the host.
type applier struct {
	attempt
	watches *watches
	// halted is set once the attempt has met a pause.
	halted bool
	report
}

// try makes the member be as the attempt's bundle wishes.
func (t attempt) try(ctx context.Context, ws *watches) report {
	a := &applier{attempt: t, watches: ws}
	switch t.bundle.Removal {
	case "":
		a.applyAll(ctx)
	case bundle.ScopeWorkload:
		a.removeWorkload(ctx)
	default:
		a.removeAll(ctx)
	}
	return a.report
}

// isPaused stays true for the rest of an attempt. Going on halfway would write and delete out of order.
func (a *applier) isPaused() bool {
	a.halted = a.halted || a.paused()
	return a.halted
}

func (a *applier) problem(ref manifest.Ref, reason, message string) {
	a.problems = append(a.problems, model.Problem{Object: ref.String(), Reason: reason, Message: text.Message(message)})
}

func (a *applier) remote(resource servedKind, ref manifest.Ref) remote {
	return remote{member: a.watches.member, resource: resource, name: a.bundle.NameOf(ref), whole: a.watches.readsWhole(ref.GroupKind)}
}

// applyAll goes through the bundle in order, and prunes last. A problem holds up no other wished object,
// except that a Namespace that is not the owner's blocks all that is inside it.
func (a *applier) applyAll(ctx context.Context) {
	var incomplete []schema.GroupKind
	for _, ref := range a.bundle.Unresolved {
		incomplete = append(incomplete, ref.GroupKind)
	}
	for i := range a.bundle.Objects {
		object := &a.bundle.Objects[i]
		d, err := a.applyObject(ctx, object)
		switch {
		case err != nil:
			a.problem(object.Ref, reasonFor(err), describe(a.watches.member, err, object.Origin != ""))
		case d.reason != "":
			a.problem(object.Ref, d.reason, d.message)
			a.problems[len(a.problems)-1].ProblemDetails = d.details
		}
		switch {
		case d.ours:
		case object.GroupKind == manifest.Namespace:
			return
		case err != nil, d.reason == v1alpha1.ReasonTerminating, d.reason == v1alpha1.ReasonApplyFailed:
			incomplete = append(incomplete, object.GroupKind)
		}
	}
	a.prune(ctx, incomplete)
}

// applyObject acts on what the watch saw, and on a live read where that is not enough.
func (a *applier) applyObject(ctx context.Context, object *bundle.Object) (decision, error) {
	watch := a.watches.of(object.GroupVersionKind())
	resource, err := watch.await(ctx)
	if err != nil {
		return decision{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()

	target := a.remote(resource, object.Ref)
	cached := watch.store.get(target.name)
	if cached == nil && a.hasRun(object) {
		return decision{ours: true}, nil
	}
	var refused decision
	var refusal error
	// Under a pause no write would show that an unknown object exists, and the default account usually does.
	if cached != nil || a.first && !a.isPaused() && object.Ref != defaultAccount {
		if refused, refusal = a.act(ctx, target, object, cached); !mayBeMistaken(refusal) {
			return refused, refusal
		}
	}
	for reads, last := 1, cached; ; reads++ {
		live, err := target.read(ctx)
		if err != nil {
			return decision{}, err
		}
		if refusal != nil && sameVersion(live, last) {
			return refused, refusal
		}
		if reads == maxReads && a.onlyStatusMoves(live, last) {
			live.version = "" // which leaves the UID as the precondition
		}
		if refused, refusal = a.act(ctx, target, object, live); !apierrors.IsConflict(refusal) || reads == maxReads {
			return refused, refusal
		}
		last = live
	}
}

// onlyStatusMoves reports whether an object of the owner's has changed in nothing that a decision rests on. A
// status that changes faster than a read and a write take would otherwise keep every update out.
func (a *applier) onlyStatusMoves(live, last *observed) bool {
	return live != nil && last != nil && live.gist != nil && live.state == last.state && owns(a.bundle.Owner, live)
}

func sameVersion(a, b *observed) bool {
	return a == b || a != nil && b != nil && a.version == b.version
}

// act decides, and writes if it must and may. The decision says how the object stands afterwards.
func (a *applier) act(ctx context.Context, target remote, object *bundle.Object, live *observed) (decision, error) {
	d := decide(a.bundle.Owner, object, live)
	switch {
	case (live == nil || live.terminating) && a.hasRun(object), d.action == update && a.yields(object, live):
		return decision{ours: true}, nil
	case d.action == leave:
		return d, nil
	case d.action == unshare && a.isPaused():
		return d, nil
	case d.action == unshare:
		return d, a.discard(ctx, target, unshare, live)
	case a.isPaused():
		d.reason, d.message = v1alpha1.ReasonPaused, heldBack[d.action]
		d.details.PendingAction = string(d.action)
		return d, nil
	case slices.Contains(a.mayWait, object.String()):
		a.waiting = append(a.waiting, object.String())
		return d, nil
	}

	object = cmp.Or(d.shared, object)
	now, err := a.writer.write(ctx, target, object, d.action, live)
	switch {
	case !changesRoleRef(object.Ref, err):
	case d.action == adopt:
		return blocked(v1alpha1.ReasonApplyFailed, "it has another roleRef, which can't be changed, and Atoll deletes nothing to adopt it; delete it in the member"), nil
	case d.action == update:
		d.action, d.ours = create, false
		now, err = a.recreate(ctx, target, object, live)
	}
	if err != nil {
		return d, err
	}
	d.ours = true
	a.changes = append(a.changes, change{object: object.Ref, action: d.action, others: d.others, routine: live != nil && live.pristine})
	a.wrote(target, now)
	if now.metadataDigest != object.MetadataDigest {
		d.reason, d.message = v1alpha1.ReasonFieldConflict, "the member's admission control changes or drops its labels or annotations as they are applied"
	}
	return d, nil
}

// wrote takes in the answer to a write. The watch will find no news in it, so the other holders of a copy
// are told here.
func (a *applier) wrote(target remote, now *observed) {
	w := a.watches.running(target.resource.kind)
	if w == nil || now.federation != a.bundle.Federation {
		return
	}
	w.store.wrote(target.name, now)
	for _, h := range now.holders() {
		if h.Source != a.bundle.Source {
			a.watches.changed(h.Source)
		}
	}
}

// heldBack has the messages of writes that a pause holds back.
var heldBack = map[action]string{
	create: "the pause holds back its creation",
	update: "the pause holds back its update",
	adopt:  "the pause holds back its adoption",
}

// changesRoleRef reports whether err refuses the one immutable change that is made by recreating: a
// RoleBinding holds nothing that its manifest doesn't, and with the wrong role it grants what it should not.
func changesRoleRef(ref manifest.Ref, err error) bool {
	return ref.GroupKind == manifest.RoleBinding && apierrors.IsInvalid(err) && slices.Contains(faultyFields(err), "roleRef")
}

func (a *applier) recreate(ctx context.Context, target remote, object *bundle.Object, live *observed) (*observed, error) {
	if err := target.couldCreate(ctx, object); err != nil {
		return nil, err
	}
	if err := a.discard(ctx, target, remove, live); err != nil {
		return nil, err
	}
	return a.writer.write(ctx, target, object, create, nil)
}
