package manager

import (
	"context"
	"sync"
	"time"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/client/clientset/scheme"
	"github.com/atoll-federation/atoll/federation/client/informers"
	"github.com/atoll-federation/atoll/federation/internal/cluster"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/managerflags"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/program"
	"github.com/atoll-federation/atoll/federation/internal/shortway"
)

// runControllers is the leader's work. It returns once ctx has ended and no worker runs.
func runControllers(ctx context.Context, o *managerflags.Options, clients *hostClients, m *program.Monitoring) error {
	m.Enter(program.SyncingCaches)
	events := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{SpamKeyFunc: spamKey}))
	defer events.Shutdown()
	events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: clients.core.Events("")})
	host := controller.Host{
		Client:     clients.atoll,
		BulkClient: clients.bulk,
		Core:       clients.core,
		RBAC:       clients.rbac,
		Leases:     clients.heartbeats,
		Metadata:   clients.metadata,
		ID:         clients.id,
		Namespace:  o.Namespace,
		Events:     events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: userAgent}),
		Metrics:    m.Registry,
		Clock:      clock.RealClock{},
	}

	factory := informers.NewSharedInformerFactoryWithOptions(clients.atoll, 0, informers.WithTransform(dropManagedFields))
	api := factory.Federation().V1alpha1()
	o.Delivery.Patience = delivery.PatienceFor(o.Cluster)
	dispatcher := delivery.NewDispatcher(o.Delivery, host.Clock, host.Metrics)
	dispatcher.UseWorks(clients.works)
	o.Cluster.Terms = cluster.Terms{Federation: o.Delivery.Federation, Paused: o.Delivery.Paused}
	for _, kind := range o.Delivery.Kinds {
		o.Cluster.Terms.Kinds = append(o.Cluster.Terms.Kinds, kind.String())
	}
	clusters, err := cluster.NewController(host, o.Cluster, api.Clusters(), dispatcher)
	if err != nil {
		return err
	}
	namespaces, err := namespace.NewController(host, o.Namespaces, api, dispatcher)
	if err != nil {
		return err
	}
	labelled, err := shortway.NewController(host, o.Shortway, api.FederatedNamespaces())
	if err != nil {
		return err
	}

	// Nobody waits for the informers to end: they only read, and can sleep through a minute of backoff.
	factory.StartWithContext(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { dispatcher.Run(ctx) })
	wg.Go(func() { clusters.Run(ctx) })
	wg.Go(func() { labelled.Run(ctx) })
	caches := namespaces.Start(ctx)
	caches["Clusters and the Secrets in "+o.Namespace], caches["Namespaces"] = clusters.Synced(), labelled.Synced()
	for what, synced := range caches {
		if !awaitSync(ctx, synced, what) {
			return nil
		}
	}
	glog.Infof("Running the federation %s", o.Delivery.Federation)
	m.Enter(program.Working)
	namespaces.Run(ctx)
	return nil
}

// awaitSync returns false if ctx ends first.
func awaitSync(ctx context.Context, synced <-chan struct{}, what string) bool {
	for reminder := time.Tick(10 * time.Second); ; {
		select {
		case <-synced:
			return true
		case <-ctx.Done():
			return false
		case <-reminder:
			glog.Warningf("The host has not listed its %s yet, so nothing is delivered; check that this credential may list and watch them", what)
		}
	}
}

// spamKey limits an object's events by reason, so that a run of deletes or adoptions crowds out no warning.
func spamKey(event *corev1.Event) string {
	return string(event.InvolvedObject.UID) + "/" + event.Reason
}

// dropManagedFields saves memory. An update without them leaves the stored ones alone.
func dropManagedFields(obj any) (any, error) {
	if object, ok := obj.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	return obj, nil
}
