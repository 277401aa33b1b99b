package delivery

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

func TestAppliesInSafeOrderAndPrunesLastInReverse(t *testing.T) {
	f := newFixture(t)
	f.deliver(f.bundle(
		binding("view"), object("Role/it", ""), object("ServiceAccount/it", ""), configMap("it"), object("Secret/it", ""),
		object("LimitRange/it", ""), quota, denyAll,
	))
	f.wantWrites("apply namespaces/team", "apply networkpolicies/it", "apply resourcequotas/it", "apply limitranges/it",
		"apply secrets/it", "apply configmaps/it", "apply serviceaccounts/it", "apply roles/it", "apply rolebindings/it")

	f.deliver(f.bundle(object("NetworkPolicy/next", ""), object("Role/next", "")))
	f.wantWrites("apply networkpolicies/next", "apply roles/next",
		"delete rolebindings/it", "delete roles/it", "delete serviceaccounts/it", "delete configmaps/it",
		"delete secrets/it", "delete limitranges/it", "delete resourcequotas/it", "delete networkpolicies/it")
}

func TestDeletedObjectComesBack(t *testing.T) {
	f := newFixture(t)
	f.sync(quota)
	f.delete(quota)
	f.awaitPresent(quota)
}

func TestProblemsStayWithTheirObject(t *testing.T) {
	f := newFixture(t)
	f.create(f.namespace())
	f.create(configMap("theirs"))
	theirs := f.get(configMap("theirs")).GetResourceVersion()
	objects := []manifest.Object{configMap("theirs"), object("ConfigMap/invalid", "data: {not a key: b}"), binding("view")}

	f.deliver(f.bundle(objects...), "Namespace/team Conflict")
	f.wantWrites("apply namespaces/team")

	f.Protected = []manifest.Ref{f.namespace().Ref}
	f.deliver(f.bundle(objects...), "ConfigMap/invalid ApplyFailed", "ConfigMap/theirs Conflict")
	f.wantPresent(binding("view"))
	if now := f.get(configMap("theirs")); now.GetResourceVersion() != theirs {
		t.Errorf("the ConfigMap was changed to %v", now)
	}
}
