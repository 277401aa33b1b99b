package plan

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/ctl/internal/cli"
	"github.com/atoll-federation/atoll/federation/ctl/internal/inspect"
	"github.com/atoll-federation/atoll/federation/internal/shortway"
)

// suppose returns the host as it would be with the objects, once the short way has followed them.
func (p *plan) suppose(ctx context.Context, host *cli.Host, now *inspect.State, objects []*given) (*inspect.State, error) {
	next, namespaces := now.Clone(), map[string]*corev1.Namespace{}
	var owned []string
	for _, g := range objects {
		p.Host = append(p.Host, hostChange{Action: g.action, Object: g.GetKind() + "/" + g.GetName(), Namespace: g.GetNamespace(), Place: g.Place})
		switch object := g.typed.(type) {
		case *v1alpha1.Cluster:
			next.Clusters[object.Name] = object
		case *v1alpha1.FederatedNamespace:
			if next.Sources[object.Name] = object; shortway.Owns(object) {
				owned = append(owned, object.Name)
			}
		case *v1alpha1.NamespaceProfile:
			next.Profiles[object.Name] = object
		case *corev1.Secret:
			next.Secrets[inspect.Key(object)] = object
		case *corev1.ConfigMap:
			next.ConfigMaps[inspect.Key(object)] = object
		case *corev1.Namespace:
			namespaces[object.Name] = object
		}
	}
	for _, name := range owned {
		if namespaces[name] != nil {
			continue
		}
		switch live, err := host.Kube.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); {
		case err == nil:
			namespaces[name] = live
		case !apierrors.IsNotFound(err):
			return nil, host.Explain(err)
		}
	}
	p.followShortWay(next, namespaces)
	return next, nil
}

func (p *plan) followShortWay(s *inspect.State, namespaces map[string]*corev1.Namespace) {
	flags := s.Controller.Settings
	options := shortway.Options{All: flags.FederateAllNamespaces, Paused: flags.Paused, Ignored: flags.IgnoredMetadataPrefixes, CredentialNamespaces: flags.CredentialNamespaces}
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		source, err := shortway.Foresee(options, s.Namespace, namespaces[name], s.Sources[name])
		if err != nil {
			p.Problems = append(p.Problems, problem{Object: "Namespace/" + name, Reason: v1alpha1.ReasonInvalid, Message: err.Error()})
		}
		if s.Sources[name] = source; source == nil {
			delete(s.Sources, name)
		}
	}
}

// loadOrigins spares the rights to Secrets where no decision rests on them: with no copies, and with a host
// that is no member, whose namespaces an origin would protect.
func loadOrigins(ctx context.Context, host *cli.Host, s *inspect.State, objects []*given) error {
	all := slices.Concat(values(s.Sources), values(s.Profiles), values(s.Clusters))
	for _, g := range objects {
		all = append(all, g.typed)
	}
	needed := slices.ContainsFunc(all, func(object metav1.Object) bool {
		switch object := object.(type) {
		case *v1alpha1.FederatedNamespace:
			return len(object.Spec.Copies) > 0
		case *v1alpha1.NamespaceProfile:
			return len(object.Spec.Copies) > 0
		case *v1alpha1.Cluster:
			return object.Status.ClusterID == s.HostID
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
