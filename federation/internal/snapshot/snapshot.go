// Package snapshot loads or watches Atoll's objects on the host. It is atollctl's only picture of the host: package
// report turns a Snapshot into the state of the fleet, and plan.Simulate turns it into the controller-manager's
// decisions.
//
// It only reads, and connects to no member. It needs no permission that a command can do without: see Scope.
package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/plan"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/report"
)

// Snapshot is the host at one moment. Its objects are shared with its clones, so replace one instead of modifying it.
//
// Config.Namespace is the controller-manager's namespace. Now is when the host last responded, by the host's clock.
type Snapshot struct {
	plan.Host
	report.ReadStatus
	// WorkloadsError is why the user may not list the workloads in a namespace of the Scope. Those are left out.
	WorkloadsError error
	// AddonsError is why the user may not read the add-ons. They are then left out.
	AddonsError error
	// ProfilesError, StrategiesError and RevisionsError are why the user may not read those objects. They are then left out.
	ProfilesError, StrategiesError, RevisionsError error

	// listings are the lists that the objects came from. A watch continues from each of them.
	listings []listing
}

// New returns a Snapshot that has the given objects, and the default Config.
func New(now time.Time, objects ...metav1.Object) *Snapshot {
	s := &Snapshot{Host: plan.Host{
		Config:     config.Default(),
		Now:        now,
		Clusters:   map[string]*v1alpha1.Cluster{},
		Namespaces: map[string]*v1alpha1.FederatedNamespace{},
		Profiles:   map[string]*v1alpha1.NamespaceProfile{},
		Workloads:  map[string]*v1alpha1.FederatedWorkload{},
		Addons:     map[string]*v1alpha1.FederatedAddon{},
		Strategies: map[string]*v1alpha1.RolloutStrategy{},
		Secrets:    map[string]*corev1.Secret{},
		ConfigMaps: map[string]*corev1.ConfigMap{},
	}}
	s.Put(objects...)
	return s
}

// Clone returns a Snapshot in which objects can be put and deleted without affecting s.
func (s *Snapshot) Clone() *Snapshot {
	clone := *s
	clone.Clusters = maps.Clone(s.Clusters)
	clone.Namespaces = maps.Clone(s.Namespaces)
	clone.Profiles = maps.Clone(s.Profiles)
	clone.Workloads = maps.Clone(s.Workloads)
	clone.Addons = maps.Clone(s.Addons)
	clone.Strategies = maps.Clone(s.Strategies)
	clone.Revisions = maps.Clone(s.Revisions)
	clone.Secrets = maps.Clone(s.Secrets)
	clone.ConfigMaps = maps.Clone(s.ConfigMaps)
	return &clone
}

// Key returns an object's key in a Snapshot: NAME, or NAMESPACE/NAME.
func Key(object metav1.Object) string {
	return cache.MetaObjectToName(object).String()
}

// Put adds or replaces objects. It ignores the kinds that a Snapshot doesn't hold.
func (s *Snapshot) Put(objects ...metav1.Object) {
	for _, object := range objects {
		s.update(object, true)
	}
}

// Delete removes the object that has the kind and the key of the given one.
func (s *Snapshot) Delete(object metav1.Object) {
	s.update(object, false)
}

func (s *Snapshot) update(object metav1.Object, exists bool) {
	switch object := object.(type) {
	case *v1alpha1.Cluster:
		updateMap(s.Clusters, object, exists)
	case *v1alpha1.FederatedNamespace:
		updateMap(s.Namespaces, object, exists)
	case *v1alpha1.NamespaceProfile:
		updateMap(s.Profiles, object, exists)
	case *v1alpha1.FederatedWorkload:
		updateMap(s.Workloads, object, exists)
	case *v1alpha1.FederatedAddon:
		updateMap(s.Addons, object, exists)
	case *v1alpha1.RolloutStrategy:
		updateMap(s.Strategies, object, exists)
	case *corev1.Secret:
		updateMap(s.Secrets, object, exists)
	case *corev1.ConfigMap:
		updateMap(s.ConfigMaps, object, exists)
	case *appsv1.ControllerRevision:
		s.updateRevision(object, exists)
	}
}

// updateRevision does nothing unless the revisions have been loaded.
func (s *Snapshot) updateRevision(object *appsv1.ControllerRevision, exists bool) {
	if exists && s.Revisions != nil {
		s.Revisions[object.Name] = render.RevisionFromObject(object)
	} else {
		delete(s.Revisions, object.Name)
	}
}

func updateMap[T metav1.Object](objects map[string]T, object T, exists bool) {
	if exists {
		objects[Key(object)] = object
	} else {
		delete(objects, Key(object))
	}
}

// AutoFederate creates, updates or deletes the source for a Namespace of the host, as the controller-manager would. The
// error says what it refused of the Namespace's labels and annotations.
func (s *Snapshot) AutoFederate(namespace *corev1.Namespace) error {
	for {
		current := s.Namespaces[namespace.Name]
		desired, err := render.AutoFederate(s.Config, namespace, current, s.Profile)
		switch desired {
		case current:
			return err
		case nil:
			s.Delete(current)
		default:
			s.Put(desired)
		}
	}
}

// Profile is the render.ProfileLookup of the snapshot.
func (s *Snapshot) Profile(name string) *v1alpha1.NamespaceProfile {
	return s.Profiles[name]
}

// Fleet returns the state of every source in every member.
func (s *Snapshot) Fleet() report.Fleet {
	return report.NewFleet(&s.Host, s.ReadStatus)
}

// RolloutSubjects returns the sources and the profiles, sorted by their names on a command line.
func (s *Snapshot) RolloutSubjects() []report.RolloutSubject {
	var subjects []report.RolloutSubject
	for _, namespace := range s.Namespaces {
		subjects = append(subjects, report.SourceSubject(plan.NamespaceSource(namespace)))
	}
	for _, workload := range s.Workloads {
		subjects = append(subjects, report.SourceSubject(plan.WorkloadSource(workload)))
	}
	for _, addon := range s.Addons {
		subjects = append(subjects, report.SourceSubject(plan.AddonSource(addon)))
	}
	for _, profile := range s.Profiles {
		subjects = append(subjects, report.ProfileSubject(profile))
	}
	slices.SortFunc(subjects, func(a, b report.RolloutSubject) int { return cmp.Compare(a.ShortName, b.ShortName) })
	return subjects
}

// ReadError returns why the user may not read the objects of a kind, or nil.
func (s *Snapshot) ReadError(kind ref.Kind) error {
	return map[ref.Kind]error{
		ref.Member:   s.FleetError,
		ref.Source:   s.FleetError,
		ref.Addon:    s.AddonsError,
		ref.Profile:  s.ProfilesError,
		ref.Strategy: s.StrategiesError,
		ref.Workload: cmp.Or(s.WorkloadsError, s.WorkloadsWatchError),
	}[kind]
}

// CheckExists fails if the snapshot lacks an object. The error says that the user may not read its kind, or suggests
// similar names.
func (s *Snapshot) CheckExists(r ref.Ref) error {
	var keys []string
	switch r.Kind {
	case ref.Member:
		keys = slices.Sorted(maps.Keys(s.Clusters))
	case ref.Source:
		keys = slices.Sorted(maps.Keys(s.Namespaces))
	case ref.Addon:
		keys = slices.Sorted(maps.Keys(s.Addons))
	case ref.Profile:
		keys = slices.Sorted(maps.Keys(s.Profiles))
	case ref.Strategy:
		keys = slices.Sorted(maps.Keys(s.Strategies))
	case ref.Workload:
		keys = slices.Sorted(maps.Keys(s.Workloads))
	}
	switch {
	case slices.Contains(keys, r.Key()):
		return nil
	case s.ReadError(r.Kind) != nil:
		return s.ReadError(r.Kind)
	case r.Kind == ref.Source && s.Addons[r.Name] != nil:
		return r.NotFoundButAddon()
	case r.Kind == ref.Workload && len(keys) == 0: // the other namespaces may not have been read
		return fmt.Errorf("the host has no %s, nor any other in the namespace %s", r, r.Namespace)
	}
	return r.NotFound(keys)
}

// ConfigWarning says why the controller-manager may run with other flags than Config has. It is empty if it can't.
func (s *Snapshot) ConfigWarning() string {
	switch {
	case !s.Lease.ConfigPublished:
		return fmt.Sprintf("no controller-manager has published its flags on the Lease in %s, so their defaults are assumed",
			s.Config.Namespace)
	case s.Lease.Absent:
		return "no controller-manager is the leader, so the flags of the last one are assumed"
	}
	return ""
}
