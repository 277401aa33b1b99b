package apply

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// A StatefulSet's claim templates can't be changed. If they only request more storage, Atoll deletes the StatefulSet without
// its pods and PersistentVolumeClaims, and creates it again. The new one adopts them, and restarts no pod.

// orphanPollInterval is how often Atoll checks whether the garbage collector has removed a StatefulSet's orphan finalizer.
const orphanPollInterval = 100 * time.Millisecond

const fieldClaimTemplates = "volumeClaimTemplates"

// growClaimTemplates handles the rejection of an update of a StatefulSet.
func (a *attempt) growClaimTemplates(
	ctx context.Context, object liveObject, desired *bundle.Object, d decision, rejection error,
) (decision, error) {
	var set appsv1.StatefulSet
	err := object.get(ctx, &set)
	if err != nil {
		return d, err
	}
	current := desired.Object
	current.Content = runtime.DeepCopyJSON(desired.Enforced)
	sizes := useCurrentSizes(current.Content, &set)
	if len(sizes) == 0 && slices.Contains(invalidFields(rejection), fieldSpec+"."+fieldClaimTemplates) {
		d.problem = blocked(v1alpha1.ReasonApplyFailed, a.describe(rejection, false)+
			"; a claim template can only grow, so keep its current values, even when you roll back").problem
		return d, nil
	}
	if len(sizes) == 0 {
		return d, rejection
	}
	// All other changes are made in place first. That fails if one of them is immutable too.
	inPlace, _ := bundle.NewObject(current, current.Content, a.Bundle.Federation, []bundle.Holder{a.Bundle.Holder()})
	d, err = a.write(ctx, object.remote, &inPlace, object.live, d)
	if err != nil || d.problem != nil {
		return d, err
	}
	err = object.checkCreate(ctx, desired)
	if err != nil {
		return d, err
	}

	object.propagation = metav1.DeletePropagationOrphan
	if a.isDryRun {
		return a.recreate(ctx, object, desired, d)
	}
	// The claims come first, because nothing would show after a crash that they are still to be expanded.
	failures, err := a.expandClaims(ctx, &set, sizes)
	if err != nil {
		return d, err
	}
	live, err := a.recreateAroundPods(ctx, object, desired)
	if err != nil {
		return d, err
	}
	a.report.Acts = append(a.report.Acts, failures...)
	return a.write(ctx, object.remote, desired, live, d)
}

// useCurrentSizes gives the claim templates in a StatefulSet's content the sizes that they have now. It returns the sizes that
// it has replaced, by the names of the templates that have grown.
func useCurrentSizes(content map[string]any, set *appsv1.StatefulSet) map[string]resource.Quantity {
	value, _, _ := unstructured.NestedFieldNoCopy(content, fieldSpec, fieldClaimTemplates)
	templates, _ := value.([]any)
	grown := map[string]resource.Quantity{}
	for i, current := range set.Spec.VolumeClaimTemplates[:min(len(templates), len(set.Spec.VolumeClaimTemplates))] {
		template, _ := templates[i].(map[string]any)
		size, currentSize := sizeIn(template), current.Spec.Resources.Requests.Storage()
		if size.Cmp(*currentSize) > 0 {
			grown[current.Name] = size
			templates[i] = withSize(template, currentSize.String())
		}
	}
	return grown
}

// recreateAroundPods replaces a StatefulSet by one that has the desired claim templates, and is otherwise the same. So it
// keeps the replicas and the fields that others have set.
func (a *attempt) recreateAroundPods(ctx context.Context, object liveObject, desired *bundle.Object) (*observed, error) {
	anyVersion := *object.live
	anyVersion.resourceVersion = "" // Atoll has just changed it
	full, err := object.readFull(ctx, &anyVersion)
	if err != nil {
		return nil, err
	}
	err = a.discard(ctx, object.remote, Delete, observe(&full.PartialObjectMetadata))
	if err != nil {
		return nil, err
	}

	templates, _, _ := unstructured.NestedFieldNoCopy(desired.Content, fieldSpec, fieldClaimTemplates)
	spec, _ := full.content[fieldSpec].(map[string]any)
	spec[fieldClaimTemplates] = templates
	meta := metav1.ObjectMeta{Labels: full.Labels, Annotations: full.Annotations, OwnerReferences: full.OwnerReferences}
	var created *observed
	err = wait.PollUntilContextCancel(ctx, orphanPollInterval, false, func(ctx context.Context) (bool, error) {
		old, err := object.read(ctx)
		if old != nil || err != nil {
			return false, nil //nolint:nilerr // the read is repeated until the context ends
		}
		created, err = object.observeJSON(object.post(ctx, meta, map[string]any{fieldSpec: spec}, metav1.CreateOptions{}))
		return true, err
	})
	return created, err
}

// withReplicasOfPods returns a StatefulSet that is about to be created, with enough replicas for the pods that exist. They do
// if a replacement was interrupted. With fewer replicas, it would delete pods, and under whenScaled: Delete their claims.
func (a *attempt) withReplicasOfPods(ctx context.Context, desired *bundle.Object) (*bundle.Object, error) {
	_, hasTemplates, _ := unstructured.NestedFieldNoCopy(desired.Content, fieldSpec, fieldClaimTemplates)
	if desired.GroupKind != manifest.StatefulSet || !hasTemplates || !desired.HasUnmanagedReplicas() {
		return desired, nil
	}
	namespace := a.Bundle.NameOf(desired.Ref).Namespace
	client := a.cache.Session.Client().Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(namespace)
	pods, err := listAll(ctx, client, podSelector(desired, nil))
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	first, _, _ := unstructured.NestedInt64(desired.Content, fieldSpec, "ordinals", "start")
	var needed int64
	for _, pod := range pods {
		ordinal, err := strconv.ParseInt(strings.TrimPrefix(pod.Name, desired.Name+"-"), 10, 32)
		if err == nil && pod.DeletionTimestamp == nil && len(pod.OwnerReferences) == 0 {
			needed = max(needed, ordinal-first+1)
		}
	}
	replicas, _ := manifest.ReplicasOf(desired.Content).(int64)
	if needed <= replicas {
		return desired, nil
	}
	set := *desired
	set.Content = manifest.WithReplicas(desired.Content, needed)
	return &set, nil
}

// expandClaims gives a StatefulSet's claims the sizes of their templates. It returns an act for each that the member refuses.
func (a *attempt) expandClaims(
	ctx context.Context, set *appsv1.StatefulSet, sizes map[string]resource.Quantity,
) (failures []v1alpha1.WorkAct, err error) {
	claims, err := a.listClaims(ctx, set.Namespace)
	if err != nil {
		return nil, err
	}
	for _, claim := range claims {
		template, isOfSet := strings.CutSuffix(ordinalSuffix.ReplaceAllString(claim.Name, ""), "-"+set.Name)
		size, hasGrown := sizes[template]
		if !isOfSet || !hasGrown || !ordinalSuffix.MatchString(claim.Name) {
			continue
		}
		err := expandClaim(ctx, a.remoteClaim(claim), size)
		if err == nil {
			continue
		}
		if ReasonFor(err) != v1alpha1.ReasonApplyFailed {
			return nil, err
		}
		failures = append(failures, v1alpha1.WorkAct{
			Action: bundle.ActExpansionFailed,
			Object: claimRef(a.Bundle.Owner, claim).String(),
			Detail: a.describe(err, false),
		})
	}
	return failures, nil
}

func expandClaim(ctx context.Context, target remote, size resource.Quantity) error {
	var claim corev1.PersistentVolumeClaim
	err := target.get(ctx, &claim)
	if err != nil || claim.Spec.Resources.Requests.Storage().Cmp(size) >= 0 {
		return err
	}
	patch := map[string]any{"metadata": map[string]any{"uid": string(claim.UID), "resourceVersion": claim.ResourceVersion}}
	_, err = target.patch(ctx, types.MergePatchType, withSize(patch, size.String()))
	return err
}
