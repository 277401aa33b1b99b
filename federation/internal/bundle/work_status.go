package bundle

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// This file converts between a Result and the status of a Work. The host doesn't trust an agent: it bounds and
// sanitizes everything in a status before it stores or shows it.

// These are limits of the schemas of a Work's status and of a source's status.
const (
	maxObjectLength    = 384
	maxOwnerLength     = 340
	maxJobNameLength   = 253
	maxJobDigestLength = 64
	maxActDetailLength = 512
	maxWorkJobs        = 100
)

// These are the actions in a Work's status.acts. They are also the reasons of the events that report them.
const (
	ActAdopted         = "Adopted"
	ActDeleted         = "Deleted"
	ActDriftRepaired   = "DriftRepaired"
	ActExpansionFailed = "ExpansionFailed"
	ActLeftBehind      = "LeftBehind"
)

// MaxStale is how many stale objects a result lists. The rest are listed once those are gone.
const MaxStale = 500

// MaxLeftClaims is how many claims a result lists.
const MaxLeftClaims = 100

// idPattern matches the ID of an object. The name of a Role or a RoleBinding may have any printable character.
var idPattern = regexp.MustCompile(`^[A-Z][-.A-Za-z0-9]*/\PC+$`)

// claimPattern matches the name of a claim, after its namespace if that is given.
var claimPattern = regexp.MustCompile(`^([-a-z0-9]+/)?[-.a-z0-9]+$`)

// pendingActions are the valid values of ProblemDetails.PendingAction.
var pendingActions = []string{"create", "update", "adopt"}

// ResultFromWork returns the sanitized Result that a Work's status reports.
func ResultFromWork(status v1alpha1.WorkStatus) model.Result {
	result := model.Result{Settled: status.Settled, Jobs: sanitizeJobs(status.Jobs)}
	for _, p := range status.Problems {
		result.Problems = append(result.Problems, model.Problem{
			// In a source's status, a problem without an object would be read back as one of the whole member.
			Object:         cmp.Or(SanitizeObjectName(p.Object), "?"),
			Reason:         p.Reason,
			Message:        text.Message(p.Message),
			ProblemDetails: SanitizeDetails(p.Reason, p.ProblemDetails),
		})
	}
	for _, stale := range status.Stale {
		// The host's status and the Works of other members repeat the object, so it must be a possible one.
		if idPattern.MatchString(stale.Object) {
			stale.WaitsFor = text.Message(stale.WaitsFor)
			result.Stale = append(result.Stale, stale)
		}
	}
	for _, claim := range status.LeftClaims {
		if claimPattern.MatchString(claim.Name) && idPattern.MatchString(claim.From) {
			result.LeftClaims = append(result.LeftClaims, claim)
		}
	}
	if status.Health != nil {
		result.Health = new(health.Sanitize(*status.Health))
	}
	return result
}

// SanitizeObjectName makes an object's Kind/name fit for a status or an event.
func SanitizeObjectName(object string) string {
	return text.Line(object, maxObjectLength)
}

// SanitizeAct makes an act fit for a status or an event.
func SanitizeAct(act v1alpha1.WorkAct) v1alpha1.WorkAct {
	act.Object = SanitizeObjectName(act.Object)
	act.Detail = text.Shorten(act.Detail, maxActDetailLength)
	return act
}

// SanitizeDetails returns the details that are valid for a problem with the given reason, within the schema's limits.
func SanitizeDetails(reason string, details v1alpha1.ProblemDetails) v1alpha1.ProblemDetails {
	valid := v1alpha1.ProblemDetails{Blocking: details.Blocking}
	switch {
	case reason == v1alpha1.ReasonConflict && details.Owner != "":
		valid.Owner = text.Line(details.Owner, maxOwnerLength) // Adopt alone doesn't take an object from its owner
	case reason == v1alpha1.ReasonConflict:
		valid.Adoptable = details.Adoptable
	case reason == v1alpha1.ReasonPaused && slices.Contains(pendingActions, details.PendingAction):
		valid.PendingAction = details.PendingAction
	}
	return valid
}

// sanitizeJobs returns the valid records, sorted by name and without duplicates.
func sanitizeJobs(runs []v1alpha1.JobRun) (valid []v1alpha1.JobRun) {
	for _, run := range runs {
		run.Name = text.Line(run.Name, maxJobNameLength)
		run.Digest = text.Line(run.Digest, maxJobDigestLength)
		if run.Name != "" && run.Digest != "" {
			valid = append(valid, run)
		}
	}
	slices.SortStableFunc(valid, func(x, y v1alpha1.JobRun) int { return strings.Compare(x.Name, y.Name) })
	return slices.CompactFunc(valid, func(x, y v1alpha1.JobRun) bool { return x.Name == y.Name })
}

// WorkJobs returns as many of a result's Job records as fit into a Work.
func WorkJobs(result model.Result) []v1alpha1.JobRun {
	return result.Jobs[:min(len(result.Jobs), maxWorkJobs)]
}

// WorkProblems returns as many of a result's problems as fit into a Work's status, in their order. It keeps at least
// one of each reason, since the most urgent reason decides the source's condition.
func WorkProblems(result model.Result) (problems []v1alpha1.WorkProblem) {
	for _, p := range model.TruncateProblems(result.Problems, func(p model.Problem) string { return p.Reason }) {
		problems = append(problems, v1alpha1.WorkProblem{
			Object:         SanitizeObjectName(p.Object),
			Reason:         p.Reason,
			Message:        p.Message,
			ProblemDetails: p.ProblemDetails,
		})
	}
	return problems
}

// annotationConfirmation holds the ID of the agent's request, a space, and either "yes" or "no: " with the reason.
const annotationConfirmation = v1alpha1.KeyPrefix + "answer"

// requestPrefix starts the ID of a confirmation request if the agent prunes only what its Work's prunes allow, and keeps
// PersistentVolumeClaims when it deletes their owners.
const requestPrefix = "v2-"

// NewRequestID returns a value for a Work's status.question.
func NewRequestID() string {
	return requestPrefix + string(uuid.NewUUID())
}

// CheckRequest returns an error if a confirmation would let an agent delete more than a bundle allows.
func CheckRequest(id string, b *Bundle) error {
	removesNamespace := b.IsRemoval() && b.Removal != ScopeWorkload
	if removesNamespace || strings.HasPrefix(id, requestPrefix) {
		return nil
	}
	return errors.New("this agent is too old to delete safely; a fleet administrator can upgrade it with atollctl join")
}

// Confirmation is the host's response to an agent that has asked, in a Work's status.question, whether it may delete.
type Confirmation struct {
	RequestID string
	// Refusal is nil if the agent may delete.
	Refusal error
}

// ConfirmationFromWork returns the latest Confirmation on a Work. Anything but an exact "yes" is a refusal.
func ConfirmationFromWork(work metav1.Object) Confirmation {
	id, response, _ := strings.Cut(work.GetAnnotations()[annotationConfirmation], " ")
	if response == "yes" {
		return Confirmation{RequestID: id}
	}
	return Confirmation{RequestID: id, Refusal: errors.New(strings.TrimPrefix(response, "no: "))}
}

// Annotations returns the annotations that store the Confirmation on a Work.
func (c Confirmation) Annotations() map[string]string {
	response := "yes"
	if c.Refusal != nil {
		response = "no: " + text.Message(c.Refusal.Error())
	}
	return map[string]string{annotationConfirmation: c.RequestID + " " + response}
}
