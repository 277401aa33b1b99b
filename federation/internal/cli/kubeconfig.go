package cli

import (
	"cmp"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-federation/atoll/federation/internal/config"
	"github.com/atoll-federation/atoll/util/kubeconfigfile"
)

// ErrNoCluster means that the kubeconfig is missing, or selects no cluster.
var ErrNoCluster = errors.New("no cluster is configured: there is no kubeconfig, no current context, " +
	"or the context names a cluster that is missing; check --kubeconfig, KUBECONFIG and --context")

// Kubeconfig loads a context of a kubeconfig file by kubectl's rules. An empty file means the host's kubeconfig. An
// empty context means the file's current context.
func (e *Env) Kubeconfig(file, context string) clientcmd.ClientConfig {
	return kubeconfigfile.Find(cmp.Or(file, e.kubeconfig), &clientcmd.ConfigOverrides{CurrentContext: context})
}

// ContextNamespace returns the namespace that kubectl would use on the host.
func (e *Env) ContextNamespace() string {
	if namespace, _, err := e.Kubeconfig("", e.context).Namespace(); err == nil {
		return namespace
	}
	return metav1.NamespaceDefault // Connect reports the error
}

// ContextName returns the name of the host's context. It is empty if there is no kubeconfig, as in a pod.
func (e *Env) ContextName() string {
	kubeconfig, _ := e.Kubeconfig("", e.context).RawConfig() // Connect reports the error
	return cmp.Or(e.context, kubeconfig.CurrentContext)
}

// RESTConfig returns the client configuration of a context. The arguments are those of Kubeconfig.
func (e *Env) RESTConfig(file, context string) (*rest.Config, error) {
	restConfig, err := e.Kubeconfig(file, context).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return e.ApplyClientDefaults(restConfig), nil
}

// ApplyClientDefaults sets atollctl's timeout and user agent in restConfig, and returns it. It turns off server warnings,
// and leaves rate limiting to the server's API Priority and Fairness.
func (e *Env) ApplyClientDefaults(restConfig *rest.Config) *rest.Config {
	restConfig.QPS = -1
	restConfig.Timeout = e.RequestTimeout
	restConfig.UserAgent = Program + "/" + config.BuildVersion()
	restConfig.WarningHandlerWithContext = rest.NoWarnings{}
	return restConfig
}
