package process

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/atoll-federation/atoll/federation/internal/config"
)

func TestLoadKubeconfigProxy(t *testing.T) {
	const direct, environment, explicit = "no proxy", "the proxy from the environment", "http://proxy.invalid:3128"
	for name, test := range map[string]struct{ serviceHost, cluster, want string }{
		"the in-cluster address":      {"192.0.2.1", `server: "https://192.0.2.1:443"`, direct},
		"the in-cluster IPv6 address": {"2001:db8::1", `server: "https://[2001:db8::1]:443"`, direct},
		"an explicit proxy-url":       {"192.0.2.1", `server: "https://192.0.2.1:443", proxy-url: "` + explicit + `"`, explicit},
		"another cluster":             {"192.0.2.1", `server: "https://host.invalid"`, environment},
		"outside a pod":               {"", `server: "https://192.0.2.1:443"`, environment},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBERNETES_SERVICE_HOST", test.serviceHost)
			t.Setenv("KUBERNETES_SERVICE_PORT", "443")
			path := filepath.Join(t.TempDir(), "kubeconfig")
			const template = "clusters: [{name: c, cluster: {%s}}]\ncontexts: [{name: c, context: {cluster: c}}]"
			kubeconfig := fmt.Appendf(nil, template, test.cluster)
			if err := os.WriteFile(path, kubeconfig, 0o600); err != nil {
				t.Fatal(err)
			}
			restConfig, err := LoadKubeconfig("host", &config.Config{Kubeconfig: path, Context: "c"})
			if err != nil {
				t.Fatal(err)
			}

			got := environment // client-go's default
			if restConfig.Proxy != nil {
				got = direct
				if proxy, _ := restConfig.Proxy(&http.Request{}); proxy != nil {
					got = proxy.String()
				}
			}
			if got != test.want {
				t.Errorf("the client uses %s, want %s", got, test.want)
			}
		})
	}
}
