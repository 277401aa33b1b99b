package wrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/input"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// wrapWorkload makes a workload of the input. file is nil unless --update is given.
func (o *options) wrapWorkload(ctx context.Context, objects []input.Object, file *sourceFile) (*result, error) {
	if file != nil {
		var saved v1alpha1.FederatedWorkload
		if err := file.decode(o.name, o.namespace, &saved); err != nil {
			return nil, err
		}
		o.namespace = cmp.Or(o.namespace, saved.Namespace)
		o.spec = saved.Spec
	}
	objects = o.withoutExcluded(objects)
	namespace, err := o.namespaceOf(objects)
	if err != nil {
		return nil, err
	}
	objects = o.withoutUnused(objects, namespace, o.fromNamespace)

	b := newBuilder(workloadKind, o.spec.ConflictPolicy, o.spec.Variables)
	b.namespace = namespace
	b.fromNamespace = o.fromNamespace
	b.kinds, err = o.kinds.resolve(ctx, o.env, namespace)
	if err != nil {
		return nil, err
	}
	if err := o.addAll(b, objects); err != nil {
		return nil, err
	}
	w, err := b.workload(o.name, o.spec)
	if err != nil {
		return nil, err
	}

	r := &result{sources: []source{{Object: w, manifests: w.Spec.Manifests}}}
	if len(w.Spec.Copies) > len(o.spec.Copies) {
		r.sources[0].copies = w.Spec.Copies
	}
	for _, origin := range b.origins {
		origin.Namespace = namespace
		r.origins = append(r.origins, origin)
	}
	var copies []manifest.Ref
	for _, c := range w.Spec.Copies {
		copies = append(copies, manifest.Ref{GroupKind: schema.GroupKind{Kind: c.Kind}, Name: c.Name})
	}
	r.warnings = slices.Concat(b.warnings(copies, w.Spec.PropagateDependencies), b.failoverWarnings(&w.Spec))
	return r, nil
}

// workload returns the FederatedWorkload. It fails if the API server's limits or the controller-manager would reject
// it.
func (b *builder) workload(name string, spec v1alpha1.FederatedWorkloadSpec) (*v1alpha1.FederatedWorkload, error) {
	const split = "split the input into several workloads"
	switch {
	case len(b.manifests) == 0:
		return nil, errors.New("a workload needs a manifest, and the input has none; " +
			"to copy only Secrets, list them in the copies of a FederatedNamespace")
	case len(b.manifests) > maxManifests:
		return nil, fmt.Errorf("there are %d manifests, and a workload may have %d; %s",
			len(b.manifests), maxManifests, split)
	}
	w := &v1alpha1.FederatedWorkload{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: workloadKind.apiName},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: b.namespace},
		Spec:       spec,
	}
	w.Spec.Manifests = encodeManifests(b.manifests)
	for _, origin := range b.origins {
		if !slices.ContainsFunc(w.Spec.Copies, func(c v1alpha1.Copy) bool { return c.Kind == origin.Kind && c.Name == origin.Name }) {
			w.Spec.Copies = append(w.Spec.Copies, v1alpha1.Copy{Kind: origin.Kind, Name: origin.Name})
		}
	}
	if len(w.Spec.Copies) > maxCopies {
		return nil, fmt.Errorf("there are %d Secrets and ConfigMaps to copy, and a workload may name %d; %s",
			len(w.Spec.Copies), maxCopies, split)
	}
	layer, err := render.WorkloadLayer(w, b.kinds.Kinds)
	if err != nil {
		return nil, err
	}
	_, err = render.Compose(w.Namespace, layer)
	switch {
	case err != nil && (len(spec.Overrides) > 0 || spec.Variables):
		return nil, err
	case err != nil:
		// With no overrides or variables, the only possible error is the total size of the manifests.
		return nil, fmt.Errorf("%w; %s, or label large ConfigMaps %s=true to have them copied",
			err, split, v1alpha1.LabelCopy)
	}
	// An override or a variable may complete a RoleBinding in each member.
	isForBinding := func(o v1alpha1.Override) bool { return strings.HasPrefix(o.Target.Kind, manifest.RoleBinding.Kind) }
	hasVariable := func(o manifest.Object) bool {
		return o.GroupKind == manifest.RoleBinding && firstVariable(o.Content) != ""
	}
	if slices.ContainsFunc(spec.Overrides, isForBinding) || spec.Variables && slices.ContainsFunc(b.manifests, hasVariable) {
		return w, nil
	}
	return w, render.CheckRoleBindings(b.manifests, b.namespace)
}
