package render

import (
	"encoding/json"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
	kjson "sigs.k8s.io/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Revoking access never waits, not even for an invalid spec to be fixed. So the Roles, RoleBindings, rules and subjects
// that an invalid spec has removed are also removed from the last valid revision. Nothing is ever granted that way.

// revokeInNamespace returns a last valid source and the revisions of its profiles, without the access that the latest
// source and profiles have removed. A profile that no longer exists revokes nothing.
func revokeInNamespace(
	valid v1alpha1.FederatedNamespace, profiles Revisions,
	latest *v1alpha1.FederatedNamespace, latestProfile func(name string) *Profile,
) (*v1alpha1.FederatedNamespace, Revisions) {
	// stillListed holds what the latest source and profiles list, including those that only the last valid source uses.
	stillListed := refsOf(latest.Spec.Manifests)
	for _, name := range sets.List(sets.New(latest.Spec.Profiles...).Insert(valid.Spec.Profiles...)) {
		if p := latestProfile(name); p != nil {
			stillListed = append(stillListed, refsOf(p.manifests)...)
		}
	}
	valid.Spec.Manifests = revokeAccess(refsOf, valid.Spec.Manifests, latest.Spec.Manifests, stillListed)
	remaining := slices.Clone(valid.Spec.Manifests)
	specs := make([]v1alpha1.NamespaceProfileSpec, len(profiles))
	for i, name := range valid.Spec.Profiles {
		if profiles[i].decode(&specs[i]) != nil {
			return &valid, profiles // rendering fails for this revision
		}
		if p := latestProfile(name); p != nil {
			specs[i].Manifests = revokeAccess(refsOf, specs[i].Manifests, p.manifests, stillListed)
		}
		remaining = append(remaining, specs[i].Manifests...)
	}

	valid.Spec.Overrides = withoutRevokedTargets(valid.Spec.Overrides, remaining)
	revoked := slices.Clone(profiles)
	for i, name := range valid.Spec.Profiles {
		specs[i].Overrides = withoutRevokedTargets(specs[i].Overrides, remaining)
		revision := encodeRevision(profiles[i].Owner, specs[i])
		if revision.Name != profiles[i].Name {
			revoked[i] = latestProfile(name).share(revision)
		}
	}
	return &valid, revoked
}

// share returns one Revision for all equal ones, so that the namespaces that use a profile go on sharing its objects
// after a revocation. p may be nil.
func (p *Profile) share(revision *Revision) *Revision {
	if p == nil {
		return revision
	}
	shared, _ := p.revoked.LoadOrStore(revision.Name, revision)
	return shared.(*Revision)
}

// revokeAccess returns the last valid manifests of a source or a profile, without the access that the latest ones have
// removed. An object that is among stillListed has only moved, or hides another of its name that may grant more.
func revokeAccess(readRefs refReader, last, latest []runtime.RawExtension, stillListed []manifest.Ref) []runtime.RawExtension {
	lastRefs, latestRefs := readRefs(last), readRefs(latest)
	var kept []runtime.RawExtension
	for i, ref := range lastRefs {
		j := slices.Index(latestRefs, ref)
		isListedOnce := j >= 0 && !slices.Contains(latestRefs[j+1:], ref)
		switch {
		case !manifest.GrantsAccess(ref.GroupKind):
			kept = append(kept, last[i])
		case isListedOnce && grantsNoMore(ref, latest[j].Raw, last[i].Raw):
			kept = append(kept, withAccessOf(last[i], latest[j]))
		case j >= 0, slices.Contains(stillListed, ref), mayBeMistyped(ref, lastRefs, latestRefs),
			i >= len(latest) && mayBeCutOff(last, latest):
			kept = append(kept, last[i])
		}
	}
	return kept
}

// mayBeMistyped reports whether the mistake that makes a spec invalid may be why it lacks an object: other objects are
// lost too, or a new manifest could be the same object with a typo.
func mayBeMistyped(lost manifest.Ref, last, latest []manifest.Ref) bool {
	grantsAccess := func(r manifest.Ref) bool { return manifest.GrantsAccess(r.GroupKind) }
	countOthers := func(refs []manifest.Ref) int { return len(slices.DeleteFunc(slices.Clone(refs), grantsAccess)) }
	return countOthers(latest) < countOthers(last) || slices.ContainsFunc(latest, func(r manifest.Ref) bool {
		return !slices.Contains(last, r) && (r.Name == lost.Name || r.Name == "" || r.GroupKind == lost.GroupKind)
	})
}

// mayBeCutOff reports whether the latest manifests, of which there are fewer, may end in the middle of a last valid one.
func mayBeCutOff(last, latest []runtime.RawExtension) bool {
	end := len(latest) - 1
	if end < 0 || len(latest[end].Raw) >= len(last[end].Raw) {
		return false
	}
	ref := refsOf(latest[end:])[0]
	if manifest.GrantsAccess(ref.GroupKind) && slices.Contains(refsOf(last), ref) {
		return !grantsNoMore(ref, latest[end].Raw, last[slices.Index(refsOf(last), ref)].Raw)
	}
	return !slices.Contains(refsOf(last[end+1:]), ref)
}

// grantsNoMore reports whether a Role or a RoleBinding is well-formed, and grants nothing that an earlier version didn't.
func grantsNoMore(ref manifest.Ref, latest, last []byte) bool {
	if ref.GroupKind == manifest.Role || ref.GroupKind == manifest.ClusterRole {
		var latestRole, lastRole rbacv1.ClusterRole
		if !decodeStrictly(latest, &latestRole) || !decodeStrictly(last, &lastRole) {
			return false
		}
		covered, _ := rbacvalidation.Covers(lastRole.Rules, latestRole.Rules)
		return covered && reflect.DeepEqual(latestRole.AggregationRule, lastRole.AggregationRule)
	}
	var latestBinding, lastBinding rbacv1.RoleBinding
	if !decodeStrictly(latest, &latestBinding) || !decodeStrictly(last, &lastBinding) {
		return false
	}
	isNew := func(s rbacv1.Subject) bool { return !slices.Contains(lastBinding.Subjects, s) }
	return latestBinding.RoleRef == lastBinding.RoleRef && !slices.ContainsFunc(latestBinding.Subjects, isNew)
}

func decodeStrictly(raw []byte, object any) bool {
	strictErrs, err := kjson.UnmarshalStrict(raw, object)
	return err == nil && len(strictErrs) == 0
}

// withAccessOf returns a manifest with the rules and the subjects of another. Both must be JSON objects.
func withAccessOf(base, other runtime.RawExtension) runtime.RawExtension {
	var fields, otherFields map[string]json.RawMessage
	_ = json.Unmarshal(base.Raw, &fields)
	_ = json.Unmarshal(other.Raw, &otherFields)
	for _, name := range []string{"rules", "subjects"} {
		delete(fields, name)
		value, found := otherFields[name]
		if found {
			fields[name] = value
		}
	}
	raw, _ := json.Marshal(fields)
	return runtime.RawExtension{Raw: raw}
}

// withoutRevokedTargets drops the overrides of the Roles and RoleBindings that are not among the manifests.
func withoutRevokedTargets(overrides []v1alpha1.Override, manifests []runtime.RawExtension) []v1alpha1.Override {
	if len(overrides) == 0 {
		return overrides
	}
	refs := addonRefsOf(manifests)
	return slices.DeleteFunc(slices.Clone(overrides), func(o v1alpha1.Override) bool {
		return isAccessKind(targetRef(o.Target).Kind) && !slices.ContainsFunc(refs, func(r manifest.Ref) bool { return isTarget(o.Target, r) })
	})
}

// isAccessKind takes a kind without its group, which the target of an override may leave out.
func isAccessKind(kind string) bool {
	return manifest.GrantsAccess(schema.GroupKind{Group: rbacv1.GroupName, Kind: kind})
}
