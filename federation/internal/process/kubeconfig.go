package process

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/util/kubeconfigfile"
)

// LoadKubeconfig returns the client configuration for the process's own cluster. Without --kubeconfig, --context and
// --master, it prefers the in-cluster configuration. Otherwise it follows the usual kubeconfig rules. role is what
// errors call the cluster: "host" or "member".
//
// Requests to the in-cluster address never use the proxy from the environment, which is meant for other clusters.
func LoadKubeconfig(role string, cfg *config.Config) (*rest.Config, error) {
	restConfig, err := findKubeconfig(cfg)
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no %s is configured: run in a pod with a service account token, or give --kubeconfig", role)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the %s's kubeconfig: %w", role, err)
	}
	restConfig.UserAgent = cfg.UserAgent

	// Compare the address, because the kubeconfig rules can also fall back to the in-cluster configuration.
	inCluster := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	if restConfig.Host == inCluster && restConfig.Proxy == nil {
		restConfig.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	return restConfig, nil
}

func findKubeconfig(cfg *config.Config) (*rest.Config, error) {
	if cfg.Kubeconfig == "" && cfg.Context == "" && cfg.Master == "" {
		if restConfig, err := rest.InClusterConfig(); err == nil {
			return restConfig, nil
		}
	}
	overrides := &clientcmd.ConfigOverrides{
		CurrentContext: cfg.Context,
		ClusterInfo:    clientcmdapi.Cluster{Server: cfg.Master},
	}
	return kubeconfigfile.Find(cfg.Kubeconfig, overrides).ClientConfig()
}
