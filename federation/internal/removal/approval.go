package removal

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// Approves reports whether the source's annotation names a hold.
func (s Source) Approves(hold string) bool {
	return Lists(s.Annotations[v1alpha1.AnnotationApproveDeletion], hold)
}

// ApprovesIn reports whether the source's annotation approves the ledger's hold, as a whole or in one member.
func (s Source) ApprovesIn(hold, member string) bool {
	return s.Approves(hold) || s.Approves(HoldIn(hold, member))
}

// HoldIn returns the approval that covers the ledger's hold in one member only.
func HoldIn(hold, member string) string {
	return hold + "/" + member
}

// Lists reports whether the comma-separated value of an annotation contains an approval.
func Lists(annotation, approval string) bool {
	for entry := range strings.SplitSeq(annotation, ",") {
		if approval != "" && strings.TrimSpace(entry) == approval {
			return true
		}
	}
	return false
}

// NewHold returns a name that no earlier hold had. So an approval that stays on the source, or in Git, approves nothing
// else. seed tells apart the holds that begin at the same time. The prefix keeps YAML from reading the name as a number.
func NewHold(seed string, source Source, now time.Time) string {
	approved := source.Annotations[v1alpha1.AnnotationApproveDeletion]
	sum := sha256.Sum256(fmt.Appendln(nil, seed, approved, source.UID, source.ResourceVersion, now.UnixNano()))
	return fmt.Sprintf("hold-%x", sum[:5])
}
