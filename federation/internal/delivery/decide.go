package delivery

import (
	"fmt"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// action is what is to be done to an object, or was.
type action string

const (
	leave  action = ""
	create action = "create"
	update action = "update"
	adopt  action = "adopt"
	remove action = "delete"
	// release takes Atoll's fields and marks off an object, and leaves the rest.
	release action = "release"
	// unshare takes one holder off a copy that others hold too. Outside the package it is an update.
	unshare action = "unshare"
)

// maxOwner is the schema's limit on a problem's owner.
const maxOwner = 340

// defaultAccount is made by Kubernetes in every namespace, in a race with Atoll's own write. Deleting it
// would end the tokens of the pods that run under it.
var defaultAccount = manifest.Ref{GroupKind: manifest.ServiceAccount, Name: "default"}

// decision is an action, or else the reason why the object must be left although it is not as wished.
type decision struct {
	action action
	// shared is written in place of the wished object, if that is a copy with other holders.
	shared *bundle.Object
	// ours is whether the object exists and is the owner's.
	ours bool
	// others names the other field managers of an object that is updated.
	others          string
	reason, message string
	details         v1alpha1.ProblemDetails
}

func blocked(reason, format string, args ...any) decision {
	return decision{reason: reason, message: fmt.Sprintf(format, args...)}
}

// owns reports whether an object is the owner's, by its marks. Either can be taken off by itself. The label
// alone counts only on an object that Atoll has applied, since people copy labels.
func owns(o bundle.Owner, live *observed) bool {
	if live.federation != "" && live.federation != o.Federation {
		return false
	}
	return live.source == o.Source || live.source == "" && live.federation != "" && live.applied
}

// decide is the rule for a wished object. live is nil if the object doesn't exist.
func decide(owner bundle.Owner, wished *bundle.Object, live *observed) decision {
	switch {
	case live == nil:
		return decision{action: create}
	case live.terminating:
		return blocked(v1alpha1.ReasonTerminating, "it is being deleted, and will be created anew once it is gone")
	case mayShare(owner, wished, live):
		shared := sharedAs(wished, owner, live)
		if live.matches(shared) {
			return decision{ours: true}
		}
		return decision{action: update, shared: shared, ours: live.lists(owner.Source), others: live.others}
	case isCopyKind(wished.Ref) && live.sharedWith != "" && live.federation == owner.Federation && live.hasOtherHolder(owner.Source):
		d := blocked(v1alpha1.ReasonConflict, "it is a copy of %q that other sources hold, first %q", live.copiedFrom, live.source)
		d.details.Owner = text.Line(string(live.source), maxOwner)
		if live.isSharedBy(owner) && !live.origin {
			d.action = unshare // holders that all turn to another origin would otherwise wait for each other
		}
		return d
	case owns(owner, live) && live.matches(wished):
		return decision{ours: true}
	case owns(owner, live):
		return decision{action: update, ours: true, others: live.others}
	case live.federation != "" && live.federation != owner.Federation:
		return blocked(v1alpha1.ReasonConflict, "it belongs to the federation %q", live.federation)
	case live.source != "":
		d := blocked(v1alpha1.ReasonConflict, "it belongs to %q", live.source)
		d.details.Owner = text.Line(string(live.source), maxOwner)
		return d
	case live.origin:
		return blocked(v1alpha1.ReasonConflict, "it has the label %s, and the origin of copies is never taken over", v1alpha1.LabelCopy)
	case owner.Adopt, wished.Ref == defaultAccount && live.pristine:
		return decision{action: adopt}
	}
	d := blocked(v1alpha1.ReasonConflict, "it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over")
	d.details.Adoptable = true
	return d
}

// decideUnwished is the rule for an object that its source no longer wishes. Where decide forgives a missing
// mark, this needs them all.
func decideUnwished(owner bundle.Owner, ref manifest.Ref, live *observed) action {
	switch {
	case live == nil, live.terminating:
		return leave
	case live.origin, ref.GroupKind == manifest.PersistentVolumeClaim:
		return leave
	case isCopyKind(ref) && live.isSharedBy(owner):
		return unshare
	case live.federation != owner.Federation, live.source != owner.Source, live.sourceUID != owner.SourceUID:
		return leave
	case ref.GroupKind == manifest.Namespace && (live.adopted || !live.created):
		return leave
	case ref == defaultAccount:
		return release
	}
	return remove
}
