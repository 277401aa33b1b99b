package manager

import (
	"context"
	"sync"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/atoll-federation/atoll/federation/client/clientset/scheme"
	"github.com/atoll-federation/atoll/federation/client/informers"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/controller/autofederate"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/controller/source"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/process"
)

// runControllers is the leader's work. It returns once ctx has ended and no worker runs.
func runControllers(ctx context.Context, cfg *config.Config, clients *hostClients, m *process.Monitoring) error {
	m.Enter(process.SyncingCaches)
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
		Namespace:  cfg.Namespace,
		Events:     events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: userAgent}),
		Metrics:    m.Registry,
		Clock:      clock.RealClock{},
	}

	factory := informers.NewSharedInformerFactoryWithOptions(clients.atoll, 0, informers.WithTransform(dropManagedFields))
	api := factory.Federation().V1alpha1()
	dispatcher := delivery.NewDispatcher(delivery.OptionsFrom(cfg), host.Clock, host.Metrics)
	dispatcher.UseWorks(clients.works)
	clusters, err := cluster.NewController(host, cluster.OptionsFrom(cfg), api.Clusters(), dispatcher)
	if err != nil {
		return err
	}
	sources, err := source.NewController(host, cfg, api, dispatcher, clusters.Heard)
	if err != nil {
		return err
	}
	labelled, err := autofederate.NewController(host, cfg, api.FederatedNamespaces())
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
	caches := sources.Start(ctx)
	caches["Clusters and the Secrets in "+cfg.Namespace], caches["Namespaces"] = clusters.Synced(), labelled.Synced()
	for what, synced := range caches {
		if !controller.AwaitSync(ctx, synced, what, "nothing is delivered") {
			return nil
		}
	}
	glog.Infof("Running the federation %s", cfg.FederationName)
	m.Enter(process.Working)
	sources.Run(ctx)
	return nil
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
