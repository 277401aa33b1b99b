package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/memberclient"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

// This file asks the host what it would store for the user's objects, and builds the snapshot that would result.

// requestsAtOnce is how many dry runs one cluster gets at a time.
const requestsAtOnce = 8

var (
	errNotDeletable = errors.New("--delete takes only FederatedWorkloads, FederatedAddons, Secrets and ConfigMaps")
	errChanged      = errors.New("the object changed between two requests")
	errNeedsDryRun  = errors.New("--server-side and --replace need a dry run on the host, " +
		"and you may not write this workload: leave out the flag, or ask for the role atoll-workload-editor")
	// errAmbiguous is for an exported object from which something was removed, as kubectl label --dry-run prints it.
	errAmbiguous = errors.New("it looks exported from the host, but lacks a field that the host's object has, " +
		"which kubectl apply would keep, and kubectl replace, edit or label would remove: give --replace, or --replace=false")
)

// dryRunAll sets each object's action, and its typed form to what the host would store.
func (k *kubectlOptions) dryRunAll(ctx context.Context, env *cli.Env, host *cli.Host, objects []*inputObject) error {
	restConfig := rest.CopyConfig(host.Config)
	restConfig.Wrap(memberclient.ReadOnly)
	client, err := dynamic.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	defer env.Progress(fmt.Sprintf("Sending dry runs of %d objects to the host", len(objects))).Done()

	rejections := make([]error, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i, object := range objects {
		group.Go(func() error {
			resource := object.GroupVersionKind().GroupVersion().WithResource(object.resource)
			err := k.dryRun(ctx, client.Resource(resource).Namespace(object.GetNamespace()), object)
			var response apierrors.APIStatus
			switch {
			case apierrors.IsNotFound(err) && slices.ContainsFunc(objects, object.isIn):
				object.assumeCreated()
			case errors.Is(err, errAmbiguous), errors.Is(err, errNotDeletable), errors.Is(err, errNeedsDryRun):
				rejections[i] = object.Errorf("%w", err)
			case errors.As(err, &response):
				rejections[i] = object.Errorf("the host refuses it: %s", object.describeRejection(response.Status()))
			default:
				return host.Explain(err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return joinFirstErrors(rejections)
}

func (k *kubectlOptions) dryRun(ctx context.Context, client dynamic.ResourceInterface, object *inputObject) error {
	if k.delete {
		return object.planDelete(ctx, client)
	}

	// The controller-manager may write a status between the read and the dry run, which would look like a difference.
	var live, stored *unstructured.Unstructured
	isChanged := func(err error) bool { return errors.Is(err, errChanged) }
	err := retry.OnError(retry.DefaultRetry, isChanged, func() (err error) {
		live, err = client.Get(ctx, object.GetName(), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		stored, err = k.write(ctx, client, object.Unstructured, live)
		if k.dryRunOptional && isDeniedByRBAC(err, cli.FederatedWorkloads) {
			object.unvalidated = true
			stored, err = k.writeLocally(object.Unstructured, live)
		}
		if err == nil && live != nil && live.GetResourceVersion() != stored.GetResourceVersion() {
			return errChanged
		}
		return err
	})
	if err != nil && !isChanged(err) {
		return err
	}

	// For an exported object, don't guess whether the user will apply or replace it, if the results differ. An error of
	// the replace doesn't matter, since the host has accepted the apply.
	if isExport := live != nil && object.GetResourceVersion() != ""; isExport && !k.replaceGiven {
		replacer := kubectlOptions{replace: true}
		if replaced, err := replacer.write(ctx, client, object.Unstructured, live); err == nil && !isSame(stored, replaced) {
			return errAmbiguous
		}
	}

	switch {
	case live == nil:
		object.action = actionCreate
	case isSame(live, stored):
		object.action = actionNone
	default:
		object.action = actionUpdate
	}
	object.typed = object.newObject()
	return runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, object.typed)
}

// isSame compares objects, but ignores the records of who wrote which field.
func isSame(a, b *unstructured.Unstructured) bool {
	content := func(object *unstructured.Unstructured) map[string]any {
		object = object.DeepCopy()
		object.SetManagedFields(nil)
		annotations := object.GetAnnotations()
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		if len(annotations) == 0 {
			annotations = nil
		}
		object.SetAnnotations(annotations)
		return object.Object
	}
	return equality.Semantic.DeepEqual(content(a), content(b))
}

// planDelete only checks that the object exists, because a read-only client sends no DELETE, even as a dry run.
func (o *inputObject) planDelete(ctx context.Context, client dynamic.ResourceInterface) error {
	if !o.namespaced && !o.isAddon() {
		return errNotDeletable
	}
	o.toDelete = true
	o.action = actionDelete
	_, err := client.Get(ctx, o.GetName(), metav1.GetOptions{})
	if err != nil {
		o.action = actionNone
	}
	return cli.IgnoreNotFound(err)
}

// isIn reports whether other is the object's Namespace.
func (o *inputObject) isIn(other *inputObject) bool {
	return other.GetKind() == "Namespace" && other.GetName() == o.GetNamespace()
}

// assumeCreated does what the API server would do on creation. It is for an object whose namespace doesn't exist yet,
// so that no dry run is possible.
func (o *inputObject) assumeCreated() {
	o.action = actionCreate
	switch object := o.typed.(type) {
	case *v1alpha1.FederatedWorkload:
		object.Generation = 1
		object.Status = v1alpha1.FederatedWorkloadStatus{}
	case *corev1.Secret:
		object.Type = cmp.Or(object.Type, corev1.SecretTypeOpaque)
		if object.Data == nil {
			object.Data = map[string][]byte{}
		}
		for key, value := range object.StringData {
			object.Data[key] = []byte(value)
		}
	}
}

// isDeniedByRBAC reports whether the user lacks a permission on a resource. Admission also responds with Forbidden, and
// only the API server's fixed wording tells them apart.
func isDeniedByRBAC(err error, resource string) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), fmt.Sprintf(" resource %q in API group", resource))
}

// describeRejection returns the API server's message. For a Secret it withholds any message that could quote the
// values, such as that of a webhook.
func (o *inputObject) describeRejection(status metav1.Status) string {
	isFromRBAC := isDeniedByRBAC(&apierrors.StatusError{ErrStatus: status}, "secrets")
	isSafe := isFromRBAC || status.Reason == metav1.StatusReasonNotFound || status.Reason == metav1.StatusReasonConflict
	if isSafe || !o.isSecret() {
		// For a patch with an unknown field, the server quotes the whole object before it names the field.
		start := strings.LastIndex(status.Message, "strict decoding error: ")
		return status.Message[max(start, 0):]
	}

	parts := []string{fmt.Sprintf("%d %s", status.Code, status.Reason)}
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			parts = append(parts, fmt.Sprintf("%s: %s", cause.Field, cause.Type))
		}
	}
	return strings.Join(parts, ", ") +
		"; its message is withheld, since it could quote the data: kubectl apply --dry-run=server shows it"
}

// needsOrigins reports whether any decision depends on the origins. If none does, the user needs no permission to list
// Secrets. They matter for copies, and if the host is a member, where an origin protects its namespace from removal.
func needsOrigins(s *snapshot.Snapshot, objects []*inputObject) bool {
	all := slices.Concat(
		valuesOf(s.Namespaces), valuesOf(s.Workloads), valuesOf(s.Addons), valuesOf(s.Profiles), valuesOf(s.Clusters))
	for _, object := range objects {
		all = append(all, object.typed)
	}
	return slices.ContainsFunc(all, func(object metav1.Object) bool {
		switch object := object.(type) {
		case *v1alpha1.FederatedNamespace:
			return len(object.Spec.Copies) > 0
		case *v1alpha1.FederatedWorkload:
			return len(object.Spec.Copies) > 0 || object.Spec.PropagateDependencies
		case *v1alpha1.FederatedAddon:
			return len(object.Spec.Copies) > 0
		case *v1alpha1.NamespaceProfile:
			return len(object.Spec.Copies) > 0
		case *v1alpha1.Cluster:
			return object.Status.ClusterID == s.ID
		}
		return false
	})
}

func valuesOf[T metav1.Object](objects map[string]T) []metav1.Object {
	var values []metav1.Object
	for _, object := range objects {
		values = append(values, object)
	}
	return values
}

// propose returns the host as it would be with the objects, once auto-federation has reacted to them.
func (cs *changeSet) propose(
	ctx context.Context, host *cli.Host, current *snapshot.Snapshot, objects []*inputObject,
) (*snapshot.Snapshot, error) {
	proposed := current.Clone()
	namespaces := map[string]*corev1.Namespace{}
	for _, object := range objects {
		cs.Host = append(cs.Host, object.hostChange())
		object.applyTo(proposed)
		if namespace, ok := object.typed.(*corev1.Namespace); ok {
			namespaces[namespace.Name] = namespace
		}
	}

	others, err := affectedNamespaces(ctx, host, current, proposed, objects)
	if err != nil {
		return nil, err
	}
	for _, namespace := range others {
		if namespaces[namespace.Name] == nil {
			// What is refused of a Namespace that is not among the objects is no fault of this change.
			_ = proposed.AutoFederate(namespace)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		if err := proposed.AutoFederate(namespaces[name]); err != nil {
			cs.addProblem("", model.Problem{Object: "Namespace/" + name, Reason: v1alpha1.ReasonInvalid, Message: err.Error()})
			cs.hasInvalidSource = true
		}
		warning := render.PodSecurityWarning(namespaces[name], proposed.Namespaces[name], proposed.Profile)
		if warning != "" {
			cs.warn("Namespace/%s: %s", name, warning)
		}
	}
	return proposed, nil
}

// affectedNamespaces returns the host's Namespaces whose generated sources may react to the objects. Auto-federation may
// undo an edit of such a source, and any Namespace may be waiting for a self-service profile.
func affectedNamespaces(
	ctx context.Context, host *cli.Host, current, proposed *snapshot.Snapshot, objects []*inputObject,
) ([]*corev1.Namespace, error) {
	becomesSelfService := func(object *inputObject) bool {
		profile, ok := object.typed.(*v1alpha1.NamespaceProfile)
		before := current.Profiles[object.GetName()]
		return ok && profile.Spec.SelfService && (before == nil || !before.Spec.SelfService)
	}
	if slices.ContainsFunc(objects, becomesSelfService) {
		all, err := snapshot.ListNamespaces(ctx, host)
		return slices.DeleteFunc(all, func(n *corev1.Namespace) bool {
			return proposed.Namespaces[n.Name] == nil && n.Annotations[v1alpha1.AnnotationProfiles] == ""
		}), err
	}

	var namespaces []*corev1.Namespace
	for source := range sourcesAmong(objects) {
		if !source.IsNamespace() || !render.IsAutoFederated(proposed.Namespaces[source.Key()]) {
			continue
		}
		live, err := cli.Find(ctx, host.Kube.CoreV1().Namespaces().Get, source.Key())
		if err != nil {
			return nil, host.Explain(err)
		}
		if live != nil {
			namespaces = append(namespaces, live)
		}
	}
	return namespaces, nil
}

// applyTo writes or deletes the object in a snapshot, as the API server would. A Namespace has no effect.
func (o *inputObject) applyTo(s *snapshot.Snapshot) {
	if !o.toDelete {
		s.Put(o.typed)
		return
	}
	live := findSource(s, model.SourceRef(o.qualifiedName()))
	if live == nil || len(live.Finalizers) == 0 {
		s.Delete(o.typed)
	} else if live.DeletionTimestamp == nil {
		terminating := live.Object.DeepCopyObject().(metav1.Object)
		terminating.SetDeletionTimestamp(new(metav1.NewTime(s.Now)))
		terminating.SetGeneration(live.Generation + 1)
		s.Put(terminating)
	}
}
