package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/util/text"
)

// maxObjectsInMessage limits the parts of a message that name objects, so that the command at its end is never cut off.
const maxObjectsInMessage = 300

// pruneProblems returns, by member, a problem for each prune that waits there.
func (p *Plan) pruneProblems() map[string][]model.Problem {
	problems := map[string][]model.Problem{}
	for _, prune := range p.inventory.Prunes {
		objects := sets.New(prune.Objects...)
		for index, m := range p.Members {
			member := p.in.Members[index]
			if !m.delivers() || member.Election.FollowsOtherHost() || !removal.AppliesTo(prune, member.Name) {
				continue
			}
			stale := slices.DeleteFunc(slices.Clone(m.Result.Stale), func(s v1alpha1.StaleObject) bool {
				return !objects.Has(s.Object)
			})
			reason, message := p.describePrune(prune, index, stale)
			if reason != "" {
				problem := model.Problem{Cluster: member.Name, Reason: reason, Message: text.Message(message)}
				problems[member.Name] = append(problems[member.Name], problem)
			}
		}
	}
	return problems
}

// describePrune says what a prune waits for in one member, which has reported the given objects of it. The reason is empty
// if it waits for nothing there.
func (p *Plan) describePrune(prune v1alpha1.Prune, index int, stale []v1alpha1.StaleObject) (reason, message string) {
	m := &p.Members[index]
	var objects []string
	for _, s := range stale {
		objects = append(objects, s.Object)
	}
	if len(objects) == 0 && !m.isBehind && !listsAllStale(m.Order.Bundle, m.Result) && !removal.HasPassedBrake(prune) {
		objects = prune.Objects // the member may have them
	}
	if len(objects) == 0 {
		return "", ""
	}
	what := text.Line(text.List(manifest.ShortNames(objects)), maxObjectsInMessage)
	dropped := whyStale(prune) + ", and to be pruned"
	cancel := "to cancel, list what was dropped again"
	if len(prune.Clusters) > 0 {
		cancel = "to cancel, undo the change of the member's labels, the overrides or the profile's placement"
	}
	approve := p.source.HowToApprove(prune.Hold)

	switch {
	case prune.State == v1alpha1.RemovalHeld && prune.Cause == v1alpha1.PruneCauseUnexplained:
		return v1alpha1.ReasonDeletionHeld, fmt.Sprintf("%s: not listed, and no recorded change explains why, as after "+
			"a restore of the host; to keep an object, list it; to delete all %d objects of this hold, %s",
			what, len(prune.Objects), approve)
	case prune.State == v1alpha1.RemovalHeld && removal.NeedsApproval(prune.Objects):
		return v1alpha1.ReasonDeletionHeld, fmt.Sprintf("%s: %s, but a CustomResourceDefinition, a Namespace or a PersistentVolume "+
			"is deleted only on approval, since all that it holds goes with it; %s; to approve, %s", what, dropped, cancel, approve)
	case prune.State == v1alpha1.RemovalHeld:
		return v1alpha1.ReasonDeletionHeld, fmt.Sprintf("%s: %s, but the source was emptied or more than "+
			"--max-pending-deletions objects waited at once; %s; to approve, %s", what, dropped, cancel, approve)
	case prune.Since != nil:
		due := prune.Since.Add(p.in.Config.DeletionDelay.Duration).UTC().Format(time.RFC3339)
		return v1alpha1.ReasonDeletionPending, fmt.Sprintf("%s: %s at %s; %s", what, dropped, due, cancel)
	case prune.State == v1alpha1.RemovalPending, p.specErr != nil && prune.Cause != v1alpha1.PruneCauseRevoked:
		return v1alpha1.ReasonDeletionPending, fmt.Sprintf(
			"%s: %s once the spec is valid and not paused, and any delay has passed again; %s", what, dropped, cancel)
	case prune.State == v1alpha1.RemovalHeldForClaims:
		return v1alpha1.ReasonDeletionHeld, fmt.Sprintf("%s: %s, but a PersistentVolumeClaim would be deleted along with "+
			"its owner or its namespace; %s; to approve, %s", what, dropped, cancel, approve)
	}
	return p.describeReleasedPrune(prune, index, stale, what)
}

func whyStale(prune v1alpha1.Prune) string {
	if len(prune.Clusters) > 0 {
		return "no longer meant for this member"
	}
	return "no longer listed"
}

// describeReleasedPrune is describePrune for a prune that needs no approval. what names the stale objects.
func (p *Plan) describeReleasedPrune(
	prune v1alpha1.Prune, index int, stale []v1alpha1.StaleObject, what string,
) (reason, message string) {
	keptUntil := func(what, condition string, approvalHelps bool) (reason, message string) {
		message = fmt.Sprintf("%s: %s, and kept until %s", what, whyStale(prune), text.Line(condition, maxObjectsInMessage))
		if approvalHelps {
			message += "; to delete now, " + p.source.HowToApprove(prune.Hold)
		}
		return v1alpha1.ReasonDeletionPending, message
	}
	// The other objects wait for those that run pods, so the waits of these say the most.
	podOwners := slices.DeleteFunc(slices.Clone(stale), func(s v1alpha1.StaleObject) bool { return !mayRunPods(s.Object) })
	for _, s := range slices.Concat(podOwners, stale) {
		awaited := cmp.Or(s.WaitsFor, p.awaitedRollout(index, s.Object))
		if awaited != "" && !prune.Forced {
			return keptUntil(what, awaited, true)
		}
	}
	for _, s := range stale {
		if awaited := p.awaitedTransferOfStale(index, s.Object, prune.Forced); awaited != "" {
			approvalHelps := p.awaitedTransferOfStale(index, s.Object, true) == ""
			return keptUntil(manifest.ParseID(s.Object).String(), awaited, approvalHelps)
		}
		if p.in.isNeededNamespace(p.in.Members[index], s.Object) {
			return keptUntil(s.Object, "the host has no origin, FederatedWorkload or credential in it; "+
				"to keep it for good, remove its annotation "+v1alpha1.AnnotationCreated, false)
		}
	}
	if p.Members[index].Result.Synced() {
		return v1alpha1.ReasonProgressing, what + ": " + whyStale(prune) + ", and due to be pruned now"
	}
	return "", "" // the member's own problems say why
}
