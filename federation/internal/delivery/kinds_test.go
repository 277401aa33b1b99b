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

// widget returns an object of a custom kind that only this rig knows.
func (r *rig) widget(version string) manifest.Object {
	o := object("Widget/it", "spec: {size: 1}")
	o.Group, o.Version = r.Namespace+".example.com", version
	return o
}

func allowWidgets(r *rig) {
	r.options.Kinds = append(r.options.Kinds, r.widget("v1").GroupKind)
}

// installWidgets returns once the kind is in discovery.
func (r *rig) installWidgets(scope string) {
	r.t.Helper()
	group := r.widget("v1").Group
	const version = "served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	install(r.t, "customresourcedefinitions.v1.apiextensions.k8s.io", `
kind: CustomResourceDefinition
metadata: {name: widgets.`+group+`}
spec:
  group: `+group+`
  names: {kind: Widget, plural: widgets}
  scope: `+scope+`
  versions: [{name: v1, storage: true, `+version+`}, {name: v2, storage: false, `+version+`}]`)
	eventually(r.t, func() error {
		_, err := server.Client.Discovery().ServerResourcesForGroupVersion(group + "/v1")
		if err == nil {
			_, err = server.Client.Discovery().ServerResourcesForGroupVersion(group + "/v2")
		}
		return err
	})
}

func TestKindIsWatchedOnlyWhileUsed(t *testing.T) {
	r := newRig(t)
	r.sync()
	r.awaitWatches("namespaces.v1")
	r.sync(quota)
	r.awaitWatches("namespaces.v1", "resourcequotas.v1")
	r.sync()
	r.awaitWatches("namespaces.v1")
	r.stop()
	r.awaitWatches()
}

func TestKindThatWasDroppedWhileDownIsPruned(t *testing.T) {
	r := newRig(t, allowWidgets)
	r.installWidgets("Namespaced")
	r.sync(quota, r.widget("v1"))
	r.restart()
	r.deliver(r.bundle())
	r.awaitGone(quota)
	r.awaitGone(r.widget("v1"))
	r.awaitWatches("namespaces.v1")
	// A census that is slow finds the kinds in any order.
	wantStrings(t, "writes", slices.Sorted(slices.Values(r.wire.take("apply", "delete"))), "delete resourcequotas/it", "delete widgets/it")
}

func TestFailedCensusHoldsUpNothingAndCatchesUp(t *testing.T) {
	r := newRig(t)
	r.sync(quota, configMap("it"))
	mend := r.wire.fail(http.StatusServiceUnavailable, "list resourcequotas")
	r.restart()
	r.deliver(r.bundle())
	r.awaitGone(configMap("it"))
	r.wantPresent(quota)
	mend()
	r.awaitGone(quota)
}

func TestKindThatComesAndGoes(t *testing.T) {
	r := newRig(t, allowWidgets)
	widget := r.widget("v1")
	r.sync(quota)
	result := r.deliver(r.bundle(widget, configMap("it")), "Widget/it ApplyFailed")
	if message := result.Problems[0].Message; !strings.Contains(message, "install its CRD") {
		t.Errorf("the message is %q", message)
	}
	r.wantWrites("apply configmaps/it", "delete resourcequotas/it")

	r.installWidgets("Namespaced")
	r.await()
	r.wantPresent(widget)

	crds := admin.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	check(t, crds.Delete(t.Context(), "widgets."+widget.Group, metav1.DeleteOptions{}))
	r.await("Widget/it ApplyFailed")
	r.lane.Put(bundle.Order{Bundle: r.bundle(configMap("it"))})
	r.await()
	r.awaitWatches("configmaps.v1", "namespaces.v1")
	r.lane.Put(bundle.Order{Bundle: r.removal(bundle.ScopeContents)})
	r.await()
	r.awaitGone(configMap("it"))
}

func TestClusterScopedKindIsNeverWritten(t *testing.T) {
	r := newRig(t, allowWidgets)
	r.installWidgets("Cluster")
	r.deliver(r.bundle(r.widget("v1")), "Widget/it ApplyFailed")
	r.wantWrites("apply namespaces/team")
}

func TestManifestThatChangesItsVersionIsNotPruned(t *testing.T) {
	r := newRig(t, allowWidgets)
	r.installWidgets("Namespaced")
	r.sync(r.widget("v2"))
	r.deliver(r.bundle(r.widget("v1")))
	r.awaitWatches("namespaces.v1", "widgets.v1")
	r.restart()
	r.deliver(r.bundle(r.widget("v1")))
	r.awaitWatches("namespaces.v1", "widgets.v1")
	r.wantWrites()

	r.deliver(r.bundle())
	r.awaitWatches("namespaces.v1")
	r.wantWrites("delete widgets/it")
}

func TestDriftInAKindWithoutASchemaIsRepaired(t *testing.T) {
	r := newRig(t, allowWidgets)
	r.installWidgets("Namespaced")
	widget := r.widget("v1")
	r.sync(widget)
	r.patch(widget, `{"spec":{"size":2,"theirs":true}}`)
	r.awaitField(widget, "map[size:1 theirs:true]", "spec")
	r.restart()
	r.deliver(r.bundle(widget))
	r.wantWrites("apply widgets/it")
}
