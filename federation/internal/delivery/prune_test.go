package delivery

import (
	"errors"
	"net/http"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// deletions are the two ways in which a source's objects go. Each guard must hold for both.
var deletions = map[string]func(*rig) *bundle.Bundle{
	"pruning": func(r *rig) *bundle.Bundle { return r.bundle() },
	"removal": func(r *rig) *bundle.Bundle { return r.removal(bundle.ScopeContents) },
}

func clone(r *rig, o manifest.Object, keepManagers bool) {
	u := r.get(o)
	u.SetName("clone")
	u.SetUID("")
	u.SetResourceVersion("")
	if !keepManagers {
		u.SetManagedFields(nil)
	}
	_, err := r.resource(o).Create(r.t.Context(), u, metav1.CreateOptions{})
	check(r.t, err)
}

func TestObjectsThatAreNeverDeleted(t *testing.T) {
	kept, doomed := configMap("kept"), configMap("doomed")
	// as has another owner apply kept in the rig's namespace.
	as := func(edit func(*bundle.Owner)) func(*rig) {
		return func(r *rig) {
			header, options := r.Header, r.options
			edit(&r.Owner)
			r.Protected, r.options.Federation = []manifest.Ref{r.namespace().Ref, doomed.Ref}, r.Federation
			r.restart()
			r.sync(kept)
			r.Header, r.options = header, options
		}
	}
	for name, arrange := range map[string]func(*rig){
		"an earlier source's of this name": as(func(o *bundle.Owner) { o.SourceUID = "source-0" }),
		"another source's":                 as(func(o *bundle.Owner) { o.Source = "FederatedNamespace/other" }),
		"another federation's":             as(func(o *bundle.Owner) { o.Federation += "-other" }),
		"an unmarked one":                  func(r *rig) { r.create(kept) },
		"a clone":                          func(r *rig) { clone(r, doomed, false) },
		"a clone with its field managers":  func(r *rig) { clone(r, doomed, true) },
		"a claim":                          func(r *rig) { r.sync(doomed, claim) },
		"an origin of copies": func(r *rig) {
			r.sync(doomed, kept)
			r.patch(kept, `{"metadata":{"labels":{"atoll.dev/copy":"true"}}}`)
		},
		"a spared one": func(r *rig) {
			r.sync(doomed, kept)
			r.Protected = []manifest.Ref{kept.Ref}
		},
	} {
		for way, desired := range deletions {
			t.Run(name+" in "+way, func(t *testing.T) {
				r := newRig(t, func(r *rig) { r.options.Kinds = manifest.Kinds{manifest.ConfigMap, manifest.PersistentVolumeClaim} })
				r.sync(doomed)
				arrange(r)
				r.restart()
				r.deliver(desired(r))
				r.awaitGone(doomed)
				r.stop()
				r.wantDeletes("delete configmaps/doomed")
			})
		}
	}
}

func TestRecreatedSourceLeavesOrphans(t *testing.T) {
	r := newRig(t)
	r.sync(configMap("listed"), configMap("orphan"))
	r.SourceUID = "source-2"
	r.deliver(r.bundle(configMap("listed")))
	r.wantWrites("apply namespaces/team", "apply configmaps/listed")
	r.deliver(r.removal(bundle.ScopeContents))
	r.wantWrites("delete configmaps/listed")
}

func TestKindThatIsNotAllowedIsNeverDeleted(t *testing.T) {
	r := newRig(t, func(r *rig) { r.options.Kinds = manifest.Kinds{manifest.ConfigMap} })
	r.sync(quota)
	r.deliver(r.bundle())
	r.deliver(r.removal(bundle.ScopeContents))
	r.wantWrites()
}

func TestOriginOfCopiesIsNeverAdopted(t *testing.T) {
	r := newRig(t, func(r *rig) { r.Adopt = true })
	r.sync()
	origin := configMap("origin")
	origin.Labels = map[string]string{"atoll.dev/copy": "true"}
	r.create(origin)
	r.create(configMap("plain"))
	r.deliver(r.bundle(configMap("origin"), configMap("plain")), "ConfigMap/origin Conflict")
	wantStrings(t, "events", r.host.heard(), "adopted ConfigMap/plain")
}

func TestNothingIsDeletedUnconfirmed(t *testing.T) {
	for name, doubt := range map[string]func(*rig, error){
		"the host":              func(r *rig, err error) { r.host.onConfirm(func() error { return err }) },
		"the member's identity": func(r *rig, err error) { r.wire.setStranger(err) },
	} {
		for way, desired := range deletions {
			t.Run(name+" in "+way, func(t *testing.T) {
				r := newRig(t)
				r.sync(quota)
				err := errors.New("in doubt")
				if name == "the host" {
					// From the member, this would mean that the object is gone.
					err = apierrors.NewNotFound(schema.GroupResource{Resource: "federatednamespaces"}, "team")
				}
				doubt(r, err)
				r.deliver(desired(r), "ResourceQuota/it Progressing")
				r.wantWrites()
				doubt(r, nil)
				r.await()
				r.wantWrites("delete resourcequotas/it")
			})
		}
	}
}

func TestDropDeletesNothing(t *testing.T) {
	r := newRig(t)
	r.sync(configMap("it"))
	r.lane.Drop(r.Source)
	r.Source, r.Protected = "FederatedNamespace/other", []manifest.Ref{r.namespace().Ref}
	r.deliver(r.bundle(configMap("other")))
	r.stop()
	r.wantWrites("apply configmaps/other")
}

func TestBundleThatGoesWhileTheHostConfirmsDeletesNothing(t *testing.T) {
	for name, interrupt := range map[string]func(*rig){
		"dropped":  func(r *rig) { r.lane.Drop(r.Source) },
		"replaced": func(r *rig) { r.lane.Put(bundle.Order{Bundle: r.bundle(quota)}) },
		"paused":   func(r *rig) { r.lane.setPaused(true) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(r *rig) { r.options.Workers = 1 })
			r.sync(quota)
			interrupted := make(chan struct{}, 1)
			r.host.onConfirm(func() error {
				interrupt(r)
				interrupted <- struct{}{}
				return nil
			})
			r.lane.Put(bundle.Order{Bundle: r.bundle()})
			<-interrupted

			// The only worker gets to this bundle once it is done with the other.
			barrier, err := bundle.New(bundle.Header{Owner: bundle.Owner{Source: "FederatedNamespace/barrier"}})
			check(t, err)
			r.deliver(barrier)
			r.wantWrites()
		})
	}
}

func TestDeleteSparesAnObjectThatChangedUnseen(t *testing.T) {
	it := configMap("it")
	for name, change := range map[string]func(*rig){
		"replaced": func(r *rig) {
			r.delete(it)
			r.create(it)
		},
		"changed hands": func(r *rig) {
			r.patch(it, `{"metadata":{"annotations":{"atoll.dev/source":"FederatedNamespace/other"}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.sync(it)
			r.wire.freeze()
			change(r)
			r.deliver(r.bundle())
			r.wantPresent(it)
			wantStrings(t, "events", r.host.heard())
		})
	}
}

// After a restore of etcd, another object can have the version that was seen.
func TestDeleteNamesTheUID(t *testing.T) {
	r, it := newRig(t), configMap("it")
	r.sync(it)
	resource, err := discover(t.Context(), r.wire, it.GroupVersionKind())
	check(t, err)
	seen := &observed{version: r.get(it).GetResourceVersion(), state: state{uid: "another"}}
	if err := (forReal{}).discard(t.Context(), remote{member: r.wire, resource: resource, name: r.NameOf(it.Ref)}, remove, seen); !apierrors.IsConflict(err) {
		t.Errorf("got %v, want 409", err)
	}
}

func TestHarmlessChangeDoesNotStopPruning(t *testing.T) {
	r := newRig(t)
	r.sync(configMap("it"))
	r.wire.freeze()
	r.patch(configMap("it"), `{"metadata":{"labels":{"a":"b"}}}`)
	r.deliver(r.bundle())
	wantStrings(t, "events", r.host.heard(), "deleted ConfigMap/it")
}

func TestPrunedObjectCostsOneRequest(t *testing.T) {
	r := newRig(t)
	r.sync(configMap("first"))
	thaw := r.wire.freeze()
	r.sync(configMap("first"), configMap("second"))
	r.deliver(r.bundle())
	r.deliver(r.bundle(configMap("third")))
	wantStrings(t, "requests while the watch lags", r.wire.take("get", "apply", "delete"),
		"delete configmaps/second", "delete configmaps/first", "get configmaps/third", "apply configmaps/third")
	thaw()
	r.deliver(r.bundle())
	r.awaitWatches("namespaces.v1")
	r.wantDeletes("delete configmaps/third")
}

func TestObjectWithAFinalizerIsDeletedOnce(t *testing.T) {
	r := newRig(t)
	r.sync(configMap("it"))
	r.patch(configMap("it"), `{"metadata":{"finalizers":["example.com/hold"]}}`)
	r.sync()
	r.restart()
	r.deliver(r.bundle())
	r.deliver(r.removal(bundle.ScopeContents))
	r.wantWrites()
}

func TestConflictingNamespaceBlocksDeletion(t *testing.T) {
	r := newRig(t)
	r.sync(quota)
	r.stop()
	r.patch(r.namespace(), `{"metadata":{"annotations":{"atoll.dev/source":"FederatedNamespace/other"}}}`)
	r.restart()
	r.deliver(r.bundle(), "Namespace/team Conflict")
	r.deliver(r.removal(bundle.ScopeContents))
	r.deliver(r.removal(bundle.ScopeNamespaceAndPVCs))
	r.wantWrites()
}

func TestRenamedObjectStaysUntilItsSuccessorIsThere(t *testing.T) {
	old, successor := configMap("old"), configMap("new")
	t.Run("refused", func(t *testing.T) {
		r := newRig(t)
		r.sync(old, quota)
		mend := r.wire.fail(http.StatusForbidden, "apply configmaps/new")
		r.deliver(r.bundle(successor), "ConfigMap/new ApplyFailed", "ConfigMap/old ApplyFailed")
		r.wantPresent(old)
		r.awaitGone(quota)
		mend()
		r.await()
		r.awaitGone(old)
	})
	t.Run("lacking on the host", func(t *testing.T) {
		r := newRig(t)
		r.sync(old)
		r.Unresolved = []manifest.Ref{successor.Ref}
		r.deliver(r.bundle(), "ConfigMap/old ApplyFailed")
		r.wantDeletes()
	})
	t.Run("terminating", func(t *testing.T) {
		r := newRig(t)
		r.sync(old)
		r.create(successor)
		r.patch(successor, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		r.delete(successor)
		r.deliver(r.bundle(successor), "ConfigMap/new Terminating", "ConfigMap/old ApplyFailed")
		r.wantDeletes()
		r.patch(successor, `{"metadata":{"finalizers":null}}`)
		r.await()
		r.wantDeletes("delete configmaps/old")
	})
}

func TestConflictHoldsUpNoPruning(t *testing.T) {
	r := newRig(t)
	r.sync(configMap("old"))
	r.create(configMap("theirs"))
	r.deliver(r.bundle(configMap("theirs")), "ConfigMap/theirs Conflict")
	r.wantDeletes("delete configmaps/old")
}

func TestUnwishedObjectBehindAFailedWatchIsNoSuccess(t *testing.T) {
	r := newRig(t)
	// The kind can be listed, which shows the object, but not watched.
	r.sync(quota)
	r.stop()
	mend := r.wire.fail(http.StatusForbidden, "watch resourcequotas")
	r.options.Patience = 0
	r.restart()
	r.lane.Put(bundle.Order{Bundle: r.bundle(quota)})
	r.await("ResourceQuota/it ApplyFailed")

	r.deliver(r.bundle(), "ResourceQuota/it ApplyFailed")
	r.wantWrites()
	mend()
	r.awaitGone(quota)
}
