package join

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

var creating = metav1.CreateOptions{FieldManager: cli.FieldManager}

// checkAccount refuses an account of which somebody else holds a name.
func (j *joining) checkAccount(ctx context.Context) error {
	parts, err := j.account.find(ctx, j.member)
	if err != nil {
		return j.needsAdmin(err)
	}
	for _, p := range parts {
		if !j.account.owns(p) {
			return notOurs(p.String())
		}
	}
	return nil
}

func notOurs(object string) error {
	return fmt.Errorf("the member has a %s that join didn't make: delete it, or join under another name", object)
}

func (j *joining) needsAdmin(err error) error {
	switch {
	case !apierrors.IsForbidden(err):
		return err
	case j.mode.isPull():
		return fmt.Errorf("%w; %s", err, leaveItToAnAdmin)
	}
	return fmt.Errorf("%w; making the account takes an administrator of the member, and --use-existing-credentials makes none", err)
}

// provision brings the account into being, and returns its token's Secret.
func (j *joining) provision(ctx context.Context) (*corev1.Secret, error) {
	role, err := j.ensureRole(ctx)
	if err != nil {
		return nil, err
	}
	user, binding := j.account.serviceAccount(), j.account.binding()
	user.OwnerReferences = ownedBy(j.account.role(nil).TypeMeta, role)
	binding.OwnerReferences = user.OwnerReferences
	if user, err = ensure(ctx, j, j.member.kube.CoreV1().ServiceAccounts(accountNamespace), user, func(*corev1.ServiceAccount) {}); err != nil {
		return nil, err
	}
	_, err = ensure(ctx, j, j.member.kube.RbacV1().ClusterRoleBindings(), binding, func(live *rbacv1.ClusterRoleBinding) {
		live.Subjects = binding.Subjects
	})
	if err != nil {
		return nil, err
	}
	return j.obtainToken(ctx, issuer{side: "member", secrets: j.member.kube.CoreV1().Secrets(accountNamespace), otherwise: ", or give --use-existing-credentials"}, user)
}

func (j *joining) ensureRole(ctx context.Context) (*rbacv1.ClusterRole, error) {
	rules, err := j.rules(ctx)
	if err != nil {
		return nil, err
	}
	role := j.account.role(rules)
	return ensure(ctx, j, j.member.kube.RbacV1().ClusterRoles(), role, func(live *rbacv1.ClusterRole) {
		// The default kinds are only a guess, for which no right is taken away.
		if j.controller.Published {
			live.Rules = role.Rules
		}
	})
}

type object interface {
	metav1.Object
	runtime.Object
}

type client[T object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// ensure creates an object in the member, or else lets amend correct the live one, and writes only a change.
func ensure[T object](ctx context.Context, j *joining, c client[T], want T, amend func(live T)) (T, error) {
	what, change := cli.Describe(want.GetObjectKind().GroupVersionKind().Kind, want), cli.Created
	live, err := c.Get(ctx, want.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		live, err = c.Create(ctx, want, creating)
	case err != nil:
	case !markedAlike(live, want):
		return live, notOurs(what)
	case live.GetDeletionTimestamp() != nil:
		return live, fmt.Errorf("the member's %s is being deleted: wait until it is gone", what)
	case outlivedOwner(live, want):
		if err = cli.IgnoreNotFound(c.Delete(ctx, live.GetName(), cli.Exactly(live))); err == nil {
			live, err = c.Create(ctx, want, creating)
		}
	default:
		before := live.DeepCopyObject()
		amend(live)
		if len(live.GetOwnerReferences()) == 0 {
			live.SetOwnerReferences(want.GetOwnerReferences())
		}
		if change = cli.Unchanged; !equality.Semantic.DeepEqual(before, live) {
			change = cli.Updated
			live, err = c.Update(ctx, live, metav1.UpdateOptions{FieldManager: cli.FieldManager})
		}
	}
	if err != nil {
		return live, j.needsAdmin(fmt.Errorf("the member's %s: %w", what, err))
	}
	j.say("member: %s %s", what, change)
	return live, nil
}

// outlivedOwner reports whether live belongs to an earlier account, and so awaits the garbage collector.
func outlivedOwner(live, want metav1.Object) bool {
	return slices.ContainsFunc(live.GetOwnerReferences(), func(had metav1.OwnerReference) bool {
		return slices.ContainsFunc(want.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return had.Kind == owner.Kind && had.Name == owner.Name && had.UID != owner.UID
		})
	})
}

// markedAlike reports whether join made live, for the member and the host that want is for.
func markedAlike(live, want metav1.Object) bool {
	has, wants := live.GetLabels(), want.GetLabels()
	return has[labelJoinedAs] == wants[labelJoinedAs] && has[markJoinedTo] == wants[markJoinedTo]
}
