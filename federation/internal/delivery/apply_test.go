package delivery

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

func TestAppliesInSafeOrderAndPrunesLastInReverse(t *testing.T) {
	r := newRig(t)
	r.deliver(r.bundle(
		binding("view"), object("Role/it", ""), object("ServiceAccount/it", ""), configMap("it"), object("Secret/it", ""),
		object("LimitRange/it", ""), quota, denyAll,
	))
	r.wantWrites("apply namespaces/team", "apply networkpolicies/it", "apply resourcequotas/it", "apply limitranges/it",
		"apply secrets/it", "apply configmaps/it", "apply serviceaccounts/it", "apply roles/it", "apply rolebindings/it")

	r.deliver(r.bundle(object("NetworkPolicy/next", ""), object("Role/next", "")))
	r.wantWrites("apply networkpolicies/next", "apply roles/next",
		"delete rolebindings/it", "delete roles/it", "delete serviceaccounts/it", "delete configmaps/it",
		"delete secrets/it", "delete limitranges/it", "delete resourcequotas/it", "delete networkpolicies/it")
}

func TestDeletedObjectComesBack(t *testing.T) {
	r := newRig(t)
	r.sync(quota)
	r.delete(quota)
	r.awaitPresent(quota)
}

func TestProblemsStayWithTheirObject(t *testing.T) {
	r := newRig(t)
	r.create(r.namespace())
	r.create(configMap("theirs"))
	theirs := r.get(configMap("theirs")).GetResourceVersion()
	objects := []manifest.Object{configMap("theirs"), object("ConfigMap/invalid", "data: {not a key: b}"), binding("view")}

	r.deliver(r.bundle(objects...), "Namespace/team Conflict")
	r.wantWrites("apply namespaces/team")

	r.Protected = []manifest.Ref{r.namespace().Ref}
	r.deliver(r.bundle(objects...), "ConfigMap/invalid ApplyFailed", "ConfigMap/theirs Conflict")
	r.wantPresent(binding("view"))
	if now := r.get(configMap("theirs")); now.GetResourceVersion() != theirs {
		t.Errorf("the ConfigMap was changed to %v", now)
	}
}

// The API server doesn't document these preconditions of an apply. Without them Atoll would take over
// objects unnoticed.
func TestApplyPreconditions(t *testing.T) {
	r := newRig(t)
	resource, err := discover(t.Context(), r.wire, bundle.NamespaceKind)
	check(t, err)
	target, wished := remote{member: r.wire, resource: resource, name: cache.ObjectName{Name: r.Namespace}}, &r.bundle().Objects[0]
	refused := func(what string, act action, live *observed) {
		t.Helper()
		if _, err := (forReal{}).write(t.Context(), target, wished, act, live); !mayBeMistaken(err) {
			t.Errorf("%s: got %v, want a refusal that leads to a live read", what, err)
		}
	}
	ghost := &observed{version: "2", state: state{uid: "gone"}}

	refused("updating an absent object", update, ghost)
	if live, err := target.read(t.Context()); live != nil || err != nil {
		t.Fatalf("after a refused update, the object is %v, %v", live, err)
	}
	created, err := (forReal{}).write(t.Context(), target, wished, create, nil)
	check(t, err)
	if _, err := (forReal{}).write(t.Context(), target, wished, create, nil); !apierrors.IsConflict(err) {
		t.Errorf("creating a present object: got %v, want 409", err)
	}
	refused("updating a replaced object", update, ghost)

	r.patch(r.namespace(), `{"metadata":{"labels":{"a":"b"}}}`)
	refused("updating an object that changed since it was read", update, created)
	refused("adopting one", adopt, created)
	live, err := target.read(t.Context())
	check(t, err)
	_, err = (forReal{}).write(t.Context(), target, wished, update, live)
	check(t, err)
}
