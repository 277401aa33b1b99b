// Package approve implements atollctl approve, which releases the removals that the deletion brake holds.
//
// It guarantees that it shows what will be deleted before it writes anything, and that it approves only the hold that
// it has shown.
package approve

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
	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
)

const help = `Approve the held deletions of a source whose reason is DeletionHeld. Name it as NAME, fedns/NAME or
fedwl/NAMESPACE/NAME. The deletion then happens at once, and can't be undone. To only see what would be deleted, give
--dry-run. If one of the names is unknown, nothing is approved.

The approval is the annotation atoll.dev/approve-deletion, and covers only the hold that was shown: if more is held
in the meantime, nothing is approved. Approving a bulk deletion doesn't approve namespaces that contain
PersistentVolumeClaims. Those are held again, and need an approval of their own.

--all lists every hold, and asks for confirmation before it approves them.`

var sourceKinds = ref.Kinds{ref.Source, ref.Workload}

type options struct {
	env     *cli.Env
	targets batch.Targets
	yes     bool
	dryRun  bool
	format  cli.Format
}

// Command returns atollctl approve.
func Command(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "approve SOURCE... | --all",
		Short: "Approve a deletion that the deletion brake holds",
		Long:  help,
		Example: `  atollctl approve team-a --dry-run
  atollctl approve team-a fedwl/team-b/web
  atollctl approve --all`,
		RunE: cli.Run(o.run),
	}
	o.targets.AddTo(cmd, env, sourceKinds)
	o.targets.AddAllFlag(cmd, "Approve every source that is held, after asking.")
	o.format.AddFlag(cmd)
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "With --all, don't ask.")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Show what would be deleted, and approve nothing.")
	return cmd
}

func (o *options) run(ctx context.Context, _ []string) error {
	refs := o.targets.Refs
	host, s, err := snapshot.Load(ctx, o.env, snapshot.ScopeOf(refs...))
	if err != nil {
		return err
	}
	for _, r := range refs {
		if err := s.CheckExists(r); err != nil {
			return fmt.Errorf("nothing was approved, since %w", err)
		}
	}
	fleet := s.Fleet()
	if o.targets.All {
		for _, source := range fleet.Sources() {
			if h := holdOf(&source); len(h) > 0 && !h.isApproved() {
				refs = append(refs, ref.FromSource(source.Ref))
			}
		}
	}
	if len(refs) == 0 {
		return batch.Print(o.env, o.format, nil, append(fleet.Warnings, "no deletion waits for approval")...)
	}

	// With -o, the deletions are still shown, but on standard error.
	show := o.env.Say
	if o.format.IsSet() {
		show = o.env.Note
	}
	for _, r := range refs {
		if h := holdOf(fleet.Source(r.SourceRef())); len(h) > 0 {
			show("Approving %s deletes:\n  %s", r, strings.Join(h.deletions(), "\n  "))
		}
	}
	if o.targets.All && !o.yes && !o.dryRun {
		if err := o.env.Confirm(ctx, "Delete all of this? It can't be undone."); err != nil {
			return err
		}
	}

	defer o.env.Progress("Approving").Done()
	client := batch.Client{Env: o.env, Host: host}
	results := batch.ForEach(refs, func(r ref.Ref, result *batch.Result) error {
		return o.approve(ctx, client, fleet.Source(r.SourceRef()), result)
	})
	return batch.Print(o.env, o.format, results, fleet.Warnings...)
}

func (o *options) approve(ctx context.Context, client batch.Client, s *report.SourceView, result *batch.Result) error {
	r := ref.FromSource(s.Ref)
	h := holdOf(s)
	switch {
	case len(h) == 0:
		return fmt.Errorf("%s has no deletion that is held, so nothing was approved; its reason is %s, see %s explain %s",
			r, s.Reason, o.env.Program, r)
	case h.isApproved():
		result.AddLine("%s was approved already", r)
	case o.dryRun:
		result.AddLine("%s would be approved (dry run)", r)
	default:
		if err := o.writeApproval(ctx, client, s); err != nil {
			return err
		}
		result.Changed = true
		result.AddLine("%s approved (%s)", r, s.Ledger.Hold)
	}
	for _, e := range h {
		result.AddEntry(e)
	}
	for _, caveat := range h.caveats() {
		result.AddLine("  %s", caveat)
	}
	return nil
}

// writeApproval approves the hold that was shown, but only if the source still has that hold.
func (o *options) writeApproval(ctx context.Context, client batch.Client, shown *report.SourceView) error {
	r := ref.FromSource(shown.Ref)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := client.GetSource(ctx, r)
		if err != nil && !apierrors.IsNotFound(err) {
			return client.ReadError(ctx, r, err)
		}
		if err != nil || live.UID != shown.Object.GetUID() || live.Ledger.Hold != shown.Ledger.Hold {
			return fmt.Errorf("%s: its hold has changed since it was shown, so nothing was approved; see %s explain %s",
				r, o.env.Program, r)
		}
		return client.Patch(ctx, r, batch.Fields{"metadata": batch.Fields{
			"resourceVersion": live.ResourceVersion,
			"annotations":     batch.Fields{v1alpha1.AnnotationApproveDeletion: shown.Ledger.Hold},
		}})
	})
}

// hold is a source's entries whose removals are held.
type hold []report.Entry

func holdOf(s *report.SourceView) hold {
	return slices.DeleteFunc(slices.Clone(s.Entries), func(e report.Entry) bool {
		return e.Removal == nil || e.Removal.Hold == ""
	})
}

// isApproved must not be called on an empty hold.
func (h hold) isApproved() bool {
	return h[0].Removal.Approved
}

// deletions says what will be deleted where, and why.
func (h hold) deletions() []string {
	return h.describe(func(r *report.RemovalView) string { return r.Deletes() + ", since " + r.Why() })
}

// caveats says where the approval is not enough for the deletion to happen.
func (h hold) caveats() []string {
	obstacles := h.describe(func(r *report.RemovalView) string {
		if r.Obstacle == "" {
			return ""
		}
		return "nothing is deleted while " + r.Obstacle + "; the approval remains valid"
	})
	secondHolds := h.describe(func(r *report.RemovalView) string {
		if !r.MayBeHeldAgain() {
			return ""
		}
		return "if the namespace contains a PersistentVolumeClaim, it is held again for a second approval"
	})
	return slices.Concat(obstacles, secondHolds)
}

// describe returns a line for each distinct description of a removal, with the members that it applies to. It skips
// empty descriptions.
func (h hold) describe(descriptionOf func(*report.RemovalView) string) []string {
	members := map[string][]string{}
	for _, e := range h {
		if description := descriptionOf(e.Removal); description != "" {
			members[description] = append(members[description], e.Member)
		}
	}
	var lines []string
	for description, names := range members {
		lines = append(lines, fmt.Sprintf("in %s: %s", strings.Join(names, ", "), description))
	}
	slices.Sort(lines)
	return lines
}
