package join

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/objectset"
)

// tokenPropagationTime is how long a cluster's API servers may take to accept a new token and its permissions.
const tokenPropagationTime = 10 * time.Second

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// tokenRequest asks for a long-lived token of a ServiceAccount. The member issues it for Push, and the host for Pull.
type tokenRequest struct {
	// side names the issuing cluster in messages: sideMember or sideHost.
	side string
	// secrets is the client for the ServiceAccount's namespace.
	secrets corev1client.SecretInterface
	// account provides the ownership labels of the token's Secret.
	account        account
	serviceAccount metav1.Object
	timeout        time.Duration
	// advice is appended to the error for a token that stays empty.
	advice string
}

// obtainToken returns the Secret with the ServiceAccount's token. It creates the Secret if there is none, and waits for
// the cluster to fill it in.
func obtainToken(ctx context.Context, out console, r tokenRequest) (*corev1.Secret, error) {
	secret, change, err := r.ensureSecret(ctx)
	if err != nil {
		return nil, fmt.Errorf("the ServiceAccount's token: %w", err)
	}
	name := cli.Describe("Secret", secret)
	out.step("%s: %s %s", r.side, name, change)

	var filled *corev1.Secret
	err = out.Await(ctx, "a token in the "+r.side+"'s "+name, r.timeout, func() (err error) {
		filled, err = r.secrets.Get(ctx, secret.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return cli.Permanent(fmt.Errorf("something in the %s has deleted the ServiceAccount's token: %w", r.side, err))
		case err == nil && len(filled.Data[corev1.ServiceAccountTokenKey]) == 0:
			return fmt.Errorf("it is empty; check that the %s's kube-controller-manager runs%s", r.side, r.advice)
		}
		return err
	})
	return filled, err
}

func (r tokenRequest) ensureSecret(ctx context.Context) (*corev1.Secret, objectset.Change, error) {
	name, uid := r.serviceAccount.GetName(), string(r.serviceAccount.GetUID())
	existing, err := r.secrets.List(ctx, r.account.tokenSelector())
	if err != nil {
		return nil, "", err
	}
	for _, secret := range existing.Items {
		if secret.Annotations[corev1.ServiceAccountUIDKey] == uid && secret.DeletionTimestamp == nil {
			return &secret, objectset.Unchanged, nil
		}
	}
	// Each Secret gets a new name. The token is a signature over names and the ServiceAccount's UID, with no timestamp,
	// so a Secret with the old name would make a revoked token valid again.
	created, err := r.secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName:    name + "-",
			Labels:          r.account.labels(),
			Annotations:     map[string]string{corev1.ServiceAccountNameKey: name, corev1.ServiceAccountUIDKey: uid},
			OwnerReferences: ownedBy(typeMeta(corev1.SchemeGroupVersion, "ServiceAccount"), r.serviceAccount),
		},
		Type: corev1.SecretTypeServiceAccountToken,
	}, createOptions)
	return created, objectset.Created, err
}

// tokenSelector selects the account's tokens. It excludes the host's Secret for the member, which has the same labels
// and may be in the same namespace if the host is its own member.
func (a account) tokenSelector() metav1.ListOptions {
	return metav1.ListOptions{
		LabelSelector: a.labels().String(),
		FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken),
	}
}
