package report

import (
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/util/text"
)

// approvalOrder lists what an approval can be for. All holds come first, so that no wait is cut short while there is one.
var approvalOrder = []WaitReason{
	HeldByBrake, HeldAsUnexplained, HeldForContents, HeldForClaims, ForRollout, ForReplacement, ForJobs,
}

// NextApproval returns the waits that an approval of the source covers. They all have the same reason, so that nothing is
// approved as a side effect. Waits that are approved already count until they have ended.
func (s *SourceView) NextApproval() []Wait {
	for _, reason := range approvalOrder {
		waits := slices.DeleteFunc(slices.Clone(s.Waits), func(w Wait) bool { return w.Reason != reason || w.Hold == "" })
		if len(waits) > 0 {
			return waits
		}
	}
	return nil
}

func (s *SourceView) setWaits(waits []Wait) {
	s.Waits = waits
	for _, w := range s.NextApproval() {
		s.approvalReason = w.Reason
		s.approvalMembers = append(s.approvalMembers, w.LimitedTo()...)
	}
	slices.Sort(s.approvalMembers)
	s.approvalMembers = slices.Compact(s.approvalMembers)
}

// Approvals returns the entries for the annotation that approve exactly the given waits of the source.
func (s *SourceView) Approvals(waits []Wait) []string {
	ledger := s.Source.Ledger
	coversLedger := !slices.ContainsFunc(ledger.Members, func(e v1alpha1.LedgerEntry) bool {
		isCovered := slices.ContainsFunc(waits, func(w Wait) bool { return w.Hold == ledger.Hold && w.Member == e.Name })
		return e.Removal != nil && removal.IsHeld(e.Removal) && !isCovered
	})
	var approvals []string
	for _, w := range waits {
		approval := w.Hold
		if w.Hold == ledger.Hold && !coversLedger {
			approval = removal.HoldIn(w.Hold, w.Member)
		}
		if !slices.Contains(approvals, approval) {
			approvals = append(approvals, approval)
		}
	}
	return approvals
}

// IsCurrentApproval reports whether an entry of the annotation names one of the holds in a source's status.
func IsCurrentApproval(source plan.Source, approval string) bool {
	holds := []string{source.Ledger.Hold}
	for _, prune := range source.Inventory.Prunes {
		holds = append(holds, prune.Hold)
	}
	for _, move := range source.OpenMoves() {
		holds = append(holds, move.Hold)
	}
	hold, _, _ := strings.Cut(approval, "/")
	return hold != "" && slices.Contains(holds, hold)
}

// ApprovalActions returns the commands that approve those of some waits of the source that are open to an approval.
func (s *SourceView) ApprovalActions(waits ...Wait) []Action {
	var actions []Action
	for _, w := range waits {
		if w.Hold == "" || w.Approved {
			continue
		}
		label := "To approve"
		if !w.IsHeld() {
			label = "To delete without waiting, which can cause an outage"
		}
		action := atollctl(label, "approve %s", DisplayName(s.Ref))
		next := s.NextApproval()
		if len(next) == 0 || next[0].Reason != w.Reason {
			approval := s.Approvals([]Wait{w})[0]
			action = kubectl(label, "%s --overwrite %s=%s", s.kubectlArgs("annotate"), v1alpha1.AnnotationApproveDeletion, approval)
		} else if w.Member != "" && len(s.approvalMembers) > 1 {
			action.Label += ", in all of " + text.List(s.approvalMembers)
		}
		actions = append(actions, action)
	}
	return actions
}
