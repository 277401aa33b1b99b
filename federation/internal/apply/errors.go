package apply

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/util/text"
)

var (
	// errNotServed is wrapped by the error for a kind that the member doesn't have.
	errNotServed = errors.New("the member serves no kind")
	// errWrongScope is wrapped by the error for an object that has a namespace although its kind has none, or the reverse.
	errWrongScope = errors.New("in the member, its kind is")
	// errNotWatched is wrapped by the error for a kind whose cache can't be trusted.
	errNotWatched = errors.New("can't watch")

	errPaused      = errors.New("the pause holds it back")
	errUnconfirmed = errors.New("the host has not confirmed the deletion")
)

// problem is a model.Problem without its object. As an error, it is reported exactly as it is.
type problem struct {
	reason  string
	message string
	details v1alpha1.ProblemDetails
	// isWait is true if nothing has failed. It is reported as Report.Waiting, so it never becomes ApplyFailed.
	isWait bool
}

func (p *problem) Error() string { return p.message }

// schemaErrorPrefix starts the response to an apply if the patch or the live object doesn't fit the schema. Its code is
// 500, although no retry can fix it.
const schemaErrorPrefix = "failed to create typed "

var (
	// invalidValue matches an object or a list that a validation error repeats. It can be as long as a pod template.
	invalidValue = regexp.MustCompile(`(?s)^Invalid value: [\w.*\[\]]*[{\[].*[}\]]: `)
	// rbacDenial matches the refusal of an authorizer, as opposed to that of a quota or of admission control.
	rbacDenial = regexp.MustCompile(`cannot \w+ resource|is attempting to grant RBAC permissions`)
)

var transientCodes = []int32{
	http.StatusUnauthorized,
	http.StatusRequestTimeout,
	http.StatusConflict,
	http.StatusTooManyRequests,
}

// ReasonFor returns the reason of the problem that an error causes: ApplyFailed if the API server rejected the request,
// and Progressing if the error may be transient.
func ReasonFor(err error) string {
	status, isResponse := statusOf(err)
	switch {
	case errors.Is(err, errPaused):
		return v1alpha1.ReasonPaused
	case errors.Is(err, errNotServed), errors.Is(err, errWrongScope):
		return v1alpha1.ReasonApplyFailed
	case errors.Is(err, errNotWatched), !isResponse:
		return v1alpha1.ReasonProgressing
	case strings.HasPrefix(status.Message, schemaErrorPrefix):
		return v1alpha1.ReasonApplyFailed
	case status.Code >= http.StatusInternalServerError, slices.Contains(transientCodes, status.Code):
		return v1alpha1.ReasonProgressing
	}
	return v1alpha1.ReasonApplyFailed
}

// safeCopyFields are the fields of a copy that a message may name. Any other text from the member could be data.
var safeCopyFields = []string{"type", "data", "binaryData", "metadata.labels", "metadata.annotations"}

// describe formats an error about an object. A response about a copy is reduced to its status code, because the
// member's admission control sees the data and may quote it in any form.
func (a *attempt) describe(err error, isCopy bool) string {
	status, isResponse := statusOf(err)
	if !isCopy || !isResponse || errors.Is(err, errNotWatched) {
		return a.cache.describe(err)
	}
	if apierrors.IsNotFound(err) && status.Details != nil && status.Details.Kind == "namespaces" {
		return "its namespace doesn't exist in the member"
	}
	message := fmt.Sprintf("the member answered %d %s", status.Code, http.StatusText(int(status.Code)))
	fields := slices.DeleteFunc(invalidFields(err), func(field string) bool { return !slices.Contains(safeCopyFields, field) })
	if len(fields) > 0 {
		message += " about " + text.List(fields)
	}
	if rbacDenial.MatchString(status.Message) {
		return message + a.cache.howToGrant()
	}
	return message + "; its message is withheld, since it could quote the data: " +
		"check the quotas and admission policies there"
}

// describe formats an error. A validation error starts with the field, and a missing permission ends with its remedy.
func (c *watchCache) describe(err error) string {
	status, _ := statusOf(err)
	fields := invalidFields(err)
	if apierrors.IsInvalid(err) && len(fields) > 0 && !slices.Contains(fields, "") {
		var causes []string
		for _, cause := range status.Details.Causes {
			message, _, _ := strings.Cut(invalidValue.ReplaceAllString(cause.Message, ""), "\n") // a diff may follow
			causes = append(causes, cause.Field+": "+message)
		}
		err = errors.New(strings.Join(causes, "; "))
	}
	if apierrors.IsForbidden(err) && rbacDenial.MatchString(status.Message) {
		return c.Session.Describe(err) + c.howToGrant()
	}
	return c.Session.Describe(err)
}

// GrantAdvice starts the advice at the end of the message of every request that RBAC has denied.
const GrantAdvice = "; a fleet administrator can grant Atoll the permission"

func (c *watchCache) howToGrant() string {
	return GrantAdvice + " with: atollctl join " + cmp.Or(c.Member, "MEMBER")
}

// describeListError formats the error of listing one kind.
func (c *watchCache) describeListError(kind schema.GroupKind, err error) string {
	return fmt.Sprintf("its objects of kind %s can't be listed: %s", kind.Kind, c.describe(err))
}

// statusOf returns the API server's response in an error, if it has one.
func statusOf(err error) (metav1.Status, bool) {
	var response apierrors.APIStatus
	if !errors.As(err, &response) {
		return metav1.Status{}, false
	}
	return response.Status(), true
}

// invalidFields returns the fields that the API server names as the causes of an error.
func invalidFields(err error) (fields []string) {
	if status, _ := statusOf(err); status.Details != nil {
		for _, cause := range status.Details.Causes {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

// mayBeOutdated reports whether a write may have failed because the object is no longer the one that was decided on.
// The API server reports a wrong UID as Invalid.
func mayBeOutdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
}

func notServedError(kind schema.GroupVersionKind) error {
	advice := "install its CRD"
	if !health.IsCustom(kind.GroupKind()) || kind.Group == manifest.CRD.Group || kind.Group == manifest.APIService.Group {
		advice = "check the kind and the apiVersion"
	}
	return fmt.Errorf("%w %s in %s; %s", errNotServed, kind.Kind, kind.GroupVersion(), advice)
}

// isNotServed reports whether an error from API discovery or from a list means that the member doesn't have the kind.
func isNotServed(err error) bool {
	return errors.Is(err, errNotServed) || apierrors.IsNotFound(err)
}

// isUnavailable reports whether the member has definitely responded that Atoll can't list a kind.
func isUnavailable(err error) bool {
	return isNotServed(err) || apierrors.IsForbidden(err)
}
