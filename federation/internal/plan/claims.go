package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

const (
	// leftClaimLifetime is how long the status lists a claim. Atoll doesn't watch it, so it can't tell when it is deleted.
	leftClaimLifetime = 7 * 24 * time.Hour
	// maxLeftClaims is the schema's limit.
	maxLeftClaims  = 250
	claimsPerEvent = 10
)

// collectLeftClaims notes the claims that a member reports as left behind. A new order makes the lane forget them.
func (p *Plan) collectLeftClaims(index int, lane Lane) {
	_, result := lane.Get(p.source.Ref)
	for _, claim := range result.LeftClaims {
		p.reportedClaims = append(p.reportedClaims, v1alpha1.LeftClaim{
			Cluster:   p.in.Members[index].Name,
			WorkClaim: claim,
			Since:     metav1.NewTime(p.in.Now.Truncate(time.Second)),
		})
	}
}

// recordLeftClaims updates the claims in the plan's inventory, and returns the events for those that are new.
func (p *Plan) recordLeftClaims() []Event {
	stored := p.source.Inventory.LeftClaims
	// A lane forgets a completed prune or removal at once, so its claims are kept in memory until a status has them.
	reported := slices.Concat(p.State.unstoredClaims, p.reportedClaims)
	claims := slices.DeleteFunc(mergeLeftClaims(stored, reported, p.in.Now), p.isInUseAgain)
	p.inventory.LeftClaims = claims
	p.State.unstoredClaims = nil
	for _, claim := range claims {
		expiry := claim.Since.Add(leftClaimLifetime)
		if expiry.After(p.in.Now) {
			p.requeueAt(expiry)
		}
		if indexOfClaim(stored, claim) < 0 {
			p.State.unstoredClaims = append(p.State.unstoredClaims, claim)
		}
	}
	if len(p.State.unstoredClaims) > 0 && p.isDeleting() {
		// Events are recorded only with a status, and a source that is gone gets none.
		p.Finalizer = p.Finalizer || slices.Contains(p.source.Finalizers, v1alpha1.FinalizerCleanup)
	}
	return leftClaimEvents(p.State.unstoredClaims)
}

// mergeLeftClaims returns the claims to list, sorted. If they don't fit, the oldest that no member reports are left out. A
// listed claim that is still reported always stays, or it would be new again in the next plan.
func mergeLeftClaims(stored, reported []v1alpha1.LeftClaim, now time.Time) []v1alpha1.LeftClaim {
	var current, earlier []v1alpha1.LeftClaim
	for _, claim := range stored {
		if indexOfClaim(reported, claim) >= 0 {
			current = append(current, claim)
		} else if now.Before(claim.Since.Add(leftClaimLifetime)) {
			earlier = append(earlier, claim)
		}
	}
	for _, claim := range reported {
		if len(current) < maxLeftClaims && indexOfClaim(current, claim) < 0 {
			current = append(current, claim)
		}
	}
	slices.SortStableFunc(earlier, func(x, y v1alpha1.LeftClaim) int { return y.Since.Compare(x.Since.Time) })
	claims := slices.Concat(current, earlier)
	claims = claims[:min(len(claims), maxLeftClaims)]
	slices.SortFunc(claims, compareClaims)
	return claims
}

func compareClaims(x, y v1alpha1.LeftClaim) int {
	return cmp.Or(strings.Compare(x.Cluster, y.Cluster), strings.Compare(x.Name, y.Name))
}

func indexOfClaim(claims []v1alpha1.LeftClaim, claim v1alpha1.LeftClaim) int {
	return slices.IndexFunc(claims, func(other v1alpha1.LeftClaim) bool { return compareClaims(claim, other) == 0 })
}

// isInUseAgain reports whether the claim's member gets the manifest that the claim came from.
func (p *Plan) isInUseAgain(claim v1alpha1.LeftClaim) bool {
	index, found := model.FindMember(p.in.Members, claim.Cluster)
	return found && p.Members[index].delivers() && p.Members[index].Order.Bundle.Includes(manifest.ParseID(claim.From))
}

func leftClaimEvents(claims []v1alpha1.LeftClaim) (events []Event) {
	byMember := map[string][]string{}
	for _, claim := range claims {
		byMember[claim.Cluster] = append(byMember[claim.Cluster], claim.Name)
	}
	for _, member := range slices.Sorted(maps.Keys(byMember)) {
		for names := range slices.Chunk(byMember[member], claimsPerEvent) {
			message := fmt.Sprintf("left PersistentVolumeClaims in member %s: %s; delete them there once their data is "+
				"no longer needed", member, strings.Join(names, ", "))
			events = append(events, Event{Type: corev1.EventTypeWarning, Reason: "ClaimsLeft", Message: message, Important: true})
		}
	}
	return events
}
