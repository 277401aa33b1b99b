package apply

import (
	"context"
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// These limit the requests of one call of Diagnose.
const (
	maxDiagnosedObjects = 5
	podPageSize         = 200
	maxPodPages         = 5
)

// Diagnose finds out why the pods of a bundle's objects are not ready. It reads pods and events, and keeps neither. It makes
// no request for an object that is healthy. After a transient error, an object keeps its previous cause.
func (a *Applier) Diagnose(ctx context.Context, b *bundle.Bundle, previous Causes) Causes {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	hook, _ := a.cache.unfinishedHook(b, a.cache.releaseRecord(b.Owner))
	var unhealthy []*bundle.Object
	if hook != nil {
		unhealthy = append(unhealthy, hook)
	}
	for i := range b.Objects {
		desired := &b.Objects[i]
		live := a.cache.cached(b, desired)
		if health.RunsPods(desired.GroupKind) && live != nil && live.isOwnedBy(b.Owner) && live.summary.health.Message != "" {
			unhealthy = append(unhealthy, desired)
		}
	}

	causes := Causes{}
	for _, desired := range unhealthy[:min(len(unhealthy), maxDiagnosedObjects)] {
		live := a.cache.cached(b, desired)
		if live == nil {
			continue
		}
		cause, err := a.cache.findCause(ctx, b.NameOf(desired.Ref).Namespace, desired, live)
		if apierrors.IsForbidden(err) {
			cause = "Atoll may not read the pods and events that would say why" + a.cache.howToGrant()
		} else if err != nil {
			cause = previous[desired.String()]
		}
		causes[desired.String()] = cause
	}
	return causes
}

// findCause returns the cause of an object's newest pod that has one. If it lacks pods, the cause is in its events.
func (c *watchCache) findCause(ctx context.Context, namespace string, desired *bundle.Object, live *observed) (string, error) {
	runsToCompletion := desired.GroupKind == manifest.Job || desired.GroupKind == manifest.Pod
	options := podSelector(desired, live)
	options.Limit = podPageSize
	var running int32
	for range maxPodPages {
		var pods corev1.PodList
		if err := c.listIn(ctx, namespace, "pods", options, &pods); err != nil {
			return "", err
		}
		slices.SortStableFunc(pods.Items, func(x, y corev1.Pod) int { return y.CreationTimestamp.Compare(x.CreationTimestamp.Time) })
		for i := range pods.Items {
			pod := &pods.Items[i]
			// The pod of a Deployment that a node has evicted stays around, long after it was replaced.
			if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed && !runsToCompletion {
				continue
			}
			running++
			cause, isStuck := health.PodCause(pod, c.Clock.Now())
			if isStuck {
				return c.causeInEvents(ctx, namespace, pod.UID, "type", corev1.EventTypeWarning)
			}
			if cause != "" {
				return cause, nil
			}
		}
		options.Continue = pods.Continue
		if options.Continue == "" {
			break
		}
	}
	// A Deployment has such a cause in its conditions.
	if running >= live.summary.health.Replicas || desired.Kind == "Deployment" {
		return "", nil
	}
	return c.causeInEvents(ctx, namespace, live.uid, "reason", "FailedCreate")
}

// podSelector selects the pods of an object.
func podSelector(desired *bundle.Object, live *observed) metav1.ListOptions {
	if desired.GroupKind == manifest.Pod {
		return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, desired.Name).String()}
	}
	written, found, _ := unstructured.NestedMap(desired.Content, fieldSpec, "selector")
	if !found && live != nil {
		return metav1.ListOptions{LabelSelector: batchv1.ControllerUidLabel + "=" + string(live.uid)} // only a Job needs none
	}
	var selector metav1.LabelSelector
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(written, &selector) // the parser has checked the types
	return metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&selector)}
}

// causeInEvents returns the cause in the latest event about an object that has a value in a field.
func (c *watchCache) causeInEvents(ctx context.Context, namespace string, uid types.UID, field, value string) (string, error) {
	selector := fields.Set{"involvedObject.uid": string(uid), field: value}
	var events corev1.EventList
	err := c.listIn(ctx, namespace, "events", metav1.ListOptions{FieldSelector: selector.String()}, &events)
	return health.EventCause(events.Items), err
}

// listIn lists objects of the core group in full.
func (c *watchCache) listIn(ctx context.Context, namespace, resource string, options metav1.ListOptions, list any) error {
	body, err := responseBody(c.Session.REST().Get().
		AbsPath(apiPath(corev1.SchemeGroupVersion), "namespaces", namespace, resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		Do(ctx))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, list)
}
