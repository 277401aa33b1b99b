package render

import (
	"errors"
	"fmt"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// SpecError says why a source, or a part of it, can't be delivered as it is written. It becomes the reason and the
// message of the source's Synced condition.
type SpecError struct {
	// Reason is Invalid, MissingReference or NoClusters.
	Reason  string
	Message string
}

func (e *SpecError) asError() error {
	return errors.New(e.Message)
}

// Invalid returns the SpecError for bad input.
func Invalid(err error) *SpecError {
	return &SpecError{Reason: v1alpha1.ReasonInvalid, Message: err.Error()}
}

// MissingReference returns the SpecError for a reference to an object that doesn't exist.
func MissingReference(format string, args ...any) *SpecError {
	return &SpecError{Reason: v1alpha1.ReasonMissingReference, Message: fmt.Sprintf(format, args...)}
}

// CheckCopies returns one error for all the copies that can't be made, or nil. Such copies block no other object.
func CheckCopies(copies []Copy, origins OriginLookup) *SpecError {
	reason := v1alpha1.ReasonMissingReference
	var messages []string
	for _, c := range copies {
		origin := c.lookUp(origins)
		if origin == nil {
			messages = append(messages, fmt.Sprintf(
				"%s: the host has no %s %s/%s with the label %s=true, so its copies stay as they are",
				c.Entry, c.Kind, c.OriginNamespace, c.Name, v1alpha1.LabelCopy))
		} else if origin.Err != nil {
			reason = v1alpha1.ReasonInvalid
			messages = append(messages, fmt.Sprintf("%s: %v", c.Entry, origin.Err))
		}
	}
	if messages == nil {
		return nil
	}
	return &SpecError{Reason: reason, Message: strings.Join(messages, "; ")}
}
