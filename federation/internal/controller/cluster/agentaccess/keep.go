package agentaccess

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/pull/heartbeat"
	"github.com/atoll-federation/atoll/util/text"
)

// errBlocked marks what no retry mends.
var errBlocked = errors.New("its namespace can't be used")

// State is how a member's namespace stands.
type State struct {
	// Listed is false until the watches can be trusted. Nothing but Problem is known then.
	Listed bool
	// Owned is whether the namespace exists, and is the Cluster's. Nothing in any other counts.
	Owned bool
	// Problem is why the namespace can't be set up.
	Problem string
	Lease   heartbeat.Lease
	// Announce is nil if there is none.
	Announce *v1alpha1.MemberClusterAnnounce
}

// Keep makes the Cluster's namespace be as it should, and returns how it stands even if it fails.
func (k *Keeper) Keep(ctx context.Context, cluster *v1alpha1.Cluster) (s State, err error) {
	k.need()
	for _, w := range k.watches() {
		if synced, failure := w.State(); !synced {
			if isLasting(failure) {
				s.Problem = text.Message("the controller-manager lacks a CRD or a right for Pull members; install them with atollctl init or the chart: " + failure.Error())
			}
			return s, nil
		}
	}
	s.Listed = true
	if s.Owned, err = k.keepNamespace(ctx, cluster); s.Owned {
		err = k.keepContents(ctx, cluster)
		s.Lease, s.Announce = k.lease(cluster.Name), k.announces.Get(v1alpha1.MemberNamespace(cluster.Name), cluster.Name)
	}
	if isLasting(err) {
		s.Problem = text.Message(err.Error())
	}
	return s, err
}

func isLasting(err error) bool {
	return errors.Is(err, errBlocked) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
}

// ReadLease returns a member's Lease as it is now, and the zero Lease if there is none.
func (k *Keeper) ReadLease(ctx context.Context, member string) (heartbeat.Lease, error) {
	lease, err := k.host.Leases.Leases(v1alpha1.MemberNamespace(member)).Get(ctx, v1alpha1.HeartbeatLease, metav1.GetOptions{})
	if err != nil {
		return heartbeat.Lease{}, ignoreNotFound(err)
	}
	return heartbeat.LeaseOf(lease), nil
}

// Answer writes the host's terms into a member's announce, if it has one and they have changed.
func (k *Keeper) Answer(ctx context.Context, member string, terms v1alpha1.MemberClusterAnnounceStatus) error {
	namespace := v1alpha1.MemberNamespace(member)
	if announce := k.announces.Get(namespace, member); announce == nil || equality.Semantic.DeepEqual(announce.Status, terms) {
		return nil
	}
	// With no resource version, an agent that keeps writing can't keep the answer out.
	patch, err := json.Marshal([]map[string]any{{"op": "add", "path": "/status", "value": terms}})
	if err != nil {
		return err
	}
	written, err := k.host.Client.FederationV1alpha1().MemberClusterAnnounces(namespace).
		Patch(ctx, member, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: v1alpha1.FieldManager}, "status")
	if err != nil {
		return ignoreNotFound(fmt.Errorf("answering the announce: %w", err))
	}
	k.announces.Wrote(written)
	return nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
