package program

import (
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// LoadConfig returns the way to the program's own cluster, which messages call role: the pod's, unless an
// argument is set, and else by the usual kubeconfig rules.
func LoadConfig(role, kubeconfig, context, server string) (*rest.Config, error) {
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
