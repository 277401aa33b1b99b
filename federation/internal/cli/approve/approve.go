// Package approve implements atollctl approve, which releases the deletions that are held, and ends waits.
//
// It guarantees that:
//   - it shows what will be deleted before it writes anything, and approves only what it has shown;
//   - only a source that is named gets an approval for PersistentVolumeClaims, for the kinds that hold other objects or
//     data, for unexplained objects or to end a wait, and then for only one of these;
//   - an approval for members covers no deletion in another member.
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

const help = `Approve deletions that are held. They can't be undone. To only see what would be deleted, give --dry-run.
If one of the names is unknown, nothing is approved.

For a source (NAME, fedns/NAME, fedwl/NAMESPACE/NAME or fedaddon/NAME), it approves the first of these that it has:
  1. deletions that the deletion brake holds, because there were too many at once;
  2. the deletion of objects that no recorded change explains;
  3. the deletion of a CustomResourceDefinition, a Namespace or a PersistentVolume, with all that it holds;
  4. the deletion of PersistentVolumeClaims;
  5. a prune that waits for a rollout, or for another source;
  6. a move that waits for its replacement;
  7. a move that waits for running Jobs.
All but the first can lose data or take an application down, so it asks for confirmation.

For a profile (nsprofile/NAME) or a member (member/NAME), it approves what the deletion brake holds because of a change
of that profile, or of that member's labels. --all approves all that the deletion brake holds. These ask for
confirmation once, and never cover 2 to 7. If several members have lost the same objects of a source, they share one
hold, so name all of them.

The approval is the annotation atoll.dev/approve-deletion on each source, and covers only what was shown. If a source's
hold changes in the meantime, that source is not approved.`

// maxListed is how many sources get a line of their own in the results.
const maxListed = 10

var kinds = ref.Kinds{ref.Source, ref.Workload, ref.Profile, ref.Member, ref.Addon}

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
		Use:   "approve SOURCE... | nsprofile/NAME... | member/NAME... | --all",
		Short: "Approve a deletion that is held, or end a wait",
		Long:  help,
		Example: `  atollctl approve team-a --dry-run
  atollctl approve team-a fedwl/team-b/web

  # After a change of a profile, or of a member's labels
  atollctl approve nsprofile/baseline
  atollctl approve member/eu-1`,
		RunE: cli.Run(o.run),
	}
	o.targets.AddTo(cmd, env, kinds)
	o.targets.AddAllFlag(cmd, "Approve all that the deletion brake holds, after asking.")
	o.format.AddFlag(cmd)
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Don't ask for confirmation.")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Show what would be deleted, and approve nothing.")
	return cmd
}

func (o *options) run(ctx context.Context, _ []string) error {
	// 1. Find out what the command line approves.
	host, s, err := snapshot.Load(ctx, o.env, o.scope())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(o.targets.Refs, func(r ref.Ref) bool { return r.Kind == ref.Profile }) {
		if err := s.LoadProfiles(ctx, host); err != nil {
			return err
		}
	}
	for _, r := range o.targets.Refs {
		if err := s.CheckExists(r); err != nil {
			return fmt.Errorf("nothing was approved, since %w", err)
		}
	}
	fleet := s.Fleet()
	selected := selectWaits(fleet, o.targets)
	warnings := slices.Concat(fleet.Warnings, selected.warnings(o.env.Program), o.leftOut(s))

	// 2. Show it. With -o, it is still shown, but on standard error.
	show := o.env.Say
	if o.format.IsSet() {
		show = o.env.Note
	}
	for _, paragraph := range selected.summary() {
		show("%s", paragraph)
	}
	if selected.needsConfirmation() && !o.yes && !o.dryRun {
		if err := o.env.Confirm(ctx, "Delete all of this? It can't be undone."); err != nil {
			return err
		}
	}

	// 3. Annotate the sources.
	progress := o.env.Progress("Approving")
	client := batch.Client{Env: o.env, Host: host}
	results := batch.ForEach(selected.refs, func(r ref.Ref, result *batch.Result) error {
		return o.approve(ctx, client, selected.approvals[r], result)
	})
	progress.Done()
	for _, r := range selected.unused {
		result := batch.NewResult(r)
		result.Error = selected.whyUnused(r, o.env.Program)
		results = append(results, result)
	}
	if len(selected.refs) > maxListed && !o.format.IsSet() {
		o.countResults(results)
	}
	return batch.Print(o.env, o.format, results, warnings...)
}

// scope leaves out the workloads where it can, since no workload is held because of a namespace or a profile.
func (o *options) scope() snapshot.Scope {
	needsWorkloads := func(r ref.Ref) bool { return r.Kind == ref.Workload || r.Kind == ref.Member }
	if o.targets.All || slices.ContainsFunc(o.targets.Refs, needsWorkloads) {
		return snapshot.ScopeOf(o.targets.Refs...)
	}
	return snapshot.Scope{}
}

// leftOut returns a warning for each kind of source that the command line could cover, and that the user may not list.
func (o *options) leftOut(s *snapshot.Snapshot) (warnings []string) {
	if s.WorkloadsError != nil {
		warnings = append(warnings, fmt.Sprintf("the workloads are left out: %v", s.WorkloadsError))
	}
	coversAddons := o.targets.All || slices.ContainsFunc(o.targets.Refs, func(r ref.Ref) bool { return r.Kind == ref.Member })
	if coversAddons && s.AddonsError != nil {
		warnings = append(warnings, fmt.Sprintf("the add-ons are left out: %v", s.AddonsError))
	}
	return warnings
}

func (o *options) approve(ctx context.Context, client batch.Client, a approval, result *batch.Result) error {
	r := ref.FromSource(a.source.Ref)
	switch {
	case len(a.waits) == 0:
		return fmt.Errorf("%s has no deletion that is held, and no wait that an approval ends, so nothing was approved; "+
			"its reason is %s, see %s explain %s", r, a.source.Reason, o.env.Program, r)
	case a.isGiven():
		result.AddLine("%s was approved already", r)
	case o.dryRun:
		result.AddLine("%s would be approved (dry run)", r)
	default:
		entries := a.source.Approvals(a.waits)
		if err := o.annotate(ctx, client, a.source, entries); err != nil {
			return err
		}
		result.Changed = true
		result.AddLine("%s approved (%s)", r, strings.Join(entries, ", "))
	}
	result.Waits = a.waits
	for _, e := range a.source.Entries {
		if slices.ContainsFunc(a.waits, func(w report.Wait) bool { return slices.Contains(w.LimitedTo(), e.Member) }) {
			result.AddEntry(e)
		}
	}
	return nil
}

// annotate writes approvals, but only while the source has the holds that they name. It keeps the earlier approvals that
// have yet to take effect. It reads the source only if that has changed since it was shown.
func (o *options) annotate(ctx context.Context, client batch.Client, shown *report.SourceView, approvals []string) error {
	r := ref.FromSource(shown.Ref)
	live := shown.Source
	isOver := func(approval string) bool { return !report.IsCurrentApproval(live, approval) }
	errChanged := fmt.Errorf("%s: its hold has changed since it was shown, so nothing was approved; see %s explain %s",
		r, o.env.Program, r)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if live.UID != shown.Source.UID || slices.ContainsFunc(approvals, isOver) {
			return errChanged
		}
		earlier := strings.Fields(strings.ReplaceAll(live.Annotations[v1alpha1.AnnotationApproveDeletion], ",", " "))
		entries := append(slices.DeleteFunc(earlier, isOver), approvals...)
		slices.Sort(entries)
		patchErr := client.Patch(ctx, r, batch.Fields{"metadata": batch.Fields{
			"resourceVersion": live.ResourceVersion,
			"annotations":     batch.Fields{v1alpha1.AnnotationApproveDeletion: strings.Join(slices.Compact(entries), ",")},
		}})
		if !apierrors.IsConflict(patchErr) {
			return patchErr
		}
		var err error
		live, err = client.GetSource(ctx, r)
		if err != nil {
			return client.ReadError(ctx, r, err)
		}
		return patchErr
	})
}

// countResults prints one line in place of those of the results.
func (o *options) countResults(results []batch.Result) {
	succeeded := 0
	for i := range results {
		results[i].Lines = nil
		if results[i].Error == "" {
			succeeded++
		}
	}
	if o.dryRun {
		o.env.Say("%d sources would be approved (dry run)", succeeded)
	} else {
		o.env.Say("%d sources approved", succeeded)
	}
}
