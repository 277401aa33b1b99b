package join

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// issuer is the cluster that fills in a token: the member for Push, and the host for Pull.
type issuer struct {
	side string
	// secrets are those of the account's namespace.
	secrets corev1client.SecretInterface
	// otherwise ends the advice for a token that stays empty.
	otherwise string
}

// obtainToken returns the Secret with an account's token, and makes one if there is none.
func (j *joining) obtainToken(ctx context.Context, from issuer, user *corev1.ServiceAccount) (*corev1.Secret, error) {
	token, err := j.ensureToken(ctx, from, user)
	if err != nil {
		return nil, fmt.Errorf("the account's token: %w", err)
	}
	return j.awaitToken(ctx, from, token)
}

func (j *joining) ensureToken(ctx context.Context, from issuer, user *corev1.ServiceAccount) (*corev1.Secret, error) {
	tokens, err := from.secrets.List(ctx, j.account.tokenSelector())
	if err != nil {
		return nil, err
	}
	for _, token := range tokens.Items {
		if token.Annotations[corev1.ServiceAccountUIDKey] == string(user.UID) && token.DeletionTimestamp == nil {
			j.say("%s: %s %s", from.side, cli.Describe("Secret", &token), cli.Unchanged)
			return &token, nil
		}
	}
	token, err := from.secrets.Create(ctx, j.account.token(user), creating)
	if err == nil {
		j.say("%s: %s %s", from.side, cli.Describe("Secret", token), cli.Created)
	}
	return token, err
}

func (j *joining) awaitToken(ctx context.Context, from issuer, empty *corev1.Secret) (token *corev1.Secret, err error) {
	err = j.env.Await(ctx, "a token in the "+from.side+"'s "+cli.Describe("Secret", empty), j.timeout, func() (err error) {
		token, err = from.secrets.Get(ctx, empty.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return cli.Hopeless(fmt.Errorf("something in the %s has deleted the account's token: %w", from.side, err))
		case err == nil && len(token.Data[corev1.ServiceAccountTokenKey]) == 0:
			return fmt.Errorf("it is empty; check that the %s's kube-controller-manager runs%s", from.side, from.otherwise)
		}
		return err
	})
	return token, err
}
