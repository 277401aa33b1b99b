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
)

// LoadConfig returns the way to the program's own cluster, which messages call role: the pod's, unless an
// argument is set, and else by the usual kubeconfig rules.
//
// Requests to the in-cluster address never use the proxy from the environment, which is meant for other clusters.
func LoadConfig(role, kubeconfig, context, server string) (*rest.Config, error) {
	config, err := loadConfig(role, kubeconfig, context, server)
	if err != nil {
		return nil, err
	}
	// The address decides, because the kubeconfig rules can fall back to the in-cluster config too.
	inCluster := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	if config.Host == inCluster && config.Proxy == nil {
		config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	return config, nil
}

func loadConfig(role, kubeconfig, context, server string) (*rest.Config, error) {
	if kubeconfig == "" && context == "" && server == "" {
		if config, err := rest.InClusterConfig(); err == nil {
			return config, nil
		}
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context, ClusterInfo: clientcmdapi.Cluster{Server: server}}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no %s is configured: run in a pod with a service account token, or give --kubeconfig", role)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the %s's kubeconfig: %w", role, err)
	}
	return config, nil
}
