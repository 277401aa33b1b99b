package synced

import (
	"fmt"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/baseline"
	"github.com/atoll-federation/atoll/federation/internal/origins"
)

// UnusableCopies returns the Fault of the copies that can't be made, or nil. found has an entry for each of copies,
// which is nil if its origin is missing.
func UnusableCopies(copies []baseline.Copy, found []*origins.Origin) *Fault {
	reason, messages := v1alpha1.ReasonMissingReference, []string(nil)
	for i, c := range copies {
		switch origin := found[i]; {
		case origin == nil:
			messages = append(messages, fmt.Sprintf("%s: the host has no %s %s/%s with the label %s=true, so its copies stay as they are", c.Entry, c.Kind, c.Namespace, c.Name, v1alpha1.LabelCopy))
		case origin.Refusal != nil:
			reason, messages = v1alpha1.ReasonInvalid, append(messages, fmt.Sprintf("%s: %v", c.Entry, origin.Refusal))
		}
	}
	if messages == nil {
		return nil
	}
	return &Fault{reason, strings.Join(messages, "; ")}
}
