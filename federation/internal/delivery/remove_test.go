package delivery

import (
	"cmp"
	"net/http"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

func TestCreatedNamespaceIsDeletedAfterUpdates(t *testing.T) {
	r := newRig(t)
	r.sync(quota)
	r.sync(namespaceObject(r.Namespace, map[string]string{"a": "1"}), quota)
	r.restart()
	r.sync(namespaceObject(r.Namespace, map[string]string{"a": "2"}), quota)

	r.deliver(r.removal(bundle.ScopeNamespace), "Namespace/team Terminating")
	r.await()
	r.wantWrites("delete namespaces/team")
	r.awaitGone(r.namespace())
}

func TestNamespacesThatAreOnlyEmptied(t *testing.T) {
	adopted := func(r *rig) {
		r.create(r.namespace())
		r.Adopt = true
	}
	annotate := func(annotation string) func(*rig) {
		return func(r *rig) { r.patch(r.namespace(), `{"metadata":{"annotations":{`+annotation+`}}}`) }
	}
	nothing := func(*rig) {}
	for _, c := range []struct {
		name              string
		before, whileDown func(*rig)
	}{
		{"adopted", adopted, nothing},
		{"adopted, with the mark stripped", adopted, annotate(`"atoll.dev/adopted":null`)},
		{"adopted, with a created mark of others", adopted, annotate(`"atoll.dev/adopted":null,"atoll.dev/created":"true"`)},
		{"created, with the mark stripped", nothing, annotate(`"atoll.dev/created":null`)},
		{"created, and marked as adopted", nothing, annotate(`"atoll.dev/adopted":"true"`)},
		{"spared", nothing, func(r *rig) { r.Protected = []manifest.Ref{r.namespace().Ref} }},
		{"spared and unmarked", func(r *rig) {
			r.create(r.namespace())
			r.Protected = []manifest.Ref{r.namespace().Ref}
		}, nothing},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			c.before(r)
			r.sync(denyAll, binding("view"))
			r.stop()
			c.whileDown(r)
			r.restart()
			r.deliver(r.removal(bundle.ScopeNamespaceAndPVCs))
			r.wantWrites("delete rolebindings/it", "delete networkpolicies/it")

			// Nor does an update make it Atoll's to delete.
			if len(r.Protected) == 0 {
				r.sync(namespaceObject(r.Namespace, map[string]string{"a": "b"}))
				r.deliver(r.removal(bundle.ScopeNamespaceAndPVCs))
				r.wantWrites()
			}
		})
	}
}

func TestRemovalTellsOfWhatAnotherUIDApplied(t *testing.T) {
	r := newRig(t)
	r.sync(quota)
	r.SourceUID = "source-2"
	r.deliver(r.removal(bundle.ScopeNamespaceAndPVCs))
	r.wantWrites()
	wantStrings(t, "events", slices.Compact(r.short(r.host.heard())), "left Namespace/team")
}

func TestStrippedAdoptedMarkIsPutBack(t *testing.T) {
	r := newRig(t, func(r *rig) { r.Adopt = true })
	r.create(r.namespace())
	r.sync()
	r.patch(r.namespace(), `{"metadata":{"annotations":{"atoll.dev/adopted":null}}}`)
	r.awaitField(r.namespace(), "true", "metadata", "annotations", "atoll.dev/adopted")
}

func TestRemovalOfContentsKeepsTheNamespace(t *testing.T) {
	r := newRig(t)
	r.sync(quota)
	r.deliver(r.removal(bundle.ScopeContents))
	r.wantWrites("delete resourcequotas/it")
}

func TestRemovalOfAnAbsentNamespaceIsDone(t *testing.T) {
	r := newRig(t)
	r.deliver(r.removal(bundle.ScopeNamespaceAndPVCs))
	r.wantWrites()
}

func TestClaimHoldsItsNamespace(t *testing.T) {
	r := newRig(t)
	r.sync(quota)
	r.create(claim)
	r.deliver(r.removal(bundle.ScopeNamespace), "Namespace/team DeletionHeld")
	r.wantWrites()
	r.deliver(r.removal(bundle.ScopeNamespaceAndPVCs), "Namespace/team Terminating")
	r.wantWrites("delete namespaces/team")
}

func TestFailedReadRemovesNothing(t *testing.T) {
	for _, c := range []struct {
		name, request string
		scope         bundle.Scope
		code          int
		reason        string
	}{
		{"claims are forbidden", "list persistentvolumeclaims", bundle.ScopeNamespace, http.StatusForbidden, "ApplyFailed"},
		{"claims are not found", "list persistentvolumeclaims", bundle.ScopeNamespace, http.StatusNotFound, "ApplyFailed"},
		{"claims fail", "list persistentvolumeclaims", bundle.ScopeNamespace, http.StatusInternalServerError, "Progressing"},
		{"a kind is forbidden", "list rolebindings", bundle.ScopeContents, http.StatusForbidden, "ApplyFailed"},
		{"a kind fails", "list rolebindings", bundle.ScopeContents, http.StatusServiceUnavailable, "Progressing"},
		{"discovery fails", "discover /apis/example.com", bundle.ScopeContents, http.StatusServiceUnavailable, "Progressing"},
		{"the namespace fails", "", bundle.ScopeContents, http.StatusInternalServerError, "Progressing"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, func(r *rig) {
				r.options.Kinds = append(r.options.Kinds, schema.GroupKind{Group: "example.com", Kind: "Widget"})
			})
			r.sync(quota)
			mend := r.wire.fail(c.code, cmp.Or(c.request, "get namespaces/"+r.Namespace))
			r.deliver(r.removal(c.scope), "Namespace/team "+c.reason)
			r.wantWrites()
			if c.scope == bundle.ScopeContents {
				mend()
				r.await()
				r.wantWrites("delete resourcequotas/it")
			}
		})
	}
}

func TestFencesStayWhileAccessCannotBeRevoked(t *testing.T) {
	r := newRig(t)
	r.sync(denyAll, binding("view"))
	r.wire.fail(http.StatusForbidden, "delete rolebindings/it")
	r.deliver(r.removal(bundle.ScopeContents), "RoleBinding/it ApplyFailed")
	r.wantPresent(denyAll)
}
