// Package kubeconfigfile loads kubeconfigs as client-go does, but refuses YAML aliases that would fill the memory.
package kubeconfigfile

import (
	"fmt"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/atoll-federation/atoll/util/text"
)

// Parse replaces clientcmd.Load. Its error can quote data.
func Parse(data []byte) (*clientcmdapi.Config, error) {
	if _, err := text.AliasBytes(data); err != nil {
		return nil, err
	}
	return clientcmd.Load(data)
}

// Find returns the configuration in a file, which is read on first use. If path is empty, kubectl's rules find the files.
func Find(path string, overrides *clientcmd.ConfigOverrides) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loader{rules}, overrides)
}

type loader struct {
	*clientcmd.ClientConfigLoadingRules
}

// Load checks the files before client-go reads them. It leaves a file that can't be read for client-go to report.
func (l loader) Load() (*clientcmdapi.Config, error) {
	paths := l.GetLoadingPrecedence()
	for _, path := range paths {
		info, err := os.Stat(path)
		isPipe := err == nil && !info.Mode().IsRegular()
		if isPipe && len(paths) > 1 {
			continue // a pipe can be read only once, and only client-go can merge it with the other files
		}
		data, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		if _, err := text.AliasBytes(data); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if isPipe {
			return clientcmd.Load(data)
		}
	}
	return l.ClientConfigLoadingRules.Load()
}
