package delivery

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/util/text"
)

var (
	// errNotWatched marks the error of a kind whose store can't be trusted.
	errNotWatched = errors.New("can't watch")

	errPaused      = errors.New("the pause holds it back")
	errUnconfirmed = errors.New("the host has not confirmed the deletion")
)

// offSchema starts the answer to an apply with an unknown field or a wrong type. Its code is 500, though no
// retry can mend it.
const offSchema = "failed to create typed patch object"

// reasonFor returns ApplyFailed if the member refused, and Progressing if it gave no real answer.
func reasonFor(err error) string {
	var answer apierrors.APIStatus
	switch {
	case errors.Is(err, errPaused):
		return v1alpha1.ReasonPaused
	case errors.Is(err, errNotServed):
		return v1alpha1.ReasonApplyFailed
	case errors.Is(err, errNotWatched), !errors.As(err, &answer):
		return v1alpha1.ReasonProgressing
	}
	switch code := answer.Status().Code; {
	case strings.HasPrefix(answer.Status().Message, offSchema):
		return v1alpha1.ReasonApplyFailed
	case code >= http.StatusInternalServerError, code == http.StatusUnauthorized, code == http.StatusRequestTimeout,
		code == http.StatusConflict, code == http.StatusTooManyRequests:
		return v1alpha1.ReasonProgressing
	}
	return v1alpha1.ReasonApplyFailed
}

// copyFields are the fields of a copy that a message may name. Any other words of a member's could be data.
var copyFields = []string{"type", "data", "binaryData", "metadata.labels", "metadata.annotations"}

// describe words an error about an object. A member's answer about a copy is reduced to its code: admission
// control sees the data, and may quote it in any form.
func describe(member member.Session, err error, isCopy bool) string {
	var answer apierrors.APIStatus
	if !isCopy || errors.Is(err, errNotWatched) || !errors.As(err, &answer) {
		return member.Describe(err)
	}
	code := int(answer.Status().Code)
	message := fmt.Sprintf("the member answered %d %s", code, http.StatusText(code))
	if fields := slices.DeleteFunc(faultyFields(err), func(field string) bool { return !slices.Contains(copyFields, field) }); len(fields) > 0 {
		message += " about " + text.List(fields)
		if slices.Contains(fields, "type") {
			return message + "; if it has the Secret with another type, which can't be changed, delete it there"
		}
	}
	return message + "; its words are withheld, since they could quote the data: check Atoll's rights there, quotas and admission policies"
}

func faultyFields(err error) (fields []string) {
	var answer apierrors.APIStatus
	if errors.As(err, &answer) && answer.Status().Details != nil {
		for _, cause := range answer.Status().Details.Causes {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}
