package simulator

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// apiObject is a pointer to a built-in type.
type apiObject interface {
	runtime.Object
	metav1.ObjectMetaAccessor
}

func metaOf(o apiObject) *metav1.ObjectMeta {
	return o.GetObjectMeta().(*metav1.ObjectMeta)
}

// firstVersion gives all resource versions the same length, so that any of them fits into a stencil.
const firstVersion = 1_000_000_000

// object is one version of an object in one member. The zero object stands for none.
type object struct {
	*shape
	stamp
	phase
}

// stamp is what differs between the objects of one shape and phase.
type stamp struct {
	// cluster and firstVersion, the version at which the object was created, determine its UID.
	cluster               uint64
	firstVersion, version uint32
	created               int64
}

// phase is how far a Deployment has come.
type phase struct {
	// generation counts its specs, and ready is the last one that was rolled out.
	generation, ready int32
}

func (o object) exists() bool {
	return o.shape != nil
}

func (s stamp) uid() types.UID {
	const spread = 0x9e3779b97f4a7c15 // odd, so no two versions give one product
	return formatUID(s.cluster, uint64(s.firstVersion)*spread)
}

func (s stamp) resourceVersion() string {
	return formatVersion(s.version)
}

func formatVersion(version uint32) string {
	return strconv.FormatUint(uint64(version), 10)
}

func formatUID(high, low uint64) types.UID {
	digits := hex.EncodeToString(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, high), low))
	return types.UID(digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:])
}

// typed returns the full object. It is much slower than encode.
func (o object) typed() apiObject {
	typed := o.content.DeepCopyObject().(apiObject)
	meta := metaOf(typed)
	meta.UID = o.uid()
	meta.ResourceVersion = o.resourceVersion()
	meta.CreationTimestamp = metav1.Unix(o.created, 0)
	if deployment, ok := typed.(*appsv1.Deployment); ok {
		setPhase(deployment, o.phase)
	}
	return typed
}

// stencil is the encoding of a shape in one phase, with the offsets at which a stamp is filled in.
type stencil struct {
	data   []byte
	places [3]int
}

type stencilKey struct {
	encoding
	phase
}

// blank is a placeholder stamp, whose encoded values occur in no object by chance.
var blank = stamp{cluster: 0xa7011_51a_b1a4c_ed5, firstVersion: 1, version: 4_093_817_265, created: 4_093_817_266}

// values returns a stamp's fields as they are encoded. Each has the same length for every stamp.
func (s stamp) values(e encoding) [3][]byte {
	created := binary.AppendUvarint(nil, uint64(s.created))
	if !e.protobuf {
		created = time.Unix(s.created, 0).UTC().AppendFormat(nil, time.RFC3339)
	}
	return [3][]byte{[]byte(s.uid()), []byte(s.resourceVersion()), created}
}

// encode copies a stencil that all members share, and fills in the stamp.
func (o object) encode(e encoding) ([]byte, error) {
	s, err := o.stencilFor(stencilKey{e, o.phase})
	if err != nil {
		return nil, err
	}
	data := bytes.Clone(s.data)
	for i, value := range o.values(e) {
		copy(data[s.places[i]:], value)
	}
	return data, nil
}

func (s *shape) stencilFor(key stencilKey) (stencil, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.stencils[key]; ok {
		return known, nil
	}
	data, err := key.encode(key.view(object{s, blank, key.phase}.typed()))
	if err != nil {
		return stencil{}, err
	}
	cut := stencil{data: data}
	for i, value := range blank.values(key.encoding) {
		if bytes.Count(data, value) != 1 {
			return stencil{}, fmt.Errorf("%s %s doesn't have the placeholder %q exactly once", s.kind.Kind, s.name, value)
		}
		cut.places[i] = bytes.Index(data, value)
	}
	s.stencils[key] = cut
	return cut, nil
}
