package plan

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
)

// requestsAtOnce is how many dry runs a cluster gets at a time.
const requestsAtOnce = 8

// dryRunAll asks the host what it would store for each object.
func (o applyOptions) dryRunAll(ctx context.Context, env *cli.Env, host *cli.Host, objects []*given) error {
	config := rest.CopyConfig(host.Config)
	config.Wrap(inspect.ReadOnly)
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	defer env.Progress(fmt.Sprintf("Trying %d objects on the host", len(objects))).Done()
	faults := make([]error, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i, g := range objects {
		group.Go(func() error {
			err := o.dryRun(ctx, client.Resource(g.GroupVersionKind().GroupVersion().WithResource(g.resource)).Namespace(g.GetNamespace()), g)
			var answer apierrors.APIStatus
			switch {
			case apierrors.IsNotFound(err) && slices.ContainsFunc(objects, g.isInside):
				g.assumeCreated()
			case errors.Is(err, errAmbiguous), errors.Is(err, errNotDeletable):
				faults[i] = g.Errorf("%w", err)
			case errors.As(err, &answer):
				faults[i] = g.Errorf("the host refuses it: %s", g.describe(answer.Status()))
			default:
				return host.Explain(err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return joinFew(faults)
}

func (o applyOptions) dryRun(ctx context.Context, client dynamic.ResourceInterface, g *given) error {
	if o.deletes {
		return g.findToDelete(ctx, client)
	}
	var live, stored *unstructured.Unstructured
	// The controller writes status at any time. That must not pass for a difference.
	err := retry.OnError(retry.DefaultRetry, func(err error) bool { return errors.Is(err, errMoved) }, func() (err error) {
		if live, err = client.Get(ctx, g.GetName(), metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		stored, err = o.write(ctx, client, g.Unstructured, live)
		if err == nil && live != nil && live.GetResourceVersion() != stored.GetResourceVersion() {
			return errMoved
		}
		return err
	})
	if err != nil && !errors.Is(err, errMoved) {
		return err
	}
	if err := o.checkExport(ctx, client, g, live, stored); err != nil {
		return err
	}
	switch {
	case live == nil:
		g.action = actionCreate
	case isSame(live, stored):
		g.action = actionNone
	default:
		g.action = actionUpdate
	}
	g.typed = g.newObject()
	return runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, g.typed)
}

var errMoved = errors.New("the object changed between two requests")

// errAmbiguous is for an export that was edited by removing something, as kubectl label --dry-run prints it.
var errAmbiguous = errors.New("it was exported and lacks something that the host's object has, which kubectl apply would keep, " +
	"and kubectl replace, edit or label would remove: give --replace, or --replace=false")

// checkExport refuses to guess how an export will be written, where that matters.
func (o applyOptions) checkExport(ctx context.Context, client dynamic.ResourceInterface, g *given, live, applied *unstructured.Unstructured) error {
	if o.isChosen || live == nil || g.GetResourceVersion() == "" {
		return nil
	}
	replaced, err := applyOptions{replace: true}.write(ctx, client, g.Unstructured, live)
	if err == nil && !isSame(applied, replaced) {
		return errAmbiguous
	}
	return nil // the apply is what was asked for, and the host has accepted it
}

func isSame(a, b *unstructured.Unstructured) bool {
	return equality.Semantic.DeepEqual(withoutBookkeeping(a), withoutBookkeeping(b))
}

func withoutBookkeeping(object *unstructured.Unstructured) map[string]any {
	object = object.DeepCopy()
	object.SetManagedFields(nil)
	annotations := object.GetAnnotations()
	if delete(annotations, corev1.LastAppliedConfigAnnotation); len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
	return object.Object
}

// isInside reports whether other is the Namespace that holds g.
func (g *given) isInside(other *given) bool {
	return other.GetKind() == "Namespace" && other.GetName() == g.GetNamespace()
}

// assumeCreated stands in for the host, which can't try an object in a namespace that doesn't exist yet.
func (g *given) assumeCreated() {
	g.action = actionCreate
	if w, is := g.typed.(*v1alpha1.FederatedWorkload); is {
		w.Generation, w.Status = 1, v1alpha1.FederatedWorkloadStatus{}
	}
	secret, isSecret := g.typed.(*corev1.Secret)
	if !isSecret {
		return
	}
	if secret.Type == "" {
		secret.Type = corev1.SecretTypeOpaque
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
}

// describe withholds a refusal of a Secret that could quote its values: a webhook's, or one of a whole patch.
func (g *given) describe(refusal metav1.Status) string {
	lacksRight := refusal.Reason == metav1.StatusReasonForbidden && strings.Contains(refusal.Message, ` resource "secrets" in API group`)
	if !g.isSecret() || lacksRight || refusal.Reason == metav1.StatusReasonNotFound || refusal.Reason == metav1.StatusReasonConflict {
		return withoutEcho(refusal.Message)
	}
	parts := []string{fmt.Sprintf("%d %s", refusal.Code, refusal.Reason)}
	if refusal.Details != nil {
		for _, cause := range refusal.Details.Causes {
			parts = append(parts, fmt.Sprintf("%s: %s", cause.Field, cause.Type))
		}
	}
	return strings.Join(parts, ", ") + "; its words are withheld, since they could quote the data: kubectl apply --dry-run=server shows them"
}

// withoutEcho drops the whole object, which a server quotes before it names the field that a patch got wrong.
func withoutEcho(message string) string {
	if i := strings.LastIndex(message, "strict decoding error: "); i >= 0 {
		return message[i:]
	}
	return message
}
