package workload

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// replicasOf returns the replicas of the objects that have any, by Kind/name.
func replicasOf(objects []manifest.Object) (map[string]int32, error) {
	totals := map[string]int32{}
	for _, o := range objects {
		if !manifest.IsScalable(o.GroupKind) {
			continue
		}
		replicas, set, _ := unstructured.NestedInt64(o.Content, "spec", "replicas") // its type and range are checked
		if !set {
			replicas = 1
		}
		if replicas < 0 {
			return nil, fmt.Errorf("%s: spec.replicas must be 0 or more", o.Ref)
		}
		totals[o.String()] = int32(replicas)
	}
	return totals, nil
}

// withReplicas returns a copy of objects in which those with replicas have their share, or none.
func withReplicas(objects []manifest.Object, shares map[string]int32) []manifest.Object {
	objects = slices.Clone(objects)
	for i := range objects {
		if o := &objects[i]; manifest.IsScalable(o.GroupKind) {
			o.Content = manifest.WithReplicas(o.Content, int64(shares[o.String()]))
		}
	}
	return objects
}

// division is the shares of some members, by member and then by Kind/name.
type division struct {
	among  []placement.Site
	shares map[string]map[string]int32
}

// divide returns nil unless the replica mode is Divided.
func (w *wish) divide(among []placement.Site) map[string]map[string]int32 {
	same := func(a, b placement.Site) bool {
		return a.Name == b.Name && a.Merit == b.Merit && a.Region == b.Region && a.Duplicate == b.Duplicate && maps.Equal(a.Labels, b.Labels)
	}
	if w.totals == nil || slices.EqualFunc(among, w.divided.among, same) {
		return w.divided.shares
	}
	w.divided = division{among, map[string]map[string]int32{}}
	for _, member := range among {
		w.divided.shares[member.Name] = map[string]int32{}
	}
	for object, total := range w.totals {
		for i, share := range w.request.Divide(total, among, w.weights) {
			w.divided.shares[among[i].Name][object] = share
		}
	}
	return w.divided.shares
}

// contestedReplicas returns a remark on each autoscaler whose changes Atoll would undo.
func (w *wish) contestedReplicas() (remarks []string) {
	if w.spec.Scheduling.ReplicaMode == v1alpha1.ReplicaModeUnmanaged {
		return nil
	}
	for _, c := range manifest.Contests(w.variant("").objects, w.totals != nil) {
		remarks = append(remarks, fmt.Sprintf("%s scales %s, whose replicas Atoll sets back: use replicaMode: Unmanaged", c.Scaler, c.Target))
	}
	return remarks
}
