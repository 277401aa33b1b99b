package plan

import (
	"hash/maphash"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/removal"
)

// memberObjects finds, for each member, the listed objects that it no longer gets. It leaves out the members that are known to
// have none. last is the last inventory.
func (p *Plan) memberObjects(listed []string, last v1alpha1.Inventory) (members []removal.MemberObjects) {
	hasLimitedPrunes := slices.ContainsFunc(last.Prunes, func(prune v1alpha1.Prune) bool { return len(prune.Clusters) > 0 })
	for index, m := range p.Members {
		member := p.in.Members[index]
		if m.Action == Drop && m.Removal == nil || member.Election == model.Standby {
			continue
		}
		objects := removal.MemberObjects{Name: member.Name}
		if m.delivers() && !m.isBehind {
			objects.Desired = m.Order.Bundle
		}
		if objects.Desired != nil && m.Removal == nil && !member.Election.FollowsOtherHost() {
			objects.IsComplete = p.findLostObjects(index, listed, &objects)
		}
		if len(objects.Stale) > 0 || hasLimitedPrunes && !objects.IsComplete {
			members = append(members, objects)
		}
	}
	return members
}

// findLostObjects sets the stale and the added objects of a member that gets a bundle. It returns true if the member is known to
// have no further listed objects that are stale.
func (p *Plan) findLostObjects(index int, listed []string, objects *removal.MemberObjects) (isComplete bool) {
	desired := p.Members[index].Order.Bundle
	current := p.earlierBundle(index)
	if current == nil || current.IsRemoval() {
		return false
	}
	if current.HasSameObjects(desired) {
		_, result := p.in.Lane(index).Get(p.source.Ref)
		for _, s := range result.Stale {
			if hasID(listed, s.Object) && !desired.Includes(manifest.ParseID(s.Object)) {
				objects.Stale = append(objects.Stale, s.Object)
			}
		}
		slices.Sort(objects.Stale) // an agent may report them in any order
		objects.Stale = slices.Compact(objects.Stale)
		return listsAllStale(current, result)
	}

	// Recording the prune together with the change also keeps the Namespace's labels while the brake holds.
	objects.Stale = slices.DeleteFunc(onlyIn(current, desired), func(id string) bool { return !hasID(listed, id) })
	if len(objects.Stale) > 0 {
		objects.IsNew = true
		objects.Added = onlyIn(desired, current)
	}
	return false
}

// shrinksMember implements removal.PruneInputs.ShrinksMember. It catches a rename whose new object is not for all the members that
// had the old one.
func (p *Plan) shrinksMember(dropped, added []string) bool {
	includedIn := func(b *bundle.Bundle, ids []string) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return b != nil && !b.Includes(manifest.ParseID(id)) })
	}
	for index, m := range p.Members {
		if m.delivers() && !m.isBehind && removal.Shrinks(includedIn(p.earlierBundle(index), dropped), includedIn(m.Order.Bundle, added)) {
			return true
		}
	}
	return false
}

// earlierBundle returns what a member got before this plan, or nil if that is not known.
func (p *Plan) earlierBundle(index int) *bundle.Bundle {
	if p.in.earlierBundle != nil {
		return p.in.earlierBundle(index)
	}
	current, _ := p.in.Lane(index).Get(p.source.Ref)
	return current
}

// onlyIn returns the sorted IDs of the objects that one bundle has, and another doesn't include.
func onlyIn(b, other *bundle.Bundle) (ids []string) {
	for o := range b.All() {
		if !other.Includes(o.Ref) {
			ids = append(ids, o.ID())
		}
	}
	slices.Sort(ids)
	return ids
}

var memberSeed = maphash.MakeSeed()

// hashMembers returns a hash of all that a placement can select members by. It is valid only within one process.
func hashMembers(members []model.Member) (sum uint64) {
	for i := range members {
		member := &members[i]
		sum += maphash.Comparable(memberSeed, [...]string{member.Name, member.Region})
		for key, value := range member.Labels {
			sum += maphash.Comparable(memberSeed, [...]string{member.Name, key, value})
		}
	}
	return sum
}
