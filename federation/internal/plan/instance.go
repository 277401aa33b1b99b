package plan

import (
	"fmt"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/federation/internal/rollout"
	"github.com/atoll-federation/atoll/util/text"
)

// instancePlanner has what the planners of workloads and add-ons share: both have an instance in each of their members.
type instancePlanner struct {
	*Plan
	// revision is the one that all members are to end up with. It is nil if no valid one is known, or the source is being
	// deleted.
	revision *render.Workload
	// withContent renders the spec that is in force with the content of another revision.
	withContent func(inForce *render.Workload, content *render.Revision) (*render.Workload, error)
	contents    contentRenderer[render.Workload]
	// awaitsMembers is true while the first rollout waits to learn whether a member runs the source already.
	awaitsMembers bool
	// instances[i] is the source in Inputs.Members[i].
	instances []instance
}

// instance is a workload or an add-on in one member, as the stored status asks for it.
type instance struct {
	member    *model.Member
	lane      Lane
	role      failover.Role
	namespace namespaceInMember
	// assignment is the zero value unless the workload has a strategy.
	assignment rollout.Assignment
	// revision is the one that the member gets. If it gets none, problem says why.
	revision *render.Workload
	problem  *model.Problem
	// keepsBundle is true if the problem is a render.MemberError.
	keepsBundle bool
	// values holds the values of the variables in desired.
	values map[string]string
	// desired is what the role asks for. Its bundle is nil if that is nothing, or if no valid revision is known.
	desired render.Instance
	// shares holds the member's replicas by Kind/name, if they are divided. target is its share by weight, which is
	// smaller while it waits for another member to take over.
	shares, target map[string]int32
	// suspended is true if desired suspends the CronJobs.
	suspended bool
	// excluded is true if the placement is certain not to select the member.
	excluded bool
	// maxSizes holds the limits of the member's autoscalers, by the Kind/name of what they scale.
	maxSizes map[string]int32
	// result is what the member has reported for the desired bundle.
	result model.Result
}

// hasObjects reports whether the role keeps the workload's objects applied in the member.
func (i *instance) hasObjects() bool {
	return i.role == failover.Run || i.role == failover.AwaitReplacement || i.role == failover.Annotate
}

// isReady reports whether this host can reach the member.
func (i *instance) isReady() bool {
	return i.member.IsReady() && !i.member.Election.FollowsOtherHost()
}

// setValues records the result of rendering the instance's manifests.
func (i *instance) setValues(values map[string]string, err error) {
	i.values = values
	if render.IsMemberError(err) {
		i.problem = memberProblem(err)
		i.keepsBundle = true
	}
}

// memberProblem returns the problem for a render.MemberError.
func memberProblem(err error) *model.Problem {
	return &model.Problem{Reason: v1alpha1.ReasonApplyFailed, Message: text.Message("the member keeps what it has: " + err.Error())}
}

func (w *instancePlanner) check(revision *render.Workload) error {
	if err := render.CheckAppliedSelector(w.source.Object, w.source.Placement); err != nil {
		return err
	}
	return checkMembers(w.in.Members, revision.Placement, revision.CheckOverrides)
}

// lastValidRevisions returns the revisions of the current one, or those that the status names if that is nil.
func (w *instancePlanner) lastValidRevisions(current *render.Workload) render.Revisions {
	if current != nil {
		return current.Revisions
	}
	return w.storedRevisions()
}

// resultOf returns the member's result for the desired bundle. A result for any other bundle gives only its Jobs.
// stored and problems are from the stored status.
func (w *instancePlanner) resultOf(i *instance, stored failover.State, problems []model.Problem) model.Result {
	if i.desired.Bundle == nil {
		return model.Result{}
	}
	current, result := i.lane.Get(w.source.Ref)
	switch {
	case current != nil && current.HasSameObjects(i.desired.Bundle):
		return result
	case current != nil:
		return model.Result{Jobs: result.Jobs}
	case i.role == failover.Run:
		return w.storedResult(i, stored.Instance(i.member.Name), problems)
	case i.hasObjects():
		return model.Result{Jobs: stored.Eviction(i.member.Name).Jobs}
	}
	return model.Result{}
}

// storedResult reads an instance's result back from the status, for a lane that doesn't have the source yet. The
// instance counts as in sync only if it was in sync with this very bundle.
func (w *instancePlanner) storedResult(i *instance, entry *v1alpha1.WorkloadCluster, problems []model.Problem) model.Result {
	if entry == nil || entry.ClusterID != i.member.ClusterID {
		return model.Result{}
	}
	// While there are prunes, the status doesn't say which stale objects the member has.
	settled := entry.SyncedDigest == i.desired.Digest && len(w.source.Inventory.Prunes) == 0
	result := model.Result{Settled: settled, Jobs: entry.Jobs}
	if entry.Revision != i.desired.Revision {
		return result
	}
	if !result.Settled {
		result.Problems = StoredResult(problems, entry.Name).Problems
	}
	if w.in.assumeReportedHealth && entry.Health != v1alpha1.HealthUnknown {
		// These values make package failover arrive at the stored health again.
		result.Health = &v1alpha1.WorkHealth{
			Replicas:      entry.Replicas,
			ReadyReplicas: entry.ReadyReplicas,
			ReadyPercent:  100,
			Message:       entry.Message,
			RolledOut:     entry.Health == v1alpha1.HealthHealthy,
			Failed:        entry.Health == v1alpha1.HealthUnhealthy,
			Completed:     entry.Completed,
			Sizes:         entry.Sizes,
			Reported:      entry.Reported,
		}
	}
	return result
}

// observe returns the state of an instance. It omits the health that a member reported before it became unreachable.
func (w *instancePlanner) observe(i *instance) failover.Observation {
	o := failover.Observation{
		Revision:      i.desired.Revision,
		Target:        i.target,
		MaxSizes:      i.maxSizes,
		Jobs:          i.result.Jobs,
		Done:          i.result.Synced(),
		Suspended:     i.suspended && i.result.Settled,
		HeldForClaims: i.role == failover.Purge && i.result.HasProblem(v1alpha1.ReasonDeletionHeld),
	}
	if !i.hasObjects() && !i.suspended {
		return o
	}
	switch {
	case w.isDeleting():
		o.WhyUnknown = "the " + w.source.kind.noun + " is being deleted"
	case i.problem != nil:
		o.WhyUnknown = i.problem.Message
	case i.desired.Bundle == nil:
		o.WhyUnknown = "it is not watched while the spec is invalid"
	case i.member.Election.FollowsOtherHost():
		o.WhyUnknown = "the member follows another host"
	case !i.isReady():
		o.WhyUnknown = fmt.Sprintf("the member is not Ready (%s)", i.member.ReadyReason)
	case i.result.Health == nil && i.result.Settled && len(i.result.Problems) > 0:
		o.WhyUnknown = "its objects can't be watched; see status.problems"
	default:
		o.Health = i.result.Health
	}
	return o
}
