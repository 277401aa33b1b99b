package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

const (
	// objectTimeout bounds the requests for one object. It outlasts the 30 s that a webhook may take.
	objectTimeout = 35 * time.Second

	// createOnly is a resource version that no object has. An apply that carries it creates an absent
	// object and fails with 409 on a present one, where a plain apply would take it over unnoticed.
	createOnly = "1"
)

// memberAPI is the way to a member's API server. A cluster.Session is one.
type memberAPI interface {
	Client() metadata.Interface
	// Confirm fails if the server is not the cluster that it was.
	Confirm(ctx context.Context) error
	// Describe words an error for a status.
	Describe(err error) string
}

// applier makes the objects of bundles be as wished in one member. It knows nothing of the host.
type applier struct {
	Options
	member memberAPI
	clock  clock.WithDelayedExecution
	// changed asks for another look at one source, and recheck for one at all.
	changed func(Source)
	recheck func()
	// start runs a watch for as long as the applier is in use.
	start func(run func(context.Context))

	mu      sync.Mutex
	watches map[schema.GroupVersionResource]*resourceWatch
}

// attempt is one try at a bundle.
type attempt struct {
	bundle *Bundle
	// first is set if the member is not known to have been offered this source before. An unknown object
	// is then created without a read, which is one request less for each object of a backfill.
	first bool
	// holdWrites leaves objects as they are, and reports those that would be written as FieldConflict.
	holdWrites bool
}

// change is a write that was made.
type change struct {
	object *markedObject
	action action
	// others names the object's other field managers.
	others string
}

// report is what an attempt did and found. A problem that may pass by itself has the reason Progressing.
type report struct {
	changes  []change
	problems []Problem
}

// apply goes through the bundle in order. A problem holds up no other object, except that one with a
// Namespace blocks what is inside it.
func (a *applier) apply(ctx context.Context, try attempt) report {
	var r report
	blockedNamespaces := map[string]bool{}
	for i := range try.bundle.objects {
		object := &try.bundle.objects[i]
		if blockedNamespaces[object.Namespace] {
			continue
		}
		d, err := a.applyObject(ctx, try, object)
		if err != nil {
			d = blocked(reasonFor(err), "%s", a.member.Describe(err))
		}
		if d.action != leave {
			r.changes = append(r.changes, change{object: object, action: d.action, others: d.others})
		}
		if d.reason != "" {
			r.problems = append(r.problems, Problem{Object: object.String(), Reason: d.reason, Message: text.Message(d.message)})
			if object.isNamespace() {
				blockedNamespaces[object.Name] = true
			}
		}
	}
	return r
}

// applyObject acts on what the watch saw, and on a live read where that is not enough. It returns what it did.
func (a *applier) applyObject(ctx context.Context, try attempt, object *markedObject) (decision, error) {
	watch := a.watch(object.Resource)
	if err := watch.await(ctx); err != nil {
		return decision{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()

	cached := watch.store.get(object.ObjectName)
	var refusal error
	if cached != nil || try.first {
		d, err := a.act(ctx, try, object, cached, &watch.store)
		if !mayBeMistaken(err) {
			return d, err
		}
		refusal = err
	}
	live, err := a.read(ctx, object)
	if err != nil {
		return decision{}, err
	}
	if refusal != nil && sameVersion(live, cached) {
		return decision{}, refusal
	}
	return a.act(ctx, try, object, live, &watch.store)
}

// mayBeMistaken reports whether a write can have failed because the object was not the one decided on.
// A wrong UID is Invalid to the API server.
func mayBeMistaken(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
}

func sameVersion(a, b *observed) bool {
	return a == b || a != nil && b != nil && a.version == b.version
}

func (a *applier) act(ctx context.Context, try attempt, object *markedObject, live *observed, s *store) (decision, error) {
	d := decide(try.bundle.owner, object, live)
	if d.action == leave {
		return d, nil
	}
	if try.holdWrites {
		return blocked(v1alpha1.ReasonFieldConflict, "it keeps being changed back"), nil
	}
	now, err := a.write(ctx, object, d.action, live)
	if err != nil {
		return decision{}, err
	}
	if now.federation == a.Federation {
		s.wrote(object.ObjectName, now)
	}
	if now.metadataDigest != object.metadataDigest {
		d.reason, d.message = v1alpha1.ReasonFieldConflict, "the member's admission control changes or drops its labels or annotations as they are applied"
	}
	return d, nil
}

func (a *applier) client(object *markedObject) metadata.ResourceInterface {
	return a.member.Client().Resource(object.Resource).Namespace(object.Namespace)
}

// read returns nil if the object doesn't exist.
func (a *applier) read(ctx context.Context, object *markedObject) (*observed, error) {
	live, err := a.client(object).Get(ctx, object.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return observe(live), nil
}

func (a *applier) write(ctx context.Context, object *markedObject, act action, live *observed) (*observed, error) {
	patch, err := applyPatch(object, act, live)
	if err != nil {
		return nil, err
	}
	if err := a.member.Confirm(ctx); err != nil {
		return nil, err
	}
	written, err := a.client(object).Patch(ctx, object.Name, types.ApplyPatchType, patch, metav1.PatchOptions{
		FieldManager:    v1alpha1.FieldManager,
		Force:           new(true),
		FieldValidation: metav1.FieldValidationStrict,
	})
	if err != nil {
		return nil, err
	}
	return observe(written), nil
}

// applyPatch returns a patch that fails unless the object is still the one that was decided on.
func applyPatch(object *markedObject, act action, live *observed) ([]byte, error) {
	meta := metav1.ObjectMeta{Name: object.Name, Namespace: object.Namespace, Labels: object.Labels, Annotations: object.Annotations}
	if act == create {
		meta.ResourceVersion = createOnly
	} else {
		// The UID keeps an object that has gone from being created. The version keeps one that has changed
		// hands, unseen by the watch, from being taken back.
		meta.UID, meta.ResourceVersion = live.uid, live.version
		if act == adopt || live.adopted {
			meta.Annotations = with(meta.Annotations, v1alpha1.AnnotationAdopted, "true")
		}
	}
	patch := map[string]any{}
	maps.Copy(patch, object.Content)
	patch["apiVersion"], patch["kind"], patch["metadata"] = object.Resource.GroupVersion().String(), object.Kind, meta
	return json.Marshal(patch)
}

// watch starts watching a resource when a bundle first needs it.
func (a *applier) watch(resource schema.GroupVersionResource) *resourceWatch {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.watches[resource]
	if w == nil {
		w = newResourceWatch(a, resource)
		a.watches[resource] = w
		a.start(w.run)
	}
	return w
}

// reasonFor returns ApplyFailed if the member refused, and Progressing if it gave no real answer.
func reasonFor(err error) string {
	var answer apierrors.APIStatus
	if errors.Is(err, errNotWatched) || !errors.As(err, &answer) {
		return v1alpha1.ReasonProgressing
	}
	switch code := answer.Status().Code; {
	case code >= http.StatusInternalServerError, code == http.StatusUnauthorized, code == http.StatusRequestTimeout,
		code == http.StatusConflict, code == http.StatusTooManyRequests:
		return v1alpha1.ReasonProgressing
	}
	return v1alpha1.ReasonApplyFailed
}
