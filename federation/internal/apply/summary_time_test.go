package apply

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/atoll-federation/atoll/test/expect"
)

func TestSummarizeAcceptsAnyTimeInManagedFields(t *testing.T) {
	o, err := summarize(schema.GroupKind{Group: "apps", Kind: "Deployment"}, []byte(`{"spec": {"replicas": 3},
		"metadata": {"managedFields": [{"manager": "other", "time": "10000-01-01T22:59:59Z"}], "name": "web"}}`))
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, "name", "web", o.Name)
	expect.Equal(t, "manager", "other", o.ManagedFields[0].Manager)
	expect.Equal(t, "replicas", 3, o.summary.replicas)
}
