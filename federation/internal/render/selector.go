package render

import (
	"encoding/json"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// CheckAppliedSelector fails if a source's clusterSelector is empty only because a key in its file had no value. The schema
// can't refuse that, because client-side kubectl apply sends no such key. But kubectl records the file in an annotation.
func CheckAppliedSelector(source metav1.Object, p *v1alpha1.Placement) error {
	if p == nil || p.ClusterSelector == nil || len(p.ClusterSelector.MatchLabels)+len(p.ClusterSelector.MatchExpressions) > 0 {
		return nil
	}
	// This runs in every plan, so it decodes only a file that may have the mistake.
	file := source.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if !strings.Contains(file, `"matchLabels":null`) && !strings.Contains(file, `"matchExpressions":null`) {
		return nil
	}
	var applied struct {
		Spec struct {
			Placement struct{ ClusterSelector map[string]any }
		}
	}
	_ = json.Unmarshal([]byte(file), &applied) // an annotation that kubectl has not written shows no mistake
	for key, value := range applied.Spec.Placement.ClusterSelector {
		if value == nil && len(applied.Spec.Placement.ClusterSelector) == 1 {
			return errors.New("spec.placement.clusterSelector." + key + " has no value in the file that was applied; " +
				"give it one, or write clusterSelector: {} to select every member, and apply the file again")
		}
	}
	return nil
}
