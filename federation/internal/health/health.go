// Package health computes the health of a workload's objects in a member. It is pure: it makes no requests.
//
// It counts the pods of built-in kinds itself, because kstatus reports only whether a rollout is complete. It uses
// kstatus for custom kinds. It does not read the pods that controllers create, so it can't report why a pod is not
// ready.
package health

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/text"
)

// These limits must match the schema of WorkHealth.
const (
	maxMessage  = 256
	maxReplicas = 1_000_000_000
)

// Object is the health of one object. The zero value is a healthy object without pods.
type Object struct {
	// Replicas is the number of desired pods, and Ready is how many of them are ready.
	Replicas, Ready int32
	// Message explains why the object is not rolled out, and is empty if it is. It changes only when the object's state
	// changes, so that it causes no needless status writes.
	Message string
	// Down makes the object count as 0% ready, even if its number of desired pods is unknown.
	Down bool
	// HasOldPods is true while pods of an earlier template remain, even if the update strategy leaves them alone.
	HasOldPods bool
	// Finished is true for a Job that has completed or failed.
	Finished bool
	// Failed is true if the object has failed permanently.
	Failed bool
}

// percent returns the percentage of desired pods that are ready.
func (o Object) percent() int32 {
	switch {
	case o.Down:
		return 0
	case o.Replicas <= 0:
		return 100
	}
	return int32(int64(o.Ready) * 100 / int64(o.Replicas))
}

// Named is an Object with its Kind/name.
type Named struct {
	Name string
	Object
}

// Sum combines the health of a workload's objects. The message describes the least healthy object, or the first of
// several that are equally unhealthy.
func Sum(objects []Named) v1alpha1.WorkHealth {
	sum := v1alpha1.WorkHealth{ReadyPercent: 100, RolledOut: true}
	var replicas, ready int64
	var notRolledOut []Named
	for _, o := range objects {
		replicas += int64(o.Replicas)
		ready += int64(o.Ready)
		sum.ReadyPercent = min(sum.ReadyPercent, o.percent())
		sum.Failed = sum.Failed || o.Failed
		if o.Message != "" {
			notRolledOut = append(notRolledOut, o)
		}
	}
	sum.Replicas = int32(min(replicas, maxReplicas))
	sum.ReadyReplicas = int32(min(ready, maxReplicas))
	if len(notRolledOut) > 0 {
		worst := slices.MinFunc(notRolledOut, func(x, y Named) int { return cmp.Compare(x.rank(), y.rank()) })
		sum.RolledOut = false
		sum.Message = worst.Name + ": " + worst.Message
	}
	return Sanitize(sum)
}

// rank returns a number that is lower for a less healthy object.
func (o Object) rank() int32 {
	if o.Failed {
		return -1
	}
	return o.percent()
}

// Sanitize returns h within the limits of the schema, and with a printable message. If its fields contradict each other,
// the less healthy value wins.
func Sanitize(h v1alpha1.WorkHealth) v1alpha1.WorkHealth {
	h.Replicas = clamp(h.Replicas, maxReplicas)
	h.ReadyReplicas = clamp(h.ReadyReplicas, h.Replicas)
	h.ReadyPercent = clamp(h.ReadyPercent, 100)
	h.RolledOut = h.RolledOut && !h.Failed && h.ReadyReplicas == h.Replicas && h.ReadyPercent == 100
	h.Message = text.Line(h.Message, maxMessage)
	return h
}

// clamp limits n to the range from 0 to limit.
func clamp(n, limit int32) int32 {
	return max(0, min(n, limit))
}
