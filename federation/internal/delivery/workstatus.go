package delivery

import (
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// The limits of a Work's status in the schema.
const (
	maxObjectName = 320
	maxWorkJobs   = 100
	maxJobName    = 253
	maxJobDigest  = 64
)

// The actions of a Work's acts.
const (
	ActAdopted    = "Adopted"
	ActDeleted    = "Deleted"
	ActLeftBehind = "LeftBehind"
)

// annotationAnswer holds the agent's question, and after a space either "yes" or "no: " and why.
const annotationAnswer = v1alpha1.KeyPrefix + "answer"

// ResultOf returns the Result in a Work's status, made fit to be shown.
func ResultOf(status v1alpha1.WorkStatus) model.Result {
	r := model.Result{Settled: status.Settled}
	for _, p := range status.Problems {
		problem := model.Problem{Object: text.Line(p.Object, maxObjectName), Reason: p.Reason, Message: text.Message(p.Message), ProblemDetails: p.ProblemDetails}
		if problem.Object == "" {
			problem.Object = "?" // a source's status is read back by its problems' objects
		}
		r.Problems = append(r.Problems, problem)
	}
	if status.Health != nil {
		r.Health = new(health.Bounded(*status.Health))
	}
	for _, run := range status.Jobs {
		run.Name, run.Digest = text.Line(run.Name, maxJobName), text.Line(run.Digest, maxJobDigest)
		if run.Name != "" && run.Digest != "" {
			r.Jobs = append(r.Jobs, run)
		}
	}
	slices.SortStableFunc(r.Jobs, func(x, y v1alpha1.JobRun) int { return strings.Compare(x.Name, y.Name) })
	r.Jobs = slices.CompactFunc(r.Jobs, func(x, y v1alpha1.JobRun) bool { return x.Name == y.Name })
	return r
}

// WorkJobs returns the Jobs that a Work's status has room for.
func WorkJobs(r model.Result) []v1alpha1.JobRun {
	return r.Jobs[:min(len(r.Jobs), maxWorkJobs)]
}

// WorkProblems returns the problems that a Work's status has room for, in their order. No reason is lost,
// since the most urgent one decides what its source shows.
func WorkProblems(r model.Result) (problems []v1alpha1.WorkProblem) {
	for _, p := range model.TruncateProblems(r.Problems, func(p model.Problem) string { return p.Reason }) {
		problems = append(problems, v1alpha1.WorkProblem{Object: text.Line(p.Object, maxObjectName), Reason: p.Reason, Message: p.Message, ProblemDetails: p.ProblemDetails})
	}
	return problems
}

// Answer is the host's word on whether an agent may delete.
type Answer struct {
	Question string
	// Refusal is nil if it may.
	Refusal error
}

// AnswerOf returns the last Answer on a Work. Whatever is not a plain yes is a refusal.
func AnswerOf(work metav1.Object) Answer {
	question, word, _ := strings.Cut(work.GetAnnotations()[annotationAnswer], " ")
	if word == "yes" {
		return Answer{Question: question}
	}
	return Answer{question, errors.New(strings.TrimPrefix(word, "no: "))}
}

func (a Answer) annotations() map[string]string {
	word := "yes"
	if a.Refusal != nil {
		word = "no: " + text.Message(a.Refusal.Error())
	}
	return map[string]string{annotationAnswer: a.Question + " " + word}
}
