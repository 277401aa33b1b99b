package join

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// credential returns the agent's kubeconfig for this host.
func (p *pulling) credential(ctx context.Context) ([]byte, error) {
	user, err := p.awaitAccount(ctx)
	if err != nil {
		return nil, err
	}
	secret, err := p.obtainToken(ctx, issuer{side: "host", secrets: p.host.Kube.CoreV1().Secrets(user.Namespace)}, user)
	if err != nil {
		return nil, err
	}
	token := string(secret.Data[corev1.ServiceAccountTokenKey])
	if err := p.proveOnHost(ctx, token); err != nil {
		return nil, err
	}
	return p.fileOwner().Kubeconfig(p.route, token)
}

// awaitAccount passes over the account of an earlier Cluster of the name, whose tokens are about to end.
func (p *pulling) awaitAccount(ctx context.Context) (user *corev1.ServiceAccount, err error) {
	core, name := p.host.Kube.CoreV1(), v1alpha1.MemberNamespace(p.name)
	err = p.env.Await(ctx, "the agent's account in the host's namespace "+name, p.timeout, func() error {
		namespace, err := cli.Find(ctx, core.Namespaces().Get, name)
		if err == nil && namespace != nil && namespace.DeletionTimestamp == nil && isOwnedBy(namespace, p.records.cluster) {
			user, err = cli.Find(ctx, core.ServiceAccounts(name).Get, v1alpha1.AgentAccount)
		}
		switch {
		case apierrors.IsForbidden(err):
			return cli.Hopeless(err)
		case err != nil, user != nil:
			return p.host.Explain(err)
		}
		return p.whyNoAccount(ctx)
	})
	return user, err
}

func isOwnedBy(object, owner metav1.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

func (p *pulling) whyNoAccount(ctx context.Context) error {
	cluster, err := cli.Find(ctx, p.host.Atoll.Clusters().Get, p.name)
	switch {
	case err != nil:
		return p.host.Explain(err)
	case cluster == nil || cluster.UID != p.records.cluster.UID:
		return cli.Hopeless(fmt.Errorf("the Cluster %s was deleted meanwhile", p.name))
	}
	if controller, err := p.host.Controller(ctx); err == nil && controller.Absent() {
		return p.noLeader(controller)
	}
	if failure := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionProvisioned); failure != nil {
		return errors.New(cli.Line(failure.Message))
	}
	return errors.New("the controller-manager has not made it yet; check that it is of a release with Pull members")
}

// proveOnHost reads the heartbeat's Lease with the token, by the user's own way to the host.
func (p *pulling) proveOnHost(ctx context.Context, token string) error {
	if !ptr.Deref(p.records.cluster.Spec.Accepted, true) {
		p.env.Warn("the Cluster %s has accepted: false, so the host refuses the agent until that is changed", p.name)
		return nil
	}
	config := rest.AnonymousClientConfig(p.host.Config)
	config.BearerToken = token
	host, err := dial(p.env, config)
	if err != nil {
		return err
	}
	heartbeat := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, v1alpha1.HeartbeatLease).String()}
	err = p.env.Await(ctx, "the host to accept the agent's token", min(settleTime, p.timeout), func() error {
		_, err := host.kube.CoordinationV1().Leases(v1alpha1.MemberNamespace(p.name)).List(ctx, heartbeat)
		return err
	})
	if err == nil {
		return nil
	}
	// A server may echo a credential.
	cause := strings.ReplaceAll(err.Error(), token, "[token]")
	switch {
	case !apierrors.IsUnauthorized(err):
		return errors.New(cause)
	case p.kept.Endpoint == "":
		return errors.New(cause + "; if a gateway there accepts only its own tokens, give the API server's address with --host-endpoint")
	}
	p.env.Warn("the token could not be proved at your address of the host, which is not the agent's: %s", cause)
	return nil
}
