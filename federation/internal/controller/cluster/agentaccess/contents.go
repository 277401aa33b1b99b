package agentaccess

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
	"github.com/atoll-federation/atoll/util/mirror"
)

// agentRules are all that an agent may do on the host. It can create one object, and change no spec but that
// object's and the Lease's.
func agentRules(member string) []rbacv1.PolicyRule {
	rule := func(group, resource string, names []string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names, Verbs: verbs}
	}
	return []rbacv1.PolicyRule{
		rule(coordinationv1.GroupName, "leases", []string{v1alpha1.HeartbeatLease}, "list", "watch", "patch"),
		rule(v1alpha1.GroupName, "memberclusterannounces", []string{member}, "list", "watch", "create", "patch"),
		rule(v1alpha1.GroupName, "works", nil, "list", "watch"),
		rule(v1alpha1.GroupName, "works/status", nil, "patch"),
		rule(corev1.GroupName, "secrets", nil, "list", "watch"),
	}
}

// keepContents makes the account last, so that whoever waits for it finds the rest in place.
func (k *Keeper) keepContents(ctx context.Context, cluster *v1alpha1.Cluster) error {
	const agent = v1alpha1.AgentAccount
	namespace := v1alpha1.MemberNamespace(cluster.Name)
	meta := metav1.ObjectMeta{Name: agent, Labels: map[string]string{v1alpha1.LabelMember: cluster.Name}}
	role := &rbacv1.Role{TypeMeta: typeMeta(rbacv1.SchemeGroupVersion, "Role"), ObjectMeta: meta, Rules: agentRules(cluster.Name)}
	binding := &rbacv1.RoleBinding{
		TypeMeta: typeMeta(rbacv1.SchemeGroupVersion, "RoleBinding"), ObjectMeta: meta,
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind, Name: agent},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: agent}},
	}

	var errs []error
	bound, accepted := k.bindings.Get(namespace, agent), ptr.Deref(cluster.Spec.Accepted, true)
	if bound != nil && (!accepted || bound.RoleRef != binding.RoleRef) {
		errs = append(errs, k.revoke(ctx, namespace))
	}
	if cluster.DeletionTimestamp != nil {
		return errors.Join(errs...)
	}
	if duration := heartbeat.DurationOf(cluster.Spec); k.lease(cluster.Name).Duration != duration {
		errs = append(errs, apply(ctx, k.host.Leases.Leases(namespace), k.leases, &coordinationv1.Lease{
			TypeMeta:   typeMeta(coordinationv1.SchemeGroupVersion, "Lease"),
			ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.HeartbeatLease},
			Spec:       coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(duration / time.Second))},
		}))
	}
	if !equality.Semantic.DeepEqual(k.roles.Get(namespace, agent), role.Rules) {
		errs = append(errs, apply(ctx, k.host.RBAC.Roles(namespace), k.roles, role))
	}
	if accepted && (bound == nil || bound.RoleRef != binding.RoleRef || !slices.Equal(bound.Subjects, binding.Subjects)) {
		errs = append(errs, apply(ctx, k.host.RBAC.RoleBindings(namespace), k.bindings, binding))
	}
	if !k.accounts.Get(namespace, agent) {
		errs = append(errs, apply(ctx, k.host.Core.ServiceAccounts(namespace), k.accounts, &corev1.ServiceAccount{
			TypeMeta: typeMeta(corev1.SchemeGroupVersion, "ServiceAccount"), ObjectMeta: meta, AutomountServiceAccountToken: new(false),
		}))
	}
	return errors.Join(errs...)
}

// revoke leaves the account, so that its token works again once the member is accepted.
func (k *Keeper) revoke(ctx context.Context, namespace string) error {
	if err := k.host.RBAC.RoleBindings(namespace).Delete(ctx, v1alpha1.AgentAccount, metav1.DeleteOptions{}); ignoreNotFound(err) != nil {
		return fmt.Errorf("revoking the agent's rights: %w", err)
	}
	return nil
}

func typeMeta(version schema.GroupVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: version.String(), Kind: kind}
}

type patcher[O any] interface {
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (O, error)
}

// hostManager is not the agent's field manager, whose fields in the Lease an apply must leave alone.
const hostManager = v1alpha1.FieldManager + "-host"

func apply[O mirror.Object, T any](ctx context.Context, client patcher[O], seen *mirror.Mirror[O, T], object O) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	written, err := client.Patch(ctx, object.GetName(), types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: hostManager, Force: new(true)})
	if err != nil {
		return fmt.Errorf("writing the %s %s: %w", object.GetObjectKind().GroupVersionKind().Kind, object.GetName(), err)
	}
	seen.Wrote(written)
	return nil
}
