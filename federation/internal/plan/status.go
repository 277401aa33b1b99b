package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/text"
)

const (
	// MaxStatusDelay is how long a changed status may wait for members that are busy but making progress.
	MaxStatusDelay = 30 * time.Second
	// maxProgressingDelay takes its place for a status that would say nothing but Progressing.
	maxProgressingDelay = 10 * time.Minute
)

// StatusUpdate is the status that a source should have, and what goes with writing it.
type StatusUpdate struct {
	// Object is a shallow copy of the source with the new status. Conditions that others have set are kept.
	Object Object
	// Changed is false if the stored status is already the same.
	Changed bool

	// Awaited holds the indexes of the members whose results are still expected.
	Awaited []int
	// MaxDelay is how long the write may wait for those results, so that a change costs the host one write instead of
	// one for each member. It is zero if the write must not wait.
	MaxDelay time.Duration
	// NeedsAllResults is true if, while the write waits, there is no need to plan again before all results have come.
	NeedsAllResults bool

	// Events, Evictions and State take effect once the status is stored. Evictions are those that begin with it, and
	// State replaces the plan's.
	Events    []Event
	Evictions []v1alpha1.Eviction
	State     State
}

// Status returns the status that follows from the plan. Call it after Dispatch, which fills in the members' results.
func (p *Plan) Status() StatusUpdate {
	claimEvents := p.recordLeftClaims()
	update := p.planner.status()
	update.Events = append(update.Events, claimEvents...)
	update.State.writtenInventory = p.inventory
	if p.hasNewPrunes() || len(claimEvents) > 0 {
		update.MaxDelay = 0
	}
	// Each result may free a slot of a rollout.
	update.NeedsAllResults = update.NeedsAllResults && !p.source.IsRollingOut()
	if !equality.Semantic.DeepEqual(p.rolloutStatus(), p.source.Rollout) {
		update.MaxDelay = 0
		update.Events = append(update.Events, rolloutEvents(p.source.Rollout, p.rolloutStatus())...)
	}
	return update
}

// withCondition returns a copy of conditions in which one is set. Its status is True if its reason equals its type,
// Unknown if its reason is Unknown, and False otherwise.
func (p *Plan) withCondition(conditions []metav1.Condition, conditionType, reason, message string) []metav1.Condition {
	condition := metav1.Condition{
		Type:               conditionType,
		Status:             metav1.ConditionFalse,
		Reason:             reason,
		Message:            text.Message(message),
		ObservedGeneration: p.source.Generation,
		LastTransitionTime: metav1.NewTime(p.in.Now),
	}
	switch reason {
	case conditionType:
		condition.Status = metav1.ConditionTrue
	case string(metav1.ConditionUnknown):
		condition.Status = metav1.ConditionUnknown
	}
	conditions = slices.Clone(conditions)
	meta.SetStatusCondition(&conditions, condition)
	return conditions
}

// onlyAddsMembers reports whether a ledger differs from the stored one only by new members that have no removal. Such a
// change may be delayed, because losing it in a crash is safe. Losing the fact that a member was dropped is not.
func onlyAddsMembers(stored, ledger v1alpha1.Ledger) bool {
	listed := sets.New[string]()
	for _, e := range stored.Members {
		listed.Insert(e.Name)
	}
	ledger.Members = slices.DeleteFunc(slices.Clone(ledger.Members), func(e v1alpha1.LedgerEntry) bool {
		return e.Removal == nil && !listed.Has(e.Name)
	})
	return equality.Semantic.DeepEqual(stored, ledger)
}

// placementWarnings reports names in clusterNames that no Cluster has, and overrides that select no member. Both are
// allowed, but are likely to be mistakes.
func placementWarnings(rule placement.Rule, contents *render.Contents, members []model.Member) []string {
	var warnings []string
	if names := rule.Unregistered(members); len(names) > 0 {
		warnings = append(warnings, "named in clusterNames but not registered: "+text.List(names))
	}
	if overrides := contents.UnusedOverrides(members); len(overrides) > 0 {
		warnings = append(warnings, "overrides that select no member: "+text.List(overrides))
	}
	return warnings
}

// whyNoMembers explains an empty placement. notPlaced counts the members by the reason why they are left out.
func (p *Plan) whyNoMembers(notPlaced map[placement.Reason]int) string {
	if len(notPlaced) == 0 {
		return "no member is registered"
	}
	why := "the placement selects no member: " + placement.Summarize(notPlaced)
	if len(p.removals.Ledger.Members) > 0 {
		why += "; nothing is removed until it selects one"
	}
	return why
}

// StoredResult reads one member's result back from the problems in a source's status.
func StoredResult(problems []model.Problem, member string) model.Result {
	result := model.Result{Settled: true}
	for _, p := range problems {
		if p.Cluster != member {
			continue
		}
		switch p.Reason {
		case v1alpha1.ReasonProgressing, v1alpha1.ReasonClusterNotReady, v1alpha1.ReasonNotElectedLeader:
			result.Settled = false
		}
		if p.Object != "" {
			p.Cluster = ""
			result.Problems = append(result.Problems, p)
		}
	}
	return result
}

// Event is an event to record on the source.
type Event struct {
	Type    string
	Reason  string
	Message string
	// Important events are logged at every log level.
	Important bool
}

// syncedEvents returns the event for a change of the Synced condition, if it deserves one. A new hold always does,
// because the approval command in the last event no longer works.
func (p *Plan) syncedEvents(conditions []metav1.Condition) []Event {
	synced := meta.FindStatusCondition(conditions, v1alpha1.ConditionSynced)
	hasNewHold := p.removals.Ledger.Hold != p.source.Ledger.Hold || slices.ContainsFunc(p.inventory.Prunes, p.isNewHold)
	if synced.Reason == v1alpha1.ReasonDeletionHeld && hasNewHold {
		return []Event{conditionEvent(synced)}
	}
	return p.conditionEvents(conditions, v1alpha1.ConditionSynced)
}

func (p *Plan) isNewHold(prune v1alpha1.Prune) bool {
	isStored := slices.ContainsFunc(p.source.Inventory.Prunes, func(stored v1alpha1.Prune) bool { return stored.Hold == prune.Hold })
	return removal.IsPruneHeld(prune) && !isStored
}

// conditionEvents returns an event if a problem begins, changes or ends. The ordinary way to True gets none, since that
// would double the writes to the host.
func (p *Plan) conditionEvents(conditions []metav1.Condition, conditionType string) []Event {
	before := meta.FindStatusCondition(p.source.Conditions, conditionType)
	after := meta.FindStatusCondition(conditions, conditionType)
	if before != nil && before.Reason == after.Reason {
		return nil
	}
	if !isProblem(after) && (before == nil || !isProblem(before)) {
		return nil
	}
	return []Event{conditionEvent(after)}
}

func isProblem(c *metav1.Condition) bool {
	switch c.Reason {
	case v1alpha1.ReasonSynced, v1alpha1.ReasonScheduled, v1alpha1.ReasonProgressing:
		return false
	case v1alpha1.ReasonNotElectedLeader:
		return false // a member's change of hosts is one event on its Cluster, and not one on every source
	}
	return true
}

func conditionEvent(c *metav1.Condition) Event {
	return Event{Type: model.EventType(c), Reason: c.Reason, Message: c.Message, Important: isDeletionWaiting(c.Reason)}
}

func isDeletionWaiting(reason string) bool {
	return reason == v1alpha1.ReasonDeletionHeld || reason == v1alpha1.ReasonDeletionPending
}
