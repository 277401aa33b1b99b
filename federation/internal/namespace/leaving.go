package namespace

import (
	"fmt"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// leaving is how a source stands in a member that has a removal.
type leaving struct {
	standing
	removal v1alpha1.Removal
	// paused is set if the source, the member or the fleet is.
	paused bool
}

// problems says what will be deleted, why, and how to stop it or let it go on. It is never empty.
func (l leaving) problems(source *v1alpha1.FederatedNamespace, ledger v1alpha1.Ledger, delay time.Duration) []v1alpha1.Problem {
	what := "what Atoll put in the namespace"
	if l.removal.Policy == v1alpha1.DeletionPolicyDelete {
		what = "the namespace (or, unless Atoll created it, what Atoll put in it)"
	}
	why, cancel := "the source was deleted", "set deletionPolicy: Retain"
	if l.removal.Cause == v1alpha1.RemovalCauseDeselected {
		why = "the member left the placement"
	}
	if !ledger.Sealed {
		cancel = "select it again or set deselectPolicy: Retain"
	}
	say := func(reason, format string, args ...any) []v1alpha1.Problem {
		message := fmt.Sprintf("%s, so %s %s; to cancel, %s", why, what, fmt.Sprintf(format, args...), cancel)
		return []v1alpha1.Problem{{Cluster: l.member, Reason: reason, Message: text.Message(message)}}
	}
	approve := fmt.Sprintf("to approve, run kubectl annotate --overwrite fedns %s %s=%s; atollctl approve %[1]s does the same",
		source.Name, v1alpha1.AnnotationApproveDeletion, ledger.Hold)
	if given := source.Annotations[v1alpha1.AnnotationApproveDeletion]; given != "" && given != ledger.Hold {
		approve = "the approval on it is not for this hold; " + approve
	}

	switch state := l.removal.State; {
	case state == v1alpha1.RemovalHeld:
		return say(v1alpha1.ReasonDeletionHeld, "is to be deleted, but more than --max-pending-deletions sources waited at once; %s", approve)
	case state == v1alpha1.RemovalHeldForClaims:
		what = "the namespace"
		return say(v1alpha1.ReasonDeletionHeld, "is to be deleted, but it holds a PersistentVolumeClaim; %s", approve)
	case l.removal.Since != nil:
		return say(v1alpha1.ReasonDeletionPending, "will be deleted at %s", l.removal.Since.Add(delay).UTC().Format(time.RFC3339))
	case state == v1alpha1.RemovalPending && l.paused:
		return say(v1alpha1.ReasonDeletionPending, "will be deleted once the pause has ended and the delay has passed anew")
	case state == v1alpha1.RemovalPending:
		return say(v1alpha1.ReasonDeletionPending, "will be deleted once the spec is valid, its placement is certain, and the delay has passed anew")
	case l.elsewhere:
		return say(v1alpha1.ReasonNotElectedLeader, "will be deleted once the member has returned to this host, but for what the other host has applied meanwhile")
	case l.readyReason != v1alpha1.ReasonHealthy && !l.result.Settled:
		return say(v1alpha1.ReasonClusterNotReady, "will be deleted once the member is Ready (it is %s), unless it is unjoined", l.readyReason)
	case len(l.result.Problems) == 0:
		return say(v1alpha1.ReasonProgressing, "is due to be deleted now")
	}
	return l.standing.problems()
}
