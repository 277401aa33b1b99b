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

const (
	clusterKind = "Cluster"

	removeAnnounceFinalizers = `{"metadata":{"finalizers":null}}`
	// This patch also clears the Lease's times. The API server rejects a patch if the result contains a time that it
	// can't read back from JSON.
	removeLeaseFinalizers = `{"metadata":{"finalizers":null,"managedFields":[{}]},` +
		`"spec":{"acquireTime":null,"renewTime":null}}`
)

// namespaceInfo is what the cache keeps of a member's Namespace.
type namespaceInfo struct {
	uid types.UID
	// owner is the UID of the Cluster that the namespace was created for, if any.
	owner       types.UID
	terminating bool
}

func namespaceInfoOf(namespace *corev1.Namespace) *namespaceInfo {
	info := &namespaceInfo{uid: namespace.UID, terminating: namespace.DeletionTimestamp != nil}
	for _, ref := range namespace.OwnerReferences {
		isCluster := ref.APIVersion == v1alpha1.SchemeGroupVersion.String() && ref.Kind == clusterKind
		if isCluster && v1alpha1.MemberNamespace(ref.Name) == namespace.Name {
			info.owner = ref.UID
		}
	}
	return info
}

// ensureNamespace creates a Cluster's namespace if it is missing, and reports whether the Cluster owns a usable one. It
// deletes a namespace that belongs to an earlier Cluster of the same name.
func (m *Manager) ensureNamespace(ctx context.Context, cluster *v1alpha1.Cluster) (owned bool, err error) {
	name := v1alpha1.MemberNamespace(cluster.Name)
	namespace := m.namespaces.Get("", name)
	if namespace == nil {
		if cluster.DeletionTimestamp != nil {
			return false, nil
		}
		namespace, err = m.createNamespace(ctx, cluster)
		if err != nil {
			return false, fmt.Errorf("creating the namespace %s: %w", name, err)
		}
	}

	if namespace.owner == cluster.UID && !namespace.terminating {
		return true, nil
	}
	if namespace.owner == "" && !namespace.terminating {
		// Whoever created the namespace may be able to read the copies that Atoll would put there.
		return false, fmt.Errorf("%w: %s exists and was not created for this Cluster; check its contents, and delete it",
			errBlocked, name)
	}
	if namespace.owner != "" {
		if err := m.deleteNamespace(ctx, cluster.Name, namespace); err != nil {
			return false, err
		}
	}
	return false, fmt.Errorf("%w: %s is being deleted, and is created again when it is gone", errBlocked, name)
}

// createNamespace creates a Cluster's namespace, or reads the existing one. The owner reference lets the garbage
// collector delete it if the Cluster is deleted while no controller-manager runs.
func (m *Manager) createNamespace(ctx context.Context, cluster *v1alpha1.Cluster) (*namespaceInfo, error) {
	desired := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   v1alpha1.MemberNamespace(cluster.Name),
		Labels: map[string]string{v1alpha1.LabelMember: cluster.Name},
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: clusterKind, Name: cluster.Name, UID: cluster.UID},
		},
	}}
	namespace, err := m.host.Core.Namespaces().Create(ctx, desired, metav1.CreateOptions{FieldManager: v1alpha1.FieldManager})
	if err == nil {
		m.namespaces.Wrote(namespace)
	} else if apierrors.IsAlreadyExists(err) {
		namespace, err = m.host.Core.Namespaces().Get(ctx, desired.Name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, err
	}
	return namespaceInfoOf(namespace), nil
}

// Remove deletes the namespace of a former Pull member, if there is one. Call it when the cache has no Pull member of
// that name.
func (m *Manager) Remove(ctx context.Context, member string) error {
	namespace := m.namespaces.Get("", v1alpha1.MemberNamespace(member))
	if namespace == nil || namespace.owner == "" {
		return nil
	}
	return m.deleteNamespace(ctx, member, namespace)
}

// deleteNamespace deletes a namespace if a live read shows that its Cluster is gone. It revokes the agent's permissions
// first, because emptying a namespace takes seconds.
func (m *Manager) deleteNamespace(ctx context.Context, member string, cached *namespaceInfo) error {
	if cached.terminating {
		return m.finishDeletion(ctx, member)
	}
	cluster, err := m.host.Client.FederationV1alpha1().Clusters().Get(ctx, member, metav1.GetOptions{})
	if ignoreNotFound(err) != nil {
		return err
	}
	if err == nil && cluster.UID == cached.owner {
		return nil
	}

	// Deleting a Cluster with --cascade=orphan removes the owner reference, and the cache may not show that yet.
	name := v1alpha1.MemberNamespace(member)
	namespace, err := m.host.Core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ignoreNotFound(err)
	}
	live := namespaceInfoOf(namespace)
	if live.uid != cached.uid || live.owner != cached.owner {
		return nil
	}

	if err := m.revokePermissions(ctx, name); err != nil {
		return err
	}
	if live.terminating {
		return nil
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &cached.uid}}
	if err := m.host.Core.Namespaces().Delete(ctx, name, options); err != nil {
		return ignoreNotFound(fmt.Errorf("deleting the namespace %s: %w", name, err))
	}
	glog.Infof("Member %s has left, so its namespace %s is deleted", member, name)
	return nil
}

// finishDeletion helps a terminating namespace to go. If the garbage collector started the deletion, the agent may
// still have its permissions.
func (m *Manager) finishDeletion(ctx context.Context, member string) error {
	namespace := v1alpha1.MemberNamespace(member)
	var revokeErr error
	if m.bindings.Get(namespace, v1alpha1.AgentAccount) != nil {
		revokeErr = m.revokePermissions(ctx, namespace)
	}
	return errors.Join(revokeErr, m.removeFinalizers(ctx, member))
}

// removeFinalizers removes the finalizers from the two objects that an agent may write. Otherwise an agent could block
// the deletion of its namespace, and so the reuse of its member's name.
func (m *Manager) removeFinalizers(ctx context.Context, member string) error {
	namespace := v1alpha1.MemberNamespace(member)
	var leaseErr, announceErr error
	if m.cachedLease(member).HasFinalizers {
		_, leaseErr = m.host.Leases.Leases(namespace).
			Patch(ctx, v1alpha1.HeartbeatLease, types.MergePatchType, []byte(removeLeaseFinalizers), metav1.PatchOptions{})
	}
	if announce := m.cachedAnnounce(member); announce != nil && len(announce.Finalizers) > 0 {
		_, announceErr = m.host.Client.FederationV1alpha1().MemberClusterAnnounces(namespace).
			Patch(ctx, member, types.MergePatchType, []byte(removeAnnounceFinalizers), metav1.PatchOptions{})
	}
	if err := errors.Join(ignoreNotFound(leaseErr), ignoreNotFound(announceErr)); err != nil {
		return fmt.Errorf("removing the finalizers in %s: %w", namespace, err)
	}
	return nil
}
