package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/spf13/pflag"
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

// This file sends, as dry runs, the requests that kubectl would send for one object.

// kubectlOptions say how the user will run kubectl.
type kubectlOptions struct {
	// dryRunOptional lets a user who may only read workloads plan them.
	dryRunOptional bool

	namespace      string
	delete         bool
	serverSide     bool
	fieldManager   string
	forceConflicts bool
	replace        bool
	// replaceGiven is true if the user gave --replace with either value.
	replaceGiven bool
}

func (k *kubectlOptions) addFlags(f *pflag.FlagSet) {
	f.StringVarP(&k.namespace, "namespace", "n", "",
		"The namespace of the workloads, Secrets and ConfigMaps that have none. Defaults to the context's namespace.")
	f.BoolVar(&k.replace, "replace", false, "Plan for kubectl replace, edit or label: what an object lacks is removed.")
	f.BoolVar(&k.delete, "delete", false,
		"Plan for kubectl delete, of FederatedWorkloads, FederatedAddons, Secrets and ConfigMaps.")
	f.BoolVar(&k.serverSide, "server-side", false, "Plan for kubectl apply --server-side.")
	f.StringVar(&k.fieldManager, "field-manager", "kubectl", "The field manager, with --server-side.")
	f.BoolVar(&k.forceConflicts, "force-conflicts", false, "Take over other managers' fields, with --server-side.")
}

func (k *kubectlOptions) validate() error {
	switch {
	case k.replace && k.serverSide:
		return errors.New("give --replace or --server-side, not both")
	case k.delete && (k.replace || k.serverSide):
		return errors.New("--delete can't be combined with --replace or --server-side")
	case k.forceConflicts && !k.serverSide:
		return errors.New("--force-conflicts needs --server-side")
	}
	return nil
}

var (
	dryRunAll = []string{metav1.DryRunAll}
	// lastAppliedField is the field whose manager has run a client-side apply.
	lastAppliedField = fieldpath.NewSet(
		fieldpath.MakePathOrDie("metadata", "annotations", corev1.LastAppliedConfigAnnotation))
)

const strict = metav1.FieldValidationStrict

// write returns what the host would store for an object. live is nil if the object doesn't exist yet.
func (k *kubectlOptions) write(
	ctx context.Context, client dynamic.ResourceInterface, object, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	object = object.DeepCopy()
	object.SetManagedFields(nil)
	switch {
	case k.serverSide:
		return k.serverSideApply(ctx, client, object, live)
	case live == nil:
		object.SetResourceVersion("")
		return client.Create(ctx, object, metav1.CreateOptions{DryRun: dryRunAll, FieldValidation: strict})
	case k.replace:
		object.SetResourceVersion(cmp.Or(object.GetResourceVersion(), live.GetResourceVersion()))
		return client.Update(ctx, object, metav1.UpdateOptions{DryRun: dryRunAll, FieldValidation: strict})
	}
	patch, err := threeWayPatch(object, live, live)
	if err != nil {
		return nil, err
	}
	return client.Patch(ctx, object.GetName(), types.MergePatchType, patch, patchOptions())
}

// writeLocally is like write, but sends no request. So nothing is validated, and no default is filled in. Only the
// host can work out a server-side apply or a replace.
func (k *kubectlOptions) writeLocally(object, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if k.serverSide || k.replace {
		return nil, errNeedsDryRun
	}
	if live == nil {
		return object, nil
	}
	stored := live.DeepCopy()
	patch, patchErr := threeWayPatch(object, live, live)
	liveJSON, err := live.MarshalJSON()
	if err != nil || patchErr != nil {
		return nil, errors.Join(err, patchErr)
	}
	patched, err := jsonpatch.MergePatch(liveJSON, patch)
	if err != nil {
		return nil, err
	}
	return stored, stored.UnmarshalJSON(patched)
}

func patchOptions() metav1.PatchOptions {
	return metav1.PatchOptions{DryRun: dryRunAll, FieldValidation: strict}
}

// serverSideApply also removes the fields that only an earlier client-side apply had set. kubectl does that by giving
// them to the new field manager and applying again, which dry runs can't reproduce. So this sends one equivalent merge
// patch.
func (k *kubectlOptions) serverSideApply(
	ctx context.Context, client dynamic.ResourceInterface, object, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	applyOptions := patchOptions()
	applyOptions.FieldManager = k.fieldManager
	applyOptions.Force = &k.forceConflicts
	applied, err := client.Patch(ctx, object.GetName(), types.ApplyPatchType, body, applyOptions)
	if err != nil || live == nil || !wasAppliedClientSide(live) {
		return applied, err
	}

	applied.SetManagedFields(live.GetManagedFields())
	patch, err := migrationPatch(object, live, applied)
	if err != nil {
		return nil, err
	}
	return client.Patch(ctx, object.GetName(), types.MergePatchType, patch, patchOptions())
}

func wasAppliedClientSide(live *unstructured.Unstructured) bool {
	owners := csaupgrade.FindFieldsOwners(live.GetManagedFields(), metav1.ManagedFieldsOperationUpdate, lastAppliedField)
	return len(owners) > 0
}

// migrationPatch returns the patch that turns live into applied, without the fields that object has dropped since the
// last client-side apply.
func migrationPatch(object, live, applied *unstructured.Unstructured) ([]byte, error) {
	dropFields, err := threeWayPatch(object, live, applied)
	if err != nil {
		return nil, err
	}
	liveJSON, appliedJSON, err := marshalBoth(live, applied)
	if err != nil {
		return nil, err
	}
	target, err := jsonpatch.MergePatch(appliedJSON, dropFields)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(liveJSON, target)
}

// threeWayPatch returns the patch for current that sets the fields of object, and removes those that live's last
// client-side apply had and object doesn't have.
func threeWayPatch(object, live, current *unstructured.Unstructured) ([]byte, error) {
	lastApplied, found := live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if found {
		// kubectl always sets this annotation, so its patch never removes the whole map with other writers' entries.
		annotations := map[string]string{}
		maps.Copy(annotations, object.GetAnnotations())
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		object.SetAnnotations(annotations)
		file, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		annotations[corev1.LastAppliedConfigAnnotation] = string(file)
		object.SetAnnotations(annotations)
	}
	objectJSON, currentJSON, err := marshalBoth(object, current)
	if err != nil {
		return nil, err
	}
	return jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(lastApplied), objectJSON, currentJSON)
}

func marshalBoth(a, b *unstructured.Unstructured) ([]byte, []byte, error) {
	aJSON, aErr := a.MarshalJSON()
	bJSON, bErr := b.MarshalJSON()
	return aJSON, bJSON, errors.Join(aErr, bErr)
}
