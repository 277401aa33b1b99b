package join

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/atoll-federation/atoll/federation/internal/cli"
)

// part is an object in a member that has one of join's names.
type part struct {
	*metav1.PartialObjectMetadata
	kind   string
	client metadata.ResourceInterface
}

func (p part) String() string {
	return cli.Describe(p.kind, p)
}

func (p part) entry() entry {
	return entry{In: "member", Kind: p.kind, Namespace: p.Namespace, Name: p.Name}
}

func kindOf(o object) string {
	return o.GetObjectKind().GroupVersionKind().Kind
}

// resourceFor is right for the kinds that join makes, whose plurals are regular.
func resourceFor(o object) schema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(o.GetObjectKind().GroupVersionKind())
	return resource
}

// find returns those of some objects that exist, whoever made them, in order.
func (m *member) find(ctx context.Context, objects ...object) (parts []part, err error) {
	for _, o := range objects {
		p := part{kind: kindOf(o), client: m.metadata.Resource(resourceFor(o)).Namespace(o.GetNamespace())}
		switch p.PartialObjectMetadata, err = p.client.Get(ctx, o.GetName(), metav1.GetOptions{}); {
		case err == nil:
			parts = append(parts, p)
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("looking for the %s %s: %w", p.kind, o.GetName(), err)
		}
	}
	return parts, nil
}
