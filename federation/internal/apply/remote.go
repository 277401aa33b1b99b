package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/member"
)

// remote makes the requests for one object in a member.
type remote struct {
	session  member.Session
	resource apiResource
	name     cache.ObjectName
	// isQualified is true if the object's Ref has its namespace.
	isQualified bool
	// propagation says what a delete does with the objects that this one owns. It defaults to Background.
	propagation metav1.DeletionPropagation
}

func (r remote) ref() manifest.Ref {
	ref := manifest.Ref{GroupKind: r.resource.kind.GroupKind(), Name: r.name.Name}
	if r.isQualified {
		ref.Namespace = r.name.Namespace
	}
	return ref
}

func (r remote) client() metadata.ResourceInterface {
	return r.session.Client().Resource(r.resource.GroupVersionResource).Namespace(r.name.Namespace)
}

// collectionPath returns the URL path of the object's resource, within its namespace if it has one.
func (r remote) collectionPath() string {
	if r.name.Namespace == "" {
		return path.Join(apiPath(r.resource.GroupVersion()), r.resource.Resource)
	}
	return path.Join(apiPath(r.resource.GroupVersion()), "namespaces", r.name.Namespace, r.resource.Resource)
}

// read returns the object's current state, or nil if it doesn't exist.
func (r remote) read(ctx context.Context) (live *observed, err error) {
	if needsSummary(r.ref().GroupKind) {
		live, err = r.observeJSON(r.getJSON(ctx))
	} else {
		live, err = r.getMetadata(ctx)
	}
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

// getJSON returns the full object.
func (r remote) getJSON(ctx context.Context) ([]byte, error) {
	return responseBody(r.session.REST().Get().AbsPath(r.collectionPath(), r.name.Name).Do(ctx))
}

// observeJSON returns the state and the summary of the object in a response.
func (r remote) observeJSON(body []byte, err error) (*observed, error) {
	if err != nil {
		return nil, err
	}
	object, err := summarize(r.ref().GroupKind, body)
	if err != nil {
		return nil, err
	}
	return object.observe(), nil
}

// responseBody is like Result.Raw, but its error includes the API server's message.
func responseBody(result rest.Result) ([]byte, error) {
	body, _ := result.Raw()
	return body, result.Error()
}

// apply applies the object, provided that it is still as live describes it. If live is nil, it must not exist.
func (r remote) apply(
	ctx context.Context, meta metav1.ObjectMeta, content map[string]any, live *observed,
) (*observed, error) {
	body, err := r.encode(withPreconditions(meta, live), content)
	if err != nil {
		return nil, err
	}
	if err := r.session.VerifyIdentity(ctx); err != nil {
		return nil, err
	}
	if needsSummary(r.ref().GroupKind) {
		return r.observeJSON(responseBody(r.send(ctx, types.ApplyPatchType, body, applyOptions())))
	}
	written, err := r.client().Patch(ctx, r.name.Name, types.ApplyPatchType, body, applyOptions())
	if err != nil {
		return nil, err
	}
	return observe(written), nil
}

// send sends a patch whose response is the full object.
func (r remote) send(ctx context.Context, patchType types.PatchType, body []byte, options metav1.PatchOptions) rest.Result {
	return r.session.REST().Patch(patchType).
		AbsPath(r.collectionPath(), r.name.Name).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		Body(body).
		Do(ctx)
}

func applyOptions() metav1.PatchOptions {
	return metav1.PatchOptions{
		FieldManager:    v1alpha1.FieldManager,
		Force:           new(true),
		FieldValidation: metav1.FieldValidationStrict,
	}
}

// createOnlyVersion is a resource version that no object has. An apply that carries it creates an absent object, and
// fails with 409 for an existing one, which a plain apply would silently take over.
const createOnlyVersion = "1"

// withPreconditions adds the preconditions of an apply. The UID keeps a deleted object from being created again. The
// resource version keeps Atoll from taking back an object whose owner has changed before the watch reported it.
func withPreconditions(meta metav1.ObjectMeta, live *observed) metav1.ObjectMeta {
	if live == nil {
		meta.ResourceVersion = createOnlyVersion
		return meta
	}
	meta.UID = live.uid
	meta.ResourceVersion = live.resourceVersion
	return meta
}

// patch sends a patch that is not an apply, and returns the object's metadata. The patch must have its own preconditions.
func (r remote) patch(ctx context.Context, patchType types.PatchType, patch map[string]any) (*observed, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	if err := r.session.VerifyIdentity(ctx); err != nil {
		return nil, err
	}
	written, err := r.client().Patch(ctx, r.name.Name, patchType, body, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager})
	if err != nil {
		return nil, err
	}
	return observe(written), nil
}

// delete deletes the object, provided that it is still as live describes it.
func (r remote) delete(ctx context.Context, live *observed) error {
	if err := r.session.VerifyIdentity(ctx); err != nil {
		return err
	}
	// The policy is always explicit, since the default for a Job would orphan its pods.
	propagation := cmp.Or(r.propagation, metav1.DeletePropagationBackground)
	return r.client().Delete(ctx, r.name.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &live.uid, ResourceVersion: &live.resourceVersion},
		PropagationPolicy: &propagation,
	})
}

// checkCreate returns nil if the member would create the object once its name is free. The API server checks the name
// last, after authorization, validation and admission.
func (r remote) checkCreate(ctx context.Context, desired *bundle.Object) error {
	meta := metav1.ObjectMeta{Labels: desired.Labels, Annotations: desired.Annotations}
	_, err := r.post(ctx, meta, desired.Content, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// post creates the object without server-side apply, and returns it in full.
func (r remote) post(
	ctx context.Context, meta metav1.ObjectMeta, content map[string]any, options metav1.CreateOptions,
) ([]byte, error) {
	body, err := r.encode(meta, content)
	if err != nil {
		return nil, err
	}
	if err := r.session.VerifyIdentity(ctx); err != nil {
		return nil, err
	}
	options.FieldManager = v1alpha1.FieldManager
	options.FieldValidation = metav1.FieldValidationStrict
	return responseBody(r.session.REST().Post().
		AbsPath(r.collectionPath()).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Content-Type", "application/json").
		Body(body).
		Do(ctx))
}

// encode returns the object as JSON, with the given metadata and content.
func (r remote) encode(meta metav1.ObjectMeta, content map[string]any) ([]byte, error) {
	meta.Namespace, meta.Name = r.name.Parts()
	object := map[string]any{}
	maps.Copy(object, content)
	object["apiVersion"], object["kind"] = r.resource.kind.ToAPIVersionAndKind()
	object["metadata"] = meta
	return json.Marshal(object)
}

// document returns the object as decoded JSON.
func (r remote) document(meta metav1.ObjectMeta, content map[string]any) (object map[string]any, err error) {
	body, err := r.encode(meta, content)
	if err != nil {
		return nil, err
	}
	err = kjson.Unmarshal(body, &object)
	return object, err
}

// get reads the full object into a typed one.
func (r remote) get(ctx context.Context, into any) error {
	body, err := r.getJSON(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
