package simulated

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/bench/internal/harness"
	"github.com/atoll-federation/atoll/test/bench/internal/report"
)

// runHeartbeats lets Pull members send heartbeats for much longer than the 5 lease durations after which a silent
// member is down. One additional member does stop, which shows that a member that is marked down is counted.
func runHeartbeats(ctx context.Context, o harness.Options, result *report.Result) (err error) {
	const control = "silenced"
	r, err := harness.Start(ctx, o, result)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	manager, err := r.StartManager(ctx)
	if err != nil {
		return err
	}
	transitions, err := watchTransitions(ctx, r)
	if err != nil {
		return err
	}
	result.Note("The agents are simulated. Each has its own connection and ServiceAccount, and watches and " +
		"writes its Lease and its announce. None follows Works.")

	members := harness.Names("member", o.Size(largeFleet))
	o.Logf("joining %d Pull members", len(members))
	agents, err := startAgents(ctx, r, append([]string{control}, members...))
	defer silence(agents)
	if err != nil {
		return err
	}
	silenced, running := agents[0], agents[1:]
	down := r.Clusters.Expect(v1alpha1.ReasonLeaseUpdateStopped, []string{control}, func(c *v1alpha1.Cluster) bool {
		ready := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == v1alpha1.ReasonLeaseUpdateStopped
	})
	silenced.silence()

	length := span(o, 15*leaseDuration, 6*leaseDuration)
	o.Logf("sending heartbeats for %s", length)
	before, beforeErr := manager.Usage()
	observeErr := manager.Profile(ctx, "beat", func() error { return r.Observe(ctx, length) })
	after, afterErr := manager.Usage()
	if err := errors.Join(beforeErr, observeErr, afterErr); err != nil {
		return err
	}
	markedDown, err := down.Wait(ctx)
	if err != nil {
		return err
	}
	if transitions.among(control) != 1 {
		return errors.New("the member that was silenced is down and was not counted, so the count of the others says nothing")
	}
	mistaken := transitions.among(members...)
	failedHeartbeats, longestGap := 0, time.Duration(0)
	silence(running)
	for _, a := range running {
		failedHeartbeats += a.failedHeartbeats
		longestGap = max(longestGap, a.longestGap)
	}

	prefix := fmt.Sprintf("%d Pull members for %.0f s: ", len(members), length.Seconds())
	result.Figure(prefix+"ever left Ready or Connected", "members", report.AlwaysAtMost(0)).Add(float64(mistaken))
	result.Figure(prefix+"beats that failed", "beats", report.NoTarget).Add(float64(failedHeartbeats))
	result.Figure(prefix+"longest gap between a member's beats", "s", report.NoTarget).Add(longestGap.Seconds())
	result.Figure(prefix+"controller CPU", "cores", report.NoTarget).Add((after.CPU - before.CPU).Seconds() / length.Seconds())
	result.Figure(prefix+"peak memory", "MiB", report.NoTarget).Add(after.PeakMiB)
	result.Figure("One more falls silent: marked down after its last beat", "s", report.NoTarget).
		Add(markedDown.Sub(silenced.lastHeartbeat).Seconds())
	return nil
}

// startAgents returns once every member is Ready. Its agents must be silenced even if it fails.
func startAgents(ctx context.Context, r *harness.Harness, members []string) (agents []*agent, err error) {
	for _, member := range members {
		agents = append(agents, &agent{member: member})
	}
	if err := harness.Each(ctx, harness.Concurrency, agents, func(_ context.Context, a *agent) error {
		if err := a.join(ctx, r); err != nil {
			return fmt.Errorf("joining Pull member %s: %w", a.member, err)
		}
		return nil
	}); err != nil {
		return agents, err
	}
	_, err = r.Clusters.Expect("Ready and Connected", members, func(c *v1alpha1.Cluster) bool {
		return harness.IsReady(c) && meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionConnected)
	}).Wait(ctx)
	return agents, err
}

func silence(agents []*agent) {
	for _, a := range agents {
		a.silence()
	}
}
