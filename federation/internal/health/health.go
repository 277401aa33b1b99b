// Package health says how the objects of a workload are doing in a member. It is pure, and imports no client.
//
// It counts the pods of the built-in kinds itself, since kstatus knows only done and not done, and asks kstatus
// about custom kinds. It sees no pod but those that are manifests, so it can't say why one is not ready.
package health

import (
	"cmp"
	"slices"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/text"
)

// The limits of a WorkHealth in the schema.
const (
	maxMessage  = 256
	maxReplicas = 1_000_000_000
)

// Object is how one object is doing. The zero Object wants no pods and lacks nothing.
type Object struct {
	// Replicas is how many pods it wants, and Ready how many of those it has.
	Replicas, Ready int32
	// Lack says why it is not rolled out, in words that change only when the object's standing does.
	Lack string
	// Down makes it count as having no pod ready, although it may not be known to want any.
	Down bool
	// Finished is set for a Job that has completed or failed.
	Finished bool
	Failed   bool
}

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

// Sum returns the health of a workload. Its message is about the first of the objects that are worst off.
func Sum(objects []Named) v1alpha1.WorkHealth {
	sum := v1alpha1.WorkHealth{ReadyPercent: 100, RolledOut: true}
	var replicas, ready int64
	var lacking []Named
	for _, o := range objects {
		replicas, ready = replicas+int64(o.Replicas), ready+int64(o.Ready)
		sum.ReadyPercent, sum.Failed = min(sum.ReadyPercent, o.percent()), sum.Failed || o.Failed
		if o.Lack != "" {
			lacking = append(lacking, o)
		}
	}
	sum.Replicas, sum.ReadyReplicas = int32(min(replicas, maxReplicas)), int32(min(ready, maxReplicas))
	if len(lacking) > 0 {
		worst := slices.MinFunc(lacking, func(x, y Named) int { return cmp.Compare(x.rank(), y.rank()) })
		sum.RolledOut, sum.Message = false, worst.Name+": "+worst.Lack
	}
	return Bounded(sum)
}

// rank is lower for an object that is worse off.
func (o Object) rank() int32 {
	if o.Failed {
		return -1
	}
	return o.percent()
}

// Bounded returns h within its limits and fit to be shown. Where h contradicts itself, the worse word stands.
func Bounded(h v1alpha1.WorkHealth) v1alpha1.WorkHealth {
	h.Replicas = within(h.Replicas, maxReplicas)
	h.ReadyReplicas, h.ReadyPercent = within(h.ReadyReplicas, h.Replicas), within(h.ReadyPercent, 100)
	h.RolledOut = h.RolledOut && !h.Failed && h.ReadyReplicas == h.Replicas && h.ReadyPercent == 100
	h.Message = text.Line(h.Message, maxMessage)
	return h
}

func within(n, limit int32) int32 {
	return max(0, min(n, limit))
}
