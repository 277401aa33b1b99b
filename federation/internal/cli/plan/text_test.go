package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestTextPutsDeletionsFirstAndEqualChangesTogether(t *testing.T) {
	cs := &changeSet{
		deletionDelay: time.Minute,
		Host:          []hostChange{{Action: actionUpdate, Object: "NamespaceProfile/base"}, {Action: actionNone}},
	}
	add := func(c change, namespaces int, members ...string) {
		for i := range namespaces {
			for _, member := range members {
				c.Member = member
				c.Namespace = fmt.Sprint("team-", i)
				c.Source = model.NamespaceRef(c.Namespace)
				cs.Changes = append(cs.Changes, c)
			}
		}
	}
	const twoHunks = "@@ -1 +1 @@\n-a: b\n+a: \x1b[2J\n@@ -9 +9 @@\n-y: z\n"
	waits := []string{waitPause, waitDelay}
	add(change{Action: actionUpdate, Object: "ConfigMap/motd", Diff: twoHunks}, 7, "eu", "us")
	add(change{Action: actionRetain}, 1, "ap")
	add(change{Action: actionDelete, Object: "Role/old"}, 7, "eu", "us")
	add(change{Action: actionDelete, Object: "Namespace/team-0", WaitsFor: waits, Estimated: true}, 1, "sa")
	conflict := model.Problem{Cluster: "eu", Object: "Role/new", Reason: "Conflict", Message: "it is taken"}
	cs.addProblem(model.NamespaceRef("team-0"), conflict)
	cs.addProblem(model.NamespaceRef("team-1"), conflict)
	cs.addProblem("", model.Problem{Cluster: "twin", Reason: "DuplicateCluster", Message: "it is eu"})
	cs.sort()

	var out strings.Builder
	expect.Equal(t, "error", nil, cs.writeText(&out, false))
	expect.Equal(t, "text", `Delete Role/old, at once
  team-0, team-1, team-2, team-3, team-4, team-5, team-6 in eu, us

Delete the namespace AND ALL THAT IS IN IT, once the pause has ended and after the deletion delay of 1m0s (estimated)
  team-0 in sa

Change ConfigMap/motd
  team-0, team-1, team-2, team-3, team-4 and 2 more in eu, us
    -a: b
    +a: \x1b[2J
    ...
    -y: z

Keep, but stop managing, the namespace
  team-0 in ap

DuplicateCluster: it is eu
  twin

Conflict: Role/new: it is taken
  FederatedNamespace/team-0 in eu, FederatedNamespace/team-1 in eu

On the host: 1 to change (NamespaceProfile/base), 1 unchanged.
In the members: 15 to delete, 14 to change, 1 left behind.
`, out.String())
}

func TestSummaryWithUncheckedMembers(t *testing.T) {
	const unseen = "possibly deletions that can't be seen in ap"
	cs := &changeSet{Unchecked: []string{"ap"}}
	expect.Equal(t, "alone", unseen, cs.memberSummary(false))
	cs.Changes = []change{{Action: actionCreate}}
	expect.Equal(t, "after a change", "1 to create, and "+unseen, cs.memberSummary(false))
}
