package install

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/cli/join"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// uninstalling is one run of uninstall.
type uninstalling struct {
	yes     bool
	timeout time.Duration

	*site
	// parts are the live objects of the install, less its Namespace. secrets are those that join made.
	parts   []*object
	secrets []corev1.Secret
	// namespaces are the Pull members'.
	namespaces []corev1.Namespace
}

func (u *uninstalling) run(ctx context.Context, env *cli.Env) (err error) {
	if u.site, err = connect(env); err != nil {
		return err
	}
	if err := u.takeStock(ctx); err != nil {
		return err
	}
	if len(u.parts)+len(u.secrets)+len(u.namespaces) == 0 && !u.controller.Published {
		env.Say("The host %s has no Atoll.", u.host.Config.Host)
		return nil
	}
	if err := u.confirm(ctx); err != nil {
		return err
	}
	// This comes first, since what tells it is about to go, and a repeat would not know.
	u.tellWhatStays()
	if err := u.dismantle(ctx); err != nil {
		return fmt.Errorf("%w\nThe uninstall is not complete, and is safe to repeat.", err) //nolint:revive,staticcheck // a sentence for a person
	}
	env.Say("\nAtoll is uninstalled.")
	// A leader goes by its host name, which for the Deployment's pods starts with the Deployment's.
	if leader := u.controller.Leader; leader != "" && !strings.HasPrefix(leader, config.ManagerName) {
		env.Warn("a controller-manager that is no part of the install held the lead: if %s still runs, stop it", cli.Line(leader))
	}
	return nil
}

func (u *uninstalling) takeStock(ctx context.Context) error {
	switch err := u.survey(ctx); {
	case err != nil:
		return err
	case u.release != "":
		return fmt.Errorf("this install is Helm's to manage: run helm uninstall %s, which keeps the CRDs and their objects, and then %s uninstall to remove those", u.release, u.env.Program)
	case u.elsewhere != "":
		return fmt.Errorf("the host has Atoll in the namespace %s: give --atoll-namespace %[1]s", u.elsewhere)
	}
	objects, err := wish{namespace: u.env.Namespace}.render()
	if err != nil {
		return err
	}
	if u.parts, err = u.strays(ctx, objects); err != nil {
		return err
	}
	for _, o := range objects {
		switch live, err := u.find(ctx, o); {
		case err != nil:
			return err
		case live == nil, o.Kind == kindNamespace:
		case o.Kind == kindDefinition, isOurs(live):
			u.parts = append(u.parts, live)
		default:
			u.env.Note("%s stays, since it is no part of the install", describe(live))
		}
	}
	if u.namespaces, err = u.memberNamespaces(ctx); err != nil {
		return err
	}
	u.secrets, err = join.Secrets(ctx, u.host, u.env.Namespace)
	return err
}

func (u *uninstalling) confirm(ctx context.Context) error {
	var losses []string
	for _, definition := range ofKind(u.parts, kindDefinition) {
		if slices.Contains(derived, resourceDefinedBy(definition)) {
			continue
		}
		objects, err := u.objectsOf(ctx, definition)
		if err != nil {
			return err
		}
		if len(objects) > 0 {
			losses = append(losses, fmt.Sprintf("%s: %d", resourceDefinedBy(definition), len(objects)))
		}
	}
	if len(u.secrets) > 0 {
		losses = append(losses, fmt.Sprintf("secrets that join made: %d", len(u.secrets)))
	}
	if len(u.namespaces) > 0 {
		losses = append(losses, fmt.Sprintf("namespaces of Pull members, with their agents' credentials: %d", len(u.namespaces)))
	}
	if len(losses) == 0 || u.yes {
		return nil
	}
	u.env.Note("These objects on the host %s would be deleted:\n  %s\nTo save Atoll's own first: kubectl get atoll -A -o yaml", u.host.Config.Host, strings.Join(losses, "\n  "))
	return u.env.Confirm(ctx, "Uninstall Atoll?")
}

func (u *uninstalling) tellWhatStays() {
	u.env.Say("The members keep all that they hold. The namespace %s stays, and so do the labels on the host's own objects.", u.env.Namespace)
	if name := u.federation(); name != "" {
		u.env.Say("To manage the same objects again, install with --federation-name %s", cli.Line(name))
	}
	for _, secret := range u.secrets {
		if account := secret.Annotations[join.AnnotationAccount]; account != "" {
			u.env.Say("The member %s keeps its account. To remove it, run there: kubectl delete clusterrole %s", secret.Name, cli.Line(account))
		}
	}
	for _, namespace := range u.namespaces {
		u.env.Say("The member %s keeps its agent, which loses this host. If join installed it, remove it with: %s unjoin %[1]s --member-context CONTEXT",
			strings.TrimPrefix(namespace.Name, v1alpha1.MemberNamespacePrefix), u.env.Program)
	}
	u.env.Say("")
}

// dismantle is safe beside a controller that goes on running. The sources go first, and with their CRD,
// which the controller never takes for an order; until then, all that they refer to stays as it is.
// FederatedNamespaces lead, since a workload without one changes nothing in any member.
func (u *uninstalling) dismantle(ctx context.Context) error {
	if err := u.remove(ctx, ofKind(u.parts, kindDeployment)...); err != nil {
		return err
	}
	defines := func(resource string) func(*object) bool {
		return func(definition *object) bool { return resourceDefinedBy(definition) == resource }
	}
	namespaces, others := partition(ofKind(u.parts, kindDefinition), defines(cli.FederatedNamespaces))
	workloads, others := partition(others, defines(cli.FederatedWorkloads))
	for _, definition := range slices.Concat(namespaces, workloads, others) {
		if err := u.removeDefinition(ctx, definition); err != nil {
			return err
		}
	}
	policies, rest := partition(u.parts, isPolicy)
	rest = slices.DeleteFunc(rest, func(o *object) bool { return o.Kind == kindDeployment || o.Kind == kindDefinition })
	if err := u.remove(ctx, slices.Concat(rest, policies)...); err != nil {
		return err
	}
	for _, secret := range u.secrets {
		if err := u.deleted(cli.Describe("Secret", &secret), u.host.Kube.CoreV1().Secrets(secret.Namespace).Delete(ctx, secret.Name, cli.Exactly(&secret))); err != nil {
			return err
		}
	}
	// These follow the RBAC, so that a pod which is still ending can't bring them back.
	if err := u.removeLease(ctx); err != nil {
		return err
	}
	return u.removeMemberNamespaces(ctx)
}

func (u *uninstalling) removeLease(ctx context.Context) error {
	leases := u.host.Kube.CoordinationV1().Leases(u.env.Namespace)
	lease, err := leases.Get(ctx, config.ManagerName, metav1.GetOptions{})
	if err != nil {
		return cli.IgnoreNotFound(err)
	}
	return u.deleted(cli.Describe("Lease", lease), leases.Delete(ctx, lease.Name, cli.Exactly(lease)))
}
