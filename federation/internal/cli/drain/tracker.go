package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
)

// settleTime is how long all remaining moves must be stuck before a wait ends. A status may be slightly older than the
// change that unblocks them.
const settleTime = 2 * time.Second

// conflictBackoff outlasts the burst of status writes during a rollout.
var conflictBackoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// requestFunc returns the value that a move's annotation should have, or "" for none.
type requestFunc func(*move) string

// writeRequests sets the annotations of several moves, and records each error in its move.
func writeRequests(ctx context.Context, client batch.Client, moves []*move, desired requestFunc) {
	cli.ForEach(moves, batch.Parallelism, func(_ int, m *move) {
		m.err = retry.RetryOnConflict(conflictBackoff, func() error { return writeRequest(ctx, client, m, desired(m)) })
	})
}

// writeRequest has the workload's resource version as a precondition, so that it never replaces a request that someone
// else has just made. After a conflict it reads the workload again.
func writeRequest(ctx context.Context, client batch.Client, m *move, request string) error {
	if request == m.request() {
		return nil
	}
	var value any // nil removes the annotation
	if request != "" {
		value = request
	}
	err := client.Patch(ctx, m.ref, batch.Fields{"metadata": batch.Fields{
		"resourceVersion": m.workload.ResourceVersion,
		"annotations":     batch.Fields{m.annotation(): value},
	}})
	switch {
	case err == nil:
		m.result.Changed = true
		m.workload = m.workload.DeepCopy() // moves out of other members share it
		metav1.SetMetaDataAnnotation(&m.workload.ObjectMeta, m.annotation(), request)
	case apierrors.IsConflict(err):
		live, readErr := client.GetWorkload(ctx, m.ref)
		if readErr != nil {
			return readErr
		}
		m.workload = live
	}
	return err
}

// moveFlags are the flags that drain and evict have in common.
type moveFlags struct {
	wait    bool
	timeout time.Duration
	dryRun  bool
	format  cli.Format
}

func (f *moveFlags) addTo(cmd *cobra.Command) {
	f.format.AddFlag(cmd)
	cmd.Flags().BoolVar(&f.wait, "wait", true,
		"Wait until each workload has finished its move, or turns out to be unable to move.")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 10*time.Minute, "How long to wait. The moves continue afterwards.")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, dryRunUsage)
}

func (f *moveFlags) validate() error {
	if f.timeout <= 0 {
		return cli.ErrWaitTimeout
	}
	return nil
}

// tracker requests moves, waits for them, and prints their results.
type tracker struct {
	moveFlags
	client batch.Client
	moves  []*move
	// clusters holds those of the moves' members that could be read.
	clusters map[string]*v1alpha1.Cluster
}

func newTracker(client batch.Client, flags moveFlags) *tracker {
	return &tracker{moveFlags: flags, client: client, clusters: map[string]*v1alpha1.Cluster{}}
}

// start tracks more moves and, unless this is a dry run, requests them.
func (t *tracker) start(ctx context.Context, moves []*move, desired requestFunc) {
	if !t.dryRun {
		writeRequests(ctx, t.client, moves, desired)
	}
	t.moves = append(t.moves, moves...)
}

func (t *tracker) waits() bool {
	return t.wait && !t.dryRun
}

// waitForMoves calls refresh until no move is in progress. It returns an error if it has to stop sooner.
func (t *tracker) waitForMoves(ctx context.Context, refresh func() error) error {
	env := t.client.Env
	if controller, err := t.client.Host.Controller(ctx); err == nil && controller.Absent() {
		env.Warn("no controller-manager is the leader, so nothing moves until one is")
	}
	if !t.waits() {
		return nil
	}
	settledAt := time.Now().Add(settleTime)
	return env.Await(ctx, "the workloads to move", t.timeout, func() error {
		if err := refresh(); err != nil {
			return err
		}
		byPhase := map[phase][]string{}
		for _, m := range t.moves {
			if m.err == nil {
				p, description := m.progress(t.clusters[m.from])
				byPhase[p] = append(byPhase[p], m.ref.String()+" "+description)
			}
		}
		if pending := byPhase[inProgress]; len(pending) > 0 {
			settledAt = time.Now().Add(settleTime)
			return fmt.Errorf("%d of %d in progress; %s", len(pending), len(t.moves), pending[0])
		}
		if len(byPhase[stuck]) > 0 && time.Now().Before(settledAt) {
			return errors.New(byPhase[stuck][0])
		}
		return nil
	})
}

// finish prints the given results, followed by those of the moves. waitErr is why the wait ended early, or nil.
func (t *tracker) finish(ctx context.Context, results []batch.Result, waitErr error, withdrawCommand string) error {
	requestsRemain := false
	for _, m := range t.moves {
		if m.err == nil {
			m.err = t.describe(m)
			requestsRemain = requestsRemain || m.err != nil && m.isPlaced() && m.request() != ""
		}
		results = append(results, m.finalResult())
	}
	var warnings []string
	if requestsRemain {
		warnings = append(warnings,
			"the requests remain, so each workload moves as soon as it can; to withdraw them, run "+withdrawCommand)
	}
	err := batch.Print(t.client.Env, t.format, results, warnings...)
	return cmp.Or(errors.Join(waitErr, ctx.Err()), err)
}

// describe adds a move's text to its result. It fails for a move that was waited for and is not done.
func (t *tracker) describe(m *move) error {
	switch p, description := m.progress(t.clusters[m.from]); {
	case p != done && t.waits():
		return fmt.Errorf("%s %s", m.ref, description)
	case p == done, m.awaitsRemoval(), !m.isPlaced() && !m.result.Changed:
		m.result.AddLine("%s %s", m.ref, description)
		return nil
	}
	if t.dryRun {
		m.result.AddLine("%s would be asked to leave %s (dry run)", m.ref, m.from)
	} else {
		m.result.AddLine("%s is asked to leave %s", m.ref, m.from)
	}
	if obstacle := m.specObstacle(); obstacle != "" {
		m.result.AddLine("  it can't move yet: %s", obstacle)
	}
	return nil
}
