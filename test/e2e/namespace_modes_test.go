package e2e

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/e2e/framework"
)

var modes = []v1alpha1.ClusterMode{v1alpha1.ClusterModePush, v1alpha1.ClusterModePull}

// namespaceTests run once with Push members and once with Pull members. They must join members with Join, JoinThrough,
// JoinWithAtollctl or AddMember, which work in both modes: see UsePullMembers.
var namespaceTests = []struct {
	name string
	run  func(*framework.Env)
}{
	{"NamespaceFollowsItsSource", testNamespaceFollowsItsSource},
	{"Placement", testPlacement},
	{"UnjoinAndJoinAgain", testUnjoinAndJoinAgain},
	{"InvalidSourceLeavesTheLastGoodState", testInvalidSourceLeavesTheLastGoodState},
	{"AdmissionRefusesOneNamespace", testAdmissionRefusesOneNamespace},
	{"ForbiddenWatchIsExplained", testForbiddenWatchIsExplained},
	{"HostIsAMember", testHostIsAMember},
	{"AutoFederation", testAutoFederation},
	{"TenantPatchesItsNamespace", testTenantPatchesItsNamespace},
	{"GeneratedSourceOutlastsFlagAndLabel", testGeneratedSourceOutlastsFlagAndLabel},

	{"ExistingNamespace", testExistingNamespace},
	{"OthersNamespacesAreNeverAdopted", testOthersNamespacesAreNeverAdopted},
	{"FieldsOfOthersSurvive", testFieldsOfOthersSurvive},
	{"DriftIsRepaired", testDriftIsRepaired},
	{"FightBacksOff", testFightBacksOff},
	{"TerminatingNamespaceIsRecreatedOnceGone", testTerminatingNamespaceIsRecreatedOnceGone},

	{"ProfilesMakeABaseline", testProfilesMakeABaseline},
	{"BrokenProfileLeavesTheLastGoodObjects", testBrokenProfileLeavesTheLastGoodObjects},
	{"BadContentsLeaveTheLastGoodState", testBadContentsLeaveTheLastGoodState},
	{"DriftOfContentsIsRepaired", testDriftOfContentsIsRepaired},
	{"ContentsAmongOthers", testContentsAmongOthers},
	{"Overrides", testOverrides},
	{"CustomKinds", testCustomKinds},
	{"Copies", testCopies},
	{"CopiedDataIsShownNowhere", testCopiedDataIsShownNowhere},
	{"Pruning", testPruning},
	{"BaselineOutlastsGapsOnTheHost", testBaselineOutlastsGapsOnTheHost},

	{"RemovalPolicies", testRemovalPolicies},
	{"Brake", testBrake},
	{"RemovalGuards", testRemovalGuards},
	{"RemovalEndsWithItsMember", testRemovalEndsWithItsMember},
	{"DeletionRereadsItsCause", testDeletionRereadsItsCause},
	{"RemovalWaitsForEveryLiveRead", testRemovalWaitsForEveryLiveRead},
	{"UninstallRetainsEverything", testUninstallRetainsEverything},
	{"ForcedUninstallIsNoDeletion", testForcedUninstallIsNoDeletion},
	{"HostKeepsWhatTheFederationRestsOn", testHostKeepsWhatTheFederationRestsOn},
	{"PausedSourcesAndMembers", testPausedSourcesAndMembers},
	{"PausedFleet", testPausedFleet},

	{"HungMember", testHungMember},
	{"DeadMember", testDeadMember},
	{"WatchFailsWhileProbesPass", testWatchFailsWhileProbesPass},
	{"HostListsFailOrHang", testHostListsFailOrHang},
	{"DuplicateGetsNothing", testDuplicateGetsNothing},
	{"RebuiltMember", testRebuiltMember},
	{"WrongKubeconfig", testWrongKubeconfig},
	{"ThrottledMember", testThrottledMember},
	{"UnavailableKinds", testUnavailableKinds},
	{"SuspensionActsAtOnce", testSuspensionActsAtOnce},

	{"QuietWhenConverged", testQuietWhenConverged},
	{"UnrelatedObjectsCostNoMemory", testUnrelatedObjectsCostNoMemory},
	{"ProfileEditCostsOneWriteANamespace", testProfileEditCostsOneWriteANamespace},
}

func TestNamespaces(t *testing.T) {
	for _, test := range namespaceTests {
		t.Run(test.name, func(t *testing.T) {
			for _, mode := range modes {
				t.Run(string(mode), func(t *testing.T) {
					e := framework.NewEnv(t)
					if mode == v1alpha1.ClusterModePull {
						e.UsePullMembers()
					}
					test.run(e)
				})
			}
		})
	}
}

// namespaceRuns returns the full names of the subtests of TestNamespaces. Each has its own Env, so any shard can run
// it.
func namespaceRuns() (names []string) {
	for _, test := range namespaceTests {
		for _, mode := range modes {
			names = append(names, "TestNamespaces/"+test.name+"/"+string(mode))
		}
	}
	return names
}
