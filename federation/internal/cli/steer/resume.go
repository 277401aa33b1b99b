package steer

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/observe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/util/text"
)

// ResumeCommand returns the command resume.
func ResumeCommand(env *cli.Env) *cobra.Command {
	o := &options{env: env}
	return o.complete(&cobra.Command{
		Use:   "resume KIND/NAME... | --all",
		Short: "End a pause",
		Long: `End the pause of sources (fedns/NAME, fedwl/NAMESPACE/NAME) or members (member/NAME), and say what was waiting
for that. A removal that is pending waits the whole deletion delay anew, and so does a failover its toleration; an
object that was dropped from a spec goes at once. To see these beforehand, run explain.

--all undoes pause --all. It leaves paused what was paused in any other way, and names it.`,
		Example: `  atollctl resume fedns/team-a
  atollctl resume --all`,
	}, pausable, "Resume the members that pause --all has paused.", o.resume)
}

func (o *options) resume(ctx context.Context) error {
	// This comes first, since afterwards the controller-manager soon takes what waited out of the status.
	host, snapshot, err := observe.About(o.refs...).Read(ctx, o.env)
	if err != nil {
		return err
	}
	before := standing.Assess(snapshot)
	warnings := before.Warnings
	if o.all {
		var left []string
		if o.refs, left = splitPaused(before); len(o.refs) == 0 {
			warnings = append(warnings, "no member is paused by pause --all")
		}
		if len(left) > 0 {
			warnings = append(warnings, fmt.Sprintf("still paused, since pause --all did not pause them: %s; resume them by name", text.List(left)))
		}
	}

	progress := o.env.Progress("Resuming")
	results := each(o.refs, func(r ref.Ref, res *result) error {
		if err := before.Lacks(r); err != nil {
			return err
		}
		if !isPaused(before, r) {
			res.say("%s was not paused", r)
			return nil
		}
		err := patch(ctx, host, r, running.patch())
		res.Changed = err == nil
		return err
	})
	progress.Done()

	var resumed []ref.Ref
	for i, r := range o.refs {
		if results[i].Changed {
			resumed = append(resumed, r)
		}
	}
	after := standing.Assess(withoutPauses(snapshot, resumed))
	for i, r := range o.refs {
		if results[i].Changed {
			results[i].sayWhatWaited(after, r)
		}
	}
	return o.report(results, warnings)
}

// splitPaused returns the members that resume --all resumes, and all else that is paused.
func splitPaused(f standing.Fleet) (withAll []ref.Ref, others []string) {
	for _, m := range f.Members {
		if r := ref.Member.Named(m.Name); stateOf(m.Object) == pausedWithAll {
			withAll = append(withAll, r)
		} else if m.Paused {
			others = append(others, r.String())
		}
	}
	for _, s := range sourcesOf(f) {
		if s.paused {
			others = append(others, s.String())
		}
	}
	return withAll, others
}

func isPaused(f standing.Fleet, r ref.Ref) bool {
	if r.Kind == ref.Member {
		return f.Member(r.Name).Paused
	}
	return sourceIn(f, r).paused
}

func withoutPauses(s standing.Snapshot, resumed []ref.Ref) standing.Snapshot {
	s.Clusters, s.Sources, s.Workloads = slices.Clone(s.Clusters), slices.Clone(s.Sources), slices.Clone(s.Workloads)
	for i, c := range s.Clusters {
		s.Clusters[i].Spec.Paused = c.Spec.Paused && !slices.Contains(resumed, ref.Member.Named(c.Name))
	}
	for i, source := range s.Sources {
		s.Sources[i].Spec.Paused = source.Spec.Paused && !slices.Contains(resumed, ref.Source.Named(source.Name))
	}
	for i, w := range s.Workloads {
		s.Workloads[i].Spec.Paused = w.Spec.Paused && !slices.Contains(resumed, ref.Workload.In(w.Namespace, w.Name))
	}
	return s
}

// sayWhatWaited gives each removal a line, and sums up the other changes.
func (res *result) sayWhatWaited(f standing.Fleet, r ref.Ref) {
	res.say("%s resumed", r)
	var going, staying, unknown []string
	for _, s := range sourcesOf(f) {
		for _, in := range s.standings {
			other, member := in.Member, f.Member(in.Member)
			if r == ref.Member.Named(in.Member) {
				other = s.Key()
			} else if r != s.Ref {
				continue
			}
			switch eviction := s.evictions[in.Member]; {
			case eviction.IsUnderWay():
				res.say("  %s in %s: its eviction (%s) is %s", s.Key(), in.Member, eviction.Reason, eviction.State)
			case in.Removal != nil:
				res.say("  %s in %s: %s", s.Key(), in.Member, in.Message)
			case in.State == standing.Unknown:
				unknown = append(unknown, other)
				continue
			case !slices.ContainsFunc(in.Problems, func(p standing.Problem) bool { return p.Reason == standing.Paused }):
				continue
			case f.Controller.Paused || s.paused || member != nil && member.Paused:
				staying = append(staying, other)
			default:
				going = append(going, other)
			}
			res.Standings = append(res.Standings, in)
		}
	}
	sumUp := func(words string, names []string) {
		if len(names) > 0 {
			res.say("  %s: %s", words, text.List(names))
		}
	}
	sumUp("changes that waited go ahead now", going)
	sumUp("another pause still holds changes back", staying)
	sumUp("status doesn't say whether changes waited", unknown)
}
