package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

const (
	managerContainer = "manager"
	leaveItToAnAdmin = "installing the agent takes an administrator of the member, for whom -o yaml without --member-context prints the manifests"
)

// setup is the agent as it is to be in the member.
type setup struct {
	seat
	// positions are those of all of its hosts. vacated are this host's other seats.
	positions []int
	vacated   seats
	image     string
	rules     []rbacv1.PolicyRule
	// hasNamespace says that the agent's namespace is known to exist.
	hasNamespace bool
}

func (s setup) isStandby() bool {
	return s.position != s.positions[0]
}

// planSetup writes nothing.
func (p *pulling) planSetup(ctx context.Context) (s setup, err error) {
	s.seat = seat{agent: p.agent, hostID: p.account.hostID, federation: cmp.Or(p.controller.FederationName, p.records.hostID)}
	if s.rules, err = p.rules(ctx); err != nil {
		return s, err
	}
	if p.member == nil {
		s.position, s.positions = p.kept.seats()
		s.hasNamespace = s.isStandby()
	} else if err := p.survey(ctx, &s); err != nil {
		return s, p.needsAdmin(err)
	}
	s.image, err = p.chooseImage(ctx, s)
	return s, err
}

// survey fits a setup to what the member has. It leaves the installed image in it.
func (p *pulling) survey(ctx context.Context, s *setup) error {
	all, err := p.member.seats(ctx)
	if err != nil {
		return err
	}
	s.position = p.pull.position
	if s.position, err = all.place(s.seat, p.env.Program); err != nil {
		return err
	}
	own, others := all.split(p.agent, s.hostID)
	s.vacated = slices.DeleteFunc(own, func(old seat) bool { return old.position == s.position })
	s.positions = slices.Sorted(slices.Values(append(others.positions(), s.position)))
	p.kept = p.kept.withSeats(s.position, s.positions)

	absent, err := p.checkParts(ctx, s)
	if err != nil {
		return err
	}
	deployment, err := p.member.deployment(ctx, p.agent)
	if err != nil {
		return err
	}
	if deployment != nil {
		s.image = containerIn(&deployment.Spec.Template.Spec, agentContainer).Image
	}
	role, err := cli.Find(ctx, p.member.kube.RbacV1().ClusterRoles().Get, p.agent.name())
	if err != nil {
		return fmt.Errorf("reading the agent's role: %w", err)
	}
	// Another host may deliver other kinds.
	if role != nil && len(others) > 0 {
		s.rules = withRules(role.Rules, s.rules)
	}
	if p.format.IsSet() {
		return nil
	}
	return p.checkRights(ctx, absent, s.rules)
}

// checkParts refuses names that others hold, and returns the objects that are yet to be made.
func (p *pulling) checkParts(ctx context.Context, s *setup) (absent []object, err error) {
	for _, want := range append(p.agent.shared(), s.secret(nil), p.agent.namespace()) {
		found, err := p.member.find(ctx, want)
		switch {
		case err != nil:
			return nil, err
		case len(found) == 0:
			absent = append(absent, want)
		case found[0].DeletionTimestamp != nil:
			return nil, fmt.Errorf("the member's %s is being deleted: wait until it is gone", found[0])
		case kindOf(want) == "Namespace":
			s.hasNamespace = true
		case !markedAlike(found[0], want):
			return nil, fmt.Errorf("the member has a %s that join didn't make: for an agent that was installed otherwise, as by Helm, save the credential with --%s; or else delete it", found[0], flagFile)
		}
	}
	return absent, nil
}

// checkRights keeps a user who can't finish from beginning.
func (p *pulling) checkRights(ctx context.Context, absent []object, rules []rbacv1.PolicyRule) error {
	var rights []authorizationv1.ResourceAttributes
	for _, o := range absent {
		resource := resourceFor(o)
		rights = append(rights, authorizationv1.ResourceAttributes{Verb: "create", Group: resource.Group, Resource: resource.Resource, Namespace: o.GetNamespace()})
	}
	if missing := p.member.lacks(ctx, rights); len(missing) > 0 {
		return fmt.Errorf("in the member you may not %s; %s", strings.Join(missing, ", "), leaveItToAnAdmin)
	}
	if !slices.ContainsFunc(absent, func(o object) bool { return kindOf(o) == "ClusterRole" }) {
		return nil
	}
	// Only this tells whether the user may grant the rules.
	if _, err := p.member.kube.RbacV1().ClusterRoles().Create(ctx, p.agent.clusterRole(rules), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); apierrors.IsForbidden(err) {
		return fmt.Errorf("the member would refuse the agent's role: %w", err)
	}
	return nil
}

// deployment returns the agent's, with its container, or nil if join made none.
func (m *member) deployment(ctx context.Context, a agent) (*appsv1.Deployment, error) {
	live, err := cli.Find(ctx, m.kube.AppsV1().Deployments(agentNamespace).Get, a.name())
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the agent's Deployment: %w", err)
	case live == nil || !a.owns(live):
		return nil, nil
	case containerIn(&live.Spec.Template.Spec, agentContainer) == nil:
		return nil, fmt.Errorf("the member's %s has lost its container %s: delete the Deployment, and join again", cli.Describe("Deployment", live), agentContainer)
	}
	return live, nil
}

// withRules returns some rules, and after them those of more that they don't have.
func withRules(rules, more []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	rules = slices.Clone(rules)
	for _, r := range more {
		if !slices.ContainsFunc(rules, func(had rbacv1.PolicyRule) bool { return equality.Semantic.DeepEqual(had, r) }) {
			rules = append(rules, r)
		}
	}
	return rules
}

// chooseImage lets the agent follow its first host, so that hosts of two releases don't take turns.
func (p *pulling) chooseImage(ctx context.Context, s setup) (string, error) {
	if s.isStandby() && s.image != "" {
		return cmp.Or(p.pull.image, s.image), nil
	}
	if p.kept.Image != "" {
		return p.kept.Image, nil
	}
	controller, err := cli.Find(ctx, p.host.Kube.AppsV1().Deployments(p.env.Namespace).Get, config.ManagerName)
	if err != nil {
		return "", fmt.Errorf("reading the controller-manager's image, which --image does without: %w", p.host.Explain(err))
	}
	if controller != nil {
		if manager := containerIn(&controller.Spec.Template.Spec, managerContainer); manager != nil {
			return manager.Image, nil
		}
	}
	if s.image == "" {
		return "", errors.New("the host has no Deployment of the controller-manager to take the agent's image from: give --image")
	}
	return s.image, nil
}
