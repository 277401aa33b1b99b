package apply

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// An add-on can bring the kinds of its own objects, and the webhooks that admit them. This file has the order that follows.

// definitionOf returns a bundle's CustomResourceDefinition of a kind, or nil.
func definitionOf(b *bundle.Bundle, kind schema.GroupKind) *bundle.Object {
	for i := range b.Objects {
		if defined, _ := b.Objects[i].DefinedKind(); defined == kind {
			return &b.Objects[i]
		}
	}
	return nil
}

func servesVersion(definition *bundle.Object, version string) bool {
	versions, _, _ := unstructured.NestedFieldNoCopy(definition.Content, fieldSpec, "versions")
	items, _ := versions.([]any)
	return slices.ContainsFunc(items, func(item any) bool {
		fields, _ := item.(map[string]any)
		return fields["name"] == version && fields["served"] == true
	})
}

// awaitKind handles an object whose kind the bundle defines, and the member doesn't serve yet. The kind's watch has the bundle
// applied again once it does. That wait is no failure, unless something is wrong with the definition.
func (a *attempt) awaitKind(ctx context.Context, desired, definition *bundle.Object) (decision, error) {
	switch {
	case a.isDryRun:
		target := a.remote(apiResource{kind: desired.GroupVersionKind()}, desired.Ref)
		return a.write(ctx, target, desired, nil, decision{action: Create})
	case a.isPaused():
		return decision{problem: pausedProblem(Create)}, nil
	case !servesVersion(definition, desired.Version):
		return blocked(v1alpha1.ReasonApplyFailed, definition.String()+" serves no version "+desired.Version+"; check the apiVersion"), nil
	}
	for _, failure := range a.failures {
		if failure.ref == definition.Ref {
			return decision{problem: waitsFor(failure, definition.String())}, nil
		}
	}
	if state, _ := a.cache.healthOf(a.Bundle, definition, nil); state.Failed {
		return blocked(v1alpha1.ReasonApplyFailed, "the member doesn't accept "+definition.String()+": "+state.Message), nil
	}
	apiVersion, _ := desired.GroupVersionKind().ToAPIVersionAndKind()
	d := blocked(v1alpha1.ReasonProgressing, "it waits until the member serves its kind in "+apiVersion)
	d.problem.isWait = true
	return d, nil
}

// needsController reports whether objects of a kind may depend on the pods of an add-on, as custom resources and webhooks do.
func needsController(kind schema.GroupKind) bool {
	return health.IsCustom(kind) || manifest.InterceptsRequests(kind)
}

// awaitsBackend returns a problem if an object would begin to intercept requests, although a built-in object before it could not
// be created. The API server might otherwise ask a webhook that doesn't run to admit the very objects that start it.
//
// It doesn't wait for pods, since some become ready only once their webhook configuration exists.
func (a *attempt) awaitsBackend(ctx context.Context, desired *bundle.Object) *problem {
	if !manifest.InterceptsRequests(desired.GroupKind) || a.paused {
		return nil
	}
	i := slices.IndexFunc(a.failures, func(f outcome) bool {
		return !f.owned && f.problem.reason != v1alpha1.ReasonConflict && !needsController(f.ref.GroupKind)
	})
	if i < 0 {
		return nil
	}
	if object, err := a.find(ctx, desired); err == nil && object.live == nil {
		return waitsFor(a.failures[i], a.failures[i].ref.String())
	}
	return nil // applying it reports any error
}

// isAtollsOwn reports whether an object in a member has the labels of Atoll's installation, or of a credential that join made.
func isAtollsOwn(labels map[string]string) bool {
	return labels["app.kubernetes.io/name"] == "atoll" || labels[v1alpha1.LabelJoinedAs] != ""
}

// createRecordNamespace creates the namespace for the records of add-ons. It belongs to no source, so nothing deletes it.
func (a *attempt) createRecordNamespace(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	resource, _ := resolveKind(ctx, a.cache.Session, bundle.NamespaceKind) // a built-in kind needs no request
	target := a.remote(resource, namespaceRef(addonRecordNamespace))
	live, err := target.read(ctx)
	if live != nil || err != nil {
		return err
	}
	_, err = target.post(ctx, metav1.ObjectMeta{}, nil, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// adviseFor completes the advice at the end of a message for a source that may need any permission.
func adviseFor(source model.SourceRef, message string) string {
	if source.IsAddon() && strings.Contains(message, GrantAdvice) {
		return message + " --all-kinds"
	}
	return message
}
