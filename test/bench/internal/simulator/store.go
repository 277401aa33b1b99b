package simulator

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/cache"
)

// store is a member's objects. It keeps no past versions.
type store struct {
	cluster uint64
	tally   *tally

	mu      sync.Mutex
	version uint32
	objects map[*kind]map[cache.ObjectName]object
	// forgotten is the last version at which an object was deleted or changed its labels. The events up to that version
	// can't be reconstructed from the current objects.
	forgotten map[*kind]uint32
	watchers  map[*watcher]struct{}
}

func newStore(t *tally, seeds []*shape) *store {
	s := &store{
		cluster: rand.Uint64(), tally: t, version: firstVersion,
		objects:   map[*kind]map[cache.ObjectName]object{namespaces: {}, nodes: {}, deployments: {}},
		forgotten: map[*kind]uint32{}, watchers: map[*watcher]struct{}{},
	}
	for _, seed := range seeds {
		s.put(object{}, s.fresh(seed))
	}
	return s
}

// filter selects the objects of a list or a watch.
type filter struct {
	kind *kind
	// namespace is empty for all.
	namespace string
	selector  labels.Selector
}

func (f filter) matches(o object) bool {
	return o.exists() && o.kind == f.kind && (f.namespace == "" || f.namespace == o.name.Namespace) &&
		f.selector.Matches(o.labels())
}

func (s *shape) labels() labels.Set {
	return metaOf(s.content).Labels
}

func (s *store) get(t target) object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[t.kind][t.name]
}

// list returns the matching objects in no order, and the store's version.
func (s *store) list(f filter) ([]object, uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.matching(f), s.version
}

// apply looks at the resource version only if the object exists, as a real server does.
func (s *store) apply(desired *shape, required preconditions) (now object, created bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k, name := desired.kind, desired.name
	old := s.objects[k][name]
	switch {
	case k != namespaces && !s.objects[namespaces][cache.ObjectName{Name: name.Namespace}].exists():
		return now, false, apierrors.NewNotFound(namespaces.resource, name.Namespace)
	case !old.exists() && required.uid != "":
		return now, false, apierrors.NewConflict(k.resource, name.Name,
			fmt.Errorf("uid mismatch: the provided object specified UID %s, and no existing object was found", required.uid))
	case !old.exists():
		now = s.fresh(desired)
	case required.version != "" && required.version != old.resourceVersion():
		return now, false, modified(desired.target)
	case required.uid != "" && required.uid != string(old.uid()):
		return now, false, apierrors.NewInvalid(k.GroupKind(), name.Name,
			field.ErrorList{field.Invalid(field.NewPath("metadata", "uid"), required.uid, "field is immutable")})
	case old.manager != desired.manager:
		return now, false, unknownCall("it keeps only one field manager for an object")
	case old.digest == desired.digest:
		return old, false, nil
	default:
		now = object{desired, old.stamp, old.phase}
	}
	if k == deployments && (!old.exists() || startsGeneration(old.content, desired.content)) {
		now.generation++
	}
	now = s.put(old, now)
	s.tally.changed(old, now)
	if rolledOut := now; now.ready != now.generation {
		rolledOut.ready = now.generation
		s.put(now, rolledOut)
	}
	return now, !old.exists(), nil
}

func startsGeneration(old, now apiObject) bool {
	a, b := old.(*appsv1.Deployment), now.(*appsv1.Deployment)
	return !equality.Semantic.DeepEqual(a.Spec, b.Spec) || !equality.Semantic.DeepEqual(a.Annotations, b.Annotations)
}

func modified(t target) error {
	return apierrors.NewConflict(t.kind.resource, t.name.Name,
		errors.New("the object has been modified; please apply your changes to the latest version and try again"))
}

func (s *store) delete(t target, required *metav1.Preconditions) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.objects[t.kind][t.name]
	switch {
	case !old.exists():
		return apierrors.NewNotFound(t.kind.resource, t.name.Name)
	case old.manager == "":
		return unknownCall("it deletes only what was applied")
	case required != nil && required.UID != nil && *required.UID != old.uid(), required != nil &&
		required.ResourceVersion != nil &&
		*required.ResourceVersion != old.resourceVersion():
		return modified(t)
	}
	if t.kind == namespaces {
		for _, inside := range s.matching(filter{deployments, t.name.Name, labels.Everything()}) {
			s.remove(inside)
		}
	}
	s.remove(old)
	return nil
}

// The methods below need the lock held.

func (s *store) matching(f filter) (found []object) {
	for _, o := range s.objects[f.kind] {
		if f.matches(o) {
			found = append(found, o)
		}
	}
	return found
}

// fresh returns the object that the next put creates.
func (s *store) fresh(desired *shape) object {
	return object{shape: desired, stamp: stamp{cluster: s.cluster, firstVersion: s.version + 1, created: time.Now().Unix()}}
}

// put stores now in place of old, and returns it with its new version.
func (s *store) put(old, now object) object {
	s.version++
	now.version = s.version
	s.objects[now.kind][now.name] = now
	if old.exists() && !labels.Equals(old.labels(), now.labels()) {
		s.forgotten[now.kind] = s.version
	}
	s.publish(old, now)
	return now
}

func (s *store) remove(old object) {
	s.version++
	delete(s.objects[old.kind], old.name)
	s.forgotten[old.kind] = s.version
	s.publish(old, object{})
	s.tally.changed(old, object{})
}
