// Package memberclient connects atollctl to members.
//
// Connect takes any client configuration. A Connector finds the configuration for a registered member: a context that
// the user names, or else the credential on the host. The package guarantees that:
//   - a client follows no redirect;
//   - an exec plugin from a Secret on the host is never run;
//   - an error that has passed through Describe contains no stored credential.
package memberclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/atoll-federation/atoll/federation/internal/cli"
	"github.com/atoll-federation/atoll/util/jsondepth"
	"github.com/atoll-federation/atoll/util/text"
)

// Client is a connection to a member that has responded. It implements member.Session.
type Client struct {
	// ClusterID is the UID of the member's kube-system namespace.
	ClusterID string
	// Address is the one that the controller-manager would use. It is empty if the client uses a context of the user.
	Address string

	metadata metadata.Interface
	rest     rest.Interface
	// redact removes credentials from a text.
	redact func(string) string
}

func (c *Client) createClients(restConfig *rest.Config) error {
	restConfig = rest.CopyConfig(restConfig)
	restConfig.Wrap(jsondepth.Truncate)
	httpClient, err := cli.MemberClient(restConfig)
	if err != nil {
		return err
	}
	c.metadata, err = metadata.NewForConfigAndClient(restConfig, httpClient)
	if err != nil {
		return err
	}
	restConfig.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	c.rest, err = rest.UnversionedRESTClientForConfigAndClient(restConfig, httpClient)
	return err
}

func (c *Client) readClusterID(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	namespaces := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	system, err := namespaces.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no response within %s", timeout)
	}
	if err != nil {
		return err
	}
	c.ClusterID = string(system.UID)
	return nil
}

// Client returns the client for metadata.
func (c *Client) Client() metadata.Interface { return c.metadata }

// REST returns the client for all other requests.
func (c *Client) REST() rest.Interface { return c.rest }

// VerifyIdentity does nothing, because a command runs only briefly and each of its writes has a UID as a precondition.
func (*Client) VerifyIdentity(context.Context) error { return nil }

// Describe formats an error without its URL and without credentials.
func (c *Client) Describe(err error) string {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return text.Message(c.redact(err.Error()))
}

// ReadOnly wraps a transport so that it sends only reads and dry runs. Then no bug in a caller can cause a write.
func ReadOnly(next http.RoundTripper) http.RoundTripper {
	return readOnlyTransport{next}
}

type readOnlyTransport struct {
	next http.RoundTripper
}

func (t readOnlyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// A DELETE never counts as a dry run: if it has a body, the server reads the options there and ignores the query.
	isDryRun := request.Method != http.MethodDelete && request.URL.Query().Get("dryRun") == metav1.DryRunAll
	if request.Method != http.MethodGet && !isDryRun {
		return nil, fmt.Errorf("refusing to send a %s that is not a dry run", request.Method)
	}
	return t.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport, to cancel a request that has timed out.
func (t readOnlyTransport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}
