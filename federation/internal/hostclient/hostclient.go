// Package hostclient builds clients for Atoll's API on which one object can't make a list or a watch fail.
//
// An API server stores two things that Go can't decode:
//   - Very deep nesting. It is truncated far past manifest.MaxDepth, so the manifest or the patch is still refused.
//   - Some timestamps. They are read as the current time.
//
// No object is dropped and no other field changes, so a source never seems deleted or empty.
package hostclient

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	jsonfields "k8s.io/apimachinery/third_party/forked/golang/json"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/client/clientset/scheme"
	typed "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/util/jsondepth"
)

// New returns a client that has its own rate limit, and uses httpClient's connections.
func New(config *rest.Config, httpClient *http.Client) (typed.FederationV1alpha1Interface, error) {
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.GroupVersion = &v1alpha1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer{scheme.Codecs.WithoutConversion()}
	truncating := *httpClient
	truncating.Transport = jsondepth.Truncate(cmp.Or(httpClient.Transport, http.DefaultTransport))
	client, err := rest.RESTClientForConfigAndClient(config, &truncating)
	if err != nil {
		return nil, err
	}
	return typed.New(client), nil
}

// NewForConfig is like New, but creates the HTTP client.
func NewForConfig(config *rest.Config) (typed.FederationV1alpha1Interface, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return New(config, httpClient)
}

type serializer struct {
	runtime.NegotiatedSerializer
}

func (s serializer) DecoderToVersion(d runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return decoder{s.NegotiatedSerializer.DecoderToVersion(d, version)}
}

// decoder reads an invalid timestamp as the current time. That restarts a timer, so nothing is deleted or moved early.
// The format date-time of a schema allows such timestamps, for example 2030-01-01T00:00:00+99:99.
type decoder struct {
	runtime.Decoder
}

func (d decoder) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	object, kind, err := d.Decoder.Decode(data, defaults, into)
	if _, invalidTime := errors.AsType[*time.ParseError](err); !invalidTime {
		return object, kind, err
	}
	var value any
	t, known := scheme.Scheme.AllKnownTypes()[*kind]
	if !known || utiljson.Unmarshal(data, &value) != nil {
		return nil, kind, err
	}
	data, err = json.Marshal(replaceInvalidTimes(value, t))
	if err != nil {
		return nil, kind, err
	}
	return d.Decoder.Decode(data, defaults, into)
}

// replaceInvalidTimes modifies and returns value, which is decoded JSON for the type t. It goes by the type, so that it
// changes no text in a manifest or a message.
func replaceInvalidTimes(value any, t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := value.(type) {
	case string:
		if t == reflect.TypeFor[metav1.Time]() && new(metav1.Time).UnmarshalQueryParameter(value) != nil {
			return metav1.Now()
		}
	case []any:
		if t.Kind() != reflect.Slice {
			return value
		}
		for i, item := range value {
			value[i] = replaceInvalidTimes(item, t.Elem())
		}
	case map[string]any:
		for key, child := range value {
			if field, _, _, err := jsonfields.LookupPatchMetadataForStruct(t, key); err == nil {
				value[key] = replaceInvalidTimes(child, field)
			}
		}
	}
	return value
}
