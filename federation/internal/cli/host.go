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

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	v1alpha1client "github.com/atoll-federation/atoll/federation/client/clientset/typed/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/hostclient"
)

// FieldManager is the field manager of atollctl's writes.
const FieldManager = Program

// Host holds the clients of the host cluster.
type Host struct {
	// Config has a Timeout, which also applies to watches. Clear it in a copy before you start a watch.
	Config *rest.Config
	Kube   kubernetes.Interface
	Atoll  v1alpha1client.FederationV1alpha1Interface

	env *Env
	// skew is how far the host's clock is ahead of this machine's.
	skew       atomic.Int64
	locateOnce sync.Once
}

// Connect creates the clients of the host. It makes no request, so it also works if Atoll is not installed.
func (e *Env) Connect() (*Host, error) {
	restConfig, err := e.RESTConfig("", e.context)
	if err != nil {
		return nil, err
	}
	h := &Host{Config: restConfig, env: e}
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return clockSkewRecorder{next, h} })
	h.Kube, err = kubernetes.NewForConfig(restConfig)
	if err == nil {
		h.Atoll, err = hostclient.NewForConfig(restConfig)
	}
	if err != nil {
		return nil, fmt.Errorf("loading the host's kubeconfig: %w", err)
	}
	return h, nil
}

// Host connects to the host, checks that it serves Atoll's API, and calls Locate.
func (e *Env) Host(ctx context.Context) (*Host, error) {
	h, err := e.Connect()
	if err != nil {
		return nil, err
	}
	defer e.Progress("Waiting for the host " + h.Config.Host).Done()
	err = h.Kube.CoreV1().RESTClient().Get().AbsPath("/apis", v1alpha1.SchemeGroupVersion.String()).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster %s doesn't have Atoll installed: choose the host with --context, or run %s init",
			h.Config.Host, e.Program)
	}
	if err != nil {
		return nil, h.Explain(err)
	}
	h.Locate(ctx)
	return h, nil
}

// Explain adds advice to an error that means that the host is unreachable or has rejected the credentials. It returns
// other errors, and nil, unchanged.
func (h *Host) Explain(err error) error {
	var status apierrors.APIStatus
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the host %s rejected your credentials; check that they have not expired: %w", h.Config.Host, err)
	case err == nil, errors.As(err, &status):
		return err
	}
	return fmt.Errorf("the host %s can't be reached; check --kubeconfig and --context: %w", h.Config.Host, err)
}

// ID returns the host's cluster ID.
func (h *Host) ID(ctx context.Context) (string, error) {
	id, err := ClusterID(ctx, h.Kube)
	if err != nil {
		return "", fmt.Errorf("reading kube-system, whose UID identifies the host: %w", h.Explain(err))
	}
	return id, nil
}

// ClusterID returns the UID of a cluster's kube-system namespace.
func ClusterID(ctx context.Context, client kubernetes.Interface) (string, error) {
	system, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(system.UID), nil
}

// Now returns the time on the host's clock, to about a second. Compare timestamps in the host's objects with it,
// because the local clock can be wrong.
func (h *Host) Now() time.Time {
	return time.Now().Add(time.Duration(h.skew.Load()))
}

// clockSkewRecorder is a RoundTripper that updates Host.skew from the Date header of each response.
type clockSkewRecorder struct {
	next http.RoundTripper
	host *Host
}

func (c clockSkewRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.host.skew.Store(int64(time.Until(date)))
	}
	return response, nil
}

// WrappedRoundTripper gives client-go access to the transport, so that it can cancel a request that has timed out.
func (c clockSkewRecorder) WrappedRoundTripper() http.RoundTripper {
	return c.next
}
