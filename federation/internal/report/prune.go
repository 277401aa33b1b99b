package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/text"
)

// containerKinds are those for which manifest.NeedsApproval is true.
const containerKinds = "CustomResourceDefinition, Namespace or PersistentVolume"

func (b builder) pruneWait(s *SourceView, prune v1alpha1.Prune) Wait {
	w := Wait{
		Kind:     WaitingPrune,
		Reason:   brakeReason(prune.State),
		Members:  prune.Clusters,
		Objects:  manifest.ShortNames(prune.Objects),
		Due:      b.endOfDelay(prune.Since),
		Hold:     prune.Hold,
		Approved: s.Source.Approves(prune.Hold),
		CausedBy: b.causesOfPrune(s, prune),
	}
	w.Loses = strings.Join(w.Objects, ", ")
	why := "no longer listed"
	if prune.Cause == v1alpha1.PruneCauseUnexplained {
		why = fmt.Sprintf("not listed, and no recorded change explains why (%d in all)", len(prune.Objects))
	} else if len(w.Members) > 0 {
		why = "still listed, but no longer meant for " + text.List(w.Members)
	}

	var when string
	switch {
	case w.Reason == HeldByBrake && prune.Cause == v1alpha1.PruneCauseUnexplained:
		w.Reason = HeldAsUnexplained
		when = "needs approval"
	case w.Reason == HeldByBrake && removal.NeedsApproval(prune.Objects):
		w.Reason = HeldForContents
		when = "needs approval, since all that a " + containerKinds + " holds goes with it"
	case w.Reason == HeldByBrake:
		when = "needs approval, since the source was emptied or too many objects waited at once"
	case w.Reason == HeldForClaims:
		w.Loses += ", WITH THE PersistentVolumeClaims THAT THEY OWN"
		if slices.ContainsFunc(prune.Objects, func(id string) bool { return manifest.ParseID(id).GroupKind == manifest.Namespace }) {
			w.Loses += " OR CONTAIN"
		}
		when = "needs approval, since a PersistentVolumeClaim would be deleted too"
	case w.Reason == ForDelay:
		when = describeDelay(w.Due)
	case prune.Forced:
		when = "is due now"
	default:
		w.Reason = ForRollout
		when = "waits in each member until the added and changed objects have rolled out, and no other source lists them"
	}
	if w.Approved {
		when = "has been approved"
	}
	obstacle := b.pauseOf(s)
	if s.specInvalid && prune.Cause != v1alpha1.PruneCauseRevoked {
		obstacle = cmp.Or(obstacle, s.reasonAsObstacle())
	}
	if len(w.Members) == 1 {
		obstacle = cmp.Or(obstacle, memberObstacle(b.fleet.Member(w.Members[0])))
	}
	w.Message = fmt.Sprintf("%s: %s; the deletion %s", text.List(w.Objects), why, withObstacle(when, obstacle))
	w.Loses += ": " + why
	if containers := describeContainers(prune.Objects); containers != "" {
		w.Loses += "; this deletes " + containers
	}
	if w.Reason == ForRollout {
		w.Loses += "; WHAT REPLACES THEM MAY NOT WORK YET, so whatever they serve can go down"
	}
	w.Caveats = caveatsFor(obstacle)
	if w.Reason == HeldByBrake && s.Ref.IsNamespace() {
		w.Caveats = append(w.Caveats, "if the change also dropped labels of the namespace, those are removed too")
	}
	return w
}

// causesOfPrune returns the profiles whose change a prune has recorded. If there are none, it returns those of the prune's
// members that may have lost the objects for their labels or their region.
func (b builder) causesOfPrune(s *SourceView, prune v1alpha1.Prune) (causes []string) {
	for _, profile := range prune.Profiles {
		causes = append(causes, profileShortName(profile))
	}
	if len(causes) > 0 || len(prune.Clusters) == 0 {
		return causes
	}
	byName := slices.DeleteFunc(slices.Clone(s.Source.Overrides), func(o v1alpha1.Override) bool {
		return o.Placement != nil && (o.Placement.ClusterSelector != nil || o.Placement.Regions != nil)
	})
	for _, name := range prune.Clusters {
		m := b.fleet.Member(name)
		isLostByCluster := func(id string) bool { return !render.IsOmitted(byName, manifest.ParseID(id), m.Model) }
		if m != nil && slices.ContainsFunc(prune.Objects, isLostByCluster) {
			causes = append(causes, memberShortName(name))
		}
	}
	return causes
}

// HowToCancel says how to keep the objects of a prune that is limited to some members. It is empty for any other wait.
func (w Wait) HowToCancel() string {
	switch {
	case len(w.Members) == 0 || w.Reason == ForMember:
		return ""
	case len(w.CausedBy) == 0:
		return "undo the change that left the objects out, such as an override with omit"
	case slices.Contains(w.MemberNames(), w.CausedBy[0]):
		return "undo the change of the labels or the region of " + text.List(w.CausedBy) +
			", or of an override with omit or a profile's placement"
	}
	return "undo the change of " + text.List(w.CausedBy)
}

// describeContainers says what goes with those of some objects that are deleted only on approval. It is empty if there are
// none. It never shortens the list.
func describeContainers(ids []string) string {
	var parts []string
	for _, id := range sets.List(sets.New(ids...)) {
		switch object := manifest.ParseID(id); {
		case object.GroupKind == manifest.CRD:
			parts = append(parts, object.String()+" WITH ALL OBJECTS OF ITS KIND")
		case object.GroupKind == manifest.Namespace:
			parts = append(parts, object.String()+" WITH ALL THAT IS IN IT")
		case manifest.NeedsApproval(object.GroupKind):
			parts = append(parts, object.String()+" AND PERHAPS ITS DATA")
		}
	}
	return strings.Join(parts, ", ")
}
