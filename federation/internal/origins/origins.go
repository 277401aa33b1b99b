// Package origins keeps the Secrets and ConfigMaps of the host that are labelled for being copied, in the
// form in which members get them. It reads no others.
package origins

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// Selector finds the origins among Secrets and ConfigMaps.
const Selector = v1alpha1.LabelCopy + "=true"

var kinds = []struct {
	schema.GroupKind
	resource string
	example  runtime.Object
}{
	{manifest.Secret, "secrets", &corev1.Secret{}},
	{manifest.ConfigMap, "configmaps", &corev1.ConfigMap{}},
}

// Origin is a labelled object of the host. Nobody changes it.
type Origin struct {
	metav1.ObjectMeta
	// Copy is unset if there is a Refusal.
	Copy    manifest.Object
	Refusal error
	// Version changes with Copy. It is salted with the object's UID, which only its readers know.
	Version string
}

// Cache holds every Origin.
type Cache struct {
	client    metadata.Interface
	informers map[schema.GroupKind]cache.SharedIndexInformer
	synced    chan struct{}
}

// NewCache returns a Cache that calls changed for each Origin that comes, goes or changes.
func NewCache(host controller.Host, ignored manifest.Ignored, changed func(namespace string, ref manifest.Ref)) (*Cache, error) {
	c := &Cache{client: host.Metadata, informers: map[schema.GroupKind]cache.SharedIndexInformer{}, synced: make(chan struct{})}
	for _, kind := range kinds {
		source := cache.NewFilteredListWatchFromClient(host.Core.RESTClient(), kind.resource, metav1.NamespaceAll, func(options *metav1.ListOptions) {
			options.LabelSelector = Selector
		})
		informer := cache.NewSharedIndexInformer(source, kind.example, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		if err := informer.SetTransform(func(obj any) (any, error) { return convert(obj, ignored), nil }); err != nil {
			return nil, err
		}
		if _, err := cache.NewTypedSharedIndexInformer[*Origin](informer).AddTypedEventHandler(controller.OnChange[*Origin](func(key string) {
			name, _ := cache.ParseObjectName(key) // OnChange made it
			changed(name.Namespace, manifest.Ref{GroupKind: kind.GroupKind, Name: name.Name})
		})); err != nil {
			return nil, err
		}
		c.informers[kind.GroupKind] = informer
	}
	return c, nil
}

// convert leaves alone what it has converted before.
func convert(obj any, ignored manifest.Ignored) any {
	o := &Origin{}
	switch obj := obj.(type) {
	case *corev1.Secret:
		o.Copy, o.Refusal = manifest.CopySecret(obj, ignored)
	case *corev1.ConfigMap:
		o.Copy = manifest.CopyConfigMap(obj, ignored)
	default:
		return obj
	}
	meta := obj.(metav1.Object)
	o.Namespace, o.Name, o.ResourceVersion = meta.GetNamespace(), meta.GetName(), meta.GetResourceVersion()
	hash := sha256.New()
	fmt.Fprint(hash, meta.GetUID())
	_ = json.NewEncoder(hash).Encode(o.Copy) // strings and maps of them
	o.Version = hex.EncodeToString(hash.Sum(nil)[:16])
	return o
}

// Start watches until ctx ends. Nobody waits for that: a reflector can sleep through a minute of backoff.
func (c *Cache) Start(ctx context.Context) {
	var listed []cache.DoneChecker
	for _, informer := range c.informers {
		go informer.RunWithContext(ctx)
		listed = append(listed, informer.HasSyncedChecker())
	}
	go func() {
		if cache.WaitFor(ctx, "", listed...) {
			close(c.synced)
		}
	}()
}

// Synced is closed once the absence of an Origin means something.
func (c *Cache) Synced() <-chan struct{} {
	return c.synced
}

// Get returns nil if there is no such object, or it lacks the label.
func (c *Cache) Get(namespace string, ref manifest.Ref) *Origin {
	informer := c.informers[ref.GroupKind]
	if informer == nil {
		return nil
	}
	obj, _, _ := informer.GetStore().GetByKey(cache.NewObjectName(namespace, ref.Name).String()) // never fails
	origin, _ := obj.(*Origin)
	return origin
}

// AnyIn reports whether a namespace of the host was last seen to hold an Origin.
func (c *Cache) AnyIn(namespace string) bool {
	for _, informer := range c.informers {
		if keys, _ := informer.GetIndexer().IndexKeys(cache.NamespaceIndex, namespace); len(keys) > 0 { // fails only for an unknown index
			return true
		}
	}
	return false
}

// AnyInNow is AnyIn by live reads.
func (c *Cache) AnyInNow(ctx context.Context, namespace string) (bool, error) {
	for _, kind := range kinds {
		list, err := c.client.Resource(corev1.SchemeGroupVersion.WithResource(kind.resource)).Namespace(namespace).
			List(ctx, metav1.ListOptions{LabelSelector: Selector})
		if err != nil || len(list.Items) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
