package join

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/objectset"
)

// clusterChanges are the fields of a Cluster that one run of join sets. A zero field leaves the live value as it is.
type clusterChanges struct {
	// labels are added to the live ones.
	labels        map[string]string
	clusterID     string
	leaseDuration time.Duration
	// For these two, a pointer to the empty string removes the value.
	apiEndpoint *string
	savedFlags  *string
}

// newCluster returns a Cluster that has only its name and its ownership annotation.
func newCluster(registered registration) *v1alpha1.Cluster {
	return &v1alpha1.Cluster{
		TypeMeta: typeMeta(v1alpha1.SchemeGroupVersion, "Cluster"),
		ObjectMeta: metav1.ObjectMeta{
			Name:        registered.name,
			Annotations: map[string]string{keyJoinedTo: registered.account().hostID},
		},
	}
}

// appliedTo returns a copy of a Cluster with the changes.
func (c clusterChanges) appliedTo(cluster *v1alpha1.Cluster) *v1alpha1.Cluster {
	changed := cluster.DeepCopy()
	changed.Labels = labels.Merge(changed.Labels, c.labels)
	changed.Spec.ClusterID = cmp.Or(c.clusterID, changed.Spec.ClusterID)
	changed.Spec.APIEndpoint = ptr.Deref(c.apiEndpoint, changed.Spec.APIEndpoint)
	if c.leaseDuration != 0 {
		changed.Spec.LeaseDurationSeconds = new(int32(c.leaseDuration / time.Second))
	}
	if c.savedFlags != nil {
		delete(changed.Annotations, annotationSavedFlags)
		if *c.savedFlags != "" {
			metav1.SetMetaDataAnnotation(&changed.ObjectMeta, annotationSavedFlags, *c.savedFlags)
		}
	}
	return changed
}

// patch returns a merge patch for a live Cluster. It has only the changes, so that it undoes no concurrent edit.
func (c clusterChanges) patch(live *v1alpha1.Cluster) []byte {
	metadata := map[string]any{"uid": live.UID}
	if len(c.labels) > 0 { // a null would remove all labels
		metadata["labels"] = c.labels
	}
	if c.savedFlags != nil && *c.savedFlags != live.Annotations[annotationSavedFlags] {
		metadata["annotations"] = map[string]any{annotationSavedFlags: nullIfEmpty(*c.savedFlags)}
	}
	spec := map[string]any{}
	if c.clusterID != "" {
		spec["clusterID"] = c.clusterID
	}
	if c.apiEndpoint != nil {
		spec["apiEndpoint"] = nullIfEmpty(*c.apiEndpoint)
	}
	if c.leaseDuration != 0 {
		spec["leaseDurationSeconds"] = int32(c.leaseDuration / time.Second)
	}
	patch, _ := json.Marshal(map[string]any{"metadata": metadata, "spec": spec}) // strings and numbers always encode
	return patch
}

func nullIfEmpty(value string) any {
	if value == "" {
		return nil
	}
	return value
}

// modifies reports whether the changes would make a difference to a Cluster.
func (c clusterChanges) modifies(cluster *v1alpha1.Cluster) bool {
	return !equality.Semantic.DeepEqual(cluster, c.appliedTo(cluster))
}

// storeCluster creates the desired Cluster if live is nil, and otherwise patches live if the changes modify it. It
// returns the stored Cluster.
func storeCluster(
	ctx context.Context, out console, host *cli.Host, live, desired *v1alpha1.Cluster, changes clusterChanges,
) (*v1alpha1.Cluster, error) {
	name := cli.Describe("Cluster", desired)
	switch {
	case live == nil:
		created, err := host.Atoll.Clusters().Create(ctx, desired, createOptions)
		return created, reportHostWrite(out, host, name, objectset.Created, err)
	case changes.modifies(live):
		options := metav1.PatchOptions{FieldManager: cli.FieldManager}
		patched, err := host.Atoll.Clusters().Patch(ctx, live.Name, types.MergePatchType, changes.patch(live), options)
		return patched, reportHostWrite(out, host, name, objectset.Updated, err)
	}
	return live, reportHostWrite(out, host, name, objectset.Unchanged, nil)
}

// reportHostWrite prints the result of a write to the host, or returns its error with advice.
func reportHostWrite(out console, host *cli.Host, name string, change objectset.Change, err error) error {
	if err != nil {
		return fmt.Errorf("writing the host's %s: %w; join again to finish", name, host.Explain(err))
	}
	out.step("host: %s %s", name, change)
	return nil
}

// awaitReady waits until a member's Cluster is Ready.
func awaitReady(ctx context.Context, out console, host *cli.Host, name string, timeout time.Duration) error {
	err := out.Await(ctx, "the member "+name, timeout, func() error {
		cluster, err := host.Atoll.Clusters().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return host.Explain(err)
		}
		// Without a leader, the Ready condition may be stale even if it is True.
		if controller, err := host.Controller(ctx); err == nil && controller.Absent() {
			return errNoLeader(controller)
		}
		return checkReady(cluster)
	})
	if err != nil {
		return fmt.Errorf("%s has joined, but is not Ready: %w", name, err)
	}
	out.step("%s is Ready.", name)
	return nil
}

func errNoLeader(controller cli.Controller) error {
	since := "none has run yet"
	if !controller.LastSeen.IsZero() {
		since = "the last was seen at " + controller.LastSeen.UTC().Format(time.RFC3339)
	}
	return fmt.Errorf("no controller-manager is the leader (%s); see kubectl -n %s get pods", since, controller.Namespace)
}

// checkReady returns the reason why a Cluster is not Ready, or nil.
func checkReady(cluster *v1alpha1.Cluster) error {
	ready := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || ready.ObservedGeneration < cluster.Generation:
		return errors.New("the controller-manager has not probed it yet")
	case ready.Status == metav1.ConditionTrue:
		return nil
	}
	cause := fmt.Errorf("%s: %s", ready.Reason, cli.Line(ready.Message))
	switch {
	case ready.Reason == v1alpha1.ReasonDuplicateCluster, !ptr.Deref(cluster.Spec.Accepted, true):
		return cli.Permanent(cause)
	case cluster.Spec.Mode == v1alpha1.ClusterModePull:
		return fmt.Errorf("%w; see the agent's log, and if it needs another address of the host than you do, "+
			"join again with --host-endpoint", cause)
	case ready.Reason == v1alpha1.ReasonUnreachable:
		return fmt.Errorf("%w; if the controller-manager needs another address than you do, "+
			"join again with --member-endpoint", cause)
	}
	return cause
}
