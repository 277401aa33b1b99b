package apply

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Some fields can't be changed. Atoll deletes the object and creates it again if that loses nothing: for a RoleBinding, a
// ConfigMap or a Secret, which have no state beyond their manifests, for a Job that has finished, and for a StatefulSet
// whose pods stay. Any other such change is reported.

var (
	dataFields = []string{"data", "binaryData", "immutable", "type"}
	// immutableFields has, for the kinds that may be replaced, the top-level fields whose change can make that necessary.
	immutableFields = map[schema.GroupKind][]string{
		manifest.RoleBinding:        {"roleRef"},
		manifest.ClusterRoleBinding: {"roleRef"},
		manifest.ConfigMap:          dataFields,
		manifest.Secret:             dataFields,
		manifest.Job:                {fieldSpec},
		manifest.StatefulSet:        {fieldSpec},
	}
)

// replaceIfImmutable handles the rejection of a write to an object that exists.
func (a *attempt) replaceIfImmutable(
	ctx context.Context, object liveObject, desired *bundle.Object, d decision, rejection error,
) (decision, error) {
	mayBeImmutable := slices.ContainsFunc(invalidFields(rejection), func(field string) bool {
		name, _, _ := strings.Cut(field, ".")
		return slices.Contains(immutableFields[desired.GroupKind], name)
	})
	if !mayBeImmutable {
		return d, rejection
	}
	if desired.GroupKind == manifest.StatefulSet && d.action == Update {
		return a.growClaimTemplates(ctx, object, desired, d, rejection)
	}
	if desired.GroupKind == manifest.Job && d.action == Update {
		unchanged, err := object.withLiveTemplate(ctx, desired)
		if err != nil {
			return d, err
		}
		if unchanged != nil {
			return a.write(ctx, object.remote, unchanged, object.live, d)
		}
	}
	// If the member would create the object, nothing but the existing one can be in the way.
	if err := object.checkCreate(ctx, desired); err != nil {
		return d, err
	}

	refuse := func(advice string) (decision, error) {
		d.problem = &problem{
			reason:  v1alpha1.ReasonApplyFailed,
			message: a.describe(rejection, desired.Origin != "") + "; " + advice,
		}
		return d, nil
	}
	switch {
	case d.action == Adopt:
		return refuse("Atoll deletes nothing to adopt it, so adopt it unchanged first, or delete it in the member")
	case desired.GroupKind == manifest.Job && !object.health().Finished:
		return refuse("the Job is replaced once it has finished; to start the new one now, give it another name")
	}
	return a.recreate(ctx, object, desired, d)
}

// withLiveTemplate returns a Job with the pod template that it has in the member, if that differs although the manifest's
// spec has not changed. Admission control has then changed it on creation, which is no reason to run the Job again.
func (o liveObject) withLiveTemplate(ctx context.Context, desired *bundle.Object) (*bundle.Object, error) {
	full, err := o.readFull(ctx, o.live)
	if err != nil {
		return nil, err
	}
	template, found, _ := unstructured.NestedMap(full.content, fieldSpec, "template")
	desiredTemplate, _, _ := unstructured.NestedFieldNoCopy(desired.Enforced, fieldSpec, "template")
	isUnchanged := desired.HasDigest(full.Annotations[bundle.AnnotationDigest], o.live.sourceUID)
	if !found || !isUnchanged || reflect.DeepEqual(template, desiredTemplate) {
		return nil, nil
	}
	job := *desired
	job.Enforced = runtime.DeepCopyJSON(desired.Enforced)
	return &job, unstructured.SetNestedMap(job.Enforced, template, fieldSpec, "template")
}

// recreate deletes an object and creates it again. The create ignores a pause, so that the object is not left deleted.
func (a *attempt) recreate(ctx context.Context, object liveObject, desired *bundle.Object, d decision) (decision, error) {
	err := a.discard(ctx, object.remote, Delete, object.live)
	switch {
	case err != nil:
		return d, err
	case a.isRecordedKind(desired) && !a.isDryRun:
		return a.writeJob(ctx, object.remote, desired, nil, decision{action: Create})
	}
	return a.write(ctx, object.remote, desired, nil, decision{action: Create})
}
