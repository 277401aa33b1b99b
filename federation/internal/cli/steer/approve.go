package steer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/observe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
)

var sourceKinds = ref.Kinds{ref.Source, ref.Workload}

// ApproveCommand returns the command approve.
func ApproveCommand(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	var yes bool
	cmd := o.complete(&cobra.Command{
		Use:   "approve SOURCE... | --all",
		Short: "Let a deletion go ahead that the brake holds",
		Long: `Show what a source (NAME, fedns/NAME or fedwl/NAMESPACE/NAME) with the reason DeletionHeld is to delete in which
members, and approve that. It then happens at once, and can't be undone. To look without approving, give
--dry-run. If one of the names is unknown, nothing is approved.

The approval is the annotation atoll.dev/approve-deletion, and covers only the hold that was shown: if more is
held meanwhile, nothing is approved. A namespace that holds a PersistentVolumeClaim needs an approval for that.

--all lists every hold and asks before it approves them.`,
		Example: `  atollctl approve team-a --dry-run
  atollctl approve team-a fedwl/team-b/web
  atollctl approve --all`,
	}, sourceKinds, "Approve every source that is held, after asking.", func(ctx context.Context) error { return o.approve(ctx, yes) })
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "With --all, don't ask.")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Show what would be deleted, and approve nothing.")
	return cmd
}

func (o *options) approve(ctx context.Context, yes bool) error {
	host, snapshot, err := observe.About(o.refs...).Read(ctx, o.env)
	if err != nil {
		return err
	}
	fleet := standing.Assess(snapshot)
	for _, r := range o.refs {
		if err := fleet.Lacks(r); err != nil {
			return fmt.Errorf("nothing was approved, since %w", err)
		}
	}
	for _, s := range sourcesOf(fleet) {
		if h := holdOf(s); o.all && len(h) > 0 && !h.isApproved() {
			o.refs = append(o.refs, s.Ref)
		}
	}
	if len(o.refs) == 0 {
		return o.report([]result{}, append(fleet.Warnings, "no deletion waits for approval"))
	}

	// What is to be lost is shown before anything is written, and beside JSON too.
	show := o.env.Say
	if o.format.IsSet() {
		show = o.env.Note
	}
	for _, r := range o.refs {
		if h := holdOf(sourceIn(fleet, r)); len(h) > 0 {
			show("%s is to delete:\n  %s", r, strings.Join(h.losses(), "\n  "))
		}
	}
	if o.all && !yes && !o.dryRun {
		if err := o.env.Confirm(ctx, "Delete all of this? It can't be undone."); err != nil {
			return err
		}
	}

	defer o.env.Progress("Approving").Done()
	return o.report(each(o.refs, func(r ref.Ref, res *result) error {
		return o.approveOne(ctx, host, sourceIn(fleet, r), res)
	}), fleet.Warnings)
}

func (o *options) approveOne(ctx context.Context, host *cli.Host, s source, res *result) error {
	r, h := s.Ref, holdOf(s)
	switch {
	case len(h) == 0:
		return fmt.Errorf("%s has no deletion that is held, so nothing was approved; its reason is %s, see %s explain %s", r, s.reason, o.env.Program, r)
	case h.isApproved():
		res.say("%s was approved already", r)
	case o.dryRun:
		res.say("%s would be approved (dry run)", r)
	default:
		if err := o.annotate(ctx, host, s); err != nil {
			return err
		}
		res.Changed = true
		res.say("%s approved (%s)", r, s.hold)
	}
	res.Standings = h
	for _, caveat := range h.caveats() {
		res.say("  %s", caveat)
	}
	return nil
}

// annotate approves the hold that shown has, and only while the source still has it.
func (o *options) annotate(ctx context.Context, host *cli.Host, shown source) error {
	r, hold := shown.Ref, shown.hold
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := getSource(ctx, host, r)
		switch {
		case err != nil && !apierrors.IsNotFound(err):
			return fmt.Errorf("%s: %w", r, host.Explain(err))
		case err != nil || live.object.GetUID() != shown.object.GetUID() || live.hold != hold:
			return fmt.Errorf("%s: what it holds has changed since it was shown, so nothing was approved; see %s explain %s", r, o.env.Program, r)
		}
		return patch(ctx, host, r, fields{"metadata": fields{
			"resourceVersion": live.object.GetResourceVersion(), "annotations": fields{v1alpha1.AnnotationApproveDeletion: hold},
		}})
	})
}

// hold is a source's standings whose removals are held.
type hold []standing.Standing

func holdOf(s source) hold {
	return slices.DeleteFunc(slices.Clone(s.standings), func(in standing.Standing) bool { return in.Removal == nil || in.Removal.Hold == "" })
}

func (h hold) isApproved() bool {
	return h[0].Removal.Approved
}

func (h hold) losses() []string {
	return h.byMembers(func(r *standing.Removal) string { return r.Loss() + ", since " + r.Why() })
}

// caveats say where an approval is not the end of it.
func (h hold) caveats() []string {
	return slices.Concat(h.byMembers(func(r *standing.Removal) string {
		if r.Obstacle == "" {
			return ""
		}
		return "nothing is deleted while " + r.Obstacle + "; the approval stands"
	}), h.byMembers(func(r *standing.Removal) string {
		if r.OfWorkload || r.State != v1alpha1.RemovalHeld || r.Policy != v1alpha1.DeletionPolicyDelete {
			return ""
		}
		return "if the namespace holds a PersistentVolumeClaim, it is held again for a second approval"
	}))
}

// byMembers returns a line for each thing that is said of a removal, naming every member that it is said of.
func (h hold) byMembers(say func(*standing.Removal) string) (lines []string) {
	members := map[string][]string{}
	for _, in := range h {
		if words := say(in.Removal); words != "" {
			members[words] = append(members[words], in.Member)
		}
	}
	for words, names := range members {
		lines = append(lines, fmt.Sprintf("in %s: %s", strings.Join(names, ", "), words))
	}
	slices.Sort(lines)
	return lines
}
