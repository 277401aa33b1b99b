package failover

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/text"
)

// This file has the rule that evictions and pending moves share: make before break. An old instance keeps its replicas
// until its successors are Healthy at full size and have been seen again, and is deleted only after the Jobs of its
// CronJobs have finished.

// defaultJobGracePeriod is how long running Jobs get to finish if gracePeriodSeconds is not set.
const defaultJobGracePeriod = time.Hour

// Approvals connects the waits of moves to their source's approve-deletion annotation.
type Approvals interface {
	// Approves reports whether the source approves a hold.
	Approves(hold string) bool
	// NewHold returns a hold that the source has never had. seed tells apart those that begin at the same time.
	NewHold(seed string) string
	// HowToApprove returns the commands that approve a hold.
	HowToApprove(hold string) string
}

// Await records what the move out of a member waits for, and reports whether an approval has ended that wait. Each wait
// has a hold of its own, so an approval ends no other.
func Await(m *v1alpha1.Move, member string, wait v1alpha1.MoveWait, message string, approvals Approvals) (approved bool) {
	if m.WaitsFor == wait && approvals.Approves(m.Hold) {
		m.Approved = append(slices.Clone(m.Approved), wait)
	}
	if slices.Contains(m.Approved, wait) {
		endWait(m, wait)
		return true
	}
	m.ReplacedSince = nil
	if m.WaitsFor != wait {
		m.WaitsFor = wait
		m.Hold = approvals.NewHold(member + " " + string(wait))
	}
	m.Message = text.Message(message + "; to end this wait, " + approvals.HowToApprove(m.Hold))
	return false
}

func endWait(m *v1alpha1.Move, wait v1alpha1.MoveWait) {
	if m.WaitsFor == wait {
		m.WaitsFor = ""
		m.Hold = ""
	}
}

// moveOf returns what a move must remember about its old instance.
func moveOf(instance *v1alpha1.WorkloadCluster) v1alpha1.Move {
	m := v1alpha1.Move{Replicas: instance.Replicas, Shares: instance.Shares, Reported: instance.Reported, Jobs: instance.Jobs}
	// An instance that was never created passes on the sizes that it was to start with.
	sizes := map[string]int32{}
	maps.Copy(sizes, instance.InitialSizes)
	maps.Copy(sizes, instance.Sizes)
	maps.DeleteFunc(sizes, func(_ string, size int32) bool { return size <= 1 })
	if len(sizes) > 0 {
		m.Sizes = sizes
	}
	return m
}

// initialSizes returns the sizes that a new instance starts with: the largest among the old instances that await one.
func (d *decider) initialSizes() (sizes map[string]int32) {
	for _, m := range d.pendingMoves {
		sizes = Largest(sizes, m.Sizes)
	}
	for _, e := range d.evictions {
		sizes = Largest(sizes, e.Sizes)
	}
	return sizes
}

// clearPassedSizes forgets the sizes of the purged instances, once a new instance has got them.
func (d *decider) clearPassedSizes() {
	isNew := func(name string) bool { return d.last.Instance(name) == nil }
	for _, e := range d.evictions {
		if e.State == v1alpha1.EvictionPurged && slices.ContainsFunc(sortedKeys(d.instances), isNew) {
			e.Sizes = nil
		}
	}
}

// Largest returns, for each object in either of two maps, its larger number of replicas. It modifies neither.
func Largest(a, b map[string]int32) map[string]int32 {
	if len(a) == 0 {
		return b
	}
	largest := maps.Clone(a)
	for object, replicas := range b {
		largest[object] = max(largest[object], replicas)
	}
	return largest
}

// checkReplaced reports whether an old instance's successors are Healthy at full size, or it needn't wait for that any
// more. Otherwise it records what the move waits for.
func (d *decider) checkReplaced(m *v1alpha1.Move, member *Candidate, successors []string) bool {
	if d.skipsReplacement(m) {
		endWait(m, v1alpha1.WaitReplacement)
		return true
	}
	if slices.ContainsFunc(successors, d.hasStaleHealth) {
		return false
	}
	until := d.whyNotReplaced(m, successors)
	if until == "" {
		m.Sizes = nil // from here on, the size is up to the new instance's autoscaler
		endWait(m, v1alpha1.WaitReplacement)
		return true
	}
	end, isLimited := d.graceEnd(m)
	if isLimited {
		until += ", or until " + formatTime(end)
	}
	return Await(m, member.Name, v1alpha1.WaitReplacement, "the old instance keeps its replicas until "+until, d.Approvals)
}

// confirmReplaced is the last check before an old instance gives up its replicas. A member that has just failed still
// seems Healthy, so each successor must be seen again after every other wait has ended. If the old instance can't be
// changed yet, the check passes, and is repeated once it can.
func (d *decider) confirmReplaced(m *v1alpha1.Move, member *Candidate, successors []string) bool {
	m.ReplacedSince = d.updateTimer(m.ReplacedSince, member.isWritable() && !d.skipsReplacement(m))
	notSeenAgain := func(name string) bool { return !d.wasSeenSince(d.members[name], m.ReplacedSince.Time) }
	if m.ReplacedSince != nil && slices.ContainsFunc(successors, notSeenAgain) {
		m.Message = "the old instance stays until a probe or a heartbeat confirms that the replacement is still up"
		return false
	}
	return true
}

// skipsReplacement reports whether an approval or the grace period has ended the wait for the replacement.
func (d *decider) skipsReplacement(m *v1alpha1.Move) bool {
	end, isLimited := d.graceEnd(m)
	return slices.Contains(m.Approved, v1alpha1.WaitReplacement) || isLimited && len(d.instances) > 0 && d.hasReached(end)
}

func (d *decider) graceEnd(m *v1alpha1.Move) (end time.Time, isLimited bool) {
	if d.Policy.GracePeriod == nil || m.GraceSince == nil {
		return time.Time{}, false
	}
	return m.GraceSince.Add(*d.Policy.GracePeriod), true
}

// whyNotReplaced returns "" if an old instance's successors are complete, and Healthy at full size. Otherwise it
// completes the sentence "it stays until ...".
func (d *decider) whyNotReplaced(m *v1alpha1.Move, successors []string) string {
	unhealthy := slices.DeleteFunc(slices.Clone(successors), func(name string) bool {
		return d.reportsHealthy(name) && d.members[name].mayKeepInstance()
	})
	switch {
	case len(unhealthy) > 0:
		return "it is Healthy in " + text.List(unhealthy)
	case d.vacancy() != "":
		return d.vacancy()
	case len(successors) == 0:
		return "another has replicas, and is Healthy"
	case len(d.HeldObjects) > 0:
		return "the spec lists " + text.List(d.HeldObjects) + " again, or that prune is released"
	}
	for _, name := range successors {
		health := d.members[name].Instance.Health
		for _, object := range sortedKeys(health.Reported) {
			if m.Reported[object] && !health.Reported[object] {
				return fmt.Sprintf("a controller has written the status of %s in %s", object, name)
			}
		}
	}
	// Only a new instance is expected to match the old one. Under Divided, the successors do so together.
	incoming := slices.DeleteFunc(slices.Clone(successors), func(name string) bool { return !d.instances[name].Incoming })
	if d.Divided {
		return d.whyTooSmall(m, incoming...)
	}
	for _, name := range incoming {
		until := d.whyTooSmall(m, name)
		if until != "" {
			return until
		}
	}
	return ""
}

// whyTooSmall is whyNotReplaced for the sum of the sizes that some members' autoscaled objects have.
func (d *decider) whyTooSmall(m *v1alpha1.Move, members ...string) string {
	for _, object := range sortedKeys(m.Sizes) {
		var size, limit int64
		for _, name := range members {
			observed := d.members[name].Instance
			if observed.Health.Sizes[object] > 0 {
				size += int64(observed.Health.Sizes[object])
				limit += int64(cmp.Or(observed.MaxSizes[object], m.Sizes[object]))
			}
		}
		want := min(int64(m.Sizes[object]), limit)
		if size < want {
			return fmt.Sprintf("%s is scaled to %d replicas in %s", object, want, text.List(members))
		}
	}
	return ""
}

// vacancy returns "" unless the spec asks for an instance that is not scheduled. Otherwise it completes the sentence "it
// stays until ...". Divided replicas leave no vacancy, since the other members take them.
func (d *decider) vacancy() string {
	switch {
	case d.Divided:
		return ""
	case len(d.instances) < d.Request.Count:
		return fmt.Sprintf("it is scheduled to %d members, as clusterCount asks", d.Request.Count)
	case d.Request.Count > 0:
		return ""
	}
	missing := slices.Clone(d.Unregistered)
	for i := range d.Members {
		member := &d.Members[i]
		if member.isSelected() && d.instances[member.Name] == nil && d.evictions[member.Name] == nil {
			missing = append(missing, member.Name)
		}
	}
	if len(missing) == 0 {
		return ""
	}
	return "it is scheduled to " + text.List(missing) + ", as the placement asks"
}

// canSucceed reports whether a member's instance can take over from an old one. An instance without replicas can't
// succeed one that had some.
func (d *decider) canSucceed(name string, m *v1alpha1.Move) bool {
	isEmpty := d.instances[name].Replicas == 0 && d.reportsHealthy(name)
	return m.Replicas == 0 || !isEmpty
}

// checkJobsFinished suspends an old instance's CronJobs, and reports whether their Jobs have finished or are out of time.
func (d *decider) checkJobsFinished(m *v1alpha1.Move, member *Candidate) bool {
	if !d.HasCronJobs {
		return true
	}
	if m.SuspendedSince == nil && !member.isWritable() {
		return Await(m, member.Name, v1alpha1.WaitJobs,
			"the old instance stays until its member is Ready and not paused, so that its CronJobs can be suspended", d.Approvals)
	}
	m.SuspendedSince = d.updateTimer(m.SuspendedSince, true)
	deadline := m.SuspendedSince.Add(ptr.Deref(d.Policy.GracePeriod, defaultJobGracePeriod))
	// A Job that started just before the suspension takes a moment to appear in its CronJob's status.
	observed := member.Instance
	isQuiet := observed.Suspended && observed.Health != nil && !observed.Health.RunningJobs
	if d.hasReached(deadline) || isQuiet && d.hasReached(m.SuspendedSince.Add(time.Second)) {
		endWait(m, v1alpha1.WaitJobs)
		return true
	}
	message := "the old instance's CronJobs are suspended, and their running Jobs have until " + formatTime(deadline) + " to finish"
	return Await(m, member.Name, v1alpha1.WaitJobs, message, d.Approvals)
}

// hasOpenMove reports whether some old instance has not finished leaving, or shrinking.
func (d *decider) hasOpenMove() bool {
	for _, e := range d.evictions {
		if awaitsPurge(e) || e.State == v1alpha1.EvictionMarking {
			return true
		}
	}
	return len(d.pendingMoves) > 0
}

// clearIncoming lets the incoming instances count as established, once they are Healthy and nothing depends on them.
func (d *decider) clearIncoming() {
	if d.hasOpenMove() {
		return
	}
	for name, instance := range d.instances {
		instance.Incoming = instance.Incoming && !d.reportsHealthy(name)
	}
}

func formatTime(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}
