package model

import (
	"regexp"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// quotedWorkload matches the end of a Conflict's message if the object belongs to a workload.
var quotedWorkload = regexp.MustCompile(`(?:belongs to|first) "(` + KindWorkload + `/[a-z0-9.-]{1,63}/[a-z0-9.-]{1,253})"$`)

// MigrateProblem completes a problem that was read from a stored status or Work.
//
// Problems that were stored before the field owner existed name the owner only in their message. Without the owner, a
// baseline's conflict with one of its namespace's workloads would block those workloads.
func MigrateProblem(p Problem) Problem {
	if p.Reason != v1alpha1.ReasonConflict || p.Owner != "" {
		return p
	}
	if match := quotedWorkload.FindStringSubmatch(p.Message); match != nil {
		p.Owner = match[1]
	}
	return p
}
