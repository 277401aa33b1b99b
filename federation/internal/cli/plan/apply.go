package plan

import (
	"context"
	"maps"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Everything in this file is a dry run of what kubectl would send.

// applyOptions say how the user will write the objects.
type applyOptions struct {
	namespace, fieldManager string
	serverSide, force       bool
	// replace is kubectl replace. isChosen says that the user has decided for or against it.
	replace, isChosen bool
	// deletes is kubectl delete.
	deletes bool
}

var (
	dryRun      = []string{metav1.DryRunAll}
	lastApplied = fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "annotations", corev1.LastAppliedConfigAnnotation))
)

// write returns what the host would store. live is nil for a new object.
func (o applyOptions) write(ctx context.Context, client dynamic.ResourceInterface, object, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object = object.DeepCopy()
	object.SetManagedFields(nil)
	switch {
	case o.serverSide:
		return o.applyOnServer(ctx, client, object, live)
	case live == nil:
		object.SetResourceVersion("")
		return client.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	case o.replace:
		if object.GetResourceVersion() == "" {
			object.SetResourceVersion(live.GetResourceVersion())
		}
		return client.Update(ctx, object, metav1.UpdateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	}
	patch, err := threeWayPatch(object, live, live)
	if err != nil {
		return nil, err
	}
	return merge(ctx, client, object.GetName(), patch)
}

func merge(ctx context.Context, client dynamic.ResourceInterface, name string, patch []byte) (*unstructured.Unstructured, error) {
	return client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
}

// applyOnServer also removes what only a client-side apply had set. kubectl hands those fields to the new
// manager and applies again, which no dry run can follow.
func (o applyOptions) applyOnServer(ctx context.Context, client dynamic.ResourceInterface, object, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	applied, err := client.Patch(ctx, object.GetName(), types.ApplyPatchType, body, metav1.PatchOptions{
		DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict, FieldManager: o.fieldManager, Force: &o.force,
	})
	if err != nil || live == nil || len(csaupgrade.FindFieldsOwners(live.GetManagedFields(), metav1.ManagedFieldsOperationUpdate, lastApplied)) == 0 {
		return applied, err
	}

	applied.SetManagedFields(live.GetManagedFields())
	patch, err := threeWayPatch(object, live, applied)
	if err != nil {
		return nil, err
	}
	documents, err := encode(live, applied)
	if err == nil {
		documents[1], err = jsonpatch.MergePatch(documents[1], patch)
	}
	if err == nil {
		patch, err = jsonpatch.CreateMergePatch(documents[0], documents[1])
	}
	if err != nil {
		return nil, err
	}
	return merge(ctx, client, object.GetName(), patch)
}

// threeWayPatch gives current what object has, and removes what live's last client-side apply had and object
// has not.
func threeWayPatch(object, live, current *unstructured.Unstructured) ([]byte, error) {
	last, applied := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if applied {
		// kubectl always sets this annotation, so it never removes the whole map, with the others' entries.
		annotations := map[string]string{}
		maps.Copy(annotations, object.GetAnnotations())
		annotations[corev1.LastAppliedConfigAnnotation] = last
		object.SetAnnotations(annotations)
	}
	documents, err := encode(object, current)
	if err != nil {
		return nil, err
	}
	return jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(last), documents[0], documents[1])
}

func encode(objects ...*unstructured.Unstructured) (documents [][]byte, err error) {
	documents = make([][]byte, len(objects))
	for i, object := range objects {
		if documents[i], err = object.MarshalJSON(); err != nil {
			return nil, err
		}
	}
	return documents, nil
}
