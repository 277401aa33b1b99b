package apply

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Action is a change to an object. Except for Unshare, the values appear in metrics and in atollctl's output.
type Action string

const (
	noAction Action = ""
	// Create applies an object that doesn't exist.
	Create Action = "create"
	// Update applies an object that the source owns or shares.
	Update Action = "update"
	// Adopt applies an object that had no owner, or whose owner has given it up.
	Adopt Action = "adopt"
	// Delete deletes an object.
	Delete Action = "delete"
	// Release removes Atoll's fields and ownership metadata from an object, and leaves the rest.
	Release Action = "release"
	// Unshare removes one holder from a copy that has others. Users see it as an update.
	Unshare Action = "unshare"
)

// defaultServiceAccount is special. Kubernetes creates it in every namespace, in a race with Atoll's own write, and
// deleting it would invalidate the tokens of the pods that use it.
var defaultServiceAccount = manifest.Ref{GroupKind: manifest.ServiceAccount, Name: "default"}

func isDefaultServiceAccount(ref manifest.Ref) bool {
	ref.Namespace = ""
	return ref == defaultServiceAccount
}

// decision says what to do about a desired object.
type decision struct {
	action Action
	// shared is written instead of the desired object if that is a copy with other holders.
	shared *bundle.Object
	// owned is true if the object exists and belongs to the source.
	owned bool
	// otherManagers names the other field managers of an object that is updated.
	otherManagers string
	// problem says why the object can't be brought into sync, or is nil.
	problem *problem
}

func (d decision) hasReason(reason string) bool {
	return d.problem != nil && d.problem.reason == reason
}

// decide returns the decision for a desired object. live is nil if the object doesn't exist.
func decide(owner bundle.Owner, desired *bundle.Object, live *observed) decision {
	switch {
	case live == nil:
		return decision{action: Create}
	case live.terminating:
		return blocked(v1alpha1.ReasonTerminating, "it is being deleted, and will be created again once it is gone")
	case canShare(owner, desired, live):
		shared := withHolders(desired, owner, live)
		if live.matches(shared) {
			return decision{owned: true}
		}
		return decision{action: Update, shared: shared, owned: live.hasHolder(owner.Source), otherManagers: live.otherManagers}
	case isCopyKind(desired.Ref) && live.isSharedAmongOthers(owner):
		d := conflict(v1alpha1.ProblemDetails{Owner: string(live.source)},
			"it is a copy of %q that other sources hold, first %q", live.copiedFrom, live.source)
		if live.isSharedBy(owner) && !live.isOrigin {
			d.action = Unshare // holders that all switch to another origin would otherwise block each other forever
		}
		return d
	case live.isOwnedBy(owner) && live.matches(desired):
		return decision{owned: true}
	case live.isOwnedBy(owner):
		return decision{action: Update, owned: true, otherManagers: live.otherManagers}
	}
	return decideAdoption(owner, desired.Ref, live)
}

// decideAdoption returns the decision for a desired object that exists and doesn't belong to the source.
func decideAdoption(owner bundle.Owner, ref manifest.Ref, live *observed) decision {
	switch {
	case live.federation != "" && live.federation != owner.Federation:
		return conflict(v1alpha1.ProblemDetails{}, "it belongs to the federation %q", live.federation)
	case live.source != "":
		return conflict(v1alpha1.ProblemDetails{Owner: string(live.source)}, "it belongs to %q", live.source)
	case live.isAtollsOwn && owner.Source.IsAddon():
		return conflict(v1alpha1.ProblemDetails{}, "it is part of Atoll, which an add-on never takes over")
	case live.isOrigin:
		return conflict(v1alpha1.ProblemDetails{},
			"it has the label %s, and the origin of copies is never taken over", v1alpha1.LabelCopy)
	case owner.Adopt, isDefaultServiceAccount(ref) && live.pristine:
		return decision{action: Adopt}
	}
	return conflict(v1alpha1.ProblemDetails{Adoptable: true},
		"it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over")
}

// decideStale returns the action for an object that is not in its source's bundle. It is stricter than decide, which
// tolerates a missing ownership label or annotation: an object is deleted only if it has all of them.
func decideStale(owner bundle.Owner, ref manifest.Ref, live *observed) Action {
	switch {
	case live == nil, live.terminating:
		return noAction
	case live.isOrigin, ref.GroupKind == manifest.PersistentVolumeClaim:
		return noAction
	case isCopyKind(ref) && live.isSharedBy(owner):
		return Unshare
	case live.federation != owner.Federation, live.source != owner.Source, live.sourceUID != owner.SourceUID:
		return noAction
	case ref.GroupKind == manifest.Namespace && (live.adopted || !live.created):
		return noAction
	case isDefaultServiceAccount(ref):
		return Release
	}
	return Delete
}

// staleAction returns the action that takes an object away from a bundle's source. A removal affects only what its own
// source UID has applied. A prune names its objects, so it also covers those of an earlier source with the same name.
func staleAction(b *bundle.Bundle, ref manifest.Ref, live *observed) Action {
	owner := b.Owner
	if live != nil && !b.IsRemoval() {
		holders := live.holders()
		i := indexOfHolder(holders, owner.Source)
		if i >= 0 {
			owner.SourceUID = cmp.Or(holders[i].UID, owner.SourceUID)
		}
	}
	return decideStale(owner, ref, live)
}

// isStale reports whether an object belongs to a bundle's source, is not in the bundle, and could be deleted.
func isStale(b *bundle.Bundle, ref manifest.Ref, live *observed) bool {
	return !b.Includes(ref) && !isRecord(b, ref) && staleAction(b, ref, live) != noAction
}

// isTransferred reports whether a bundle may take an object over from the source that owns it.
func isTransferred(b *bundle.Bundle, ref manifest.Ref, live *observed) bool {
	hasOneOwner := live.federation == b.Federation && live.sharedWith == "" && !live.isOrigin
	return hasOneOwner && slices.Contains(b.Transfers, v1alpha1.WorkTransfer{Object: ref.ID(), From: string(live.source)})
}

func blocked(reason, message string) decision {
	return decision{problem: &problem{reason: reason, message: message}}
}

func conflict(details v1alpha1.ProblemDetails, format string, args ...any) decision {
	return decision{problem: &problem{
		reason:  v1alpha1.ReasonConflict,
		message: fmt.Sprintf(format, args...),
		details: details,
	}}
}

var actionNouns = map[Action]string{Create: "creation", Update: "update", Adopt: "adoption"}

// pausedProblem returns the problem for a write that a pause holds back.
func pausedProblem(action Action) *problem {
	return &problem{
		reason:  v1alpha1.ReasonPaused,
		message: "the pause holds back its " + actionNouns[action],
		details: v1alpha1.ProblemDetails{PendingAction: string(action)},
	}
}
