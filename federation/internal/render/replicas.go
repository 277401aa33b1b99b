package render

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/placement"
)

// division is the result of one call of Divide.
type division struct {
	among  []placement.Candidate
	shares map[string]map[string]int32
}

// Divide returns each member's share of the replicas, by member and then by Kind/name. It returns nil unless the replica
// mode is Divided.
func (w *Workload) Divide(among []placement.Candidate) map[string]map[string]int32 {
	same := func(a, b placement.Candidate) bool {
		return a.Name == b.Name && a.Score == b.Score && a.Region == b.Region &&
			a.IsDuplicate() == b.IsDuplicate() && maps.Equal(a.Labels, b.Labels)
	}
	if !w.IsDivided() || slices.EqualFunc(among, w.lastDivision.among, same) {
		return w.lastDivision.shares
	}
	shares := map[string]map[string]int32{}
	for _, member := range among {
		shares[member.Name] = map[string]int32{}
	}
	for object, total := range w.totalReplicas {
		for i, share := range w.Request.Divide(total, among, w.weights) {
			shares[among[i].Name][object] = share
		}
	}
	w.lastDivision = division{among: among, shares: shares}
	return shares
}

// AutoscalerWarnings returns a warning for each autoscaler whose changes Atoll would undo.
func (w *Workload) AutoscalerWarnings() []string {
	if w.Spec.Scheduling.ReplicaMode == v1alpha1.ReplicaModeUnmanaged {
		return nil
	}
	var warnings []string
	for _, c := range manifest.AutoscalerConflicts(w.BaseManifests().objects, w.IsDivided()) {
		warnings = append(warnings, fmt.Sprintf(
			"%s scales %s, whose replicas Atoll sets back: use replicaMode: Unmanaged", c.Scaler, c.Target))
	}
	return warnings
}

// replicasOf returns the replicas of the scalable objects, by Kind/name.
func replicasOf(objects []manifest.Object) (map[string]int32, error) {
	total := map[string]int32{}
	for _, o := range objects {
		if !manifest.IsScalable(o.GroupKind) {
			continue
		}
		replicas, set, _ := unstructured.NestedInt64(o.Content, "spec", "replicas") // the parser has checked its type and range
		if !set {
			replicas = 1
		}
		if replicas < 0 {
			return nil, fmt.Errorf("%s: spec.replicas must be 0 or more", o.Ref)
		}
		total[o.String()] = int32(replicas)
	}
	return total, nil
}

// setReplicas gives each scalable object its share of the replicas, or 0 if it has none.
func setReplicas(objects []manifest.Object, shares map[string]int32) {
	for i := range objects {
		if o := &objects[i]; manifest.IsScalable(o.GroupKind) {
			o.Content = manifest.WithReplicas(o.Content, int64(shares[o.String()]))
		}
	}
}
