package describe

import (
	"strings"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/snapshot/snapshottest"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func TestFailoverSteps(t *testing.T) {
	const (
		onMemberFailure = `spec: {failover: {cluster: {tolerationSeconds: 60}, purgeMode: Immediately}}`
		down            = `status: {clusters: [{name: eu, health: Unknown, downSince: "2030-01-01T11:59:30Z"}]}`
		unhealthy       = `status: {clusters: [{name: eu, health: Unhealthy, unhealthySince: "2030-01-01T11:59:30Z"}]}`
	)
	evicted := func(fields string) string { return fixtures.Eviction("eu", fields) }
	for _, c := range []struct {
		name     string
		overlays []string
		// want has + before the steps that are done, and > before the current one.
		want string
	}{
		{"no failover", []string{down}, ""},
		{"no failover for this failure", []string{onMemberFailure, unhealthy}, ""},
		{"a timer", []string{onMemberFailure, down}, ">Failing Waiting Purging Purged"},
		{"a timer after an earlier eviction", []string{onMemberFailure, down, evicted("reason: Manual, state: Purged")},
			">Failing Waiting Purging Purged"},
		{"a request", []string{evicted("reason: Manual, state: Waiting")}, "+Requested >Waiting Replacing Purging Purged"},
		{"the eviction's own mode", []string{onMemberFailure, evicted("reason: ClusterFailure, state: Replacing, purgeMode: Gracefully")},
			"+Failing +Waiting >Replacing Purging Purged"},
		{"the end", []string{evicted("reason: Manual, state: Kept, purgeMode: Never")}, "+Requested +Waiting +Marking +Kept"},
		{"a state of another mode", []string{evicted("reason: Manual, state: Replacing, purgeMode: Never")}, "+Requested >Replacing"},
	} {
		s := snapshottest.AsTeam(snapshottest.New(fixtures.Workload("shop/web", "Scheduled", nil, c.overlays...)))
		e, err := s.Reporter().Explain(ref.Workload.In("shop", "web"))
		expect.Equal(t, "error", nil, err)
		var got []string
		for _, step := range FailoverSteps(e.WorkloadDetails[0]) {
			got = append(got, map[bool]string{true: "+"}[step.Done]+map[bool]string{true: ">"}[step.Current]+step.Name)
		}
		expect.Equal(t, c.name, c.want, strings.Join(got, " "))
	}
}
