package agentaccess

import (
	"context"
	"errors"
	"fmt"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const clusterKind = "Cluster"

// namespace is what matters of a labelled Namespace.
type namespace struct {
	uid types.UID
	// owner is the UID of the Cluster that it was made for, if any.
	owner       types.UID
	terminating bool
}

func namespaceOf(object *corev1.Namespace) *namespace {
	n := &namespace{uid: object.UID, terminating: object.DeletionTimestamp != nil}
	for _, ref := range object.OwnerReferences {
		if ref.APIVersion == v1alpha1.SchemeGroupVersion.String() && ref.Kind == clusterKind && v1alpha1.MemberNamespace(ref.Name) == object.Name {
			n.owner = ref.UID
		}
	}
	return n
}

// keepNamespace reports whether the Cluster has its namespace. The owner reference has the garbage collector
// delete it if the Cluster goes while no controller-manager runs.
func (k *Keeper) keepNamespace(ctx context.Context, cluster *v1alpha1.Cluster) (bool, error) {
	name := v1alpha1.MemberNamespace(cluster.Name)
	n := k.namespaces.Get("", name)
	if n == nil && cluster.DeletionTimestamp != nil {
		return false, nil
	}
	if n == nil {
		object, err := k.host.Core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name:   name,
			Labels: map[string]string{v1alpha1.LabelMember: cluster.Name},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: clusterKind, Name: cluster.Name, UID: cluster.UID},
			},
		}}, metav1.CreateOptions{FieldManager: v1alpha1.FieldManager})
		if err == nil {
			k.namespaces.Wrote(object)
		} else if apierrors.IsAlreadyExists(err) {
			object, err = k.host.Core.Namespaces().Get(ctx, name, metav1.GetOptions{})
		}
		if err != nil {
			return false, fmt.Errorf("creating the namespace %s: %w", name, err)
		}
		n = namespaceOf(object)
	}

	switch {
	case n.owner == cluster.UID && !n.terminating:
		return true, nil
	case n.owner == "" && n.terminating:
	case n.owner == "":
		// Whoever made it may be able to read the copies that would be put there.
		return false, fmt.Errorf("%w: %s exists and was not made for this Cluster; look at what it holds, and delete it", errBlocked, name)
	default:
		if err := k.remove(ctx, cluster.Name, n); err != nil {
			return false, err
		}
	}
	return false, fmt.Errorf("%w: %s is being deleted, and is made anew once it is gone", errBlocked, name)
}

// Release deletes the namespace of a member that the cache no longer has as a Pull member.
func (k *Keeper) Release(ctx context.Context, member string) error {
	if n := k.namespaces.Get("", v1alpha1.MemberNamespace(member)); n != nil && n.owner != "" {
		return k.remove(ctx, member, n)
	}
	return nil
}

// remove deletes a namespace if a live read finds its Cluster gone, or helps one on that is being deleted. The
// agent's rights go first, since a namespace takes seconds to be emptied.
func (k *Keeper) remove(ctx context.Context, member string, n *namespace) error {
	name := v1alpha1.MemberNamespace(member)
	if n.terminating {
		var err error
		if k.bindings.Get(name, v1alpha1.AgentAccount) != nil {
			err = k.revoke(ctx, name) // the garbage collector was quicker
		}
		return errors.Join(err, k.unblock(ctx, member))
	}
	switch cluster, err := k.host.Client.FederationV1alpha1().Clusters().Get(ctx, member, metav1.GetOptions{}); {
	case err == nil && cluster.UID == n.owner:
		return nil
	case ignoreNotFound(err) != nil:
		return err
	}
	// Its owner reference is taken off when a Cluster is deleted with --cascade=orphan.
	object, err := k.host.Core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil || namespaceOf(object).uid != n.uid || namespaceOf(object).owner != n.owner {
		return ignoreNotFound(err)
	}
	if err := k.revoke(ctx, name); err != nil || object.DeletionTimestamp != nil {
		return err
	}
	err = k.host.Core.Namespaces().Delete(ctx, name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &n.uid}})
	if err != nil {
		return ignoreNotFound(fmt.Errorf("deleting the namespace %s: %w", name, err))
	}
	glog.Infof("Member %s has left, so its namespace %s is deleted", member, name)
	return nil
}
