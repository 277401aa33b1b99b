package render

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Revocation is a change that only removes Roles, RoleBindings, rules or subjects. It is not staged, but made to every
// revision in use.
type Revocation struct {
	from, to revocable
	// droppedProfiles are the profiles that the change takes off the list, and that do nothing but grant access.
	droppedProfiles []string
	profile         func(name string) *Profile
}

// revocable holds the fields of a spec that a Revocation can change.
type revocable struct {
	Profiles  []string               `json:"profiles,omitempty"`
	Manifests []runtime.RawExtension `json:"manifests,omitempty"`
	Overrides []v1alpha1.Override    `json:"overrides,omitempty"`
}

// FindRevocation returns the change between the content of two revisions, and whether it is a Revocation. profile returns nil
// for a profile that doesn't exist.
func FindRevocation(from, to *Revision, profile func(name string) *Profile) (Revocation, bool) {
	r := Revocation{profile: profile}
	if from.decode(&r.from) != nil || to.decode(&r.to) != nil {
		return r, false
	}
	for _, name := range r.from.Profiles {
		if !slices.Contains(r.to.Profiles, name) && profile(name).onlyGrantsAccess() {
			r.droppedProfiles = append(r.droppedProfiles, name)
		}
	}
	// Apply only ever takes access away. So if it arrives at the new revision, the change does nothing else.
	return r, r.Apply(from).Name == to.Name
}

func (p *Profile) onlyGrantsAccess() bool {
	if p == nil {
		return false
	}
	fields := p.revision().fields()
	delete(fields, "manifests")
	delete(fields, "selfService")
	delete(fields, "variables")
	delete(fields, "placement")
	isOther := func(ref manifest.Ref) bool { return !manifest.GrantsAccess(ref.GroupKind) }
	return len(fields) == 0 && len(p.manifests) > 0 && !slices.ContainsFunc(refsOf(p.manifests), isOther)
}

// Apply returns a revision without the access that the Revocation removes.
func (r Revocation) Apply(revision *Revision) *Revision {
	var spec revocable
	if revision.decode(&spec) != nil {
		return revision
	}
	readRefs := refReaderFor(model.SourceRef(revision.Owner))
	fromRefs, toRefs := readRefs(r.from.Manifests), readRefs(r.to.Manifests)
	var kept []runtime.RawExtension
	for i, ref := range readRefs(spec.Manifests) {
		from, to := slices.Index(fromRefs, ref), slices.Index(toRefs, ref)
		switch {
		case from < 0 || !manifest.GrantsAccess(ref.GroupKind):
			kept = append(kept, spec.Manifests[i])
		case to >= 0:
			kept = append(kept, narrow(ref, spec.Manifests[i], r.from.Manifests[from], r.to.Manifests[to]))
		default:
			spec.Overrides = slices.DeleteFunc(spec.Overrides, func(o v1alpha1.Override) bool {
				return o.Target != nil && isTarget(o.Target, ref)
			})
		}
	}
	spec.Manifests = kept
	spec.Profiles = slices.DeleteFunc(spec.Profiles, func(name string) bool { return slices.Contains(r.droppedProfiles, name) })
	for i := range spec.Overrides {
		if !countsItems(spec.Overrides, accessTarget(spec.Overrides[i])) {
			r.narrowOverride(&spec.Overrides[i])
		}
	}
	r.addOmissions(&spec, model.SourceRef(revision.Owner))

	fields := revision.fields()
	delete(fields, "profiles")
	delete(fields, "manifests")
	delete(fields, "overrides")
	encoded, _ := json.Marshal(spec) // it was decoded from JSON
	_ = json.Unmarshal(encoded, &fields)
	revoked := encodeRevision(revision.Owner, fields)
	if revoked.Name == revision.Name {
		return revision
	}
	return revoked
}

// accessTarget returns the Role or the RoleBinding that an override changes, or else the zero Ref.
func accessTarget(o v1alpha1.Override) manifest.Ref {
	target := targetRef(o.Target)
	if target.Group == "" {
		target.Group = rbacv1.GroupName
	}
	if !manifest.GrantsAccess(target.GroupKind) {
		return manifest.Ref{}
	}
	return target
}

// itemPointer matches a JSON pointer to or into one of the rules or subjects.
var itemPointer = regexp.MustCompile(`^/(rules|subjects)/[0-9]`)

// countsItems reports whether an override finds a rule or a subject of a target by its index. In a shorter list, it would
// fail, or change another item.
func countsItems(overrides []v1alpha1.Override, target manifest.Ref) bool {
	return slices.ContainsFunc(overrides, func(o v1alpha1.Override) bool {
		other := accessTarget(o)
		pointers := slices.AppendSeq(slices.Clone(o.Remove), maps.Keys(o.Set))
		return other.GroupKind == target.GroupKind && other.Name == target.Name &&
			slices.ContainsFunc(pointers, itemPointer.MatchString)
	})
}

func patchOf(o v1alpha1.Override) *runtime.RawExtension {
	return o.Patch
}

// setAsPatch returns the rules and the subjects that an override sets as a whole, in the form of a patch.
func setAsPatch(o v1alpha1.Override) *runtime.RawExtension {
	fields := map[string]runtime.RawExtension{}
	for _, name := range []string{"rules", "subjects"} {
		value, found := o.Set["/"+name]
		if found {
			fields[name] = value
		}
	}
	raw, _ := json.Marshal(fields) // they were decoded from JSON
	return &runtime.RawExtension{Raw: raw}
}

// narrowOverride narrows a patch or a set that replaces the rules or the subjects, both before and after the change.
func (r Revocation) narrowOverride(o *v1alpha1.Override) {
	target := accessTarget(*o)
	if target.Name == "" {
		return
	}
	for _, read := range []func(v1alpha1.Override) *runtime.RawExtension{patchOf, setAsPatch} {
		isCounterpart := func(other v1alpha1.Override) bool {
			return reflect.DeepEqual(other.Target, o.Target) && reflect.DeepEqual(other.Placement, o.Placement) && setsAccess(read(other))
		}
		i, j := slices.IndexFunc(r.from.Overrides, isCounterpart), slices.IndexFunc(r.to.Overrides, isCounterpart)
		if i < 0 || j < 0 {
			continue
		}
		from, to := *read(r.from.Overrides[i]), *read(r.to.Overrides[j])
		if setsAccess(o.Patch) {
			o.Patch = new(narrow(target, *o.Patch, from, to))
		}
		if set := setAsPatch(*o); setsAccess(set) {
			var fields map[string]runtime.RawExtension
			_ = json.Unmarshal(narrow(target, *set, from, to).Raw, &fields) // narrow returns an object
			for name, value := range fields {
				o.Set["/"+name] = value
			}
		}
	}
}

// addOmissions adds the overrides with which the change omits a Role or a binding, if the spec has their target.
func (r Revocation) addOmissions(spec *revocable, owner model.SourceRef) {
	refs := refReaderFor(owner)(spec.Manifests)
	for _, name := range spec.Profiles {
		if profile := r.profile(name); profile != nil {
			refs = append(refs, refsOf(profile.manifests)...)
		}
	}
	var omissions []v1alpha1.Override
	for i, o := range r.to.Overrides {
		if !o.Omit || o.Target == nil || hasOverride(r.from.Overrides, o) || hasOverride(spec.Overrides, o) {
			continue
		}
		targets := slices.Compact(slices.DeleteFunc(slices.Clone(refs), func(ref manifest.Ref) bool { return !isTarget(o.Target, ref) }))
		if len(targets) != 1 || !manifest.GrantsAccess(targets[0].GroupKind) {
			continue
		}
		if owner.IsWorkload() && targets[0].GroupKind == manifest.Role && slices.ContainsFunc(spec.Overrides, changesRoleRef) {
			continue // which bindings need the Role depends on the member
		}
		spec.Overrides = slices.Insert(spec.Overrides, min(i, len(spec.Overrides)), o)
		omissions = append(omissions, o)
	}
	if owner.IsWorkload() {
		for _, o := range omissions {
			omitBindings(spec, o)
		}
	}
}

// omitBindings omits the bindings of an omitted Role too, because a workload may bind only the Roles that it has.
func omitBindings(spec *revocable, omission v1alpha1.Override) {
	role := accessTarget(omission)
	for i, ref := range refsOf(spec.Manifests) {
		if role.GroupKind != manifest.Role || ref.GroupKind != manifest.RoleBinding {
			continue
		}
		var binding rbacv1.RoleBinding
		_ = json.Unmarshal(spec.Manifests[i].Raw, &binding) // the revision is valid
		isOmitted := slices.ContainsFunc(spec.Overrides, func(o v1alpha1.Override) bool {
			return o.Omit && isTarget(o.Target, ref) && (o.Placement == nil || reflect.DeepEqual(o.Placement, omission.Placement))
		})
		if binding.RoleRef.Name == role.Name && !isOmitted {
			target := &v1alpha1.OverrideTarget{Kind: ref.GroupKind.String(), Name: ref.Name}
			spec.Overrides = append(spec.Overrides, v1alpha1.Override{Target: target, Placement: omission.Placement, Omit: true})
		}
	}
}

func changesRoleRef(o v1alpha1.Override) bool {
	encoded, _ := json.Marshal(o) // it was decoded from JSON
	return bytes.Contains(encoded, []byte("roleRef"))
}

func hasOverride(overrides []v1alpha1.Override, o v1alpha1.Override) bool {
	return slices.ContainsFunc(overrides, func(other v1alpha1.Override) bool { return reflect.DeepEqual(other, o) })
}

// access is what a Role or a RoleBinding grants.
type access struct {
	Rules    []rbacv1.PolicyRule `json:"rules,omitzero"`
	Subjects []rbacv1.Subject    `json:"subjects,omitzero"`
}

func accessOf(object runtime.RawExtension) (a access) {
	_ = json.Unmarshal(object.Raw, &a) // what can't be read grants nothing
	return a
}

func setsAccess(patch *runtime.RawExtension) bool {
	return patch != nil && !reflect.ValueOf(accessOf(*patch)).IsZero()
}

// narrow returns one version of a Role or a RoleBinding, without the access that a change between two others has removed.
func narrow(ref manifest.Ref, object, from, to runtime.RawExtension) runtime.RawExtension {
	if bytes.Equal(from.Raw, to.Raw) || !grantsNoMore(ref, to.Raw, from.Raw) {
		return object
	}
	own, before, after := accessOf(object), accessOf(from), accessOf(to)
	if reflect.DeepEqual(own, before) {
		return withAccessOf(object, to)
	}
	remaining := access{Subjects: slices.DeleteFunc(own.Subjects, func(s rbacv1.Subject) bool {
		return slices.Contains(before.Subjects, s) && !slices.Contains(after.Subjects, s)
	})}
	if own.Rules != nil {
		remaining.Rules = []rbacv1.PolicyRule{} // an override without the field would let the manifest's rules apply
	}
	_, removed := rbacvalidation.Covers(after.Rules, before.Rules)
	for _, rule := range own.Rules {
		remaining.Rules = append(remaining.Rules, narrowRule(rule, removed, after.Rules)...)
	}
	encoded, _ := json.Marshal(remaining) // it was decoded from JSON
	return withAccessOf(object, runtime.RawExtension{Raw: encoded})
}

// narrowRule returns the parts of a rule that overlap none of the removed ones. RBAC can't subtract from a wildcard, so of
// a part that overlaps, only what the remaining rules grant stays.
func narrowRule(rule rbacv1.PolicyRule, removed, remaining []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	covers := func(owner []rbacv1.PolicyRule, part rbacv1.PolicyRule) bool {
		covered, _ := rbacvalidation.Covers(owner, []rbacv1.PolicyRule{part})
		return covered
	}
	var kept []rbacv1.PolicyRule
	isWhole := true
	for _, part := range rbacvalidation.BreakdownRule(rule) {
		isRemoved := slices.ContainsFunc(removed, func(other rbacv1.PolicyRule) bool { return overlap(part, other) })
		if !isRemoved || covers(remaining, part) {
			kept = append(kept, part)
			continue
		}
		isWhole = false
		for _, other := range remaining {
			kept = append(kept, slices.DeleteFunc(rbacvalidation.BreakdownRule(other), func(p rbacv1.PolicyRule) bool {
				return !covers([]rbacv1.PolicyRule{part}, p)
			})...)
		}
	}
	if isWhole {
		return []rbacv1.PolicyRule{rule}
	}
	return kept
}

// overlap reports whether some request may match both of two rules. Each has at most one value in each of its lists.
func overlap(a, b rbacv1.PolicyRule) bool {
	mayMatch := func(x, y []string) bool {
		return len(x) == 0 || len(y) == 0 || x[0] == y[0] || strings.Contains(x[0]+y[0], "*")
	}
	return mayMatch(a.Verbs, b.Verbs) && mayMatch(a.APIGroups, b.APIGroups) &&
		mayMatch(a.Resources, b.Resources) && mayMatch(a.ResourceNames, b.ResourceNames)
}
