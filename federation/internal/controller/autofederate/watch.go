package autofederate

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	informers "github.com/atoll-federation/atoll/federation/client/informers/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/render"
)

// watchNamespaces returns an informer, not yet started, of the Namespaces that may be wanted, or whose
// label is mistyped.
func watchNamespaces(core corev1client.CoreV1Interface, cfg *config.Config, queue controller.Queue) (cache.SharedIndexInformer, error) {
	source := cache.NewFilteredListWatchFromClient(core.RESTClient(), "namespaces", metav1.NamespaceAll, func(list *metav1.ListOptions) {
		if !cfg.FederateAllNamespaces {
			list.LabelSelector = v1alpha1.LabelFederate
		}
	})
	informer := cache.NewTypedSharedIndexInformer[*corev1.Namespace](cache.NewSharedIndexInformer(source, &corev1.Namespace{}, 0, nil))
	if err := informer.SetTransform(trim); err != nil {
		return nil, err
	}
	_, err := informer.AddTypedEventHandler(wake(queue, func(*corev1.Namespace) bool { return true }))
	return informer, err
}

// trim keeps out of memory the bulk of a Namespace, none of which a decision reads.
func trim(obj any) (any, error) {
	if namespace, ok := obj.(*corev1.Namespace); ok {
		namespace.ManagedFields, namespace.Spec, namespace.Status = nil, corev1.NamespaceSpec{}, corev1.NamespaceStatus{}
		delete(namespace.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	return obj, nil
}

func watchSources(informer informers.FederatedNamespaceIndexInformer, queue controller.Queue) error {
	_, err := informer.AddTypedEventHandler(wake(queue, render.IsAutoFederated))
	return err
}

// wake queues the name of each object that matters, with changes ahead of the initial list. Every deletion
// matters: that of somebody else's source frees its name.
func wake[T cache.Object](queue controller.Queue, matters func(T) bool) cache.TypedResourceEventHandler[T] {
	changed := func(obj T, initial bool) {
		switch {
		case !matters(obj):
		case initial:
			queue.Backfill(obj.GetName())
		default:
			queue.Deliver(obj.GetName())
		}
	}
	return cache.TypedResourceEventHandlerDetailedFuncs[T]{
		AddFunc:    changed,
		UpdateFunc: func(_, obj T) { changed(obj, false) },
		DeleteFunc: func(obj cache.DeletedObject[T]) { queue.Deliver(obj.GetKey()) },
	}
}
