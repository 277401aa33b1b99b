package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// changeSet is the result of a plan, and the output of -o json. Its lists are never null.
type changeSet struct {
	// Changes are sorted by section, source and member, and then in the order in which they would be made.
	Changes  []change      `json:"changes"`
	Problems []problemView `json:"problems"`
	Host     []hostChange  `json:"host"`
	// Rollouts are the changes that would reach the members in stages, sorted by source or profile.
	Rollouts []rolloutView `json:"rollouts"`
	// Values are what the variables stand for, sorted by variable.
	Values []valueView `json:"values"`
	// Preapprovals are the annotations that would approve the new deletions that wait in the deletion brake.
	Preapprovals []preapproval `json:"preapprovals"`
	// Unchecked lists the members in which there may be deletions that Changes doesn't show.
	Unchecked []string `json:"unchecked"`
	Warnings  []string `json:"warnings"`
	// Estimated is true if the user may read only workloads, so that this is a team's plan. The deletionDelay is then unknown.
	Estimated bool `json:"estimated"`

	// hasInvalidSource is true if the controller-manager would refuse to act on one of the objects.
	hasInvalidSource bool
	deletionDelay    time.Duration
}

// The actions. The first five are those of the controller-manager's metric of writes.
const (
	actionDelete = "delete"
	// actionRelease removes Atoll's fields from a default ServiceAccount.
	actionRelease = "release"
	actionAdopt   = "adopt"
	actionUpdate  = "update"
	actionCreate  = "create"
	// actionTransfer gives an object to another source, and keeps its UID.
	actionTransfer = "transfer"
	// actionRetain leaves all of a source's objects in a member, and stops managing them.
	actionRetain = "retain"
	// actionCancel cancels a removal or a prune that was waiting.
	actionCancel = "cancel"
	// actionNone is for an object that would stay as it is.
	actionNone = "none"
)

// The runs of hooks have the action create, but sections of their own.
const (
	sectionHooks     = "hooks"
	sectionLastHooks = "lastHooks"
)

// sectionOrder puts first what is hardest to undo, and the hooks on the side of the writes on which they run.
var sectionOrder = []string{
	actionDelete, actionRelease, sectionHooks, actionAdopt, actionTransfer, actionUpdate, actionCreate, sectionLastHooks,
	actionRetain, actionCancel,
}

// What a change may wait for.
const (
	waitPause      = "pause"
	waitAcceptance = "acceptance"
	waitElection   = "election"
	waitNamespace  = "namespace"
	waitEviction   = "eviction"
	waitDelay      = "delay"
	waitApproval   = "approval"
	// waitValidSpec is for a prune whose source is invalid.
	waitValidSpec = "validSpec"
	// waitRollout is for a prune that waits for the source's other changes in the member.
	waitRollout = "rollout"
	// waitReplacement is for an old instance that stays until the new one is Healthy.
	waitReplacement = "replacement"
)

// change is what would happen to one object in one member.
type change struct {
	Action string `json:"action"`
	// Member is empty if it is not known where a workload would be scheduled.
	Member string          `json:"member"`
	Source model.SourceRef `json:"source"`
	// Namespace is empty for an add-on.
	Namespace string `json:"namespace"`
	// Object is Kind/name, or Kind/namespace/name for an add-on's namespaced object. If it is empty, the change is about
	// all of the source's objects in the member.
	Object string `json:"object,omitempty"`
	// From is the source that a transfer takes the object from.
	From     model.SourceRef `json:"from,omitempty"`
	WaitsFor []string        `json:"waitsFor,omitempty"`
	Note     string          `json:"note,omitempty"`
	// Estimated is true if the change was worked out from the host alone.
	Estimated bool   `json:"estimated,omitempty"`
	Diff      string `json:"diff,omitempty"`
	// Warnings are those that the member has sent for the dry run.
	Warnings []string `json:"warnings,omitempty"`
	// Hook is true if the object is created as a run of a hook, in place of its last run.
	Hook bool `json:"hook,omitempty"`

	// runsLast is true for a hook that runs after all of the source's other writes.
	runsLast bool
}

// section returns the part of the plan that a change is shown in. Except for a hook, that is its action.
func (c change) section() string {
	switch {
	case !c.Hook:
		return c.Action
	case c.runsLast:
		return sectionLastHooks
	}
	return sectionHooks
}

func newChange(action, member string, source model.SourceRef, object string) change {
	return change{Action: action, Member: member, Source: source, Namespace: source.Namespace(), Object: object}
}

// problemView is a problem that a status would report. It may be about a source, a member, or both.
type problemView struct {
	Source  model.SourceRef `json:"source,omitempty"`
	Member  string          `json:"member,omitempty"`
	Object  string          `json:"object,omitempty"`
	Reason  string          `json:"reason"`
	Message string          `json:"message"`
}

// hostChange is what would happen on the host to one of the user's objects: create, update, delete or none.
type hostChange struct {
	Action    string `json:"action"`
	Object    string `json:"object"`
	Namespace string `json:"namespace,omitempty"`
	Location  string `json:"location"`
}

func newChangeSet() *changeSet {
	return &changeSet{
		Changes:      []change{},
		Problems:     []problemView{},
		Host:         []hostChange{},
		Rollouts:     []rolloutView{},
		Values:       []valueView{},
		Preapprovals: []preapproval{},
		Unchecked:    []string{},
		Warnings:     []string{},
	}
}

func (cs *changeSet) warn(format string, args ...any) {
	cs.Warnings = append(cs.Warnings, fmt.Sprintf(format, args...))
}

// addProblem adds a problem of a source. The source is empty for a problem of a member or of a Namespace on the host.
func (cs *changeSet) addProblem(source model.SourceRef, p model.Problem) {
	view := problemView{Source: source, Member: p.Cluster, Object: p.Object, Reason: p.Reason, Message: p.Message}
	cs.Problems = append(cs.Problems, view)
}

// merge adds what was planned for one member.
func (cs *changeSet) merge(part *changeSet) {
	cs.Changes = append(cs.Changes, part.Changes...)
	cs.Problems = append(cs.Problems, part.Problems...)
	cs.Unchecked = append(cs.Unchecked, part.Unchecked...)
	cs.Warnings = append(cs.Warnings, part.Warnings...)
}

func (cs *changeSet) sort() {
	slices.SortStableFunc(cs.Changes, func(a, b change) int {
		return cmp.Or(
			cmp.Compare(slices.Index(sectionOrder, a.section()), slices.Index(sectionOrder, b.section())),
			cmp.Compare(a.Source, b.Source),
			cmp.Compare(a.Member, b.Member),
		)
	})
	slices.SortStableFunc(cs.Problems, func(a, b problemView) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Member, b.Member))
	})
	slices.SortFunc(cs.Rollouts, func(a, b rolloutView) int { return cmp.Compare(a.Of, b.Of) })
	// A dry run and an agent may report the same problem.
	seen := sets.New[problemView]()
	cs.Problems = slices.DeleteFunc(cs.Problems, func(p problemView) bool {
		isRepeated := seen.Has(p)
		seen.Insert(p)
		return isRepeated
	})
}

// refusingMembers returns the members that would not take one of the objects.
func (cs *changeSet) refusingMembers() []string {
	members := sets.New[string]()
	for _, p := range cs.Problems {
		if p.Member != "" && isRefusal(p.Reason) {
			members.Insert(p.Member)
		}
	}
	return sets.List(members)
}

// keepingMembers returns the members that would refuse a whole source, and keep what they have of it.
func (cs *changeSet) keepingMembers() []string {
	members := sets.New[string]()
	for _, p := range cs.Problems {
		if p.Member != "" && p.Object == "" && isRefusal(p.Reason) {
			members.Insert(p.Member)
		}
	}
	return sets.List(members)
}

func isRefusal(reason string) bool {
	return reason == v1alpha1.ReasonApplyFailed || reason == v1alpha1.ReasonConflict
}

func (cs *changeSet) hasChanges() bool {
	return len(cs.Changes) > 0 || slices.ContainsFunc(cs.Host, func(c hostChange) bool { return c.Action != actionNone })
}
