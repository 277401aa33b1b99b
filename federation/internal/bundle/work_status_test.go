package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestWorkProblemsLoseNoReason(t *testing.T) {
	var r model.Result
	for i := range 30 {
		r.Problems = append(r.Problems, model.Problem{Object: fmt.Sprint("ConfigMap/", i), Reason: v1alpha1.ReasonPaused})
	}
	r.Problems[29].Reason = v1alpha1.ReasonConflict
	got := ResultFromWork(v1alpha1.WorkStatus{Problems: WorkProblems(r)})
	expect.Equal(t, "problems", append(r.Problems[:19:19], r.Problems[29]), got.Problems)
}

func TestHealthAndJobsFromAnAgentAreSanitized(t *testing.T) {
	got := ResultFromWork(v1alpha1.WorkStatus{
		Health: &v1alpha1.WorkHealth{
			Replicas: 2, ReadyReplicas: 9, ReadyPercent: 100, RolledOut: true, Failed: true, Message: "a\n\x1bb",
		},
		Jobs: []v1alpha1.JobRun{
			{Name: "b", Digest: "1"}, {Name: "\n", Digest: "2"}, {Name: "a", Digest: "3"}, {Name: "b", Digest: "4"},
		},
	})
	expect.Equal(t, "the result", model.Result{
		Health: &v1alpha1.WorkHealth{Replicas: 2, ReadyReplicas: 2, ReadyPercent: 100, Failed: true, Message: "a b"},
		Jobs:   []v1alpha1.JobRun{{Name: "a", Digest: "3"}, {Name: "b", Digest: "1"}},
	}, got)
}

func TestProblemDetailsSurviveAWorkStatus(t *testing.T) {
	sent := model.Result{Settled: true, Problems: []model.Problem{
		{Object: "ConfigMap/a", Reason: "Conflict", ProblemDetails: v1alpha1.ProblemDetails{Owner: "FederatedWorkload/team/web"}},
		{Object: "ConfigMap/b", Reason: "Conflict", ProblemDetails: v1alpha1.ProblemDetails{Adoptable: true}},
		{Object: "ConfigMap/c", Reason: "Paused", ProblemDetails: v1alpha1.ProblemDetails{PendingAction: "adopt"}},
	}}
	encoded, err := json.Marshal(v1alpha1.WorkStatus{Settled: true, Problems: WorkProblems(sent)})
	check(t, err)
	var status v1alpha1.WorkStatus
	check(t, json.Unmarshal(encoded, &status))
	expect.Equal(t, "the result", sent, ResultFromWork(status))
}

func TestProblemDetailsFromAnAgentAreSanitized(t *testing.T) {
	type details = v1alpha1.ProblemDetails
	all := details{Owner: "a", Adoptable: true, PendingAction: "create"}
	for name, c := range map[string]struct {
		reason     string
		sent, want details
	}{
		"control characters": {reason: "Conflict", sent: details{Owner: "a\n\x1bb"}, want: details{Owner: "a b"}},
		"a long owner": {
			reason: "Conflict",
			sent:   details{Owner: strings.Repeat("a", 1000)},
			want:   details{Owner: strings.Repeat("a", maxOwnerLength-3) + "..."},
		},
		"an unknown action":            {reason: "Paused", sent: details{PendingAction: "delete"}},
		"all details of a Conflict":    {reason: "Conflict", sent: all, want: details{Owner: "a"}},
		"all details of a pause":       {reason: "Paused", sent: all, want: details{PendingAction: "create"}},
		"a reason that has no details": {reason: "ApplyFailed", sent: all},
	} {
		status := v1alpha1.WorkStatus{Problems: []v1alpha1.WorkProblem{{Reason: c.reason, ProblemDetails: c.sent}}}
		expect.Equal(t, name, c.want, ResultFromWork(status).Problems[0].ProblemDetails)
	}
}

// Hosts and agents of different releases rely on this format.
func TestConfirmationFormat(t *testing.T) {
	expect.Equal(t, "a yes", map[string]string{"atoll.dev/answer": "q yes"}, Confirmation{RequestID: "q"}.Annotations())
	refusal := Confirmation{RequestID: "q", Refusal: errors.New("it has changed")}
	expect.Equal(t, "a no", map[string]string{"atoll.dev/answer": "q no: it has changed"}, refusal.Annotations())
}

func TestOnlyAnExactYesAllowsDeleting(t *testing.T) {
	decode := func(annotations map[string]string) string {
		c := ConfirmationFromWork(&metav1.ObjectMeta{Annotations: annotations})
		return fmt.Sprint(c.RequestID, "|", c.Refusal)
	}
	expect.Equal(t, "a yes", "q|<nil>", decode(Confirmation{RequestID: "q"}.Annotations()))
	expect.Equal(t, "a no", "q|yes", decode(Confirmation{RequestID: "q", Refusal: errors.New("yes")}.Annotations()))
	expect.Equal(t, "only an ID", "q|", decode(map[string]string{annotationConfirmation: "q"}))
	expect.Equal(t, "no response", "|", decode(nil))
}

func TestHostKeepsOnlyPossibleStaleObjectsAndClaims(t *testing.T) {
	role := v1alpha1.StaleObject{Object: "Role.rbac.authorization.k8s.io/équipe a"}
	claim := v1alpha1.WorkClaim{Name: "data-db-0", From: "StatefulSet.apps/db"}
	result := ResultFromWork(v1alpha1.WorkStatus{
		Stale:      []v1alpha1.StaleObject{{Object: "no kind"}, {Object: "ConfigMap/a\x1b[2J"}, role},
		LeftClaims: []v1alpha1.WorkClaim{{Name: "a\nb", From: claim.From}, {Name: "data", From: ""}, claim},
	})
	expect.Equal(t, "stale objects", []v1alpha1.StaleObject{role}, result.Stale)
	expect.Equal(t, "claims", []v1alpha1.WorkClaim{claim}, result.LeftClaims)
}

func TestAgentOfTheLastReleaseMayOnlyRemoveANamespace(t *testing.T) {
	for scope, want := range map[Scope]bool{"": false, ScopeWorkload: false, ScopeContents: true, ScopeNamespace: true} {
		b := &Bundle{Header: Header{Removal: scope}}
		expect.Equal(t, "an old agent, in scope "+string(scope), want, CheckRequest("an-old-id", b) == nil)
		expect.Equal(t, "a new agent", nil, CheckRequest(NewRequestID(), b))
	}
}
