package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
)

// carriedOver are the fields that init fills from the live Deployment and its own flags, whoever set them.
var carriedOver = []string{
	`.spec.template.spec.containers[name="` + containerName + `"].image`,
	`.spec.template.spec.containers[name="` + containerName + `"].args`,
}

func (s *site) applyAll(ctx context.Context, steps []step) error {
	for _, step := range steps {
		change, err := s.apply(ctx, step)
		if err != nil {
			return fmt.Errorf("applying %s: %w; init is safe to repeat", describe(step.want), s.host.Explain(err))
		}
		s.env.Say("%s %s", describe(step.want), change)
	}
	return nil
}

func (s *site) apply(ctx context.Context, step step) (cli.Change, error) {
	// The Pod Security labels could lock out whatever else runs in a namespace that was there before.
	if step.want.GetKind() == kindNamespace && step.live != nil {
		return cli.Unchanged, nil
	}
	client, options := s.clientFor(step.want), metav1.ApplyOptions{FieldManager: cli.FieldManager}
	applied, err := client.Apply(ctx, step.want.GetName(), step.want, options)
	if contested := contestedFields(err); len(contested) > 0 {
		var want object
		if want, err = s.settle(step.want, contested); err == nil {
			options.Force = true
			applied, err = client.Apply(ctx, want.GetName(), want, options)
		}
	}
	switch {
	case err != nil:
		return "", err
	case step.live == nil:
		return cli.Created, nil
	case equality.Semantic.DeepEqual(essence(step.live), essence(applied)):
		return cli.Unchanged, nil
	}
	return cli.Updated, nil
}

// contestedFields returns the fields that an apply failed on because others have given them other values.
func contestedFields(err error) (paths []string) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			if cause.Type == metav1.CauseTypeFieldManagerConflict {
				paths = append(paths, cause.Field)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// settle returns what to apply by force. The controller can't work with other CRDs or rights than its own.
// All else is the operator's to tune.
func (s *site) settle(want object, contested []string) (object, error) {
	if want.GetKind() == kindDefinition || want.GroupVersionKind().Group == rbacv1.GroupName {
		s.env.Warn("%s: replacing what others have set in %s", describe(want), strings.Join(contested, ", "))
		return want, nil
	}
	kept := slices.DeleteFunc(contested, func(path string) bool { return slices.Contains(carriedOver, path) })
	if len(kept) == 0 {
		return want, nil
	}
	s.env.Note("%s: keeping what others have set in %s", describe(want), strings.Join(kept, ", "))
	return withoutFields(want, kept)
}

// withoutFields takes paths as the API server spells them in a conflict.
func withoutFields(o object, paths []string) (object, error) {
	converter := applyconfigurations.NewTypeConverter(scheme.Scheme)
	typed, err := converter.ObjectToTyped(o)
	if err != nil {
		return nil, err
	}
	all, err := typed.ToFieldSet()
	if err != nil {
		return nil, err
	}
	unwanted := fieldpath.NewSet()
	all.Iterate(func(path fieldpath.Path) {
		if slices.Contains(paths, path.String()) {
			unwanted.Insert(path)
		}
	})
	// Extracting the rest leaves no null behind where a map has lost its last key.
	rest, _ := typed.ExtractItems(all.Leaves().RecursiveDifference(unwanted)).AsValue().Unstructured().(map[string]any)
	return &unstructured.Unstructured{Object: rest}, nil
}

// essence leaves out what changes by itself.
func essence(o object) object {
	o = o.DeepCopy()
	o.SetResourceVersion("")
	o.SetManagedFields(nil)
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", "deployment.kubernetes.io/revision")
	if len(o.GetAnnotations()) == 0 {
		o.SetAnnotations(nil)
	}
	delete(o.Object, "status")
	return o
}
