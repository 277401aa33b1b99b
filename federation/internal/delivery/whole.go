package delivery

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/health"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// readsWhole reports whether the objects of a kind are read whole, and not as metadata.
func (o Options) readsWhole(kind schema.GroupKind) bool {
	return health.RunsPods(kind) || health.Judges(kind) && slices.Contains(o.WorkloadKinds, kind)
}

// gist is all that is kept of an object beyond its metadata.
type gist struct {
	health health.Object
	// replicas is spec.replicas of a kind that can be scaled.
	replicas int32
	// runDigest is the digest of a Job that has a time to live.
	runDigest string
}

// wholeObject is an object that was read whole, and cut down at once.
type wholeObject struct {
	metav1.PartialObjectMetadata
	gist gist
}

func (o *wholeObject) DeepCopyObject() runtime.Object {
	return &wholeObject{*o.DeepCopy(), o.gist}
}

func decodeWhole(kind schema.GroupKind, raw []byte) (*wholeObject, error) {
	o := &wholeObject{gist: gist{health: health.Of(kind, raw)}}
	if err := kjson.Unmarshal(raw, &o.PartialObjectMetadata); err != nil {
		return nil, err
	}
	if kind != health.Job && !manifest.IsScalable(kind) {
		return o, nil
	}
	var content struct {
		Spec struct {
			Replicas   int32  `json:"replicas"`
			TimeToLive *int32 `json:"ttlSecondsAfterFinished"`
		} `json:"spec"`
	}
	if err := kjson.Unmarshal(raw, &content); err != nil {
		return nil, err
	}
	if o.gist.replicas = content.Spec.Replicas; content.Spec.TimeToLive != nil {
		o.gist.runDigest = o.Annotations[bundle.AnnotationDigest]
	}
	return o, nil
}

func (o *wholeObject) observe() *observed {
	live := observe(&o.PartialObjectMetadata)
	live.gist = new(o.gist)
	return live
}

// wholeClient lists and watches a kind in all namespaces, as wholeObjects.
type wholeClient struct {
	rest     rest.Interface
	resource servedKind
}

func (c wholeClient) request(options metav1.ListOptions) *rest.Request {
	return c.rest.Get().AbsPath(apiPath(c.resource.GroupVersion()), c.resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (c wholeClient) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	body, err := bodyOf(c.request(options).Do(ctx))
	if err != nil {
		return nil, err
	}
	var page metav1.List
	if err := kjson.Unmarshal(body, &page); err != nil {
		return nil, err
	}
	list := &metainternalversion.List{ListMeta: page.ListMeta}
	for _, item := range page.Items {
		object, err := decodeWhole(c.resource.kind.GroupKind(), item.Raw)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, object)
	}
	return list, nil
}

func (c wholeClient) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	stream, err := c.request(options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	events := wholeEvents{kind: c.resource.kind.GroupKind(), stream: stream, decoder: json.NewDecoder(stream)}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(events, reporter), nil
}

// wholeEvents is a watch.Decoder. That of client-go knows no custom kinds.
type wholeEvents struct {
	kind    schema.GroupKind
	stream  io.Closer
	decoder *json.Decoder
}

func (e wholeEvents) Decode() (watch.EventType, runtime.Object, error) {
	var event metav1.WatchEvent
	if err := e.decoder.Decode(&event); err != nil {
		return "", nil, err
	}
	if watch.EventType(event.Type) == watch.Error {
		status := &metav1.Status{}
		return watch.Error, status, kjson.Unmarshal(event.Object.Raw, status)
	}
	object, err := decodeWhole(e.kind, event.Object.Raw)
	return watch.EventType(event.Type), object, err
}

func (e wholeEvents) Close() {
	_ = e.stream.Close() // nothing was written
}
