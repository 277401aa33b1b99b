// Package inspect looks at a federation as its controller does: it reads the host's objects into the
// controller's own decision code, and reaches members with the controller's credentials.
package inspect

import (
	"cmp"
	"context"
	"maps"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// State is the host at one moment. Objects are replaced rather than changed.
type State struct {
	plan.Host
	// Controller always has a FederationName. Its Config is the Host's.
	Controller cli.Controller
	// Namespace is the controller's.
	Namespace string
	// WorkloadsError says why Workloads is empty, for a user who may not list them.
	WorkloadsError error
}

// Load reads Atoll's own objects.
func Load(ctx context.Context, env *cli.Env, host *cli.Host) (*State, error) {
	defer env.Progress("Reading the host").Done()
	s := &State{Namespace: env.Namespace, Host: plan.Host{Secrets: map[string]*corev1.Secret{}, ConfigMaps: map[string]*corev1.ConfigMap{}}}
	s.Workloads = map[string]*v1alpha1.FederatedWorkload{}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { s.Controller, err = host.Controller(ctx); return err })
	group.Go(func() (err error) { s.ID, err = host.ID(ctx); return host.Explain(err) })
	group.Go(func() error { return host.Explain(list(ctx, host.Atoll.Clusters().List, "", &s.Clusters)) })
	group.Go(func() error { return host.Explain(list(ctx, host.Atoll.FederatedNamespaces().List, "", &s.Namespaces)) })
	group.Go(func() error { return host.Explain(list(ctx, host.Atoll.NamespaceProfiles().List, "", &s.Profiles)) })
	group.Go(func() error { return s.loadWorkloads(ctx, host) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	s.Now, s.Controller.FederationName = host.Now(), cmp.Or(s.Controller.FederationName, s.ID)
	s.Config = s.Controller.Config
	return s, nil
}

// FromSnapshot returns a State that is good for reasons and times, but not for bundles: it has no origins, and no
// ID of the host.
func FromSnapshot(snapshot standing.Snapshot, profiles []v1alpha1.NamespaceProfile) *State {
	return &State{Controller: snapshot.Controller, Namespace: snapshot.Namespace, Host: plan.Host{
		Config: snapshot.Controller.Config, Now: snapshot.Now,
		Clusters: byKey(snapshot.Clusters), Namespaces: byKey(snapshot.Sources), Profiles: byKey(profiles), Workloads: byKey(snapshot.Workloads),
	}}
}

func byKey[T any, P interface {
	*T
	metav1.Object
}](objects []T) map[string]P {
	all := make(map[string]P, len(objects))
	for i := range objects {
		all[Key(P(&objects[i]))] = &objects[i]
	}
	return all
}

func (s *State) loadWorkloads(ctx context.Context, host *cli.Host) error {
	switch err := list(ctx, host.Atoll.FederatedWorkloads(metav1.NamespaceAll).List, "", &s.Workloads); {
	case apierrors.IsForbidden(err):
		s.WorkloadsError = err
	case err != nil:
		return host.Explain(err)
	}
	return nil
}

// LoadOrigins reads the Secrets and ConfigMaps that are labelled for being copied.
func (s *State) LoadOrigins(ctx context.Context, host *cli.Host) error {
	core := host.Kube.CoreV1()
	s.HasOrigins = true
	if err := list(ctx, core.Secrets(metav1.NamespaceAll).List, render.OriginSelector, &s.Secrets); err != nil {
		return host.Explain(err)
	}
	return host.Explain(list(ctx, core.ConfigMaps(metav1.NamespaceAll).List, render.OriginSelector, &s.ConfigMaps))
}

// LoadShortWay adds the sources that the host's Namespaces ask for, and the controller has yet to make.
func (s *State) LoadShortWay(ctx context.Context, host *cli.Host) error {
	var namespaces map[string]*corev1.Namespace
	err := list(ctx, host.Kube.CoreV1().Namespaces().List, "", &namespaces)
	for name, namespace := range namespaces {
		if s.Namespaces[name] == nil {
			_ = s.FollowShortWay(namespace) // bad input asks for none
		}
	}
	return host.Explain(err)
}

// list leaves into as it was if it fails.
func list[T metav1.Object, L runtime.Object](ctx context.Context, call func(context.Context, metav1.ListOptions) (L, error), selector string, into *map[string]T) error {
	found := map[string]T{}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return call(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		found[Key(item.(T))] = item.(T)
		return nil
	})
	if err == nil {
		*into = found
	}
	return err
}

// Key returns an object's key in a State.
func Key(object metav1.Object) string {
	return cache.MetaObjectToName(object).String()
}

// Clone returns a State whose objects can be replaced.
func (s *State) Clone() *State {
	c := *s
	c.Clusters, c.Namespaces, c.Profiles = maps.Clone(s.Clusters), maps.Clone(s.Namespaces), maps.Clone(s.Profiles)
	c.Workloads, c.Secrets, c.ConfigMaps = maps.Clone(s.Workloads), maps.Clone(s.Secrets), maps.Clone(s.ConfigMaps)
	return &c
}

// FollowShortWay makes, changes or drops the source of a host Namespace, as the controller would. An error
// means bad input in the Namespace, which changes nothing.
func (s *State) FollowShortWay(namespace *corev1.Namespace) error {
	source, err := render.AutoFederate(s.Config, namespace, s.Namespaces[namespace.Name])
	if s.Namespaces[namespace.Name] = source; source == nil {
		delete(s.Namespaces, namespace.Name)
	}
	return err
}

// Doubt says why the controller may not do what its decision code foresees. It is empty if there is no reason.
func (s *State) Doubt() string {
	switch {
	case !s.Controller.Published:
		return "no controller-manager has noted its flags on the Lease in " + s.Namespace + ", so their defaults are assumed"
	case s.Controller.Absent():
		return "no controller-manager holds the lead, so the flags of the last one are assumed"
	}
	return ""
}

// ReadyReason returns the reason of a Cluster's Ready condition.
func ReadyReason(c *v1alpha1.Cluster) string {
	if ready := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return v1alpha1.ReasonNeverConnected
}
