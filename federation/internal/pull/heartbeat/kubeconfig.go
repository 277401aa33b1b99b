package heartbeat

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-federation/atoll/util/kubeconfigfile"
	"github.com/atoll-federation/atoll/util/text"
)

const maxKubeconfigBytes = 1 << 20

func readKubeconfig(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKubeconfigBytes+1))
	if len(data) > maxKubeconfigBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxKubeconfigBytes>>20)
	}
	return data, err
}

// parseKubeconfig returns the config for the file's current context, or else for its only context. Unlike client-go's
// loader, it never falls back to the pod's own cluster or to localhost.
func parseKubeconfig(path string, data []byte) (*rest.Config, error) {
	config, err := kubeconfigfile.Parse(data)
	if errors.Is(err, text.ErrAliasesTooLarge) {
		return nil, err
	}
	if err != nil {
		// The parser's error can quote the credential.
		return nil, errors.New("it is not a kubeconfig; kubectl config view --kubeconfig says why")
	}
	if config.CurrentContext == "" && len(config.Contexts) == 1 {
		for name := range config.Contexts {
			config.CurrentContext = name
		}
	}
	if context := config.Contexts[config.CurrentContext]; context == nil || config.Clusters[context.Cluster] == nil {
		return nil, errors.New("it has no current context with a cluster; " +
			"atollctl join --write-host-kubeconfig writes a valid file")
	}
	if err := clientcmd.ResolvePaths(clientcmd.GetConfigFileReferences(config), filepath.Dir(path)); err != nil {
		return nil, err
	}
	return clientcmd.NewNonInteractiveClientConfig(*config, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}
