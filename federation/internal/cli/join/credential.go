package join

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

const (
	kubeconfigKey = "kubeconfig"
	// settleTime is how long a member's API servers get to learn of a new token and its rights.
	settleTime = 10 * time.Second
)

// secretData is what the host's Secret holds.
type secretData = map[string][]byte

// accountCredential makes the account, and returns its proven credential.
func (j *joining) accountCredential(ctx context.Context) (secretData, error) {
	server := j.member.cluster.DeepCopy()
	server.Extensions = nil
	// A faulty address must not leave an account behind. Whether TLS can be verified shows only later.
	data, err := flatten(j.name, server, &clientcmdapi.AuthInfo{Token: "none"})
	if err == nil {
		_, err = credentials.Parse(data, "", credentials.Policy{AllowInsecure: true})
	}
	if err != nil {
		return nil, unusable(err)
	}
	if err := j.checkAccount(ctx); err != nil {
		return nil, err
	}
	token, err := j.provision(ctx)
	if err == nil {
		data, err = j.proveToken(ctx, server, token)
	}
	if apierrors.IsUnauthorized(err) {
		err = fmt.Errorf("%w; behind a gateway that accepts only its own tokens, give --use-existing-credentials", err)
	}
	if err != nil {
		return nil, j.unfinished(err)
	}
	return data, nil
}

// proveToken prefers the member's own certificate authority to a kubeconfig that verifies nothing.
func (j *joining) proveToken(ctx context.Context, server *clientcmdapi.Cluster, token *corev1.Secret) (secretData, error) {
	user := &clientcmdapi.AuthInfo{Token: string(token.Data[corev1.ServiceAccountTokenKey])}
	if authority := token.Data[corev1.ServiceAccountRootCAKey]; server.InsecureSkipTLSVerify && len(authority) > 0 {
		verified := server.DeepCopy()
		verified.InsecureSkipTLSVerify, verified.CertificateAuthorityData = false, authority
		if data, err := j.prove(ctx, verified, user); !untrusted(err) {
			return data, err
		}
	}
	return j.prove(ctx, server, user)
}

// existingCredential returns the proven credential of the member's context.
func (j *joining) existingCredential(ctx context.Context) (secretData, error) {
	data, err := j.prove(ctx, j.member.cluster, j.member.user)
	if err != nil {
		return nil, err
	}
	rules, err := j.rules(ctx)
	if err != nil {
		return nil, err
	}
	j.warnOfMissingRights(ctx, rules)
	if j.records.holdsToken() {
		j.env.Warn("the account %s stays in the member, unused: kubectl delete clusterrole %[1]s removes it there", j.account.name())
	}
	return data, nil
}

// prove returns a Secret's data, once it has been read and used as the controller will.
func (j *joining) prove(ctx context.Context, server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) (secretData, error) {
	data, err := flatten(j.name, server, user)
	if err != nil {
		return nil, unusable(err)
	}
	policy := j.controller.Policy()
	if !j.controller.Published {
		policy = j.assumePolicy(server, user)
	}
	parsed, err := credentials.Parse(data, "", policy)
	if err != nil {
		return nil, unusable(err)
	}
	m, err := dial(j.env, parsed.RESTConfig())
	if err != nil {
		return nil, unusable(err)
	}

	err = j.env.Await(ctx, "the member to accept the credential", min(settleTime, j.timeout), func() error {
		err := m.identify(ctx)
		switch {
		case err == nil:
			return nil
		case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
			return redacted{err, parsed}
		}
		return cli.Hopeless(fmt.Errorf("proving the credential: %w", redacted{err, parsed}))
	})
	if err != nil {
		return nil, err
	}
	if m.id != j.member.id {
		return nil, fmt.Errorf("proving the credential: it leads to the cluster %s, and yours to %s; check what is behind %s", m.id, j.member.id, server.Server)
	}
	// A member that ails can join all the same.
	if err := m.kube.CoreV1().RESTClient().Get().RequestURI(j.controller.ClusterHealthPath).Do(ctx).Error(); err != nil {
		j.env.Warn("the member fails %s, so it may not turn Ready: %s", j.controller.ClusterHealthPath, cli.Line(parsed.Redact(err.Error())))
	}
	return data, nil
}

// assumePolicy stands in for settings that no controller-manager has published, and says what they must be.
func (j *joining) assumePolicy(server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) (policy credentials.Policy) {
	if policy.AllowInsecure = server.InsecureSkipTLSVerify; policy.AllowInsecure {
		j.env.Warn("the kubeconfig sets insecure-skip-tls-verify, so the controller-manager will need --allow-insecure-members")
	}
	if user.Exec != nil {
		policy.AllowedExecPlugins = []string{user.Exec.Command}
		j.env.Warn("the kubeconfig runs an exec plugin, so the controller-manager will need that program, and --allowed-exec-plugins=%s", user.Exec.Command)
	}
	return policy
}

func unusable(err error) error {
	return fmt.Errorf("the controller-manager could not use the member's context: %w", err)
}

// redacted is an error into which a server may have echoed a credential.
type redacted struct {
	error
	credentials *credentials.Credentials
}

func (r redacted) Error() string { return r.credentials.Redact(r.error.Error()) }
func (r redacted) Unwrap() error { return r.error }

// flatten returns a kubeconfig of one context that names no file. Equal arguments give equal bytes.
func flatten(name string, server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) (secretData, error) {
	server, user = server.DeepCopy(), user.DeepCopy()
	if user.TokenFile != "" {
		token, err := os.ReadFile(user.TokenFile)
		if err != nil {
			return nil, err
		}
		user.Token, user.TokenFile = strings.TrimSpace(string(token)), ""
	}
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
	if err := clientcmdapi.FlattenConfig(&config); err != nil {
		return nil, err
	}
	encoded, err := clientcmd.Write(config)
	return secretData{kubeconfigKey: encoded}, err
}
