package steer

import (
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
)

// settleTime is how long the moves that are left must all be stuck before a wait ends. A status may be a moment
// older than the change that frees them.
const settleTime = 2 * time.Second

// conflictRetry outlasts the burst of status writes that a rollout brings.
var conflictRetry = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// ask sets the move's annotation to what wish returns, or takes it off. The write holds only for the workload that
// wish saw, so it never replaces a request that another has just made.
func (o *options) ask(ctx context.Context, host *cli.Host, m *move, wish func(*move) string) error {
	return retry.RetryOnConflict(conflictRetry, func() error {
		wished := wish(m)
		if wished == m.request() || o.dryRun {
			return nil
		}
		key, value := v1alpha1.AnnotationEvictPrefix+m.From, any(wished)
		if wished == "" {
			value = nil
		}
		err := patch(ctx, host, m.Ref, fields{"metadata": fields{"resourceVersion": m.w.ResourceVersion, "annotations": fields{key: value}}})
		if m.Changed = err == nil; m.Changed {
			m.w = m.w.DeepCopy() // other moves share it
			metav1.SetMetaDataAnnotation(&m.w.ObjectMeta, key, wished)
		}
		if apierrors.IsConflict(err) {
			live, err := host.Atoll.FederatedWorkloads(m.Ref.Namespace).Get(ctx, m.Ref.Name, metav1.GetOptions{})
			if err != nil {
				return o.explain(ctx, host, m.Ref, err)
			}
			m.w = live
		}
		return err
	})
}

// mover is what drain and evict share.
type mover struct {
	options
	wait    bool
	timeout time.Duration

	moves []*move
	// members are those of the moves that could be read, by name.
	members map[string]*v1alpha1.Cluster
}

func (o *mover) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&o.wait, "wait", true, "Wait until each workload has moved and its old copy is gone or kept, or it can't move.")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 10*time.Minute, "How long to wait. The moves go on afterwards.")
	parse := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if o.timeout <= 0 {
			return fmt.Errorf("%w; to return at once, give --wait=false", cli.ErrTimeout)
		}
		return parse(cmd, args)
	}
	return o.withDryRun(cmd)
}

// await calls refresh until no move is under way. Its error is why it stopped sooner.
func (o *mover) await(ctx context.Context, host *cli.Host, refresh func() error) error {
	if controller, err := host.Controller(ctx); err == nil && controller.Absent() {
		o.env.Warn("no controller-manager holds the lead, so nothing moves until one does")
	}
	if !o.wait || o.dryRun {
		return nil
	}
	settled := time.Now().Add(settleTime)
	return o.env.Await(ctx, "the workloads to move", o.timeout, func() error {
		if err := refresh(); err != nil {
			return err
		}
		byPhase := map[phase][]string{}
		for _, m := range o.moves {
			if m.err == nil {
				phase, words := m.judge(o.members[m.From])
				byPhase[phase] = append(byPhase[phase], m.Ref.String()+" "+words)
			}
		}
		switch {
		case len(byPhase[underWay]) > 0:
			settled = time.Now().Add(settleTime)
			return fmt.Errorf("%d of %d under way; %s", len(byPhase[underWay]), len(o.moves), byPhase[underWay][0])
		case len(byPhase[stuck]) > 0 && time.Now().Before(settled):
			return errors.New(byPhase[stuck][0])
		}
		return nil
	})
}

// conclude reports each move after the results so far. stopped is what await returned.
func (o *mover) conclude(ctx context.Context, results []result, stopped error, withdrawal string) error {
	standing := false
	for _, m := range o.moves {
		if m.err == nil {
			o.describe(m)
			standing = standing || m.err != nil && m.isPlaced() && m.request() != ""
		}
	}
	var warnings []string
	if standing {
		warnings = append(warnings, "the requests stand, so each workload moves as soon as it can; to withdraw them, run "+withdrawal)
	}
	err := o.report(append(results, resultsOf(o.moves)...), warnings)
	if stopped != nil || ctx.Err() != nil {
		return errors.Join(stopped, ctx.Err())
	}
	return err
}

func (o *mover) describe(m *move) {
	switch phase, words := m.judge(o.members[m.From]); {
	case phase == over:
		m.say("%s %s", m.Ref, words)
	case o.wait && !o.dryRun:
		m.err = fmt.Errorf("%s %s", m.Ref, words)
	case m.awaitsRemoval(), !m.isPlaced() && !m.Changed:
		m.say("%s %s", m.Ref, words)
	default:
		format := "%s is asked to leave %s"
		if o.dryRun {
			format = "%s would be asked to leave %s (dry run)"
		}
		if m.say(format, m.Ref, m.From); m.foreseenObstacle() != "" {
			m.say("  it can't move yet: %s", m.foreseenObstacle())
		}
	}
}
