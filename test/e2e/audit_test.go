package e2e

import (
	"fmt"
	"slices"

	"github.com/atoll-federation/atoll/test/internal/testbed"
	"github.com/atoll-federation/atoll/test/localfleet"
)

// audit counts Atoll's requests from a point in time on.
type audit struct {
	e     *env
	start map[*testbed.Cluster]int
}

// audit starts counting on the host, the members and any others.
func (e *env) audit(others ...*testbed.Cluster) *audit {
	e.Helper()
	a := &audit{e: e, start: map[*testbed.Cluster]int{}}
	for _, c := range append(others, host, eu, us, ap) {
		all, err := c.Requests()
		e.check(err)
		a.start[c] = len(all)
	}
	return a
}

func (a *audit) requests(c *testbed.Cluster, keep func(localfleet.Request) bool) []localfleet.Request {
	a.e.Helper()
	all, err := c.Requests()
	a.e.check(err)
	kept := []localfleet.Request{}
	for _, r := range all[a.start[c]:] {
		if keep(r) && !repeatsQuotaWrite(r, kept) {
			kept = append(kept, r)
		}
	}
	return kept
}

// repeatsQuotaWrite allows for the quota controller of real clusters. Its write of a status can overtake one of
// Atoll's, which is then refused as stale and made again. The local fleet has none, so there each write counts.
func repeatsQuotaWrite(r localfleet.Request, earlier []localfleet.Request) bool {
	return fleet.Given && r.Resource == "resourcequotas" && r.IsWrite() &&
		slices.ContainsFunc(earlier, func(other localfleet.Request) bool { return other.Verb == r.Verb && other.URI == r.URI })
}

// writes leaves leader election aside.
func (a *audit) writes(c *testbed.Cluster) []string {
	a.e.Helper()
	var writes []string
	for _, r := range a.requests(c, func(r localfleet.Request) bool { return r.IsWrite() && r.Resource != "leases" }) {
		writes = append(writes, fmt.Sprintf("%s %s %s", r.Verb, r.Resource, r.Name))
	}
	return writes
}

// wantWorksDeleted checks that the host's only writes have ended the Works of a source in some members. Push members
// have none.
func (a *audit) wantWorksDeleted(source string, members int) {
	a.e.Helper()
	var want []string
	if a.e.pull != nil {
		want = slices.Repeat([]string{"delete works federatednamespace." + source}, members)
	}
	a.e.wantEqual("writes to the host", want, a.writes(host))
}

// wantNoWrites checks the given clusters, or else all.
func (a *audit) wantNoWrites(in ...*testbed.Cluster) {
	a.e.Helper()
	for c := range a.start {
		if writes := a.writes(c); len(writes) > 0 && (len(in) == 0 || slices.Contains(in, c)) {
			a.e.Errorf("%s got writes, want none: %q", c.Name, writes)
		}
	}
}

// count returns how many requests c got with a verb for a resource.
func (a *audit) count(c *testbed.Cluster, verb, resource string) int {
	a.e.Helper()
	return len(a.requests(c, func(r localfleet.Request) bool { return r.Verb == verb && r.Resource == resource }))
}

// awaitProbes is the clock of tests that show that nothing happens: it returns after c has been probed
// n more times.
func (e *env) awaitProbes(c *testbed.Cluster, n int) {
	e.Helper()
	a := e.audit(c)
	e.eventually(fmt.Sprintf("%d probes of %s", n, c.Name), func() error {
		got := len(a.requests(c, func(r localfleet.Request) bool { return r.URI == "/healthz" }))
		return unless(got >= n, "it has had %d", got)
	})
}

// settle outlasts everything that the controller-manager holds back: a status waits 2 s at most in a
// quiet fleet.
func (e *env) settle(c *testbed.Cluster) {
	e.Helper()
	e.awaitProbes(c, 15)
}
