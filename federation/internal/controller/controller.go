// Package controller holds what every controller on the host has in common. They all have one shape:
// informer handlers only hand names to a deliverer, sync reads caches and returns an error, and the
// deliverer alone retries.
package controller

import (
	"context"
	"time"

	"github.com/golang/glog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	// workers is few, since more would only queue in the host's API server, ahead of its users' requests.
	workers = 4
	// syncTimeout bounds one sync, so that a request the host never answers is retried.
	syncTimeout = 30 * time.Second
)

// CRDs is the resource of CustomResourceDefinitions.
var CRDs = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Host is what a controller is given to work with.
type Host struct {
	Client clientset.Interface
	// BulkClient has a rate limit of its own, for reads that come in floods and must delay no status.
	BulkClient clientset.Interface
	Core       corev1client.CoreV1Interface
	RBAC       rbacv1client.RbacV1Interface
	// Leases is for heartbeats. It shares no rate limit with the leader's election.
	Leases   coordinationv1client.CoordinationV1Interface
	Metadata metadata.Interface
	// ID is the UID of the host's kube-system namespace, by which it is known as a member.
	ID string
	// Namespace is the controller-manager's own namespace.
	Namespace string
	Events    record.EventRecorder
	Metrics   prometheus.Registerer
	Clock     clock.WithTickerAndDelayedExecution
}

// Queue schedules the objects of one kind by name.
type Queue struct {
	*deliverer.Deliverer[string]
	kind string
}

// NewQueue returns a queue for the objects of a kind, and publishes its depth.
func NewQueue(host Host, kind string) Queue {
	q := Queue{Deliverer: deliverer.New[string](host.Clock), kind: kind}
	promauto.With(host.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name:        "atoll_queue_depth",
		Help:        "Objects on the host that wait for their controller.",
		ConstLabels: prometheus.Labels{"kind": kind},
	}, func() float64 { return float64(q.Len()) })
	return q
}

// Run calls sync for each name that is due, and returns once ctx has ended and every call has returned.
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

// OnChange returns a handler that gives the key of every added, changed or deleted object to changed.
func OnChange[T cache.Object](changed func(key string)) cache.TypedResourceEventHandler[T] {
	key := func(obj T) string { return cache.NewObjectName(obj.GetNamespace(), obj.GetName()).String() }
	return cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc:    func(obj T) { changed(key(obj)) },
		UpdateFunc: func(_, obj T) { changed(key(obj)) },
		DeleteFunc: func(obj cache.DeletedObject[T]) { changed(obj.GetKey()) },
	}
}

// AwaitSync returns false if ctx ends first. While it waits, it logs what the host has not listed, and what follows.
func AwaitSync(ctx context.Context, synced <-chan struct{}, what, so string) bool {
	for reminder := time.Tick(10 * time.Second); ; {
		select {
		case <-synced:
			return true
		case <-ctx.Done():
			return false
		case <-reminder:
			glog.Warningf("The host has not listed its %s yet, so %s; check that this credential may list and watch them", what, so)
		}
	}
}
