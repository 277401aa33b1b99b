package e2e

import (
	"slices"

	"github.com/atoll-federation/atoll/test/internal/shards"
)

// slowTests would keep the other shards waiting if they came last.
var slowTests = []string{
	"TestReleasedProgramsRunAFederation", "TestInstalledDeployment", "TestNamespaces/QuietWhenConverged", "TestNamespaces/RebuiltMember",
	"TestNamespaces/UnrelatedObjectsCostNoMemory", "TestNamespaces/ProfileEditCostsOneWriteANamespace", "TestJoiningAndUnjoiningLeaksNothing",
	"TestClusterFailover", "TestApplicationFailover", "TestControllerManagerReadiness",
}

// costlyTests are those that a quick run leaves out.
var costlyTests = []string{
	"TestReleasedProgramsRunAFederation", "TestJoiningAndUnjoiningLeaksNothing",
	"TestNamespaces/UnrelatedObjectsCostNoMemory", "TestNamespaces/ProfileEditCostsOneWriteANamespace",
}

// quickInPull are the rows of namespaceTests that a quick run has in both modes: the agent's ways to write and to
// delete. It has the other rows with Push members alone.
var quickInPull = []string{
	"NamespaceFollowsItsSource", "DriftIsRepaired", "ExistingNamespace", "Copies", "Pruning",
	"RemovalPolicies", "RemovalGuards", "DeletionRereadsItsCause", "RemovalWaitsForEveryLiveRead",
}

func plan(quick bool) shards.Plan {
	p := shards.Plan{Parts: namespaceRuns(), Slow: slowTests}
	if quick {
		p.LeftOut = slices.Clone(costlyTests)
		for _, row := range namespaceTests {
			if !slices.Contains(quickInPull, row.name) {
				p.LeftOut = append(p.LeftOut, "TestNamespaces/"+row.name+"/Pull")
			}
		}
	}
	return p
}
