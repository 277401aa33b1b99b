package orphans

import (
	"fmt"
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/test/expect"
	"github.com/atoll-federation/atoll/test/fixtures"
)

func TestCheckIdentity(t *testing.T) {
	s := snapshot.New(fixtures.Now,
		fixtures.Cluster("eu", "Healthy", `status: {clusterID: eu-id}`),
		fixtures.Cluster("us", "Healthy", `status: {clusterID: us-id}`),
	)
	for member, wantByID := range map[string]map[string]string{
		"eu": {
			"eu-id": "<nil>",
			"us-id": "the server is the member us",
			"new":   "the server is cluster new, and the member is known as eu-id",
		},
		"unjoined": {
			"eu-id": "the server is the member eu",
			"new":   "<nil>",
		},
	} {
		for id, want := range wantByID {
			expect.Equal(t, member+" with "+id, want, fmt.Sprint(checkIdentity(s, member, id)))
		}
	}
}

func TestOnlyTheFollowedHostSearches(t *testing.T) {
	for _, c := range []*v1alpha1.Cluster{
		fixtures.Cluster("push", "Healthy"),
		fixtures.PullCluster("elected", "Healthy", "ElectedLeader"),
		fixtures.PullCluster("disconnected", "LeaseUpdateStopped", "Disconnected"),
	} {
		expect.Equal(t, c.Name, nil, checkElection(c))
	}
	for _, c := range []*v1alpha1.Cluster{
		fixtures.PullCluster("returning", "Healthy", "NotElectedLeader"),
		fixtures.PullCluster("disconnected standby", "LeaseUpdateStopped", "Disconnected", fixtures.Standby),
	} {
		expect.Error(t, "not searched: it follows another host...", func() error { return checkElection(c) })
	}
}
