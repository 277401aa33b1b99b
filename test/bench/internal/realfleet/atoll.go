package realfleet

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
)

// revisionLabel is what an edit changes. Its value only grows.
const revisionLabel = "revision"

// atoll is the deliverer that only writes the sources, and leaves the rest to the controller-manager.
type atoll struct{ harness *harness.Harness }

// startAtoll starts the controller-manager and joins the members.
func startAtoll(ctx context.Context, r *harness.Harness) (*harness.Manager, error) {
	manager, err := r.StartManager(ctx)
	if err != nil {
		return nil, err
	}
	return manager, r.Join(ctx, r.RealMembers()...)
}

// readySince returns the last transition time of each member's Ready condition. The members must have joined.
func readySince(r *harness.Harness) []time.Time {
	var times []time.Time
	for _, name := range members {
		cluster, _ := r.Clusters.Get(name)
		times = append(times,
			meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionReady).LastTransitionTime.Time)
	}
	return times
}

func (a atoll) federate(ctx context.Context, names []string) (time.Duration, error) {
	return a.harness.Federate(ctx, names, len(members))
}

func (a atoll) edit(ctx context.Context, name string, revision int64) error {
	_, err := editSource(ctx, a.harness, name, revision)
	return err
}

func editSource(ctx context.Context, r *harness.Harness, name string, revision int64) (*v1alpha1.FederatedNamespace, error) {
	patch := fmt.Appendf(nil, `{"spec":{"labels":{%q:"%d"}}}`, revisionLabel, revision)
	source, err := r.Atoll.FederationV1alpha1().FederatedNamespaces().
		Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return nil, fmt.Errorf("editing FederatedNamespace %s: %w", name, err)
	}
	return source, nil
}
