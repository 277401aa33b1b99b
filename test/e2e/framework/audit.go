package framework

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// Audit reads from the audit logs the requests that Atoll has sent since StartAudit.
type Audit struct {
	e     *Env
	start map[*testbed.Cluster]int
}

// StartAudit starts recording on the host, the three members and any other clusters.
func (e *Env) StartAudit(others ...*testbed.Cluster) *Audit {
	e.Helper()
	a := &Audit{e: e, start: map[*testbed.Cluster]int{}}
	for _, c := range slices.Concat(others, []*testbed.Cluster{e.host}, fleet.Members) {
		all, err := c.Requests()
		e.NoError(err)
		a.start[c] = len(all)
	}
	return a
}

// Requests returns the requests to c for which keep returns true, oldest first.
func (a *Audit) Requests(c *testbed.Cluster, keep func(localfleet.Request) bool) []localfleet.Request {
	a.e.Helper()
	all, err := c.Requests()
	a.e.NoError(err)
	kept := []localfleet.Request{}
	for _, r := range all[a.start[c]:] {
		if keep(r) && !repeatsQuotaWrite(r, kept) {
			kept = append(kept, r)
		}
	}
	return kept
}

// repeatsQuotaWrite reports whether r retries a write of a ResourceQuota on a cluster that has a quota controller.
// That controller's status update can make Atoll's write fail with a conflict. The local fleet has no quota
// controller, so every write counts there.
func repeatsQuotaWrite(r localfleet.Request, earlier []localfleet.Request) bool {
	return fleet.External && r.Resource == "resourcequotas" && r.IsWrite() &&
		slices.ContainsFunc(earlier, func(other localfleet.Request) bool { return other.Verb == r.Verb && other.URI == r.URI })
}

// Count returns the number of requests to c with a verb and a resource.
func (a *Audit) Count(c *testbed.Cluster, verb, resource string) int {
	a.e.Helper()
	return len(a.Requests(c, func(r localfleet.Request) bool { return r.Verb == verb && r.Resource == resource }))
}

// Writes lists the writes to c as "verb resource name", except those of Leases.
func (a *Audit) Writes(c *testbed.Cluster) []string {
	a.e.Helper()
	var writes []string
	for _, r := range a.Requests(c, func(r localfleet.Request) bool { return r.IsWrite() && r.Resource != "leases" }) {
		writes = append(writes, fmt.Sprintf("%s %s %s", r.Verb, r.Resource, r.Name))
	}
	return writes
}

// WritesIn lists the writes to a namespace and its contents as "verb resource name", in order.
func (a *Audit) WritesIn(c *testbed.Cluster, namespace string) (writes []string) {
	a.e.Helper()
	for _, r := range a.Requests(c, func(r localfleet.Request) bool { return r.IsWrite() && r.Namespace == namespace }) {
		writes = append(writes, fmt.Sprintf("%s %s %s", r.Verb, r.Resource, r.Name))
	}
	return writes
}

// Deletes lists the deletions in c as "resource namespace/name". It ignores the host's namespaces for Pull members
// and its stored revisions, whose deletion removes nothing from a member.
func (a *Audit) Deletes(c *testbed.Cluster) (deleted []string) {
	a.e.Helper()
	for _, r := range a.Requests(c, func(r localfleet.Request) bool {
		return slices.Contains([]string{"delete", "deletecollection"}, r.Verb) &&
			!strings.HasPrefix(r.Namespace, v1alpha1.MemberNamespacePrefix) && r.Resource != "controllerrevisions"
	}) {
		deleted = append(deleted, fmt.Sprintf("%s %s/%s", r.Resource, r.Namespace, r.Name))
	}
	return deleted
}

// WantNoWrites fails the test if there was a write to any of the given clusters, or to any cluster if none is given.
func (a *Audit) WantNoWrites(in ...*testbed.Cluster) {
	a.e.Helper()
	for c := range a.start {
		if writes := a.Writes(c); len(writes) > 0 && (len(in) == 0 || slices.Contains(in, c)) {
			a.e.Errorf("%s got writes, want none: %q", c.Name, writes)
		}
	}
}

// WantNoWritesFor fails the test if there was a write to the workload's namespace in any of the members.
func (a *Audit) WantNoWritesFor(w Workload, members ...*testbed.Cluster) {
	a.e.Helper()
	for _, c := range members {
		a.e.WantEqual("writes to "+w.Namespace+" in "+c.Name, []string(nil), a.WritesIn(c, w.Namespace))
	}
}

// WantNoDeletes ends the test if there was a deletion in any of the clusters, because later steps need the objects.
func (a *Audit) WantNoDeletes(in ...*testbed.Cluster) {
	a.e.Helper()
	for _, c := range in {
		if deletes := a.Deletes(c); len(deletes) > 0 {
			a.e.Fatalf("%s got deletes, want none: %q", c.Name, deletes)
		}
	}
}

// WantWorksDeleted checks that the only writes to the host deleted a source's Works for a number of members. Push
// members have no Works, so in Push mode there must be no write.
func (a *Audit) WantWorksDeleted(source string, members int) {
	a.e.Helper()
	var want []string
	if a.e.IsPull() {
		want = slices.Repeat([]string{"delete works federatednamespace." + source}, members)
	}
	a.e.WantEqual("writes to the host", want, a.Writes(a.e.host))
}

// AwaitProbes waits until c has been probed n more times. Tests use it in place of a sleep, to show that nothing
// happens.
func (e *Env) AwaitProbes(c *testbed.Cluster, n int) {
	e.Helper()
	a := e.StartAudit(c)
	e.Eventually(fmt.Sprintf("%d probes of %s", n, c.Name), func() error {
		got := len(a.Requests(c, func(r localfleet.Request) bool { return r.URI == "/healthz" }))
		return ErrorUnless(got >= n, "it has had %d", got)
	})
}

// Settle waits, by counting the probes of c, until the controller-manager has written everything that it delays. In
// an idle fleet, it delays a status update by at most 2 s.
func (e *Env) Settle(c *testbed.Cluster) {
	e.Helper()
	e.AwaitProbes(c, 15)
}
