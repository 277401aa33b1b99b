package approve

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

// holdOfSource returns a source's hold on a host with the members a to d, of which b is paused.
func holdOfSource(source metav1.Object) hold {
	s := snapshot.New(fixtures.Now,
		fixtures.Cluster("a", "Healthy"),
		fixtures.Cluster("b", "Healthy", fixtures.Paused),
		fixtures.Cluster("c", "Healthy"),
		fixtures.Cluster("d", "Healthy"),
		source,
	)
	return holdOf(&s.Fleet().Sources()[0])
}

func TestHoldOfANamespace(t *testing.T) {
	const ledger = `status: {ledger: {hold: hold-1, sealed: true, members: [
  {name: a, uid: a, removal: {cause: SourceDeleted, policy: Delete, state: Held}},
  {name: b, uid: b, removal: {cause: SourceDeleted, policy: Delete, state: Held}},
  {name: c, uid: c, removal: {cause: SourceDeleted, policy: Delete, state: HeldForClaims}},
  {name: d, uid: d, removal: {cause: SourceDeleted, policy: Delete, state: Released}}]}}`
	h := holdOfSource(fixtures.Namespace("team", "DeletionHeld", 0, 0, fixtures.Deleted, ledger))
	expect.Equal(t, "deletions", []string{
		"in a, b: the namespace and all in it (or, if Atoll did not create it, what Atoll put in it), " +
			"since the source was deleted",
		"in c: the namespace and all in it, PersistentVolumeClaims included, since the source was deleted",
	}, h.deletions())
	expect.Equal(t, "caveats", []string{
		"in b: nothing is deleted while the member is paused; the approval remains valid",
		"in a, b: if the namespace contains a PersistentVolumeClaim, it is held again for a second approval",
	}, h.caveats())
}

func TestHoldOfAWorkload(t *testing.T) {
	h := holdOfSource(fixtures.Workload("team/web", "Scheduled", []string{"a Healthy 1/1"},
		fixtures.Eviction("d", "reason: Manual, state: Replacing"),
		fixtures.Removal("c", "cause: Deselected, policy: Delete, state: Held")))
	want := "in c: the workload's objects, except PersistentVolumeClaims, since the member left the placement"
	expect.Equal(t, "deletions", []string{want}, h.deletions())
	expect.Equal(t, "caveats", nil, h.caveats())
}

func TestArguments(t *testing.T) {
	for args, want := range map[string]string{
		"a fedns/b fedwl/c/d": "[fedns/a fedns/b fedwl/c/d]",
		"fedns a b":           "[fedns/a fedns/b]",
		"workload a":          "[fedns/workload fedns/a]",
		"fedwl a/b":           "[fedwl/a/b]",
		"fedwl a":             "[]",
	} {
		refs, err := sourceKinds.Parse(strings.Fields(args))
		expect.Equal(t, args, want, fmt.Sprint(refs))
		expect.Equal(t, args+": fails", want == "[]", err != nil)
	}
}
