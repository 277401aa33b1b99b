package apply

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Kubernetes deletes a PersistentVolumeClaim together with its namespace or its owner. So a Namespace that contains a
// claim, and an object that owns one, are deleted only on approval. A StatefulSet gives up its claims instead: see
// statefulset.go.

const claimsUnlisted = "its PersistentVolumeClaims can't be listed"

var (
	claimResource = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	// ordinalSuffix ends the names of a StatefulSet's pods and claims.
	ordinalSuffix = regexp.MustCompile(`-[0-9]+$`)
)

// checkClaims returns an error if deleting an object would, or might, delete a claim without approval. It makes no
// request for a kind that has no pods.
func (a *attempt) checkClaims(ctx context.Context, target remote, live *observed) error {
	ref := target.ref()
	if a.Bundle.IsRemoval() && a.Bundle.Source.IsAddon() && manifest.NeedsApproval(ref.GroupKind) && !a.Bundle.RemovesClaims {
		return held("an object of this kind is deleted only on approval") // for a prune, the host has waited for that
	}
	mayDeleteClaims := ref.GroupKind == manifest.Namespace || health.MayRunPods(ref.GroupKind)
	if !mayDeleteClaims || ref.GroupKind == manifest.StatefulSet || a.isApprovedWithClaims(ref) {
		return nil
	}
	namespace := target.name.Namespace
	if ref.GroupKind == manifest.Namespace {
		namespace = ref.Name
	}
	claims, err := a.listClaims(ctx, namespace)
	if err != nil {
		return a.claimsProblem(claimsUnlisted, err)
	}
	if ref.GroupKind == manifest.Namespace && len(claims) > 0 {
		return held("it holds the PersistentVolumeClaim %s", claims[0].Name)
	}

	// Only an operator puts further objects between its resource and a claim.
	search := ownerSearch{attempt: a, uid: live.uid, isTransitive: !health.RunsPods(ref.GroupKind), seen: sets.New[string]()}
	for _, claim := range claims {
		if claim.DeletionTimestamp != nil {
			continue
		}
		owns, err := search.owns(ctx, claim)
		switch {
		case owns:
			return held("it owns the PersistentVolumeClaim %s, which would be deleted with it", claim.Name)
		case apierrors.IsForbidden(err):
			return held("it may own the PersistentVolumeClaim %s, whose owner Atoll has no permission to read", claim.Name)
		case err != nil:
			return a.claimsProblem("the owner of the PersistentVolumeClaim "+claim.Name+" can't be read", err)
		}
	}
	return nil
}

func (a *attempt) isApprovedWithClaims(ref manifest.Ref) bool {
	if ref == namespaceRef(a.Bundle.Namespace) {
		return a.Bundle.Removal == bundle.ScopeNamespaceAndPVCs
	}
	prune := a.Bundle.PruneOf(ref)
	return a.Bundle.RemovesClaims || prune != nil && prune.Claims
}

// listClaims reads all claims in a namespace, or in all, from the member, whoever created them.
func (a *attempt) listClaims(ctx context.Context, namespace string) ([]*metav1.PartialObjectMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	client := a.cache.Session.Client().Resource(claimResource).Namespace(namespace)
	return listAll(ctx, client, metav1.ListOptions{})
}

func (a *attempt) claimsProblem(cause string, err error) *problem {
	return &problem{reason: ReasonFor(err), message: "it is not deleted while " + cause + ": " + a.cache.describe(err)}
}

func held(format string, args ...any) *problem {
	return &problem{reason: v1alpha1.ReasonDeletionHeld, message: fmt.Sprintf(format, args...)}
}

func isHeld(err error) bool {
	p, isProblem := errors.AsType[*problem](err)
	return isProblem && p.reason == v1alpha1.ReasonDeletionHeld
}

// ownerSearch follows owner references upwards, in search of one object. It reads each owner at most once.
type ownerSearch struct {
	*attempt
	uid types.UID
	// isTransitive is false if only a claim's own references count.
	isTransitive bool
	seen         sets.Set[string]
}

// owns reports whether the object that is searched for owns a dependent. An ephemeral volume has no owner that counts.
func (s ownerSearch) owns(ctx context.Context, dependent *metav1.PartialObjectMetadata) (bool, error) {
	for _, owner := range dependent.OwnerReferences {
		ref := ownerRef(owner)
		isScaledDown := isScaledDownPod(owner, dependent.Name)
		switch {
		case ref.GroupKind == manifest.Pod && !isScaledDown && strings.HasPrefix(dependent.Name, ref.Name+"-"):
			continue
		case owner.UID == s.uid:
			return true, nil
		case !s.isTransitive:
			continue
		case isScaledDown:
			// The pod may be gone, but its name shows its owner.
			ref = manifest.Ref{GroupKind: manifest.StatefulSet, Name: ordinalSuffix.ReplaceAllString(ref.Name, "")}
		}
		ref.Namespace = dependent.Namespace
		if owns, err := s.ownsNamed(ctx, ref); owns || err != nil {
			return owns, err
		}
	}
	return false, nil
}

func (s ownerSearch) ownsNamed(ctx context.Context, ref manifest.Ref) (bool, error) {
	if s.seen.Has(ref.ID()) || manifest.IsClusterScoped(ref.GroupKind) {
		return false, nil
	}
	s.seen.Insert(ref.ID())
	resource, err := resolveAnyVersion(ctx, s.cache.Session, ref.GroupKind)
	var object *metav1.PartialObjectMetadata
	if err == nil && !resource.namespaced {
		return false, nil
	}
	if err == nil {
		object, err = s.remote(resource, ref).client().Get(ctx, ref.Name, metav1.GetOptions{})
	}
	switch {
	case isNotServed(err):
		return false, nil
	case err != nil:
		return false, err
	}
	return s.owns(ctx, object)
}

func ownerRef(owner metav1.OwnerReference) manifest.Ref {
	return manifest.Ref{GroupKind: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), Name: owner.Name}
}

// isScaledDownPod reports whether a claim's owner is a StatefulSet's pod, as under the policy whenScaled: Delete. Such a
// claim's name ends with the pod's name, whereas that of an ephemeral volume starts with it.
func isScaledDownPod(owner metav1.OwnerReference, claim string) bool {
	isPod := ownerRef(owner).GroupKind == manifest.Pod
	return isPod && ordinalSuffix.MatchString(owner.Name) && strings.HasSuffix(claim, "-"+owner.Name)
}
