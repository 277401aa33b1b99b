package join

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// install writes the Secret first, by which unjoin knows whom the rest is for, and the Deployment after all that
// its pods need. Of a live Deployment it changes only the image and the hosts.
func (p *pulling) install(ctx context.Context, kubeconfig []byte) error {
	if err := p.ensureNamespace(ctx); err != nil {
		return err
	}
	s, secret := p.setup, p.setup.secret(kubeconfig)
	_, err := ensure(ctx, p.joining, p.member.kube.CoreV1().Secrets(agentNamespace), secret, func(live *corev1.Secret) {
		live.Annotations, live.Data = labels.Merge(live.Annotations, secret.Annotations), secret.Data
	})
	if err != nil {
		return err
	}
	if err := p.installAccess(ctx); err != nil {
		return err
	}
	_, err = ensure(ctx, p.joining, p.member.kube.AppsV1().Deployments(agentNamespace), p.agent.deployment(s.image, s.positions), func(live *appsv1.Deployment) {
		if container := containerIn(&live.Spec.Template.Spec, agentContainer); container != nil {
			container.Image = s.image
			p.agent.setHosts(&live.Spec.Template.Spec, s.positions)
		}
	})
	if err != nil {
		return err
	}
	vacated, err := p.member.find(ctx, s.vacated.secrets()...)
	if err != nil {
		return err
	}
	for _, old := range vacated {
		if err := cli.IgnoreNotFound(old.client.Delete(ctx, old.Name, cli.Exactly(old))); err != nil {
			return fmt.Errorf("deleting the member's %s: %w", old, err)
		}
		p.say("member: %s %s", old, cli.Deleted)
	}
	if s.isStandby() {
		p.say("This host is a standby of %s, at position %d.", p.name, s.position)
	}
	if !p.wait {
		p.say("%s has joined, and turns Ready when its agent connects: see kubectl get members", p.name)
	}
	return nil
}

func (p *pulling) ensureNamespace(ctx context.Context) error {
	if p.setup.hasNamespace {
		return nil
	}
	switch _, err := p.member.kube.CoreV1().Namespaces().Create(ctx, p.agent.namespace(), creating); {
	case err == nil:
		p.say("member: Namespace %s %s", agentNamespace, cli.Created)
	case !apierrors.IsAlreadyExists(err):
		return p.needsAdmin(fmt.Errorf("the member's Namespace %s: %w", agentNamespace, err))
	}
	return nil
}

func (p *pulling) installAccess(ctx context.Context) error {
	a, core, rbac := p.agent, p.member.kube.CoreV1(), p.member.kube.RbacV1()
	_, err := ensure(ctx, p.joining, core.ServiceAccounts(agentNamespace), a.serviceAccount(), func(*corev1.ServiceAccount) {})
	if err == nil {
		_, err = ensure(ctx, p.joining, rbac.ClusterRoles(), a.clusterRole(p.setup.rules), func(live *rbacv1.ClusterRole) { live.Rules = p.setup.rules })
	}
	if err == nil {
		_, err = ensure(ctx, p.joining, rbac.ClusterRoleBindings(), a.clusterBinding(), func(live *rbacv1.ClusterRoleBinding) { live.Subjects = a.subjects() })
	}
	if err == nil {
		_, err = ensure(ctx, p.joining, rbac.Roles(electionNamespace), a.electionRole(), func(live *rbacv1.Role) { live.Rules = a.electionRole().Rules })
	}
	if err == nil {
		_, err = ensure(ctx, p.joining, rbac.RoleBindings(electionNamespace), a.electionBinding(), func(live *rbacv1.RoleBinding) { live.Subjects = a.subjects() })
	}
	return err
}

// printSetup leaves out a namespace that exists, since applying it would drop the labels that were applied before.
func (p *pulling) printSetup(kubeconfig []byte) error {
	s := p.setup
	var objects []object
	if !s.hasNamespace {
		objects = append(objects, p.agent.namespace())
	}
	objects = append(objects, p.agent.access(s.rules)...)
	if err := p.print(append(objects, s.secret(kubeconfig), p.agent.deployment(s.image, s.positions))); err != nil {
		return err
	}
	p.env.Note("Nothing was written to the member: run kubectl apply -f there. The Secret holds the agent's token: keep it safe on the way.")
	for _, old := range s.vacated {
		p.env.Note("Afterwards, delete this host's old Secret there: kubectl -n %s delete secret %s", agentNamespace, p.agent.secretName(old.position))
	}
	if p.member != nil {
		return nil
	}
	p.env.Note("This is host %d of %d. If the agent has more, join again with --host-position and --host-count: the Deployment lists no others, and applying the Secret over another host's fails.",
		slices.Index(s.positions, s.position)+1, len(s.positions))
	if len(s.positions) > 1 {
		p.env.Note("The agent starts only with the Secret of each, and all must have --federation-name %s.", s.federation)
	}
	return nil
}
