package render

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/bundle"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
)

// OriginSelector is the label selector for the Secrets and ConfigMaps that may be copied.
const OriginSelector = v1alpha1.LabelCopy + "=true"

// Origin is a Secret or a ConfigMap on the host that is labelled for being copied. It must not be modified.
type Origin struct {
	// ObjectMeta has only what an informer needs: the namespace, the name and the resource version.
	metav1.ObjectMeta
	// Copy is the object as members get it. It is unset if Err is set.
	Copy manifest.Object
	// Err says why the object can't be copied.
	Err error
	// Version changes whenever Copy does. It is salted with the object's UID, so it can't be used to guess the data.
	Version string
}

// OriginLookup returns an origin, or nil if the host has no such object or the object lacks the label.
type OriginLookup func(namespace string, ref manifest.Ref) *Origin

// NewOrigin converts a Secret or a ConfigMap. It returns nil for any other type.
func NewOrigin(obj any, ignored manifest.IgnoredPrefixes) *Origin {
	o := &Origin{}
	switch obj := obj.(type) {
	case *corev1.Secret:
		o.Copy, o.Err = manifest.CopySecret(obj, ignored)
	case *corev1.ConfigMap:
		o.Copy = manifest.CopyConfigMap(obj, ignored)
	default:
		return nil
	}
	meta := obj.(metav1.Object)
	o.ObjectMeta = metav1.ObjectMeta{
		Namespace:       meta.GetNamespace(),
		Name:            meta.GetName(),
		ResourceVersion: meta.GetResourceVersion(),
	}
	hash := sha256.New()
	fmt.Fprint(hash, meta.GetUID())
	_ = json.NewEncoder(hash).Encode(o.Copy) // strings and maps of strings always encode
	o.Version = hex.EncodeToString(hash.Sum(nil)[:16])
	return o
}

// versionOf returns an origin's version, and "" for a missing origin.
func versionOf(o *Origin) string {
	if o == nil {
		return ""
	}
	return o.Version
}

// addCopies adds each copy to a bundle's objects or to its header. origins[i] is the origin of copies[i], or nil.
//
// If the member is the host, a copy into its origin's namespace would overwrite its origin, so it is protected.
func addCopies(
	header *bundle.Header, objects []manifest.Object, copies []Copy, origins []*Origin, isHost bool,
) []manifest.Object {
	for i, c := range copies {
		switch origin := origins[i]; {
		case origin == nil || origin.Err != nil:
			header.Unresolved = append(header.Unresolved, c.Ref)
		case isHost && c.OriginNamespace == header.NameOf(c.Ref).Namespace:
			header.Protected = append(header.Protected, c.Ref)
		default:
			object := origin.Copy
			object.Ref = c.Ref
			objects = append(objects, object)
		}
	}
	return objects
}
