package removal

import (
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// policiesBySeverity lists the policies from the one that deletes the least to the one that deletes the most.
var policiesBySeverity = []v1alpha1.DeletionPolicy{
	v1alpha1.DeletionPolicyRetain,
	v1alpha1.DeletionPolicyDeleteContents,
	v1alpha1.DeletionPolicyDelete,
}

// severity returns a policy's index in policiesBySeverity. An empty or unknown policy counts as Retain.
func severity(policy v1alpha1.DeletionPolicy) int {
	return max(0, slices.Index(policiesBySeverity, policy))
}

// normalize replaces an empty or unknown policy with Retain.
func normalize(policy v1alpha1.DeletionPolicy) v1alpha1.DeletionPolicy {
	return policiesBySeverity[severity(policy)]
}

// DeletesMore reports whether a policy deletes more than another.
func DeletesMore(policy, than v1alpha1.DeletionPolicy) bool {
	return severity(policy) > severity(than)
}

func (in Inputs) isDeleting() bool {
	return in.Source.DeletionTimestamp != nil
}

// deletionPolicy returns the policy that applies when the source is deleted.
func (in Inputs) deletionPolicy() v1alpha1.DeletionPolicy {
	// Removing the finalizer from a source that is being deleted cancels the cleanup.
	cancelled := in.isDeleting() && !slices.Contains(in.Source.Finalizers, v1alpha1.FinalizerCleanup)
	if cancelled || in.Source.CascadeDeleted {
		return v1alpha1.DeletionPolicyRetain
	}
	return normalize(in.Source.DeletionPolicy)
}

// policyFor returns the policy for a cause. For noCause, it returns the one that a deselection would have. While the
// source is being deleted, a member that it no longer selects gets the less destructive of its two policies.
func (in Inputs) policyFor(cause v1alpha1.RemovalCause) v1alpha1.DeletionPolicy {
	onDeletion := in.deletionPolicy()
	onDeselection := normalize(in.Source.DeselectPolicy)
	if cause == v1alpha1.RemovalCauseSourceDeleted || in.isDeleting() && DeletesMore(onDeselection, onDeletion) {
		return onDeletion
	}
	return onDeselection
}

// MayRemove reports whether the source's policies allow any removal now. If not, only Source needs to be set.
func (in Inputs) MayRemove() bool {
	if in.isDeleting() {
		return in.deletionPolicy() != v1alpha1.DeletionPolicyRetain
	}
	return in.policyFor(v1alpha1.RemovalCauseDeselected) != v1alpha1.DeletionPolicyRetain
}
