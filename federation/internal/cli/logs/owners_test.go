package logs

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestOnlyAnOwnerThatMayBeTheWorkloadsMustBeReadable(t *testing.T) {
	for _, c := range []struct {
		object, owner string
		want          bool
	}{
		{"Deployment.apps/web", "Deployment.apps/web", true},
		{"Deployment.apps/web", "ReplicaSet.apps/web-1", true},
		{"Deployment.apps/web", "Deployment.apps/other", false},
		{"Deployment.apps/web", "Job.batch/other", false},
		{"StatefulSet.apps/db", "ReplicaSet.apps/web-1", false},
		{"CronJob.batch/nightly", "Job.batch/nightly-1", true},
		{"Database.example.com/db", "StatefulSet.apps/db-primary", true},
		{"Database.example.com/db", "Node/worker", false},
	} {
		o := owners{inventory: []string{"Service/web", c.object}}
		owner := manifest.ParseID(c.owner)
		expect.Equal(t, c.owner+" of "+c.object, c.want, o.mayBelong(owner.GroupKind, owner.Name))
	}
}
