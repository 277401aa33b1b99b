package plan

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// suppose returns the host as it would be with the objects, once the short way has followed them.
func (p *changeSet) suppose(ctx context.Context, host *cli.Host, now *inspect.State, objects []*given) (*inspect.State, error) {
	next, namespaces := now.Clone(), map[string]*corev1.Namespace{}
	for _, g := range objects {
		p.Host = append(p.Host, hostChange{Action: g.action, Object: g.GetKind() + "/" + g.GetName(), Namespace: g.GetNamespace(), Location: g.Place})
		g.putInto(next)
		if namespace, is := g.typed.(*corev1.Namespace); is {
			namespaces[namespace.Name] = namespace
		}
	}
	for source := range sourcesAmong(objects) {
		name := source.Key()
		if source.IsWorkload() || namespaces[name] != nil || !render.IsAutoFederated(next.Namespaces[name]) {
			continue
		}
		switch live, err := cli.Find(ctx, host.Kube.CoreV1().Namespaces().Get, name); {
		case err != nil:
			return nil, host.Explain(err)
		case live != nil:
			namespaces[name] = live
		}
	}
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		if err := next.FollowShortWay(namespaces[name]); err != nil {
			p.Problems = append(p.Problems, problem{Object: "Namespace/" + name, Reason: v1alpha1.ReasonInvalid, Message: err.Error()})
			p.refused = true
		}
	}
	return next, nil
}

// putInto leaves a Namespace out: a State has only the source that it stands for.
func (g *given) putInto(s *inspect.State) {
	if g.toDelete {
		g.deleteFrom(s)
		return
	}
	switch object := g.typed.(type) {
	case *v1alpha1.FederatedWorkload:
		s.Workloads[inspect.Key(object)] = object
	case *v1alpha1.Cluster:
		s.Clusters[object.Name] = object
	case *v1alpha1.FederatedNamespace:
		s.Namespaces[object.Name] = object
	case *v1alpha1.NamespaceProfile:
		s.Profiles[object.Name] = object
	case *corev1.Secret:
		s.Secrets[inspect.Key(object)] = object
	case *corev1.ConfigMap:
		s.ConfigMaps[inspect.Key(object)] = object
	}
}

// loadOrigins spares the rights to Secrets where no decision rests on them: with no copies, and with a host
// that is no member, whose namespaces an origin would protect.
func loadOrigins(ctx context.Context, host *cli.Host, s *inspect.State, objects []*given) error {
	all := slices.Concat(values(s.Namespaces), values(s.Workloads), values(s.Profiles), values(s.Clusters))
	for _, g := range objects {
		all = append(all, g.typed)
	}
	needed := slices.ContainsFunc(all, func(object metav1.Object) bool {
		switch object := object.(type) {
		case *v1alpha1.FederatedNamespace:
			return len(object.Spec.Copies) > 0
		case *v1alpha1.FederatedWorkload:
			return len(object.Spec.Copies) > 0 || object.Spec.PropagateDependencies
		case *v1alpha1.NamespaceProfile:
			return len(object.Spec.Copies) > 0
		case *v1alpha1.Cluster:
			return object.Status.ClusterID == s.ID
		}
		return false
	})
	if !needed {
		return nil
	}
	return s.LoadOrigins(ctx, host)
}

func values[T metav1.Object](objects map[string]T) (all []metav1.Object) {
	for _, object := range objects {
		all = append(all, object)
	}
	return all
}
