package synced

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// Subject is the source that messages are about, and the words that its kind has for things.
type Subject struct {
	*metav1.ObjectMeta
	// Kubectl and Atollctl name it on their command lines.
	Kubectl, Atollctl string
	// Removed says what each policy removes.
	Removed map[v1alpha1.DeletionPolicy]string
	// DeselectField is the field whose policy holds for a member that leaves the placement.
	DeselectField string
}

// Leaving is how a source stands in a member that has a removal.
type Leaving struct {
	Standing
	Removal v1alpha1.Removal
	// Paused is set if the source, the member or the fleet is.
	Paused bool
}

// problems says what will be deleted, why, and how to stop it or let it go on. It is never empty.
func (l Leaving) problems(source Subject, ledger v1alpha1.Ledger, delay time.Duration) []v1alpha1.Problem {
	what := source.Removed[l.Removal.Policy]
	why, cancel := "the source was deleted", "set deletionPolicy: Retain"
	if l.Removal.Cause == v1alpha1.RemovalCauseDeselected {
		why = "the member left the placement"
	}
	if !ledger.Sealed {
		cancel = "select it again or set " + source.DeselectField + ": Retain"
	}
	say := func(reason, format string, args ...any) []v1alpha1.Problem {
		message := fmt.Sprintf("%s, so %s %s; to cancel, %s", why, what, fmt.Sprintf(format, args...), cancel)
		return []v1alpha1.Problem{{Cluster: l.Member, Reason: reason, Message: text.Message(message)}}
	}
	approve := fmt.Sprintf("to approve, run kubectl annotate --overwrite %s %s=%s; atollctl approve %s does the same",
		source.Kubectl, v1alpha1.AnnotationApproveDeletion, ledger.Hold, source.Atollctl)
	if given := source.Annotations[v1alpha1.AnnotationApproveDeletion]; given != "" && given != ledger.Hold {
		approve = "the approval on it is not for this hold; " + approve
	}

	switch state := l.Removal.State; {
	case state == v1alpha1.RemovalHeld:
		return say(v1alpha1.ReasonDeletionHeld, "is to be deleted, but more than --max-pending-deletions sources waited at once; %s", approve)
	case state == v1alpha1.RemovalHeldForClaims:
		what = "the namespace"
		return say(v1alpha1.ReasonDeletionHeld, "is to be deleted, but it holds a PersistentVolumeClaim; %s", approve)
	case l.Removal.Since != nil:
		return say(v1alpha1.ReasonDeletionPending, "will be deleted at %s", l.Removal.Since.Add(delay).UTC().Format(time.RFC3339))
	case state == v1alpha1.RemovalPending && l.Paused:
		return say(v1alpha1.ReasonDeletionPending, "will be deleted once the pause has ended and the delay has passed anew")
	case state == v1alpha1.RemovalPending:
		return say(v1alpha1.ReasonDeletionPending, "will be deleted once the spec is valid, its placement is certain, and the delay has passed anew")
	case l.Elsewhere:
		return say(v1alpha1.ReasonNotElectedLeader, "will be deleted once the member has returned to this host, but for what the other host has applied meanwhile")
	case l.ReadyReason != v1alpha1.ReasonHealthy && !l.Result.Settled:
		return say(v1alpha1.ReasonClusterNotReady, "will be deleted once the member is Ready (it is %s), unless it is unjoined", l.ReadyReason)
	case len(l.Result.Problems) == 0:
		return say(v1alpha1.ReasonProgressing, "is due to be deleted now")
	}
	return l.Standing.problems()
}
