// Package health computes the health of a workload's objects in a member. It is pure: it makes no requests.
//
// It counts the pods of built-in kinds itself, because kstatus reports only whether a rollout is complete. It uses
// kstatus for custom kinds. causes.go says why pods are not ready, for a caller that has read them.
package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/text"
)

// These limits must match the schema of WorkHealth.
const (
	// MaxMessage is also the limit of an instance's message in a workload's status.
	MaxMessage  = 512
	maxReplicas = 1_000_000_000
	maxObjects  = 100
)

const (
	// maxName is the length of the longest Kind/namespace/name.
	maxName = 384
	// maxSize limits the replicas that one member's report can start in another member.
	maxSize = 10_000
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
	// Finished is true for a Job or a Pod that has completed or failed.
	Finished bool
	// Failed is true if the object has failed permanently.
	Failed bool
	// Size is the object's spec.replicas if Atoll leaves that to the member, and otherwise 0.
	Size int32
	// RunningJobs is true for a CronJob that has an active Job.
	RunningJobs bool
	// Reported is true for a custom resource whose status a controller has written.
	Reported bool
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
	Kind schema.GroupKind
	Object
	// Cause says why its pods are not ready, if that is known.
	Cause string
}

// Sum combines the health of a workload's objects. The message describes the least healthy object, or the first of
// several that are equally unhealthy.
func Sum(objects []Named) v1alpha1.WorkHealth {
	sum := v1alpha1.WorkHealth{ReadyPercent: 100, RolledOut: true, Completed: isCompleted(objects)}
	sum.Sizes = map[string]int32{}
	sum.Reported = map[string]bool{}
	var replicas, ready int64
	var notRolledOut []Named
	for _, o := range objects {
		replicas += int64(o.Replicas)
		ready += int64(o.Ready)
		sum.ReadyPercent = min(sum.ReadyPercent, o.percent())
		sum.Failed = sum.Failed || o.Failed
		sum.RunningJobs = sum.RunningJobs || o.RunningJobs
		if o.Size > 0 {
			sum.Sizes[o.Name] = o.Size
		}
		if IsCustom(o.Kind) {
			sum.Reported[o.Name] = o.Reported
		}
		if o.Message != "" {
			notRolledOut = append(notRolledOut, o)
		}
	}
	sum.Replicas = int32(min(replicas, maxReplicas))
	sum.ReadyReplicas = int32(min(ready, maxReplicas))
	if len(notRolledOut) > 0 {
		worst := slices.MinFunc(notRolledOut, func(x, y Named) int { return cmp.Compare(x.rank(), y.rank()) })
		sum.RolledOut = false
		sum.Message = worst.Describe()
	}
	return Sanitize(sum)
}

// isCompleted reports whether a workload has Jobs, all of them have completed, and nothing else in it may have pods.
func isCompleted(objects []Named) bool {
	mayRun := func(o Named) bool {
		completed := o.Finished && o.Message == ""
		return (MayRunPods(o.Kind) || o.Kind == CronJob) && !completed
	}
	return slices.ContainsFunc(objects, func(o Named) bool { return o.Kind == Job }) && !slices.ContainsFunc(objects, mayRun)
}

// Describe returns the object's name, its message and its cause.
func (o Named) Describe() string {
	return strings.TrimSuffix(o.Name+": "+o.Message+": "+o.Cause, ": ")
}

// rank returns a number that is lower for a less healthy object. An object with a known cause comes first, since the
// others may only be waiting for it.
func (o Named) rank() int32 {
	switch {
	case o.Failed:
		return -2
	case o.Cause != "":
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
	h.Message = text.Shorten(h.Message, MaxMessage)
	h.Completed = h.Completed && !h.Failed && !h.RunningJobs
	h.Reported = sanitizeNames(h.Reported)
	h.Sizes = sanitizeNames(h.Sizes)
	for name, size := range h.Sizes {
		h.Sizes[name] = clamp(size, maxSize)
	}
	return h
}

// sanitizeNames returns a copy of a map by Kind/name, with printable names and within the schema's limit. It returns nil
// for an empty map.
func sanitizeNames[V any](byName map[string]V) map[string]V {
	if len(byName) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(byName))
	sanitized := map[string]V{}
	for _, name := range names[:min(len(names), maxObjects)] {
		sanitized[text.Line(name, maxName)] = byName[name]
	}
	return sanitized
}

// clamp limits n to the range from 0 to limit.
func clamp(n, limit int32) int32 {
	return max(0, min(n, limit))
}
