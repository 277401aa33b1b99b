package apply

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func adviceOf(err error) string {
	_, advice, _ := strings.Cut(err.Error(), "; ")
	return advice
}

func TestAdviceForAKindThatIsNotServed(t *testing.T) {
	for text, want := range map[string]string{
		"Clusterrole.v1.rbac.authorization.k8s.io":         "check the kind and the apiVersion",
		"PodDisruptionBudget.v1beta1.policy":               "check the kind and the apiVersion",
		"Customresourcedefinition.v1.apiextensions.k8s.io": "check the kind and the apiVersion",
		"Gateway.v1.gateway.networking.k8s.io":             "install its CRD",
	} {
		kind, _ := schema.ParseKindArg(text)
		expect.Equal(t, text, want, adviceOf(notServedError(*kind)))
	}
}

func TestAdviceForAClusterScopedKind(t *testing.T) {
	for source, want := range map[model.SourceRef]string{
		model.AddonRef("a"):     "remove metadata.namespace",
		model.NamespaceRef("a"): "only a FederatedAddon can have it, without metadata.namespace",
	} {
		expect.Equal(t, string(source), want, adviceOf(apiResource{}.checkScope(source, cache.NewObjectName("a", "b"))))
	}
}

func TestCopyWithoutANamespace(t *testing.T) {
	err := apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "could be data")
	expect.Equal(t, "the message", "its namespace doesn't exist in the member", new(attempt).describe(err, true))
}
