// Package heartbeat is how a Pull member and its hosts know of each other. On a host, a Listener times one
// member's Lease. In the member, Hosts renews that Lease on every host, announces the cluster, and elects
// the host to follow.
//
// It guarantees that:
//   - no two clocks are compared: a beat is a change of renewTime, timed by whoever sees it;
//   - silence counts only while the host is seen to work;
//   - a beat costs one write, and an announce is written only when it changes;
//   - one or two failed beats change no election.
//
// It is no fence: for up to three beats, two hosts can each show that they are elected.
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

// The number of silent durations after which a member is Late, and Stopped.
const (
	LateAfter    = 3
	StoppedAfter = 5
)

// DurationOf returns the time between the beats of a Pull member.
func DurationOf(spec v1alpha1.ClusterSpec) time.Duration {
	return time.Duration(ptr.Deref(spec.LeaseDurationSeconds, v1alpha1.DefaultLeaseDurationSeconds)) * time.Second
}

// Lease is what matters of one version of a heartbeat Lease. The zero Lease stands for none.
type Lease struct {
	UID      types.UID
	Duration time.Duration
	// HasFinalizers is what an agent that misbehaves can bring about.
	HasFinalizers bool

	version string
	holder  string
	renewed time.Time
}

// LeaseOf returns what matters of a Lease.
func LeaseOf(lease *coordinationv1.Lease) Lease {
	l := Lease{
		UID: lease.UID, version: lease.ResourceVersion, holder: ptr.Deref(lease.Spec.HolderIdentity, ""),
		HasFinalizers: len(lease.Finalizers) > 0,
		Duration:      time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
	}
	if lease.Spec.RenewTime != nil {
		l.renewed = lease.Spec.RenewTime.Time
	}
	return l
}

// NewLeaseClient returns a client that speaks protobuf in lists and watches too. A server takes times that no
// client can read back from JSON, so one Lease could fail the list that all members' are in.
func NewLeaseClient(config *rest.Config, client *http.Client) (*coordinationv1client.CoordinationV1Client, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	return coordinationv1client.NewForConfigAndClient(config, client)
}

// renews reports whether l is a beat, given the last version that was seen.
func (l Lease) renews(last Lease) bool {
	return l.UID == last.UID && !l.renewed.IsZero() && !l.renewed.Equal(last.renewed)
}

// predates reports whether l is an older version of other, as a watch that lags behind a read brings.
func (l Lease) predates(other Lease) bool {
	order, err := resourceversion.CompareResourceVersion(l.version, other.version)
	return l.UID == other.UID && err == nil && order < 0
}
