package render

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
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

// TotalReplicas returns the replicas to divide, by Kind/name. It returns nil unless the replica mode is Divided.
func (w *Workload) TotalReplicas() map[string]int32 {
	return w.totalReplicas
}

// ClaimWarnings returns a warning for each StatefulSet whose claim retention policy the replica mode Divided overrides.
func (w *Workload) ClaimWarnings() []string {
	var warnings []string
	for _, o := range w.BaseManifests().objects {
		if w.IsDivided() && deletesClaimsWhenScaled(o) {
			warnings = append(warnings, fmt.Sprintf("%s has whenScaled: Retain in the members, since no data moves with "+
				"divided replicas; the PersistentVolumeClaims of its removed pods stay there", o.Ref))
		}
	}
	return warnings
}

var whenScaledPath = []string{"spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"}

func deletesClaimsWhenScaled(o manifest.Object) bool {
	policy, _, _ := unstructured.NestedString(o.Content, whenScaledPath...)
	return manifest.IsScalable(o.GroupKind) && policy == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
}

// withField returns a copy of an object's content in which one field is set.
func withField(content map[string]any, value any, path ...string) map[string]any {
	content = runtime.DeepCopyJSON(content)
	_ = unstructured.SetNestedField(content, value, path...) // the parser has checked the types along the path
	return content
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

// setShares gives each scalable object its share of the replicas, or 0 if it has none. A smaller share must not delete
// the PersistentVolumeClaims of a StatefulSet.
func setShares(objects []manifest.Object, shares map[string]int32) {
	autoscaled := manifest.MaxReplicasByAutoscaler(objects)
	for i := range objects {
		o := &objects[i]
		if !manifest.IsScalable(o.GroupKind) {
			continue
		}
		share := int64(shares[o.String()])
		_, isAutoscaled := autoscaled[o.Ref]
		if isAutoscaled {
			share = max(share, 1) // an autoscaler ignores an object that has no replicas
		}
		o.Content = manifest.WithReplicas(o.Content, share)
		if deletesClaimsWhenScaled(*o) {
			o.Content = withField(o.Content, string(appsv1.RetainPersistentVolumeClaimRetentionPolicyType), whenScaledPath...)
		}
	}
}

// setInitialSizes sets the replicas that objects are created with, for those whose replicas Atoll doesn't enforce.
func setInitialSizes(header *bundle.Header, objects []manifest.Object, sizes map[string]int32) {
	autoscaled := manifest.MaxReplicasByAutoscaler(objects)
	// Manifests that set no replicas leave them to the member, just as the replica mode Unmanaged does.
	enforcesReplicas := slices.ContainsFunc(objects, func(o manifest.Object) bool {
		_, isAutoscaled := autoscaled[o.Ref]
		return manifest.IsScalable(o.GroupKind) && manifest.ReplicasOf(o.Content) != nil && !isAutoscaled
	})
	header.UnmanagedReplicas = header.UnmanagedReplicas || !enforcesReplicas
	for i := range objects {
		o := &objects[i]
		size := int64(sizes[o.String()])
		limit, isAutoscaled := autoscaled[o.Ref]
		if isAutoscaled {
			size = min(size, limit)
		}
		if size > 0 && (isAutoscaled || header.UnmanagedReplicas && manifest.IsScalable(o.GroupKind)) {
			o.Content = manifest.WithReplicas(o.Content, size)
		}
	}
}
