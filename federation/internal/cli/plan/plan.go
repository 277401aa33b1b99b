package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// changeSet is the output of -o json. Its lists are never null.
type changeSet struct {
	// Changes are in the order of actions, and then of source, member and delivery.
	Changes  []change     `json:"changes"`
	Problems []problem    `json:"problems"`
	Host     []hostChange `json:"host"`
	// Unchecked are the members in which there may be deletions beyond Changes.
	Unchecked []string `json:"unchecked"`
	Warnings  []string `json:"warnings"`

	// refused is set if the controller would not act on one of the objects.
	refused bool
	// delay is --deletion-delay.
	delay time.Duration
}

// The actions. The first five are those of the controller's metric of writes.
const (
	actionDelete = "delete"
	// actionRelease takes Atoll's fields off a default ServiceAccount.
	actionRelease = "release"
	actionAdopt   = "adopt"
	actionUpdate  = "update"
	actionCreate  = "create"
	// actionRetain leaves all of a source in a member that it no longer manages.
	actionRetain = "retain"
	// actionCancel calls off a removal that was waiting.
	actionCancel = "cancel"
	// actionNone is for an object of the host that would stay as it is.
	actionNone = "none"
)

// byHarm puts first what is hardest to undo.
var byHarm = []string{actionDelete, actionRelease, actionAdopt, actionUpdate, actionCreate, actionRetain, actionCancel}

// What a change may wait for.
const (
	waitPause      = "pause"
	waitAcceptance = "acceptance"
	waitElection   = "election"
	waitNamespace  = "namespace"
	waitEviction   = "eviction"
	waitDelay      = "delay"
	waitApproval   = "approval"
)

// change is what would happen to one object in one member.
type change struct {
	Action    string `json:"action"`
	Member    string `json:"member"`
	Source    string `json:"source"`
	Namespace string `json:"namespace"`
	// Object is Kind/name. It is unset for all that the source has in the namespace.
	Object   string   `json:"object,omitempty"`
	WaitsFor []string `json:"waitsFor,omitempty"`
	Note     string   `json:"note,omitempty"`
	// Estimated is set if the member could not be asked.
	Estimated bool   `json:"estimated,omitempty"`
	Diff      string `json:"diff,omitempty"`
}

// problem is what would not be as wished, by the reasons of status.
type problem struct {
	Source  string `json:"source,omitempty"`
	Member  string `json:"member,omitempty"`
	Object  string `json:"object,omitempty"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// hostChange is what would happen to one of the given objects: create, update, delete or none.
type hostChange struct {
	Action    string `json:"action"`
	Object    string `json:"object"`
	Namespace string `json:"namespace,omitempty"`
	Location  string `json:"location"`
}

func newPlan() *changeSet {
	return &changeSet{Changes: []change{}, Problems: []problem{}, Host: []hostChange{}, Unchecked: []string{}, Warnings: []string{}}
}

func (p *changeSet) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// absorb takes in what was planned for one member.
func (p *changeSet) absorb(part *changeSet) {
	p.Changes, p.Problems = append(p.Changes, part.Changes...), append(p.Problems, part.Problems...)
	p.Unchecked, p.Warnings = append(p.Unchecked, part.Unchecked...), append(p.Warnings, part.Warnings...)
}

func (p *changeSet) sort() {
	slices.SortStableFunc(p.Changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(slices.Index(byHarm, a.Action), slices.Index(byHarm, b.Action)), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Member, b.Member))
	})
	slices.SortStableFunc(p.Problems, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Member, b.Member))
	})
}

func (p *changeSet) differs() bool {
	return len(p.Changes) > 0 || slices.ContainsFunc(p.Host, func(c hostChange) bool { return c.Action != actionNone })
}
