package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/atoll-federation/atoll/federation/internal/cli"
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
	if step.want.Kind == kindNamespace && step.live != nil {
		return cli.Unchanged, nil
	}
	patch := func(want *object, force bool) (*metav1.PartialObjectMetadata, error) {
		return s.clientFor(want).Patch(ctx, want.Name, types.ApplyPatchType, want.manifest, metav1.PatchOptions{FieldManager: cli.FieldManager, Force: &force})
	}
	applied, err := patch(step.want, false)
	if contested := contestedFields(err); len(contested) > 0 {
		var want *object
		if want, err = s.settle(step.want, contested); err == nil {
			applied, err = patch(want, true)
		}
	}
	switch {
	case err != nil:
		return "", err
	case step.live == nil:
		return cli.Created, nil
	case isUnchanged(step.live.ObjectMeta, applied.ObjectMeta):
		return cli.Unchanged, nil
	}
	return cli.Updated, nil
}

// isUnchanged goes by the generation where there is one, since a status changes the resource version too.
func isUnchanged(was, is metav1.ObjectMeta) bool {
	if was.Generation == 0 {
		return was.ResourceVersion == is.ResourceVersion
	}
	return was.Generation == is.Generation && maps.Equal(was.Labels, is.Labels) && maps.Equal(was.Annotations, is.Annotations)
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
func (s *site) settle(want *object, contested []string) (*object, error) {
	if want.Kind == kindDefinition || isPolicy(want) || want.GroupVersionKind().Group == rbacv1.GroupName {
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
func withoutFields(o *object, paths []string) (*object, error) {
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
	return wished(typed.ExtractItems(all.Leaves().RecursiveDifference(unwanted)).AsValue().Unstructured())
}
