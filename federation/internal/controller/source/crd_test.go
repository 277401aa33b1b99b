package source

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDeletedWithCRD(t *testing.T) {
	// life returns an object with these timestamps, in seconds. deleted is 0 if it is not being deleted.
	life := func(created, deleted int64) *metav1.PartialObjectMetadata {
		object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Unix(created, 0)}}
		if deleted > 0 {
			object.DeletionTimestamp = new(metav1.Unix(deleted, 0))
		}
		return object
	}
	for name, test := range map[string]struct {
		crd, object *metav1.PartialObjectMetadata
		want        bool
	}{
		"a user's deletion":                          {life(1, 0), life(2, 3), false},
		"one in the second of the installation":      {life(1, 0), life(1, 1), false},
		"an object that is not deleted yet":          {life(1, 3), life(2, 0), false},
		"the CRD is being deleted":                   {life(1, 4), life(2, 3), true},
		"the CRD is gone":                            {nil, life(2, 3), true},
		"the CRD was force-deleted and reinstalled":  {life(4, 0), life(2, 3), true},
		"within one second":                          {life(3, 0), life(2, 3), true},
		"a user's deletion after the reinstallation": {life(4, 0), life(2, 5), false},
	} {
		if got := deletedWithCRD(test.crd, test.object); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
