package simulator

import (
	"encoding/binary"
	"fmt"

	"github.com/munnerz/goautoneg"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

const metadataKind = "PartialObjectMetadata"

// encoding is the format of a response. The zero value means whole objects as JSON.
type encoding struct {
	protobuf, metadataOnly bool
}

// negotiate chooses the encoding that kube-apiserver would, which by default serves no CBOR.
func negotiate(accept string, isList bool) (encoding, error) {
	if accept == "" {
		return encoding{}, nil
	}
	partial := metadataKind
	if isList {
		partial += "List"
	}
	for _, clause := range goautoneg.ParseAccept(accept) {
		var e encoding
		switch clause.Type + "/" + clause.SubType {
		case runtime.ContentTypeCBOR:
			continue
		case runtime.ContentTypeProtobuf:
			e.protobuf = true
		case runtime.ContentTypeJSON, "application/*", "*/*":
		default:
			return encoding{}, unknownf("it can't answer in %q", accept)
		}
		as, group, version := clause.Params["as"], clause.Params["g"], clause.Params["v"]
		e.metadataOnly = as != ""
		if e.metadataOnly && (as != partial || group != metav1.GroupName || version != "v1") {
			break
		}
		return e, nil
	}
	return encoding{}, unknownf("it can't answer in %q", accept)
}

// negotiateStatus chooses the encoding of a Status. It skips the clauses that ask for only metadata.
func negotiateStatus(accept string) encoding {
	for _, clause := range goautoneg.ParseAccept(accept) {
		if mediaType := clause.Type + "/" + clause.SubType; clause.Params["as"] == "" && mediaType != runtime.ContentTypeCBOR {
			return encoding{protobuf: mediaType == runtime.ContentTypeProtobuf}
		}
	}
	return encoding{}
}

func (e encoding) mediaType() string {
	if e.protobuf {
		return runtime.ContentTypeProtobuf
	}
	return runtime.ContentTypeJSON
}

func (e encoding) streamType() string {
	if e.protobuf {
		return runtime.ContentTypeProtobuf + ";stream=watch"
	}
	return runtime.ContentTypeJSON
}

// encode encodes an object whose TypeMeta is set.
func (e encoding) encode(o runtime.Object) ([]byte, error) {
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), e.mediaType())
	return runtime.Encode(info.Serializer, o)
}

// view returns as much of an object as was asked for.
func (e encoding) view(o apiObject) runtime.Object {
	if !e.metadataOnly {
		return o
	}
	partial := &metav1.PartialObjectMetadata{ObjectMeta: *metaOf(o)}
	partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(metadataKind))
	return partial
}

// frame returns an event of a watch, given its encoded object.
func (e encoding) frame(event watch.EventType, object []byte) ([]byte, error) {
	if !e.protobuf {
		return fmt.Appendf(nil, "{\"type\":%q,\"object\":%s}\n", event, object[:len(object)-len("\n")]), nil
	}
	const prefix = 4
	message := metav1.WatchEvent{Type: string(event), Object: runtime.RawExtension{Raw: object}}
	frame := make([]byte, prefix+message.Size())
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-prefix))
	_, err := message.MarshalToSizedBuffer(frame[prefix:])
	return frame, err
}
