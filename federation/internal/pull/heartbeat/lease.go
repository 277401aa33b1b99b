// Package heartbeat implements both sides of a Pull member's heartbeat.
//
// On a host, a Listener times the renewals of one member's Lease. In the agent, Hosts runs one sender for each host,
// which renews that Lease and writes the announce. From the results, Hosts elects the host to follow.
//
// The package guarantees that:
//   - no two clocks are compared: a heartbeat is any change of renewTime, timed by the process that sees it;
//   - missing heartbeats count only while the host is known to work;
//   - a heartbeat costs one write, and an announce is written only when it changes;
//   - one or two failed heartbeats don't change the election.
//
// The election is not a lock: for up to three heartbeats, two hosts can both show that they are elected.
package heartbeat

import (
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// The number of lease durations without a heartbeat after which a member is Late, and Stopped.
const (
	LateAfter    = 3
	StoppedAfter = 5
)

// DurationOf returns a Pull member's lease duration, which is the time between its heartbeats.
func DurationOf(spec v1alpha1.ClusterSpec) time.Duration {
	return time.Duration(ptr.Deref(spec.LeaseDurationSeconds, v1alpha1.DefaultLeaseDurationSeconds)) * time.Second
}

// Lease holds the fields that Atoll reads from one version of a heartbeat Lease. The zero value means no Lease.
type Lease struct {
	UID      types.UID
	Duration time.Duration
	// HasFinalizers is true only if someone else, such as a misbehaving agent, has added one.
	HasFinalizers bool

	resourceVersion string
	holder          string
	renewTime       time.Time
}

// LeaseOf returns the fields that Atoll reads from a Lease object.
func LeaseOf(lease *coordinationv1.Lease) Lease {
	l := Lease{
		UID:             lease.UID,
		Duration:        time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
		HasFinalizers:   len(lease.Finalizers) > 0,
		resourceVersion: lease.ResourceVersion,
		holder:          ptr.Deref(lease.Spec.HolderIdentity, ""),
	}
	if lease.Spec.RenewTime != nil {
		l.renewTime = lease.Spec.RenewTime.Time
	}
	return l
}

// isRenewalOf reports whether l is a heartbeat, given the last version that was seen.
func (l Lease) isRenewalOf(last Lease) bool {
	return l.UID == last.UID && !l.renewTime.IsZero() && !l.renewTime.Equal(last.renewTime)
}

// isOlderThan reports whether l is an earlier version of other. A watch delivers those when it lags behind a read.
func (l Lease) isOlderThan(other Lease) bool {
	order, err := resourceversion.CompareResourceVersion(l.resourceVersion, other.resourceVersion)
	return l.UID == other.UID && err == nil && order < 0
}

// NewLeaseClient returns a client that uses protobuf for lists and watches too. An API server accepts times that no
// client can decode from JSON, so with JSON one member's Lease could break the list of all of them.
func NewLeaseClient(restConfig *rest.Config, client *http.Client) (*coordinationv1client.CoordinationV1Client, error) {
	restConfig = rest.CopyConfig(restConfig)
	restConfig.ContentType = runtime.ContentTypeProtobuf
	return coordinationv1client.NewForConfigAndClient(restConfig, client)
}
