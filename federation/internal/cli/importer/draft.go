package importer

import (
	"maps"
	"reflect"
	"slices"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// draft is a FederatedNamespace in the making. Profiles take objects and metadata from it, and the rest becomes its own.
type draft struct {
	name string
	// members has the objects as templates.
	members map[string]objects
	// bases has the version of each object that suits best as its manifest.
	bases objects
	// metadata has, by member, the labels and annotations that no profile sets.
	metadata map[string]entries
	profiles []*profile
}

// newDrafts returns the drafts, sorted by name.
func newDrafts(templates namespaces) []*draft {
	type version struct {
		ref             manifest.Ref
		member, encoded string
	}
	counts := map[version]int{}
	templates.each(func(_, member string, ref manifest.Ref, doc document) {
		counts[version{ref, member, encode(doc)}]++
	})

	var drafts []*draft
	for _, name := range sortedKeys(templates) {
		d := &draft{name: name, members: templates[name], bases: objects{}, metadata: map[string]entries{}}
		// Each member votes for its version, with a vote for every namespace in which it has that version. So the base is
		// what most members have, unless that is an exception from what the other namespaces have.
		votes, mostVotes := map[version]int{}, map[manifest.Ref]int{}
		for _, member := range sortedKeys(d.members) {
			for ref, doc := range d.members[member] {
				v := version{ref: ref, encoded: encode(doc)}
				votes[v] += counts[version{ref, member, v.encoded}]
				if votes[v] > mostVotes[ref] {
					mostVotes[ref] = votes[v]
					d.bases[ref] = doc
				}
			}
			d.metadata[member] = entriesOf(d.members[member][namespaceRef])
		}
		delete(d.bases, namespaceRef)
		drafts = append(drafts, d)
	}
	return drafts
}

// profileWith returns the draft's profile that has an object, or nil. No two of them have the same object.
func (d *draft) profileWith(ref manifest.Ref) *profile {
	i := slices.IndexFunc(d.profiles, func(p *profile) bool { return p.manifests[ref] != nil })
	if i < 0 {
		return nil
	}
	return d.profiles[i]
}

// ownLayer returns what the namespace needs in addition to its profiles.
func (d *draft) ownLayer() layer {
	own := newLayer()
	own.addMetadata(d.metadata)
	all := maps.Clone(d.bases)
	for _, p := range d.profiles {
		maps.Copy(all, p.manifests)
	}
	for _, ref := range sortedRefs(all) {
		versions := map[string]document{}
		for member, contents := range d.members {
			versions[member] = contents[ref]
		}
		if p := d.profileWith(ref); p != nil {
			own.addOverrides(ref, p.changesTo(ref, versions))
		} else {
			own.addManifest(ref, d.bases[ref], versions)
		}
	}
	return own
}

// changesTo returns the changes for the members in which a namespace has another version of an object than the profile.
func (p *profile) changesTo(ref manifest.Ref, versions map[string]document) map[string]change {
	changes := map[string]change{}
	for member, version := range versions {
		inProfile := p.versions[ref][member]
		if reflect.DeepEqual(inProfile, version) {
			continue
		}
		c := diff(inProfile, version)
		// Overrides are validated without their placements, so a pointer mustn't rely on what an earlier override has added.
		if len(c.Set)+len(c.Remove) > 0 && !reflect.DeepEqual(inProfile, p.manifests[ref]) {
			c = replaceFields(inProfile, version)
		}
		changes[member] = c
	}
	return changes
}

func sortedRefs(contents objects) []manifest.Ref {
	return slices.SortedFunc(maps.Keys(contents), manifest.Ref.Compare)
}
