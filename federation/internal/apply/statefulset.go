package apply

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// retainClaims makes sure that deleting a StatefulSet deletes none of its claims, and returns their names. It first sets
// the retention policy to Retain. That takes the field from Atoll's apply, so if the delete is canceled, the policy in the
// manifest is restored like any other drift.
func (a *attempt) retainClaims(ctx context.Context, target remote, live *observed) (names []string, err error) {
	var set appsv1.StatefulSet
	if err := target.get(ctx, &set); err != nil {
		return nil, err
	}
	if !a.isDryRun {
		if err := retainPolicy(ctx, target, live, &set); err != nil {
			return nil, err
		}
	}

	claims, err := a.listClaims(ctx, set.Namespace)
	if err != nil {
		return nil, a.claimsProblem(claimsUnlisted, err)
	}
	for _, claim := range claims {
		owners := ownersInSet(&set, claim)
		if claim.DeletionTimestamp != nil || len(owners) == 0 && !isFromTemplate(&set, claim.Name) {
			continue
		}
		names = append(names, claimRef(a.Bundle.Owner, claim).Key())
		if a.isDryRun {
			continue
		}
		// A role without the permission to patch claims is enough once the StatefulSet controller has released them.
		err := a.releaseClaim(ctx, claim, set.Name, owners)
		if err != nil && (len(owners) > 0 || !apierrors.IsForbidden(err)) {
			return nil, a.claimsProblem("the PersistentVolumeClaim "+claim.Name+" can't be released from it", err)
		}
	}
	return names, nil
}

// retainPolicy returns nil once the StatefulSet controller can no longer add an owner reference to the set's claims.
func retainPolicy(ctx context.Context, target remote, live *observed, set *appsv1.StatefulSet) error {
	if len(set.Spec.VolumeClaimTemplates) == 0 {
		return nil
	}
	retain := appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
		WhenDeleted: appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
		WhenScaled:  appsv1.RetainPersistentVolumeClaimRetentionPolicyType,
	}
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	if policy != nil && *policy != retain {
		_, err := target.patch(ctx, types.StrategicMergePatchType, map[string]any{
			"metadata": map[string]any{"uid": live.uid, "resourceVersion": live.resourceVersion},
			"spec":     map[string]any{"persistentVolumeClaimRetentionPolicy": retain},
		})
		if err != nil {
			return err
		}
	} else if set.Generation == 1 || set.Status.ObservedGeneration >= set.Generation {
		return nil
	}
	return &problem{
		reason:  v1alpha1.ReasonProgressing,
		message: "it is not deleted until the StatefulSet controller has observed the claim retention policy Retain",
	}
}

// isFromTemplate reports whether a claim has a name that one of a StatefulSet's templates gives.
func isFromTemplate(set *appsv1.StatefulSet, claim string) bool {
	prefix := ordinalSuffix.ReplaceAllString(claim, "")
	return prefix != claim && slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(t corev1.PersistentVolumeClaim) bool {
		return prefix == t.Name+"-"+set.Name
	})
}

// ownersInSet returns those of a claim's owners that are the StatefulSet or one of its pods.
func ownersInSet(set *appsv1.StatefulSet, claim *metav1.PartialObjectMetadata) (owners []types.UID) {
	for _, owner := range claim.OwnerReferences {
		if owner.UID == set.UID || isFromTemplate(set, claim.Name) && isScaledDownPod(owner, claim.Name) {
			owners = append(owners, owner.UID)
		}
	}
	return owners
}

// releaseClaim removes owners from a claim, and records on it which StatefulSet leaves it behind.
//
// The StatefulSet controller can't be relied on to remove them. It skips the claims of a pod that is missing, and by default
// stops at the first pod that is not ready, which is the usual state in a failover.
func (a *attempt) releaseClaim(ctx context.Context, claim *metav1.PartialObjectMetadata, set string, owners []types.UID) error {
	leftBy := leftByPrefix(a.Bundle.Source) + set
	if len(owners) == 0 && claim.Annotations[v1alpha1.AnnotationLeftBy] == leftBy {
		return nil
	}
	metadata := map[string]any{"uid": claim.UID, "annotations": map[string]string{v1alpha1.AnnotationLeftBy: leftBy}}
	var removed []map[string]any
	for _, uid := range owners {
		removed = append(removed, map[string]any{"$patch": "delete", "uid": uid})
	}
	if removed != nil {
		metadata["ownerReferences"] = removed
	}
	_, err := a.remoteClaim(claim).patch(ctx, types.StrategicMergePatchType, map[string]any{"metadata": metadata})
	return err
}

func (a *attempt) remoteClaim(claim metav1.Object) remote {
	return a.remote(apiResource{GroupVersionResource: claimResource}, claimRef(a.Bundle.Owner, claim))
}
