package delivery

import (
	"fmt"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// action is what is to be done to an object, or was.
type action string

const (
	leave  action = ""
	create action = "create"
	update action = "update"
	adopt  action = "adopt"
)

// decision is an action, or else the reason why the object must be left although it is not as wished.
type decision struct {
	action action
	// others names the other field managers of an object that is updated.
	others          string
	reason, message string
}

func blocked(reason, format string, args ...any) decision {
	return decision{reason: reason, message: fmt.Sprintf(format, args...)}
}

// decide is the rule of ownership. live is nil if the object doesn't exist.
func decide(owner Owner, wished *markedObject, live *observed) decision {
	if live == nil {
		return decision{action: create}
	}
	// Either mark can be taken off by itself. The label alone counts only on an object that Atoll has
	// applied, since people copy labels.
	ours := live.source == owner.Source || live.source == "" && live.federation == owner.Federation && live.applied
	switch {
	case live.terminating:
		return blocked(v1alpha1.ReasonTerminating, "it is being deleted, and will be created anew once it is gone")
	case live.federation != "" && live.federation != owner.Federation:
		return blocked(v1alpha1.ReasonConflict, "it belongs to the federation %q", live.federation)
	case live.source != "" && !ours:
		return blocked(v1alpha1.ReasonConflict, "it belongs to %q", live.source)
	case !ours && owner.Adopt:
		return decision{action: adopt}
	case !ours:
		return blocked(v1alpha1.ReasonConflict, "it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over")
	case !live.matches(wished):
		return decision{action: update, others: live.others}
	}
	return decision{}
}
