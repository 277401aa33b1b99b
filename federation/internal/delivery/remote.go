package delivery

import (
	"context"
	"encoding/json"
	"maps"
	"path"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
)

// createOnly is a resource version that no object has. An apply that carries it creates an absent object
// and fails with 409 on a present one, where a plain apply would take it over unnoticed.
const createOnly = "1"

// remote is one object in a member. Each of its writes fails unless the object is still the one that was
// decided on.
type remote struct {
	member   member.Session
	resource servedKind
	name     cache.ObjectName
	// whole has its answers read whole, for their gist.
	whole bool
	// foreground keeps it, once deleted, until all that it owns is gone.
	foreground bool
}

// mayBeMistaken reports whether a write can have failed because the object was not the one decided on.
// A wrong UID is Invalid to the API server.
func mayBeMistaken(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
}

func (r remote) ref() manifest.Ref {
	return manifest.Ref{GroupKind: r.resource.kind.GroupKind(), Name: r.name.Name}
}

func (r remote) client() metadata.ResourceInterface {
	return r.member.Client().Resource(r.resource.GroupVersionResource).Namespace(r.name.Namespace)
}

// read returns nil if the object doesn't exist.
func (r remote) read(ctx context.Context) (*observed, error) {
	get := r.getMetadata
	if r.ref() == defaultAccount {
		get = r.getAccount
	} else if r.whole {
		get = r.getGist
	}
	live, err := get(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (r remote) getMetadata(ctx context.Context) (*observed, error) {
	object, err := r.client().Get(ctx, r.name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return observe(object), nil
}

func (r remote) getGist(ctx context.Context) (*observed, error) {
	return r.observeWhole(r.getWhole(ctx))
}

func (r remote) observeWhole(body []byte, err error) (*observed, error) {
	if err != nil {
		return nil, err
	}
	object, err := decodeWhole(r.ref().GroupKind, body)
	if err != nil {
		return nil, err
	}
	return object.observe(), nil
}

// getAccount reads the whole object, since its metadata can't tell whether it is pristine: a server records
// no field managers for an object that was created empty, whatever is done to it short of an apply. Its
// secrets don't count, since Kubernetes itself may list a token there.
func (r remote) getAccount(ctx context.Context) (*observed, error) {
	body, err := r.getWhole(ctx)
	if err != nil {
		return nil, err
	}
	var account corev1.ServiceAccount
	if err := json.Unmarshal(body, &account); err != nil {
		return nil, err
	}
	live := observe(&metav1.PartialObjectMetadata{ObjectMeta: account.ObjectMeta})
	live.pristine = len(account.Labels)+len(account.Annotations)+len(account.ImagePullSecrets) == 0 && account.AutomountServiceAccountToken == nil
	return live, nil
}

// getWhole returns the object as JSON.
func (r remote) getWhole(ctx context.Context) ([]byte, error) {
	return bodyOf(r.member.REST().Get().AbsPath(r.collection(), r.name.Name).Do(ctx))
}

// bodyOf is Result.Raw with the server's own words in its error.
func bodyOf(result rest.Result) ([]byte, error) {
	body, _ := result.Raw()
	return body, result.Error()
}

// collection returns the path of the object's kind, in its namespace if it has one.
func (r remote) collection() string {
	if r.name.Namespace == "" {
		return path.Join(apiPath(r.resource.GroupVersion()), r.resource.Resource)
	}
	return path.Join(apiPath(r.resource.GroupVersion()), "namespaces", r.name.Namespace, r.resource.Resource)
}

// forReal is the writer of lanes.
type forReal struct{}

func (forReal) write(ctx context.Context, r remote, object *bundle.Object, act action, live *observed) (*observed, error) {
	return r.apply(ctx, metadataFor(object, act, live), contentFor(object, live), live)
}

func (forReal) discard(ctx context.Context, r remote, act action, live *observed) error {
	if act == release {
		_, err := r.apply(ctx, metav1.ObjectMeta{}, nil, live)
		return err
	}
	if err := r.member.VerifyIdentity(ctx); err != nil {
		return err
	}
	// Either way is named, since a Job's default would orphan its pods.
	propagation := metav1.DeletePropagationBackground
	if r.foreground {
		propagation = metav1.DeletePropagationForeground
	}
	return r.client().Delete(ctx, r.name.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &live.uid, ResourceVersion: &live.version},
		PropagationPolicy: &propagation,
	})
}

func (forReal) remnant(ctx context.Context, r remote) (*observed, error) {
	return r.read(ctx)
}

// metadataFor adds the marks that say how the object came to be Atoll's.
func metadataFor(o *bundle.Object, act action, live *observed) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Labels: o.Labels, Annotations: o.Annotations}
	switch {
	case act == adopt, act == update && live.adopted:
		meta.Annotations = bundle.With(meta.Annotations, v1alpha1.AnnotationAdopted, "true")
	case o.GroupKind == manifest.Namespace && (act == create || live.created):
		meta.Annotations = bundle.With(meta.Annotations, v1alpha1.AnnotationCreated, "true")
	}
	return meta
}

// guarded adds the preconditions of an apply, which creates the object if live is nil.
func guarded(meta metav1.ObjectMeta, live *observed) metav1.ObjectMeta {
	meta.ResourceVersion = createOnly
	if live != nil {
		// The UID keeps an object that has gone from being created. The version keeps one that has changed
		// hands, unseen by the watch, from being taken back.
		meta.UID, meta.ResourceVersion = live.uid, live.version
	}
	return meta
}

func applyOptions() metav1.PatchOptions {
	return metav1.PatchOptions{FieldManager: v1alpha1.FieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict}
}

func (r remote) apply(ctx context.Context, meta metav1.ObjectMeta, content map[string]any, live *observed) (*observed, error) {
	body, err := r.encode(guarded(meta, live), content)
	if err != nil {
		return nil, err
	}
	if err := r.member.VerifyIdentity(ctx); err != nil {
		return nil, err
	}
	if r.whole {
		return r.observeWhole(r.patchWhole(ctx, body, applyOptions()))
	}
	written, err := r.client().Patch(ctx, r.name.Name, types.ApplyPatchType, body, applyOptions())
	if err != nil {
		return nil, err
	}
	return observe(written), nil
}

// patchWhole applies body, and returns the object as JSON.
func (r remote) patchWhole(ctx context.Context, body []byte, options metav1.PatchOptions) ([]byte, error) {
	return bodyOf(r.member.REST().Patch(types.ApplyPatchType).AbsPath(r.collection(), r.name.Name).Body(body).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Do(ctx))
}

// couldCreate returns nil if the member would create the object once its name is free. A server looks at
// the name last, after authorization, validation and admission.
func (r remote) couldCreate(ctx context.Context, object *bundle.Object) error {
	body, err := r.encode(metav1.ObjectMeta{Labels: object.Labels, Annotations: object.Annotations}, object.Content)
	if err != nil {
		return err
	}
	err = r.member.REST().Post().AbsPath(r.collection()).
		Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict).
		SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (r remote) encode(meta metav1.ObjectMeta, content map[string]any) ([]byte, error) {
	meta.Namespace, meta.Name = r.name.Parts()
	object := map[string]any{}
	maps.Copy(object, content)
	object["apiVersion"], object["kind"] = r.resource.kind.ToAPIVersionAndKind()
	object["metadata"] = meta
	return json.Marshal(object)
}

func apiPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}
