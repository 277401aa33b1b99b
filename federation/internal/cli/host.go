package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	v1alpha1client "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/config"
)

// FieldManager is the name under which atollctl writes.
const FieldManager = Program

// ErrNoCluster says that there is no cluster to talk to.
var ErrNoCluster = errors.New("no cluster is configured: there is no kubeconfig, no current context, or the context names a cluster that is missing; check --kubeconfig, KUBECONFIG and --context")

// Host is the way to the host.
type Host struct {
	// Config has a Timeout, which would end a watch too.
	Config *rest.Config
	Kube   kubernetes.Interface
	Atoll  v1alpha1client.FederationV1alpha1Interface

	env *Env
	// skew is how far the host's clock is ahead of this machine's.
	skew    atomic.Int64
	located sync.Once
}

// Kubeconfig returns a context of a kubeconfig, by kubectl's rules. With no file, that is the host's
// kubeconfig; with no context, the file's current one.
func (e *Env) Kubeconfig(file, context string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	if rules.ExplicitPath = file; file == "" {
		rules.ExplicitPath = e.kubeconfig
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
}

// ContextNamespace returns the namespace that kubectl would use on the host.
func (e *Env) ContextNamespace() string {
	if namespace, _, err := e.Kubeconfig("", e.context).Namespace(); err == nil {
		return namespace
	}
	return metav1.NamespaceDefault // connecting reports the error
}

// RESTConfig returns the client configuration for what Kubeconfig finds.
func (e *Env) RESTConfig(file, context string) (*rest.Config, error) {
	restConfig, err := e.Kubeconfig(file, context).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return e.Tune(restConfig), nil
}

// Tune gives a configuration what every client of atollctl has, and returns it. The server's own fairness is the
// only rate limit.
func (e *Env) Tune(restConfig *rest.Config) *rest.Config {
	restConfig.QPS, restConfig.Timeout, restConfig.UserAgent = -1, e.RequestTimeout, Program+"/"+config.BuildVersion()
	restConfig.WarningHandlerWithContext = rest.NoWarnings{}
	return restConfig
}

// Connect makes no request, and so suits a host on which Atoll may not be installed.
func (e *Env) Connect() (*Host, error) {
	restConfig, err := e.RESTConfig("", e.context)
	if err != nil {
		return nil, err
	}
	h := &Host{Config: restConfig, env: e}
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return clockReader{next, h} })
	if h.Kube, err = kubernetes.NewForConfig(restConfig); err == nil {
		h.Atoll, err = v1alpha1client.NewForConfig(restConfig)
	}
	if err != nil {
		return nil, fmt.Errorf("the host's kubeconfig: %w", err)
	}
	return h, nil
}

// Host returns a host that answers and serves Atoll's API, and locates the controller's namespace.
func (e *Env) Host(ctx context.Context) (*Host, error) {
	h, err := e.Connect()
	if err != nil {
		return nil, err
	}
	defer e.Progress("Waiting for the host " + h.Config.Host).Done()
	err = h.Kube.CoreV1().RESTClient().Get().AbsPath("/apis", v1alpha1.SchemeGroupVersion.String()).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster %s has no Atoll: choose the host with --context, or run %s init", h.Config.Host, e.Program)
	}
	if err != nil {
		return nil, h.Explain(err)
	}
	h.Locate(ctx)
	return h, nil
}

// Explain says what to do about a host that gave no answer or refused the credential. It passes other
// errors, and nil, on.
func (h *Host) Explain(err error) error {
	var answer apierrors.APIStatus
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the host %s refuses your credential; check that it has not expired: %w", h.Config.Host, err)
	case err == nil, errors.As(err, &answer):
		return err
	}
	return fmt.Errorf("the host %s can't be reached; check --kubeconfig and --context: %w", h.Config.Host, err)
}

// ID returns the host's cluster ID.
func (h *Host) ID(ctx context.Context) (string, error) {
	return ClusterID(ctx, h.Kube)
}

// ClusterID returns the UID of a cluster's kube-system namespace.
func ClusterID(ctx context.Context, client kubernetes.Interface) (string, error) {
	system, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(system.UID), nil
}

// Now is the time by the host's clock, to the second. The times in its objects are compared with that, since
// a laptop's can be far off.
func (h *Host) Now() time.Time {
	return time.Now().Add(time.Duration(h.skew.Load()))
}

// clockReader reads the host's clock from its answers.
type clockReader struct {
	next http.RoundTripper
	host *Host
}

func (c clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.host.skew.Store(int64(time.Until(date)))
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport, to cancel a request that has timed out.
func (c clockReader) WrappedRoundTripper() http.RoundTripper {
	return c.next
}
