package join

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/federation/internal/credentials"
)

// noPlugins lets a stored Secret run nothing on this machine.
var noPlugins = credentials.Policy{AllowInsecure: true}

// removeAccount fails if an account may be left that nobody needs.
func (u *unjoining) removeAccount(ctx context.Context) error {
	switch {
	case u.silence != nil:
		return u.silence
	case u.member != nil, u.holdsToken():
	case u.madeCluster() && !u.madeSecret():
		return fmt.Errorf("the Secret %s that join made is gone, or --atoll-namespace is wrong, so the member can't be reached", u.secretName())
	default:
		return nil
	}
	user, err := u.otherUser(ctx)
	switch {
	case err != nil:
		return err
	case user != "":
		u.spare(u.accountEntry(), "the member "+user+" uses it")
		return nil
	case u.member != nil:
		return u.removeParts(ctx)
	}
	return u.removeSelf(ctx)
}

// otherUser returns the name of another Cluster whose Secret, be it a copy, holds a token of the account.
func (u *unjoining) otherUser(ctx context.Context) (string, error) {
	id := u.clusterID()
	if u.member != nil {
		id = u.member.id
	}
	for _, other := range u.others {
		name := cli.SecretOf(&other, u.namespace)
		if name == u.secretName() && u.holdsToken() {
			return other.Name, nil
		}
		if cmp.Or(cli.IDOf(&other), id) != id {
			continue
		}
		secret, err := cli.Find(ctx, u.host.Kube.CoreV1().Secrets(name.Namespace).Get, name.Name)
		if err != nil {
			return "", fmt.Errorf("checking whether the member %s uses the same account: %w", other.Name, err)
		}
		if secret == nil {
			continue
		}
		if parsed, err := credentials.Parse(secret.Data, other.Spec.APIEndpoint, noPlugins); err == nil && subject(parsed.RESTConfig().BearerToken) == u.account().username() {
			return other.Name, nil
		}
	}
	return "", nil
}

// subject returns whom a service account's token claims to stand for, and nothing for any other token.
func subject(token string) string {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	var claims struct{ Sub string }
	if decoded, err := base64.RawURLEncoding.DecodeString(payload); err != nil || json.Unmarshal(decoded, &claims) != nil {
		return ""
	}
	return claims.Sub
}

// removeParts removes the account by the user's own credential.
func (u *unjoining) removeParts(ctx context.Context) error {
	parts, err := u.account().find(ctx, u.member)
	if err != nil {
		return err
	}
	if len(parts) == 0 && !u.metAgent {
		u.say("member: there is no account %s", u.account().name())
	}
	for _, p := range parts {
		if err := u.removePart(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (u *unjoining) removePart(ctx context.Context, p part) error {
	if !u.account().owns(p) {
		u.spare(p.entry(), "join didn't make it")
		return nil
	}
	return u.deletePart(ctx, p)
}

func (u *unjoining) deletePart(ctx context.Context, p part) error {
	return u.deleted(p.entry(), p.client.Delete(ctx, p.Name, cli.Exactly(p)))
}

// removeSelf has the account delete its own role, which is all that it may, and owns the rest.
func (u *unjoining) removeSelf(ctx context.Context) error {
	m, err := u.reachByToken(ctx)
	if err != nil {
		return err
	}
	role := part{kind: "ClusterRole", client: m.metadata.Resource(clusterRoles)}
	if role.PartialObjectMetadata, err = role.client.Get(ctx, u.account().name(), metav1.GetOptions{}); err != nil {
		return fmt.Errorf("reading the account's role: %w", err)
	}
	if err := u.removePart(ctx, role); err != nil || !u.account().owns(role) {
		return err
	}
	u.say("member: the account has no rights left, and its binding, ServiceAccount and token go with the role")
	return nil
}

// reachByToken tries the address that join used, and then the controller's.
func (u *unjoining) reachByToken(ctx context.Context) (*member, error) {
	endpoints := []string{""}
	if u.cluster != nil && u.cluster.Spec.APIEndpoint != "" {
		endpoints = append(endpoints, u.cluster.Spec.APIEndpoint)
	}
	var failures []error
	for _, endpoint := range endpoints {
		parsed, err := credentials.Parse(u.secret.Data, endpoint, noPlugins)
		if err != nil {
			return nil, fmt.Errorf("the Secret %s no longer holds the account's token, and unjoin uses nothing else from it", u.secretName())
		}
		m, err := dial(u.env, parsed.RESTConfig())
		if err == nil {
			err = u.greet(ctx, m)
		}
		if err == nil && m.id != u.clusterID() {
			err = fmt.Errorf("%s is the cluster %s, not %s", m.cluster.Server, m.id, u.clusterID())
		}
		if err == nil {
			return m, nil
		}
		failures = append(failures, redacted{err, parsed})
	}
	return nil, errors.Join(failures...)
}
