package removal

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// A source can stop giving an object to some members and still list it: an override omits it there, or its profile's placement
// doesn't select them. Such a prune names its members. So what was released for one member is never released for another that
// a mistake hits later.

// maxPruneMembers is the schema's limit. Further members get another prune.
const maxPruneMembers = 1000

// MemberObjects describes the listed objects that one member no longer gets.
type MemberObjects struct {
	Name string
	// Stale holds the sorted IDs of those that it is known to have.
	Stale []string
	// IsComplete is true if it is known to have no others.
	IsComplete bool
	// Desired is the bundle that it gets of the latest revision, or nil.
	Desired interface{ Includes(manifest.Ref) bool }
	// IsNew is true if the member is about to lose the Stale objects, and to get the Added ones. Otherwise it has only reported
	// them, and their cause is unknown.
	IsNew bool
	Added []string
}

func (m *MemberObjects) gets(id string) bool {
	return m.Desired != nil && m.Desired.Includes(manifest.ParseID(id))
}

func (m *MemberObjects) mayHave(id string) bool {
	return !m.gets(id) && (!m.IsComplete || slices.Contains(m.Stale, id))
}

// staysIn reports whether the member still needs a prune. If it gets some of the objects again, the others become Stale for a new
// prune, so that no later change finds their delay already over.
func (m *MemberObjects) staysIn(prune v1alpha1.Prune) bool {
	remaining := slices.DeleteFunc(slices.Clone(prune.Objects), func(id string) bool { return !m.mayHave(id) })
	if !slices.ContainsFunc(prune.Objects, m.gets) {
		return len(remaining) > 0
	}
	m.Stale = sets.List(sets.New(m.Stale...).Insert(remaining...))
	m.IsNew = m.IsNew && len(remaining) == 0
	return false
}

// AppliesTo reports whether a prune is for a member.
func AppliesTo(p v1alpha1.Prune, member string) bool {
	_, found := slices.BinarySearch(p.Clusters, member)
	return found || len(p.Clusters) == 0
}

// recordMembers takes the members that are done, or that get the objects again, out of the prunes. It then adds each member's
// further objects to a prune. It may modify the slice, but not the prunes in it.
func (in PruneInputs) recordMembers(prunes []v1alpha1.Prune) []v1alpha1.Prune {
	members := slices.Clone(in.Members)
	kept := prunes[:0]
	for _, prune := range prunes {
		isLimited := len(prune.Clusters) > 0
		prune.Clusters = slices.DeleteFunc(slices.Clone(prune.Clusters), func(name string) bool {
			i, found := slices.BinarySearchFunc(members, name, func(m MemberObjects, name string) int { return cmp.Compare(m.Name, name) })
			return !found || !members[i].staysIn(prune)
		})
		if !isLimited || len(prune.Clusters) > 0 {
			kept = append(kept, prune)
		}
	}

	stored := len(kept)
	for _, member := range members {
		objects := member.Stale
		for _, prune := range kept {
			if len(objects) > 0 && len(prune.Clusters) > 0 && AppliesTo(prune, member.Name) {
				objects = without(objects, prune.Objects)
			}
		}
		if len(objects) > 0 {
			kept = addMember(kept, stored, in.pruneFor(member, objects))
		}
	}
	return kept
}

// pruneFor returns the prune of some objects in one member. An edit has the same rules as one that drops them for all members.
// Any other cause may be a mistyped label, and always goes through the brake.
func (in PruneInputs) pruneFor(member MemberObjects, objects []string) v1alpha1.Prune {
	prune := newPrune(objects, member.Added, in.ChangedProfiles)
	if (!in.IsEdit || !member.IsNew) && HasPassedBrake(prune) {
		prune = v1alpha1.Prune{Cause: v1alpha1.PruneCauseDropped, State: v1alpha1.RemovalPending, Objects: objects, Added: member.Added}
	}
	prune.Clusters = []string{member.Name}
	return prune
}

// addMember adds the prune of one member. So that members don't multiply the count, it joins a prune of the same objects that is
// in the brake too. That restarts the delay, and voids an approval. Prunes from the index firstNew on are of this decision.
func addMember(prunes []v1alpha1.Prune, firstNew int, added v1alpha1.Prune) []v1alpha1.Prune {
	for i, prune := range prunes {
		isAlike := isBraked(prune) && isBraked(added) || i >= firstNew && prune.State == added.State && prune.Cause == added.Cause
		if !isAlike || len(prune.Clusters) == 0 || len(prune.Clusters) == maxPruneMembers || !slices.Equal(prune.Objects, added.Objects) {
			continue
		}
		prunes[i].Clusters = sets.List(sets.New(prune.Clusters...).Insert(added.Clusters...))
		prunes[i].Added = without(sets.List(sets.New(prune.Added...).Insert(added.Added...)), nil)
		prunes[i].Since = nil
		prunes[i].Hold = ""
		return prunes
	}
	if all := slices.Concat(prunes, []v1alpha1.Prune{added}); fitInStatus(all) {
		return all
	}
	return prunes // the member reports the objects, so they are recorded once there is room
}
