package join

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// dismissAgent takes this host off a Pull member's agent. Like dismissAccount, it fails only if that is all
// that there was to do.
func (u *unjoining) dismissAgent(ctx context.Context) error {
	a, err := agent{u.name}, u.silence
	if u.member != nil && err == nil {
		err = u.removeHost(ctx, a)
	}
	switch {
	case u.cluster == nil && !u.metAgent:
		// It may have been a Push member. dismissAccount tells of a silence.
		if err != nil && u.silence == nil {
			u.env.Warn("%v", err)
		}
		return nil
	case u.cluster == nil, ctx.Err() != nil:
		return err
	}
	u.say("host: the controller-manager removes the namespace %s, and with it the agent's access", v1alpha1.MemberNamespace(u.name))
	left := entry{In: "member", Kind: "Deployment", Namespace: agentNamespace, Name: a.name()}
	advice := fmt.Sprintf("An agent that join installed or printed stays in the member. To take this host off it: %s unjoin %s %s\n%s",
		u.env.Program, u.name, u.memberFlags, a.removalByHand())
	switch {
	case err != nil:
		u.leave(left, err.Error())
		u.env.Warn("%v\n%s", err, advice)
	case u.member == nil:
		u.leave(left, "no --member-context was given")
		u.say("%s", advice)
	case !u.metAgent:
		u.say("member: join has installed no agent for this host; if one runs, stop it or take this host's kubeconfig from it")
	}
	return nil
}

func (a agent) removalByHand() string {
	return "If the agent has no other host, this command in the member removes it:\n" +
		"  kubectl delete deployments,secrets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings -A -l " + a.marks().String()
}

// removeHost deletes this host's Secret last, so that no pod is left waiting for it.
func (u *unjoining) removeHost(ctx context.Context, a agent) error {
	all, err := u.member.seats(ctx)
	if err != nil {
		return err
	}
	own, others := all.split(a, u.account().hostID)
	u.metAgent = len(own) > 0
	switch {
	case len(others) == 0:
		err = u.removeAgent(ctx, a)
	case len(own) > 0:
		err = u.keepFor(ctx, a, others)
	}
	if err != nil {
		return err
	}
	secrets, err := u.member.find(ctx, own.secrets()...)
	for _, secret := range secrets {
		if err := u.removePart(ctx, secret); err != nil {
			return err
		}
	}
	return err
}

// keepFor leaves the agent to its other hosts.
func (u *unjoining) keepFor(ctx context.Context, a agent, others seats) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := u.member.deployment(ctx, a)
		if live == nil {
			return err
		}
		a.setHosts(&live.Spec.Template.Spec, others.positions())
		if _, err := u.member.kube.AppsV1().Deployments(agentNamespace).Update(ctx, live, metav1.UpdateOptions{FieldManager: cli.FieldManager}); err != nil {
			return fmt.Errorf("taking this host off the member's %s: %w", cli.Describe("Deployment", live), err)
		}
		u.spare(entry{In: "member", Kind: "Deployment", Namespace: agentNamespace, Name: a.name()}, "the agent has another host")
		return nil
	})
}

// removeAgent deletes the Lease after the roles, so that a pod which is still ending can't bring it back.
func (u *unjoining) removeAgent(ctx context.Context, a agent) error {
	parts, err := u.member.find(ctx, a.shared()...)
	if err != nil {
		return err
	}
	u.metAgent = u.metAgent || slices.ContainsFunc(parts, func(p part) bool { return p.kind == "Deployment" && a.owns(p) })
	foreign := false
	for _, p := range slices.Backward(parts) {
		switch {
		case !a.owns(p):
			foreign = true
			u.spare(p.entry(), "join didn't make it")
		case !u.metAgent:
			u.spare(p.entry(), "an agent that is run by hand may use it for another host")
		default:
			if err := u.deletePart(ctx, p); err != nil {
				return err
			}
		}
	}
	if !foreign && !u.metAgent && len(parts) > 0 {
		u.say("%s", a.removalByHand())
	}
	if foreign || !u.metAgent {
		return nil
	}
	lease, err := u.member.find(ctx, a.lease())
	if len(lease) == 0 {
		return err
	}
	return u.deletePart(ctx, lease[0])
}
