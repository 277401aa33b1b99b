// Package inspect looks at a federation as its controller does: it reads the host's objects into the
// controller's own decision code, and reaches members with the controller's credentials.
package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/controller/autofederate"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/origins"
)

// State is the host at one moment. Objects are by their cache key, and are replaced rather than changed.
type State struct {
	// Controller always has a FederationName.
	Controller cli.Controller
	// WorkloadKinds is nil for a controller-manager that has no workloads.
	Kinds, WorkloadKinds manifest.Kinds
	// HostID is the host's cluster ID, and Namespace is the controller's.
	HostID, Namespace string
	Now               time.Time

	Clusters map[string]*v1alpha1.Cluster
	Sources  map[string]*v1alpha1.FederatedNamespace
	Profiles map[string]*v1alpha1.NamespaceProfile
	// Workloads is empty, and WorkloadsError says why, for a user who may not list them.
	Workloads      map[string]*v1alpha1.FederatedWorkload
	WorkloadsError error
	// Secrets and ConfigMaps are only those that were asked for, or put in. HasOrigins is set if all origins are among them.
	HasOrigins bool
	Secrets    map[string]*corev1.Secret
	ConfigMaps map[string]*corev1.ConfigMap
}

// Load reads Atoll's own objects.
func Load(ctx context.Context, env *cli.Env, host *cli.Host) (*State, error) {
	defer env.Progress("Reading the host").Done()
	s := &State{Namespace: env.Namespace, Secrets: map[string]*corev1.Secret{}, ConfigMaps: map[string]*corev1.ConfigMap{}}
	s.Workloads = map[string]*v1alpha1.FederatedWorkload{}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { s.Controller, err = host.Controller(ctx); return err })
	group.Go(func() (err error) { s.HostID, err = host.ID(ctx); return host.Explain(err) })
	group.Go(func() error { return host.Explain(list(ctx, host.Atoll.Clusters().List, "", &s.Clusters)) })
	group.Go(func() error { return host.Explain(list(ctx, host.Atoll.FederatedNamespaces().List, "", &s.Sources)) })
	group.Go(func() error { return host.Explain(list(ctx, host.Atoll.NamespaceProfiles().List, "", &s.Profiles)) })
	group.Go(func() error { return s.loadWorkloads(ctx, host) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	s.Now, s.Controller.FederationName = host.Now(), cmp.Or(s.Controller.FederationName, s.HostID)
	return s, s.parseKinds()
}

// FromSnapshot returns a State that is good for reasons and times, but not for bundles: it has no origins, and no
// ID of the host.
func FromSnapshot(snapshot standing.Snapshot, profiles []v1alpha1.NamespaceProfile) (*State, error) {
	s := &State{
		Controller: snapshot.Controller, Namespace: snapshot.Namespace, Now: snapshot.Now,
		Clusters: byKey(snapshot.Clusters), Sources: byKey(snapshot.Sources), Profiles: byKey(profiles), Workloads: byKey(snapshot.Workloads),
	}
	return s, s.parseKinds()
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

func (s *State) parseKinds() (err error) {
	const advice = "the controller-manager's %s: %w; use the atollctl of its release"
	if s.Kinds, err = manifest.ParseKinds(s.Controller.NamespaceKinds); err != nil {
		return fmt.Errorf(advice, "--namespace-kinds", err)
	}
	if s.Controller.WorkloadKinds == nil {
		return nil
	}
	if s.WorkloadKinds, err = manifest.ParseKinds(s.Controller.WorkloadKinds); err != nil {
		return fmt.Errorf(advice, "--workload-kinds", err)
	}
	return nil
}

// loadWorkloads takes a host that lacks the CRD to have none.
func (s *State) loadWorkloads(ctx context.Context, host *cli.Host) error {
	switch err := list(ctx, host.Atoll.FederatedWorkloads(metav1.NamespaceAll).List, "", &s.Workloads); {
	case apierrors.IsForbidden(err):
		s.WorkloadsError = err
	case !apierrors.IsNotFound(err):
		return host.Explain(err)
	}
	return nil
}

// LoadOrigins reads the Secrets and ConfigMaps that are labelled for being copied.
func (s *State) LoadOrigins(ctx context.Context, host *cli.Host) error {
	core := host.Kube.CoreV1()
	s.HasOrigins = true
	if err := list(ctx, core.Secrets(metav1.NamespaceAll).List, origins.Selector, &s.Secrets); err != nil {
		return host.Explain(err)
	}
	return host.Explain(list(ctx, core.ConfigMaps(metav1.NamespaceAll).List, origins.Selector, &s.ConfigMaps))
}

// LoadShortWay adds the sources that the host's Namespaces ask for, and the controller has yet to make.
func (s *State) LoadShortWay(ctx context.Context, host *cli.Host) error {
	var namespaces map[string]*corev1.Namespace
	err := list(ctx, host.Kube.CoreV1().Namespaces().List, "", &namespaces)
	for name, namespace := range namespaces {
		if s.Sources[name] == nil {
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
	c.Clusters, c.Sources, c.Profiles = maps.Clone(s.Clusters), maps.Clone(s.Sources), maps.Clone(s.Profiles)
	c.Workloads, c.Secrets, c.ConfigMaps = maps.Clone(s.Workloads), maps.Clone(s.Secrets), maps.Clone(s.ConfigMaps)
	return &c
}

// FollowShortWay makes, changes or drops the source of a host Namespace, as the controller would. An error
// means bad input in the Namespace, which changes nothing.
func (s *State) FollowShortWay(namespace *corev1.Namespace) error {
	flags := s.Controller.Settings
	options := autofederate.Options{All: flags.FederateAllNamespaces, Paused: flags.Paused, Ignored: flags.IgnoredMetadataPrefixes, CredentialNamespaces: flags.CredentialNamespaces}
	source, err := autofederate.Foresee(options, s.Namespace, namespace, s.Sources[namespace.Name])
	if s.Sources[namespace.Name] = source; source == nil {
		delete(s.Sources, namespace.Name)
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

// Foresee returns what the controller makes of each source. earlier is as for namespace.Foresee.
func (s *State) Foresee(earlier map[string]namespace.Outlook) map[string]namespace.Outlook {
	flags := s.Controller.Settings
	snapshot := namespace.Snapshot{
		Options: namespace.Options{
			Kinds: s.Kinds, DeletionDelay: flags.DeletionDelay.Duration, MaxPendingDeletions: flags.MaxPendingDeletions, CredentialNamespaces: flags.CredentialNamespaces,
		},
		Federation: flags.FederationName, HostID: s.HostID, OwnNamespace: s.Namespace, Now: s.Now,
		Sources: s.Sources, Profiles: s.Profiles, Origins: s.origins(), Members: s.members(), WithWorkloads: sets.New[string](),
	}
	for _, w := range s.Workloads {
		snapshot.WithWorkloads.Insert(w.Namespace)
	}
	return namespace.Foresee(snapshot, earlier)
}

func (s *State) origins() origins.Set {
	return origins.NewSet(slices.Collect(maps.Values(s.Secrets)), slices.Collect(maps.Values(s.ConfigMaps)), s.Controller.IgnoredMetadataPrefixes)
}

func (s *State) members() (members []cluster.Member) {
	for _, name := range slices.Sorted(maps.Keys(s.Clusters)) {
		c := s.Clusters[name]
		members = append(members, cluster.Member{
			Name: name, UID: c.UID, ID: c.Status.ClusterID, Labels: c.Labels, Region: c.Status.Region,
			Paused: c.Spec.Paused || s.Controller.Paused, Unschedulable: c.Spec.Unschedulable, Reason: ReadyReason(c),
			Pull: c.Spec.Mode == v1alpha1.ClusterModePull, Election: cluster.ElectionOf(c.Status), MultipleHosts: c.Status.MultipleHosts,
		})
	}
	return members
}

// ReadyReason returns the reason of a Cluster's Ready condition.
func ReadyReason(c *v1alpha1.Cluster) string {
	if ready := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return v1alpha1.ReasonNeverConnected
}
