package join

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/member"
)

// This file decides what a repeated join keeps of the role that a member already has.

const flagAllKinds = "all-kinds"

// allKindsRule is what --all-kinds adds to a role. The role itself records the choice, so it holds for every host.
var allKindsRule = rule(rbacv1.APIGroupAll, []string{rbacv1.ResourceAll},
	slices.Concat(member.ManageVerbs, []string{"bind", "escalate"})...)

// grant is what one run of join wants in a member's role.
type grant struct {
	rules []rbacv1.PolicyRule
	// partial is true if Atoll may need more than these rules, so that none of the live ones may be removed.
	partial bool
	// allKinds is nil unless --all-kinds was given.
	allKinds *bool
}

// appliedTo returns the desired rules of a role that has the given ones now.
func (g grant) appliedTo(live []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	rules := g.rules
	if g.partial {
		rules = mergeRules(live, rules)
	}
	return withAllKinds(rules, ptr.Deref(g.allKinds, hasRule(live, allKindsRule)))
}

// withAllKinds returns a copy of the rules that has allKindsRule if granted is true, and lacks it otherwise.
func withAllKinds(rules []rbacv1.PolicyRule, granted bool) []rbacv1.PolicyRule {
	if granted {
		return mergeRules(rules, []rbacv1.PolicyRule{allKindsRule})
	}
	return slices.DeleteFunc(slices.Clone(rules), func(r rbacv1.PolicyRule) bool { return equalRules(r, allKindsRule) })
}

// suggestAllKinds prints a note if the host has add-ons, and a member's rules lack the permissions for them although the user
// has not chosen that.
func suggestAllKinds(ctx context.Context, env *cli.Env, c *clusters, rules []rbacv1.PolicyRule) {
	if c.allKinds != nil || hasRule(rules, allKindsRule) {
		return
	}
	// It is only advice, so a user who may not list add-ons gets none.
	addons, err := c.host.Atoll.FederatedAddons().List(ctx, metav1.ListOptions{Limit: 1})
	if err == nil && len(addons.Items) > 0 {
		env.Note("The host has add-ons. If %s is to get one, join it with --%s.", c.registered.name, flagAllKinds)
	}
}

// liveRules returns the rules of a ClusterRole in the member, or nil if there is no such role.
func liveRules(ctx context.Context, member *memberClient, name string) ([]rbacv1.PolicyRule, error) {
	role, err := cli.Find(ctx, member.kube.RbacV1().ClusterRoles().Get, name)
	if err != nil {
		return nil, fmt.Errorf("reading the member's ClusterRole %s: %w", name, err)
	}
	if role == nil {
		return nil, nil
	}
	return role.Rules, nil
}

// printableRules returns the rules for --print-rbac, which also serves users who may not read the live role.
func printableRules(
	ctx context.Context, env *cli.Env, member *memberClient, name string, g grant,
) ([]rbacv1.PolicyRule, error) {
	live, err := liveRules(ctx, member, name)
	if apierrors.IsForbidden(err) {
		if g.allKinds == nil {
			env.Note("You may not read the member's ClusterRole %s. If it grants all kinds, add --%s.", name, flagAllKinds)
		}
		err = nil
	}
	return g.appliedTo(live), err
}
