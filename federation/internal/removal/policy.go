package removal

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

func (s Inputs) deleting() bool {
	return s.Source.DeletionTimestamp != nil
}

func (s Inputs) deletionPolicy() v1alpha1.DeletionPolicy {
	// Whoever takes the finalizer off a source that is being deleted calls the cleanup off.
	if s.Source.CascadeDeleted || s.deleting() && !slices.Contains(s.Source.Finalizers, v1alpha1.FinalizerCleanup) {
		return v1alpha1.DeletionPolicyRetain
	}
	return milder(s.Source.DeletionPolicy, v1alpha1.DeletionPolicyDelete)
}

var bySeverity = []v1alpha1.DeletionPolicy{v1alpha1.DeletionPolicyRetain, v1alpha1.DeletionPolicyDeleteContents, v1alpha1.DeletionPolicyDelete}

// milder takes a policy that it doesn't know for Retain.
func milder(a, b v1alpha1.DeletionPolicy) v1alpha1.DeletionPolicy {
	return bySeverity[max(0, min(slices.Index(bySeverity, a), slices.Index(bySeverity, b)))]
}

// DeletesMore reports whether a policy removes more than another.
func DeletesMore(policy, than v1alpha1.DeletionPolicy) bool {
	return milder(policy, than) != milder(policy, policy)
}

// policyFor returns what a cause removes, or without one what a deselection would. While a source is being
// deleted, neither of its policies is exceeded in a member that it no longer selects.
func (s Inputs) policyFor(cause v1alpha1.RemovalCause) v1alpha1.DeletionPolicy {
	switch {
	case cause == v1alpha1.RemovalCauseSourceDeleted:
		return s.deletionPolicy()
	case s.deleting():
		return milder(s.Source.DeselectPolicy, s.deletionPolicy())
	}
	return milder(s.Source.DeselectPolicy, v1alpha1.DeletionPolicyDelete)
}

// MayRemove reports whether the source's policies allow any removal now. If not, Members and Rule don't
// matter.
func (s Inputs) MayRemove() bool {
	if s.deleting() {
		return s.deletionPolicy() != v1alpha1.DeletionPolicyRetain
	}
	return s.policyFor(v1alpha1.RemovalCauseDeselected) != v1alpha1.DeletionPolicyRetain
}
