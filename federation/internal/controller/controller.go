// Package controller holds what all controllers on the host share: their clients (Host), their work queue (Queue), and
// the way they write status (StatusWriter).
//
// All controllers have the same shape. Informer handlers only add names to a Queue. A sync function reads caches, acts,
// and returns an error. Only the Queue retries.
package controller

import (
	"context"
	"time"

	"github.com/golang/glog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/runtime/schema"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/client/clientset"
	"github.com/atoll-federation/atoll/util/deliverer"
)

const (
	// workers is small, because more requests would only wait in the host's API server, and delay those of its users.
	workers = 4
	// syncTimeout limits one sync, so that a request that never gets a response is retried.
	syncTimeout = 30 * time.Second
)

// CRDs is the resource of CustomResourceDefinitions.
var CRDs = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Host gives a controller access to the host cluster.
type Host struct {
	Client clientset.Interface
	// BulkClient has its own rate limit, so that large numbers of reads can't delay status writes.
	BulkClient clientset.Interface
	Core       corev1client.CoreV1Interface
	Apps       appsv1client.AppsV1Interface
	RBAC       rbacv1client.RbacV1Interface
	// Leases is for heartbeats. It shares no rate limit with the leader election.
	Leases   coordinationv1client.CoordinationV1Interface
	Metadata metadata.Interface
	// ID is the host's cluster ID, which is the UID of its kube-system namespace.
	ID      string
	Events  record.EventRecorder
	Metrics prometheus.Registerer
	Clock   clock.WithTickerAndDelayedExecution
}

// Queue is a work queue of the names of one kind of object.
type Queue struct {
	*deliverer.Deliverer[string]
	kind string
}

// NewQueue returns a queue for the objects of a kind, and registers the metric for its depth.
func NewQueue(host Host, kind string) Queue {
	q := Queue{Deliverer: deliverer.New[string](host.Clock), kind: kind}
	promauto.With(host.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name:        "atoll_queue_depth",
		Help:        "Objects on the host that wait for their controller.",
		ConstLabels: prometheus.Labels{"kind": kind},
	}, func() float64 { return float64(q.Len()) })
	return q
}

// Run calls sync for each name that is due, and retries it after an error. It returns when ctx has ended and
// all calls have returned.
func (q Queue) Run(ctx context.Context, sync func(ctx context.Context, name string) error) {
	q.Deliverer.Run(ctx, workers, func(ctx context.Context, name string) error {
		syncCtx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		err := sync(syncCtx, name)
		if err != nil && ctx.Err() == nil {
			glog.Warningf("%s %s: %v; will retry", q.kind, name, err)
		}
		return err
	})
}

// OnChange returns a handler that calls changed with the key of every added, updated or deleted object.
func OnChange[T cache.Object](changed func(key string)) cache.TypedResourceEventHandler[T] {
	key := func(obj T) string { return cache.NewObjectName(obj.GetNamespace(), obj.GetName()).String() }
	return cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc:    func(obj T) { changed(key(obj)) },
		UpdateFunc: func(_, obj T) { changed(key(obj)) },
		DeleteFunc: func(obj cache.DeletedObject[T]) { changed(obj.GetKey()) },
	}
}
