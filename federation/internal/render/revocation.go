package render

import (
	"bytes"
	"encoding/json"
	"reflect"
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
	var r Revocation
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
		r.narrowOverride(&spec.Overrides[i])
	}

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

// narrowOverride narrows a patch that replaces the rules or the subjects, both before and after the change.
func (r Revocation) narrowOverride(o *v1alpha1.Override) {
	patchOf := func(overrides []v1alpha1.Override) *runtime.RawExtension {
		for _, other := range overrides {
			isSame := reflect.DeepEqual(other.Target, o.Target) && reflect.DeepEqual(other.Placement, o.Placement)
			if isSame && setsAccess(other.Patch) {
				return other.Patch
			}
		}
		return nil
	}
	target, from, to := accessTarget(*o), patchOf(r.from.Overrides), patchOf(r.to.Overrides)
	if target.Name != "" && setsAccess(o.Patch) && from != nil && to != nil {
		o.Patch = new(narrow(target, *o.Patch, *from, *to))
	}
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
