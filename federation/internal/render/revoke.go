package render

import (
	"encoding/json"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
	kjson "sigs.k8s.io/json"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Revoking access never waits, not even for an invalid spec to be fixed. So the Roles, RoleBindings, rules and subjects
// that an invalid spec has removed are also removed from the last valid revision. Nothing is ever granted that way.

// revokeAccess returns the last valid manifests without the access that the latest ones have removed.
func revokeAccess(last, latest []runtime.RawExtension) []runtime.RawExtension {
	lastRefs, latestRefs := refsOf(last), refsOf(latest)
	var kept []runtime.RawExtension
	for i, ref := range lastRefs {
		j := slices.Index(latestRefs, ref)
		switch {
		case !manifest.GrantsAccess(ref.GroupKind):
			kept = append(kept, last[i])
		case j >= 0 && grantsNoMore(ref, latest[j].Raw, last[i].Raw):
			kept = append(kept, withAccessOf(last[i], latest[j]))
		case j >= 0, mayBeLostByMistake(ref, lastRefs, latestRefs):
			kept = append(kept, last[i])
		}
	}
	return kept
}

// mayBeLostByMistake reports whether the mistake that makes a spec invalid may be why it lacks an object: other objects
// are lost too, or a new manifest could be the same object with a typo.
func mayBeLostByMistake(lost manifest.Ref, last, latest []manifest.Ref) bool {
	countOthers := func(refs []manifest.Ref) int {
		return len(slices.DeleteFunc(slices.Clone(refs), func(r manifest.Ref) bool { return manifest.GrantsAccess(r.GroupKind) }))
	}
	return countOthers(latest) < countOthers(last) || slices.ContainsFunc(latest, func(r manifest.Ref) bool {
		return !slices.Contains(last, r) && (r.Name == lost.Name || r.Name == "" || r.GroupKind == lost.GroupKind)
	})
}

// grantsNoMore reports whether a Role or a RoleBinding is well-formed, and grants nothing that an earlier version didn't.
func grantsNoMore(ref manifest.Ref, latest, last []byte) bool {
	if ref.GroupKind == manifest.Role {
		var latestRole, lastRole rbacv1.Role
		if !decodeStrictly(latest, &latestRole) || !decodeStrictly(last, &lastRole) {
			return false
		}
		covered, _ := rbacvalidation.Covers(lastRole.Rules, latestRole.Rules)
		return covered
	}
	var latestBinding, lastBinding rbacv1.RoleBinding
	if !decodeStrictly(latest, &latestBinding) || !decodeStrictly(last, &lastBinding) {
		return false
	}
	return !slices.ContainsFunc(latestBinding.Subjects, func(s rbacv1.Subject) bool {
		return !slices.Contains(lastBinding.Subjects, s)
	})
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
		if value, found := otherFields[name]; found {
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
	refs := refsOf(manifests)
	return slices.DeleteFunc(overrides, func(o v1alpha1.Override) bool {
		target := targetRef(o.Target)
		isTarget := func(r manifest.Ref) bool { return r.String() == target.String() }
		isAccess := target.Kind == manifest.Role.Kind || target.Kind == manifest.RoleBinding.Kind
		return isAccess && !slices.ContainsFunc(refs, isTarget)
	})
}
