// Package delivery carries bundles into members. Every source takes this one path: its controller
// renders a Bundle, puts it into the Lane of each placed member, and reads back a Result.
//
// It guarantees that:
//   - it deletes nothing: a bundle that is dropped is only forgotten;
//   - it writes only by server-side apply, and only an object that is absent, its source's, or being
//     adopted;
//   - an object that is as wished costs no request, after a restart too;
//   - lanes share no queue, worker, watch or backoff.
package delivery

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
)

// annotationDigest holds a digest of an object's Content, if it has any. With it, a watch of metadata
// alone tells whether the wished content was applied, whatever the server has normalised or defaulted.
const annotationDigest = v1alpha1.KeyPrefix + "digest"

// Source names the object on the host that a bundle comes from, as the source annotation does.
type Source string

// NewSource returns the Source for the object of a kind with the given cache key.
func NewSource(kind, key string) Source {
	return Source(kind + "/" + key)
}

// Key returns the source's cache key.
func (s Source) Key() string {
	_, key, _ := strings.Cut(string(s), "/")
	return key
}

// Object is one wished object in a member.
type Object struct {
	Resource schema.GroupVersionResource
	Kind     string
	cache.ObjectName
	Labels, Annotations map[string]string
	// Content holds the top-level fields beside apiVersion, kind and metadata, as decoded JSON.
	Content map[string]any
}

func (o *Object) String() string {
	return o.Kind + "/" + o.Name
}

func (o *Object) isNamespace() bool {
	return o.Resource.GroupResource() == schema.GroupResource{Resource: "namespaces"}
}

// Owner is on whose behalf objects are written.
type Owner struct {
	Federation string
	Source     Source
	SourceUID  types.UID
	// Adopt allows taking over objects that nobody has marked.
	Adopt bool
}

// Bundle is all that one source wishes in a member. It never changes, so lanes share it.
type Bundle struct {
	owner   Owner
	objects []markedObject
}

// markedObject is an Object with its owner's marks.
type markedObject struct {
	Object
	metadataDigest digest
}

// NewBundle marks copies of objects as owner's. They are applied in this order, so a Namespace goes
// before what is in it.
func NewBundle(owner Owner, objects ...Object) (*Bundle, error) {
	b := &Bundle{owner: owner, objects: make([]markedObject, len(objects))}
	for i, o := range objects {
		o.Labels = with(o.Labels, v1alpha1.LabelFederation, owner.Federation)
		o.Annotations = with(o.Annotations, v1alpha1.AnnotationSource, string(owner.Source))
		o.Annotations[v1alpha1.AnnotationSourceUID] = string(owner.SourceUID)
		if len(o.Content) > 0 {
			content, err := json.Marshal(o.Content)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", &o, err)
			}
			sum := sha256.Sum256(append([]byte(owner.SourceUID), content...))
			o.Annotations[annotationDigest] = hex.EncodeToString(sum[:len(digest{})])
		}
		b.objects[i] = markedObject{Object: o, metadataDigest: digestMetadata(o.Labels, o.Annotations)}
	}
	return b, nil
}

// Source returns the source that the bundle comes from.
func (b *Bundle) Source() Source {
	return b.owner.Source
}

// equal reports whether two bundles wish the same.
func (b *Bundle) equal(other *Bundle) bool {
	return b == other || b.owner == other.owner && slices.EqualFunc(b.objects, other.objects, func(x, y markedObject) bool {
		return x.Resource == y.Resource && x.ObjectName == y.ObjectName && x.metadataDigest == y.metadataDigest
	})
}

// with returns a copy of m with one more entry.
func with(m map[string]string, key, value string) map[string]string {
	out := make(map[string]string, len(m)+1)
	maps.Copy(out, m)
	out[key] = value
	return out
}

type digest [16]byte

func digestMetadata(labels, annotations map[string]string) digest {
	hash := sha256.New()
	for _, m := range []map[string]string{labels, annotations} {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			fmt.Fprintf(hash, "%q=%q", key, m[key])
		}
		fmt.Fprintln(hash)
	}
	return digest(hash.Sum(nil))
}
