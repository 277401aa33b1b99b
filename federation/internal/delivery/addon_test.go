package delivery

import (
	"net/http"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

// newAddonFixture returns a fixture whose source is an add-on, and the add-on's definition of the cluster-scoped kind Widget.
func newAddonFixture(t *testing.T, edits ...func(*fixture)) (*fixture, manifest.Object) {
	t.Helper()
	f := newFixture(t, edits...)
	group := f.widget("v1").Group
	definition := object("ConfigMap/widgets."+group, `
spec:
  group: `+group+`
  names: {kind: Widget, plural: widgets}
  scope: Cluster
  versions: [{name: v1, storage: true, served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	definition.GroupKind = manifest.CRD
	return f, definition
}

// deliverAddon returns the first result of an add-on that has the objects.
func (f *fixture) deliverAddon(objects []manifest.Object, problems ...string) model.Result {
	f.t.Helper()
	f.Source = model.AddonRef(f.Federation)
	header := f.Header
	header.Namespace = ""
	b, err := bundle.New(header, objects...)
	check(f.t, err)
	return f.deliver(b, problems...)
}

func TestWaitingForAKindIsNoFailure(t *testing.T) {
	f, definition := newAddonFixture(t, func(f *fixture) { f.errorGracePeriod = 0 })
	restore := f.session.Fail(http.StatusNotFound, "list widgets", "watch widgets")
	result := f.deliverAddon([]manifest.Object{definition, f.widget("v1")}, "Widget/it Progressing")
	expect.Equal(t, "settled", false, result.Settled)
	restore()
	f.await()
}

func TestVersionThatTheDefinitionLacksFails(t *testing.T) {
	f, definition := newAddonFixture(t)
	f.deliverAddon([]manifest.Object{definition, f.widget("v2")}, "Widget/it ApplyFailed")
}

func TestDeniedWatchFailsAnAddonAtOnce(t *testing.T) {
	f, definition := newAddonFixture(t)
	restore := f.session.Fail(http.StatusForbidden, "list customresourcedefinitions", "watch customresourcedefinitions")
	f.deliverAddon([]manifest.Object{definition, f.widget("v1")},
		"CustomResourceDefinition/widgets.team.example.com ApplyFailed", "Widget/it ApplyFailed")
	restore()
	f.await()
}
