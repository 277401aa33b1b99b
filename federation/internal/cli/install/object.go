package install

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

const (
	kindDefinition = "CustomResourceDefinition"
	kindNamespace  = "Namespace"
	kindDeployment = "Deployment"

	// Every object of an install but its CRDs has this label, with this value.
	labelApp, app = "app.kubernetes.io/name", "atoll"
)

// object is a part of an install: as it is wished, or as the host has it.
type object struct {
	metav1.PartialObjectMetadata
	// manifest is nil for a live object. It has only the fields that are set, which is what an apply must send.
	manifest json.RawMessage
}

// wished encodes an apply configuration, or takes a manifest as it is.
func wished(manifest any) (o *object, err error) {
	o = &object{}
	if o.manifest, err = json.Marshal(manifest); err == nil {
		err = json.Unmarshal(o.manifest, &o.PartialObjectMetadata)
	}
	return o, err
}

// stored gives a server's metadata the kind that it lacks.
func stored(kind metav1.TypeMeta, live *metav1.PartialObjectMetadata) *object {
	return &object{PartialObjectMetadata: metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: live.ObjectMeta}}
}

// MarshalJSON returns the manifest.
func (o *object) MarshalJSON() ([]byte, error) {
	return o.manifest, nil
}

func describe(o *object) string {
	return cli.Describe(o.Kind, o)
}

func resourceOf(kind metav1.TypeMeta) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(kind.GroupVersionKind())
	return resource
}

func ofKind(objects []*object, kind string) []*object {
	return slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return o.Kind != kind })
}

// partition keeps the order within each part.
func partition(objects []*object, test func(*object) bool) (passed, rest []*object) {
	for _, o := range objects {
		if test(o) {
			passed = append(passed, o)
		} else {
			rest = append(rest, o)
		}
	}
	return passed, rest
}
