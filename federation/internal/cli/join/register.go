package join

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

func (j *joining) secret(data secretData) *corev1.Secret {
	secret := &corev1.Secret{
		TypeMeta: typeMeta(corev1.SchemeGroupVersion, "Secret"),
		ObjectMeta: metav1.ObjectMeta{
			Name: j.name, Namespace: j.env.Namespace, Labels: j.account.marks(),
			Annotations: map[string]string{annotationClusterID: j.member.id},
		},
		Data: data,
	}
	if !j.useExisting {
		secret.Annotations[AnnotationAccount] = j.account.name()
	}
	return secret
}

// cluster has the labels and the address of the live Cluster, unless the flags say otherwise. The Secret
// keeps the address that worked from here, by which unjoin and plan reach the member.
func (j *joining) cluster() *v1alpha1.Cluster {
	cluster := &v1alpha1.Cluster{
		TypeMeta:   typeMeta(v1alpha1.SchemeGroupVersion, "Cluster"),
		ObjectMeta: metav1.ObjectMeta{Name: j.name, Labels: j.labels, Annotations: map[string]string{markJoinedTo: j.account.hostID}},
		Spec:       v1alpha1.ClusterSpec{SecretRef: &v1alpha1.SecretReference{Name: j.name}, ClusterID: j.member.id},
	}
	if live := j.records.cluster; live != nil {
		cluster.Labels, cluster.Spec.APIEndpoint = labels.Merge(live.Labels, j.labels), live.Spec.APIEndpoint
	}
	if j.endpoint != nil {
		cluster.Spec.APIEndpoint = *j.endpoint
	}
	return cluster
}

func (j *joining) checkNamespace(ctx context.Context) error {
	// Whoever may not read the namespace may still write Secrets in it.
	if _, err := j.host.Kube.CoreV1().Namespaces().Get(ctx, j.env.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("the host has no namespace %s: give the controller-manager's as --atoll-namespace, or run %s init", j.env.Namespace, j.env.Program)
	}
	return nil
}

func (j *joining) storeSecret(ctx context.Context, want *corev1.Secret) (err error) {
	secrets, change := j.host.Kube.CoreV1().Secrets(want.Namespace), cli.Created
	if live := j.records.secret; live == nil {
		_, err = secrets.Create(ctx, want, creating)
	} else {
		amended := live.DeepCopy()
		delete(amended.Annotations, AnnotationAccount)
		amended.Annotations, amended.Data = labels.Merge(amended.Annotations, want.Annotations), want.Data
		if change = cli.Unchanged; !equality.Semantic.DeepEqual(live, amended) {
			change = cli.Updated
			_, err = secrets.Update(ctx, amended, metav1.UpdateOptions{FieldManager: cli.FieldManager})
		}
	}
	return j.stored(cli.Describe("Secret", want), change, err)
}

// storeCluster leaves the stored Cluster in the records.
func (j *joining) storeCluster(ctx context.Context, want *v1alpha1.Cluster) (err error) {
	clusters, change := j.host.Atoll.Clusters(), cli.Unchanged
	switch live := j.records.cluster; {
	case live == nil:
		change = cli.Created
		j.records.cluster, err = clusters.Create(ctx, want, creating)
	case differs(live, want):
		change = cli.Updated
		j.records.cluster, err = clusters.Patch(ctx, j.name, types.MergePatchType, j.clusterPatch(live, want), metav1.PatchOptions{FieldManager: cli.FieldManager})
	}
	return j.stored(cli.Describe("Cluster", want), change, err)
}

// differs compares what join's flags can set.
func differs(live, want *v1alpha1.Cluster) bool {
	return !maps.Equal(live.Labels, want.Labels) || live.Annotations[annotationKept] != want.Annotations[annotationKept] ||
		live.Spec.APIEndpoint != want.Spec.APIEndpoint || live.Spec.ClusterID != want.Spec.ClusterID ||
		!ptr.Equal(live.Spec.LeaseDurationSeconds, want.Spec.LeaseDurationSeconds)
}

// clusterPatch holds only what was asked for, so that it undoes no edit that was made meanwhile.
func (j *joining) clusterPatch(live, want *v1alpha1.Cluster) []byte {
	metadata, spec := map[string]any{"uid": live.UID}, map[string]any{}
	if len(j.labels) > 0 { // a null would drop them all
		metadata["labels"] = j.labels
	}
	if kept := want.Annotations[annotationKept]; kept != live.Annotations[annotationKept] {
		metadata["annotations"] = map[string]any{annotationKept: nullIfEmpty(kept)}
	}
	if j.id != "" {
		spec["clusterID"] = j.id
	}
	if j.endpoint != nil {
		spec["apiEndpoint"] = nullIfEmpty(*j.endpoint)
	}
	if j.pull.leaseDuration != 0 {
		spec["leaseDurationSeconds"] = want.Spec.LeaseDurationSeconds
	}
	patch, _ := json.Marshal(map[string]any{"metadata": metadata, "spec": spec}) // strings and numbers
	return patch
}

func nullIfEmpty(value string) any {
	if value == "" {
		return nil
	}
	return value
}

func (j *joining) stored(what string, change cli.Change, err error) error {
	if err != nil {
		return fmt.Errorf("writing the host's %s: %w; join again to finish", what, j.host.Explain(err))
	}
	j.say("host: %s %s", what, change)
	return nil
}

func (j *joining) awaitReady(ctx context.Context) error {
	err := j.env.Await(ctx, "the member "+j.name, j.timeout, func() error {
		cluster, err := j.host.Atoll.Clusters().Get(ctx, j.name, metav1.GetOptions{})
		if err != nil {
			return j.host.Explain(err)
		}
		// Without a leader, even a Ready that is True says nothing.
		if controller, err := j.host.Controller(ctx); err == nil && controller.Absent() {
			return j.noLeader(controller)
		}
		return notReady(cluster)
	})
	if err != nil {
		return fmt.Errorf("%s has joined, but is not Ready: %w", j.name, err)
	}
	j.say("%s is Ready.", j.name)
	return nil
}

func (j *joining) noLeader(controller cli.Controller) error {
	since := "none has run yet"
	if !controller.LastSeen.IsZero() {
		since = "the last was seen at " + controller.LastSeen.UTC().Format(time.RFC3339)
	}
	return fmt.Errorf("no controller-manager holds the lead (%s); see kubectl -n %s get pods", since, j.env.Namespace)
}

// notReady returns what keeps a Cluster from being Ready, or nil.
func notReady(cluster *v1alpha1.Cluster) error {
	ready := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || ready.ObservedGeneration < cluster.Generation:
		return errors.New("the controller-manager has not probed it yet")
	case ready.Status == metav1.ConditionTrue:
		return nil
	}
	obstacle := fmt.Errorf("%s: %s", ready.Reason, cli.Line(ready.Message))
	switch {
	case ready.Reason == v1alpha1.ReasonDuplicateCluster, !ptr.Deref(cluster.Spec.Accepted, true):
		return cli.Hopeless(obstacle)
	case cluster.Spec.Mode == v1alpha1.ClusterModePull:
		return fmt.Errorf("%w; see the agent's log, and if it needs another address of the host than you do, join again with --host-endpoint", obstacle)
	case ready.Reason == v1alpha1.ReasonUnreachable:
		return fmt.Errorf("%w; if the controller-manager needs another address than you do, join again with --member-endpoint", obstacle)
	}
	return obstacle
}
