package source

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttesting "k8s.io/client-go/testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestFinalizerPatch(t *testing.T) {
	finalizers := []string{v1alpha1.FinalizerCleanup}
	deleted := &metav1.Time{Time: epoch}
	for name, test := range map[string]struct {
		// The namespace has the resource version 1. It needs the finalizer unless it is being deleted.
		deleted *metav1.Time
		// response and err are what the host returns for the patch.
		response metav1.ObjectMeta
		err      error

		wantErr    error
		wantWrites []string
	}{
		"it is added, and the next version gets the status": {
			response:   metav1.ObjectMeta{ResourceVersion: "2", Finalizers: finalizers},
			wantWrites: []string{"patch"},
		},
		"a conflict is left to the informer": {
			err:        apierrors.NewConflict(schema.GroupResource{}, "team", errors.New("modified")),
			wantWrites: []string{"patch"},
		},
		"admission strips it": {
			response:   metav1.ObjectMeta{ResourceVersion: "1"},
			wantErr:    errPatchDropped,
			wantWrites: []string{"patch", "update status"},
		},
		"removing the last one deletes the object": {
			deleted:    deleted,
			response:   metav1.ObjectMeta{ResourceVersion: "1"},
			wantWrites: []string{"patch"},
		},
		"admission restores it": {
			deleted:    deleted,
			response:   metav1.ObjectMeta{ResourceVersion: "1", Finalizers: finalizers},
			wantErr:    errPatchDropped,
			wantWrites: []string{"patch", "update status"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			namespace := &v1alpha1.FederatedNamespace{
				ObjectMeta: metav1.ObjectMeta{Name: "team", ResourceVersion: "1", Generation: 1, DeletionTimestamp: test.deleted},
				Spec:       v1alpha1.FederatedNamespaceSpec{DeletionPolicy: v1alpha1.DeletionPolicyDelete},
			}
			if test.deleted != nil {
				namespace.Finalizers = finalizers
			}
			env := newTestEnv(t, namespace)
			env.client.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
				return true, &v1alpha1.FederatedNamespace{ObjectMeta: test.response}, test.err
			})
			if err := env.controller.namespaces.informer.GetStore().Add(namespace); err != nil {
				t.Fatal(err)
			}

			if err := env.controller.namespaces.sync(t.Context(), "team"); !errors.Is(err, test.wantErr) {
				t.Errorf("got the error %v, want %v", err, test.wantErr)
			}
			expect.Equal(t, "writes", test.wantWrites, env.writes())
			reported := len(env.events.Events) > 0 && strings.HasPrefix(<-env.events.Events, "Warning FinalizerFailed")
			expect.Equal(t, "an event about the finalizer", test.wantErr != nil, reported)
		})
	}
}
