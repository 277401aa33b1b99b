package wrap

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/federation/internal/manifest"
	"github.com/atoll-federation/atoll/test/expect"
)

// startFakeHost starts a host whose controller-manager's Lease has the given annotations. It returns the path of a
// kubeconfig for that host.
func startFakeHost(t *testing.T, annotations map[string]string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var response any = struct{}{}
		if strings.HasSuffix(r.URL.Path, "/leases/"+config.ManagerName) {
			response = coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(response); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)

	path := filepath.Join(t.TempDir(), "kubeconfig")
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"host": {Server: server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"host": {Cluster: "host"}},
		CurrentContext: "host",
	}, path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWorkloadKindsFromHost(t *testing.T) {
	publish := func(kinds ...schema.GroupKind) map[string]string {
		c := config.Default()
		c.WorkloadKinds = kinds
		return c.LeaseAnnotations()
	}
	const rejected = "the kind Service is not in the controller-manager's --workload-kinds"
	for name, test := range map[string]struct {
		annotations map[string]string
		args        string
		wantErr     bool
		wantMessage string
	}{
		"the host allows the kind":       {annotations: publish(manifest.DefaultWorkloadKinds...)},
		"the host allows other kinds":    {annotations: publish(manifest.ConfigMap), wantErr: true, wantMessage: rejected},
		"an empty list allows no kind":   {annotations: publish(), wantErr: true, wantMessage: rejected},
		"the flag overrides the host":    {annotations: publish(), args: "--workload-kinds Service"},
		"--offline uses the default":     {annotations: publish(), args: "--offline"},
		"the host has published nothing": {wantMessage: "warning: using the default --workload-kinds"},
		"the host's kinds are invalid":   {annotations: publish(manifest.Namespace), wantErr: true},
	} {
		t.Run(name, func(t *testing.T) {
			kubeconfig := startFakeHost(t, test.annotations)
			_, messages, err := runWrapWithKubeconfig(t, kubeconfig, service, "web -f - "+test.args)
			expect.Equal(t, "failed", test.wantErr, err != nil)
			expect.Equal(t, "warned", strings.HasPrefix(test.wantMessage, "warning"), strings.Contains(messages, "warning"))
			expectContains(t, messages, test.wantMessage)
		})
	}
}
