package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

const controllerRevisions = "controllerrevisions"

// Scope says what is loaded, and which permissions the user may lack. The Lease and the add-ons are always read,
// and always optional. The zero Scope also loads the Clusters and the FederatedNamespaces, and no workloads.
type Scope struct {
	// workloadNamespaces are the namespaces whose workloads are listed. It may be NamespaceAll alone.
	workloadNamespaces []string
	// workloadsRequired makes it an error if the user may not read the workloads.
	workloadsRequired bool
	// fleetOptional leaves out the Clusters and the FederatedNamespaces if the user may not list them.
	fleetOptional bool
	// withRollouts adds the profiles and the strategies, as far as the user may read them.
	withRollouts bool
	// withRevisions adds the stored revisions, as far as the user may read them.
	withRevisions bool
}

// ScopeOf returns the Scope for a report on the given objects or, if there are none, on the whole fleet. If all of them
// are workloads, the Scope needs no permissions outside their namespaces.
func ScopeOf(subjects ...ref.Ref) Scope {
	namespaces := sets.New[string]()
	workloads := 0
	for _, r := range subjects {
		switch r.Kind {
		case ref.Workload:
			namespaces.Insert(r.Namespace)
			workloads++
		case ref.Source:
			namespaces.Insert(r.Name)
		case ref.Addon: // it has no workloads
		default:
			namespaces.Insert(metav1.NamespaceAll)
		}
	}
	if len(subjects) == 0 || namespaces.Has(metav1.NamespaceAll) {
		namespaces = sets.New(metav1.NamespaceAll)
	}
	return Scope{
		workloadNamespaces: sets.List(namespaces),
		workloadsRequired:  workloads > 0,
		fleetOptional:      workloads > 0 && workloads == len(subjects),
	}
}

// OrOnlyWorkloads returns a Scope that is content with its workloads, if the user may not list the fleet.
func (s Scope) OrOnlyWorkloads() Scope {
	s.fleetOptional = true
	return s
}

// WithRollouts returns a Scope that also has the profiles and the strategies, as far as the user may read them.
func (s Scope) WithRollouts() Scope {
	s.withRollouts = true
	return s
}

// WithRevisions returns a Scope that also has the stored revisions, as far as the user may read them. It is for Watch.
// After a Load, LoadRevisions reads them only if they are needed.
func (s Scope) WithRevisions() Scope {
	s.withRevisions = true
	return s
}

// Load connects to the host, and reads the objects in a Scope.
func Load(ctx context.Context, env *cli.Env, scope Scope) (*cli.Host, *Snapshot, error) {
	host, err := env.Host(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer env.Progress("Reading the members and the sources").Done()
	s, err := load(ctx, host, scope)
	return host, s, err
}

// LoadForPlanning reads what plan.Simulate needs, apart from the origins: the whole fleet, the profiles, the strategies,
// the revisions, the Config and the host's ID. The workloads, add-ons, strategies and revisions are optional.
func LoadForPlanning(ctx context.Context, env *cli.Env, host *cli.Host) (*Snapshot, error) {
	defer env.Progress("Reading the host").Done()
	s, err := load(ctx, host, ScopeOf().WithRollouts())
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.LeaseError, s.KindsError, s.ProfilesError); err != nil {
		return nil, err
	}
	s.ID, err = host.ID(ctx)
	if err != nil {
		return nil, err
	}
	s.Config.FederationName = cmp.Or(s.Config.FederationName, s.ID)
	return s, s.LoadRevisions(ctx, host)
}

func load(ctx context.Context, host *cli.Host, scope Scope) (*Snapshot, error) {
	clusters := listing{resource: cli.Clusters}
	namespaces := listing{resource: cli.FederatedNamespaces}
	var fleet errgroup.Group
	fleet.Go(func() error { return clusters.fetch(ctx, asListFunc(host.Atoll.Clusters().List)) })
	fleet.Go(func() error { return namespaces.fetch(ctx, asListFunc(host.Atoll.FederatedNamespaces().List)) })

	s := New(time.Time{})
	workloadsErr := s.loadWorkloads(ctx, host, scope)
	switch err := fleet.Wait(); {
	case err == nil:
		s.addWatchable(clusters)
		s.addWatchable(namespaces)
	case scope.fleetOptional && apierrors.IsForbidden(err):
		s.FleetError = err
	default:
		return nil, fmt.Errorf("listing the members and the sources: %w", host.Explain(err))
	}
	if workloadsErr != nil {
		return nil, workloadsErr
	}
	if s.FleetError != nil && s.WorkloadsError != nil {
		return nil, fmt.Errorf("listing the workloads: %w", s.WorkloadsError)
	}
	if err := s.loadOptional(ctx, host, scope); err != nil {
		return nil, err
	}

	controller, err := host.Controller(ctx)
	s.setController(controller, err, host.Now())
	if scope.withRevisions {
		return s, s.listRevisions(ctx, host)
	}
	return s, nil
}

func (s *Snapshot) loadWorkloads(ctx context.Context, host *cli.Host, scope Scope) error {
	for _, namespace := range scope.workloadNamespaces {
		workloads := listing{resource: cli.FederatedWorkloads, namespace: namespace}
		switch err := workloads.fetch(ctx, asListFunc(host.Atoll.FederatedWorkloads(namespace).List)); {
		case err == nil:
			s.addWatchable(workloads)
		case !scope.workloadsRequired && apierrors.IsForbidden(err):
			s.WorkloadsError = err
		default:
			return fmt.Errorf("listing the workloads: %w", host.Explain(err))
		}
	}
	return nil
}

// loadOptional reads the kinds that a command can do without. It takes a host that doesn't serve one of them, because
// its CRDs are older, for one that has no such objects.
func (s *Snapshot) loadOptional(ctx context.Context, host *cli.Host, scope Scope) error {
	lists := map[string]pager.ListPageFunc{cli.FederatedAddons: asListFunc(host.Atoll.FederatedAddons().List)}
	if scope.withRollouts {
		lists[cli.NamespaceProfiles] = asListFunc(host.Atoll.NamespaceProfiles().List)
		lists[cli.RolloutStrategies] = asListFunc(host.Atoll.RolloutStrategies().List)
	}
	for resource, list := range lists {
		l := listing{resource: resource}
		err := l.fetch(ctx, list)
		switch {
		case err == nil:
			s.addWatchable(l)
		case apierrors.IsForbidden(err):
			s.leaveOut(resource, err)
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("listing the %s: %w", resource, host.Explain(err))
		}
	}
	return nil
}

// leaveOut drops the objects of an optional resource, which the user may not read.
func (s *Snapshot) leaveOut(resource string, forbidden error) {
	switch resource {
	case cli.FederatedAddons:
		s.AddonsError = fmt.Errorf("reading the add-ons: %w", forbidden)
		clear(s.Addons)
	case cli.NamespaceProfiles:
		s.ProfilesError = fmt.Errorf("reading the profiles: %w", forbidden)
		clear(s.Profiles)
	case cli.RolloutStrategies:
		s.StrategiesError = fmt.Errorf("reading the strategies: %w", forbidden)
		clear(s.Strategies)
	case controllerRevisions:
		s.RevisionsError = forbidden
		clear(s.Revisions)
	}
}

// setController records the outcome of reading the controller-manager's Lease.
func (s *Snapshot) setController(c cli.Controller, err error, now time.Time) {
	s.Config = c.Config
	s.Lease = report.Lease{ConfigPublished: c.Published, Leader: c.Leader, Absent: c.Absent(), LastSeen: c.LastSeen}
	s.LeaseError = err
	s.KindsError = c.KindsError()
	s.Now = now
}

// LoadProfiles adds the NamespaceProfiles.
func (s *Snapshot) LoadProfiles(ctx context.Context, host *cli.Host) error {
	var profiles listing
	if err := profiles.fetch(ctx, asListFunc(host.Atoll.NamespaceProfiles().List)); err != nil {
		return fmt.Errorf("listing the profiles: %w", host.Explain(err))
	}
	s.Put(profiles.objects...)
	return nil
}

// LoadRevisions adds the stored revisions, if the user may list them. They can be large, so it reads them only if some
// source is not known to be valid, or if something has a strategy: on the host, or among the proposed objects.
func (s *Snapshot) LoadRevisions(ctx context.Context, host *cli.Host, proposed ...metav1.Object) error {
	mayBeInvalid := func(source report.SourceView) bool {
		return source.Reason.IsSpecError() || source.Reason == report.Unknown
	}
	hasStrategy := func(subject report.RolloutSubject) bool { return subject.Strategy != "" }
	both := s.Clone()
	both.Put(proposed...)
	isStaged := slices.ContainsFunc(slices.Concat(s.RolloutSubjects(), both.RolloutSubjects()), hasStrategy)
	if s.Revisions != nil || !isStaged && !slices.ContainsFunc(s.Fleet().Sources(), mayBeInvalid) {
		return nil
	}
	return s.listRevisions(ctx, host)
}

func (s *Snapshot) listRevisions(ctx context.Context, host *cli.Host) error {
	l := listing{resource: controllerRevisions, namespace: s.Config.Namespace, selector: v1alpha1.LabelRevision}
	s.Revisions = map[string]*render.Revision{}
	switch err := l.fetch(ctx, asListFunc(host.Kube.AppsV1().ControllerRevisions(l.namespace).List)); {
	case err == nil:
		s.addWatchable(l)
	case apierrors.IsForbidden(err):
		s.leaveOut(l.resource, err)
	default:
		return fmt.Errorf("listing the revisions: %w", host.Explain(err))
	}
	return nil
}

// LoadOrigins adds the Secrets and the ConfigMaps that are labelled as origins.
func (s *Snapshot) LoadOrigins(ctx context.Context, host *cli.Host) error {
	core := host.Kube.CoreV1()
	for _, list := range []pager.ListPageFunc{
		asListFunc(core.Secrets(metav1.NamespaceAll).List),
		asListFunc(core.ConfigMaps(metav1.NamespaceAll).List),
	} {
		origins := listing{selector: render.OriginSelector}
		if err := origins.fetch(ctx, list); err != nil {
			return host.Explain(err)
		}
		s.Put(origins.objects...)
	}
	s.HasOrigins = true
	return nil
}

// LoadAutoFederated adds the sources that auto-federation is about to create for the host's Namespaces.
func (s *Snapshot) LoadAutoFederated(ctx context.Context, host *cli.Host) error {
	namespaces, err := ListNamespaces(ctx, host)
	for _, namespace := range namespaces {
		if s.Namespaces[namespace.Name] == nil {
			_ = s.AutoFederate(namespace) // what is refused reaches no member
		}
	}
	return err
}

// ListNamespaces returns the host's Namespaces.
func ListNamespaces(ctx context.Context, host *cli.Host) ([]*corev1.Namespace, error) {
	var l listing
	if err := l.fetch(ctx, asListFunc(host.Kube.CoreV1().Namespaces().List)); err != nil {
		return nil, host.Explain(err)
	}
	var namespaces []*corev1.Namespace
	for _, object := range l.objects {
		namespaces = append(namespaces, object.(*corev1.Namespace))
	}
	return namespaces, nil
}

// listing is one list request and its result.
type listing struct {
	// resource, namespace and selector say what a watch continues with.
	resource, namespace, selector string

	objects         []metav1.Object
	resourceVersion string
}

func (l *listing) fetch(ctx context.Context, list pager.ListPageFunc) error {
	result, _, err := pager.New(list).List(ctx, metav1.ListOptions{LabelSelector: l.selector})
	if err != nil {
		return err
	}
	l.resourceVersion = result.(metav1.ListInterface).GetResourceVersion()
	return meta.EachListItem(result, func(object runtime.Object) error {
		l.objects = append(l.objects, object.(metav1.Object))
		return nil
	})
}

// addWatchable adds a listing's objects, and remembers where a watch can continue.
func (s *Snapshot) addWatchable(l listing) {
	s.Put(l.objects...)
	l.objects = nil
	s.listings = append(s.listings, l)
}

// asListFunc adapts the List method of a typed client.
func asListFunc[L runtime.Object](list func(context.Context, metav1.ListOptions) (L, error)) pager.ListPageFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}
}
