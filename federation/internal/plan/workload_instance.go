package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/failover"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/federation/internal/placement"
	"github.com/atoll-federation/atoll/federation/internal/removal"
	"github.com/atoll-federation/atoll/federation/internal/render"
	"github.com/atoll-federation/atoll/util/text"
)

// The reasons for not scheduling to a member that don't come from the placement. Like those that do, each completes the
// sentence "the member is ...".
const (
	outsideNamespace   placement.Reason = "not in the namespace's placement"
	unschedulable      placement.Reason = "unschedulable"
	sharedByHosts      placement.Reason = "shared with other hosts, which would schedule differently"
	notReady           placement.Reason = "not Ready"
	paused             placement.Reason = "paused"
	withoutValues      placement.Reason = "without a usable value for a variable, or without any manifest"
	namespaceNotSynced placement.Reason = "without the namespace in sync"
)

// evictionRequests are the valid values of the annotation that asks for an eviction.
var evictionRequests = []string{v1alpha1.EvictPlainly, v1alpha1.EvictForDrain, v1alpha1.EvictByForce}

// loadInstances renders what the stored status asks for in each member, and reads each member's result for that.
func (w *workloadPlanner) loadInstances() {
	w.instances = make([]instance, len(w.in.Members))
	namespaceRef := model.NamespaceRef(w.workload.Namespace)
	// baseline is the namespace's bundle in any member. It shows which dependencies the namespace provides.
	var baseline *bundle.Bundle
	for index := range w.in.Members {
		member := &w.in.Members[index]
		lane := w.in.Lane(index)
		namespaceBundle, namespaceResult := lane.Get(namespaceRef)
		if namespaceBundle != nil && !namespaceBundle.IsRemoval() {
			baseline = cmp.Or(baseline, namespaceBundle)
		}
		w.instances[index] = instance{
			member:    member,
			lane:      lane,
			role:      w.stored.Role(member.Name, member.ClusterID),
			namespace: w.namespace.inMember(*member, namespaceBundle, namespaceResult),
		}
		if namespaceBundle != nil {
			w.instances[index].namespace.labels = namespaceBundle.NamespaceLabels
		}
	}

	if w.revision != nil {
		w.renderInstances(baseline)
	}
	for index := range w.instances {
		i := &w.instances[index]
		if i.role == failover.Purge {
			withClaims := slices.Contains(w.stored.Eviction(i.member.Name).Approved, v1alpha1.WaitClaims)
			i.desired.Bundle = w.removal(withClaims)
		}
		i.result = w.resultOf(i, w.stored, w.workload.Status.Problems)
	}
}

func (w *workloadPlanner) renderInstances(baseline *bundle.Bundle) {
	earlierCopies := map[*render.Manifests]*render.WorkloadCopies{}
	copiesFor := func(revision *render.Workload, manifests *render.Manifests) *render.WorkloadCopies {
		copies := earlierCopies
		if revision == w.revision {
			copies = w.copies
		}
		if copies[manifests] == nil {
			copies[manifests] = revision.ResolveCopies(manifests, w.in.Origin, baseline)
		}
		return copies[manifests]
	}
	// Each revision divides its own total among all members, and a member gets its share of the revision that it has.
	holders := w.replicaHolders()
	shares := map[*render.Workload]map[string]map[string]int32{}
	for index := range w.instances {
		i := &w.instances[index]
		w.assignRevision(i)
		if !i.hasObjects() {
			w.renderSuspension(i)
			continue
		}
		revision := cmp.Or(i.revision, w.revision)
		if _, isKnown := shares[revision]; !isKnown {
			revision.ExpireInstances()
			shares[revision] = revision.Divide(holders)
		}
		exclusion := w.revision.Placement.Evaluate(*i.member)
		i.excluded = exclusion != placement.Placed && !exclusion.IsUncertain(*i.member)
		move := render.MoveOptions{KeepCopies: i.excluded}
		var storedShares map[string]int32
		var previous string
		entry := w.stored.Instance(i.member.Name)
		if entry != nil {
			i.target = shares[revision][i.member.Name]
			storedShares = entry.Shares
			move.InitialSizes = entry.InitialSizes
			previous = entry.PreviousRelease
		} else {
			eviction := w.stored.Eviction(i.member.Name)
			previous = previousRelease(w.workload.Status.CompletedReleases, revision.BaseManifests().Release)
			// An object that is new since the eviction may replace one that serves, so it must have pods too.
			storedShares = map[string]int32{}
			maps.Copy(storedShares, revision.TotalReplicas())
			maps.Copy(storedShares, eviction.Shares)
			i.suspended = eviction.SuspendedSince != nil || i.role == failover.Annotate
			move.SuspendCronJobs = i.suspended
		}
		if w.revision.IsDivided() {
			// Only a stored decision takes replicas away.
			i.shares = failover.Largest(i.target, storedShares)
		}
		// The inventory needs the copies of the intended revision, even before the member gets that.
		copiesFor(w.revision, w.revision.ManifestsFor(*i.member, i.namespace.labels))
		if i.revision == nil {
			continue
		}
		manifests := revision.ManifestsFor(*i.member, i.namespace.labels)
		i.setValues(manifests.Values, manifests.Err)
		i.maxSizes = manifests.MaxSizes
		// An error leaves the bundle nil. Either the member is no longer selected, or render has reported the error.
		i.desired, _ = revision.Instance(render.InstanceOptions{
			Owner:             w.owner,
			Manifests:         manifests,
			Copies:            copiesFor(revision, manifests),
			Shares:            i.shares,
			IsHost:            w.in.isHost(*i.member),
			Evicted:           i.role == failover.Annotate,
			Move:              move,
			CompletedReleases: w.workload.Status.CompletedReleases,
			ExtraKinds:        w.deletableKinds,
			PreviousRelease:   previous,
		})
	}
	// A missing copy must be reported before the workload is scheduled anywhere, too.
	if len(w.copies) == 0 && !w.revision.Contents.HasVariables() {
		copiesFor(w.revision, w.revision.BaseManifests())
	}
}

// renderSuspension gives a deselected instance a bundle, but only while its CronJobs must be suspended. Otherwise nothing
// is written in its member, so it can be restored as it was.
func (w *workloadPlanner) renderSuspension(i *instance) {
	m := w.stored.PendingMove(i.member.Name)
	if i.role != failover.None || i.revision == nil || m == nil || m.SuspendedSince == nil || m.Replaced {
		return
	}
	// An error leaves the bundle nil, and the wait for the Jobs then ends at its deadline.
	manifests := i.revision.ManifestsFor(*i.member, i.namespace.labels)
	i.desired.Bundle, _ = render.Suspension(w.owner, manifests, listedAndPruned(w.source.Inventory))
	i.suspended = true
}

// replicaHolders returns the registered members among which the stored status divides the replicas.
func (w *workloadPlanner) replicaHolders() []placement.Candidate {
	var holders []placement.Candidate
	for _, name := range slices.Compact(w.stored.ReplicaHolders()) {
		if index, found := model.FindMember(w.in.Members, name); found {
			holders = append(holders, placement.Candidate{Member: w.in.Members[index], Score: w.stored.Seniority(name)})
		}
	}
	return holders
}

// lastSeenUp returns the latest time at which a member is known to have been up.
func (in *Inputs) lastSeenUp(member model.Member) time.Time {
	return in.LastSeen(member).Add(-heartbeatLag(in.Config, member))
}

// heartbeatLag returns for how long a member may have been down although it seemed to be up. An agent goes on sending
// heartbeats until its own probes notice that its cluster is down.
func heartbeatLag(cfg *config.Config, member model.Member) time.Duration {
	if member.Pull {
		return cfg.OutageDetectionTime()
	}
	return 0
}

// candidate returns what package failover needs to know about one member.
func (w *workloadPlanner) candidate(i *instance) failover.Candidate {
	member := *i.member
	ledger := removal.Decision{Ledger: w.source.Ledger}
	inLedger := ledger.Lists(member.Name) || i.role == failover.Run
	retains := w.workload.Spec.DeletionPolicy == v1alpha1.DeletionPolicyRetain
	c := failover.Candidate{
		Member:          member,
		Ready:           i.isReady(),
		Blocked:         i.namespace.blockedBy != "",
		LastSeen:        w.in.lastSeenUp(member),
		InLedger:        inLedger && !retains,
		RemovalReleased: ledger.IsDue(member.Name, ledger.Ledger),
		LosesNamespace:  retains && i.namespace.notPlaced && w.namespace.mayBeRemovedFrom(member.Name),
		InRollout:       i.assignment.OnTrial,
		Instance:        w.observe(i),
	}
	if c.LosesNamespace {
		namespaceLedger := removal.Decision{Ledger: w.namespace.object.Status.Ledger}
		c.RemovalReleased = namespaceLedger.IsDue(member.Name, namespaceLedger.Ledger)
	}
	c.Observed = c.Observed || w.in.assumeReportedHealth
	if request := w.source.Annotations[v1alpha1.AnnotationEvictPrefix+member.Name]; slices.Contains(evictionRequests, request) {
		c.EvictionRequest = request
	}
	if w.revision == nil {
		return c
	}

	c.Excluded = w.revision.Placement.Evaluate(member)
	c.Uncertain = c.Excluded.IsUncertain(member)
	if c.Excluded == placement.Placed && i.namespace.notPlaced {
		c.Excluded = outsideNamespace
		// An instance that Retain leaves running must still count towards clusterCount, or there would be one too many.
		c.Uncertain = i.namespace.uncertain || w.namespace.retains() && !w.revision.RunsEverywhere()
	}

	hostsCouldDisagree := !w.revision.RunsEverywhere() || w.revision.Spec.Failover != nil
	switch {
	case member.Unschedulable:
		c.Refused = unschedulable
	case member.MultipleHosts && hostsCouldDisagree:
		c.Refused = sharedByHosts
	}

	switch {
	case !c.Ready:
		c.Unavailable = notReady
	case member.Paused:
		c.Unavailable = paused
	case w.lacksKinds(member) != placement.Placed:
		c.Unavailable = w.lacksKinds(member)
	case !i.namespace.isSynced():
		c.Unavailable = namespaceNotSynced
		c.Pending = i.namespace.pending
	case !w.revision.RunsEverywhere() && w.lacksValues(i):
		c.Unavailable = withoutValues
	}

	// If the status is empty, it may have been lost. A member that already runs the workload should then keep it.
	statusIsEmpty := len(w.stored.Clusters) == 0 && len(w.stored.Evictions) == 0
	mayBePassedOver := !w.revision.RunsEverywhere() || member.Unschedulable
	if statusIsEmpty && c.Excluded == placement.Placed && mayBePassedOver {
		var known bool
		c.RunsWorkload, known = i.lane.RunsWorkload(w.source.Ref)
		c.RunsWorkload = c.RunsWorkload || w.runsUnderOtherName(member)
		c.Pending = c.Pending || c.Ready && !known
	}
	return c
}

func (w *workloadPlanner) lacksValues(i *instance) bool {
	return render.IsMemberError(w.revision.ManifestsFor(*i.member, i.namespace.labels).Err)
}

// lacksKinds returns the reason for a member that doesn't serve some of the workload's kinds, or doesn't permit Atoll to
// manage them. It returns Placed for any other member.
func (w *workloadPlanner) lacksKinds(member model.Member) placement.Reason {
	var lacking []string
	for _, kind := range member.UnavailableKinds {
		if slices.Contains(w.kinds, kind) {
			lacking = append(lacking, kind)
		}
	}
	if len(lacking) == 0 {
		return placement.Placed
	}
	return placement.Reason("without the API or the permissions for " + text.List(lacking))
}

// runsUnderOtherName reports whether another workload runs some of this one's pods in a member. A workload that is renamed
// or split belongs there, so that it can take them over.
func (w *workloadPlanner) runsUnderOtherName(member model.Member) bool {
	isShared := func(id string) bool { return mayRunPods(id) && slices.Contains(w.revision.Contents.Inventory(), id) }
	return slices.ContainsFunc(w.readSiblings(), func(s sibling) bool {
		return s.Ref.IsWorkload() && slices.ContainsFunc(listedAndPruned(s.Inventory), isShared) && s.isPlacedIn(member)
	})
}
