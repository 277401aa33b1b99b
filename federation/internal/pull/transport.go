// Package pull is the host's side of delivery to Pull members. It stores each bundle in a Work in the member's
// namespace on the host, and reads the result from the Work's status. Package agent is the other side.
//
// It guarantees that:
//   - Works are kept up to date whether or not the agent is running.
//   - A Work is deleted only after its source was dropped from the lane, never because the lane doesn't know it yet.
//   - A status counts only if it is about the Work's current generation and the member's current cluster ID.
//   - An agent's request to delete passes the same live check as a delete in a Push member.
//   - The cache of Works holds no manifests and no data of copies.
package pull

import (
	"context"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/member"
	"github.com/atoll-federation/atoll/federation/internal/model"
)

// Clients are the clients for Works and their copies Secrets on the host. They should have a rate limiter of their
// own, so that writing Works delays no status update.
type Clients struct {
	Atoll typed.FederationV1alpha1Interface
	Core  corev1client.CoreV1Interface
}

// transport creates the lanes of Pull members, and holds the cache of Works that they share. It implements
// delivery.PullTransport.
type transport struct {
	cfg        *config.Config
	clients    Clients
	dispatcher *delivery.Dispatcher
	clock      clock.PassiveClock
	cache      *workCache
	writes     *prometheus.CounterVec
}

// Register makes a Dispatcher deliver to its Pull members through Works. It must be called before the first member is
// added.
func Register(
	d *delivery.Dispatcher, cfg *config.Config, clients Clients, c clock.PassiveClock, registry prometheus.Registerer,
) {
	t := &transport{cfg: cfg, clients: clients, dispatcher: d, clock: c}
	t.cache = newWorkCache(clients, t.onWorkChanged)
	t.writes = promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "atoll_work_writes_total",
		Help: "Works, and Secrets beside them, written or deleted for the Pull member.",
	}, []string{"member"})
	d.SetPullTransport(t)
}

// NewLane implements delivery.PullTransport.
func (t *transport) NewLane(m member.Handle) delivery.LaneDriver {
	return &workLane{
		BaseLane:      t.dispatcher.NewBaseLane(m.Name),
		clients:       t.clients,
		cache:         t.cache,
		clock:         t.clock,
		namespace:     v1alpha1.MemberNamespace(m.Name),
		clusterID:     m.ClusterID,
		writeLimiter:  flowcontrol.NewTokenBucketRateLimiter(t.cfg.MemberQPS, t.cfg.MemberBurst),
		reportLimiter: flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(reportsPerSecond, reportBurst, t.clock),
		writes:        t.writes.WithLabelValues(m.Name),
		records:       map[string]*workRecord{},
		awaitedFinds:  map[model.SourceRef]bool{},
	}
}

// MemberRemoved implements delivery.PullTransport.
func (t *transport) MemberRemoved(name string) {
	t.writes.DeleteLabelValues(name)
}

// Run implements delivery.PullTransport.
func (t *transport) Run(ctx context.Context) {
	t.cache.run(ctx)
}

// onWorkChanged passes an event for a Work or a copies Secret to the lane of its member.
func (t *transport) onWorkChanged(name cache.ObjectName) {
	member, ok := strings.CutPrefix(name.Namespace, v1alpha1.MemberNamespacePrefix)
	if !ok {
		return
	}
	if lane, ok := t.dispatcher.Lane(member).(*workLane); ok {
		lane.onWorkChanged(name.Name)
	}
}
