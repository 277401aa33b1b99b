package cli

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

func TestInvalidKindsDoNotHideTheRestOfTheLease(t *testing.T) {
	for flag, publish := range map[string]func(*config.Config){
		config.FlagNamespaceKinds: func(c *config.Config) { c.NamespaceKinds = manifest.Kinds{manifest.Namespace} },
		config.FlagWorkloadKinds:  func(c *config.Config) { c.WorkloadKinds = manifest.Kinds{manifest.Namespace} },
	} {
		want := config.Default()
		want.Version = "v9.0.0"
		want.FederationName = "prod"
		want.Paused = true
		published := *want
		publish(&published)
		body, err := json.Marshal(coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Annotations: published.LeaseAnnotations()},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity:       new("leader"),
				RenewTime:            new(metav1.NewMicroTime(time.Now())),
				LeaseDurationSeconds: new(int32(3600)),
			},
		})
		expect.Equal(t, "error", nil, err)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body)
		}))
		t.Cleanup(server.Close)
		host := Host{
			Kube: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}),
			env:  &Env{Namespace: config.DefaultNamespace},
		}

		got, err := host.Controller(t.Context())
		expect.Equal(t, "error", nil, err)
		expect.Equal(t, "leader", "leader", got.Leader)
		expect.Equal(t, "published", true, got.Published)
		expect.Equal(t, "settings", want.LeaseAnnotations(), got.LeaseAnnotations())
		expect.Equal(t, "flags with errors", []string{flag}, slices.Collect(maps.Keys(got.KindErrors)))
		expect.Error(t, "the controller-manager's --"+flag+"...", got.KindsError)
	}
}
