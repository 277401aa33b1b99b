package runner

import (
	"context"
	"errors"
	"fmt"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/test/chaos/internal/schedule"
)

// token is a ServiceAccount's token. It is valid for as long as its anchor, a Secret, exists.
type token struct {
	target, value string
	anchor        *corev1.Secret
}

// renewToken issues a token for the proxy target, and installs it.
func (s *Runner) renewToken(target string) error {
	client, t := s.cluster(target).Client, token{target: target}
	namespace := v1alpha1.MemberNamespace(schedule.Pulled)
	account := v1alpha1.AgentAccount
	if target != schedule.AgentToHost {
		namespace, account = metav1.NamespaceSystem, "atoll"
	}
	err := s.retry("issuing a token for "+target, func(ctx context.Context) (err error) {
		if target != schedule.AgentToHost {
			if err := createAdmin(ctx, client, namespace, account); err != nil {
				return err
			}
		}
		anchor := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "anchor-"}}
		t.anchor, err = client.CoreV1().Secrets(namespace).Create(ctx, anchor, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		issued, err := client.CoreV1().ServiceAccounts(namespace).
			CreateToken(ctx, account, &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
				ExpirationSeconds: new(int64(24 * 60 * 60)),
				BoundObjectRef: &authenticationv1.BoundObjectReference{
					APIVersion: "v1", Kind: "Secret", Name: t.anchor.Name, UID: t.anchor.UID,
				},
			}}, metav1.CreateOptions{})
		if err == nil {
			t.value = issued.Status.Token
		}
		return err
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.tokens[target] = t
	s.mu.Unlock()
	return s.installToken(target, t.value)
}

func createAdmin(ctx context.Context, client kubernetes.Interface, namespace, name string) error {
	metadata := metav1.ObjectMeta{Name: name}
	_, err := client.CoreV1().ServiceAccounts(namespace).
		Create(ctx, &corev1.ServiceAccount{ObjectMeta: metadata}, metav1.CreateOptions{})
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metadata,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
		}, metav1.CreateOptions{})
	}
	return ignore(apierrors.IsAlreadyExists, err)
}

// ignore returns err, or nil if err is harmless.
func ignore(harmless func(error) bool, err error) error {
	if harmless(err) {
		return nil
	}
	return err
}

// installToken puts a token where Atoll reads it: in the agent's file, or in a Push member's Secret.
func (s *Runner) installToken(target, value string) error {
	if target == schedule.AgentToHost {
		return s.writeKubeconfig(target, value)
	}
	data := map[string][]byte{"token": []byte(value), "ca.crt": s.proxies[target].CA}
	return s.put(schedule.Ref{Kind: "Secret", Namespace: systemNamespace, Name: target}, &corev1.Secret{Data: data})
}

// writeKubeconfig atomically replaces the kubeconfig that connects through the proxy target.
func (s *Runner) writeKubeconfig(target, value string) error {
	p, path := s.proxies[target], s.kubeconfig(target)
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: p.URL, CertificateAuthorityData: p.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"atoll": {Token: value}},
		Contexts:       map[string]*clientcmdapi.Context{"chaos": {Cluster: "proxy", AuthInfo: "atoll"}},
		CurrentContext: "chaos",
	}, path+".next")
	if err != nil {
		return err
	}
	return os.Rename(path+".next", path)
}

func (s *Runner) revokeToken(target string) error {
	s.mu.Lock()
	t := s.tokens[target]
	s.revoked = append(s.revoked, t)
	s.mu.Unlock()
	return s.retry("revoking the token for "+target, func(ctx context.Context) error {
		return ignore(apierrors.IsNotFound, s.cluster(target).Client.CoreV1().Secrets(t.anchor.Namespace).
			Delete(ctx, t.anchor.Name, metav1.DeleteOptions{}))
	})
}

// awaitRevocations waits until each revoked token is rejected. Only then does convergence prove that Atoll uses the new
// one.
func (s *Runner) awaitRevocations() error {
	for _, t := range s.revoked {
		config := rest.AnonymousClientConfig(s.cluster(t.target).Config)
		config.BearerToken = t.value
		client, err := kubernetes.NewForConfig(config)
		if err != nil {
			return err
		}
		if err := s.retry("waiting for the revoked token for "+t.target+" to be refused", func(ctx context.Context) error {
			switch err := client.Discovery().RESTClient().Get().AbsPath("/api").Do(ctx).Error(); {
			case err == nil:
				return errors.New("it still works")
			case !apierrors.IsUnauthorized(err):
				return fmt.Errorf("the answer is no 401: %w", err)
			default:
				return nil
			}
		}); err != nil {
			return err
		}
	}
	return nil
}
