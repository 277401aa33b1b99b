package wrap

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

// lossesOf tells of what an author wrote in an object's metadata, and members won't get or heed.
func lossesOf(o input.Object) (losses []string) {
	if !isExported(o) && len(o.GetFinalizers())+len(o.GetOwnerReferences()) > 0 {
		losses = append(losses, o.Errorf("its finalizers and ownerReferences are dropped, since they hold in one cluster only").Error())
	}
	if o.GetAnnotations()["helm.sh/resource-policy"] == "keep" && o.GroupVersionKind().GroupKind() != manifest.PersistentVolumeClaim {
		losses = append(losses, o.Errorf("Atoll doesn't heed helm.sh/resource-policy: keep, and deletes it in the members like any other object").Error())
	}
	return losses
}

// warnings tell of what is valid, and will not work as its author is likely to expect.
func (p *parcel) warnings(w *v1alpha1.FederatedWorkload) []string {
	return slices.Concat(p.losses, p.unprovided(w.Spec.PropagateDependencies), p.contestedReplicas(w.Spec.Scheduling.ReplicaMode), p.failoverCaveats(&w.Spec))
}

func (p *parcel) unprovided(propagates bool) (warnings []string) {
	for _, d := range manifest.Dependencies(p.manifests) {
		if _, provided := p.places[d.Ref]; provided || d.Ref == manifest.RootCA {
			continue
		}
		verb, remedy := "needs", fmt.Sprintf("unless every member has it, add it, or label it %s=true on the host and give --propagate-dependencies", v1alpha1.LabelCopy)
		if propagates {
			remedy = fmt.Sprintf("it is copied if the host has it, labelled %s=true", v1alpha1.LabelCopy)
		}
		if d.Optional {
			verb = "can do without"
		}
		warnings = append(warnings, fmt.Sprintf("%s %s %s, which the input lacks; %s", d.By, verb, d.Ref, remedy))
	}
	return warnings
}

// contestedReplicas finds the objects whose replicas both Atoll and an autoscaler would set.
func (p *parcel) contestedReplicas(mode v1alpha1.ReplicaMode) (warnings []string) {
	if mode == v1alpha1.ReplicaModeUnmanaged {
		return nil
	}
	for _, c := range manifest.AutoscalerConflicts(p.manifests, mode == v1alpha1.ReplicaModeDivided) {
		warnings = append(warnings, fmt.Sprintf("Atoll would undo what %s does to the replicas of %s; give --replica-mode Unmanaged", c.Scaler, c.Target))
	}
	return warnings
}

func (p *parcel) failoverCaveats(spec *v1alpha1.FederatedWorkloadSpec) (warnings []string) {
	if spec.Failover == nil {
		return nil
	}
	if spec.Scheduling.ClusterCount == nil && spec.Scheduling.ReplicaMode != v1alpha1.ReplicaModeDivided {
		warnings = append(warnings, "it runs in every member that matches, so it has nowhere to move; give --cluster-count, or --replica-mode Divided")
	}
	var withData []string
	for _, o := range p.manifests {
		if templates, _, _ := unstructured.NestedSlice(o.Content, "spec", "volumeClaimTemplates"); o.GroupKind == manifest.PersistentVolumeClaim || len(templates) > 0 {
			withData = append(withData, o.String())
		}
	}
	if len(withData) > 0 {
		warnings = append(warnings, "a move takes no data along: the new copy starts with empty volumes for "+text.List(withData))
	}
	return warnings
}
