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
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/controller/autofederate"
	"github.com/atoll-federation/atoll/federation/internal/controller/cluster"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/lifecycle"
	"github.com/atoll-federation/atoll/federation/internal/managerflags"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/federation/internal/namespace"
	"github.com/atoll-federation/atoll/federation/internal/program"
	"github.com/atoll-federation/atoll/federation/internal/workload"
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

	factory := newFactory(clients)
	api := factory.Federation().V1alpha1()
	o.Delivery.Patience = delivery.PatienceFor(o.Cluster)
	dispatcher := delivery.NewDispatcher(o.Delivery, host.Clock, host.Metrics)
	dispatcher.UseWorks(clients.works)
	o.Cluster.Terms = cluster.Terms{
		Federation: o.Delivery.Federation, Paused: o.Delivery.Paused, Kinds: names(o.Delivery.Kinds), WorkloadKinds: names(o.Delivery.WorkloadKinds),
	}
	clusters, err := cluster.NewController(host, o.Cluster, api.Clusters(), dispatcher)
	if err != nil {
		return err
	}
	crowd := lifecycle.NewCrowd(o.Namespaces.MaxPendingDeletions, host.Metrics)
	namespaces, err := namespace.NewController(host, o.Namespaces, api, dispatcher, crowd)
	if err != nil {
		return err
	}
	workloads, err := workload.NewController(workload.Config{
		Options: o.Workloads, Host: host, Dispatcher: dispatcher, Crowd: crowd,
		Workloads:  newFactory(clients).Federation().V1alpha1().FederatedWorkloads(),
		Namespaces: api.FederatedNamespaces().Lister(), Origins: namespaces.Origins(),
		Heard: clusters.Heard, TimeToNotice: o.Cluster.TimeToNotice(), ContentsChanged: namespaces.ContentsChanged,
	})
	if err != nil {
		return err
	}
	namespaces.Serve(workloads)
	labelled, err := autofederate.NewController(host, o.Shortway, api.FederatedNamespaces())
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
		if !controller.AwaitSync(ctx, synced, what, "nothing is delivered") {
			return nil
		}
	}
	glog.Infof("Running the federation %s", o.Delivery.Federation)
	m.Enter(program.Working)
	wg.Go(func() { workloads.Run(ctx) })
	namespaces.Run(ctx)
	return nil
}

func newFactory(clients *hostClients) informers.SharedInformerFactory {
	return informers.NewSharedInformerFactoryWithOptions(clients.atoll, 0, informers.WithTransform(dropManagedFields))
}

func names(kinds manifest.Kinds) (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.String())
	}
	return names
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
