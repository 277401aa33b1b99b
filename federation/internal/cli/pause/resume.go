package pause

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/batch"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/report"
	"github.com/atoll-federation/atoll/federation/internal/snapshot"
	"github.com/atoll-federation/atoll/util/text"
)

// ResumeCommand returns atollctl resume.
func ResumeCommand(env *cli.Env) *cobra.Command {
	var targets batch.Targets
	var format cli.Format
	cmd := &cobra.Command{
		Use:   "resume KIND/NAME... | --all",
		Short: "End a pause",
		Long: `End the pause of sources (fedns/NAME, fedwl/NAMESPACE/NAME, fedaddon/NAME) or members (member/NAME), and show
what was waiting for that. The deletion delay of a pending removal or prune starts again, and so does the toleration
of a failover. To see all this beforehand, run explain.

--all undoes pause --all. Objects that were paused in another way stay paused, and are listed.`,
		Example: `  atollctl resume fedns/team-a
  atollctl resume --all`,
		RunE: cli.Run(func(ctx context.Context, _ []string) error { return resume(ctx, env, targets, format) }),
	}
	targets.AddTo(cmd, env, pausableKinds)
	targets.AddAllFlag(cmd, "Resume the members that pause --all has paused.")
	format.AddFlag(cmd)
	return cmd
}

func resume(ctx context.Context, env *cli.Env, targets batch.Targets, format cli.Format) error {
	// The snapshot is taken first, because the statuses stop showing what waited soon after the pause has ended.
	host, s, err := snapshot.Load(ctx, env, snapshot.ScopeOf(targets.Refs...))
	if err != nil {
		return err
	}
	before := s.Fleet()
	refs := targets.Refs
	warnings := before.Warnings
	if targets.All {
		var others []string
		refs, others = splitPaused(before)
		if len(refs) == 0 {
			warnings = append(warnings, "no member is paused by pause --all")
		}
		if len(others) > 0 {
			const format = "still paused, since pause --all did not pause them: %s; resume them by name"
			warnings = append(warnings, fmt.Sprintf(format, text.List(others)))
		}
	}

	client := batch.Client{Env: env, Host: host}
	progress := env.Progress("Resuming")
	results := batch.ForEach(refs, func(r ref.Ref, result *batch.Result) error {
		if err := s.CheckExists(r); err != nil {
			return err
		}
		if !isPaused(before, r) {
			result.AddLine("%s was not paused", r)
			return nil
		}
		err := client.Patch(ctx, r, running.patch())
		result.Changed = err == nil
		return err
	})
	progress.Done()

	for i, r := range refs {
		if results[i].Changed {
			clearPause(s, r)
		}
	}
	after := s.Fleet()
	for i, r := range refs {
		if results[i].Changed {
			describeResumed(&results[i], after, r)
		}
	}
	return batch.Print(env, format, results, warnings...)
}

// splitPaused returns the members that resume --all resumes, and the names of everything else that is paused.
func splitPaused(fleet report.Fleet) (byAll []ref.Ref, others []string) {
	for _, m := range fleet.Members {
		if r := ref.Member.Named(m.Name); clusterState(m.Cluster) == pausedByAll {
			byAll = append(byAll, r)
		} else if m.Paused {
			others = append(others, r.String())
		}
	}
	for _, s := range fleet.Sources() {
		if s.Paused {
			others = append(others, report.ShortName(s.Ref))
		}
	}
	return byAll, others
}

func isPaused(fleet report.Fleet, r ref.Ref) bool {
	if r.Kind == ref.Member {
		return fleet.Member(r.Name).Paused
	}
	return fleet.Source(r.SourceRef()).Paused
}

// clearPause resumes an object in the snapshot. Its generation stays, so that its status still counts as current.
func clearPause(s *snapshot.Snapshot, r ref.Ref) {
	switch r.Kind {
	case ref.Member:
		cluster := s.Clusters[r.Key()].DeepCopy()
		cluster.Spec.Paused = false
		s.Put(cluster)
	case ref.Workload:
		workload := s.Workloads[r.Key()].DeepCopy()
		workload.Spec.Paused = false
		s.Put(workload)
	case ref.Addon:
		addon := s.Addons[r.Key()].DeepCopy()
		addon.Spec.Paused = false
		s.Put(addon)
	default:
		namespace := s.Namespaces[r.Key()].DeepCopy()
		namespace.Spec.Paused = false
		s.Put(namespace)
	}
}

// describeResumed adds to a result what waited for the object's pause to end. Each eviction, removal and prune gets a
// line, and the other changes are summarized.
func describeResumed(result *batch.Result, fleet report.Fleet, resumed ref.Ref) {
	result.AddLine("%s resumed", resumed)
	var continuing, stillPaused, unknown []string
	for _, s := range fleet.Sources() {
		isResumedSource := resumed == ref.FromSource(s.Ref)
		source := s.Ref.Key()
		if s.Ref.IsAddon() {
			source = report.ShortName(s.Ref) // it can have the name of a namespace
		}
		hasPrunes := resumed.Kind == ref.Member && len(s.In(resumed.Name).Prunes) > 0
		for _, w := range s.WaitsIn("") {
			isAffected := isResumedSource || hasPrunes && (w.Members == nil || slices.Contains(w.Members, resumed.Name))
			if isAffected && w.Kind == report.WaitingPrune {
				result.AddLine("  %s: %s", source, w.Message)
			}
		}
		for _, e := range s.Entries {
			// A resumed source lists its members, and a resumed member lists its sources.
			name := e.Member
			if resumed == ref.Member.Named(e.Member) {
				name = source
			} else if !isResumedSource {
				continue
			}
			switch member := fleet.Member(e.Member); {
			case e.Eviction.InProgress():
				result.AddLine("  %s in %s: its eviction (%s) is %s", source, e.Member, e.Eviction.Reason, e.Eviction.State)
			case e.Removal != nil:
				result.AddLine("  %s in %s: %s", source, e.Member, e.Message)
			case e.State == report.Unknown:
				unknown = append(unknown, name)
				continue
			case !e.HasProblem(report.Paused):
				continue
			case fleet.Controller.Paused || s.Paused || member != nil && member.Paused:
				stillPaused = append(stillPaused, name)
			default:
				continuing = append(continuing, name)
			}
			result.AddEntry(e)
		}
	}

	summarize := func(label string, names []string) {
		if len(names) > 0 {
			result.AddLine("  %s: %s", label, text.List(names))
		}
	}
	summarize("changes that waited go ahead now", continuing)
	summarize("another pause still holds changes back", stillPaused)
	summarize("status doesn't say whether changes waited", unknown)
}
