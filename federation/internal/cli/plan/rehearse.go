package plan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/inspect"
	"github.com/atoll-federation/atoll/federation/internal/cli/standing"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/model"
	"github.com/atoll-federation/atoll/util/text"
)

// rehearseAll adds to p what the jobs would do in their members.
func (o *options) rehearseAll(ctx context.Context, host *cli.Host, p *changeSet, s *inspect.State, jobs map[string][]job) {
	members, total := slices.Sorted(maps.Keys(jobs)), 0
	for _, list := range jobs {
		total += len(list)
	}
	progress := o.env.Progress("Asking the members")
	defer progress.Done()
	var done atomic.Int64
	advance := func() { progress.Set("Asking the members: %d of %d sources", done.Add(1), total) }

	parts := make([]*changeSet, len(members))
	cli.Each(members, cli.MembersAtOnce, func(i int, member string) {
		parts[i] = o.rehearse(ctx, host, s, member, jobs[member], advance)
	})
	for _, part := range parts {
		p.absorb(part)
	}
	if pull := slices.DeleteFunc(members, func(member string) bool { return o.dialer.CanDial(s.Clusters[member]) }); len(pull) > 0 {
		p.warn("the changes in Pull members are estimated from the host alone: %s; --member-context %s=CONTEXT asks the member itself", text.List(pull), pull[0])
	}
}

// rehearse plans one member. Once that gives no real answer it is asked no more, and the rest is estimated.
func (o *options) rehearse(ctx context.Context, host *cli.Host, s *inspect.State, member string, jobs []job, advance func()) *changeSet {
	p, c := &changeSet{}, s.Clusters[member]
	// An agent that follows another host reports nothing here.
	agent := standing.AgentOf(c)
	var reported hearsay
	if agent != nil && !agent.FollowsAnother() {
		var err error
		if reported, err = readHearsay(ctx, host, c); err != nil && !o.dialer.CanDial(c) {
			p.warn("member %s: what its agent has reported is left out, since its Works can't be listed: %v", member, err)
		}
	}

	ctx, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	var rehearsal *delivery.Rehearsal
	if api, err := o.dialer.DialKnown(ctx, host, s, member); err != nil {
		lose(err)
	} else {
		options := delivery.Options{Federation: s.Controller.FederationName, Kinds: s.Config.NamespaceKinds.WithCopies()}
		if slices.ContainsFunc(jobs, job.isWorkload) { // a member that takes none needn't grant their kinds
			options.WorkloadKinds = s.Config.WorkloadKinds.WithCopies()
		}
		rehearsal = delivery.NewRehearsal(ctx, api, options)
		for _, why := range rehearsal.Unseen {
			p.warn("member %s: deletions may be missing, since %s", member, why)
		}
	}

	trials := tryAll(jobs, func(j job) *trial {
		defer advance()
		if ctx.Err() != nil {
			return nil
		}
		steps, problems := rehearsal.Try(ctx, j.after, j.ran...)
		if silent := slices.IndexFunc(problems, func(p model.Problem) bool { return p.Reason == v1alpha1.ReasonProgressing }); silent >= 0 {
			lose(errors.New(problems[silent].Object + ": " + problems[silent].Message))
			return nil
		}
		return &trial{steps, problems}
	})
	for i, j := range jobs {
		if t := trials[i]; t != nil {
			p.absorb(o.describe(member, j, t.steps, t.problems))
		} else {
			p.absorb(o.estimate(c, j, reported[j.after.SourceUID]))
		}
	}
	if ctx.Err() != nil && o.dialer.CanDial(c) {
		p.warn("member %s: %v; its changes are estimated from the host alone", member, context.Cause(ctx))
	}
	if c.Status.Standby {
		return p
	}
	// A refusal holds deletions back, and the controller's credential may meet none where the user's does.
	_, asUser := o.dialer.Contexts[member]
	if ctx.Err() != nil || len(rehearsal.Unseen) > 0 || asUser && slices.ContainsFunc(p.Problems, func(p problem) bool { return p.Reason == v1alpha1.ReasonApplyFailed }) {
		p.Unchecked = []string{member}
	}
	return p
}

// tryAll returns a trial for each job, or nil where try gives none. Workloads come after namespaces, since they
// rest on those: one waits if its namespace has a problem, and no member can try one whose namespace it lacks.
func tryAll(jobs []job, try func(job) *trial) []*trial {
	trials, baselines := make([]*trial, len(jobs)), map[string]*trial{}
	cli.Each(jobs, requestsAtOnce, func(i int, j job) {
		if !j.isWorkload() {
			trials[i] = try(j)
		}
	})
	for i, j := range jobs {
		if trials[i] != nil && j.after.Removal == "" {
			baselines[j.after.Namespace] = trials[i]
		}
	}
	cli.Each(jobs, requestsAtOnce, func(i int, j job) {
		if !j.isWorkload() {
			return
		}
		baseline := baselines[j.after.Namespace]
		if baseline == nil || j.after.Removal != "" {
			trials[i] = try(j)
			return
		}
		// The trial is newer than the namespace's status.
		if jobs[i].waitsFor = slices.DeleteFunc(j.waitsFor, func(wait string) bool { return wait == waitNamespace }); len(baseline.problems) > 0 {
			jobs[i].waitsFor = append(jobs[i].waitsFor, waitNamespace)
		}
		if slices.ContainsFunc(baseline.steps, func(s delivery.Step) bool {
			return s.Object.GroupKind == manifest.Namespace && s.Action == actionCreate
		}) {
			trials[i] = &trial{steps: delivery.Estimate(nil, j.after)}
		} else {
			trials[i] = try(j)
		}
	})
	deleteWithLastHolder(jobs, trials)
	return trials
}

func (o *options) estimate(c *v1alpha1.Cluster, j job, reported []v1alpha1.WorkProblem) *changeSet {
	member, steps := c.Name, slices.DeleteFunc(delivery.Estimate(j.before, j.after), j.isKeptByOthers)
	if c.Status.Standby {
		// The other host's source has applied all that is there, and only that one may delete it.
		steps = slices.DeleteFunc(steps, takesAway)
	}
	p := o.describe(member, j, steps, nil)
	if len(steps) == 0 && j.after.Removal != "" && (j.before == nil || j.before.Removal != "") {
		p.Changes = append(p.Changes, j.change(member, actionDelete, "")) // of objects that only the member can name
	}
	o.correct(p, member, j, reported)
	for i := range p.Changes {
		p.Changes[i].Estimated = true
	}
	return p
}

func takesAway(s delivery.Step) bool {
	return s.Action == actionDelete || s.Action == actionRelease
}

func (o *options) describe(member string, j job, steps []delivery.Step, problems []model.Problem) *changeSet {
	p := &changeSet{}
	for _, step := range steps {
		c := j.change(member, step.Action, step.Object.String())
		if c.Action == actionDelete && slices.ContainsFunc(steps, func(s delivery.Step) bool { return s.Object == step.Object && s.Action == actionCreate }) {
			c.Note = "to be created anew, since its roleRef can't be changed"
		}
		if j.letsGo(step) {
			c.Note = "only this source's hold on it ends: others hold the copy too"
		}
		if o.diffs {
			c.Diff = diff(step)
		}
		p.Changes = append(p.Changes, c)
	}
	for _, found := range problems {
		if found.Reason != v1alpha1.ReasonDeletionHeld {
			p.Problems = append(p.Problems, problem{Source: string(j.after.Source), Member: member, Object: found.Object, Reason: found.Reason, Message: found.Message})
			continue
		}
		c := j.change(member, actionDelete, found.Object)
		if c.Note = found.Message; !slices.Contains(c.WaitsFor, waitApproval) {
			c.WaitsFor = append(slices.Clone(c.WaitsFor), waitApproval)
		}
		p.Changes = append(p.Changes, c)
	}
	return p
}

func (j job) isWorkload() bool {
	return j.after.Source.IsWorkload()
}

func (j job) change(member, action, object string) change {
	return change{Action: action, Member: member, Source: string(j.after.Source), Namespace: j.after.Namespace, Object: object, WaitsFor: j.waitsFor}
}
