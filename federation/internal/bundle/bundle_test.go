package bundle

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestNewDoesNotModifyItsInput(t *testing.T) {
	labels := map[string]string{"team": "a"}
	teamBundle(t, namespaceObject("team", labels))
	if len(labels) != 1 {
		t.Errorf("the caller's labels became %v", labels)
	}
}

func TestContentDigestIsSalted(t *testing.T) {
	digestFor := func(sourceUID types.UID) string {
		b, err := New(Header{Owner: Owner{SourceUID: sourceUID}}, configMap("it"))
		check(t, err)
		return b.Objects[0].Annotations[AnnotationDigest]
	}
	if a, b := digestFor("source-1"), digestFor("source-2"); a == "" || a == b {
		t.Errorf("two sources have the digests %q and %q", a, b)
	}
}
