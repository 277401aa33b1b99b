package importer

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

const (
	// exceptionRatio says that one namespace in so many is an exception. Exceptions get no profile of their own.
	exceptionRatio = 50
	// maxExceptionBytes is the size of the largest object that an exception may have as an override of a profile's.
	maxExceptionBytes = 16 << 10
	// maxSharedProfiles leaves room in a namespace's list of profiles for layers that must be split.
	maxSharedProfiles = maxProfiles - 4
)

// profile is what some namespaces share.
type profile struct {
	layer
	users []*draft
	// versions has, by object and member, the result of the profile's overrides. It is nil where the object is omitted.
	versions map[manifest.Ref]map[string]document
}

// candidate is a manifest, and the namespaces whose base it is.
type candidate struct {
	ref   manifest.Ref
	base  document
	users []*draft
}

// findProfiles puts the manifests that at least minUsers namespaces share into profiles, and adds those to the drafts.
// Manifests that the same namespaces share go into one profile. The profiles with the most users come first.
func findProfiles(drafts []*draft, minUsers int) (profiles []*profile) {
	for _, c := range candidates(drafts) {
		c.users = slices.DeleteFunc(c.users, func(d *draft) bool { return d.profileWith(c.ref) != nil })
		if len(c.users) < minUsers {
			continue
		}
		if i := slices.IndexFunc(profiles, c.fitsInto); i >= 0 {
			profiles[i].add(c)
			continue
		}
		c.users = slices.DeleteFunc(c.users, func(d *draft) bool { return len(d.profiles) == maxSharedProfiles })
		if len(c.users) >= minUsers {
			profiles = append(profiles, newProfile(c))
		}
	}
	for _, p := range profiles {
		p.takeMetadata()
	}
	return profiles
}

// candidates returns every base, those with the most users first.
func candidates(drafts []*draft) (all []candidate) {
	byRef := map[manifest.Ref][]*draft{}
	for _, d := range drafts {
		for ref := range d.bases {
			byRef[ref] = append(byRef[ref], d)
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(byRef), manifest.Ref.Compare) {
		keys, users := cli.GroupBy(byRef[ref], func(d *draft) string { return encode(d.bases[ref]) })
		for _, key := range keys {
			all = append(all, candidate{ref: ref, base: users[key][0].bases[ref], users: users[key]})
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return len(b.users) - len(a.users) })
	return all
}

// fitsInto reports whether a profile and the candidate have the same users, apart from a few exceptions. Those that use the
// profile then override or omit the object, and the others keep it as their own.
func (c candidate) fitsInto(p *profile) bool {
	allowed := len(p.users) / exceptionRatio
	if len(p.users)-len(c.users) > allowed {
		return false
	}
	profileUsers, users := sets.New(p.users...), sets.New(c.users...)
	for d := range profileUsers.Difference(users) {
		base := d.bases[c.ref]
		canOverride := base == nil || base["apiVersion"] == c.base["apiVersion"] && len(encode(base)) <= maxExceptionBytes
		if !canOverride || d.profileWith(c.ref) != nil {
			return false
		}
	}
	return profileUsers.SymmetricDifference(users).Len() <= allowed
}

func newProfile(c candidate) *profile {
	p := &profile{layer: newLayer(), users: c.users, versions: map[manifest.Ref]map[string]document{}}
	for _, d := range c.users {
		d.profiles = append(d.profiles, p)
	}
	p.add(c)
	return p
}

// usersByMember returns the profile's namespaces in each member that has any.
func (p *profile) usersByMember() map[string][]*draft {
	users := map[string][]*draft{}
	for _, d := range p.users {
		for member := range d.members {
			users[member] = append(users[member], d)
		}
	}
	return users
}

// add adds a manifest. It has an override for a member if most of the namespaces there, and at least two, have the same other
// version. It is omitted only if all of them lack it, because a namespace can't undo that.
func (p *profile) add(c candidate) {
	versions := map[string]document{}
	for member, users := range p.usersByMember() {
		var docs []document
		var encoded []string
		for _, d := range users {
			if doc := d.members[member][c.ref]; doc != nil {
				docs = append(docs, doc)
				encoded = append(encoded, encode(doc))
			}
		}
		versions[member] = c.base
		if len(docs) > 0 {
			common, count := mostCommon(encoded)
			if count >= 2 && 2*count > len(docs) {
				versions[member] = docs[slices.Index(encoded, common)]
			}
		} else if len(users) >= 2 {
			versions[member] = nil
		}
	}
	p.versions[c.ref] = versions
	p.addManifest(c.ref, c.base, versions)
}

// takeMetadata moves into the profile the labels and annotations that all its namespaces in a member have.
func (p *profile) takeMetadata() {
	shared := map[string]entries{}
	users := p.usersByMember()
	for member := range users {
		shared[member] = maps.Clone(users[member][0].metadata[member])
		maps.DeleteFunc(shared[member], func(e entry, value string) bool {
			lacksIt := func(d *draft) bool { return !d.metadata[member].has(e, value) }
			// A member may have only one of the namespaces, whose entries are not shared for that reason alone.
			isOtherUser := func(d *draft) bool { return d != users[member][0] && d.hasAnywhere(e, value) }
			return slices.ContainsFunc(users[member], lacksIt) || !slices.ContainsFunc(p.users, isOtherUser)
		})
	}
	for member := range users {
		for _, d := range users[member] {
			maps.DeleteFunc(d.metadata[member], shared[member].has)
		}
	}
	p.addMetadata(shared)
}

func (all entries) has(e entry, value string) bool {
	actual, found := all[e]
	return found && actual == value
}

func (d *draft) hasAnywhere(e entry, value string) bool {
	for _, all := range d.metadata {
		if all.has(e, value) {
			return true
		}
	}
	return false
}
