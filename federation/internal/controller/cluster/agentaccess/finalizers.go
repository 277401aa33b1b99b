package agentaccess

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

const (
	announceUnblocked = `{"metadata":{"finalizers":null}}`
	// The server refuses a patch that leaves in the Lease a time which it can't read back from JSON.
	leaseUnblocked = `{"metadata":{"finalizers":null,"managedFields":[{}]},"spec":{"acquireTime":null,"renewTime":null}}`
)

// unblock takes the finalizers off the two objects that an agent may write, so that it can't keep a namespace
// that is being deleted, and with it the member's name.
func (k *Keeper) unblock(ctx context.Context, member string) error {
	namespace := v1alpha1.MemberNamespace(member)
	var leaseErr, announceErr error
	if k.lease(member).HasFinalizers {
		_, leaseErr = k.host.Leases.Leases(namespace).Patch(ctx, v1alpha1.HeartbeatLease, types.MergePatchType, []byte(leaseUnblocked), metav1.PatchOptions{})
	}
	if announce := k.announces.Get(namespace, member); announce != nil && len(announce.Finalizers) > 0 {
		_, announceErr = k.host.Client.FederationV1alpha1().MemberClusterAnnounces(namespace).Patch(ctx, member, types.MergePatchType, []byte(announceUnblocked), metav1.PatchOptions{})
	}
	if err := errors.Join(ignoreNotFound(leaseErr), ignoreNotFound(announceErr)); err != nil {
		return fmt.Errorf("taking off the finalizers in %s: %w", namespace, err)
	}
	return nil
}
