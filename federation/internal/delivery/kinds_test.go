package delivery

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// widget returns an object of a custom kind that only this fixture knows.
func (f *fixture) widget(version string) manifest.Object {
	o := object("Widget/it", "spec: {size: 1}")
	o.Group = f.Namespace + ".example.com"
	o.Version = version
	return o
}

func allowWidgets(f *fixture) {
	f.policy.NamespaceKinds = append(f.policy.NamespaceKinds, f.widget("v1").GroupKind)
}

// installWidgets returns once the kind is in discovery.
func (f *fixture) installWidgets(scope string) {
	f.t.Helper()
	group := f.widget("v1").Group
	const version = "served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	install(f.t, "customresourcedefinitions.v1.apiextensions.k8s.io", `
kind: CustomResourceDefinition
metadata: {name: widgets.`+group+`}
spec:
  group: `+group+`
  names: {kind: Widget, plural: widgets}
  scope: `+scope+`
  versions: [{name: v1, storage: true, `+version+`}, {name: v2, storage: false, `+version+`}]`)
	eventually(f.t, func() error {
		_, err := server.Client.Discovery().ServerResourcesForGroupVersion(group + "/v1")
		if err == nil {
			_, err = server.Client.Discovery().ServerResourcesForGroupVersion(group + "/v2")
		}
		return err
	})
}

func TestKindIsWatchedOnlyWhileUsed(t *testing.T) {
	f := newFixture(t)
	f.sync()
	f.awaitWatches("namespaces.v1")
	f.sync(quota)
	f.awaitWatches("namespaces.v1", "resourcequotas.v1")
	f.sync()
	f.awaitWatches("namespaces.v1")
	f.stop()
	f.awaitWatches()
}

func TestKindThatWasDroppedWhileDownIsPruned(t *testing.T) {
	f := newFixture(t, allowWidgets)
	f.installWidgets("Namespaced")
	f.sync(quota, f.widget("v1"))
	f.restart()
	f.deliver(f.bundle())
	f.awaitGone(quota)
	f.awaitGone(f.widget("v1"))
	f.awaitWatches("namespaces.v1")
	// A slow discovery finds the kinds in any order.
	wantStrings(t, "writes", slices.Sorted(slices.Values(f.session.TakeRequests("apply", "delete"))),
		"delete resourcequotas/it", "delete widgets/it")
}

func TestFailedDiscoveryBlocksNothingAndCatchesUp(t *testing.T) {
	f := newFixture(t)
	f.sync(quota, configMap("it"))
	restore := f.session.Fail(http.StatusServiceUnavailable, "list resourcequotas")
	f.restart()
	f.deliver(f.bundle(), "ResourceQuota/it Progressing") // without a problem, the host would take the prune as done
	f.awaitGone(configMap("it"))
	f.wantPresent(quota)
	restore()
	f.awaitGone(quota)
}

func TestKindThatComesAndGoes(t *testing.T) {
	f := newFixture(t, allowWidgets)
	widget := f.widget("v1")
	f.sync(quota)
	result := f.deliver(f.bundle(widget, configMap("it")), "Widget/it ApplyFailed")
	if message := result.Problems[0].Message; !strings.Contains(message, "install its CRD") {
		t.Errorf("the message is %q", message)
	}
	f.wantWrites("apply configmaps/it", "delete resourcequotas/it")

	f.installWidgets("Namespaced")
	f.await()
	f.wantPresent(widget)

	extensions := schema.GroupVersion{Group: "apiextensions.k8s.io", Version: "v1"}
	crds := admin.Resource(extensions.WithResource("customresourcedefinitions"))
	check(t, crds.Delete(t.Context(), "widgets."+widget.Group, metav1.DeleteOptions{}))
	f.await("Widget/it ApplyFailed")
	f.lane.Put(bundle.Order{Bundle: f.bundle(configMap("it"))})
	f.await()
	f.awaitWatches("configmaps.v1", "namespaces.v1")
	f.lane.Put(bundle.Order{Bundle: f.removal(bundle.ScopeContents)})
	f.await()
	f.awaitGone(configMap("it"))
}

func TestClusterScopedKindIsNeverWritten(t *testing.T) {
	f := newFixture(t, allowWidgets)
	f.installWidgets("Cluster")
	f.deliver(f.bundle(f.widget("v1")), "Widget/it ApplyFailed")
	f.wantWrites("apply namespaces/team")
}

func TestManifestThatChangesItsVersionIsNotPruned(t *testing.T) {
	f := newFixture(t, allowWidgets)
	f.installWidgets("Namespaced")
	f.sync(f.widget("v2"))
	f.deliver(f.bundle(f.widget("v1")))
	f.awaitWatches("namespaces.v1", "widgets.v1")
	f.restart()
	f.deliver(f.bundle(f.widget("v1")))
	f.awaitWatches("namespaces.v1", "widgets.v1")
	f.wantWrites()

	f.deliver(f.bundle())
	f.awaitWatches("namespaces.v1")
	f.wantWrites("delete widgets/it")
}

func TestDriftInAKindWithoutASchemaIsRepaired(t *testing.T) {
	f := newFixture(t, allowWidgets)
	f.installWidgets("Namespaced")
	widget := f.widget("v1")
	f.sync(widget)
	f.patch(widget, `{"spec":{"size":2,"theirs":true}}`)
	f.awaitField(widget, "map[size:1 theirs:true]", "spec")
	f.restart()
	f.deliver(f.bundle(widget))
	f.wantWrites("apply widgets/it")
}
