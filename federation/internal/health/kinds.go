package health

import (
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// Job is the only kind whose objects can finish.
var Job = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}

// CronJob is the kind that a move suspends.
var CronJob = schema.GroupKind{Group: batchv1.GroupName, Kind: "CronJob"}

// maxReason limits a reason that a message quotes.
const maxReason = 64

// rule computes the health of an object from its JSON.
type rule func(object []byte) Object

var (
	podRules = map[schema.GroupKind]rule{
		{Group: appsv1.GroupName, Kind: "Deployment"}:  typed(deployment),
		{Group: appsv1.GroupName, Kind: "StatefulSet"}: typed(statefulSet),
		{Group: appsv1.GroupName, Kind: "DaemonSet"}:   typed(daemonSet),
		{Group: appsv1.GroupName, Kind: "ReplicaSet"}:  typed(replicaSet),
		Job:           typed(job),
		{Kind: "Pod"}: typed(pod),
	}
	otherRules = map[schema.GroupKind]rule{
		{Kind: "Service"}:               typed(service),
		{Kind: "PersistentVolumeClaim"}: typed(persistentVolumeClaim),
		CronJob:                         typed(cronJob),
		manifest.CRD:                    typed(fromKstatus),
		manifest.APIService:             typed(apiService),
	}
	unreadable = Object{Message: "its status can't be read"}
)

// typed returns a rule that decodes the object as a T.
func typed[T any](evaluate func(*T) Object) rule {
	return func(raw []byte) Object {
		var object T
		if kjson.Unmarshal(raw, &object) != nil {
			return unreadable
		}
		return evaluate(&object)
	}
}

// ruleFor returns the rule for a kind. It returns nil for built-in kinds that are healthy as soon as they exist, such
// as ConfigMap and Ingress.
func ruleFor(kind schema.GroupKind) rule {
	switch {
	case RunsPods(kind):
		return podRules[kind]
	case IsCustom(kind):
		return typed(custom)
	}
	return otherRules[kind]
}

// IsCustom reports whether a kind is not one of Kubernetes' own.
func IsCustom(kind schema.GroupKind) bool {
	return !scheme.Scheme.IsGroupRegistered(kind.Group) && kind != manifest.CRD && kind != manifest.APIService
}

// RunsPods reports whether objects of a kind have pods that count toward a workload's replicas.
func RunsPods(kind schema.GroupKind) bool {
	return podRules[kind] != nil
}

// MayRunPods reports whether objects of a kind have pods, or are custom resources and so might.
func MayRunPods(kind schema.GroupKind) bool {
	return RunsPods(kind) || IsCustom(kind)
}

// NeedsStatus reports whether Of needs more than the metadata of a kind's objects.
func NeedsStatus(kind schema.GroupKind) bool {
	return ruleFor(kind) != nil
}

// Of returns the health of an object that is given as JSON.
func Of(kind schema.GroupKind, object []byte) Object {
	if evaluate := ruleFor(kind); evaluate != nil {
		return evaluate(object)
	}
	return Object{}
}

// Missing returns the health of a desired object that does not exist in the member.
func Missing(kind schema.GroupKind, content map[string]any) Object {
	return Object{Replicas: desiredReplicas(kind, content), Down: RunsPods(kind), Message: "it is missing"}
}

// Expired returns the health of a Job that has run, and that its ttlSecondsAfterFinished has deleted.
func Expired(content map[string]any, failed bool) Object {
	return finishedJob(desiredReplicas(Job, content), failed)
}

func desiredReplicas(kind schema.GroupKind, content map[string]any) int32 {
	if !RunsPods(kind) {
		return 0
	}
	raw, _ := json.Marshal(content) // it was decoded from JSON
	return Of(kind, raw).Replicas
}

// service is not rolled out until its load balancer has an address, because clients can't reach the instance before
// that. kstatus does not check this.
func service(s *corev1.Service) Object {
	if s.Spec.Type == corev1.ServiceTypeLoadBalancer && len(s.Status.LoadBalancer.Ingress) == 0 {
		return Object{Message: "its load balancer has no address yet"}
	}
	return Object{}
}

// persistentVolumeClaim treats a Pending PVC as healthy, because it may be waiting for its first consumer, such as a
// CronJob's next pod. If a pod is waiting for the PVC, the pod's owner is reported as not ready.
func persistentVolumeClaim(c *corev1.PersistentVolumeClaim) Object {
	if c.Status.Phase == corev1.ClaimLost {
		return Object{Message: "it has lost its volume"}
	}
	return Object{}
}

// cronJob is healthy as soon as it exists, whatever its Jobs do.
func cronJob(c *batchv1.CronJob) Object {
	return Object{RunningJobs: len(c.Status.Active) > 0}
}

// custom counts an object whose Ready condition is False as down. kstatus only says that it is in progress.
func custom(u *unstructured.Unstructured) Object {
	o := fromKstatus(u)
	o.Reported = hasReported(u)
	o.Down = hasCondition(u, "Ready", metav1.ConditionFalse)
	if o.Down && o.Message == "" {
		o.Message = "it is not ready"
	}
	return o
}

func apiService(u *unstructured.Unstructured) Object {
	if !hasCondition(u, "Available", metav1.ConditionTrue) {
		return Object{Message: "it is not available"}
	}
	return Object{}
}

func hasCondition(u *unstructured.Unstructured, conditionType string, status metav1.ConditionStatus) bool {
	conditions, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["type"] == conditionType && condition["status"] == string(status)
	})
}

// hasReported reports whether someone has written an object's status. The defaults of a schema have no field manager.
func hasReported(u *unstructured.Unstructured) bool {
	return slices.ContainsFunc(u.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "status" || entry.FieldsV1 != nil && ownsStatus(entry.FieldsV1)
	})
}

func ownsStatus(fields *metav1.FieldsV1) bool {
	var owned struct {
		Status map[string]json.RawMessage `json:"f:status"`
	}
	raw, err := fields.MarshalJSON()
	return err == nil && json.Unmarshal(raw, &owned) == nil && len(owned.Status) > 0
}

// fromKstatus reports a condition's reason but not its message, because messages often contain times and counters that
// change constantly.
func fromKstatus(u *unstructured.Unstructured) Object {
	result, err := status.Compute(u)
	if err != nil {
		return unreadable
	}
	var o Object
	switch result.Status {
	case status.CurrentStatus:
		return o
	case status.FailedStatus:
		o = Object{Failed: true, Message: "it has failed"}
	default:
		o = Object{Message: "it is not ready"}
	}
	if len(result.Conditions) > 0 && result.Conditions[0].Reason != "" {
		o.Message += " (" + text.Line(result.Conditions[0].Reason, maxReason) + ")"
	}
	return o
}
