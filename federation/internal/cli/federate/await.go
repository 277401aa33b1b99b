package federate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/observe"
	"github.com/atoll-federation/atoll/federation/internal/cli/ref"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/util/text"
)

type outcome int

const (
	waiting outcome = iota
	succeeded
	failed
)

// await tells of each source as soon as waiting can do no more for it.
func await(ctx context.Context, env *cli.Env, host *cli.Host, names []string, timeout time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	progress := env.Progress("Waiting for the members")
	defer progress.Done()

	var result error
	fail := func(name, words string) {
		r := ref.Source.Named(name)
		env.Fail(fmt.Errorf("%s: %s\nIt stays as it is written, and Atoll keeps trying. See %s explain %s", r, words, env.Program, r))
		result = &cli.Exit{Status: cli.StatusFailure}
	}
	warned, last := map[string]bool{}, map[string]string{}
	err := observe.Follow(limited, env, host, func(s standing.Snapshot) bool {
		fleet := standing.Assess(s)
		for _, warning := range fleet.Warnings {
			if !warned[warning] {
				warned[warning] = true
				env.Warn("%s", warning)
			}
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			o, words := judge(fleet, name, env.Program)
			switch last[name] = cli.Line(words); o {
			case succeeded:
				env.Say("%s %s", ref.Source.Named(name), last[name])
			case failed:
				fail(name, last[name])
			case waiting:
				progress.Set("Waiting for %s: %s", ref.Source.Named(name), words)
			}
			return o != waiting
		})
		return len(names) == 0
	})
	if err != nil && !errors.Is(limited.Err(), context.DeadlineExceeded) {
		return err
	}
	for _, name := range names {
		fail(name, fmt.Sprintf("not in sync after %s: %s", timeout, cmp.Or(last[name], "the host did not answer")))
	}
	return result
}

// judge says whether to go on waiting for a source, and how it stands.
func judge(fleet standing.Fleet, name, program string) (outcome, string) {
	s := fleet.Source(name)
	switch {
	case s == nil || s.Deleting:
		return failed, "someone has deleted it meanwhile"
	case s.Reason == standing.Synced:
		words := fmt.Sprintf("is in sync in %d of %d members", s.Synced, s.Placed)
		if slices.ContainsFunc(s.Standings, func(in standing.Standing) bool { return in.State == standing.LastSeenSynced }) {
			words += ", counting those that were when they went down"
		}
		return succeeded, words
	case s.IsStandingBy():
		return succeeded, fmt.Sprintf("is in sync in %d of %d members; this host is the standby of the rest, which get it from the host that they follow, if that has it too", s.Synced, s.Placed)
	case len(fleet.Members) == 0 && !s.Reason.IsFault():
		return succeeded, fmt.Sprintf("has no member to go to yet; add one with %s join", program)
	case slices.ContainsFunc(s.Standings, standing.Standing.IsAdoptable):
		return failed, fmt.Sprintf("%s: %s, or repeat this command with --adopt", s.Reason, s.Message)
	case s.Reason == standing.Unknown, s.Reason == standing.Progressing, s.Reason == standing.Terminating, s.Reason == standing.NotElectedLeader:
		return waiting, s.Message
	case s.Reason == standing.ClusterNotReady && slices.ContainsFunc(s.Standings, func(in standing.Standing) bool { return isComing(in, fleet.Member(in.Member)) }):
		return waiting, s.Message + agentHint(fleet, s)
	}
	return failed, fmt.Sprintf("%s: %s%s", s.Reason, s.Message, agentHint(fleet, s))
}

// agentHint asks after the agents of the source's members that are silent.
func agentHint(fleet standing.Fleet, s *standing.Source) string {
	var silent []string
	for _, in := range s.Standings {
		m := fleet.Member(in.Member)
		if in.State == standing.ClusterNotReady && m.Agent != nil && (m.Agent.Reason == v1alpha1.ReasonNeverConnected || m.Agent.Reason == v1alpha1.ReasonDisconnected) {
			silent = append(silent, m.Name)
		}
	}
	if silent == nil {
		return ""
	}
	return fmt.Sprintf(" (is the agent running in %s?)", text.List(silent))
}

// isComing reports whether a member that lacks the source is about to get it: it is Ready, or it is new.
func isComing(in standing.Standing, m *standing.Member) bool {
	return in.State.IsProblem() && in.State != standing.Unknown && (m.Ready || m.Expected)
}
