package health

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/atoll-federation/atoll/util/text"
)

// Job is the one kind whose objects finish.
var Job = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}

// rule judges an object from its JSON.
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
		{Kind: "PersistentVolumeClaim"}: typed(claim),
	}
	unreadable = Object{Lack: "its status can't be read"}
)

func typed[T any](judge func(*T) Object) rule {
	return func(raw []byte) Object {
		var object T
		if kjson.Unmarshal(raw, &object) != nil {
			return unreadable
		}
		return judge(&object)
	}
}

// ruleFor returns nil for the other built-in kinds, such as CronJob and Ingress. They are well if they exist.
func ruleFor(kind schema.GroupKind) rule {
	switch {
	case RunsPods(kind):
		return podRules[kind]
	case scheme.Scheme.IsGroupRegistered(kind.Group):
		return otherRules[kind]
	}
	return typed(custom)
}

// RunsPods reports whether the pods of a kind are counted.
func RunsPods(kind schema.GroupKind) bool {
	return podRules[kind] != nil
}

// Judges reports whether Of reads more of a kind's objects than their metadata.
func Judges(kind schema.GroupKind) bool {
	return ruleFor(kind) != nil
}

// Of judges an object, given as JSON.
func Of(kind schema.GroupKind, object []byte) Object {
	if judge := ruleFor(kind); judge != nil {
		return judge(object)
	}
	return Object{}
}

// Missing is for an object that is wished with this content, and is not there.
func Missing(kind schema.GroupKind, content map[string]any) Object {
	return Object{Replicas: wanted(kind, content), Down: RunsPods(kind), Lack: "it is missing"}
}

// Expired is for a Job with this content that has run, and that its time to live has removed.
func Expired(content map[string]any, failed bool) Object {
	return finishedJob(wanted(Job, content), failed)
}

func wanted(kind schema.GroupKind, content map[string]any) int32 {
	if !RunsPods(kind) {
		return 0
	}
	raw, _ := json.Marshal(content) // it was decoded from JSON
	return Of(kind, raw).Replicas
}

// service waits for a load balancer, which kstatus doesn't: until then nobody can reach the copy.
func service(s *corev1.Service) Object {
	if s.Spec.Type == corev1.ServiceTypeLoadBalancer && len(s.Status.LoadBalancer.Ingress) == 0 {
		return Object{Lack: "its load balancer has no address yet"}
	}
	return Object{}
}

// claim passes one that is pending, which may wait for a consumer that is a CronJob's next pod. If a pod waits
// for the claim, that shows in the pod's owner.
func claim(c *corev1.PersistentVolumeClaim) Object {
	if c.Status.Phase == corev1.ClaimLost {
		return Object{Lack: "it has lost its volume"}
	}
	return Object{}
}

// custom gives a condition's reason and not its message, in which controllers put times and counters.
func custom(u *unstructured.Unstructured) Object {
	const maxReason = 64
	result, err := status.Compute(u)
	if err != nil {
		return unreadable
	}
	var o Object
	switch result.Status {
	case status.CurrentStatus:
		return o
	case status.FailedStatus:
		o = Object{Failed: true, Lack: "it has failed"}
	default:
		o = Object{Lack: "it is not ready"}
	}
	if len(result.Conditions) > 0 && result.Conditions[0].Reason != "" {
		o.Lack += " (" + text.Line(result.Conditions[0].Reason, maxReason) + ")"
	}
	return o
}
