package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
)

type (
	secretData = map[string][]byte
	stringMap  = map[string]string
	spec       = v1alpha1.FederatedNamespaceSpec
)

// setSecret creates or replaces a Secret in the controller's namespace.
func (e *env) setSecret(name string, data secretData) {
	e.Helper()
	secret := corev1apply.Secret(name, systemNamespace).WithData(data)
	e.succeeds(host.Client.CoreV1().Secrets(systemNamespace).Apply(e.ctx, secret, metav1.ApplyOptions{FieldManager: "e2e"}))
}

func (e *env) deleteSecret(name string) {
	e.Helper()
	e.check(host.Client.CoreV1().Secrets(systemNamespace).Delete(e.ctx, name, metav1.DeleteOptions{}))
}

// register creates a Secret and a Cluster of one name.
func (e *env) register(name, endpoint string, data secretData) {
	e.Helper()
	e.setSecret(name, data)
	e.succeeds(clusters.Create(e.ctx, &v1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.ClusterSpec{APIEndpoint: endpoint, SecretRef: &v1alpha1.SecretReference{Name: name}},
	}, metav1.CreateOptions{}))
}

func (e *env) patchMember(name, patch string) {
	e.Helper()
	e.succeeds(clusters.Patch(e.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

// hasReason checks a condition that is True for the reason good and False for any other.
func hasReason(conditions []metav1.Condition, generation int64, conditionType, good, reason string, mentions []string) error {
	c, status := meta.FindStatusCondition(conditions, conditionType), metav1.ConditionFalse
	if reason == good {
		status = metav1.ConditionTrue
	}
	return unless(c != nil && c.Status == status && c.Reason == reason && c.ObservedGeneration == generation &&
		!slices.ContainsFunc(mentions, func(words string) bool { return !strings.Contains(c.Message, words) }),
		"at generation %d the condition is %v", generation, c)
}

// awaitMember waits for Ready to have a reason, and a message that mentions some words.
func (e *env) awaitMember(name, reason string, mentions ...string) (cluster *v1alpha1.Cluster) {
	e.Helper()
	e.eventually(fmt.Sprintf("member %s to be %s %q", name, reason, mentions), func() (err error) {
		if cluster, err = clusters.Get(e.ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		return hasReason(cluster.Status.Conditions, cluster.Generation, "Ready", "Healthy", reason, mentions)
	})
	return cluster
}

func (e *env) federate(name string, s spec) {
	e.Helper()
	e.succeeds(sources.Create(e.ctx, &v1alpha1.FederatedNamespace{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s}, metav1.CreateOptions{}))
}

// federated creates a source under a new name and waits for it to be in sync in n members.
func (e *env) federated(s spec, n int32) string {
	e.Helper()
	name := unique("team")
	e.federate(name, s)
	e.awaitSource(name, "Synced", n, n)
	return name
}

func (e *env) patchSource(name, patch string) {
	e.Helper()
	e.succeeds(sources.Patch(e.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

// awaitSource waits for Synced to have a reason, the counts, and a message that mentions some words.
func (e *env) awaitSource(name, reason string, synced, placed int32, mentions ...string) (source *v1alpha1.FederatedNamespace) {
	e.Helper()
	e.eventually(fmt.Sprintf("source %s to be %s in %d of %d %q", name, reason, synced, placed, mentions), func() (err error) {
		if source, err = sources.Get(e.ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		if s := source.Status; s.Synced != synced || s.Placed != placed || s.ObservedGeneration != source.Generation {
			return fmt.Errorf("the status is %+v", s)
		}
		return hasReason(source.Status.Conditions, source.Generation, "Synced", "Synced", reason, mentions)
	})
	return source
}

// awaitEvent waits for an event of an object that exists now.
func (e *env) awaitEvent(object metav1.Object, eventType, reason string) {
	e.Helper()
	selector := fmt.Sprintf("involvedObject.uid=%s,type=%s,reason=%s", object.GetUID(), eventType, reason)
	e.eventually("an event with "+selector, func() error {
		events, err := host.Client.CoreV1().Events("").List(e.ctx, metav1.ListOptions{FieldSelector: selector})
		if err != nil {
			return err
		}
		return unless(len(events.Items) > 0, "there is none")
	})
}

func (e *env) namespace(c *testbed.Cluster, name string) *corev1.Namespace {
	e.Helper()
	namespace, err := c.Client.CoreV1().Namespaces().Get(e.ctx, name, metav1.GetOptions{})
	e.check(err)
	return namespace
}

func (e *env) createNamespace(c *testbed.Cluster, object metav1.ObjectMeta) *corev1.Namespace {
	e.Helper()
	namespace, err := c.Client.CoreV1().Namespaces().Create(e.ctx, &corev1.Namespace{ObjectMeta: object}, metav1.CreateOptions{})
	e.check(err)
	return namespace
}

// patchNamespace writes as the field manager "intruder".
func (e *env) patchNamespace(c *testbed.Cluster, name, patch string) {
	e.Helper()
	e.succeeds(c.Client.CoreV1().Namespaces().Patch(e.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "intruder"}))
}

// awaitLabels waits for a namespace to have the default federation's label, these, and no others.
func (e *env) awaitLabels(c *testbed.Cluster, name string, labels stringMap) (namespace *corev1.Namespace) {
	e.Helper()
	want := stringMap{"kubernetes.io/metadata.name": name, "atoll.dev/federation": federation}
	maps.Copy(want, labels)
	e.eventually(fmt.Sprintf("the labels of %s in %s", name, c.Name), func() (err error) {
		if namespace, err = c.Client.CoreV1().Namespaces().Get(e.ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		return unless(maps.Equal(want, namespace.Labels), "(-want +got):\n%s", cmp.Diff(want, namespace.Labels))
	})
	return namespace
}

func (e *env) wantNoNamespace(c *testbed.Cluster, name string) {
	e.Helper()
	if _, err := c.Client.CoreV1().Namespaces().Get(e.ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		e.Errorf("reading namespace %s in %s: got %v, want it not found", name, c.Name, err)
	}
}

// wantUntouched fails the test if a namespace is not as it was, down to its resource version.
func (e *env) wantUntouched(c *testbed.Cluster, was *corev1.Namespace) {
	e.Helper()
	e.wantEqual("namespace "+was.Name+" in "+c.Name, was, e.namespace(c, was.Name))
}

func (e *env) wantEqual(what string, want, got any) {
	e.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		e.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
