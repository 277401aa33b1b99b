package model

import (
	"testing"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestMigrateProblemFindsTheOwningWorkload(t *testing.T) {
	const web = "FederatedWorkload/team/web"
	for message, want := range map[string]string{
		`it belongs to "FederatedWorkload/team/web"`:                                            web,
		`it is a copy of "team/db" that other sources hold, first "FederatedWorkload/team/web"`: web,
		`it belongs to "FederatedNamespace/team"`:                                               "",
		`it belongs to the federation "FederatedWorkload/team/web"`:                             "",
		`it already exists and is not Atoll's; set conflictPolicy: Adopt to take it over`:       "",
	} {
		expect.Equal(t, message, want, MigrateProblem(Problem{Reason: v1alpha1.ReasonConflict, Message: message}).Owner)
	}

	failed := Problem{Reason: v1alpha1.ReasonApplyFailed, Message: `it belongs to "` + web + `"`}
	expect.Equal(t, "another reason", failed, MigrateProblem(failed))
}
